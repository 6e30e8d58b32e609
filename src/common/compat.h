/*
 * compat.h
 *		Every difference between the supported versions of PostgreSQL.
 */
#ifndef MM_COMPAT_H
#define MM_COMPAT_H

#if PG_VERSION_NUM < 150000
#error "managed_models needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#endif
