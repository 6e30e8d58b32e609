"""Order over huge groups, and recursion: about twenty changed rows of 50,000 cost a small refresh."""
import itertools
import os

import pytest

from engine.test_proportional import MAX_ROWS_READ, counted_refresh
from harness import Cluster

ROWS = int(os.environ.get("ROWS", 50000))  # to see that more rows cost the same

# Each sale is also a node: of a tree by parent, and of a graph full of cycles by parent and link.
SCHEMA = f"""
    CREATE TABLE sales AS
        SELECT i AS id, (ARRAY['new', 'paid', 'sent', NULL])[1 + i % 4] AS status, i % 50 AS shop, i % 7 AS items,
               (i * 7919::bigint % 99991 / 100.0)::numeric(12,2) AS amount, i % 13 * 0.1::float8 AS kg,
               timestamptz '2020-01-01' + i * interval '10 minutes' AS placed,
               nullif((i + 3) / 5, 0) AS parent, 1 + i * 7919::bigint % {ROWS} AS link
        FROM generate_series(1, {ROWS}) i;
    ALTER TABLE sales ADD PRIMARY KEY (id);
    CREATE TABLE shops AS SELECT i AS id, 'region ' || i % 3 AS region FROM generate_series(0, 49) i;
    ALTER TABLE shops ADD PRIMARY KEY (id)"""

APPEND = """INSERT INTO sales SELECT id + i, status, i, 3, 400 + 90 * i, 1, placed + i * interval '10 min', id - 999, 7
    FROM (SELECT * FROM sales ORDER BY id DESC LIMIT 1) last, generate_series(1, 4) i;"""
AT_THE_END = APPEND + f"""
    UPDATE sales SET amount = amount + 1, kg = kg + 1 WHERE id IN (SELECT id FROM sales WHERE id % 9 = 0
                                                                   ORDER BY id DESC LIMIT 10);
    DELETE FROM sales WHERE id IN (SELECT id FROM sales WHERE id % 9 = 1 ORDER BY id DESC LIMIT 5);
    UPDATE sales SET shop = (shop + 1) % 50 WHERE id = {ROWS // 2}"""
SCATTERED = APPEND + f"""
    UPDATE sales SET amount = 1000 - amount, items = 6 - items, parent = parent + 1
        WHERE id IN (SELECT {ROWS // 4} + i * {ROWS // 13} + {{n}} FROM generate_series(1, 9) i);
    DELETE FROM sales WHERE id IN ({ROWS // 3} + {{n}}, {ROWS // 2} + {{n}});
    DELETE FROM sales WHERE id IN (SELECT DISTINCT ON (status) id FROM sales ORDER BY status, amount DESC, id);
    DELETE FROM sales WHERE id = (SELECT id FROM sales WHERE id > 9999 ORDER BY amount LIMIT 1)"""
OVERTAKING = f"UPDATE sales SET amount = amount + 0.02 WHERE id % {ROWS // 10} = 77"

JOINED = "sales s JOIN shops ON shops.id = s.shop"
MEDIAN = "percentile_cont(0.5) WITHIN GROUP (ORDER BY amount)"
TREE = """WITH RECURSIVE tree AS (SELECT id, 0 AS depth, ARRAY[id] AS path, 1 AS n FROM sales WHERE parent IS NULL
    UNION ALL SELECT s.id, depth + 1, path || s.id, n * (1 + shop % 2) FROM tree JOIN sales s ON s.parent = tree.id)"""

CASES = {
    "limit": (SCATTERED, "SELECT id, amount FROM sales ORDER BY amount DESC, id LIMIT 10"),
    "limit along the primary key": (SCATTERED, "SELECT id, amount FROM sales ORDER BY id DESC LIMIT 10"),
    "top three of each": (SCATTERED, """SELECT * FROM (SELECT id, row_number() OVER (
        PARTITION BY status ORDER BY amount DESC, id) AS place FROM sales) r WHERE place <= 3"""),
    "top ranks, joined afterwards": (SCATTERED, """SELECT r.id, place, region FROM (SELECT id, shop, dense_rank() OVER (
        ORDER BY amount DESC) AS place FROM sales) r JOIN shops ON shops.id = shop WHERE place < 5"""),
    "distinct on": (SCATTERED, "SELECT DISTINCT ON (status) status, id FROM sales ORDER BY status, amount DESC, id"),
    "distinct on, over a join": (SCATTERED, f"""SELECT DISTINCT ON (region) region, s.id FROM {JOINED}
        ORDER BY region, amount * items DESC, s.id"""),
    "the best of each, by subqueries": (SCATTERED, """SELECT p.id, best.id AS sale,
        (SELECT min(amount) FROM sales WHERE shop = p.id) FROM shops p,
        LATERAL (SELECT id FROM sales WHERE shop = p.id ORDER BY amount DESC, id LIMIT 2) best"""),
    "extremes that leave": (SCATTERED, """SELECT status, count(*), min(amount), max(amount) FROM sales
        GROUP BY ROLLUP (status)"""),
    "extremes over a join": (SCATTERED, f"SELECT region, max(amount), sum(items) FROM {JOINED} GROUP BY region"),
    "lag, lead and a moving frame": (SCATTERED, """SELECT id, amount - lag(amount) OVER w AS up, lead(items, 2) OVER w,
        avg(amount) OVER (w ROWS 6 PRECEDING) FROM sales WINDOW w AS (PARTITION BY status ORDER BY items, id DESC)"""),
    "a moving range of time": (SCATTERED, """SELECT id, sum(amount) OVER (ORDER BY placed RANGE '3 hours' PRECEDING)
        FROM sales"""),
    "running totals": (AT_THE_END, """SELECT id, shop, sum(amount) OVER w, avg(kg) OVER w, row_number() OVER w
        FROM sales WINDOW w AS (ORDER BY placed, id)"""),
    "ranks that change in the middle": (OVERTAKING, "SELECT id, rank() OVER (ORDER BY amount) FROM sales"),
    "median": (SCATTERED, f"SELECT {MEDIAN} FROM sales"),
    "percentiles": (SCATTERED, f"""SELECT status, count(*), {MEDIAN},
        percentile_disc(ARRAY[0.1, 0.99]) WITHIN GROUP (ORDER BY items) FROM sales GROUP BY status"""),
    "a tree with paths": (SCATTERED, f"{TREE} TABLE tree"),
    "a bill of materials": (SCATTERED, f"{TREE} SELECT path[2], depth, sum(n) FROM tree GROUP BY 1, 2"),
    "reachability": (SCATTERED, """WITH RECURSIVE edges AS (SELECT parent AS a, id AS b FROM sales UNION ALL
        SELECT id, link::int FROM sales), r(id) AS (SELECT 1 UNION SELECT b FROM r JOIN edges ON a = r.id)
        SELECT count(*), sum(id) FROM r"""),
}

numbers = itertools.count(1)


@pytest.fixture(scope="module")
def loaded(installation):
    settings = {"autovacuum": "off", "max_parallel_workers_per_gather": 0, "shared_buffers": "256MB"}
    with Cluster(installation, settings=settings) as cluster, cluster.create_database() as db:
        db.execute("SET work_mem = '128MB'; SET jit = off")  # for loading and checking only
        db.execute(SCHEMA)
        db.execute("VACUUM ANALYZE")
        yield db


@pytest.mark.parametrize("case", CASES)
def test_refresh_reads_few_rows(loaded, case):
    """With the indexes that explain names, and no others."""
    changes, query = CASES[case]
    number = next(numbers)
    model = f"m{number}"
    loaded.deploy(model, query)
    try:
        for line in loaded.column("SELECT managed.explain(%s)", model):
            if line.startswith("CREATE INDEX"):
                loaded.execute(line)
        loaded.execute(changes.format(n=number))
        action, read = counted_refresh(loaded, model)
        loaded.assert_equal(model, query)
    finally:
        loaded.execute("SELECT managed.drop_model(%s)", model)
        loaded.apply()
        for index in loaded.column("SELECT indexname FROM pg_indexes WHERE indexname ~ '^(sales|shops).*idx'"):
            loaded.execute(f"DROP INDEX {index}")
    print(case, sum(read.values()))
    assert action == "INCREMENTAL"
    assert 0 < sum(read.values()) < MAX_ROWS_READ, read.most_common(4)


def test_ranks_that_are_cut_off_after_a_join_are_not_stored(db):
    db.execute("""CREATE TABLE players AS SELECT i AS id, 'p' || i AS name FROM generate_series(1, 2000) i;
                  CREATE TABLE scores AS SELECT i AS player, i AS points FROM generate_series(1, 2000) i""")
    query = """SELECT place, name FROM (SELECT player, rank() OVER (ORDER BY sum(points) DESC) AS place
               FROM scores GROUP BY player) r JOIN players ON id = player WHERE place <= 10"""
    db.deploy("podium", query)
    db.execute("INSERT INTO scores VALUES (1, 1000000)")
    written = "SELECT sum(n_tup_ins + n_tup_upd + n_tup_del) FROM pg_stat_xact_user_tables"
    with db.connection.transaction():
        before = db.value(written)
        db.assert_refresh("podium", query)
        assert db.value(written) - before < 100


def test_small_groups_get_no_copy_and_statistics_rebuild_nothing(db):
    db.execute("CREATE TABLE t AS SELECT i AS id, i % 1000 AS k FROM generate_series(1, 5000) i; ANALYZE t")
    query = "SELECT k, percentile_disc(0.5) WITHIN GROUP (ORDER BY id) FROM t GROUP BY k"
    db.deploy("medians", query)
    db.execute("UPDATE t SET k = 0 WHERE id > 4500; ANALYZE t")
    db.assert_refresh("medians", query)
    assert sum(line.startswith("Stage") for line in db.column("SELECT managed.explain('medians')")) == 1


@pytest.mark.parametrize("query", [
    "SELECT k, percentile_disc(0.5) WITHIN GROUP (ORDER BY id) FROM t GROUP BY k",
    "SELECT id, lag(id) OVER (PARTITION BY k ORDER BY id) FROM t",
    "SELECT DISTINCT ON (k) k, id FROM t ORDER BY k, id % 97, id"])
def test_small_groups_that_grow_large_are_stored_in_order_once(db, query):
    db.execute("CREATE TABLE t AS SELECT i AS id, i % 1000 AS k FROM generate_series(1, 3000) i; ANALYZE t")
    db.deploy("m", query)
    db.execute("INSERT INTO t SELECT i, 0 FROM generate_series(3001, 9000) i; ANALYZE t")
    db.assert_refresh("m", query, "REINITIALIZE")
    assert db.value("SELECT count(*) FROM managed.refresh_history h WHERE h::text ~ 'groups have grown large'") == 1
    db.execute("DELETE FROM t WHERE id = 5000; ANALYZE t")
    action, read = counted_refresh(db, "m")
    db.assert_equal("m", query)
    assert action == "INCREMENTAL" and sum(read.values()) < MAX_ROWS_READ
