/*
 * trigger.c
 *		The trigger on managed.models, through which every change of a
 *		definition passes.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "catalog/extension.h"
#include "catalog/roles.h"
#include "define/check.h"
#include "model/parse.h"
#include "model/settings.h"

typedef struct RowChange
{
	TupleDesc desc;
	HeapTuple old_row; /* NULL for an insert */
	HeapTuple new_row;
	Blame blame;
	Definition *definition;
	bool restored; /* inserted with its settings, as from a dump */
} RowChange;

PG_FUNCTION_INFO_V1(mm_check_model);

static char *
column_text(HeapTuple row, TupleDesc desc, FieldId id)
{
	return SPI_getvalue(row, desc, SPI_fnumber(desc, mm_fields[id].name));
}

static char *
query_tokens(const Definition *definition, Syntax syntax)
{
	char *query = definition->fields[FIELD_QUERY].text;
	Span span;

	if (query == NULL)
		return "";
	query = pstrdup(query);
	mm_blank_trailing_commas(query, syntax);
	span.first = span.end = mm_tokenize(query, syntax);
	while (span.end->kind != TOKEN_END)
		span.end++;
	while (span.end > span.first && mm_token_is(span.end - 1, ";"))
		span.end--;
	return mm_span_normal(span);
}

/*
 * A query that is new takes the session's settings, unless they are given.  One
 * that is repeated, however it is laid out, keeps those that it has.
 */
static void
pin_settings(const RowChange *change)
{
	Field *settings = &change->definition->fields[FIELD_SETTINGS];

	if (change->old_row != NULL)
	{
		Definition *old = mm_definition_from_tuple(change->old_row, change->desc);
		Syntax syntax = mm_definition_query_syntax(old);
		bool given = strcmp(mm_entries_json(settings->items),
							mm_entries_json(old->fields[FIELD_SETTINGS].items)) != 0;

		if (!given && strcmp(query_tokens(old, syntax),
							 query_tokens(change->definition, syntax)) != 0)
			settings->items = NIL;
	}
	mm_field_set_items(settings, mm_settings_pin(settings->items));
}

static void
check_row(void *arg)
{
	RowChange *change = arg;
	bool froze;

	change->definition = mm_definition_from_tuple(change->new_row, change->desc);
	change->restored =
		change->old_row == NULL && change->definition->fields[FIELD_SETTINGS].present;
	froze = change->definition->fields[FIELD_FROZEN_WHERE].present;
	pin_settings(change);
	mm_definition_check(change->definition, &change->blame);

	/* In 0.1.0 the clause was for Snowflake alone, and only an edit changes that: not a
	 * restore, nor following a renamed role. */
	if (!froze && (change->restored ||
				   (change->old_row != NULL && InSecurityRestrictedOperation())))
		mm_field_set_text(&change->definition->fields[FIELD_FROZEN_WHERE], NULL);
}

static bool
is_changed(const RowChange *change, FieldId id)
{
	return change->old_row == NULL ||
		   strcmp(column_text(change->old_row, change->desc, id),
				  change->definition->fields[id].text) != 0;
}

/* Whoever restores a dump, or follows a renamed role, is not the author of its models. */
static void
check_role(const RowChange *change)
{
	const char *name = change->definition->fields[FIELD_NAME].text;
	Field *role = &change->definition->fields[FIELD_ROLE];
	bool is_assigned = is_changed(change, FIELD_NAME) || is_changed(change, FIELD_ROLE);
	bool is_author = !change->restored && !InSecurityRestrictedOperation();

	role->text = mm_catalog_current_role(role->text);
	mm_require_role(name, role->text, change->restored);
	if (is_assigned)
		mm_catalog_record_role(name, role->text, is_author ? GetUserId() : InvalidOid);
}

static HeapTuple
checked_row(RowChange *change)
{
	change->blame.model = column_text(change->new_row, change->desc, FIELD_NAME);
	mm_blame(&change->blame, check_row, change);

	/* A dump may come without its roles.  A NULL is left to the constraint. */
	if (change->definition->fields[FIELD_ROLE].present)
		check_role(change);
	if (!change->restored)
		mm_definition_advise(change->definition);
	return mm_definition_to_tuple(change->definition, change->desc);
}

Datum
mm_check_model(PG_FUNCTION_ARGS)
{
	const TriggerData *trigger = (TriggerData *) fcinfo->context;
	RowChange change = {0};

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_BEFORE(trigger->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
		elog(ERROR, "check_model must be fired before each row");
	mm_catalog_require_current();
	change.desc = RelationGetDescr(trigger->tg_relation);

	if (TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		change.new_row = trigger->tg_trigtuple;
	else
	{
		change.old_row = trigger->tg_trigtuple;
		change.new_row = trigger->tg_newtuple;
		mm_require_role(
			column_text(change.old_row, change.desc, FIELD_NAME),
			mm_catalog_current_role(column_text(change.old_row, change.desc, FIELD_ROLE)),
			true);
	}
	if (TRIGGER_FIRED_BY_DELETE(trigger->tg_event))
		return PointerGetDatum(change.old_row);
	return PointerGetDatum(checked_row(&change));
}
