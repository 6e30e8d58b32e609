/*
 * map.c
 *		Rewriting every node of an analysed query or expression.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "query/map.h"

typedef struct Mapping
{
	NodeMapper mapper;
	void *arg;
} Mapping;

static Node *
map_node(Node *node, Mapping *mapping)
{
	if (node == NULL)
		return NULL;
	CHECK_FOR_INTERRUPTS();
	if (IsA(node, Query))
		return (Node *) query_tree_mutator((Query *) node, map_node, mapping, 0);
	return mapping->mapper(expression_tree_mutator(node, map_node, mapping),
						   mapping->arg);
}

Node *
mm_map_nodes(const void *tree, NodeMapper mapper, void *arg)
{
	return map_node(unconstify(void *, tree), &(Mapping){mapper, arg});
}
