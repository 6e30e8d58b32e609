"""Windows, first rows and percentiles over partitions long enough for a change to affect only a stretch of them."""
from random import Random

import pytest

from differential.cases import Case, Session
from differential.rounds import Trial, run_trials

# In n and at there are ties and NULLs.  The times cross a change to summer time, and the ends of months.
SETUP = """
    CREATE FUNCTION made(id int, r int) RETURNS TABLE (id int, k text, n int, at timestamptz, v int, m numeric,
                                                       f float8, name text)
    BEGIN ATOMIC SELECT id, (ARRAY['a', 'b', 'a', NULL])[1 + r % 4], nullif(r % 61, 7),
        timestamptz '2024-02-25 00:00+00' + nullif(r % 173, 3) * interval '9 hours 30 min', nullif(r % 11 - 3, 5),
        round(r % 13 / 4.0, r % 3), r % 17 / 10.0, 'n' || r % 89; END;
    CREATE TABLE t AS SELECT made.* FROM generate_series(1, 160) i, made(i * 3, i * i * 7 % 1009);
    CREATE TABLE indexed AS TABLE t;
    CREATE INDEX ON indexed (k DESC, n, id);
    CREATE INDEX ON indexed (v NULLS FIRST, id DESC);
    CREATE INDEX ON indexed (k, m);
    CREATE TABLE labels AS SELECT i AS v, 'l' || i % 3 AS label FROM generate_series(-3, 5) i;
    ALTER DATABASE {database} SET timezone = 'Europe/Berlin';
    SET timezone = 'Europe/Berlin'"""

BY_ID = "ORDER BY id"
MIXED = "PARTITION BY k ORDER BY n DESC NULLS LAST, at NULLS FIRST, id DESC"
WINDOWS = [
    f"lag(v) OVER ({BY_ID})", f"lead(name, 3, 'none') OVER ({MIXED})", f"lag(v, -2) OVER ({MIXED})",
    f"lag(v, 2) OVER ({MIXED}), lead(v) OVER ({MIXED}), rank() OVER (PARTITION BY k ORDER BY v)",
    f"avg(m) OVER ({BY_ID} ROWS BETWEEN 3 PRECEDING AND 2 FOLLOWING)",
    f"array_agg(v) OVER ({MIXED} ROWS BETWEEN 2 FOLLOWING AND 4 FOLLOWING)",
    f"nth_value(v, 2) OVER ({BY_ID} ROWS BETWEEN 5 PRECEDING AND 2 PRECEDING)",
    "sum(v) OVER (ORDER BY n GROUPS BETWEEN 1 PRECEDING AND 2 FOLLOWING EXCLUDE TIES)",
    "count(*) OVER (PARTITION BY k ORDER BY n DESC RANGE BETWEEN 3 PRECEDING AND 2 FOLLOWING)",
    "sum(v) OVER (ORDER BY at RANGE '1 day' PRECEDING)",
    "sum(v) OVER (ORDER BY at DESC RANGE BETWEEN '1 month' PRECEDING AND '1 month' FOLLOWING)",
    f"sum(v) OVER ({BY_ID})", "sum(m) OVER (PARTITION BY k ORDER BY n), count(v) OVER (PARTITION BY k ORDER BY n)",
    f"sum(f) OVER ({BY_ID} ROWS UNBOUNDED PRECEDING)", f"avg(f) OVER ({BY_ID}), avg(v) OVER ({BY_ID}) AS other",
    f"count(*) FILTER (WHERE v > 0) OVER ({BY_ID} ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING)",
    "max(v) OVER (ORDER BY n RANGE BETWEEN UNBOUNDED PRECEDING AND 2 FOLLOWING EXCLUDE GROUP)",
    "min(name) OVER (ORDER BY n RANGE BETWEEN UNBOUNDED PRECEDING AND 3 PRECEDING)",
    f"max(at) OVER ({BY_ID}), bool_and(v < 7) OVER ({BY_ID}), lead(v, 2) OVER ({BY_ID})",
    f"row_number() OVER ({MIXED})", "rank() OVER (ORDER BY n DESC)", "dense_rank() OVER (ORDER BY at)",
    "count(*) OVER (ORDER BY n GROUPS UNBOUNDED PRECEDING EXCLUDE GROUP), rank() OVER (ORDER BY n)",
    f"first_value(v) OVER ({MIXED}), last_value(v) OVER ({MIXED})",
    "lag(id) OVER (PARTITION BY k ORDER BY name, id), row_number() OVER (PARTITION BY k ORDER BY name, id)",
]
FIRST_ROWS = [
    "SELECT id, v FROM {} ORDER BY v NULLS FIRST, id DESC LIMIT 20 OFFSET 3",
    "SELECT DISTINCT ON (k) k, id FROM {} ORDER BY k, n DESC, id DESC",
    "SELECT DISTINCT ON (k) k, id FROM {} WHERE v > 0 ORDER BY k, name, id",
    *(f"""SELECT id, place, label FROM (SELECT *, {rank} OVER (PARTITION BY k ORDER BY n) AS place FROM {{}}) r
          JOIN labels USING (v) WHERE {bound}""" for rank, bound in (("rank()", "9 > place"),
                                                                     ("dense_rank()", "place IN (2, 5)"))),
    """SELECT * FROM (SELECT id, row_number() OVER w, lead(v, 2) OVER w, sum(v) OVER w FROM {}
       WINDOW w AS (PARTITION BY k ORDER BY n, id)) r WHERE row_number BETWEEN 2 AND 12""",
    "SELECT k, min(n), round(max(m), 2), count(DISTINCT v), max(n) FILTER (WHERE v = 1) FROM {} GROUP BY ROLLUP (k)",
    """SELECT k, percentile_cont(0.5) WITHIN GROUP (ORDER BY f), count(*), percentile_disc(0.3) WITHIN GROUP (
       ORDER BY name DESC) FILTER (WHERE v > 0) FROM {} GROUP BY ROLLUP (k)""",
    """SELECT percentile_cont(ARRAY[0, 0.37, 1]) WITHIN GROUP (ORDER BY id),
       percentile_cont(0.9) WITHIN GROUP (ORDER BY at - '2024-01-01') AS late FROM {}""",
    "SELECT n, percentile_disc(ARRAY[0, 0.5, 1]) WITHIN GROUP (ORDER BY v) FROM {} GROUP BY n",
    "SELECT k, max(n / v) FROM (SELECT DISTINCT k, n, v FROM {}) d WHERE v <> 0 GROUP BY k",
    "SELECT k, min(name), max(name) FROM (SELECT DISTINCT k, name FROM {}) d GROUP BY k",
]
QUERIES = [f"SELECT id, {calls} FROM t" for calls in WINDOWS] + [
    query.format(table) for query in FIRST_ROWS for table in ("t", "indexed")] + [
    """SELECT label, low FROM labels l, LATERAL (SELECT min(n) AS low, max(last) AS unread
       FROM (SELECT v, n, max(id) AS last FROM t GROUP BY v, n) g WHERE g.v = l.v) s""",
    "SELECT label, sum(t.v) OVER (PARTITION BY label ORDER BY id) FROM t JOIN labels USING (v)",
    f"SELECT id, label FROM (SELECT id, lag(v) OVER ({BY_ID}) AS v FROM t) w LEFT JOIN labels USING (v) WHERE id > 9",
]
LONG = "(SELECT string_agg(md5(g::text), '') FROM generate_series(1, 200) g)"


def changes(random, step):
    statements = []
    for _ in range(random.choice((1, 2, 6))):
        near, r = random.choice((0, 480, *random.sample(range(480), 4))), random.randrange(1009)
        row = f"id = (SELECT id FROM {{0}} ORDER BY abs(id - {near}), id LIMIT 1)"
        statements.append(random.choice((
            f"INSERT INTO {{0}} SELECT * FROM made({near}, {r}) WHERE NOT EXISTS (SELECT FROM {{0}} WHERE id = {near})",
            f"DELETE FROM {{0}} WHERE {row}", f"UPDATE {{0}} SET v = {r % 9}, f = f + 0.1 WHERE {row}",
            f"UPDATE {{0}} SET n = n + {r % 5 - 2}, at = at + interval '1 day' WHERE {row}",
            f"UPDATE {{0}} SET (k, n, m) = (SELECT k, n, m FROM made(0, {r})) WHERE {row}",
            "DELETE FROM {0} WHERE n = (SELECT min(n) FROM {0})")))
    if step % 10 == 4:
        statements.append(f"UPDATE {{0}} SET name = 'n{step}' || {LONG} WHERE id % 50 = 1")
    if step % 10 == 7:
        statements.append("UPDATE {0} SET name = left(name, 4)")
    return [statement.format(table) for statement in statements for table in ("t", "indexed")]


@pytest.fixture(scope="module")
def failures(cluster):
    trials = [Trial(f"m{number}", Case(query, query=query)) for number, query in enumerate(QUERIES)]
    random = Random(1)
    with Session(cluster) as session:
        session.run([SETUP.format(database=session.db.name)])
        run_trials(session, trials, [changes(random, step) for step in range(12)])
    return {trial.case.query: trial.failure for trial in trials}


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: " ".join(query.split())[7:80])
def test_model_follows_its_query(failures, query):
    assert not failures[query], f"{failures[query].kind}\n{failures[query].detail}"


def test_ties_keep_one_order_from_one_refresh_to_the_next(db):
    """Any order of them is right, but each row must have exactly one successor."""
    db.execute("CREATE TABLE t AS SELECT i AS id, i / 4 AS n FROM generate_series(1, 80) i")
    db.deploy("chain", "SELECT id, lag(id) OVER w, lead(id) OVER w FROM t WINDOW w AS (ORDER BY n)")
    for n in range(3, 18, 2):
        db.execute("INSERT INTO t VALUES (100 + %s, %s)", n, n)
        assert db.refresh("chain")["action"] == "INCREMENTAL"
        assert db.value("SELECT count(*) FROM chain a JOIN chain b ON (a.lead, a.id) = (b.id, b.lag)") == db.value(
            "SELECT count(*) - 1 FROM t")
