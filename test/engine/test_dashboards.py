"""The clock, float sums and odd types cost what their change costs, given the indexes that explain names."""
import itertools
import os

import pytest

from differential.cases import at_test_clock
from engine.test_proportional import MAX_ROWS_READ, counted_refresh
from harness import Cluster

ROWS = int(os.environ.get("ROWS", 50000))

# An event every three minutes up to the start of the clock; 10 kinds, and 20,000 users.
SCHEMA = f"""
    CREATE EXTENSION citext; CREATE EXTENSION ltree;
    SET TimeZone = 'Europe/Berlin';
    CREATE TABLE users AS SELECT i AS id, i % 10 AS plan FROM generate_series(0, {ROWS // 10 - 1}) i;
    CREATE TABLE events (id int PRIMARY KEY, who int, kind int, at timestamptz, day date, kg float8, took interval,
                         price money, size numeric, tag citext, path ltree);
    CREATE PROCEDURE happen(first int, last int) LANGUAGE sql AS $$
        INSERT INTO events SELECT i, i % {ROWS // 10}, i % 10, at, at, i * 0.25, i * interval '1 second', i % 50000,
            round(i % 5, i % 3), (ARRAY['a', 'A', 'b'])[1 + i % 3], ('top.n' || i % 50000)::ltree
        FROM generate_series(first, last) i,
            LATERAL (SELECT timestamptz '2024-06-10 12:00' - i % {ROWS} * interval '3 minutes') t (at) $$;
    CALL happen(0, {ROWS - 1});
    ALTER TABLE users ADD PRIMARY KEY (id);
    CREATE FUNCTION net(gross float8) RETURNS float8 LANGUAGE sql AS 'SELECT gross / 2';
"""
SPATIAL = """
    CREATE EXTENSION postgis;
    CREATE FUNCTION spot(id int) RETURNS geometry IMMUTABLE RETURN ST_Point(id % 500, id / 500);
    CREATE TABLE zones AS SELECT i AS id, ST_Expand(spot(i * 20), 1.5) AS area FROM generate_series(0, 9999) i;
    CREATE INDEX ON zones USING gist (area); CREATE INDEX ON events USING gist (spot(id))  -- for the first build
"""
CHANGES = f"""
    CALL happen({ROWS} + {{n}} * 10, {ROWS} + {{n}} * 10 + 6);
    UPDATE events SET kg = kg + 1, at = at - interval '1 day', day = day - 1, price = price * 2, path = 'x', who = 7
        WHERE id IN (SELECT 1000 + {{n}} + 1501 * i FROM generate_series(0, 6) i);
    DELETE FROM events WHERE id IN (SELECT 1300 + {{n}} + 1501 * i FROM generate_series(0, 5) i)
"""

MONTH = "now() - interval '30 days'"
CLOCK = [
    f"SELECT id FROM events WHERE at > {MONTH}",
    f"SELECT kind, sum(kg) FROM events WHERE at BETWEEN {MONTH} AND now() GROUP BY 1",
    "SELECT count(*) FROM events WHERE now() - at < interval '30 days'",
    "SELECT count(*) FROM events WHERE at + interval '30 days' > localtimestamp",
    "SELECT count(*) FROM events WHERE interval '30 days' + at > now()",
    "SELECT count(*) FROM events WHERE extract(epoch FROM at) > extract(epoch FROM now()) - 30 * 86400",
    f"SELECT count(*) FROM events WHERE at <@ tstzrange({MONTH}, now(), '[]')",
    "SELECT count(*) FROM events WHERE at >= date_trunc('month', now()) OR at::date > now() - interval '90 days'",
    f"""SELECT kind, count(*) FILTER (WHERE at > {MONTH}), sum(CASE WHEN at > now() - interval '7 days' THEN kg END)
        FROM events GROUP BY 1""",
    f"SELECT plan, count(*) FROM users u JOIN events e ON e.who = u.id AND e.at > {MONTH} GROUP BY 1",
    f"SELECT u.id, count(e.id) FROM users u LEFT JOIN events e ON e.who = u.id AND e.at > {MONTH} GROUP BY 1",
    f"SELECT id FROM users u WHERE NOT EXISTS (SELECT FROM events WHERE who = u.id AND at > {MONTH})",
    f"SELECT who FROM events GROUP BY 1 HAVING max(at) < {MONTH}",
    "SELECT who, current_date - max(day) AS idle FROM events GROUP BY 1",
]
MIDNIGHT = [
    "SELECT kind, count(*) FROM events WHERE day >= current_date - 30 GROUP BY 1",
    """SELECT d::date, count(id), sum(kg) FROM generate_series(current_date - 29, current_date, '1 day') d
       LEFT JOIN events ON day = d GROUP BY 1""",
    """SELECT d, count(id) FROM generate_series(date_trunc('day', now()) - interval '29 days', now(), '1 day') d
       LEFT JOIN events ON date_trunc('day', at) = d GROUP BY 1""",
]
OTHERS = {
    "SELECT sum(kg), avg(net(kg)), stddev(kg)::real, sum(took) AS took, avg(took) AS usual, sum(price) AS price "
    "FROM events": None,
    "SELECT price, count(*) FROM events GROUP BY 1": None,
    "SELECT DISTINCT path FROM events": None,
    "SELECT DISTINCT path::text::tsvector AS words, who::bit(20) FROM events": None,
    "SELECT size::int, lower(tag), count(*) FROM events GROUP BY size, tag": None,
    "SELECT kind, bit_or(id), count(*) FROM events GROUP BY 1": None,
    "SELECT range_agg(int4range(who, who + 50)) FROM events": None,
    "SELECT kind, hll_add_agg(hll_hash_integer(id)) FROM events GROUP BY 1": "hll",
    "SELECT spot(who), count(*) FROM events GROUP BY 1": "postgis",
    "SELECT kind, ST_NumGeometries(ST_Union(spot(who))) FROM events GROUP BY 1": "postgis",
    "SELECT z.id, count(*) FROM zones z JOIN events e ON ST_Contains(z.area, spot(e.id)) GROUP BY 1": "postgis",
    "SELECT z.id, count(e.id) FROM zones z LEFT JOIN events e ON ST_DWithin(z.area, spot(e.id), 0.1) GROUP BY 1":
        "postgis",
}

numbers = itertools.count(1)


@pytest.fixture(scope="module")
def loaded(installation):
    settings = {"autovacuum": "off", "max_parallel_workers_per_gather": 0, "shared_buffers": "256MB"}
    with Cluster(installation, settings=settings) as cluster, cluster.create_database() as db:
        db.execute(f"SET work_mem = '128MB'; SET jit = off; {SCHEMA}")
        db.execute(SPATIAL if installation.has_extension("postgis") else "")
        db.execute("CREATE EXTENSION hll" if installation.has_extension("hll") else "")
        db.execute("VACUUM ANALYZE")
        yield db


def set_clock(db, time):
    """For this session, and for the one in which rows are counted."""
    db.execute(f"SET managed_models.test_clock = '{time}+02'")
    db.execute(f"ALTER DATABASE {db.name} SET managed_models.test_clock = '{time}+02'")


def assert_proportional(db, query, start="2024-06-10 12:00", end="2024-06-10 12:30"):
    number = next(numbers)
    model = f"m{number}"
    set_clock(db, start)
    db.define(model, query)
    try:
        db.apply()
        for line in db.column("SELECT * FROM managed.explain(%s) line WHERE line ~ '^CREATE INDEX'", model):
            db.execute(f"{line} ANALYZE events")
        db.execute(CHANGES.format(n=number))
        if "zones" in query:
            db.execute("UPDATE zones SET area = ST_Translate(area, 1, 0) WHERE id = %s", number)
        set_clock(db, end)
        action, read = counted_refresh(db, model)
        db.assert_equal(model, at_test_clock(query))
    finally:
        db.execute("SELECT managed.drop_model(%s)", model)
    print(sum(read.values()), "rows read")
    assert action == "INCREMENTAL"
    assert 0 < sum(read.values()) < MAX_ROWS_READ, read.most_common(4)


def short(query):
    return " ".join(query.split())[7:90]


@pytest.mark.parametrize("query", CLOCK, ids=short)
def test_half_an_hour_passes(loaded, query):
    assert_proportional(loaded, query)


@pytest.mark.parametrize("query", MIDNIGHT, ids=short)
def test_midnight_costs_the_day_that_leaves(loaded, query):
    assert_proportional(loaded, query, "2024-06-10 23:50", "2024-06-11 00:10")


@pytest.mark.parametrize("query", OTHERS, ids=short)
def test_any_type(loaded, query):
    if OTHERS[query] and not loaded.cluster.installation.has_extension(OTHERS[query]):
        pytest.skip(f"this server lacks {OTHERS[query]}")
    assert_proportional(loaded, query)
