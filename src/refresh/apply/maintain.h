/*
 * maintain.h
 *		Incremental refreshes.  The caller has become the model.
 */
#ifndef MM_MAINTAIN_H
#define MM_MAINTAIN_H

#include "refresh/apply/job.h"

extern void mm_maintain(Job *job);

#endif
