/*
 * json.c
 *		JSON and arrays, which are one kind of value on Snowflake.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"

#include "snowflake/dialect/translation.h"

#define AS_TEXT "STRIP_NULL_VALUE($1)::TEXT"

#define HAS_ELEMENT "ARRAY_CONTAINS($2, AS_ARRAY($1))"

/* A key of an object, a string in an array, or the string itself. */
#define HAS_KEY                                                                          \
	"CASE WHEN @1 IS NULL OR @2 IS NULL THEN NULL "                                      \
	"WHEN TYPEOF($1) = 'OBJECT' THEN GET($1, $2) IS NOT NULL "                           \
	"WHEN TYPEOF($1) = 'ARRAY' THEN ARRAY_CONTAINS(TO_VARIANT($2), AS_ARRAY($1)) "       \
	"ELSE TYPEOF($1) = 'VARCHAR' AND @1 = TO_VARIANT($2) END"

#define CONTAINS "IFF(@1 IS NULL, NULL, COALESCE($2, FALSE))"

#define TYPE_OF                                                                          \
	"CASE TYPEOF($1) WHEN 'OBJECT' THEN 'object' WHEN 'ARRAY' THEN 'array' "             \
	"WHEN 'VARCHAR' THEN 'string' WHEN 'BOOLEAN' THEN 'boolean' "                        \
	"WHEN 'NULL_VALUE' THEN 'null' ELSE IFF(@1 IS NULL, NULL, 'number') END"

/* Refuses what would not be the same JSON value there: a date, for one. */
static char *
json_value(QueryLevel *scope, const void *node)
{
	if (family_of(node) == FAMILY_NONE || strchr("binftuej", family_of(node)) == NULL)
		mm_sf_refuse(scope, node,
					 psprintf("a value of type %s inside an array or JSON",
							  format_type_be(exprType(node))),
					 "Cast it to text first.");
	return mm_sf_expression(scope, node);
}

/* Snowflake drops an SQL NULL from an array, or leaves a hole. */
char *
mm_sf_element(QueryLevel *scope, const void *node)
{
	char *text = json_value(scope, node);

	if (IsA(node, Const) && !((const Const *) node)->constisnull)
		return mm_sf_apply("TO_VARIANT($1)", text);
	return mm_sf_apply("COALESCE(TO_VARIANT($1), PARSE_JSON('null'))", text);
}

char *
mm_sf_array(QueryLevel *scope, const List *elements)
{
	List *texts = NIL;

	foreach_item(Node, element, elements)
		texts = lappend(texts, mm_sf_element(scope, element));
	return psprintf("ARRAY_CONSTRUCT(%s)", mm_names_join(texts, ", "));
}

/* The elements of an array that is a constant, or is written out in the query. */
List *
mm_sf_array_elements(const QueryLevel *scope, const void *node)
{
	const Const *constant = (const Const *) mm_sf_fold(node);
	List *elements = NIL;
	ArrayType *array;
	ArrayIterator iterator;
	Datum value;
	bool isnull, by_value;
	int16 length;

	if (IsA(node, ArrayExpr) && !IsA(constant, Const) &&
		!((const ArrayExpr *) node)->multidims)
		return ((const ArrayExpr *) node)->elements;
	if (!IsA(constant, Const) || constant->constisnull)
		mm_sf_refuse(scope, node,
					 "ANY, ALL or a path over an array that is not written out", NULL);
	array = DatumGetArrayTypeP(constant->constvalue);
	if (ARR_NDIM(array) > 1 || (ARR_NDIM(array) == 1 && ARR_LBOUND(array)[0] != 1))
		mm_sf_refuse(scope, node, "an array with several dimensions or its own bounds",
					 NULL);

	get_typlenbyval(ARR_ELEMTYPE(array), &length, &by_value);
	iterator = array_create_iterator(array, 0, NULL);
	while (array_iterate(iterator, &value, &isnull))
		elements =
			lappend(elements, makeConst(ARR_ELEMTYPE(array), -1, constant->constcollid,
										length, value, isnull, by_value));
	return elements;
}

static char *
get_by_index(QueryLevel *scope, const char *container, const Node *index)
{
	if (!mm_sf_is_at_least(index, 0))
		return mm_sf_fill(
			"GET($1, NULLIF(GREATEST(IFF(@2 < 0, ARRAY_SIZE($1) + @2, $2), -1), -1))",
			list_make2((char *) container, mm_sf_expression(scope, index)));
	return psprintf("GET(%s, %s)", container, mm_sf_expression(scope, index));
}

/* A step of a path that is a number may index an array or name a key. */
static char *
get_by_path(QueryLevel *scope, char *container, const List *steps)
{
	foreach_item(Node, written, steps)
	{
		Const *step = (Const *) mm_sf_fold(written);
		char *key, *end;
		long index;

		if (!IsA(step, Const) || step->constisnull)
			mm_sf_refuse(scope, written, "a JSON path that is not a constant",
						 "Use the operator ->.");
		key = family_of(step) == FAMILY_TEXT ? TextDatumGetCString(step->constvalue)
											 : mm_sf_expression(scope, step);
		index = strtol(key, &end, 10);
		if (end == key || *end != '\0' || index != (int32) index)
			container = psprintf("GET(%s, %s)", container, mm_snowflake_literal(key));
		else
			container = psprintf(
				"COALESCE(GET(%s, %s), %s)", container, mm_snowflake_literal(key),
				get_by_index(scope, container,
							 (Node *) makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
												Int32GetDatum((int32) index), false,
												true)));
	}
	return container;
}

static char *
index_operator(const Call *call, const char *form)
{
	return mm_sf_apply(form,
					   get_by_index(call->scope, call_text(call, 0), call_arg(call, 1)));
}

static char *
path_operator(const Call *call, const char *form)
{
	return mm_sf_apply(form,
					   get_by_path(call->scope, call_text(call, 0),
								   mm_sf_array_elements(call->scope, call_arg(call, 1))));
}

/* The text of an array's element, as a value of the type that "element" has. */
char *
mm_sf_from_variant(QueryLevel *scope, const void *element, const char *text)
{
	if (family_of(element) == FAMILY_NONE ||
		strchr("binftuej", family_of(element)) == NULL)
		mm_sf_refuse(scope, element,
					 psprintf("an element of type %s", format_type_be(exprType(element))),
					 NULL);
	return psprintf("STRIP_NULL_VALUE(%s)::%s", text,
					mm_sf_type_name(exprType(element), exprTypmod(element)));
}

/* Snowflake counts an array's elements from zero. */
char *
mm_sf_subscript(QueryLevel *scope, const SubscriptingRef *reference)
{
	char *container = mm_sf_expression(scope, reference->refexpr);
	const Node *index = linitial(reference->refupperindexpr);
	char *element;

	if (family_of(reference->refexpr) == FAMILY_JSON)
		return get_by_path(scope, container, reference->refupperindexpr);
	if (reference->reflowerindexpr != NIL || list_length(reference->refupperindexpr) > 1)
		mm_sf_refuse(scope, reference, "a slice of an array, or several subscripts",
					 NULL);
	element =
		mm_sf_fill(mm_sf_is_at_least(index, 1) ? "GET($1, @2 - 1)"
											   : "GET($1, IFF(@2 > 0, @2 - 1, NULL))",
				   list_make2(container, mm_sf_expression(scope, index)));
	return mm_sf_from_variant(scope, reference, element);
}

static char *
json_constant(JsonbValue *scalar)
{
	return psprintf("PARSE_JSON(%s)", mm_snowflake_literal(JsonbToCString(
										  NULL, &JsonbValueToJsonb(scalar)->root, 0)));
}

/* The condition that "value" contains the constant.  It is NULL if a key is missing. */
static char *
containment(const Call *call, char *value, JsonbValue *wanted)
{
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue item;
	char *member = NULL;
	List *terms;

	check_stack_depth();
	if (wanted->type == jbvNull)
		return mm_sf_apply("TYPEOF($1) = 'NULL_VALUE'", value);
	if (wanted->type != jbvBinary)
		return psprintf("%s = %s", mm_sf_operand(value), json_constant(wanted));

	terms = list_make1(
		psprintf("TYPEOF(%s) = '%s'", value,
				 JsonContainerIsObject(wanted->val.binary.data) ? "OBJECT" : "ARRAY"));
	iterator = JsonbIteratorInit(wanted->val.binary.data);
	while ((token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE)
	{
		CHECK_FOR_INTERRUPTS();
		if (token == WJB_KEY)
			member = psprintf(
				"GET(%s, %s)", value,
				mm_snowflake_literal(pnstrdup(item.val.string.val, item.val.string.len)));
		else if (token == WJB_VALUE)
			terms = lappend(terms, containment(call, member, &item));
		else if (token == WJB_ELEM && item.type == jbvBinary)
			mm_sf_refuse_call_with_hint(
				call, "with an array of objects or arrays",
				"Join to jsonb_array_elements, and test each element.");
		else if (token == WJB_ELEM)
			terms = lappend(
				terms, mm_sf_fill(HAS_ELEMENT, list_make2(value, json_constant(&item))));
	}
	return mm_names_join(terms, " AND ");
}

/* Only at the top does an array contain a lone scalar. */
static char *
contains(const Call *call, const char *form)
{
	int whole = strcmp(call->name, "@>") == 0 ? 0 : 1;
	const Const *part = (const Const *) mm_sf_fold(call_arg(call, 1 - whole));
	char *value = call_text(call, whole);
	JsonbValue wanted;
	char *condition;

	if (!IsA(part, Const) || part->constisnull)
		mm_sf_refuse_call_with_hint(call, "unless what is contained is a constant",
									"Compare the members with ->.");
	if (!JsonbExtractScalar(&DatumGetJsonbP(part->constvalue)->root, &wanted))
		JsonbToJsonbValue(DatumGetJsonbP(part->constvalue), &wanted);
	condition = containment(call, value, &wanted);
	if (wanted.type != jbvBinary)
		condition = mm_sf_fill("IFF(TYPEOF($1) = 'ARRAY', " HAS_ELEMENT ", $3)",
							   list_make3(value, json_constant(&wanted), condition));
	return mm_sf_fill(form, list_make2(value, condition));
}

/* Snowflake refuses a key that comes twice, so they must be constants, and differ. */
static char *
build_object(const Call *call, const char *form)
{
	List *texts = NIL;
	List *keys = NIL;

	foreach_item(Node, arg, call->args)
	{
		char *text = json_value(call->scope, arg);

		if (item_index(arg) % 2 == 0)
		{
			if (!IsA(arg, Const) || family_of(arg) != FAMILY_TEXT ||
				list_member(keys, makeString(text)))
				mm_sf_refuse_call(call, "unless its keys are distinct string constants");
			keys = lappend(keys, makeString(text));
		}
		texts = lappend(texts, text);
	}
	return mm_sf_apply(form, mm_names_join(texts, ", "));
}

static char *
build_array(const Call *call, const char *form)
{
	return mm_sf_apply(form, mm_sf_array(call->scope, call->args));
}

static char *
to_json_value(const Call *call, const char *form)
{
	return mm_sf_apply(form, json_value(call->scope, call_arg(call, 0)));
}

static char *
array_length_of(const Call *call, const char *form)
{
	if (!mm_sf_is_at_least(call_arg(call, 1), 1) ||
		mm_sf_is_at_least(call_arg(call, 1), 2))
		mm_sf_refuse_call(call, "of any dimension but the first");
	return mm_sf_apply(form, call_text(call, 0));
}

static char *
join_elements(const Call *call, const char *form)
{
	Family family = mm_sf_family(get_base_element_type(exprType(call_arg(call, 0))));

	if (family != FAMILY_TEXT && family != FAMILY_INTEGER)
		mm_sf_refuse_call(call, NULL);
	return mm_sf_fill(form, mm_sf_expressions(call->scope, call->args));
}

static char *
split(const Call *call, const char *form)
{
	(void) mm_sf_constant_text(call, 1); /* NULL would mean every character */
	return mm_sf_fill(form, mm_sf_expressions(call->scope, call->args));
}

const CallRule mm_sf_json_rules[] = {
	{"->", "jt", "GET($1, $2)"},
	{"->>", "jt", "STRIP_NULL_VALUE(GET($1, $2))::TEXT"},
	{"->", "ji", "$1", index_operator},
	{"->>", "ji", AS_TEXT, index_operator},
	{"#>", "ja", "$1", path_operator},
	{"#>>", "ja", AS_TEXT, path_operator},
	{"?", "jt", HAS_KEY},
	{"@>", "jj", CONTAINS, contains},
	{"<@", "jj", CONTAINS, contains},
	{"jsonb_extract_path", "ja", "$1", path_operator},
	{"jsonb_extract_path_text", "ja", AS_TEXT, path_operator},
	{"json_extract_path", "ja", "$1", path_operator},
	{"json_extract_path_text", "ja", AS_TEXT, path_operator},
	{"jsonb_typeof", "j", TYPE_OF},
	{"json_typeof", "j", TYPE_OF},
	{"jsonb_array_length", "j", "ARRAY_SIZE($1)"},
	{"json_array_length", "j", "ARRAY_SIZE($1)"},
	{"jsonb_build_object", "*", "OBJECT_CONSTRUCT_KEEP_NULL($1)::VARIANT", build_object},
	{"jsonb_build_array", "*", "@1::VARIANT", build_array},
	{"to_jsonb", "?", "TO_VARIANT($1)", to_json_value},
	{"cardinality", "a", "ARRAY_SIZE($1)"},
	{"array_length", "ai", "NULLIF(ARRAY_SIZE($1), 0)", array_length_of},
	{"array_to_string", "at", "ARRAY_TO_STRING(ARRAY_COMPACT($1), $2)", join_elements},
	{"string_to_array", "tt", "IFF(@1 = '', ARRAY_CONSTRUCT(), SPLIT($1, $2))", split},
	{NULL},
};
