/*
 * models.h
 *		The table managed.models.
 */
#ifndef MM_CATALOG_MODELS_H
#define MM_CATALOG_MODELS_H

#include "model/definition.h"
#include "model/model.h"

/* Every Model, disabled ones too, in order of name. */
extern List *mm_catalog_models(void);

/* NULL if there is none of this canonical name. */
extern Model *mm_catalog_model(const char *name);

/* Takes the name as a user passed it, and raises an error if there is none. */
extern Model *mm_catalog_require_model(const char *name);

/* The name of another model for which this is probably a slip, or NULL; so may "schema"
 * be. */
extern const char *mm_catalog_similar_model(const char *schema, const char *table);

/* The Model that a checked definition would be as a row.  Writes nothing. */
extern Model *mm_catalog_model_of(const Definition *definition);

/*
 * These run as the caller, in the caller's settings, for the table's trigger.  Saving
 * leaves the role and the settings to that trigger; putting stores the Model's own.
 */
extern void mm_catalog_save_model(const Definition *definition);
extern void mm_catalog_put_model(const Model *model);
extern void mm_catalog_delete_model(const char *name);

#endif
