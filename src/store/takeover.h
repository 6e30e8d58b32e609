/*
 * takeover.h
 *		Making a user's view or materialized view the view of a model in prod.
 */
#ifndef MM_TAKEOVER_H
#define MM_TAKEOVER_H

#include "catalog/versions.h"

/* Whether the relation, which may be InvalidOid, has the model's name. */
extern bool mm_takeover_is_by(Oid adopted, const Model *model);

/* The OIDs that the caller must lock readers out of, before mm_takeover. */
extern List *mm_takeover_relations(Oid adopted);

/* In the place of mm_pointer_write. */
extern void mm_takeover(Oid adopted, const Model *model, const Version *version);

#endif
