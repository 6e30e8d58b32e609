/*
 * translate.h
 *		From an analysed query to a Term.
 *
 * The query has passed the survey.  Nothing in it is volatile, so subqueries
 * can be merged into their parents, and expressions repeated, freely.
 */
#ifndef MM_TRANSLATE_H
#define MM_TRANSLATE_H

#include "delta/algebra/term.h"

typedef struct Grouping Grouping;

/* One level of the query. */
typedef struct Scope
{
	Program *program;
	const Survey *survey;
	struct Scope *parent;
	Query *query;

	Term *term; /* where new atoms and quals go */

	/*
	 * For each range table entry, an expression for each column, and then one
	 * that is true unless an outer join has padded the row.
	 */
	List **ranges;

	Term **ctes;		/* those translated so far */
	Grouping *grouping; /* set while expressions are over groups, not rows */
	List *parameters;	/* the outputs of the subquery being compared with */
	bool reads_ordered; /* a subquery in FROM has an ORDER BY */

	/* That clause, if the subquery is all of FROM; its entries are translated. */
	List *inherited_order;
	List *inherited_entries;
} Scope;

/* translate.c: there is an output for each target entry, the junk included. */
extern Term *mm_translate_query(Query *query, Scope *parent);
extern Term *mm_translate_visible(Query *query, Scope *parent);
extern List *mm_translate_keys(List *clauses, List *target_list);
extern bool mm_reads_one_item(const Scope *scope);
extern void mm_refuse_lost_order(Scope *scope, const char *construct);

/* Moves set-returning calls into an atom of the term, and returns what is left. */
extern List *mm_lift_sets(Program *program, Term *term, List *expressions);

/* from.c */
extern void mm_translate_from(Scope *scope);

/* spine.c: "padded" has the condition; the union has the outputs of both in turn. */
extern bool mm_is_spine_join(const Term *kept, const Term *padded);
extern Atom *mm_spine_join(Program *program, Term *kept, Term *padded);

/* expression.c */
extern Node *mm_translate(Node *expression, Scope *scope);

/* sublink.c */
extern Node *mm_translate_sublink(Scope *scope, SubLink *sublink);
extern void mm_translate_condition(Scope *scope, Node *condition);
extern Node *mm_add_exists(Program *program, Term *term, Term *subquery, bool is_filter);

/* grouping.c: the third returns NULL for what is neither a key nor an aggregate. */
extern void mm_grouping_begin(Scope *scope);
extern void mm_grouping_finish(Scope *scope);
extern Node *mm_grouping_translate(Scope *scope, Node *expression);
extern Node *mm_grouping_translate_entry(Scope *scope, TargetEntry *entry);
extern bool mm_is_grouping_key(const Scope *scope, const Node *expression);
extern bool mm_collects_in_order(Oid aggregate);

/* window.c */
extern Term *mm_translate_windows(Scope *scope, Term *term);

/* recursion.c: "reader" is set as soon as the recursive part may copy it. */
extern void mm_translate_recursion(Scope *owner, const CommonTableExpr *cte,
								   Term **reader);
extern void mm_refuse_lazy_recursion(Scope *scope, const Term *limited);

/* setop.c */
extern Term *mm_translate_set_operation(Scope *scope, Node *node);

#endif
