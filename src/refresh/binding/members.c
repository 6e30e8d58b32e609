/*
 * members.c
 *		Which members of its sources a refresh takes changes from.
 */
#include "postgres.h"

#include "access/table.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "partitioning/partdesc.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "catalog/neighbors.h"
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

/* The rows of a member that comes or goes are read from its heap, if they are there. */
static bool
can_scan(List *reads)
{
	foreach_item(MemberRead, read, reads)
		if (read->membership != MEMBER_STAYED &&
			OidIsValid(mm_catalog_compressed_table(read->log->subscription.relid)))
			return false;
	return true;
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

		if (strstr(binding->marks, mark) != NULL || mm_mark_is_bound(mark) ||
			mm_member_has_expired(binding->expiry, last->marks, mm_mark_member(mark)))
			continue;
		former = find_former_log(binding, mark);
		if (former == NULL)
			return false;
		*reads = add_read(*reads, former, MEMBER_LEFT);
	}
	return can_scan(*reads);
}

static uint64
hash_member(Oid relid)
{
	return hash_bytes_uint32_extended(relid, 0);
}

/*
 * A sum of hashes of the partitions that hold rows.  It reads the descriptors that
 * the planner does, which are cached, whereas pg_inherits would be read row by row.
 */
static uint64
hash_partitions(Oid relid)
{
	Relation table = try_table_open(relid, AccessShareLock);
	PartitionDesc partitions;
	uint64 sum = 0;

	check_stack_depth();
	if (table == NULL)
		return 0;
	partitions = RelationGetPartitionDesc(table, true);
	for (int i = 0; i < partitions->nparts; i++)
		sum += partitions->is_leaf[i] ? hash_member(partitions->oids[i])
									  : hash_partitions(partitions->oids[i]);
	table_close(table, NoLock);
	return sum;
}

static bool
has_same_members(const Source *source)
{
	uint64 sum = 0;
	ListCell *cell;

	if (get_rel_relkind(source->relid) != RELKIND_PARTITIONED_TABLE)
		return equal(source->members, mm_source_members(source->relid, true));
	foreach(cell, source->members)
		sum += hash_member(lfirst_oid(cell));
	return sum == hash_partitions(source->relid);
}

bool
mm_members_stand(const Binding *binding)
{
	AcceptInvalidationMessages();
	foreach_item(Source, source, binding->survey->sources)
		if (source->inherited && !has_same_members(source))
			return false;
	return true;
}
