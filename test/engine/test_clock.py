"""The clock in a model is its data timestamp, and rows come and go by time alone."""
import pytest

from differential.cases import Case, Session, at_test_clock
from differential.rounds import Trial, run_trials

SETUP = """
    SET TimeZone = 'Europe/Berlin';
    SET managed_models.test_clock = '2024-02-28 23:59:59+01';
    CREATE TABLE users (id int PRIMARY KEY, keep interval, days int);
    CREATE TABLE events (id int PRIMARY KEY, who int, at timestamptz, local timestamp, day date, n int, open tstzrange);
    CREATE PROCEDURE happen(first int, last int, every interval) LANGUAGE sql AS $$
        INSERT INTO events SELECT i, i % 5, nullif(at, '2024-02-01'), at, at, i % 7, tstzrange(at, at + '30 hours')
        FROM generate_series(first, last) i, LATERAL (SELECT timestamptz '2024-01-25' + (i - first) * every) t (at) $$;
    CALL happen(1, 1700, '1 hour');
    INSERT INTO users SELECT i, i * interval '20 hours', i FROM generate_series(1, 6) i;
    CREATE VIEW recent AS SELECT * FROM events WHERE at > now() - interval '2 days';
    CREATE FUNCTION is_recent(t timestamptz) RETURNS bool LANGUAGE sql AS $$SELECT t > now() - interval '2 days'$$
"""


def clock(time):
    return f"SET managed_models.test_clock = '{time}'"


# Midnight, a leap day, the ends of months, the change to summer time and back, and a clock that is put back.
STEPS = [
    [clock("2024-02-29 00:00+01")],
    [clock("2024-02-29 07:30+01"), "UPDATE events SET at = at + '9 hours', day = day + 1 WHERE id % 40 = 0"],
    [clock("2024-03-01 00:00:01+01"), "CALL happen(2001, 2300, '331 minutes')", "UPDATE users SET keep = keep * 2"],
    [clock("2024-03-30 02:30+01"), "DELETE FROM events WHERE id % 9 = 0", "DELETE FROM users WHERE id = 2"],
    [clock("2024-03-31 01:59:59+01")],
    [clock("2024-03-31 03:00+02")],
    [clock("2024-03-31 23:30+02")],
    [clock("2024-04-01 02:30+02"), "UPDATE events SET at = NULL, who = 6 WHERE id % 50 = 0"],
    [clock("2024-04-01 03:10+02")],
    [clock("2024-10-27 02:30+02"), "UPDATE events SET at = at + '210 days', local = local + '210 days'"],
    [clock("2024-10-27 02:10+01")],
    [clock("2024-03-29 12:00+01")],
]

FILTERS = """
at > now() - interval '30 days';
at BETWEEN current_timestamp - interval '1 month' AND transaction_timestamp();
local >= localtimestamp - interval '1 day' AND local < localtimestamp(0);
local > now() - interval '1 day';
day >= current_date - 7;
day = current_date;
day <> current_date AND id > 1500;
at >= date_trunc('month', now());
date_trunc('month', at) = date_trunc('month', now() - interval '1 month');
at::date > now() - interval '3 days';
date_trunc('hour', at) >= now() - interval '90 minutes';
(at AT TIME ZONE 'Asia/Tokyo')::date = (now() AT TIME ZONE 'Asia/Tokyo')::date;
now() - at < interval '1 month';
now() - local <= interval '1 day';
at - now() > interval '1 day';
current_date - day < 7;
current_date - at::date BETWEEN 1 AND 3;
extract(epoch FROM now() - at) / 3600 < 36;
date_part('day', now() - at) = 2;
age(now(), at) < interval '1 month 2 days';
at + interval '1 day' > now();
at + interval '1 month' < now();
day + 3 > now();
at + n * interval '1 day' > now();
interval '1 month' + at < now();
3 + day > current_date;
extract(epoch FROM at) > extract(epoch FROM now()) - 86400;
date_part('epoch', at + interval '1 day') <= extract(epoch FROM now())::bigint;
tstzrange(now() - interval '1 day', now()) @> at;
day <@ daterange(current_date - 7, NULL, '()');
local <@ tsrange(date_trunc('month', localtimestamp), localtimestamp, '[]');
open @> now();
coalesce(at, 'infinity') > now() OR n = 1;
at > (SELECT now() - interval '1 day');
extract(dow FROM at) = extract(dow FROM now());
day > nullif(current_date, '2024-03-31') - 2;
day IN (current_date, current_date - 7);
local::time > localtime AND id < 100
"""
QUERIES = [f"SELECT id FROM events WHERE {test.strip()}" for test in FILTERS.split(";\n")] + """
SELECT id, CASE WHEN at > now() THEN 'due' WHEN at > now() - interval '1 day' THEN 'new' END AS state FROM events;
SELECT id, current_date - day AS age FROM events;
SELECT who, count(*) FILTER (WHERE at > now() - interval '1 day'), max(n) FILTER (WHERE day < current_date),
    sum(CASE WHEN at <= now() THEN n END), count(DISTINCT n) FILTER (WHERE at > now()) AS kinds FROM events GROUP BY 1;
SELECT who, array_agg(id ORDER BY id) FILTER (WHERE day = current_date) FROM events GROUP BY 1;
SELECT at > now() AS due, count(*) FROM events GROUP BY 1;
SELECT id / 50 AS batch FROM events GROUP BY 1 HAVING max(at) > now() - interval '1 day';
SELECT who, current_date - max(day) AS days, now() - max(at) AS idle FROM events GROUP BY 1;
SELECT id, count(*) FILTER (WHERE at < now()) OVER (PARTITION BY id / 10) FROM events;
SELECT e.id FROM events e JOIN users u ON u.id = e.who AND e.at > now() - u.keep;
SELECT e.id FROM events e JOIN users u ON u.id = e.who AND current_date - e.day < u.days;
SELECT u.id, count(e.id) FROM users u LEFT JOIN events e ON e.who = u.id AND e.at BETWEEN now() - interval '1 day'
    AND now() GROUP BY 1;
SELECT u.id, count(*) FILTER (WHERE e.at > now()) FROM users u LEFT JOIN events e ON e.who = u.id GROUP BY 1;
SELECT id FROM users u WHERE NOT EXISTS (SELECT FROM events WHERE who = u.id AND now() - at BETWEEN '0' AND '2 hours');
SELECT id FROM users u WHERE (SELECT max(at) FROM events WHERE who = u.id) > now();
SELECT id, (SELECT count(*) FILTER (WHERE at < now()) FROM events WHERE who = u.id) FROM users u;
SELECT d::date, count(e.id) FROM generate_series(current_date - 6, current_date, '1 day') d
    LEFT JOIN events e ON e.day = d GROUP BY 1;
SELECT d, sum(n) FROM (SELECT generate_series(now() - interval '6 days', now(), '1 day')::date AS d) s
    LEFT JOIN events e ON e.at::date = d GROUP BY 1;
SELECT d, count(e.id) FROM generate_series(date_trunc('month', now()), now(), '1 day') d
    LEFT JOIN events e ON date_trunc('day', e.at) = d GROUP BY 1;
SELECT current_date - i AS d, u.id, count(e.id) FROM generate_series(0, 3) i CROSS JOIN users u
    LEFT JOIN events e ON e.day = current_date - i AND e.who = u.id GROUP BY 1, 2;
SELECT days, count(*) FROM (VALUES (1), (7)) p (days) JOIN events ON at > now() - days * interval '1 day' GROUP BY 1;
WITH RECURSIVE r AS (SELECT id FROM events WHERE day = current_date AND n = 0
    UNION SELECT e.id FROM r JOIN events e ON e.id = r.id + 1 AND e.at < now()) TABLE r;
SELECT now() AS seen, count(*) FROM events""".strip().split(";\n")


@pytest.fixture(scope="module")
def failures(cluster):
    trials = [Trial(f"m{number}", Case(query, query=query)) for number, query in enumerate(QUERIES)]
    with Session(cluster) as session:
        session.run([SETUP])
        run_trials(session, trials, STEPS)
    return {trial.case.query: trial.failure for trial in trials}


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: " ".join(query.split())[-70:])
def test_model_follows_the_clock(failures, query):
    assert not failures[query], "\n".join(failures[query])


@pytest.mark.parametrize("mode, action", [("INCREMENTAL", "INCREMENTAL"), ("FULL", "FULL")])
@pytest.mark.parametrize("query, meaning", [
    ("SELECT id FROM recent", "at > now() - interval '2 days'"),
    ("SELECT id FROM events WHERE is_recent(at)", "at > now() - interval '2 days'"),
    ("SELECT id FROM events WHERE age(local) < '2 days'", "age(current_date::timestamp, local) < '2 days'"),
    ("SELECT id FROM events WHERE at < clock_timestamp() AND at < statement_timestamp()", "at < now()")])
def test_every_method_and_verify_read_the_data_timestamp(db, mode, action, query, meaning):
    db.execute(SETUP)
    db.execute("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0")
    expected = at_test_clock(f"SELECT id FROM events WHERE {meaning}")
    db.deploy("m", query, refresh_mode=mode)
    db.assert_equal("m", expected)
    db.execute(clock("2024-03-03 12:00+01"))
    assert db.assert_refresh("m", expected, action)["data_timestamp"] == db.value(at_test_clock("SELECT now()"))
    db.execute(clock("2024-03-05 12:00+01"))
    assert db.refresh("m", force_full=True)["rows_inserted"] + db.value("SELECT count(*) FROM m") > 0
    db.assert_equal("m", expected)
    db.execute(clock("2024-03-07 12:00+01"))
    assert db.value("SELECT managed.verify('m')") == 0
    db.assert_equal("m", expected)


def test_the_clock_is_not_the_start_of_the_transaction(db):
    db.execute("CREATE TABLE offers (id int, ends timestamptz)")
    db.deploy("open_offers", "SELECT id FROM offers WHERE ends > now()")
    with db.connection.transaction():
        db.execute("INSERT INTO offers VALUES (1, clock_timestamp()), (2, 'infinity')")
        db.assert_refresh("open_offers", "SELECT 2")


@pytest.mark.parametrize("query", [
    "SELECT id FROM events WHERE at > now() - interval '1 day'",
    "SELECT who, current_date - max(day) FROM events GROUP BY 1",
    "SELECT d::date, count(id) FROM generate_series(now() - '3 days'::interval, now(), '1 day') d "
    "LEFT JOIN events ON day = d::date GROUP BY 1"])
def test_time_that_changes_no_row_is_no_data(db, query):
    db.execute(f"{SETUP}; {clock('2024-03-01 10:05+01')}")
    db.deploy("m", query)
    db.execute(clock("2024-03-01 10:55+01"))
    db.assert_refresh("m", at_test_clock(query), "NO_DATA")
    db.execute(clock("2024-03-02 00:00+01"))
    db.assert_refresh("m", at_test_clock(query), "INCREMENTAL")


def test_auto_calls_it_full_when_midnight_changes_every_row(db):
    query = "SELECT id, current_date - day AS age FROM events"
    db.execute(SETUP)
    db.deploy("m", query, refresh_mode="AUTO")
    db.execute("DELETE FROM events WHERE id = 1")
    db.assert_refresh("m", at_test_clock(query), "INCREMENTAL")
    db.execute(clock("2024-02-29 00:00+01"))
    db.assert_refresh("m", at_test_clock(query), "FULL")


@pytest.mark.parametrize("query, advice", [
    ("SELECT id, now() - at AS age FROM events", 'column "age" of every row at each refresh; round it'),
    ("SELECT who, avg(now() - at) FROM events GROUP BY 1", "round it"),
    ("SELECT d, count(*) FROM generate_series(now() - '1 day'::interval, now(), '1 hour') d JOIN events ON at < d "
     "GROUP BY 1", "round it"),
    ("SELECT id, (SELECT max(at) > now() FROM events WHERE who = u.id) FROM users u", "compare it outside"),
    ("SELECT who FROM events GROUP BY 1 ORDER BY 1 LIMIT extract(day FROM now())", "use a constant"),
    ("SELECT id FROM events WHERE day < 'today'", "write now() or current_date")])
def test_what_stays_full_says_what_to_change(db, query, advice):
    db.execute(SETUP)
    db.deploy("m", query, refresh_mode="AUTO")
    assert advice in db.value("SELECT refresh_mode_reason FROM managed.status")
    db.execute(clock("2024-03-02 00:00+01"))
    db.assert_refresh("m", at_test_clock(query), "FULL")


@pytest.mark.parametrize("expiry, advice", [("at + n * interval '1 day'", "by a scan"),
                                            ("local + n * interval '1 day'", "CREATE INDEX")])
def test_explain_names_an_index_or_admits_to_a_scan(db, expiry, advice):
    db.execute(SETUP)
    db.deploy("m", f"SELECT id FROM events WHERE {expiry} > now()")
    explanation = "\n".join(db.column("SELECT managed.explain('m')"))
    assert [words for words in ("by a scan", "CREATE INDEX") if words in explanation] == [advice]


def test_only_a_superuser_sets_the_clock(db):
    role = db.create_role()
    db.execute(f"GRANT CREATE ON SCHEMA public TO {role}")
    other = db.connect(role)
    other.execute(clock("2024-01-01"))  # before the library is loaded, the server takes any such name
    other.deploy("m", "SELECT current_date > '2024-01-01' AS later")
    assert other.value("SELECT later FROM m") is True
    for name in "test_clock", "refresh_instant":
        assert other.error(f"SET managed_models.{name} = '1'").sqlstate == "42501"


def test_the_worker_writes_nothing_until_a_row_expires(live_db):
    db = live_db
    db.execute("CREATE TABLE offers AS SELECT 1 AS id, now() + '1 day' AS ends")
    db.deploy("open_offers", "SELECT id FROM offers WHERE ends > now()", target_lag="200 ms")
    db.deploy("counted", "SELECT count(*) FROM open_offers", target_lag="200 ms")
    written = "SELECT xmin::text, (SELECT count(*) FROM managed.refresh_history) FROM managed_internal.progress"
    before = db.rows(written)
    db.wait_until("SELECT min(data_timestamp) > %s FROM managed.status", db.value("SELECT now() + '1 second'"))
    assert db.rows(written) == before

    # After the update, nothing commits that could wake the worker.
    ends = db.value("UPDATE offers SET ends = now() + '3 seconds' RETURNING ends")
    db.wait_until("SELECT data_timestamp >= %s FROM managed.status WHERE model = 'public.counted'", ends)
    assert db.value("SELECT count FROM counted") == 0
    assert set(db.column("SELECT action FROM managed.refresh_history WHERE rows_deleted = 1")) == {"INCREMENTAL"}
