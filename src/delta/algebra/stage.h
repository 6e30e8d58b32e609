/*
 * stage.h
 *		A query cut into stages, as data.
 */
#ifndef MM_STAGE_H
#define MM_STAGE_H

#include "query/survey.h"

/* In every stage's table, after the stored columns: the hash of the row's key. */
#define KEY_COLUMN HIDDEN_PREFIX "key"
#define WEIGHT_COLUMN HIDDEN_PREFIX "weight"
#define AFFECTED_KEYS "affected_keys"

typedef struct Stage Stage;
typedef struct Term Term;
typedef struct Atom Atom;

/* In order.h */
typedef struct Seek Seek;
typedef struct Leading Leading;
typedef struct Slide Slide;
typedef struct Bookmark Bookmark;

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
	RULE_LINEAR, /* the key is the image of the row, or of its identifying columns */
	RULE_KEYED,
	RULE_TOTALS, /* falls back on the keyed rule for some groups */
	RULE_SLIDING,
	RULE_RECURSIVE /* the key is the row: its image, or with UNION its value */
} Rule;

/* The first columns of a recursive stage, counted from 0.  The last two are for UNION. */
enum
{
	STORED_ROUND,
	STORED_WAYS,	/* in which that round makes the row */
	STORED_IS_FIRST /* no earlier round makes it, so it is in the result */
};

/* A value that rows are grouped or sorted by. */
typedef struct Key
{
	int column; /* counted from 1 */
	Oid equality;
	Oid order;
	bool nulls_first;
	bool is_only_counted; /* so any of its equal values can stand for the rest */
} Key;

/* Finds the keys of the driving rows that a change to one input can affect. */
typedef struct Probe
{
	Term *term; /* its outputs are the keys */
	Atom *changed;
} Probe;

/* Rows of a stage, or keys, that can change as time passes; see cut/tick.c. */
typedef struct Tick
{
	Term *term;			/* linear; its outputs are as for a change to an input */
	List *uses;			/* of the clock; see clock.h */
	bool spans_sources; /* all its rows are about as much work as the whole query */
} Tick;

/* How a column of the aggregate in a stage of running totals takes in a change. */
typedef enum TotalKind
{
	TOTAL_KEY,
	TOTAL_COUNT,
	TOTAL_SUM,
	TOTAL_TALLY,
	TOTAL_FLOATS,
	TOTAL_SPELLINGS,
	TOTAL_EXTREME
} TotalKind;

typedef struct Totals
{
	List *kinds;	 /* for each column of the aggregate */
	List *positions; /* and where it is stored; 0 if nothing needs it */
	int size; /* the column that counts the rows of a group; 0 if there are no keys */

	/* If equal keys can look different: the counts of their images, and the one shown */
	int images;
	Node *image;
} Totals;

/* What running totals say of a group that a change touched. */
typedef enum Verdict
{
	GROUP_STANDS,
	GROUP_IS_EMPTY,
	GROUP_NEEDS_RECOMPUTING
} Verdict;

struct Stage
{
	Rule rule;
	Input *result;

	/* The table's Columns but KEY_COLUMN; those that its readers use come first. */
	List *stored;
	int visible;
	List *keys;		   /* Keys among the stored columns */
	List *identifying; /* numbers of the stored columns that tell linear rows apart */
	Slide *slide;	   /* for that rule */

	/* The rest is private to src/delta. */
	List *arms;				 /* Terms whose rows together are the result */
	List *key_values;		 /* the keys, as expressions in the only arm */
	Atom *affected;			 /* stands for AFFECTED_KEYS */
	Term *driver;			 /* if atoms depend on it: linear, with the keys as outputs */
	List *probes;			 /* Probes for those atoms */
	Totals *totals;			 /* for that rule */
	Leading *leading;		 /* spares the keyed rule most of a group */
	Bookmark *bookmark;		 /* and says where in it to start */
	int anchors;			 /* how many arms of a recursive stage do not read it */
	List *bookkeeping;		 /* expressions that the rule needs, whatever readers do */
	const char *as_large_as; /* a source; rereading the stage is no better than that */
	List *ticks;			 /* if it reads the clock */
	bool shared;			 /* it has several readers */
	bool lacks_step;		 /* it is recursive, and still being translated */
	bool single_row;
};

/* An index that maintenance wants. */
typedef struct Lookup
{
	const Input *input;
	char *definition;	   /* what follows the table's name in CREATE INDEX */
	List *leading;		   /* SQL expressions; any index that starts with one will do */
	const char *predicate; /* which the index must have, as SQL; empty for none */
	const Seek *seek; /* if set, the index must serve that, whatever it starts with */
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
	int choice_count;
} Program;

/* Whether KEY_COLUMN is the hash of an image, and not of the keys. */
extern bool mm_stage_is_keyed_by_image(const Stage *stage);

/* The operator of a stage, or NULL if it is linear or recursive, or has a driver. */
extern Atom *mm_stage_operator(const Stage *stage);

/* The terms in which a stage combines its inputs. */
extern List *mm_stage_terms(const Stage *stage);

/* For each arm of the stage, a list of the Inputs that it combines. */
extern List *mm_stage_inputs(const Stage *stage);

extern bool mm_stage_has_inputs(const Stage *stage);

/* The Columns of AFFECTED_KEYS. */
extern List *mm_stage_key_columns(const Stage *stage);

#endif
