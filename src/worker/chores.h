/*
 * chores.h
 *		The housekeeping that workers do between refreshes.
 */
#ifndef MM_CHORES_H
#define MM_CHORES_H

/* In seconds; zero turns the janitor off. */
extern int mm_janitor_interval;

/* Runs those that are due, each in a transaction of its own. */
extern void mm_chores_run(void);

#endif
