"""Comparisons with the clock, and calendars made from it.  Rounds move the clock between their steps."""
from .choices import part
from .expressions import Term

# Around the dates and times that the tables hold, and not in order.
TIMES = ("2024-01-31 23:59:59+00", "2024-02-01 00:00+00", "2024-02-01 12:30+00", "2024-02-02 06:00+00",
         "2024-02-03 00:00+00", "2024-02-29 23:00+00", "2024-03-01 00:00+00", "2024-03-31 01:30+00")

# (template, argument's type): those that move at midnight, and those that always do.
DAILY = [("{} {op} current_date", "date"), ("current_date - {} {op} 1", "date"), ("{} + 1 {op} current_date", "date"),
         ("{} {op} date_trunc('month', now())", "time"), ("({})::date {op} current_date - 1", "time"),
         ("{} {op} nullif(current_date, '2024-02-01')", "date"), ("{} {op} extract(day FROM now())", "int")]
ALWAYS = [("{} {op} now()", "time"), ("{} {op} localtimestamp - interval '1 day'", "time"),
          ("{} + interval '1 month' {op} now()", "time"), ("date_trunc('day', {}) {op} now()", "time"),
          ("{} BETWEEN now() - interval '36 hours' AND now()", "time"),
          ("now() - nullif({}, 'infinity') {op} interval '12 hours'", "time"),
          ("age(now(), {}) {op} interval '1 month'", "date")]

CALENDARS = ("SELECT extract(day FROM d::date)::int AS c1, d::date AS c2 "
             "FROM generate_series(current_date - 2, current_date + 1, interval '1 day') d",
             "SELECT n AS c1, current_date - n AS c2 FROM generate_series(0, 3) n")

# Inside these, a comparison with now() may be out of an index's reach, and make the model FULL.
NESTING = {"outer_join", "subquery", "lateral", "function", "generated rows"}


def set_clock(random):
    return f"SET managed_models.test_clock = '{random.choice(TIMES)}'"


class Clock:
    """For the generator."""

    @property
    def incremental(self):
        return self._incremental and not ("now" in self.used and self.used & NESTING)

    @incremental.setter
    def incremental(self, value):
        self._incremental = value

    @part
    def clock_condition(self, scope):
        self.used.add("clock")
        template, kind = self.choices.pick(ALWAYS if self.pick_feature(1, now=1) else DAILY)
        operator = self.choices.pick(("<", ">=", "=", "<=", ">", "<>"))
        return f"({template.format(self.term(kind, scope).sql, op=operator)})"

    def clock_value(self, kind, scope):
        self.used.add("clock")
        if kind == "int":
            return Term(f"(current_date - {self.term('date', scope).sql})", kind)
        return Term(f"(current_date - ({self.term('int', scope).sql})::int)", kind)

    def calendar(self):
        self.used |= {"clock", "generated rows"}
        return self.choices.pick(CALENDARS), ["int", "date"]
