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
add_intake(List *intakes, const Feed *feed, Standing standing)
{
	Intake *intake = palloc(sizeof(Intake));

	*intake = (Intake){feed, standing, 0};
	return lappend(intakes, intake);
}

/*
 * The feed that left this mark, if its table and capture are as they were.  The
 * lock comes after the snapshot, but a rewrite in between would change the mark.
 * Whoever holds the table now is likely to be dropping it, so we do not wait.
 */
static Feed *
find_former_feed(const Binding *binding, const char *mark)
{
	Oid member = mm_mark_member(mark);

	if (!ConditionalLockRelationOid(member, AccessShareLock) ||
		!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(member)))
		return NULL;
	foreach_item(Input, input, binding->program->inputs)
	{
		Feed *feed = mm_input_feed(input, member);

		if (feed->mark != NULL && strcmp(feed->mark, mark) == 0)
			return feed;
	}
	return NULL;
}

bool
mm_list_intakes(const Imprint *last, const Binding *binding, List **intakes)
{
	bool same = mm_imprint_matches(last, binding);

	if (!same && (binding->program == NULL || !mm_imprint_has_digest(last, binding)))
		return false;
	*intakes = NIL;
	foreach_item(Feed, feed, binding->feeds)
		*intakes = add_intake(*intakes, feed,
							  same || strstr(last->marks, feed->mark) ? MEMBER_STAYED
																	  : MEMBER_JOINED);
	foreach_item(char, mark, same ? NIL : mm_split_marks(last->marks))
	{
		Feed *former;

		if (strstr(binding->marks, mark) != NULL)
			continue;
		former = find_former_feed(binding, mark);
		if (former == NULL)
			return false;
		*intakes = add_intake(*intakes, former, MEMBER_LEFT);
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
