"""A small change to a large table costs a small refresh, in rows read as the server counts them."""
import itertools
from collections import Counter

import pytest

from harness import Cluster

MAX_ROWS_READ = 5000
DIMENSIONS = range(1, 7)

# The three large tables have 200,000 rows, and ten for each value of an indexed key.
SCHEMA = f"""
    CREATE TABLE customers AS SELECT i AS id, i % 2000 AS segment, 'c' || i AS name, i % 97 AS credit
        FROM generate_series(0, 19999) i;
    CREATE TABLE orders AS
        SELECT i AS id, i % 20000 AS customer, (ARRAY['new', 'paid', 'sent'])[1 + i % 3] AS status, i % 7 AS items,
               (i % 9973 / 100.0)::numeric(12,2) AS amount, i % 13 * 0.25::float8 AS kg,
               timestamptz '2000-01-01' + i * interval '144 minutes' AS placed, ARRAY[i % 5, i % 3] AS tags,
               CASE WHEN i % 4 = 0 THEN jsonb_build_object('gift', i % 3) END AS extras,
               {', '.join(f'(i + {n} * 777) % 20000 AS d{n}' for n in DIMENSIONS)}
        FROM generate_series(0, 199999) i;
    CREATE TABLE refunds AS SELECT i AS id, i % 20000 + 5000 AS customer, i % 11 AS items
        FROM generate_series(0, 199999) i;
    CREATE TABLE visits (id int, customer int, pages int) PARTITION BY RANGE (id);
    CREATE TABLE early_visits PARTITION OF visits FOR VALUES FROM (0) TO (100000);
    CREATE TABLE late_visits PARTITION OF visits DEFAULT;
    INSERT INTO visits SELECT i, i % 20000, i % 9 FROM generate_series(0, 199999) i;
    CREATE VIEW paid AS SELECT id, customer, amount FROM orders WHERE status = 'paid';
    CREATE INDEX ON customers (segment);
    CREATE INDEX ON orders (placed);
"""
SCHEMA += "".join(f"ALTER TABLE {table} ADD PRIMARY KEY (id); CREATE INDEX ON {table} (customer);"
                  for table in ("orders", "refunds", "visits"))
SCHEMA += "ALTER TABLE customers ADD PRIMARY KEY (id);"
SCHEMA += "".join(f"""
    CREATE TABLE dim{n} AS SELECT i AS id, i % 50 AS label FROM generate_series(0, 18999) i;
    ALTER TABLE dim{n} ADD PRIMARY KEY (id);
    CREATE INDEX ON orders (d{n});""" for n in DIMENSIONS)

# About twenty rows for any one query, and other rows for each n.
CHANGES = """
    INSERT INTO orders SELECT 200000 + 10 * {n} + i, 4000 + 3000 * i + {n}, 'paid', 9, 5000 + {n}, 0.5,
        timestamptz '2010-01-01' + {n} * interval '1 day', '{{1,1}}', '{{"gift": 1}}', i, i, i, i, i, 19500
        FROM generate_series(1, 3) i;
    UPDATE orders SET amount = amount + 1, items = items + 1, kg = kg + 1, tags = '{{7}}', extras = '{{"a": 1}}'
        WHERE id IN (1000 + {n}, 46000 + {n}, 131000 + {n}, 199000 + {n});
    UPDATE orders SET customer = customer + 300, status = 'sent', d2 = NULL WHERE id IN (7000 + {n}, 88000 + {n});
    DELETE FROM orders WHERE id IN (2000 + {n}, 155000 + {n}, 175000 + {n});
    INSERT INTO customers VALUES (21000 + {n}, {n}, 'newcomer', 3);
    UPDATE customers SET name = name || '!', credit = credit + 20, segment = segment + 1 WHERE id = 6000 + {n};
    DELETE FROM customers WHERE id = 9000 + {n};
    INSERT INTO refunds VALUES (200000 + {n}, 100 + {n}, 1);
    UPDATE refunds SET items = items + 1 WHERE id = 3000 + {n};
    DELETE FROM refunds WHERE id = 4000 + {n};
    UPDATE dim1 SET label = label + 1 WHERE id = 500 + {n};
    DELETE FROM dim4 WHERE id = 700 + {n};
    INSERT INTO dim6 VALUES (19000 + {n}, 0);
    INSERT INTO late_visits SELECT 200000 + 10 * {n} + i, 50 * i, 1 FROM generate_series(0, 9) i;
    UPDATE visits SET id = id + 300000, pages = 20 WHERE id BETWEEN 10 * {n} AND 10 * {n} + 9;
"""

TOTALS = "SELECT customer, sum(amount) AS total FROM orders GROUP BY customer"
OF_CUSTOMER = "FROM orders o WHERE o.customer = c.id"

QUERIES = {
    "filter": "SELECT id, amount * 2 AS doubled FROM orders WHERE status <> 'new'",
    "no key": "SELECT customer, items FROM orders",
    "inner join": "SELECT o.id, o.amount, c.name FROM orders o JOIN customers c ON c.id = o.customer",
    "self-join": "SELECT a.id, b.amount FROM orders a JOIN orders b ON b.customer = a.customer AND b.id = a.id + 20000",
    "left join": "SELECT o.id, o.amount, c.name FROM orders o LEFT JOIN customers c ON c.id = o.customer",
    "right join": "SELECT c.name, r.items FROM refunds r RIGHT JOIN customers c ON c.id = r.customer",
    "full join": "SELECT c.name, r.id, r.items FROM customers c FULL JOIN refunds r ON r.customer = c.id",
    "six dimensions": f"""SELECT o.id, o.amount, {', '.join(f'dim{n}.label AS label{n}' for n in DIMENSIONS)}
        FROM orders o {' '.join(f'LEFT JOIN dim{n} ON dim{n}.id = o.d{n}' for n in DIMENSIONS)}""",
    "left joins onto aggregates": f"""
        WITH sold AS ({TOTALS}), returned AS (SELECT customer, sum(items) AS items FROM refunds GROUP BY customer)
        SELECT c.name, s.total, r.items
        FROM customers c LEFT JOIN sold s ON s.customer = c.id LEFT JOIN returned r ON r.customer = c.id""",
    "left join under an aggregate": """SELECT c.id, count(o.id), sum(o.amount)
        FROM customers c LEFT JOIN orders o ON o.customer = c.id GROUP BY c.id""",
    "join with an inequality": """SELECT c.name, o.id
        FROM customers c LEFT JOIN orders o ON o.customer = c.id AND o.amount > c.credit""",
    "join on a range": """SELECT c.name, d.label
        FROM customers c LEFT JOIN dim1 d ON d.id BETWEEN c.id - 1 AND c.id + 1""",
    "join on a range of time": """SELECT a.id, b.amount FROM orders a
        LEFT JOIN orders b ON b.placed > a.placed - interval '3 hours' AND b.placed < a.placed + interval '1 min'""",
    "running totals": """SELECT customer, count(*), sum(amount), avg(items), min(amount), max(amount)
        FROM orders GROUP BY customer""",
    "other aggregates": """SELECT customer, sum(kg), stddev(items), string_agg(status, ',' ORDER BY id),
        percentile_disc(0.5) WITHIN GROUP (ORDER BY amount) FROM orders GROUP BY customer""",
    "filter and having": """SELECT customer, sum(amount) FILTER (WHERE status = 'paid') / count(*) AS share
        FROM orders GROUP BY customer HAVING sum(items) > 20""",
    "distinct aggregates": """SELECT customer, count(DISTINCT status), sum(DISTINCT items)
        FROM orders GROUP BY customer""",
    "aggregate over a join": """SELECT c.segment, sum(o.amount), max(o.items)
        FROM orders o JOIN customers c ON c.id = o.customer GROUP BY c.segment""",
    "grouped by day": """SELECT date_trunc('day', placed) AS day, sum(kg), array_agg(id ORDER BY id)
        FROM orders GROUP BY 1""",
    "no group by": "SELECT count(*), sum(amount), avg(items) FROM orders",
    "grouping sets": "SELECT customer, status, sum(amount) FROM orders GROUP BY GROUPING SETS (customer, status)",
    "rollup": "SELECT status, customer, count(*), sum(amount) FROM orders GROUP BY ROLLUP (status, customer)",
    "cube": "SELECT status, items, grouping(status, items), avg(amount) FROM orders GROUP BY CUBE (status, items)",
    "distinct": "SELECT DISTINCT customer, status FROM orders",
    "distinct on": "SELECT DISTINCT ON (customer) customer, id, amount FROM orders ORDER BY customer, amount DESC, id",
    "windows": """SELECT id, rank() OVER w, sum(amount) OVER w, lag(items) OVER w
        FROM orders WINDOW w AS (PARTITION BY customer ORDER BY placed, id)""",
    "best of each": """SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY customer ORDER BY amount DESC, id)
        FROM orders) ranked WHERE row_number <= 2""",
    "top ten": f"{TOTALS} ORDER BY total DESC, customer LIMIT 10",
    "top ten by name": """SELECT 'c' || customer AS name, sum(amount) FROM orders
        GROUP BY 1 ORDER BY 1 DESC LIMIT 10 OFFSET 5""",
    "top ten with names for ties": """SELECT c.name, count(*) / 20 AS n
        FROM orders o JOIN customers c ON c.id = o.customer GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10""",
    **{operator.lower(): f"SELECT customer, items FROM orders {operator} SELECT customer, items FROM refunds"
       for operator in ("UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL")},
    "exists": f"SELECT name FROM customers c WHERE EXISTS (SELECT {OF_CUSTOMER} AND o.amount > 95)",
    "not exists": "SELECT id, amount FROM orders o WHERE NOT EXISTS (SELECT FROM refunds WHERE customer = o.customer)",
    "exists under or": f"SELECT name FROM customers c WHERE credit = 1 OR EXISTS (SELECT {OF_CUSTOMER} AND items > 6)",
    "in": "SELECT id, amount FROM orders WHERE customer IN (SELECT id FROM customers WHERE credit > 50)",
    "not in": "SELECT name FROM customers WHERE id NOT IN (SELECT customer FROM refunds)",
    "not in, of pairs": """SELECT id FROM orders
        WHERE (customer, items) NOT IN (SELECT customer, items FROM refunds)""",
    "in over an aggregate": f"""SELECT name FROM customers
        WHERE id IN (SELECT customer FROM ({TOTALS}) t WHERE total > 600)""",
    "correlated scalar": f"SELECT name, (SELECT max(amount) {OF_CUSTOMER}) FROM customers c",
    "correlated filter": """SELECT id FROM orders o
        WHERE amount > (SELECT avg(amount) FROM orders WHERE customer = o.customer)""",
    "uncorrelated scalar": "SELECT id, amount FROM orders WHERE items * 20 > (SELECT max(label) FROM dim2)",
    "uncorrelated scalar that keeps its value": """SELECT id, amount FROM orders
        WHERE items < (SELECT round(avg(items)) FROM refunds)""",
    "lateral": f"""SELECT c.name, last.amount
        FROM customers c LEFT JOIN LATERAL (SELECT amount {OF_CUSTOMER} ORDER BY id DESC LIMIT 2) last ON true""",
    "join onto a lateral": f"""SELECT c.name, d.label
        FROM customers c LEFT JOIN LATERAL (SELECT d1 {OF_CUSTOMER} ORDER BY id DESC LIMIT 1) last ON true
        LEFT JOIN dim1 d ON d.id = last.d1""",
    "join onto a limit within a subquery": f"""SELECT c.name, (SELECT sum(label)
        FROM (SELECT d1 {OF_CUSTOMER} ORDER BY id LIMIT 3) first JOIN dim1 d ON d.id = first.d1) FROM customers c""",
    "subquery in a join condition": f"""SELECT c.name, last.amount
        FROM customers c LEFT JOIN orders last ON last.id = (SELECT max(id) {OF_CUSTOMER})""",
    "unnest": "SELECT id, tag FROM orders, unnest(tags) tag WHERE status = 'paid'",
    "jsonb set function": "SELECT id, key, value FROM orders, jsonb_each(extras)",
    "join through an implicit cast": f"""SELECT t.total, r.items FROM ({TOTALS}) t
        JOIN (SELECT customer::numeric, sum(items) AS items FROM refunds GROUP BY 1) r ON r.customer = t.customer""",
    "cte read twice": f"""WITH t AS ({TOTALS})
        SELECT a.customer, a.total - b.total AS lead FROM t a JOIN t b ON b.customer = a.customer + 1""",
    "view": "SELECT c.name, sum(p.amount) FROM paid p JOIN customers c ON c.id = p.customer GROUP BY c.name",
    "partitions": "SELECT customer, sum(pages), array_agg(id ORDER BY id) FROM visits GROUP BY customer",
    "huge groups": "SELECT status, count(*), sum(amount), avg(amount) FROM orders GROUP BY status",
    "huge spreads": "SELECT status, stddev(amount), var_pop(items) FROM orders GROUP BY ROLLUP (status)",
    "huge truths": "SELECT status, bool_or(items >= 0), bool_and(items < 0), every(kg < 99) FROM orders GROUP BY 1",
    "huge distinct": "SELECT DISTINCT status FROM orders",
    "huge count distinct, at mixed scales": """SELECT status, count(DISTINCT round(id % 5, items))
        FROM orders GROUP BY status""",
    "huge count distinct": "SELECT status, count(DISTINCT customer) FROM orders GROUP BY status",
}

# The view leaves out what index-only scans read.
ROWS_READ = """
    SELECT relid::regclass::text, seq_tup_read + greatest(idx_tup_fetch, entries, 0)::bigint
    FROM pg_stat_xact_all_tables
    LEFT JOIN (SELECT indrelid, sum(pg_stat_get_xact_tuples_returned(indexrelid)) AS entries
               FROM pg_index GROUP BY indrelid) i ON indrelid = relid
"""

numbers = itertools.count(1)


@pytest.fixture(scope="module")
def loaded(installation):
    # What a parallel worker reads is not counted for its leader.
    settings = {"autovacuum": "off", "max_parallel_workers_per_gather": 0, "shared_buffers": "512MB"}
    with Cluster(installation, settings=settings) as cluster, cluster.create_database() as db:
        db.execute("SET work_mem = '128MB'; SET jit = off")  # for loading and checking only
        db.execute(SCHEMA)
        db.execute("VACUUM ANALYZE")
        yield db


def counted_refresh(db, model):
    """The action, and the rows read from each table, by a session that has nothing cached."""
    with db.connect() as session, session.connection.transaction():
        _, first, second = (Counter(dict(session.rows(ROWS_READ))) for _ in range(3))
        action = session.refresh(model)["action"]
        last = Counter(dict(session.rows(ROWS_READ)))
    return action, (last - second) - (second - first)  # less what counting itself reads


def assert_proportional(db, query):
    number = next(numbers)
    model = f"m{number}"
    db.define(model, query)
    try:
        db.apply()
        db.execute(CHANGES.format(n=number))
        action, read = counted_refresh(db, model)
        db.assert_equal(model, query)
    finally:
        db.execute("SELECT managed.drop_model(%s)", model)
    assert action == "INCREMENTAL"
    assert 0 < sum(read.values()) < MAX_ROWS_READ, read.most_common(4)


@pytest.mark.parametrize("construct", QUERIES)
def test_refresh_reads_few_rows(loaded, construct):
    assert_proportional(loaded, QUERIES[construct])


def test_so_does_a_model_over_a_model(loaded):
    loaded.deploy("totals", TOTALS)
    assert_proportional(loaded, "SELECT c.name, t.total FROM customers c LEFT JOIN totals t ON t.customer = c.id")


def test_a_full_refresh_is_over_the_limit(loaded):
    loaded.deploy("in_full", TOTALS, refresh_mode="FULL")
    loaded.execute(CHANGES.format(n=next(numbers)))
    action, read = counted_refresh(loaded, "in_full")
    assert action == "FULL" and read["orders"] > 190000
