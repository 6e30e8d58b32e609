/*
 * check.h
 *		The checks that every definition passes, however it arrives.
 */
#ifndef MM_CHECK_H
#define MM_CHECK_H

#include "model/definition.h"
#include "model/text/blame.h"

/*
 * Refuses what is wrong, gives the fields their usual spelling and works out
 * the derived ones.  Checking the result again changes nothing.  Run it under
 * mm_blame: it tells "blame" the model's name and the place that it has reached.
 */
extern void mm_definition_check(Definition *definition, Blame *blame);

/* Notices of all that is kept but has no effect. */
extern void mm_definition_advise(const Definition *definition);

#endif
