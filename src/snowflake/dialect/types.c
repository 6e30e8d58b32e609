/*
 * types.c
 *		Types, constants and casts.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "snowflake/dialect/translation.h"

#define MAX_DIGITS 38

/* Text with an offset names an instant by itself; any other is in the model's zone. */
#define HAS_OFFSET "REGEXP_LIKE($1, '.*:[0-9.]+ ?(Z|[-+][0-9:]+)')"

#define ISO_TIMESTAMP "RTRIM(RTRIM(TO_CHAR($1, 'YYYY-MM-DD HH24:MI:SS.FF6'), '0'), '.')"

static const struct
{
	Oid type;
	Family family;
	const char *name;
} known_types[] = {
	{BOOLOID, FAMILY_BOOLEAN, "BOOLEAN"},
	{INT2OID, FAMILY_INTEGER, "SMALLINT"},
	{INT4OID, FAMILY_INTEGER, "INTEGER"},
	{INT8OID, FAMILY_INTEGER, "BIGINT"},
	{NUMERICOID, FAMILY_NUMERIC, WIDE_NUMBER},
	{FLOAT4OID, FAMILY_FLOAT, "FLOAT"},
	{FLOAT8OID, FAMILY_FLOAT, "FLOAT"},
	{TEXTOID, FAMILY_TEXT, "TEXT"},
	{VARCHAROID, FAMILY_TEXT, "TEXT"},
	{UNKNOWNOID, FAMILY_TEXT, "TEXT"},
	{BPCHAROID, FAMILY_CHAR, "TEXT"},
	{UUIDOID, FAMILY_UUID, "TEXT"},
	{BYTEAOID, FAMILY_BYTES, "BINARY"},
	{DATEOID, FAMILY_DATE, "DATE"},
	{TIMESTAMPOID, FAMILY_TIMESTAMP, "TIMESTAMP_NTZ(6)"},
	{TIMESTAMPTZOID, FAMILY_INSTANT, "TIMESTAMP_LTZ(6)"},
	{TIMEOID, FAMILY_TIME, "TIME(6)"},
	{INTERVALOID, FAMILY_INTERVAL, NULL},
	{JSONOID, FAMILY_JSON, "VARIANT"},
	{JSONBOID, FAMILY_JSON, "VARIANT"},
};

Family
mm_sf_family(Oid type)
{
	type = getBaseType(type);
	for (int i = 0; i < lengthof(known_types); i++)
		if (known_types[i].type == type)
			return known_types[i].family;
	if (type_is_enum(type))
		return FAMILY_ENUM;
	return type_is_array(type) ? FAMILY_ARRAY : FAMILY_NONE;
}

static int
numeric_precision(int32 typmod)
{
	return ((typmod - VARHDRSZ) >> 16) & 0xffff;
}

/* It is a signed number of 11 bits. */
int
mm_sf_typmod_scale(int32 typmod)
{
	return (((typmod - VARHDRSZ) & 0x7ff) ^ 0x400) - 0x400;
}

/* A bare NUMBER has no fraction there, so an unconstrained numeric is given a scale. */
char *
mm_sf_type_name(Oid type, int32 typmod)
{
	type = getBaseTypeAndTypmod(type, &typmod);
	if (type == NUMERICOID && typmod >= 0)
		return psprintf("NUMBER(%d,%d)", Min(numeric_precision(typmod), MAX_DIGITS),
						mm_sf_typmod_scale(typmod));
	for (int i = 0; i < lengthof(known_types); i++)
		if (known_types[i].type == type && known_types[i].name != NULL)
			return pstrdup(known_types[i].name);
	return type_is_array(type) ? "ARRAY" : "TEXT";
}

static char *
cast_to(const char *text, Oid type, int32 typmod)
{
	return psprintf("%s::%s", mm_sf_operand(text), mm_sf_type_name(type, typmod));
}

static char *
output_of(const Const *constant)
{
	Oid function;
	bool is_varlena;

	getTypeOutputInfo(constant->consttype, &function, &is_varlena);
	return OidOutputFunctionCall(function, constant->constvalue);
}

static void
refuse_constant(const QueryLevel *scope, const Const *constant)
{
	mm_sf_refuse(scope, constant,
				 psprintf("the %s value %s", format_type_be(constant->consttype),
						  output_of(constant)),
				 NULL);
}

static char *
number_constant(const QueryLevel *scope, const Const *constant)
{
	char *text = output_of(constant);
	const char *digits = text + strspn(text, "-0");

	if (digits[strspn(digits, ".0123456789")] != '\0' ||
		strlen(digits) - (strchr(digits, '.') != NULL) > MAX_DIGITS)
		refuse_constant(scope, constant);
	return text;
}

static char *
float_constant(const Const *constant)
{
	double value = constant->constlen == sizeof(float4)
					   ? DatumGetFloat4(constant->constvalue)
					   : DatumGetFloat8(constant->constvalue);
	char *text = psprintf("%.15g", value);

	if (strtod(text, NULL) != value)
		text = psprintf("%.17g", value);
	if (isinf(value))
		text = value > 0 ? "inf" : "-inf";
	return psprintf("'%s'::FLOAT", text);
}

/* An instant is given in UTC.  The output functions would follow DateStyle. */
static char *
datetime_constant(const QueryLevel *scope, const Const *constant)
{
	Family family = family_of(constant);
	Timestamp value =
		family == FAMILY_DATE
			? DatumGetTimestamp(DirectFunctionCall1(date_timestamp, constant->constvalue))
			: DatumGetTimestamp(constant->constvalue);
	char text[MAXDATELEN + 1];
	struct pg_tm tm;
	fsec_t fraction;

	if (TIMESTAMP_NOT_FINITE(value) ||
		timestamp2tm(value, NULL, &tm, &fraction, NULL, NULL) != 0 || tm.tm_year < 1 ||
		tm.tm_year > 9999)
		refuse_constant(scope, constant);
	if (family == FAMILY_DATE)
		EncodeDateOnly(&tm, USE_ISO_DATES, text);
	else
		EncodeDateTime(&tm, fraction, false, 0, NULL, USE_ISO_DATES, text);
	return cast_to(psprintf("'%s%s'", text, family == FAMILY_INSTANT ? " +00:00" : ""),
				   constant->consttype, -1);
}

static char *
bytes_constant(const Const *constant)
{
	bytea *bytes = DatumGetByteaPP(constant->constvalue);
	char *hex = palloc0(2 * VARSIZE_ANY_EXHDR(bytes) + 1);

	hex_encode(VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes), hex);
	return psprintf("TO_BINARY('%s', 'HEX')", hex);
}

char *
mm_sf_constant(QueryLevel *scope, const Const *constant)
{
	if (constant->constisnull)
		return constant->consttype == NUMERICOID
				   ? "NULL::NUMBER(38,0)"
				   : cast_to("NULL", constant->consttype, -1);
	switch (family_of(constant))
	{
		case FAMILY_BOOLEAN:
			return DatumGetBool(constant->constvalue) ? "TRUE" : "FALSE";
		case FAMILY_INTEGER:
		case FAMILY_NUMERIC:
			return number_constant(scope, constant);
		case FAMILY_FLOAT:
			return float_constant(constant);
		case FAMILY_CHAR:
			return mm_snowflake_literal(
				TextDatumGetCString(DirectFunctionCall1(rtrim1, constant->constvalue)));
		case FAMILY_BYTES:
			return bytes_constant(constant);
		case FAMILY_DATE:
		case FAMILY_TIMESTAMP:
		case FAMILY_INSTANT:
			return datetime_constant(scope, constant);
		case FAMILY_TIME:
			if (DatumGetTimeADT(constant->constvalue) == USECS_PER_DAY)
				refuse_constant(scope, constant);
			return cast_to(mm_snowflake_literal(output_of(constant)), TIMEOID, -1);
		case FAMILY_JSON:
			return psprintf("PARSE_JSON(%s)", mm_snowflake_literal(output_of(constant)));
		case FAMILY_ARRAY:
			return mm_sf_array(scope, mm_sf_array_elements(scope, constant));
		default:
			return mm_snowflake_literal(output_of(constant));
	}
}

/* What a cast to text gives, or NULL if Snowflake would print something else. */
static char *
as_text(QueryLevel *scope, const void *node)
{
	bool is_iso = DateStyle == USE_ISO_DATES;

	switch (family_of(node))
	{
		case FAMILY_TEXT:
		case FAMILY_CHAR:
		case FAMILY_UUID:
		case FAMILY_ENUM:
			return mm_sf_expression(scope, node);
		case FAMILY_JSON:
			scope->translation->prints_json = true;
			return mm_sf_apply("@1::TEXT", mm_sf_expression(scope, node));
		case FAMILY_BOOLEAN:
		case FAMILY_INTEGER:
			return mm_sf_apply("@1::TEXT", mm_sf_expression(scope, node));
		case FAMILY_NUMERIC:
			if (mm_sf_scale(node) < 0)
				mm_sf_refuse(scope, node, "the text of a numeric with no fixed scale",
							 "Round it, or cast it to numeric(p, s) first.");
			return psprintf("%s::NUMBER(38,%d)::TEXT",
							mm_sf_operand(mm_sf_expression(scope, node)),
							mm_sf_scale(node));
		case FAMILY_DATE:
			return is_iso ? mm_sf_apply("TO_CHAR($1, 'YYYY-MM-DD')",
										mm_sf_expression(scope, node))
						  : NULL;
		case FAMILY_TIMESTAMP:
			return is_iso ? mm_sf_apply(ISO_TIMESTAMP, mm_sf_expression(scope, node))
						  : NULL;
		case FAMILY_INSTANT:
			return is_iso && mm_sf_zone_is_utc()
					   ? mm_sf_apply(ISO_TIMESTAMP " || '+00'",
									 mm_sf_wall_clock(scope, node))
					   : NULL;
		default:
			return NULL;
	}
}

/* What the type's output function gives, which is what concat() uses. */
char *
mm_sf_text_form(QueryLevel *scope, const void *node)
{
	if (family_of(node) == FAMILY_BOOLEAN)
		return mm_sf_apply("LEFT(@1::TEXT, 1)", mm_sf_expression(scope, node));
	if (family_of(node) == FAMILY_CHAR)
		return mm_sf_padded(scope, node);
	return mm_sf_cast(scope, node, TEXTOID, -1);
}

/* An overlong string is cut here, but is an error there. */
static char *
as_string(QueryLevel *scope, const void *node, Family target, int32 typmod)
{
	char *text = as_text(scope, node);

	if (text != NULL && typmod >= VARHDRSZ)
		text = psprintf("LEFT(%s, %d)", text, typmod - VARHDRSZ);
	if (text != NULL && target == FAMILY_CHAR &&
		(family_of(node) != FAMILY_CHAR || typmod >= 0))
		text = mm_sf_apply("RTRIM($1)", text);
	return text;
}

static bool
is_one_of(Family family, const char *families)
{
	return family != FAMILY_NONE && strchr(families, (char) family) != NULL;
}

static char *
as_number(QueryLevel *scope, const void *node, Oid type, int32 typmod)
{
	Family source = family_of(node);
	Family target = mm_sf_family(type);
	char *text;

	if (!is_one_of(source, "binftcj") ||
		(typmod >= 0 &&
		 (mm_sf_typmod_scale(typmod) < 0 || mm_sf_typmod_scale(typmod) >= MAX_DIGITS ||
		  mm_sf_typmod_scale(typmod) > numeric_precision(typmod))))
		return NULL;
	text = mm_sf_expression(scope, node);
	if (typmod < 0 &&
		(source == target || (source == FAMILY_INTEGER && target == FAMILY_NUMERIC)))
		return text;
	if (source == FAMILY_FLOAT && target == FAMILY_INTEGER)
		text = mm_sf_round_to_even(text);

	/* Both round a decimal number here, not the float that is nearest to it. */
	if (is_one_of(source, "fj") && target != FAMILY_FLOAT &&
		(typmod >= 0 || source == FAMILY_JSON) &&
		(target == FAMILY_INTEGER ||
		 (typmod >= 0 && mm_sf_typmod_scale(typmod) < WIDE_SCALE)))
		text = cast_to(text, NUMERICOID, -1);
	return cast_to(text, type, typmod);
}

static char *
as_datetime(QueryLevel *scope, const void *node, Oid type)
{
	Family source = family_of(node);
	Family target = mm_sf_family(type);
	char *text;

	if (!is_one_of(source, "dsztc"))
		return NULL;
	text = source == FAMILY_INSTANT ? mm_sf_wall_clock(scope, node)
									: mm_sf_expression(scope, node);
	if (target != FAMILY_INSTANT)
		return source == FAMILY_INSTANT && target == FAMILY_TIMESTAMP
				   ? text
				   : cast_to(text, type, -1);
	if (source == FAMILY_DATE || source == FAMILY_TIMESTAMP)
		return mm_sf_instant(scope, mm_sf_wall_clock(scope, node));
	return mm_sf_fill(
		"IFF(" HAS_OFFSET ", @1::TIMESTAMP_LTZ(6), $2)",
		list_make2(text, mm_sf_instant(scope, cast_to(text, TIMESTAMPOID, -1))));
}

/* NULL if there is no faithful translation. */
static char *
convert(QueryLevel *scope, const void *node, Oid type, int32 typmod)
{
	Family source = family_of(node);
	Family target = mm_sf_family(type);

	if (target == FAMILY_TEXT || target == FAMILY_CHAR)
		return as_string(scope, node, target, typmod);
	if (is_one_of(target, "inf"))
		return as_number(scope, node, type, typmod);
	if (typmod >= 0 && typmod < MAX_TIMESTAMP_PRECISION)
		return NULL; /* it rounds here, but cuts there */
	if (source == target)
		return mm_sf_expression(scope, node);
	if (is_one_of(target, "dszh"))
		return as_datetime(scope, node, type);
	if (target == FAMILY_BOOLEAN && is_one_of(source, "itcj"))
		return cast_to(mm_sf_expression(scope, node), type, -1);
	if (!is_one_of(source, "tc") || !is_one_of(target, "jue"))
		return NULL;
	return mm_sf_apply(target == FAMILY_JSON   ? "PARSE_JSON($1)"
					   : target == FAMILY_UUID ? "LOWER($1)"
											   : "$1",
					   mm_sf_expression(scope, node));
}

char *
mm_sf_cast(QueryLevel *scope, const void *node, Oid type, int32 typmod)
{
	const FuncExpr *inner = node;
	char *text;

	if (exprType(node) == type && typmod < 0)
		return mm_sf_expression(scope, node);

	/* x::numeric(p, s) is analysed as two casts, and the first would round. */
	if (type == NUMERICOID && typmod >= 0 && exprType(node) == NUMERICOID &&
		exprTypmod(node) < 0 && !mm_sf_is_group_key(scope, node))
	{
		if (IsA(node, CoerceViaIO))
			node = ((const CoerceViaIO *) node)->arg;
		else if (IsA(node, FuncExpr) && inner->funcformat == COERCE_IMPLICIT_CAST)
			node = linitial(inner->args);
	}
	text = convert(scope, node, type, typmod);
	if (text == NULL)
		mm_sf_refuse(scope, node,
					 psprintf("a cast from %s to %s", format_type_be(exprType(node)),
							  format_type_with_typemod(type, typmod)),
					 NULL);
	return text;
}
