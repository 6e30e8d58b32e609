/*
 * waiting.h
 *		What wait_for asks of the catalog when a model is behind.
 */
#ifndef MM_CATALOG_WAITING_H
#define MM_CATALOG_WAITING_H

/* As managed.status has it. */
extern char *mm_catalog_version_state(int id);

/* Why no worker will come to this database until somebody acts, or NULL. */
extern char *mm_catalog_why_no_worker(char **hint);

#endif
