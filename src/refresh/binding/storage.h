/*
 * storage.h
 *		Giving a version the tables and indexes that its binding needs.
 */
#ifndef MM_STORAGE_H
#define MM_STORAGE_H

#include "refresh/binding/binding.h"

/* Creates what is missing or unfit.  Returns whether the version's own table is new. */
extern bool mm_storage_provide(const Version *version, const Model *model,
							   const Binding *binding);

/* Builds the indexes that incremental refreshes need on the table of a stage. */
extern void mm_storage_index(const Binding *binding, const Table *table);

/* Analyses a table that has doubled, since the next stage cannot wait for autovacuum. */
extern void mm_storage_note_growth(const Table *table, int64 rows);

/* Indexes the tables of the parents, which a user could not do for good. */
extern void mm_storage_index_parents(const Binding *binding);

/* Drops the tables of the stages from this one on, counted from 1. */
extern void mm_storage_drop_stages(const Version *version, int first);

extern void mm_storage_drop(const char *name);

#endif
