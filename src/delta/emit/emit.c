/*
 * emit.c
 *		Writing terms as SQL.
 *
 * Atom 7 is "t7", and whatever depends on another atom is LATERAL.  The planner
 * turns those back into plain joins, and is then free to order them.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/plannodes.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "common/compat.h"
#include "common/lists.h"
#include "delta/algebra/nodes.h"
#include "delta/algebra/spelling.h"
#include "delta/emit/emit.h"
#include "delta/lookup/lookups.h"
#include "query/instant.h"

/* The deparser takes the names of columns from a range table, so one is made up. */
void
mm_prepare_deparsing(Program *program)
{
	PlannedStmt *statement = makeNode(PlannedStmt);
	List *aliases = NIL;

	foreach_item(Atom, atom, program->atoms)
	{
		RangeTblEntry *entry = makeNode(RangeTblEntry);
		List *names = NIL;

		foreach_item(Column, column, atom->columns)
			names = lappend(names, makeString(column->name));
		entry->rtekind = RTE_NAMEDTUPLESTORE;
		entry->eref = makeAlias(psprintf("t%d", atom->id), names);
		statement->rtable = lappend(statement->rtable, entry);
		aliases = lappend(aliases, entry->eref->aliasname);
	}
	program->deparse_context = deparse_context_for_plan_tree(statement, aliases);
}

Emitter
mm_emit_begin(Program *program)
{
	Emitter emitter = {.program = program, .guc_level = mm_begin_deparsing()};

	initStringInfo(&emitter.sql);
	return emitter;
}

char *
mm_emit_finish(Emitter *emitter)
{
	AtEOXact_GUC(false, emitter->guc_level);
	return emitter->sql.data;
}

void
mm_emit_line(Emitter *emitter)
{
	mm_emit(emitter, "\n%*s", 2 * emitter->depth, "");
}

void
mm_emit_open(Emitter *emitter)
{
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	mm_emit(emitter, "(");
	emitter->depth++;
	mm_emit_line(emitter);
}

void
mm_emit_close(Emitter *emitter)
{
	emitter->depth--;
	mm_emit(emitter, ")");
}

void
mm_emit_union_all(Emitter *emitter)
{
	mm_emit_line(emitter);
	mm_emit(emitter, "UNION ALL");
	mm_emit_line(emitter);
}

char *
mm_deparse(const Emitter *emitter, const void *expression)
{
	CHECK_FOR_INTERRUPTS();
	if (emitter->instant != 0)
		expression = mm_at_instant(expression, emitter->instant);
	return deparse_expression(mm_show_casts(unconstify(void *, expression)),
							  emitter->program->deparse_context, true, true);
}

/* A role can use the collation of a column without the right to name it. */
static bool
may_name(Oid collation)
{
	Oid schema = GetSysCacheOid1(COLLOID, Anum_pg_collation_collnamespace,
								 ObjectIdGetDatum(collation));

	return mm_schema_aclcheck(schema, GetUserId(), ACL_USAGE) == ACLCHECK_OK;
}

/*
 * A constant from one arm of a union can let the planner reduce a CASE to a branch with
 * another collation, by which it would then group and sort.  COLLATE outlasts that.
 */
static char *
deparse_output(const Emitter *emitter, const Node *value)
{
	Oid collation = exprCollation(value);
	char *text = mm_deparse(emitter, value);

	if ((IsA(value, CaseExpr) || IsA(value, CoalesceExpr)) && OidIsValid(collation) &&
		collation != DEFAULT_COLLATION_OID && may_name(collation))
		return psprintf("(%s) COLLATE %s", text, generate_collation_name(collation));
	return text;
}

int
mm_emit_select(Emitter *emitter, List *values, List *columns, const Bitmapset *used,
			   bool all)
{
	int count = 0;

	mm_emit(emitter, "SELECT");
	foreach_item(Node, value, values)
		if (all || bms_is_member(item_index(value) + 1, used))
			mm_emit(emitter, "%s %s AS %s", count++ > 0 ? "," : "",
					deparse_output(emitter, value),
					quote_identifier(
						((Column *) list_nth(columns, item_index(value)))->name));
	return count;
}

static void
emit_arms(Emitter *emitter, List *terms, List *columns, const Bitmapset *used, bool all)
{
	foreach_item(Term, term, terms)
	{
		if (item_index(term) > 0)
			mm_emit_union_all(emitter);
		(void) mm_emit_select(emitter, term->outputs, columns, used, all);
		mm_emit_from_where(emitter, term);
	}
}

void
mm_emit_terms(Emitter *emitter, List *terms, List *columns)
{
	emit_arms(emitter, terms, columns, NULL, true);
}

static void
emit_names(Emitter *emitter, const Atom *atom, const Bitmapset *used, bool all,
		   const char *before, const char *after)
{
	foreach_item(Column, column, atom->columns)
		if (all || bms_is_member(item_index(column) + 1, used))
		{
			mm_emit(emitter, "%s%s%s", before, quote_identifier(column->name), after);
			before = after[0] == '\0' ? ", " : before;
		}
}

static bool
is_list_of_rows(const Atom *atom)
{
	foreach_item(Term, arm, atom->arms)
		if (arm->atoms != NIL || arm->quals != NIL)
			return false;
	return list_length(atom->arms) > 1 && !bms_is_empty(atom->used);
}

/* Far cheaper to plan than a union, if the list is long. */
static void
emit_values(Emitter *emitter, const Atom *atom)
{
	mm_emit(emitter, "(VALUES");
	foreach_item(Term, arm, atom->arms)
	{
		const char *separator = item_index(arm) > 0 ? ", (" : " (";

		foreach_item(Node, output, arm->outputs)
			if (bms_is_member(item_index(output) + 1, atom->used))
			{
				mm_emit(emitter, "%s%s", separator, mm_deparse(emitter, output));
				separator = ", ";
			}
		mm_emit(emitter, ")");
	}
	mm_emit(emitter, ") t%d ", atom->id);
	emit_names(emitter, atom, atom->used, false, "(", "");
	mm_emit(emitter, ")");
}

void
mm_emit_union(Emitter *emitter, const Atom *atom)
{
	if (is_list_of_rows(atom))
	{
		emit_values(emitter, atom);
		return;
	}
	mm_emit_open(emitter);
	if (atom->narrowed != NULL)
		mm_emit(emitter, "%s", atom->narrowed);
	else
		emit_arms(emitter, atom->arms, atom->columns, atom->used, false);
	mm_emit_close(emitter);
	mm_emit(emitter, " t%d", atom->id);
}

/* The change to a single row takes out the one that it was. */
static void
emit_earlier_row(Emitter *emitter, const Atom *atom)
{
	mm_emit(emitter, "(SELECT * FROM %s WHERE " WEIGHT_COLUMN " < 0)",
			atom->input->changes);
}

/* OFFSET 0 has the planner look rows up for each key, where it would rather scan. */
static void
emit_input(Emitter *emitter, const Atom *atom)
{
	if (bms_is_member(atom->id, emitter->changes))
		mm_emit(emitter, "%s", atom->input->changes);
	else if (bms_is_member(atom->id, emitter->earlier))
		emit_earlier_row(emitter, atom);
	else if (atom->search_condition != NULL)
	{
		mm_emit(emitter, "LATERAL (SELECT");
		emit_names(emitter, atom, atom->used, false, " ", "");
		mm_emit(emitter, " FROM %s t%d WHERE %s OFFSET 0)", atom->input->table, atom->id,
				atom->search_condition);
	}
	else
		mm_emit(emitter, "%s", atom->input->table);
}

/* FROM takes only what looks like a call. */
static void
emit_function(Emitter *emitter, const RangeTblFunction *function)
{
	const Node *call = function->funcexpr;
	bool is_call = IsA(call, FuncExpr) &&
				   (((const FuncExpr *) call)->funcretset ||
					((const FuncExpr *) call)->funcformat == COERCE_EXPLICIT_CALL);

	mm_emit(emitter, is_call ? "%s" : "coalesce(%s)", mm_deparse(emitter, call));
	for (int i = 0; i < list_length(function->funccolnames); i++)
	{
		Oid collation = list_nth_oid(function->funccolcollations, i);

		mm_emit(emitter, "%s%s %s", i == 0 ? " AS (" : ", ",
				quote_identifier(strVal(list_nth(function->funccolnames, i))),
				format_type_with_typemod(list_nth_oid(function->funccoltypes, i),
										 list_nth_int(function->funccoltypmods, i)));
		if (OidIsValid(collation))
			mm_emit(emitter, " COLLATE %s", generate_collation_name(collation));
	}
	mm_emit(emitter, "%s", function->funccolnames != NIL ? ")" : "");
}

static void
emit_functions(Emitter *emitter, const Atom *atom)
{
	foreach_item(RangeTblFunction, function, atom->values)
	{
		mm_emit(emitter, "%s", item_index(function) == 0 ? "ROWS FROM (" : ", ");
		emit_function(emitter, function);
	}
	mm_emit(emitter, ")%s t%d ", atom->with_ordinality ? " WITH ORDINALITY" : "",
			atom->id);
	emit_names(emitter, atom, NULL, true, "(", "");
	mm_emit(emitter, "%s", atom->columns != NIL ? ")" : "");
}

static void
emit_record(Emitter *emitter, const Atom *atom)
{
	mm_emit(emitter, "SELECT fields.*::pg_catalog.record AS c1 FROM (SELECT");
	foreach_item(TargetEntry, field, atom->values)
		if (field->resname[0] != '\0')
			mm_emit(emitter, "%s %s AS %s", item_index(field) > 0 ? "," : "",
					mm_deparse(emitter, field->expr), quote_identifier(field->resname));
	mm_emit(emitter, ") fields");
}

static void
emit_exists(Emitter *emitter, const Atom *atom)
{
	mm_emit(emitter, "EXISTS ");
	mm_emit_open(emitter);
	mm_emit_terms(emitter, atom->arms, NIL);
	mm_emit_close(emitter);
}

static void
emit_subquery(Emitter *emitter, const Atom *atom)
{
	mm_emit_open(emitter);
	if (atom->kind == ATOM_SETS)
		(void) mm_emit_select(emitter, atom->values, atom->columns, NULL, true);
	else if (atom->kind == ATOM_RECORD)
		emit_record(emitter, atom);
	else if (atom->kind == ATOM_EXISTS)
	{
		mm_emit(emitter, "SELECT ");
		emit_exists(emitter, atom);
		mm_emit(emitter, " AS c1");
	}
	else
		mm_emit_operator(emitter, atom);
	mm_emit_close(emitter);
	mm_emit(emitter, " t%d", atom->id);
}

static void
emit_atom(Emitter *emitter, const Atom *atom, bool is_first)
{
	mm_emit_line(emitter);
	if (atom->kind == ATOM_LEFT)
		mm_emit(emitter, "%sLEFT JOIN ", is_first ? "FROM (SELECT) one " : "");
	else
		mm_emit(emitter, "%s", is_first ? "FROM " : "CROSS JOIN ");

	if (atom->kind == ATOM_INPUT)
	{
		emit_input(emitter, atom);
		mm_emit(emitter, " t%d", atom->id);
		return;
	}
	mm_emit(emitter, "%s", is_first ? "" : "LATERAL ");
	if (atom->kind == ATOM_FUNCTIONS)
		emit_functions(emitter, atom);
	else if (atom->kind == ATOM_UNION || atom->kind == ATOM_LEFT)
		mm_emit_union(emitter, atom);
	else
		emit_subquery(emitter, atom);
	mm_emit(emitter, "%s", atom->kind == ATOM_LEFT ? " ON true" : "");
}

/* Only in WHERE itself does EXISTS become a semi-join. */
static void
emit_qual(Emitter *emitter, const Node *qual)
{
	const Node *positive = is_notclause(qual) ? (Node *) get_notclausearg(qual) : qual;
	const Atom *atom = IsA(positive, Var) ? mm_atom_by_id(emitter->program,
														  ((const Var *) positive)->varno)
										  : NULL;

	if (atom == NULL || !atom->is_filter)
	{
		mm_emit(emitter, "%s", mm_deparse(emitter, qual));
		return;
	}
	mm_emit(emitter, "%s", positive != qual ? "NOT " : "");
	emit_exists(emitter, atom);
}

static List *
search_quals(const Emitter *emitter, const Term *term)
{
	List *quals = list_copy(term->quals);

	foreach_item(Atom, atom, term->atoms)
		if (emitter->is_incremental && atom->kind == ATOM_INPUT &&
			!bms_is_member(atom->id, emitter->changes))
		{
			quals = list_concat(quals, mm_shifted_bounds(term->quals, atom));
			quals = list_concat(quals, mm_hash_equalities(term->quals, atom));
		}
	return quals;
}

void
mm_emit_from_where(Emitter *emitter, const Term *term)
{
	int emitted = 0;

	foreach_item(Atom, atom, term->atoms)
		if (!atom->is_filter)
			emit_atom(emitter, atom, emitted++ == 0);
	foreach_item(Node, qual, search_quals(emitter, term))
	{
		mm_emit_line(emitter);
		mm_emit(emitter, "%s", item_index(qual) == 0 ? "WHERE " : "  AND ");
		emit_qual(emitter, qual);
	}
}
