/*
 * lens.h
 *		Telling the views through which a model reads a model of another role.
 *
 * store/lens.h says what they are.
 */
#ifndef MM_QUERY_LENS_H
#define MM_QUERY_LENS_H

#define LENS_PREFIX "lens_"

extern bool mm_is_lens(Oid relid);

#endif
