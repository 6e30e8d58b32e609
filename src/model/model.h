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
	KIND_EXTERNAL,
	MODEL_KINDS /* their number */
} ModelKind;

typedef enum RefreshMode
{
	REFRESH_MODE_AUTO,
	REFRESH_MODE_INCREMENTAL,
	REFRESH_MODE_FULL
} RefreshMode;

#define LAG_DOWNSTREAM (-1)

/* How a property's value was written. */
typedef enum PropertyForm
{
	PROPERTY_STRING, /* 'text', and any text put straight into the catalog */
	PROPERTY_WORD,	 /* an identifier without quotes, in its own case */
	PROPERTY_QUOTED, /* "an identifier" */
	PROPERTY_NUMBER,
	PROPERTY_BOOLEAN,	 /* true or false */
	PROPERTY_EXPRESSION, /* SQL with balanced parentheses, and no comment or semicolon */
	PROPERTY_CLAUSE		 /* the same, maybe empty, with no "=": frozen where (x < 1) */
} PropertyForm;

typedef struct Property
{
	char *key;	 /* lower-case words, apart by "_" or a space; "lag" is "target_lag" */
	char *value; /* without its quotes */
	PropertyForm form;
} Property;

typedef struct Model
{
	char *name;	   /* schema.table, each part quoted if it must be */
	char *catalog; /* the unquoted parts; catalog may be NULL */
	char *schema;
	char *table;
	ModelKind kind;
	char *query; /* NULL for EXTERNAL */
	char *role;
	char *dialect;	/* "postgres" or "snowflake" */
	bool enabled;	/* if not, plans treat the model as if it were not defined */
	List *settings; /* pinned, for mm_become_role */
	char *stamp;

	int64 target_lag; /* microseconds, or LAG_DOWNSTREAM; zero unless MANAGED */
	RefreshMode refresh_mode;
	bool initialize_on_schedule;
	int retention_days;
	int max_extension_days;
	bool audit_refreshes;
	char *frozen_where; /* the predicate, or NULL */
	List *indexes;		/* char *, entries as index.h describes them */
	List *clustered_by; /* char *, expressions */
	List *properties;	/* each Property that Snowflake gets, in written order */
	char *table_format; /* "iceberg" or NULL */
	char *cron;			/* never NULL; see cron.h */
	char *cron_tz;		/* never NULL */

	bool manages_grants; /* if not, privileges on the view are left alone */
	List *grantees;		 /* char *, unquoted: exactly those who get SELECT on the view */

	List *declared_columns; /* DefElems: a name, and its type as a String of SQL */
	List *grain;			/* char *, the columns of the first declared key */

	char *description;
	List *column_descriptions; /* DefElems with String values */
	List *tags;				   /* char * */
	List *depends_on;		   /* char *, names as in Model.name */

	Jsonb *row;							 /* every column, the above included */
	const struct Definition *definition; /* the same, for this directory */
} Model;

/* Cheap: checks nothing again and does not parse the query. */
extern Model *mm_model_from_jsonb(Jsonb *row);

/* Its frozen_where alone, which is cheaper still; empty if there is none. */
extern char *mm_frozen_where_of(Jsonb *row);

extern ModelKind mm_model_kind_from_name(const char *name);
extern const char *mm_model_kind_name(ModelKind kind);

/* NULL if the model does not have it. */
extern const Property *mm_model_property(const Model *model, const char *key);

extern bool mm_model_is_snowflake(const Model *model);

/* The name as Model.name has it, from whatever a user may pass as a model's name. */
extern char *mm_model_canonical_name(const char *name);

/* Switches to the model's role and settings. */
extern Identity mm_become_model(const Model *model);

/* Refuses, naming the model, unless the current user is a member of its role. */
extern void mm_model_require_role(const Model *model);

/* The same by names.  With "missing_ok", a superuser passes though the role is gone. */
extern void mm_require_role(const char *model, const char *role, bool missing_ok);

#endif
