/*
 * stability.h
 *		Which functions give the same answer at every refresh.
 */
#ifndef MM_STABILITY_H
#define MM_STABILITY_H

/* NULL if it does, given a model's pinned settings; otherwise why not. */
extern char *mm_function_instability(Oid function);

#endif
