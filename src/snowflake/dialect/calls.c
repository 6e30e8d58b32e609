/*
 * calls.c
 *		Finding the rule for a function or an operator.
 *
 * Rules go by name, which is safe because only the server's own objects get as
 * far as being looked up.
 */
#include "postgres.h"

#include "access/transam.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "snowflake/dialect/translation.h"

static const CallRule *const rule_tables[] = {mm_sf_number_rules,  mm_sf_string_rules,
											  mm_sf_pattern_rules, mm_sf_datetime_rules,
											  mm_sf_format_rules,  mm_sf_json_rules};

static Call *
make_call(QueryLevel *scope, const void *node, const char *name, List *args)
{
	Call *call = palloc(sizeof(Call));

	*call = (Call){.scope = scope,
				   .node = (Node *) node,
				   .name = name,
				   .args = args,
				   .type = exprType(node),
				   .collation = exprInputCollation(node)};
	return call;
}

Call *
mm_sf_function_call(QueryLevel *scope, const void *node, Oid function, List *args)
{
	if (function >= FirstUnpinnedObjectId)
		mm_sf_refuse(scope, node, psprintf("function %s", format_procedure(function)),
					 NULL);
	return make_call(scope, node, get_func_name(function), args);
}

Call *
mm_sf_operator_call(QueryLevel *scope, const void *node, Oid operator, List * args)
{
	if (operator>= FirstUnpinnedObjectId)
		mm_sf_refuse(scope, node, psprintf("operator %s", format_operator(operator)),
					 NULL);
	return make_call(scope, node, get_opname(operator), args);
}

static bool
is_in_class(Family family, char letter)
{
	const char *members = letter == 'N'	  ? "inf"
						  : letter == 'T' ? "tc"
						  : letter == 'D' ? "dsz"
										  : "";

	return letter == '?' || letter == (char) family ||
		   (family != FAMILY_NONE && strchr(members, (char) family) != NULL);
}

bool
mm_sf_matches(const Call *call, const char *name, const char *arguments)
{
	if (strcmp(call->name, name) != 0)
		return false;
	foreach_item(Node, arg, call->args)
	{
		if (*arguments == '*')
			break;
		if (*arguments == '\0' || !is_in_class(family_of(arg), *arguments++))
			return false;
	}
	return *arguments == '\0' || *arguments == '*';
}

char *
mm_sf_call(const Call *call)
{
	char *comparison = mm_sf_comparison(call);

	if (comparison != NULL)
		return comparison;
	for (int i = 0; i < lengthof(rule_tables); i++)
	{
		for (const CallRule *rule = rule_tables[i]; rule->name != NULL; rule++)
		{
			if (!mm_sf_matches(call, rule->name, rule->arguments))
				continue;
			if (rule->handler != NULL)
				return rule->handler(call, rule->form);
			return mm_sf_fill(rule->form, mm_sf_expressions(call->scope, call->args));
		}
	}
	mm_sf_refuse_call(call, NULL);
}

/* "qualifier" says which use of the function is meant, unless every use is. */
void
mm_sf_refuse_call(const Call *call, const char *qualifier)
{
	mm_sf_refuse_call_with_hint(call, qualifier, NULL);
}

void
mm_sf_refuse_call_with_hint(const Call *call, const char *qualifier, const char *hint)
{
	bool is_operator = !isalpha((unsigned char) call->name[0]);
	List *types = NIL;

	foreach_item(Node, arg, call->args)
		types = lappend(types, format_type_be(exprType(arg)));
	mm_sf_refuse(call->scope, call->node,
				 psprintf("%s %s(%s)%s%s", is_operator ? "operator" : "function",
						  call->name, mm_names_join(types, ", "), qualifier ? " " : "",
						  qualifier ? qualifier : ""),
				 hint);
}

/* The value of a text argument that has to be a constant. */
char *
mm_sf_constant_text(const Call *call, int n)
{
	Const *value = (Const *) mm_sf_fold(call_arg(call, n));

	if (!IsA(value, Const) || value->constisnull)
		mm_sf_refuse_call(call, psprintf("unless argument %d is a constant", n + 1));
	return TextDatumGetCString(value->constvalue);
}

int64
mm_sf_integer(const Const *value)
{
	return value->constlen == sizeof(int64)	  ? DatumGetInt64(value->constvalue)
		   : value->constlen == sizeof(int32) ? DatumGetInt32(value->constvalue)
											  : DatumGetInt16(value->constvalue);
}

/* Is it an integer constant, and no less than "minimum"? */
bool
mm_sf_is_at_least(const void *node, int64 minimum)
{
	const Const *value = node;

	if (!IsA(node, Const) || value->constisnull || family_of(node) != FAMILY_INTEGER)
		return false;
	return minimum <= mm_sf_integer(value);
}
