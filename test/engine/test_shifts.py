"""Joins on a column plus a constant, where the bounds that find their rows are hardest to get right."""
import pytest

INTEGERS = "-2147483645, -2, -1, 0, 1, 2, 3, 2147483645, NULL"
BIG = f"{INTEGERS}, -9223372036854775808, 9223372036854775807"

# Samoa skipped 30 December 2011, and left summer time on 1 April 2012.
TIMES = """'infinity', '-infinity', NULL, '2011-12-29', '2011-12-29 23:00', '2011-12-31', '2012-01-01', '2012-01-29',
    '2012-01-31', '2012-02-01', '2012-02-29', '2012-03-01', '2012-03-31', '2012-04-01', '2012-04-01 03:30',
    '2012-04-02', '2012-04-30', '2011-01-31', '2011-02-28', '2011-03-31'"""
SPANS = [f"{sign} interval '{span}'" for sign in "+-" for span in ("1 hour", "1 day", "1 month", "-2 months 1 day")]
TIME_TYPES = ("date", "timestamp", "timestamptz")

CASES = [("int", INTEGERS, "bigint", BIG, ["+ 2", "- 2", "+ -1", "- 0", "+ 3000000000"]),
         ("date", TIMES, "timestamptz", TIMES, ["+ 1", "- 31"]),
         *((one, TIMES, other, TIMES, SPANS) for one in TIME_TYPES for other in TIME_TYPES)]


@pytest.mark.parametrize("shifted, shifted_values, other, other_values, shifts", CASES,
                         ids=[f"{case[0]}, {case[2]}" for case in CASES])
def test_no_match_is_lost(db, shifted, shifted_values, other, other_values, shifts):
    db.execute(f"""
        SET TimeZone = 'Pacific/Apia';
        CREATE TABLE a AS SELECT unnest(ARRAY[{shifted_values}]::{shifted}[]) AS x;
        CREATE TABLE b (y {other})""")
    tests = ("a.x {} = b.y", "a.x {} <= b.y", "a.x {} > b.y", "b.y < a.x {}", "b.y <= a.x {}")
    query = " UNION ALL ".join(
        f"SELECT {number} AS arm, x, y FROM a JOIN b ON {condition}"
        for number, condition in enumerate(test.format(shift) for test in tests for shift in shifts))
    db.deploy("near", query)
    db.execute(f"INSERT INTO b SELECT unnest(ARRAY[{other_values}]::{other}[])")
    db.assert_refresh("near", query)
