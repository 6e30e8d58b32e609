/*
 * nodes.h
 *		Making and recognising the few expressions that we add to a query.
 */
#ifndef MM_NODES_H
#define MM_NODES_H

#include "datatype/timestamp.h"
#include "nodes/primnodes.h"

#include "common/internal.h"

extern Node *mm_null_like(const Node *expression);
extern Node *mm_int8_constant(int64 value);
extern Node *mm_interval_constant(Interval value);

/* Of the value as a whole, even if it is a row. */
extern Node *mm_null_test(Node *expression, NullTestType type);

/* Either may be NULL, which stands for true. */
extern Node *mm_and(Node *one, Node *other);

/* NULL where the condition does not hold; a NULL condition always does. */
extern Node *mm_when(Node *condition, Node *result);

extern Node *mm_coalesce(Node *one, Node *other);
extern Node *mm_comparison(Oid comparison, Node *left, Node *right);
extern Node *mm_is_positive(Node *bigint);
extern Node *mm_cast(Node *expression, Oid type);
extern Node *mm_collate(Node *expression, Oid collation);

/* The built-in operator of that name that suits the operands. */
extern Node *mm_apply(char *operator, Node * left, Node *right);

/* For an output of a union's arm, which may come to stand in for the union's column. */
extern Node *mm_conform(Node *output, Oid type, Oid collation);

/*
 * A copy in which casts are explicit.  The deparser omits an implicit one where
 * the parser would put it back, but not one that a subquery or USING brought there.
 */
extern Node *mm_show_casts(Node *expression);

/* With no arguments, this is count(*) or the like. */
extern Node *mm_aggregate_call(Oid function, Oid type, List *arguments, Node *filter);

/* An aggregate that gives one of the values that are not NULL. */
extern Node *mm_any_value(Node *value);

/* Whether it is a date or a timestamp. */
extern bool mm_is_time(Oid type);

/* The operator by which min or max prefers a value, or InvalidOid. */
extern Oid mm_extreme_operator(const Aggref *call);

/* The default equality of a type, or InvalidOid. */
extern Oid mm_type_equality(Oid type);

/* Comparisons of two values, which are NULL exactly when one of those is. */
extern bool mm_is_equality(const Node *expression);
extern bool mm_is_inequality(const Node *expression);

#endif
