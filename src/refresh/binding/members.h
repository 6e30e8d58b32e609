/*
 * members.h
 *		Which members of its sources a refresh takes changes from.
 *
 * Partitions come and go.  One that has joined since the last refresh adds all
 * its rows.  One that has left takes away those that it had then, which are
 * those that it has now, less what its log has recorded since.
 */
#ifndef MM_MEMBERS_H
#define MM_MEMBERS_H

#include "refresh/binding/summary.h"

typedef enum Membership
{
	MEMBER_STAYED,
	MEMBER_JOINED,
	MEMBER_LEFT
} Membership;

typedef struct MemberRead
{
	const MemberLog *log;
	Membership membership;
	int64 rows; /* to be read, about; set by mm_backlog */
} MemberRead;

/*
 * Lists the MemberReads that lead from the last refresh to the binding.  Returns
 * false if none do: something was dropped, rewritten or redefined.
 */
extern bool mm_list_member_reads(const Summary *last, const Binding *binding,
								 List **reads);

/* Attaching a partition does not wait for our locks, nor detaching one concurrently. */
extern bool mm_members_stand(const Binding *binding);

#endif
