/*
 * environments.h
 *		Environments, their pointers and their deployments, on any target.
 *
 * Whoever writes holds the deployment lock.
 */
#ifndef MM_ENVIRONMENTS_H
#define MM_ENVIRONMENTS_H

#include "catalog/snapshots.h"

typedef struct Environment
{
	char *name;
} Environment;

typedef struct Deployment
{
	int64 id;
	const char *operation;
	const char *plan_id;
	List *models;	 /* names of those that changed */
	List *snapshots; /* ids of all that the environment then pointed at */
	List *edited;	 /* names of the models whose own definitions changed */
	List *digests;	 /* of those definitions */
	bool from_archive;
} Deployment;

/* If there is none, the first returns NULL and the second raises an error. */
extern Environment *mm_catalog_environment(const char *target, const char *name);
extern Environment *mm_catalog_require_environment(const char *target, const char *name);

/* Names of those invalidated, or not deployed to for "ttl" microseconds; never prod. */
extern List *mm_catalog_expired_environments(const char *target, int64 ttl);

/* Creates the environment, or restarts its clock. */
extern void mm_catalog_renew_environment(const char *target, const char *name);
extern void mm_catalog_invalidate_environment(const char *target, const char *name);
extern void mm_catalog_delete_environment(const char *target, const char *name);

/* Makes these stored ModelSnapshots, each suspended or not, all that it points at. */
extern void mm_catalog_set_pointers(const char *target, const char *environment,
									List *snapshots);

/* Sets the id. */
extern void mm_catalog_add_deployment(const char *target, const char *environment,
									  Deployment *deployment);

/* With id and snapshots only; NULL if the environment has no such deployment. */
extern Deployment *mm_catalog_deployment(const char *target, const char *environment,
										 int64 id);
extern Deployment *mm_catalog_previous_deployment(const char *target,
												  const char *environment);

/* A text that differs after any deployment, and after the janitor has dropped anything.
 */
extern char *mm_catalog_generation(void);

/* Schemas in this database that were created for an environment's views. */
extern void mm_catalog_add_schema(const char *name, const char *environment);
extern bool mm_catalog_schema_is_ours(const char *name);

/* Forgets the schemas of an environment, and returns their names. */
extern List *mm_catalog_delete_schemas(const char *environment);

#endif
