/*
 * command.c
 *		Running a generated statement that returns nothing.
 */
#include "postgres.h"

#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "common/command.h"
#include "common/identity.h"

static void run_formatted(const char *format, va_list args) pg_attribute_printf(1, 0);

static void
run_formatted(const char *format, va_list args)
{
	StringInfoData sql;
	int needed = 0;
	int result;

	SPI_connect();
	initStringInfo(&sql);
	do
	{
		va_list attempt;

		enlargeStringInfo(&sql, needed);
		va_copy(attempt, args);
		needed = appendStringInfoVA(&sql, format, attempt);
		va_end(attempt);
	} while (needed > 0);

	result = SPI_execute(sql.data, false, 0);
	if (result < 0)
		elog(ERROR, "could not run \"%s\": %s", sql.data, SPI_result_code_string(result));
	SPI_finish();
}

void
mm_command(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	run_formatted(format, args);
	va_end(args);
}

/* Only for statements that evaluate no expression of a user's. */
void
mm_command_as_extension_owner(const char *format, ...)
{
	Identity previous = mm_become_extension_owner();
	va_list args;

	va_start(args, format);
	run_formatted(format, args);
	va_end(args);
	mm_identity_restore(previous);
}

char *
mm_relation_name(Oid relid)
{
	char *name = get_rel_name(relid);

	if (name == NULL)
		elog(ERROR, "cache lookup failed for relation %u", relid);
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)), name);
}
