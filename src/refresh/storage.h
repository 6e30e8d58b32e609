/*
 * storage.h
 *		Giving a version the tables and indexes that its binding needs.
 */
#ifndef MM_STORAGE_H
#define MM_STORAGE_H

#include "refresh/binding.h"

/* Creates what is missing or unfit.  Returns whether the version's own table is new. */
extern bool mm_storage_provide(const Version *version, const Model *model,
							   const Binding *binding);

/* After a full refresh of it: the indexes and statistics that later ones rely on. */
extern void mm_storage_settle(const Binding *binding, const Table *table, bool analyze);

/* Indexes the tables of the parents, which a user could not do for good. */
extern void mm_storage_index_parents(const Binding *binding);

/* Drops the tables of the stages from this one on, counted from 1. */
extern void mm_storage_drop_stages(const Version *version, int first);

extern void mm_storage_drop(const char *name);

#endif
