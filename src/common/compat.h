/*
 * compat.h
 *		Every difference between the supported versions of PostgreSQL.
 */
#ifndef MM_COMPAT_H
#define MM_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "managed_models needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#else
#define member_can_set_role is_member_of_role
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

#endif
