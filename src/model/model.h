/*
 * model.h
 *		A checked definition.
 *
 * A definition travels as to_jsonb() of its row of managed.models; that is
 * what snapshots and versions keep.
 */
#ifndef MM_MODEL_H
#define MM_MODEL_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "common/identity.h"

typedef enum ModelKind
{
	KIND_MANAGED,
	KIND_VIEW,
	KIND_FULL,
	KIND_EXTERNAL
} ModelKind;

typedef enum RefreshMode
{
	REFRESH_MODE_AUTO,
	REFRESH_MODE_INCREMENTAL,
	REFRESH_MODE_FULL
} RefreshMode;

#define LAG_DOWNSTREAM (-1)

typedef struct Model
{
	char *name;	   /* schema.table, each part quoted if it must be */
	char *catalog; /* the unquoted parts; catalog may be NULL */
	char *schema;
	char *table;
	ModelKind kind;
	char *query; /* NULL for EXTERNAL */
	char *role;
	char *dialect;
	List *settings; /* pinned, for mm_become_role */
	char *stamp;

	int64 target_lag; /* microseconds, or LAG_DOWNSTREAM; zero unless MANAGED */
	RefreshMode refresh_mode;
	bool initialize_on_schedule;
	int retention_days;
	int max_extension_days;
	List *indexes;		/* char *, each what goes between CREATE INDEX's parentheses */
	List *clustered_by; /* char *, expressions */

	char *description;
	List *column_descriptions; /* DefElems with String values */
	List *tags;				   /* char * */
	List *depends_on;		   /* char *, names as in Model.name */

	Jsonb *row; /* every column, the above included */
} Model;

/* Cheap: checks nothing again and does not parse the query. */
extern Model *mm_model_from_jsonb(Jsonb *row);

extern ModelKind mm_model_kind_from_name(const char *name);
extern const char *mm_model_kind_name(ModelKind kind);

/* The name as Model.name has it, from whatever a user may pass as a model's name. */
extern char *mm_model_canonical_name(const char *name);

/* Switches to the model's role and settings. */
extern Identity mm_become_model(const Model *model);

/* Refuses, naming the model, unless the current user has its role's privileges. */
extern void mm_model_require_role(const Model *model);

#endif
