/*
 * window.h
 *		Telling the views through which a model reads a model of another role.
 *
 * store/window.h says what they are.
 */
#ifndef MM_QUERY_WINDOW_H
#define MM_QUERY_WINDOW_H

#define WINDOW_PREFIX "window_"

extern bool mm_is_window(Oid relid);

#endif
