/*
 * settings.h
 *		The settings that are kept with a model because they can change its result.
 */
#ifndef MM_SETTINGS_H
#define MM_SETTINGS_H

#include "model/model.h"

/*
 * An Entry for each such setting: the one in "given", or else the session's.
 * Refuses any other setting in "given".
 */
extern List *mm_settings_pin(const List *given);

/* The schemas of a search_path, the temporary one apart. */
extern List *mm_path_schemas(const char *search_path);

/* Those of the model's own, with its role for "$user". */
extern List *mm_model_path(const Model *model);

#endif
