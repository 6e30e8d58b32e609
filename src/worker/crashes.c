/*
 * crashes.c
 *		Counting the refreshes of a version that never came to an end.
 *
 * A refresh that runs the server out of memory would do so again as soon as
 * recovery was over.  So each adds a byte to a file of the version's, and removes
 * the file when it ends.  Unlike a row, that needs no commit of its own; unlike
 * shared memory, it outlives the crash.  It is only a hint, so errors are ignored.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "miscadmin.h"
#include "pgstat.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "utils/memutils.h"

#include "worker/crashes.h"

static List *under_way;

/* Base backups leave that directory out. */
static char *
tally_path(int version_id)
{
	return psprintf("%s/managed_models.%u.%d", PG_STAT_TMP_DIR, MyDatabaseId, version_id);
}

static void
add_mark(int version_id)
{
	int file = BasicOpenFile(tally_path(version_id), O_WRONLY | O_CREAT | O_APPEND);

	if (file < 0)
		return;
	if (write(file, "|", 1) != 1)
		elog(DEBUG1, "could not write to file \"%s\": %m", tally_path(version_id));
	close(file);
}

/* Being terminated is no crash. */
static void
end_at_exit(int code, Datum arg)
{
	mm_crashes_end();
}

void
mm_crashes_begin(const List *version_ids)
{
	static bool registered;
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	under_way = list_copy(version_ids);
	MemoryContextSwitchTo(previous);
	if (!registered)
		before_shmem_exit(end_at_exit, 0);
	registered = true;
	for (int i = 0; i < list_length(under_way); i++)
		add_mark(list_nth_int(under_way, i));
}

void
mm_crashes_end(void)
{
	for (int i = 0; i < list_length(under_way); i++)
		(void) unlink(tally_path(list_nth_int(under_way, i)));
	list_free(under_way);
	under_way = NIL;
}

int
mm_crashes_count(int version_id)
{
	struct stat status;

	return stat(tally_path(version_id), &status) == 0 ? (int) status.st_size : 0;
}
