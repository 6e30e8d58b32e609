/*
 * cache.h
 *		Keeping bindings from one refresh to the next.
 */
#ifndef MM_CACHE_H
#define MM_CACHE_H

#include "refresh/binding/binding.h"

/*
 * A binding that DDL has not overtaken, compiled with these choices if it must
 * be.  It belongs to the current memory context until it is put back, so an
 * error frees it, and nothing else can while it is in use.  With a lock mode,
 * it leaves the sources locked.
 */
extern Binding *mm_cache_take(const Version *version, const char *choices, LOCKMODE mode);
extern void mm_cache_put_back(const Version *version, Binding *binding);

#endif
