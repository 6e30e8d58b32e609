/*
 * equality.c
 *		Which types have one spelling for each value.
 *
 * A B-tree operator class says so, for the sake of deduplication.  A few that could
 * say so do not, and those of containers cannot.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/nbtree.h"
#include "catalog/dependency.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "query/equality.h"

static bool
operator_class_says_so(Oid type, Oid collation)
{
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY);
	Oid test = get_opfamily_proc(entry->btree_opf, entry->btree_opintype,
								 entry->btree_opintype, BTEQUALIMAGE_PROC);

	return OidIsValid(test) &&
		   DatumGetBool(OidFunctionCall1Coll(test, collation,
											 ObjectIdGetDatum(entry->btree_opintype)));
}

static bool
is_ltree(Oid type)
{
	Oid extension = getExtensionOfObject(TypeRelationId, type);

	return OidIsValid(extension) && extension == get_extension_oid("ltree", true);
}

static bool
holds_for_fields(Oid type)
{
	TupleDesc fields = lookup_rowtype_tupdesc_copy(type, -1);

	for (int i = 0; i < fields->natts; i++)
	{
		Form_pg_attribute field = TupleDescAttr(fields, i);

		if (!field->attisdropped &&
			!mm_equal_is_identical(field->atttypid, field->atttypmod,
								   field->attcollation))
			return false;
	}
	return true;
}

bool
mm_equal_is_identical(Oid type, int32 typmod, Oid collation)
{
	check_stack_depth();
	type = getBaseTypeAndTypmod(type, &typmod);
	if (type_is_array(type))
		return mm_equal_is_identical(get_element_type(type), typmod, collation);
	if (type_is_range(type))
		return mm_equal_is_identical(get_range_subtype(type), -1,
									 get_range_collation(type));
	if (get_typtype(type) == TYPTYPE_COMPOSITE)
		return holds_for_fields(type);
	if (type == NUMERICOID)
		return typmod >= 0;
	if (type == INTERVALOID || (type == BPCHAROID && typmod < 0))
		return false;
	return type == TSVECTOROID || operator_class_says_so(type, collation) ||
		   is_ltree(type);
}

List *
mm_types_within(Oid type)
{
	List *types;
	TupleDesc fields;

	check_stack_depth();
	type = getBaseType(type);
	types = list_make1_oid(type);
	if (type_is_array(type))
		return list_concat(types, mm_types_within(get_element_type(type)));
	if (type_is_multirange(type))
		return list_concat(types, mm_types_within(get_multirange_range(type)));
	if (type_is_range(type))
		return list_concat(types, mm_types_within(get_range_subtype(type)));
	if (get_typtype(type) != TYPTYPE_COMPOSITE)
		return types;
	fields = lookup_rowtype_tupdesc_copy(type, -1);
	for (int i = 0; i < fields->natts; i++)
		if (!TupleDescAttr(fields, i)->attisdropped)
			types = list_concat_unique_oid(
				types, mm_types_within(TupleDescAttr(fields, i)->atttypid));
	return types;
}
