/*
 * members.c
 *		Which members of its sources a refresh takes changes from.
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/syscache.h"

#include "common/lists.h"
#include "refresh/binding/members.h"

static List *
add_read(List *reads, const MemberLog *log, Membership membership)
{
	MemberRead *read = palloc(sizeof(MemberRead));

	*read = (MemberRead){log, membership, 0};
	return lappend(reads, read);
}

/*
 * For a member that has left its source: its MemberLog, if the table and its capture
 * still match the mark that the last refresh stored.  We lock it after taking the
 * MVCC snapshot, which is safe since a rewrite in between would change the mark.
 * Whoever holds the table now is likely to be dropping it, so we do not wait.
 */
static MemberLog *
find_former_log(const Binding *binding, const char *mark)
{
	Oid member = mm_mark_member(mark);

	if (!ConditionalLockRelationOid(member, AccessShareLock) ||
		!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(member)))
		return NULL;
	foreach_item(Input, input, binding->program->inputs)
	{
		MemberLog *log = mm_input_log(input, member);

		if (log->mark != NULL && strcmp(log->mark, mark) == 0)
			return log;
	}
	return NULL;
}

bool
mm_list_member_reads(const Summary *last, const Binding *binding, List **reads)
{
	bool same = mm_summary_matches(last, binding);

	if (!same && (binding->program == NULL || !mm_summary_has_digest(last, binding)))
		return false;
	*reads = NIL;
	foreach_item(MemberLog, log, binding->logs)
		*reads = add_read(*reads, log,
						  same || strstr(last->marks, log->mark) ? MEMBER_STAYED
																 : MEMBER_JOINED);
	foreach_item(char, mark, same ? NIL : mm_split_marks(last->marks))
	{
		MemberLog *former;

		if (strstr(binding->marks, mark) != NULL)
			continue;
		former = find_former_log(binding, mark);
		if (former == NULL)
			return false;
		*reads = add_read(*reads, former, MEMBER_LEFT);
	}
	return true;
}

bool
mm_members_stand(const Binding *binding)
{
	foreach_item(Source, source, binding->survey->sources)
		if (source->inherited &&
			!equal(source->members, mm_source_members(source->relid, true)))
			return false;
	return true;
}
