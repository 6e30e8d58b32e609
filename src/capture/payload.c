/*
 * payload.c
 *		How a batch of changed rows is laid out.
 *
 * A payload is a Layout followed by rows.  Because it describes itself, a log
 * takes on columns, and outlives changes to those that a reader does not use,
 * without being altered.
 *
 * A row is a byte of weight, a bitmap of its NULLs, and its other values with no
 * padding.
 *
 * Of a value that the table keeps out of line, only the pointer is logged, so
 * updating an integer beside a megabyte copies nothing.  The pointer is good
 * until the value is deleted or replaced and then vacuumed away.  The row that
 * logs that event therefore has the pointer, retagged, and then a copy.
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

/* In the place of VARTAG_ONDISK: the pointer is followed by its value. */
#define TAG_WITH_COPY 0xFF
#define POINTER_SIZE (VARHDRSZ_EXTERNAL + sizeof(varatt_external))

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
	PointerResolver resolve;
	void *resolver_arg;

	/* Of the open payload */
	MemoryContext memory;
	const Layout *layout;
	const char *next_row;
	MemoryContext row_memory;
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

static bool
is_out_of_line(const PayloadColumn *column, const TupleTableSlot *slot)
{
	return column->length < 0 && !slot->tts_isnull[column->number - 1] &&
		   VARATT_IS_EXTERNAL_ONDISK(
			   DatumGetPointer(slot->tts_values[column->number - 1]));
}

/* Whether a value that is out of line ends with the old row; "new" may be NULL. */
static bool
is_discarded(const PayloadColumn *column, const TupleTableSlot *old,
			 const TupleTableSlot *new)
{
	return new == NULL || !is_out_of_line(column, new) ||
		   memcmp(DatumGetPointer(old->tts_values[column->number - 1]),
				  DatumGetPointer(new->tts_values[column->number - 1]),
				  POINTER_SIZE) != 0;
}

/* A value that is stored again counts as changed, since earlier rows point at the old. */
bool
mm_payload_rows_differ(const Layout *layout, const TupleTableSlot *old,
					   const TupleTableSlot *new)
{
	for (int i = 0; i < layout->count; i++)
	{
		const PayloadColumn *column = &layout->columns[i];
		int at = column->number - 1;

		if (old->tts_isnull[at] != new->tts_isnull[at])
			return true;
		if (old->tts_isnull[at])
			continue;
		if (is_out_of_line(column, old)
				? is_discarded(column, old, new)
				: !datum_image_eq(old->tts_values[at], new->tts_values[at],
								  TupleDescAttr(old->tts_tupleDescriptor, at)->attbyval,
								  column->length))
			return true;
	}
	return false;
}

static bool
needs_copy(const PayloadColumn *column, const LoggedRow *row)
{
	return row->weight < 0 && is_discarded(column, row->slot, row->successor);
}

static Size
value_size(const PayloadColumn *column, const LoggedRow *row)
{
	Datum value = row->slot->tts_values[column->number - 1];

	if (column->length > 0)
		return column->length;
	if (is_out_of_line(column, row->slot))
		return POINTER_SIZE +
			   (needs_copy(column, row) ? VARHDRSZ + toast_datum_size(value) : 0);
	if (VARATT_IS_EXTERNAL(DatumGetPointer(value)))
		return VARSIZE_ANY(detoast_external_attr((void *) DatumGetPointer(value)));
	return VARSIZE_ANY(DatumGetPointer(value));
}

Size
mm_payload_row_size(const Layout *layout, const LoggedRow *row)
{
	Size size = ROW_HEADER_SIZE(layout);

	for (int i = 0; i < layout->count; i++)
		if (!row->slot->tts_isnull[layout->columns[i].number - 1])
			size += value_size(&layout->columns[i], row);
	return size;
}

static char *
write_value(const PayloadColumn *column, const LoggedRow *row, char *destination)
{
	Datum value = row->slot->tts_values[column->number - 1];
	void *bytes = DatumGetPointer(value);
	Size length = column->length;
	Datum aligned;

	if (is_out_of_line(column, row->slot))
	{
		memcpy(destination, bytes, POINTER_SIZE);
		if (!needs_copy(column, row))
			return destination + POINTER_SIZE;
		SET_VARTAG_1B_E(destination, TAG_WITH_COPY);
		destination += POINTER_SIZE;
	}
	if (TupleDescAttr(row->slot->tts_tupleDescriptor, column->number - 1)->attbyval)
	{
		store_att_byval(&aligned, value, column->length);
		bytes = &aligned;
	}
	else if (column->length < 0)
	{
		if (VARATT_IS_EXTERNAL(bytes))
			bytes = detoast_external_attr(bytes);
		length = VARSIZE_ANY(bytes);
	}
	memcpy(destination, bytes, length);
	return destination + length;
}

void
mm_payload_write_row(const Layout *layout, const LoggedRow *row, char *destination)
{
	char *next = destination + ROW_HEADER_SIZE(layout);

	memset(destination, 0, ROW_HEADER_SIZE(layout));
	destination[0] = (char) (row->weight > 0);
	for (int i = 0; i < layout->count; i++)
	{
		if (row->slot->tts_isnull[layout->columns[i].number - 1])
			destination[1 + i / BITS_PER_BYTE] |= 1 << (i % BITS_PER_BYTE);
		else
			next = write_value(&layout->columns[i], row, next);
	}
}

PayloadReader *
mm_payload_reader(Oid relid, List *columns, PointerResolver resolve, void *arg)
{
	PayloadReader *reader = palloc0(sizeof(PayloadReader));

	reader->resolve = resolve;
	reader->resolver_arg = arg;
	reader->count = list_length(columns);
	reader->wanted = palloc0(reader->count * sizeof(WantedColumn));
	reader->values = palloc(reader->count * sizeof(Datum));
	reader->nulls = palloc(reader->count * sizeof(bool));
	reader->memory = AllocSetContextCreate(CurrentMemoryContext, "managed_models payload",
										   ALLOCSET_DEFAULT_SIZES);
	reader->row_memory = AllocSetContextCreate(
		CurrentMemoryContext, "managed_models logged row", ALLOCSET_SMALL_SIZES);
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

static bool
has_copy(const char *bytes, int length)
{
	return length < 0 && VARATT_IS_1B_E(bytes) && VARTAG_1B_E(bytes) == TAG_WITH_COPY;
}

static Oid
value_id(const char *pointer)
{
	varatt_external fields;

	memcpy(&fields, pointer + VARHDRSZ_EXTERNAL, sizeof(fields));
	return fields.va_valueid;
}

static Size
stored_size(const char *bytes, int length)
{
	varattrib_4b header;

	if (length > 0)
		return length;
	if (has_copy(bytes, length))
		return POINTER_SIZE + stored_size(bytes + POINTER_SIZE, length);
	if (VARATT_IS_1B_E(bytes))
		return POINTER_SIZE;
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

	if (has_copy(bytes, length))
		return read_value(reader, wanted, bytes + POINTER_SIZE);
	if (length < 0 && VARATT_IS_1B_E(bytes))
	{
		void *copy =
			reader->resolve(value_id(bytes), reader->row_memory, reader->resolver_arg);

		return PointerGetDatum(copy ? copy : bytes);
	}
	if (length < 0 && VARATT_IS_1B(bytes))
		return PointerGetDatum(bytes);
	aligned = wanted->by_value ? &reader->scratch
							   : MemoryContextAlloc(reader->row_memory, size);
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
		MemoryContextReset(reader->row_memory);
	}
}

void
mm_payload_list_copies(PayloadReader *reader, int row_count, CopyCallback callback,
					   void *arg)
{
	const Layout *layout = reader->layout;
	const char **starts =
		MemoryContextAlloc(reader->memory, layout->count * sizeof(char *));

	for (int row = 0; row < row_count; row++)
	{
		(void) split_row(reader, starts);
		for (int i = 0; i < reader->count; i++)
		{
			int position = reader->wanted[i].position;
			const char *bytes = starts[position];

			if (bytes != NULL && has_copy(bytes, layout->columns[position].length))
				callback(value_id(bytes), bytes + POINTER_SIZE,
						 stored_size(bytes + POINTER_SIZE, -1), arg);
		}
	}
}

void
mm_payload_reader_free(PayloadReader *reader)
{
	MemoryContextDelete(reader->memory);
	MemoryContextDelete(reader->row_memory);
	pfree(reader->wanted);
	pfree(reader->values);
	pfree(reader->nulls);
	pfree(reader);
}
