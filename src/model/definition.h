/*
 * definition.h
 *		A row of managed.models, field by field.
 *
 * This is the form in which a definition is read, checked and written out.
 * The rest of the extension works with a Model.
 */
#ifndef MM_DEFINITION_H
#define MM_DEFINITION_H

#include "access/htup.h"
#include "access/tupdesc.h"
#include "utils/jsonb.h"

#include "model/text/span.h"

#define MAX_DEFINITION_BYTES (1024 * 1024)
#define MAX_HEADER_DEPTH 100
#define MAX_LIST_ITEMS                                                                   \
	1600 /* properties, audits or columns; a table can have no more                      \
		  */

/* In the order in which a model file is written out. */
typedef enum FieldId
{
	FIELD_NAME,
	FIELD_KIND,
	FIELD_DIALECT,
	FIELD_ENABLED,
	FIELD_DESCRIPTION,
	FIELD_OWNER,
	FIELD_PROJECT,
	FIELD_TAGS,
	FIELD_STAMP,
	FIELD_CRON,
	FIELD_CRON_TZ,
	FIELD_DEPENDS_ON,
	FIELD_COLUMNS,
	FIELD_COLUMN_DESCRIPTIONS,
	FIELD_GRAIN,
	FIELD_GRAINS,
	FIELD_REFERENCES,
	FIELD_CLUSTERED_BY,
	FIELD_TABLE_FORMAT,
	FIELD_PHYSICAL_PROPERTIES,
	FIELD_GRANTS,
	FIELD_GRANTS_TARGET_LAYER,
	FIELD_AUDITS,
	FIELD_START,
	FIELD_END,
	FIELD_INTERVAL_UNIT,
	FIELD_RETENTION,
	FIELD_ALLOW_PARTIALS,
	FIELD_OPTIMIZE_QUERY,
	FIELD_FORMATTING,
	FIELD_IGNORED_RULES,
	FIELD_CATALOG,
	FIELD_QUERY,
	FIELD_AUDIT_DEFINITIONS,
	FIELD_WRITTEN_PROPERTIES,
	FIELD_COLUMN_COMMENTS,
	FIELD_FROZEN_WHERE,
	FIELD_ROLE,
	FIELD_SETTINGS,
	FIELD_COUNT
} FieldId;

typedef enum FieldShape
{
	SHAPE_TEXT,
	SHAPE_BOOLEAN, /* text, "true" or "false" */
	SHAPE_LABELS,  /* items: any strings */
	SHAPE_NAMES,   /* items: identifiers, unquoted */
	SHAPE_SQL,	   /* items: pieces of SQL */
	SHAPE_MAP	   /* items: Entries */
} FieldShape;

typedef enum FieldUse
{
	USE_HEADER,	 /* a header key */
	USE_INERT,	 /* a header key that is kept, but means nothing here */
	USE_BODY,	 /* comes from elsewhere in the file */
	USE_DERIVED, /* worked out from other fields */
	USE_SESSION	 /* comes from the session; defining a model again leaves it */
} FieldUse;

typedef struct FieldInfo
{
	const char *name;
	FieldShape shape;
	FieldUse use;
} FieldInfo;

static inline bool
mm_is_header_key(const FieldInfo *field)
{
	return field->use == USE_HEADER || field->use == USE_INERT;
}

extern const FieldInfo mm_fields[FIELD_COUNT];

/* A member of a JSON object. */
typedef struct Entry
{
	char *key;
	enum jbvType type; /* jbvString, jbvNumeric, jbvBool, or jbvArray of strings */
	char *text;
	List *items;
} Entry;

typedef struct Field
{
	bool present;
	char *text;
	List *items;
	int offset; /* of its value in the file, if it came from one */
} Field;

typedef struct Definition
{
	Field fields[FIELD_COUNT];
	const char *file; /* the text that it was read from, or NULL */
} Definition;

extern void mm_field_set_text(Field *field, const char *text); /* NULL unsets it */
extern void mm_field_set_items(Field *field, List *items);

extern Entry *mm_entry(const char *key, enum jbvType type, const char *text);
extern Entry *mm_entry_find(const List *entries, const char *key);
extern char *mm_entries_json(const List *entries);

extern Definition *mm_definition_from_jsonb(Jsonb *row);
extern Definition *mm_definition_from_tuple(HeapTuple tuple, TupleDesc desc);
extern HeapTuple mm_definition_to_tuple(const Definition *definition, TupleDesc desc);

extern Syntax mm_definition_header_syntax(const Definition *definition);
extern Syntax mm_definition_query_syntax(const Definition *definition);

extern void mm_definition_limit_size(size_t bytes);
extern void mm_definition_limit_items(const List *items, const char *what);
extern void mm_definition_limit_depth(Span span, int outer_levels);

#endif
