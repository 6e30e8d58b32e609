/*
 * cron.c
 *		The schedules of FULL models.
 *
 * A local time that a clock change skips comes just after the change, and one
 * that it repeats comes once.
 */
#include "postgres.h"

#include "utils/datetime.h"
#include "utils/timestamp.h"

#include "model/text/cron.h"

/* The longest wait for a 29th of February. */
#define MAX_SEARCH_DAYS (8 * 366)
#define NAME_LENGTH 3

typedef enum CronFieldId
{
	CRON_MINUTE,
	CRON_HOUR,
	CRON_DAY,
	CRON_MONTH,
	CRON_WEEKDAY,
	CRON_FIELDS
} CronFieldId;

typedef struct CronField
{
	int min;
	int max;
	const char *names; /* from "min" on */
} CronField;

typedef struct Schedule
{
	uint64 values[CRON_FIELDS]; /* a bit for each */
	bool any_day;				/* the day or the weekday starts with "*" */
} Schedule;

static const CronField cron_fields[CRON_FIELDS] = {
	[CRON_MINUTE] = {0, 59, ""},
	[CRON_HOUR] = {0, 23, ""},
	[CRON_DAY] = {1, 31, ""},
	[CRON_MONTH] = {1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
	[CRON_WEEKDAY] = {0, 7, "sunmontuewedthufrisat"},
};

static const char *const aliases[][2] = {
	{"@hourly", "0 * * * *"},	{"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
	{"@weekly", "0 0 * * 0"},	{"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
	{"@annually", "0 0 1 1 *"},
};

/* The readers advance "*p"; this one returns -1 for anything out of range. */
static int
read_value(const char **p, const CronField *field)
{
	char *end;
	long value;

	for (int i = 0; field->names[i] != '\0'; i += NAME_LENGTH)
	{
		if (pg_strncasecmp(*p, field->names + i, NAME_LENGTH) == 0)
		{
			*p += NAME_LENGTH;
			return field->min + i / NAME_LENGTH;
		}
	}
	if (!isdigit((unsigned char) **p))
		return -1;
	value = strtol(*p, &end, 10);
	*p = end;
	return value >= field->min && value <= field->max ? (int) value : -1;
}

static bool
accept_char(const char **p, char c)
{
	if (**p != c)
		return false;
	(*p)++;
	return true;
}

/* "*", "a" or "a-b", with an optional "/step".  Returns no bits if it is none. */
static uint64
read_range(const char **p, const CronField *field)
{
	static const CronField steps = {1, 60, ""};
	int first = field->min;
	int last = field->max;
	int step = 1;
	uint64 values = 0;

	if (!accept_char(p, '*'))
	{
		first = read_value(p, field);
		if (accept_char(p, '-'))
			last = read_value(p, field);
		else if (**p != '/')
			last = first;
	}
	if (accept_char(p, '/'))
		step = read_value(p, &steps);
	if (field == &cron_fields[CRON_WEEKDAY] && first > 0 && last == 0)
		last = field->max;
	for (int value = first; first >= 0 && step > 0 && value <= last; value += step)
		values |= UINT64CONST(1) << value;
	return values;
}

static bool
read_schedule(const char *p, Schedule *schedule)
{
	for (int i = 0; i < lengthof(aliases); i++)
		if (pg_strcasecmp(p, aliases[i][0]) == 0)
			p = aliases[i][1];

	for (CronFieldId id = 0; id < CRON_FIELDS; id++)
	{
		p += strspn(p, " \t");
		schedule->any_day |= (id == CRON_DAY || id == CRON_WEEKDAY) && *p == '*';
		do
		{
			uint64 values = read_range(&p, &cron_fields[id]);

			if (values == 0)
				return false;
			schedule->values[id] |= values;
		} while (accept_char(&p, ','));
		if (*p != '\0' && strspn(p, " \t") == 0)
			return false;
	}
	return p[strspn(p, " \t")] == '\0';
}

static bool
has(const Schedule *schedule, CronFieldId id, int value)
{
	return (schedule->values[id] >> value) & 1;
}

/* If both the day and the weekday are restricted, either will do.  Sunday is 0 or 7. */
static bool
runs_on(const Schedule *schedule, const struct pg_tm *date, int weekday)
{
	bool on_day = has(schedule, CRON_DAY, date->tm_mday);
	bool on_weekday = has(schedule, CRON_WEEKDAY, weekday) ||
					  (weekday == 0 && has(schedule, CRON_WEEKDAY, 7));

	return has(schedule, CRON_MONTH, date->tm_mon) &&
		   (schedule->any_day ? on_day && on_weekday : on_day || on_weekday);
}

/* DT_NOEND if the day has no run later than "after". */
static TimestampTz
first_run(const Schedule *schedule, int julian_day, pg_tz *zone, TimestampTz after)
{
	struct pg_tm local = {0};

	j2date(julian_day, &local.tm_year, &local.tm_mon, &local.tm_mday);
	if (!runs_on(schedule, &local, j2day(julian_day)))
		return DT_NOEND;
	for (int minute = 0; minute < HOURS_PER_DAY * MINS_PER_HOUR; minute++)
	{
		TimestampTz instant;
		int offset;

		local.tm_hour = minute / MINS_PER_HOUR;
		local.tm_min = minute % MINS_PER_HOUR;
		if (!has(schedule, CRON_HOUR, local.tm_hour) ||
			!has(schedule, CRON_MINUTE, local.tm_min))
			continue;
		offset = DetermineTimeZoneOffset(&local, zone);
		if (tm2timestamp(&local, 0, &offset, &instant) == 0 && instant > after)
			return instant;
	}
	return DT_NOEND;
}

TimestampTz
mm_cron_next(const char *cron, const char *time_zone, TimestampTz after)
{
	pg_tz *zone = pg_tzset(time_zone);
	Schedule schedule = {0};
	struct pg_tm local;
	fsec_t fraction;
	int offset;
	int today;

	if (zone == NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("time zone \"%s\" not recognized", time_zone)));
	if (!read_schedule(cron, &schedule))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("invalid cron schedule \"%s\"", cron),
				 errhint("Write five fields, as in '30 6 * * mon-fri', or @hourly, "
						 "@daily, @weekly, @monthly or @yearly.")));
	if (TIMESTAMP_NOT_FINITE(after) ||
		timestamp2tm(after, &offset, &local, &fraction, NULL, zone) != 0)
		ereport(ERROR, (errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
						errmsg("timestamp out of range")));

	today = date2j(local.tm_year, local.tm_mon, local.tm_mday);
	for (int day = today; day <= today + MAX_SEARCH_DAYS; day++)
	{
		TimestampTz next = first_run(&schedule, day, zone, after);

		if (next != DT_NOEND)
			return next;
	}
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("cron schedule \"%s\" never comes round", cron)));
}
