/*
 * audit.h
 *		Running a model's audits.
 */
#ifndef MM_AUDIT_H
#define MM_AUDIT_H

#include "catalog/versions.h"

/*
 * For a deployment, once the version is built or caught up and before any view
 * moves.  "model" is the definition being deployed, which may be newer than the
 * version's own; "version" is NULL for an EXTERNAL model.  Becomes the model,
 * keeps the results, warns of a non-blocking failure and raises a blocking one.
 * Costs nothing for a model without audits.
 */
extern void mm_audit_deployment(const Model *model, const Version *version,
								const char *environment);

#endif
