/*
 * program.h
 *		A query cut into stages, and the SQL that maintains each.
 *
 * All the SQL is read-only.  It expects the change to each Input as a named
 * tuplestore: the Input's columns in use, then a weight of +1 or -1.
 */
#ifndef MM_PROGRAM_H
#define MM_PROGRAM_H

#include "delta/survey.h"

/* In every stage's table, after the stored columns: the hash of the row's key. */
#define KEY_COLUMN HIDDEN_PREFIX "key"
#define WEIGHT_COLUMN HIDDEN_PREFIX "weight"
#define AFFECTED_KEYS "affected_keys"

typedef struct Stage Stage;
typedef struct Term Term;
typedef struct Atom Atom;

/* Stored rows that can change: a source, or the result of a stage. */
typedef struct Input
{
	int id;
	char *table;   /* as SQL; for a stage, the caller sets it */
	char *changes; /* the name of its tuplestore */
	List *columns; /* Columns; a source's are by attribute number */
	Bitmapset *used;

	Stage *stage;		  /* either */
	const Source *source; /* or; neither for a model that is not built yet */
} Input;

typedef enum Rule
{
	RULE_LINEAR, /* the key is the whole row's image */
	RULE_KEYED,
	RULE_TOTALS /* falls back on the keyed rule for some groups */
} Rule;

/* A value that rows are grouped or sorted by. */
typedef struct Key
{
	int column; /* counted from 1 */
	Oid equality;
	Oid order;
	bool nulls_first;
	bool is_only_counted; /* so any of its equal values can stand for the rest */
} Key;

struct Stage
{
	Rule rule;
	Input *result;

	/* The table's Columns but KEY_COLUMN; those that its readers use come first. */
	List *stored;
	int visible;
	List *keys; /* Keys among the stored columns */

	/* The rest is private to this directory. */
	List *arms;			   /* Terms whose rows together are the result */
	List *key_values;	   /* the keys, as expressions in the only arm */
	Atom *affected;		   /* stands for AFFECTED_KEYS */
	Term *driver;		   /* if atoms depend on it: linear, with the keys as outputs */
	List *probes;		   /* Probes for those atoms */
	struct Totals *totals; /* for that rule */
	bool shared;		   /* it has several readers */
	bool single_row;
};

/* An index that maintenance wants. */
typedef struct Lookup
{
	const Input *input;
	char *definition;	   /* what follows the table's name in CREATE INDEX */
	List *leading;		   /* SQL expressions; any index that starts with one will do */
	const char *predicate; /* which the index must have, as SQL; empty for none */
} Lookup;

typedef struct Program
{
	char *refusal; /* why the query cannot be maintained; if set, nothing else is */
	List *inputs;  /* those that are not stages */
	List *stages;  /* readers last; the final one is the model's table */
	List *lookups;
	int input_count; /* ids are below it */

	/* The choices that depended on the sources' indexes. */
	char *choices;

	List *atoms; /* private, as in Stage */
	List *deparse_context;
	const char *earlier_choices;
} Program;

/*
 * "columns" name the result.  Passing the choices of an earlier Program keeps
 * the stages as they were, whatever indexes have come and gone since.
 */
extern Program *mm_program_compile(const Survey *survey, List *columns,
								   const char *choices);

/* Whether the table that the lookup is on has an index for it. */
extern bool mm_lookup_is_served(const Lookup *lookup, Oid relid);

/* All the stored columns, from current data. */
extern char *mm_stage_query(Program *program, const Stage *stage);

/*
 * What follows from changes to the Inputs whose ids are given; NULL if the
 * stage reads none of them.  For the linear rule, stored columns and a weight.
 * For the keyed rule, the affected keys.  For running totals, stored columns,
 * the ctid of the row they replace, and a Verdict; they look each group up,
 * unless the changes are so many that the planner may scan instead.
 */
extern char *mm_stage_change_query(Program *program, const Stage *stage,
								   const Bitmapset *changed, bool may_scan);

typedef enum Verdict
{
	GROUP_STANDS,
	GROUP_IS_EMPTY,
	GROUP_NEEDS_RECOMPUTING
} Verdict;

/*
 * The stored columns for the keys in AFFECTED_KEYS, all of which are NULL in
 * just the given positions, counted from 0.
 */
extern char *mm_stage_recompute_query(Program *program, const Stage *stage,
									  const Bitmapset *null_keys);

/* The keys as SQL, for people to read. */
extern List *mm_stage_key_names(Program *program, const Stage *stage);

/* The Columns of AFFECTED_KEYS. */
extern List *mm_stage_key_columns(const Stage *stage);

/* For each arm of the stage, a list of the Inputs that it combines. */
extern List *mm_stage_inputs(const Stage *stage);

#endif
