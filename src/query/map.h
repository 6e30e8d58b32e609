/*
 * map.h
 *		Rewriting every node of an analysed query or expression.
 */
#ifndef MM_MAP_H
#define MM_MAP_H

#include "nodes/nodes.h"

/* Gets a copy, whose parts are already rewritten, and may change it in place. */
typedef Node *(*NodeMapper)(Node *node, void *arg);

/* Returns a copy.  Enters subqueries, but not views. */
extern Node *mm_map_nodes(const void *tree, NodeMapper mapper, void *arg);

#endif
