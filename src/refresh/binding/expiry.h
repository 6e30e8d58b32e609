/*
 * expiry.h
 *		Telling that a partition, now gone, led to frozen rows alone.
 *
 * A dropped partition cannot be read, so as a rule its model starts over.  But if all
 * the rows that it could have led to are frozen, the table has nothing to change.  What
 * the stages keep of it is left behind, and only ever meets other frozen rows.
 */
#ifndef MM_EXPIRY_H
#define MM_EXPIRY_H

#include "query/survey.h"

/* A model's frozen predicate, restated over a column of each source that allows it. */
typedef struct Expiry Expiry;

/* A source allows it only if every value below a frozen one is frozen too. */
extern Expiry *mm_expiry_find(const Model *model, const Survey *survey, Node *predicate);

/* Further marks for the summary, with the ceiling of that column in each member. */
extern char *mm_expiry_bounds(const Expiry *expiry);
extern bool mm_mark_is_bound(const char *mark);

/* At the instant of this refresh, by the marks of the last. */
extern bool mm_member_has_expired(const Expiry *expiry, const char *marks, Oid member);

#endif
