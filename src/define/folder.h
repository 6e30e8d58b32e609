/*
 * folder.h
 *		The models of a folder, which the client sends as a tar archive in base64.
 */
#ifndef MM_FOLDER_H
#define MM_FOLDER_H

#include "nodes/pg_list.h"

/* The Models that load_models would leave defined if it pruned.  Writes nothing. */
extern List *mm_folder_models(const char *archive);

#endif
