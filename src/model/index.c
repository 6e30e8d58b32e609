/*
 * index.c
 *		The entries of the property "indexes".
 */
#include "postgres.h"

#include "model/index.h"
#include "model/parse.h"

static IndexStmt *
try_index(const char *head, const char *rest)
{
	return (IndexStmt *) mm_try_parse(psprintf("CREATE %s INDEX ON t %s", head, rest),
									  SYNTAX_POSTGRES);
}

/* Takes it off the end of the span.  NULL if there is none. */
static char *
take_comment(Span *span)
{
	if (mm_span_length(*span) < 3 || !mm_token_is(span->end - 2, "comment") ||
		span->end[-1].kind != TOKEN_STRING)
		return NULL;
	span->end -= 2;
	return mm_token_value(span->end + 1);
}

IndexStmt *
mm_index_parse(const char *entry)
{
	Span span = mm_span_fragment(entry, SYNTAX_POSTGRES);
	char *comment = take_comment(&span);
	bool unique = mm_token_is(span.first, "unique");
	char *rest = mm_span_sql((Span){span.first + unique, span.end});
	IndexStmt *index = unique ? NULL : try_index("", psprintf("(%s)", rest));

	if (index == NULL)
		index = try_index(unique ? "UNIQUE" : "", rest);
	if (index == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_SYNTAX_ERROR), errmsg("invalid index \"%s\"", entry),
			 errhint("Write a key, such as 'region, day DESC', or an index such as "
					 "'UNIQUE (id)', 'USING gin (tags)' or '(day) WHERE amount > 0'.")));

	/* It is built without the check of the right to use one. */
	if (index->tableSpace != NULL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("index \"%s\" cannot name a tablespace", entry)));
	index->idxcomment = comment;
	return index;
}
