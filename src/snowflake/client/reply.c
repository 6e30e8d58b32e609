/*
 * reply.c
 *		Reading the body of a response, which may be anything at all.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"

#include "common/attempt.h"
#include "snowflake/client/reply.h"

#define HANDLE_CHARACTERS                                                                \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
#define MAX_HANDLE_LENGTH 100

typedef struct Body
{
	const char *bytes;
	size_t length;
	Reply *reply;
} Body;

/* The accessors take and return NULL for what is missing or of another type. */
static JsonbValue *
member(const JsonbValue *object, const char *key)
{
	if (object == NULL || object->type != jbvBinary ||
		!JsonContainerIsObject(object->val.binary.data))
		return NULL;
	return getKeyJsonValueFromContainer(object->val.binary.data, key, strlen(key), NULL);
}

static char *
as_string(const JsonbValue *value)
{
	if (value == NULL || value->type != jbvString)
		return NULL;
	return pnstrdup(value->val.string.val, value->val.string.len);
}

/* -1 for anything but an array. */
static int
element_count(const JsonbValue *array)
{
	if (array == NULL || array->type != jbvBinary ||
		!JsonContainerIsArray(array->val.binary.data))
		return -1;
	return JsonContainerSize(array->val.binary.data);
}

static JsonbValue *
element(const JsonbValue *array, int index)
{
	CHECK_FOR_INTERRUPTS();
	return getIthJsonbValueFromContainer(array->val.binary.data, index);
}

static char *
read_handle(const JsonbValue *root)
{
	char *handle = as_string(member(root, "statementHandle"));
	size_t length = handle ? strlen(handle) : 0;

	if (length == 0 || length > MAX_HANDLE_LENGTH ||
		strspn(handle, HANDLE_CHARACTERS) != length)
		return NULL;
	return handle;
}

static void
read_metadata(const JsonbValue *metadata, Reply *reply)
{
	const JsonbValue *columns = member(metadata, "rowType");
	const JsonbValue *count = member(metadata, "numRows");

	for (int i = 0; i < element_count(columns); i++)
	{
		char *name = as_string(member(element(columns, i), "name"));

		reply->columns = lappend(reply->columns, name ? name : "");
	}
	reply->partitions = Max(element_count(member(metadata, "partitionInfo")), 1);
	reply->total_rows = -1;
	if (count != NULL && count->type == jbvNumeric)
		reply->total_rows = DatumGetInt64(
			DirectFunctionCall1(numeric_int8, NumericGetDatum(count->val.numeric)));
}

static bool
read_rows(const JsonbValue *data, Reply *reply)
{
	for (int i = 0; i < element_count(data); i++)
	{
		const JsonbValue *row = element(data, i);
		List *cells = NIL;

		if (element_count(row) < 0)
			return false;
		for (int j = 0; j < element_count(row); j++)
		{
			JsonbValue *cell = element(row, j);

			if (cell->type != jbvString && cell->type != jbvNull)
				return false;
			cells = lappend(cells, as_string(cell));
			pfree(cell);
		}
		reply->rows = lappend(reply->rows, cells);
	}
	return element_count(data) >= 0;
}

static void
read_body(void *arg)
{
	Body *body = arg;
	const char *json = pg_any_to_server(body->bytes, body->length, PG_UTF8);
	Jsonb *jsonb = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json)));
	JsonbValue root;
	Reply *reply;

	if (!JB_ROOT_IS_OBJECT(jsonb))
		return;
	JsonbToJsonbValue(jsonb, &root);

	reply = palloc0(sizeof(Reply));
	reply->code = as_string(member(&root, "code"));
	reply->sql_state = as_string(member(&root, "sqlState"));
	reply->message = as_string(member(&root, "message"));
	reply->handle = read_handle(&root);
	read_metadata(member(&root, "resultSetMetaData"), reply);
	reply->has_rows = read_rows(member(&root, "data"), reply) ||
					  (reply->total_rows == 0 && reply->rows == NIL);
	body->reply = reply;
}

static bool
is_unicode_escape(const char *c, const char *end)
{
	return end - c >= 6 && c[0] == '\\' && c[1] == 'u';
}

/* The same JSON, with "?" for every zero character and all that is not ASCII. */
static Body
in_ascii(const char *c, const char *end)
{
	StringInfoData out;

	initStringInfo(&out);
	while (c < end)
	{
		bool escaped = is_unicode_escape(c, end);
		int length = escaped ? 6 : *c == '\\' ? 2 : pg_encoding_mblen(PG_UTF8, c);

		if (escaped ? strncmp(c, "\\u00", 4) != 0 || c[4] > '7' ||
						  strncmp(c + 4, "00", 2) == 0
					: IS_HIGHBIT_SET(*c))
			appendStringInfoChar(&out, '?');
		else
			appendBinaryStringInfo(&out, c, Min(length, end - c));
		c += length;
	}
	return (Body){out.data, out.len};
}

/* A character that this database cannot hold must not hide a statement's outcome. */
Reply *
mm_reply_parse(const char *bytes, size_t length)
{
	Body body = {bytes, length};

	if (!pg_verify_mbstr(PG_UTF8, bytes, length, true))
		return NULL;
	if (mm_attempt(read_body, &body) == NULL)
		return body.reply;
	body = in_ascii(bytes, bytes + length);
	return mm_attempt(read_body, &body) == NULL ? body.reply : NULL;
}
