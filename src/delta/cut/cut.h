/*
 * cut.h
 *		Cutting a Term into stages.
 *
 * A term is linear when each of its atoms is an input or reads none.  Whatever
 * else it holds is stored by a stage, and replaced by an input that reads it.
 * Only an atom that refers to nothing outside itself can be stored alone; the
 * others stay inline, in the stage of the rows that drive them.
 */
#ifndef MM_CUT_H
#define MM_CUT_H

#include "delta/algebra/term.h"

/* cut.c */

/* A stage whose result starts with the outputs of these terms, all together. */
extern Input *mm_materialize(Program *program, List *terms);

/* Makes the atom, under its own id, read what a stage has stored for it. */
extern void mm_become_input(Atom *atom, Input *input);

/* A linear stage with the result of another, and none of its bookkeeping. */
extern Input *mm_copy_stage(Program *program, Input *input);

/* Cuts what it can of a term that is about to be copied. */
extern void mm_share(Program *program, Term *term);

/* Linear terms that together have the rows of one that refers to nothing outside. */
extern List *mm_linear_terms(Program *program, Term *term);

/* Makes the rows of an operator a union of linear terms. */
extern void mm_linearize_rows(Program *program, Atom *atom);

/* Has an operator read its linear rows from a stage, which is returned. */
extern Input *mm_store_rows(Program *program, Atom *atom);

extern Stage *mm_stage(Program *program, Rule rule, List *arms);

/* The stage for an operator, keyed by its keys, with these expressions over it. */
extern Stage *mm_operator_stage(Program *program, Rule rule, Atom *atom, List *outputs);

/* A source that reading the whole term would read, or as good as; else NULL. */
extern const char *mm_whole_source(const Term *term);

/* Refuses if recomputing these keys of the term would read a whole source. */
extern void mm_refuse_whole_source(Program *program, const Term *term, List *keys,
								   const char *construct);

/* driver.c */

/* Moves the atoms that depend on others, and their driver, into keyed stages. */
extern void mm_stage_dependents(Program *program, Term *term);

/* row_key.c: expressions that tell apart the rows of an atom in that term */
extern List *mm_row_identity(Program *program, const Term *term, const Atom *atom);

/* row_key.c: the Vars of a unique key of a source, or NIL */
extern List *mm_source_key(Program *program, const Atom *atom);

/* identifying.c: see Stage.identifying; NIL if only the whole row will do */
extern List *mm_identifying_columns(Program *program, const Stage *stage);

/* totals.c */

extern bool mm_has_total(const Aggref *call);

/* NULL if some aggregate of the atom has no running total. */
extern Stage *mm_totals_stage(Program *program, Atom *atom);

/* Gives the rows a column that is this value in one arm, and NULL in the others. */
extern Node *mm_add_private_column(Atom *rows, List *arms, const Term *owner,
								   Node *value);

/* buckets.c: rewrites the aggregate, if it has calls whose results merge */
extern void mm_spread_over_buckets(Program *program, Atom *atom);

/* calendar.c: stores that atom of the term, if it makes rows from the clock */
extern void mm_store_calendar(Program *program, Term *term, Atom *atom);

/* tick.c: once the stages are laid out; may refuse */
extern void mm_find_ticks(Program *program);

/* crossing.c: for the inputs among these atoms, which belong to that term */
extern void mm_find_crossings(Program *program, const Term *term, List *atoms);

/* layout.c: drops what nothing reads, and lists the stages with their columns */
extern void mm_lay_out(Program *program, Input *result, List *columns);

/* Meanwhile: the position of a value among those, where it is added if missing. */
extern int mm_store_hidden(Stage *stage, Node *value);

#endif
