/*
 * fingerprint.h
 *		A definition in the forms by which it is compared with another.
 *
 * The texts are the same on every version of the server, and none of these
 * functions needs the caller to have become the model.
 */
#ifndef MM_FINGERPRINT_H
#define MM_FINGERPRINT_H

#include "nodes/parsenodes.h"

#include "model/model.h"

/* The query without comments, letter case, layout or a last semicolon; "" if none. */
extern char *mm_model_tokens(const Model *model);

/*
 * What decides the rows, the query and the parents aside: kind, role,
 * refresh_mode, pinned settings, stamp, declared columns and table format.
 */
extern char *mm_model_data_text(const Model *model);

/* All the rest.  The order of tags and of properties does not count. */
extern char *mm_model_metadata_text(const Model *model);

/*
 * A new raw parse tree of the query.  Raises an error that says why if the
 * model is in Snowflake's dialect and this server cannot parse it.
 */
extern SelectStmt *mm_model_parse(const Model *model);

/* The model file.  It says nothing of the role or the pinned settings. */
extern char *mm_model_export(const Model *model);

#endif
