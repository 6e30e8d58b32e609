/*
 * plan.h
 *		What a deployment must do, and how a target is told to do it.
 *
 * This module decides plans, checks the caller's rights, takes the deployment
 * lock and keeps the catalog of snapshots, environments and deployments.  A
 * target only creates, alters and drops its own objects.
 */
#ifndef MM_PLAN_H
#define MM_PLAN_H

#include "catalog/snapshots.h"
#include "query/analysis.h"

typedef enum Operation
{
	OPERATION_APPLY,
	OPERATION_PROMOTE,
	OPERATION_ROLLBACK,
	OPERATION_EXPIRE /* the janitor removes an environment */
} Operation;

typedef enum Change
{
	CHANGE_NONE,
	CHANGE_ADDED,
	CHANGE_REMOVED,
	CHANGE_BREAKING,
	CHANGE_NON_BREAKING,
	CHANGE_INDIRECT_BREAKING,
	CHANGE_INDIRECT_NON_BREAKING,
	CHANGE_METADATA
} Change;

typedef enum StepAction
{
	STEP_NONE,
	STEP_BUILD,
	STEP_PREVIEW,
	STEP_REUSE,
	STEP_ALTER,
	STEP_DROP
} StepAction;

/* One model of a plan.  An EXTERNAL one has neither a table nor a view. */
typedef struct Step
{
	const char *name;
	ModelSnapshot *old; /* NULL if it is added; prod's, for a new environment */
	ModelSnapshot *new; /* NULL if it is removed */
	List *parents;		/* the Steps of new->parents */
	bool built;			/* the target has the table or view of "new" already */
	const char *environment;

	StepAction action; /* STEP_NONE unless it is a row of the plan */
	bool moves; /* its view is to be written or dropped: all are, in a new environment */

	/* For the target's survey() to set, if the definition does not show why it changes */
	const char *outdated;

	/* For the target's check() to set, as far as it knows them */
	Analysis *analysis;
	List *columns; /* if there is no analysis */
	List *old_columns;
	char
		*old_resolved; /* an edited query before and after, with names and "*" resolved */
	char *new_resolved;
	const char *refresh_mode;
	List *remarks; /* phrases to add to the reason */
	int64 frozen_rows_lost;

	/* Set after check() */
	Change change;
	const char *reason;
	bool breaks;	   /* the rows may change, by this change or by one upstream */
	bool from_archive; /* managed.models learns of it when it reaches prod */
} Step;

/* A version of which the environments now ask something else. */
typedef struct Shift
{
	const Demand *before; /* NULL if it is new, or was superseded */
	const Demand *after;  /* NULL if it is superseded now */

	/* The snapshots of those demands, or NULL likewise */
	const ModelSnapshot *old;
	const ModelSnapshot *new;
} Shift;

typedef struct Target
{
	const char *name; /* LOCAL_TARGET for this database */
	const struct TargetMethods *methods;
} Target;

typedef struct DeploymentPlan
{
	Target target;
	const char *environment;
	Operation operation;
	bool is_new; /* the environment does not exist yet */
	Oid adopted; /* a user's relation, whose place the model of its name takes */
	List *steps; /* every model, changed or not, upstream first; removed ones last */
	char *id;
	List *faults;		/* check() adds an ErrorData for each broken model */
	void *target_state; /* for check() to leave something to deploy() */
	List *pointed;		/* the ModelSnapshots that the catalog has for the environment */

	/* Set before deploy() */
	bool discards_frozen; /* the caller consents to losing frozen rows */
	int64 deployment;	  /* zero for OPERATION_EXPIRE */
	List *shifts;		  /* upstream first */
} DeploymentPlan;

/*
 * All run as the caller.  The first three must work in a read-only transaction;
 * the others run under the deployment lock, with the catalog already updated.
 * The janitor calls deploy() and drop_version() in subtransactions, which it
 * rolls back after a dry run, or to report an error and go on.
 */
typedef struct TargetMethods
{
	/* Optional: refuses a name that is no target, or that the caller may not use. */
	void (*open)(const char *target);

	/*
	 * Corrects the catalog's idea of what is there, before actions are chosen:
	 * it may clear a step's "built", set "moves" if its view is missing, set "old"
	 * to NULL or an earlier snapshot, revise "new", and append steps that remove models.
	 */
	void (*survey)(DeploymentPlan *plan);

	/* Refuses what the target could not carry out, and describes the rest. */
	void (*check)(DeploymentPlan *plan);

	/* Builds, carries out the shifts, and last moves the views. */
	void (*deploy)(DeploymentPlan *plan);

	/*
	 * After suspend() or resume().  "resumed" has the ModelSnapshots that resume()
	 * reached, whether or not they had been suspended by a call.
	 */
	void (*adjust)(const char *target, List *shifts, List *resumed);

	/* Drops the table or view of a version whose last snapshot has expired. */
	void (*drop_version)(const char *target, const ModelSnapshot *snapshot);

	/*
	 * Optional: drops what an earlier janitor failed to, and returns the names.
	 * The worker does not call it, since it would fail every time alike.
	 */
	List *(*drop_leftovers)(const char *target);

	/* Optional: the janitor's last round.  Returns the sources no longer captured. */
	List *(*tidy)(bool dry_run);
} TargetMethods;

extern void mm_plan_init(void);

/* Sets the methods of every target but this database.  Call it from _PG_init. */
extern void mm_plan_register_remote(const TargetMethods *methods);

/*
 * The janitor for the worker, over every target, in the caller's transaction.
 * Returns false, having done nothing, if a deployment is under way.
 */
extern bool mm_janitor_run_if_idle(void);

#endif
