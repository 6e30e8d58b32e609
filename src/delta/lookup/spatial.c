/*
 * spatial.c
 *		Joins on overlap, containment or distance, which a GiST index serves.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_am.h"
#include "commands/defrem.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "delta/algebra/nodes.h"
#include "delta/lookup/lookups.h"

/*
 * An operator says so by its family.  A function such as ST_Contains has a support
 * function, from which the planner gets a condition on its first two arguments.
 */
static bool
is_served_by_gist(const Node *qual, const Node *operand)
{
	Oid class = GetDefaultOpClass(exprType(operand), GIST_AM_OID);

	if (!OidIsValid(class))
		return false;
	if (IsA(qual, OpExpr))
		return op_in_opfamily(((const OpExpr *) qual)->opno, get_opclass_family(class));
	return ((const FuncExpr *) qual)->funcid >= FirstNormalObjectId &&
		   OidIsValid(get_func_support(((const FuncExpr *) qual)->funcid));
}

Node *
mm_spatial_operand(Node *qual, const Atom *atom)
{
	Bitmapset *only = bms_make_singleton(atom->id);
	List *arguments = IsA(qual, FuncExpr) ? ((FuncExpr *) qual)->args
					  : IsA(qual, OpExpr) ? ((OpExpr *) qual)->args
										  : NIL;

	if (list_length(arguments) < 2 || mm_is_equality(qual) || mm_is_inequality(qual))
		return NULL;
	for (int side = 0; side < 2; side++)
	{
		Node *operand = list_nth(arguments, side);
		Bitmapset *others = mm_expression_references(list_nth(arguments, !side));

		if (bms_equal(mm_expression_references(operand), only) && !bms_is_empty(others) &&
			!bms_overlap(others, only) && is_served_by_gist(qual, operand))
			return operand;
	}
	return NULL;
}
