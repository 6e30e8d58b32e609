/*
 * budget.h
 *		Measuring a method, and stopping one that has cost too much.
 */
#ifndef MM_BUDGET_H
#define MM_BUDGET_H

#include "nodes/execnodes.h"

typedef struct Spending
{
	double milliseconds; /* less an allowance for what was written */
	int64 statements;
	int64 rows;	  /* that the nodes of their plans were asked for */
	bool overran; /* so it was stopped, with an error */
} Spending;

/* "full_cost" is what a full refresh would spend, in milliseconds; zero for no limit. */
extern void mm_budget_open(double full_cost);
extern Spending mm_budget_close(void);

/* The milliseconds after which a method with that budget is stopped. */
extern double mm_budget_limit(double full_cost);

/* For each statement, once its executor has started. */
extern void mm_budget_watch(PlanState *plan);

#endif
