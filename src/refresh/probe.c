/*
 * probe.c
 *		Finding out, without writing anything, whether a version needs a refresh.
 */
#include "postgres.h"

#include "utils/guc.h"

#include "common/lists.h"
#include "refresh/apply/passage.h"
#include "refresh/binding/cache.h"
#include "refresh/binding/summary.h"
#include "refresh/refresh.h"
#include "store/access.h"
#include "store/store.h"

static bool
nothing_pending(const Binding *binding, const Version *version, const Summary *summary)
{
	if (!binding->tracked || !mm_summary_matches(summary, binding))
		return false;
	foreach_item(ForeignParent, foreign, binding->resolution->foreign_parents)
		mm_access_require(foreign->parent, foreign->child);
	foreach_item(MemberLog, log, binding->logs)
	{
		Pending pending = mm_log_pending(&log->subscription, version->frontier, 1);

		if (pending.rows > 0 || pending.reset)
			return false;
	}
	return mm_passage(binding, version, summary, true) == PASSAGE_CHANGES_NOTHING;
}

static bool
table_is_current(const Version *version, bool *reads_clock)
{
	Summary summary = mm_summary_read(version);
	Binding *binding;
	bool current;

	if (version->frontier == NULL)
		return false;
	binding = mm_cache_take(version, summary.choices, NoLock);
	*reads_clock = binding->survey->reads_clock;
	current = nothing_pending(binding, version, &summary);
	mm_cache_put_back(version, binding);
	return current;
}

static bool
view_is_current(const Version *version)
{
	Model *model = mm_model_from_jsonb(version->definition);

	return mm_store_view_is_current(version, mm_resolve(version, model, false)->analysis);
}

/* Compiling locks the sources, so it is made to fail rather than wait. */
bool
mm_refresh_is_current(const Version *version, bool *reads_clock)
{
	int level = NewGUCNestLevel();
	bool current;

	mm_identity_set("lock_timeout", "5ms");
	current = version->kind == KIND_VIEW ? view_is_current(version)
										 : table_is_current(version, reads_clock);
	AtEOXact_GUC(false, level);
	return current;
}
