/*
 * compat.h
 *		Every difference between the supported versions of PostgreSQL.
 */
#ifndef MM_COMPAT_H
#define MM_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "managed_models needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM < 180000
#define pg_noreturn pg_attribute_noreturn()
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#else
#define member_can_set_role is_member_of_role
#endif

/* Privileges on objects other than relations, and CREATE INDEX without its checks */
#if PG_VERSION_NUM >= 160000
#define mm_schema_aclcheck(...) object_aclcheck(NamespaceRelationId, __VA_ARGS__)
#define mm_schema_ownercheck(...) object_ownercheck(NamespaceRelationId, __VA_ARGS__)
#define mm_function_aclcheck(...) object_aclcheck(ProcedureRelationId, __VA_ARGS__)
#define mm_tablespace_aclcheck(...) object_aclcheck(TableSpaceRelationId, __VA_ARGS__)
#define mm_database_aclcheck(...) object_aclcheck(DatabaseRelationId, __VA_ARGS__)
#define mm_define_index(relid, statement)                                                \
	DefineIndex(relid, statement, InvalidOid, InvalidOid, InvalidOid, -1, false, false,  \
				true, false, true)
#else
#define mm_schema_aclcheck pg_namespace_aclcheck
#define mm_schema_ownercheck pg_namespace_ownercheck
#define mm_function_aclcheck pg_proc_aclcheck
#define mm_tablespace_aclcheck pg_tablespace_aclcheck
#define mm_database_aclcheck pg_database_aclcheck
#define mm_define_index(relid, statement)                                                \
	DefineIndex(relid, statement, InvalidOid, InvalidOid, InvalidOid, false, false,      \
				true, false, true)
#endif

/* The functions in dshash_parameters, for keys that are plain bytes */
#if PG_VERSION_NUM >= 170000
#define DSHASH_PLAIN_KEYS dshash_memcmp, dshash_memhash, dshash_memcpy
#else
#define DSHASH_PLAIN_KEYS dshash_memcmp, dshash_memhash
#endif

#if PG_VERSION_NUM >= 180000
#define mm_column_is_virtual(column)                                                     \
	((column)->attgenerated == ATTRIBUTE_GENERATED_VIRTUAL)
#define mm_index_beginscan(table, index, snapshot, keys)                                 \
	index_beginscan(table, index, snapshot, NULL, keys, 0)
#else
#define mm_column_is_virtual(column) false
#define mm_index_beginscan(table, index, snapshot, keys)                                 \
	index_beginscan(table, index, snapshot, keys, 0)
#endif

#if PG_VERSION_NUM >= 160000
#define mm_server_aclcheck(server, role, mode)                                           \
	object_aclcheck(ForeignServerRelationId, server, role, mode)
#else
#define mm_server_aclcheck pg_foreign_server_aclcheck
#endif

/* What a range table entry reads, and an executor for writing to a single table */
#if PG_VERSION_NUM >= 160000
#define mm_selected_columns(query, entry)                                                \
	(getRTEPermissionInfo((query)->rteperminfos, entry)->selectedCols)
#define mm_flatten_join_aliases(query, node) flatten_join_alias_vars(NULL, query, node)
#define mm_recheck_init(state, executor)                                                 \
	EvalPlanQualInit(state, executor, NULL, NIL, -1, NIL)
#define mm_set_new_storage RelationSetNewRelfilenumber
#else
#define mm_selected_columns(query, entry) ((entry)->selectedCols)
#define mm_flatten_join_aliases flatten_join_alias_vars
#define mm_recheck_init(state, executor) EvalPlanQualInit(state, executor, NULL, NIL, -1)
#define mm_set_new_storage RelationSetNewRelfilenode
#endif

/* For a range table of one entry, whose permissions an update looks up from 16 on. */
#define mm_entry_permissions(table)                                                      \
	list_make1(addRTEPermissionInfo(&(List *){NIL}, linitial(table)))
#if PG_VERSION_NUM >= 180000
#define mm_init_range_table(executor, table)                                             \
	ExecInitRangeTable(executor, table, mm_entry_permissions(table),                     \
					   bms_make_singleton(1))
#elif PG_VERSION_NUM >= 160000
#define mm_init_range_table(executor, table)                                             \
	ExecInitRangeTable(executor, table, mm_entry_permissions(table))
#else
#define mm_init_range_table ExecInitRangeTable
#endif

/* From 18 on, a grouped query reads its keys through a range table entry. */
#if PG_VERSION_NUM >= 180000
#define mm_flatten_group_keys(query, node)                                               \
	((query)->hasGroupRTE ? flatten_group_exprs(NULL, query, node) : (node))
#define mm_executor_run(execution) ExecutorRun(execution, ForwardScanDirection, 0)
#define mm_expand_entry(entry, index, vars)                                              \
	expandRTE(entry, index, 0, VAR_RETURNING_DEFAULT, -1, true, NULL, vars)
#else
#define mm_flatten_group_keys(query, node) (node)
#define mm_executor_run(execution) ExecutorRun(execution, ForwardScanDirection, 0, true)
#define mm_expand_entry(entry, index, vars)                                              \
	expandRTE(entry, index, 0, -1, true, NULL, vars)
#endif

/* The nodes of SQL/JSON that are functions of their arguments and nothing more */
#if PG_VERSION_NUM >= 170000
#define mm_is_json_query(node) (IsA(node, JsonExpr) || IsA(node, JsonBehavior))
#else
#define mm_is_json_query(node) false
#endif
#if PG_VERSION_NUM >= 160000
#define mm_is_json_function(node)                                                        \
	(mm_is_json_query(node) || IsA(node, JsonValueExpr) || IsA(node, JsonIsPredicate) || \
	 (IsA(node, JsonConstructorExpr) && ((JsonConstructorExpr *) (node))->func == NULL))
#else
#define mm_is_json_function(node) false
#endif

#endif
