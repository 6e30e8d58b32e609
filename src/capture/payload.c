/*
 * payload.c
 *		How a batch of changed rows is laid out.
 *
 * A payload is a Layout followed by rows.  Because it describes itself, a log
 * takes on columns, and outlives changes to those that a reader does not use,
 * without being altered.
 *
 * A row is a byte of weight, a bitmap of its NULLs, and its other values with no
 * padding.  A value that the table keeps out of line is copied in, as compressed
 * as it was, for the table's own copy may be vacuumed away before it is read.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/tupmacs.h"
#include "fmgr.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "capture/payload.h"
#include "common/compat.h"

#define ROW_HEADER_SIZE(layout) (1 + BITMAPLEN((layout)->count))

typedef struct WantedColumn
{
	AttrNumber number;
	Oid type;
	bool by_value;
	int position; /* in the open payload */
} WantedColumn;

struct PayloadReader
{
	int count;
	WantedColumn *wanted;
	Datum *values;
	bool *nulls;
	Datum scratch;

	/* Of the open payload */
	MemoryContext memory;
	const Layout *layout;
	const char *next_row;
};

Layout *
mm_layout(TupleDesc desc, const Bitmapset *columns)
{
	Layout *layout = palloc0(LAYOUT_SIZE(bms_num_members(columns)));

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (bms_is_member(column->attnum, columns) && !column->attisdropped &&
			!mm_column_is_virtual(column))
			layout->columns[layout->count++] =
				(PayloadColumn){column->attnum, column->attlen, column->atttypid};
	}
	return layout;
}

/* Spares fetching a value that an update left where it was. */
static bool
is_same_toast_pointer(Datum a, Datum b)
{
	const char *left = DatumGetPointer(a);
	const char *right = DatumGetPointer(b);

	return VARATT_IS_EXTERNAL_ONDISK(left) && VARATT_IS_EXTERNAL_ONDISK(right) &&
		   memcmp(left, right, VARSIZE_EXTERNAL(left)) == 0;
}

bool
mm_payload_rows_differ(const Layout *layout, const TupleTableSlot *a,
					   const TupleTableSlot *b)
{
	for (int i = 0; i < layout->count; i++)
	{
		int at = layout->columns[i].number - 1;
		Form_pg_attribute column = TupleDescAttr(a->tts_tupleDescriptor, at);

		if (a->tts_isnull[at] != b->tts_isnull[at])
			return true;
		if (a->tts_isnull[at] ||
			(column->attlen < 0 &&
			 is_same_toast_pointer(a->tts_values[at], b->tts_values[at])))
			continue;
		if (!datum_image_eq(a->tts_values[at], b->tts_values[at], column->attbyval,
							column->attlen))
			return true;
	}
	return false;
}

Size
mm_payload_row_size(const Layout *layout, const TupleTableSlot *slot)
{
	Size size = ROW_HEADER_SIZE(layout);

	for (int i = 0; i < layout->count; i++)
	{
		const PayloadColumn *column = &layout->columns[i];
		Datum value = slot->tts_values[column->number - 1];

		if (slot->tts_isnull[column->number - 1])
			continue;
		if (column->length > 0)
			size += column->length;
		else if (VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)))
			size += VARHDRSZ + toast_datum_size(value);
		else if (VARATT_IS_EXTERNAL(DatumGetPointer(value)))
			size += VARSIZE_ANY(detoast_external_attr((void *) DatumGetPointer(value)));
		else
			size += VARSIZE_ANY(DatumGetPointer(value));
	}
	return size;
}

static char *
write_value(Datum value, int length, bool by_value, char *destination)
{
	const void *bytes = DatumGetPointer(value);
	Datum aligned;

	if (by_value)
	{
		store_att_byval(&aligned, value, length);
		bytes = &aligned;
	}
	else if (length < 0)
	{
		if (VARATT_IS_EXTERNAL(bytes))
			bytes = detoast_external_attr((void *) DatumGetPointer(value));
		length = VARSIZE_ANY(bytes);
	}
	memcpy(destination, bytes, length);
	return destination + length;
}

void
mm_payload_write_row(const Layout *layout, const TupleTableSlot *slot, int weight,
					 char *destination)
{
	char *next = destination + ROW_HEADER_SIZE(layout);

	memset(destination, 0, ROW_HEADER_SIZE(layout));
	destination[0] = (char) (weight > 0);
	for (int i = 0; i < layout->count; i++)
	{
		int at = layout->columns[i].number - 1;

		if (slot->tts_isnull[at])
			destination[1 + i / BITS_PER_BYTE] |= 1 << (i % BITS_PER_BYTE);
		else
			next =
				write_value(slot->tts_values[at], layout->columns[i].length,
							TupleDescAttr(slot->tts_tupleDescriptor, at)->attbyval, next);
	}
}

PayloadReader *
mm_payload_reader(Oid relid, List *columns)
{
	PayloadReader *reader = palloc0(sizeof(PayloadReader));

	reader->count = list_length(columns);
	reader->wanted = palloc0(reader->count * sizeof(WantedColumn));
	reader->values = palloc(reader->count * sizeof(Datum));
	reader->nulls = palloc(reader->count * sizeof(bool));
	reader->memory = AllocSetContextCreate(CurrentMemoryContext, "managed_models payload",
										   ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < reader->count; i++)
	{
		WantedColumn *wanted = &reader->wanted[i];
		HeapTuple tuple =
			SearchSysCacheAttNum(relid, (AttrNumber) list_nth_int(columns, i));

		/* A dropped column keeps the number zero, which no payload has. */
		if (!HeapTupleIsValid(tuple))
			continue;
		wanted->number = ((Form_pg_attribute) GETSTRUCT(tuple))->attnum;
		wanted->type = ((Form_pg_attribute) GETSTRUCT(tuple))->atttypid;
		wanted->by_value = ((Form_pg_attribute) GETSTRUCT(tuple))->attbyval;
		ReleaseSysCache(tuple);
	}
	return reader;
}

static bool
find_column(const Layout *layout, WantedColumn *wanted)
{
	for (int i = 0; i < layout->count; i++)
	{
		if (layout->columns[i].number == wanted->number)
		{
			wanted->position = i;
			return layout->columns[i].type == wanted->type;
		}
	}
	return false;
}

bool
mm_payload_open(PayloadReader *reader, Datum payload)
{
	MemoryContext previous = MemoryContextSwitchTo(reader->memory);

	MemoryContextReset(reader->memory);
	reader->layout = (const Layout *) VARDATA(PG_DETOAST_DATUM(payload));
	reader->next_row = (const char *) reader->layout + LAYOUT_SIZE(reader->layout->count);
	MemoryContextSwitchTo(previous);

	for (int i = 0; i < reader->count; i++)
	{
		if (!find_column(reader->layout, &reader->wanted[i]))
			return false;
	}
	return true;
}

static Size
stored_size(const char *bytes, int length)
{
	varattrib_4b header;

	if (length > 0)
		return length;
	if (VARATT_IS_1B(bytes))
		return VARSIZE_1B(bytes);
	memcpy(&header, bytes, VARHDRSZ);
	return VARSIZE(&header);
}

static Datum
read_value(PayloadReader *reader, const WantedColumn *wanted, const char *bytes)
{
	int length = reader->layout->columns[wanted->position].length;
	Size size = stored_size(bytes, length);
	void *aligned;

	if (length < 0 && VARATT_IS_1B(bytes))
		return PointerGetDatum(bytes);
	aligned =
		wanted->by_value ? &reader->scratch : MemoryContextAlloc(reader->memory, size);
	memcpy(aligned, bytes, size);
	return fetch_att(aligned, wanted->by_value, length);
}

/* Finds where each value of the next row starts, and returns the row's weight. */
static int
split_row(PayloadReader *reader, const char **starts)
{
	const Layout *layout = reader->layout;
	const char *row = reader->next_row;

	reader->next_row += ROW_HEADER_SIZE(layout);
	for (int i = 0; i < layout->count; i++)
	{
		bool isnull = row[1 + i / BITS_PER_BYTE] & (1 << (i % BITS_PER_BYTE));

		starts[i] = isnull ? NULL : reader->next_row;
		if (!isnull)
			reader->next_row += stored_size(reader->next_row, layout->columns[i].length);
	}
	return row[0] ? 1 : -1;
}

void
mm_payload_read(PayloadReader *reader, int row_count, ChangeCallback callback, void *arg)
{
	const Layout *layout = reader->layout;
	const char **starts =
		MemoryContextAlloc(reader->memory, layout->count * sizeof(char *));

	for (int row = 0; row < row_count; row++)
	{
		int weight = split_row(reader, starts);

		for (int i = 0; i < reader->count; i++)
		{
			const WantedColumn *wanted = &reader->wanted[i];
			const char *bytes = starts[wanted->position];

			reader->nulls[i] = bytes == NULL;
			reader->values[i] = bytes ? read_value(reader, wanted, bytes) : 0;
		}
		callback(reader->values, reader->nulls, weight, arg);
	}
}

void
mm_payload_reader_free(PayloadReader *reader)
{
	MemoryContextDelete(reader->memory);
	pfree(reader->wanted);
	pfree(reader->values);
	pfree(reader->nulls);
	pfree(reader);
}
