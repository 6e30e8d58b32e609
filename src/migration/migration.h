/*
 * migration.h
 *		Keeping models out of the way of a user's DDL.
 *
 * A view, and a column of a user's type, block DDL on what they depend on.  So before a
 * command, event triggers let go of whatever can be had again; after it, VIEW models
 * take their sources anew.  All of it is in the command's own transaction.
 */
#ifndef MM_MIGRATION_H
#define MM_MIGRATION_H

#include "nodes/nodes.h"
#include "nodes/pg_list.h"

/* subjects.c */

/* The ObjectAddresses that a command would drop or retype, if the caller owns them. */
extern List *mm_migration_subjects(Node *command);

/* The name of the relation that a command creates or alters, or NULL. */
extern const char *mm_migration_relation_name(Node *command);

/* The OIDs of the tables whose columns a command drops or retypes. */
extern List *mm_migration_altered_tables(Node *command);

/* partitions.c */

/* Starts capture on the partition that a command has added to a source, if any. */
extern void mm_migration_capture_partition(Node *command);

/* followers.c */

/* Refuses if a user's object would keep a model from following these tables. */
extern void mm_migration_check_followers(List *tables);

/* Raises an error that says how to get past the object, if that is what "error" is. */
extern void mm_migration_report_blocked(const char *model, const ErrorData *error);

#endif
