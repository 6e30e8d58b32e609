/*
 * lookups.c
 *		The indexes that keep a refresh proportional to its change.
 *
 * Any input of a join may be the one that changes, so each is looked up by
 * what it is joined on; and the keyed rule looks up its keys.  For a source
 * these are advice.  On our own tables they are built, and must then take any
 * value that the table does, however long.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "common/lists.h"
#include "common/names.h"
#include "delta/algebra/nodes.h"
#include "delta/algebra/spelling.h"
#include "delta/lookup/lookups.h"

/* Four bytes a character, and three such columns, still fit in a B-tree. */
#define MAX_BOUNDED_CHARACTERS 200
#define MAX_LOOKUP_COLUMNS 3

#define SPATIAL_METHOD "USING gist "

Node *
mm_without_relabeling(Node *expression)
{
	while (expression != NULL && IsA(expression, RelabelType))
		expression = (Node *) ((RelabelType *) expression)->arg;
	return expression;
}

static Comparison *
describe_comparison(const OpExpr *qual, int side)
{
	Comparison *comparison = palloc(sizeof(Comparison));
	Oid estimator = get_oprrest(qual->opno);
	Node *other = list_nth(qual->args, !side);

	*comparison =
		(Comparison){.qual = qual,
					 .operand = mm_without_relabeling(list_nth(qual->args, side)),
					 .other = other,
					 .others = mm_expression_references(other),
					 .is_equality = mm_is_equality((const Node *) qual),
					 .is_below = (estimator == F_SCALARLTSEL ||
								  estimator == F_SCALARLESEL) == (side == 0),
					 .is_built_in = qual->opno < FirstNormalObjectId};
	return comparison;
}

List *
mm_comparisons(List *quals, const Atom *atom)
{
	Bitmapset *only = bms_make_singleton(atom->id);
	List *comparisons = NIL;

	foreach_item(Node, qual, quals)
	{
		if (!mm_is_equality(qual) && !mm_is_inequality(qual))
			continue;
		for (int side = 0; side < 2; side++)
		{
			Comparison *comparison = describe_comparison((OpExpr *) qual, side);

			if (bms_equal(mm_expression_references(comparison->operand), only) &&
				!bms_is_empty(comparison->others) &&
				!bms_overlap(comparison->others, only))
				comparisons = lappend(comparisons, comparison);
		}
	}
	return comparisons;
}

static bool
is_spatial_index(Relation index)
{
	return index->rd_index->indisvalid &&
		   (index->rd_rel->relam == GIST_AM_OID || index->rd_rel->relam == SPGIST_AM_OID);
}

/* A GiST index on a range finds equal ranges too, but one on a geometry does not. */
static bool
can_search(Relation index)
{
	if (is_spatial_index(index))
		return op_in_opfamily(mm_type_equality(index->rd_opcintype[0]),
							  index->rd_opfamily[0]);
	return index->rd_index->indisvalid &&
		   (index->rd_rel->relam == BTREE_AM_OID || index->rd_rel->relam == HASH_AM_OID);
}

bool
mm_index_finds_values(Relation index)
{
	return can_search(index) && RelationGetIndexPredicate(index) == NIL;
}

/* Lookups are compared and built under this search_path, whoever's they are. */
static int
begin_naming(void)
{
	int level = mm_begin_deparsing();

	mm_identity_set("search_path", "pg_catalog, pg_temp");
	return level;
}

/* Folding constants turns COLLATE into a relabeling, which does not print it. */
static Node *
show_collations(Node *node, void *arg)
{
	RelabelType *relabel;
	Oid collation;

	node = expression_tree_mutator(node, show_collations, arg);
	if (node == NULL || !IsA(node, RelabelType))
		return node;
	relabel = (RelabelType *) node;
	collation = relabel->resultcollid;
	if (relabel->resulttype == exprType((Node *) relabel->arg))
		return mm_collate((Node *) relabel->arg, collation);
	if (OidIsValid(collation) && OidIsValid(exprCollation((Node *) relabel->arg)))
		relabel->resultcollid = exprCollation((Node *) relabel->arg);
	return mm_collate(node, collation);
}

/* One spelling for a folded expression, whether it is a query's or an index's. */
static Node *
as_indexed(Node *folded, Oid collation)
{
	return mm_show_casts(
		mm_collate(show_collations(mm_without_relabeling(folded), NULL), collation));
}

static char *
deparse_over(Relation table, Node *folded, Oid collation)
{
	return deparse_expression(
		as_indexed(folded, collation),
		deparse_context_for(RelationGetRelationName(table), RelationGetRelid(table)),
		false, true);
}

static char *
leading_expression(Relation table, Relation index)
{
	AttrNumber number = index->rd_index->indkey.values[0];
	Form_pg_attribute column;

	if (number == 0)
		return deparse_over(table, linitial(RelationGetIndexExpressions(index)),
							index->rd_indcollation[0]);
	column = TupleDescAttr(RelationGetDescr(table), number - 1);
	return deparse_over(table,
						(Node *) makeVar(1, number, column->atttypid, column->atttypmod,
										 column->attcollation, 0),
						index->rd_indcollation[0]);
}

static bool
is_spatial(const char *definition)
{
	return strncmp(definition, SPATIAL_METHOD, strlen(SPATIAL_METHOD)) == 0;
}

/* A B-tree on a geometry finds equal ones, and not those that are near. */
static bool
has_columns(const Lookup *lookup, Relation table, Relation index)
{
	if (lookup->seek != NULL)
		return can_search(index) && mm_index_serves_seek(lookup->seek, index);
	return (is_spatial(lookup->definition) ? is_spatial_index(index)
										   : can_search(index)) &&
		   mm_names_contain(lookup->leading, leading_expression(table, index));
}

Oid
mm_index_for(const Lookup *lookup, Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	int level = begin_naming();
	Oid found = InvalidOid;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (has_columns(lookup, table, index) &&
			strcmp(deparse_over(table, (Node *) RelationGetIndexPredicate(index),
								InvalidOid),
				   lookup->predicate) == 0)
			found = lfirst_oid(cell);
		index_close(index, AccessShareLock);
	}
	AtEOXact_GUC(false, level);
	table_close(table, NoLock);
	return found;
}

bool
mm_is_ours(const Input *input)
{
	return input->source == NULL || mm_is_model_table(input->source->relid);
}

/* As an index would have it: with no table's name, constants folded and casts shown. */
static char *
index_expression(Program *program, Node *expression)
{
	return deparse_expression(
		as_indexed(eval_const_expressions(NULL, expression), exprCollation(expression)),
		program->deparse_context, false, true);
}

bool
mm_is_indexed(Program *program, const Var *column)
{
	const Input *input = mm_atom_by_id(program, column->varno)->input;
	Lookup lookup = {.definition = "", .predicate = ""};

	if (input == NULL || mm_is_ours(input))
		return input != NULL;
	lookup.leading =
		list_make1(index_expression(program, (Node *) unconstify(Var *, column)));
	return OidIsValid(mm_index_for(&lookup, input->source->relid));
}

/*
 * An index on 1 / x would make the refresh of a parent fail for its child's sake, so
 * the tables of parents get indexes on plain columns only.
 */
bool
mm_can_be_indexed(const Input *input, Node *operand)
{
	if (IsA(operand, Var))
		return true;
	if (contain_mutable_functions(operand) || type_is_rowtype(exprType(operand)))
		return false;
	return !mm_is_ours(input) || (input->stage != NULL && !mm_calls_user_code(operand));
}

bool
mm_is_sortable(const Node *operand)
{
	return OidIsValid(lookup_type_cache(exprType(operand), TYPECACHE_LT_OPR)->lt_opr);
}

bool
mm_is_hashable(const Node *operand)
{
	return OidIsValid(
		lookup_type_cache(exprType(operand), TYPECACHE_HASH_PROC)->hash_proc);
}

/* A numeric of thousands of digits is too rare to plan for. */
bool
mm_is_bounded(const Node *operand)
{
	int32 typmod = exprTypmod(operand);
	Oid type = getBaseTypeAndTypmod(exprType(operand), &typmod);

	return get_typlen(type) > 0 || type == NUMERICOID ||
		   ((type == VARCHAROID || type == BPCHAROID) && typmod > 0 &&
			typmod <= MAX_BOUNDED_CHARACTERS);
}

static char *
index_element(Program *program, Node *operand, const char *direction)
{
	return psprintf(IsA(operand, Var) ? "%s%s" : "(%s)%s",
					index_expression(program, operand), direction);
}

static Lookup *
make_lookup(Program *program, const Input *input, const char *method, List *elements,
			Node *predicate)
{
	Lookup *lookup = palloc0(sizeof(Lookup));

	lookup->input = input;
	lookup->predicate = predicate ? index_expression(program, predicate) : "";
	lookup->definition = psprintf("%s(%s)%s%s", method, mm_names_join(elements, ", "),
								  predicate ? " WHERE " : "", lookup->predicate);
	return lookup;
}

/* Returns a lookup that will do, which may be an earlier one. */
static Lookup *
add_lookup(Program *program, const Input *input, const char *method, List *operands,
		   Node *predicate)
{
	List *elements = NIL;
	Lookup *lookup;

	foreach_item(Node, operand, list_copy_head(operands, MAX_LOOKUP_COLUMNS))
		elements = lappend(elements, index_element(program, operand, ""));
	lookup = make_lookup(program, input, method, elements, predicate);
	foreach_item(Node, operand, operands)
		lookup->leading = lappend(lookup->leading, index_expression(program, operand));
	foreach_item(Lookup, known, program->lookups)
		if (known->input == input && strcmp(known->predicate, lookup->predicate) == 0 &&
			is_spatial(known->definition) == is_spatial(lookup->definition) &&
			mm_names_contain(lookup->leading, linitial(known->leading)))
			return known;
	program->lookups = lappend(program->lookups, lookup);
	return lookup;
}

static Lookup *
add_ordered_lookup(Program *program, const Seek *seek)
{
	List *columns = list_concat_copy(seek->keys, seek->order);
	List *elements = NIL;
	Lookup *lookup;

	foreach_item(SortedValue, column, columns)
		elements = lappend(elements, index_element(program, column->value,
												   mm_sorted_direction(column, false)));
	lookup = make_lookup(program, seek->atom->input, "", elements, mm_seek_fits(seek));
	lookup->seek = seek;
	lookup->leading =
		list_make1(index_expression(program, ((SortedValue *) linitial(columns))->value));
	foreach_item(Lookup, known, program->lookups)
		if (known->input == lookup->input && known->seek != NULL &&
			strcmp(known->definition, lookup->definition) == 0)
			return known;
	program->lookups = lappend(program->lookups, lookup);
	return lookup;
}

/* For an operand that a B-tree cannot take.  Returns whether there is a way. */
static bool
want_otherwise(Program *program, const Input *input, Node *operand)
{
	Node *hash = mm_searched_hash(input, operand);

	if (hash != NULL)
		add_lookup(program, input, "", list_make1(hash), NULL);
	else if (mm_fits_radix_tree(operand))
		add_lookup(program, input, "USING spgist ", list_make1(operand), NULL);
	else if (mm_is_hashable(operand))
		add_lookup(program, input, "USING hash ", list_make1(operand), NULL);
	else
		return false;
	return true;
}

/* The rows of the atom are looked up by all these operands at once. */
static void
want(Program *program, const Atom *atom, List *operands)
{
	List *sortable = NIL;
	List *others = NIL;

	if (atom->input == NULL || mm_is_single_row(atom))
		return;
	foreach_item(Node, operand, operands)
	{
		if (!mm_can_be_indexed(atom->input, operand))
			continue;
		if (mm_is_sortable(operand) &&
			(!mm_is_ours(atom->input) || mm_is_bounded(operand)))
			sortable = list_append_unique(sortable, operand);
		else
			others = lappend(others, operand);
	}
	if (sortable != NIL)
		add_lookup(program, atom->input, "", sortable, NULL);
	foreach_item(Node, operand, others)
		if (want_otherwise(program, atom->input, operand))
			break;
}

/* For each atom that it is compared with: by equalities, or else by the rest. */
static void
want_for_joins(Program *program, const Atom *atom, List *quals)
{
	List *comparisons = mm_comparisons(quals, atom);

	foreach_item(Comparison, first, comparisons)
	{
		List *equal = NIL;
		List *ordered = NIL;

		foreach_item(Comparison, comparison, comparisons)
		{
			if (!bms_equal(comparison->others, first->others))
				continue;
			if (comparison->is_equality)
				equal = lappend(equal, mm_searched_operand(comparison));
			else
				ordered = lappend(ordered, mm_searched_operand(comparison));
		}
		want(program, atom, equal != NIL ? equal : ordered);
	}
}

static List *
key_operands(List *keys, const Atom *atom)
{
	List *operands = NIL;

	foreach_item(Node, key, keys)
		if (bms_equal(mm_expression_references(key), bms_make_singleton(atom->id)))
		{
			Range *range = mm_key_range(key);

			operands = lappend(operands, range ? (Node *) range->column
											   : mm_without_relabeling(key));
		}
	return operands;
}

/* One way in is enough: the joins lead from there to the other atoms. */
static void
want_for_keys(Program *program, const Term *term, List *keys)
{
	const Atom *best = NULL;

	foreach_item(Atom, atom, term->atoms)
	{
		List *operands = atom->input ? key_operands(keys, atom) : NIL;

		foreach_item(Node, operand, operands)
			if (IsA(operand, Var) && !mm_is_ours(atom->input) &&
				mm_is_indexed(program, (Var *) operand))
				return;
		if (list_length(operands) > (best ? list_length(key_operands(keys, best)) : 0))
			best = atom;
	}
	if (best != NULL)
		want(program, best, key_operands(keys, best));
}

/* Returns whether it also finds whole groups, as the keyed rule may have to. */
static bool
want_for_seek(Program *program, const Atom *atom, const Seek *seek)
{
	if (seek == NULL || (!mm_is_ours(seek->atom->input) && mm_groups_are_small(atom)))
		return false;
	(void) add_ordered_lookup(program, seek);
	if (seek->longest != NULL)
		(void) add_lookup(program, seek->atom->input, "", list_make1(seek->longest),
						  negate_clause(mm_seek_fits(seek)));
	return seek->longest == NULL && list_length(seek->keys) == list_length(atom->keys);
}

static void
want_for_slide(Program *program, Slide *slide)
{
	const Seek *seek = mm_slide_seek(slide);

	slide->ordered = add_ordered_lookup(program, seek);
	if (seek->longest != NULL)
		slide->too_long =
			add_lookup(program, seek->atom->input, "",
					   list_make1(((SortedValue *) linitial(seek->keys))->value),
					   negate_clause(mm_seek_fits(seek)));
}

static void
want_for_driver(Program *program, const Stage *stage)
{
	foreach_item(Atom, atom, mm_all_atoms(linitial(stage->arms)))
		foreach_item(Seek, seek, mm_subquery_seeks(atom))
			(void) add_ordered_lookup(program, seek);
	want_for_keys(program, stage->driver, stage->key_values);
}

static void
want_for_groups(Program *program, const Stage *stage, const Term *arm)
{
	const Atom *atom = mm_stage_operator(stage);
	bool is_served = want_for_seek(program, atom, mm_leading_seek(atom, stage->leading));
	Term *found;

	foreach_item(Aggref, call, stage->totals ? atom->values : NIL)
		if (list_nth_int(stage->totals->kinds, item_index(call)) == TOTAL_EXTREME &&
			list_nth_int(stage->totals->positions, item_index(call)) > 0)
			is_served |=
				want_for_seek(program, atom, mm_extreme_seek(atom, call, arm, &found));
	if (!is_served)
		want_for_keys(program, arm, mm_arm_keys(atom, arm));
}

/*
 * Running totals look up a group only when its least or greatest value leaves, or the
 * last row that spells its key as shown.
 */
static bool
recomputes(const Stage *stage)
{
	if (stage->totals == NULL)
		return stage->rule == RULE_KEYED;
	if (stage->totals->images > 0)
		return true;
	for (int i = 0; i < list_length(stage->totals->kinds); i++)
		if (list_nth_int(stage->totals->kinds, i) == TOTAL_EXTREME &&
			list_nth_int(stage->totals->positions, i) > 0)
			return true;
	return false;
}

static void
want_for_tick(Program *program, const Tick *tick)
{
	foreach_item(Node, use, tick->uses)
		foreach_item(Node, operand, mm_threshold_operands(use))
			want(program,
				 mm_atom_by_id(program,
							   bms_singleton_member(mm_expression_references(operand))),
				 list_make1(operand));
}

/* On our own tables, an index on ranges could meet a value that is too long for it. */
static void
want_for_spatial_joins(Program *program, const Atom *atom, List *quals)
{
	foreach_item(Node, qual, mm_is_single_row(atom) ? NIL : quals)
	{
		Node *operand = mm_spatial_operand(qual, atom);

		if (operand != NULL && mm_can_be_indexed(atom->input, operand) &&
			(!mm_is_ours(atom->input) || IsA(qual, FuncExpr)))
			add_lookup(program, atom->input, SPATIAL_METHOD, list_make1(operand), NULL);
	}
}

static void
want_for_stage(Program *program, const Stage *stage)
{
	const Atom *atom = mm_stage_operator(stage);

	if (stage->driver != NULL)
		want_for_driver(program, stage);
	else if (stage->slide != NULL)
		want_for_slide(program, stage->slide);
	else if (atom != NULL && recomputes(stage))
		foreach_item(Term, arm, atom->rows->arms)
			want_for_groups(program, stage, arm);

	foreach_item(Term, arm, stage->arms)
	{
		List *quals = mm_all_quals(arm);

		foreach_item(Atom, inner, mm_all_atoms(arm))
			if (inner->kind == ATOM_INPUT)
			{
				want_for_joins(program, inner, quals);
				want_for_spatial_joins(program, inner, quals);
			}
	}
	foreach_item(Tick, tick, stage->ticks)
		want_for_tick(program, tick);
}

void
mm_list_lookups(Program *program)
{
	int level = begin_naming();

	foreach_item(Stage, stage, program->stages)
		want_for_stage(program, stage);
	AtEOXact_GUC(false, level);
}
