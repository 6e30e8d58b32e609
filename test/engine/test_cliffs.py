"""Shapes whose cost could grow far faster than their change, in work as the extension and the server count it."""
import pytest

from harness.work import work_of


def refresh_work(db, model, query, action="INCREMENTAL"):
    work = work_of(db, model)
    db.assert_equal(model, query)
    assert work.action == action, work.reason
    return work


def stage_rows(db):
    tables = db.column("SELECT oid::regclass::text FROM pg_class WHERE relname ~ '^stage_' AND relkind = 'r'")
    return sum(db.value(f"SELECT count(*) FROM {table}") for table in tables)


def entity_work(db, width, index, link):
    parts = [f"part{width}_{number}" for number in range(width)]
    for part in parts:
        db.execute(f"CREATE TABLE {part} AS SELECT g AS id, g AS v FROM generate_series(1, 500) g;"
                   f"CREATE {index} ON {part} (id); ANALYZE {part}")
    query = (f"SELECT {', '.join(f'{part}.v AS {part}' for part in parts)} FROM {parts[0]} "
             + " ".join(f"JOIN {part} ON {part}.id = {parts[link(n)]}.id" for n, part in enumerate(parts) if n))
    db.deploy(f"entities{width}", query)
    db.execute("".join(f"UPDATE {part} SET v = v + 1 WHERE id = 7;" for part in parts))
    return refresh_work(db, f"entities{width}", query)


@pytest.mark.parametrize("index, link", [("UNIQUE INDEX", lambda n: 0), ("INDEX", lambda n: n - 1)],
                         ids=["star", "chain with no keys"])
def test_a_row_changed_in_each_of_thirty_joined_tables(db, index, link):
    half, whole = (entity_work(db, width, index, link) for width in (15, 30))
    assert whole.rows < 4 * half.rows and whole.statements < 4 * half.statements
    assert whole.rows < 20000


@pytest.mark.parametrize("template", ["SELECT {}", "SELECT id FROM tickets WHERE minutes * 90 > greatest({})"])
def test_thirty_scalar_subqueries_that_all_change(db, template):
    db.execute("CREATE TABLE tickets AS SELECT g AS id, g % 30 AS queue, g % 50 AS minutes "
               "FROM generate_series(1, 1800) g; ANALYZE tickets")
    alias = " AS q{0}" if template == "SELECT {}" else ""
    query = template.format(", ".join(
        ("(SELECT sum(minutes) FROM tickets WHERE queue = {0})" + alias).format(n) for n in range(30)))
    db.deploy("dashboard", query)
    db.execute("UPDATE tickets SET minutes = minutes + 1 WHERE id <= 30")
    assert refresh_work(db, "dashboard", query).rows < 200000


def test_many_comparisons_with_values_that_all_move(db):
    db.execute("CREATE TABLE t AS SELECT g AS id, g % 12 AS k, g % 50 AS v FROM generate_series(1, 600) g")
    query = "SELECT id FROM t WHERE " + " AND ".join(f"v > (SELECT avg(v) FROM t WHERE k = {n})" for n in range(12))
    db.deploy("above", query)
    db.execute("UPDATE t SET v = v + 200 WHERE id <= 12")
    assert refresh_work(db, "above", query).rows < 200000


def test_a_load_that_touches_every_lookup_of_a_wide_join(db):
    lookups = range(1, 18)
    db.execute("CREATE TABLE visits AS SELECT g AS id, "
               + ", ".join(f"abs(hashint4(g + {n} * 100000) % 1000) AS key{n}" for n in lookups)
               + " FROM generate_series(1, 20000) g")
    for n in lookups:
        db.execute(f"CREATE TABLE lookup{n} AS SELECT g AS id, g % 10 AS band FROM generate_series(0, 999) g;"
                   f"ALTER TABLE lookup{n} ADD PRIMARY KEY (id); CREATE INDEX ON visits (key{n})")
    db.execute("ANALYZE")
    query = (f"SELECT l1.band, count(*) FROM visits v, {', '.join(f'lookup{n} l{n}' for n in lookups)} WHERE "
             + " AND ".join(f"l{n}.id = v.key{n} AND l{n}.band < 9" for n in lookups) + " GROUP BY 1")
    db.deploy("report", query)
    db.execute("DELETE FROM visits WHERE id % 1000 = 0;"
               + "".join(f"UPDATE lookup{n} SET band = 9 - band WHERE id = {n};" for n in lookups))
    assert refresh_work(db, "report", query).rows * 4 < work_of(db, "report", force_full=True).rows


@pytest.mark.parametrize("keyed, most", [([], 200000), (["couriers", "contracts"], 2000)], ids=["no keys", "keys"])
def test_nested_exists_removes_duplicates_at_each_level(db, keyed, most):
    db.execute("""
        CREATE TABLE shops AS SELECT g AS id, g % 10 AS town FROM generate_series(1, 2000) g;
        CREATE TABLE couriers AS SELECT g AS id, g % 10 AS town, g / 10 % 10 AS firm FROM generate_series(1, 4000) g;
        CREATE TABLE contracts AS SELECT g AS id, g % 10 AS firm, true AS open FROM generate_series(1, 20000) g;
        ALTER TABLE shops ADD PRIMARY KEY (id); CREATE INDEX ON shops (town); CREATE INDEX ON couriers (town);
        CREATE INDEX ON couriers (firm); CREATE INDEX ON contracts (firm); ANALYZE""")
    for table in keyed:
        db.execute(f"ALTER TABLE {table} ADD PRIMARY KEY (id)")
    query = """SELECT s.id FROM shops s WHERE EXISTS (SELECT FROM couriers c WHERE c.town = s.town
               AND EXISTS (SELECT FROM contracts k WHERE k.firm = c.firm AND k.open))"""
    db.deploy("served", query)
    db.execute("UPDATE contracts SET open = false WHERE id <= 200")
    assert refresh_work(db, "served", query).rows < most  # the join of all three has 16 million


@pytest.fixture
def sales(db):
    db.execute("""
        CREATE TABLE days AS SELECT g AS id, g / 7 AS week, g / 30 AS month FROM generate_series(0, 699) g;
        CREATE TABLE sales AS SELECT g AS id, g % 700 AS day, g % 9 AS amount FROM generate_series(1, 7000) g;
        CREATE TABLE returns AS SELECT id, day, amount FROM sales WHERE id % 3 = 0;
        ALTER TABLE days ADD PRIMARY KEY (id); ALTER TABLE sales ADD PRIMARY KEY (id);
        CREATE INDEX ON sales (day); CREATE INDEX ON returns (id); CREATE INDEX ON returns (day); ANALYZE""")
    return db


@pytest.mark.parametrize("call", ["sum(amount)", "count(DISTINCT amount)", "max(amount)"])
def test_a_rollup_joins_its_change_once(sales, call):
    query = f"""SELECT month, week, day, grouping(month, week, day), count(*), {call} AS value
                FROM sales JOIN days ON days.id = day GROUP BY ROLLUP (month, week, day)"""
    sales.deploy("levels", query)
    assert sum("days" in line for line in sales.column("SELECT managed.explain('levels')")
               if line.startswith("  from ")) <= (2 if "DISTINCT" in call else 1)
    for change in ("UPDATE sales SET amount = 20 WHERE id < 9", "DELETE FROM sales",
                   "INSERT INTO sales VALUES (1, 1, 1)"):
        sales.execute(change)
        sales.assert_refresh("levels", query)


NARROW = {
    "a filter on another table": """SELECT week, sum(s.amount), count(r.id)
        FROM sales s LEFT JOIN returns r USING (id) JOIN days d ON d.id = s.day WHERE week = 3 GROUP BY 1""",
    "an outer join that is inner": """SELECT s.day, count(*) FROM sales s LEFT JOIN returns r USING (id)
        JOIN days d ON d.id = r.day WHERE week = 3 GROUP BY 1""",
    "a full join": """SELECT s.day, count(r.id) FROM sales s FULL JOIN returns r USING (id)
        JOIN days d ON d.id = s.day WHERE s.day = 21 GROUP BY 1""",
    "a union that is joined": """SELECT week, sum(amount) FROM (TABLE sales UNION ALL TABLE returns) u
        JOIN days d ON d.id = u.day WHERE week = 3 GROUP BY 1""",
    "a union under an outer join": """SELECT d.id, sum(amount) FROM days d
        LEFT JOIN (TABLE sales UNION ALL TABLE returns) u ON u.day = d.id AND u.day < 25 WHERE week = 3 GROUP BY 1""",
    "no filter, but totals": """SELECT month, count(*), sum(amount) FROM days d LEFT JOIN sales s ON s.day = d.id
        GROUP BY 1""",
    "a filter on a group's key": "SELECT * FROM (SELECT id, sum(amount) FROM sales GROUP BY 1) g WHERE id < 30",
    "a filter on a partition's key": """SELECT sum(rank) FROM
        (SELECT day, rank() OVER (PARTITION BY day ORDER BY amount) FROM sales) w WHERE day = 21""",
    "a filter on the other side of a join": """SELECT s.day, g.sum FROM sales s
        JOIN (SELECT id, sum(amount) FROM sales GROUP BY 1) g USING (id) WHERE s.id BETWEEN 5 AND 30""",
    "a filter on the other side of an outer join": """SELECT r.day, g.sum FROM returns r
        LEFT JOIN (SELECT id, sum(amount) FROM sales GROUP BY 1) g USING (id) WHERE r.id IN (3, 21, 24)""",
    "a filter outside a subquery": """SELECT day FROM returns r WHERE id < 30
        AND NOT EXISTS (SELECT FROM (SELECT id, sum(amount) FROM sales GROUP BY 1) g WHERE g.id = r.id AND sum > 3)""",
}


@pytest.mark.parametrize("shape", NARROW)
def test_stages_hold_only_what_passes_the_filters_above_them(sales, shape):
    sales.deploy("narrow", NARROW[shape])
    assert stage_rows(sales) < 400
    sales.execute("UPDATE sales SET amount = amount + 1 WHERE id < 30; DELETE FROM returns WHERE id = 21;"
                  "UPDATE days SET week = 7 - week WHERE id IN (22, 30)")
    sales.assert_refresh("narrow", NARROW[shape])


def test_a_filter_that_tells_equal_keys_apart_stays_above_their_group(db):
    db.execute("CREATE TABLE t (k numeric); INSERT INTO t VALUES (1.0), (1.00)")
    db.deploy("spelt", "SELECT count FROM (SELECT k, count(*) FROM t GROUP BY k) g WHERE scale(k) = 1")
    assert db.column("TABLE spelt") in ([], [2])


@pytest.mark.parametrize("layer", [
    "SELECT id, round(p + p * 0.01, 2) AS p FROM s{}",
    "SELECT id, round(p + p * 0.01, 2) AS p FROM s{} UNION ALL SELECT id, p FROM prices",
], ids=["plain", "unions"])
def test_layers_that_each_use_the_last_twice(db, layer):
    db.execute("CREATE TABLE prices (id int PRIMARY KEY, p numeric); INSERT INTO prices VALUES (1, 10)")
    query = ("WITH s0 AS (TABLE prices), "
             + ", ".join(f"s{n + 1} AS MATERIALIZED ({layer.format(n)})" for n in range(30)) + " TABLE s30")
    db.deploy("compounded", query)
    assert sum(map(len, db.column("SELECT managed.explain('compounded')"))) < 2000000
    db.execute("UPDATE prices SET p = 20")
    db.assert_refresh("compounded", query)


@pytest.mark.parametrize("value", ["avg(j.price)", "count(*) / 20", "max(j.price) - 1"])
def test_an_aggregate_that_many_driving_rows_share_is_computed_once(db, value):
    db.execute("""CREATE TABLE items AS SELECT g AS id, nullif(g % 5, 4) AS category, g % 97 - 1 AS price
                  FROM generate_series(1, 1500) g;
                  ALTER TABLE items ADD PRIMARY KEY (id); CREATE INDEX ON items (category); ANALYZE items""")
    query = f"SELECT id FROM items i WHERE price > (SELECT {value} FROM items j WHERE j.category = i.category)"
    db.deploy("dear", query)
    db.execute("UPDATE items SET price = 500, category = 1 WHERE id = 2")
    assert refresh_work(db, "dear", query).rows < 30000  # each with each in two categories makes 180,000


def test_two_changes_are_not_joined_row_by_row(db):
    """The planner takes three equalities on a change, which has no statistics, to leave one row."""
    db.execute("""CREATE TABLE t AS SELECT g AS id, g AS a, g AS b, 0 AS v, 1 AS x, 1 AS y
                  FROM generate_series(1, 9000) g;
                  CREATE INDEX ON t (id); ANALYZE t""")
    query = """SELECT one.v, two.v AS w, three.v AS z
               FROM t one JOIN t two USING (id, a, b) JOIN t three USING (id, a, b)
               WHERE one.x = 1 AND one.y = 1 AND two.x = 1 AND two.y = 1"""
    db.deploy("thrice", query)
    db.execute("UPDATE t SET v = id WHERE id <= 500")
    assert refresh_work(db, "thrice", query).rows < 200000


@pytest.mark.parametrize("value", ["ARRAY[{}, 1]", "jsonb_build_object('k', {})", "int4send({})", "({})::text::citext"])
def test_long_values_are_found_without_a_hash_index(db, value):
    """A hash index takes the square of the number of rows that share a value to write."""
    db.execute("CREATE EXTENSION citext; CREATE TABLE t AS SELECT g AS id, g / 2 AS k FROM generate_series(1, 20000) g;"
               "CREATE INDEX ON t (k); ANALYZE t")
    parent = f"SELECT DISTINCT id, {value.format('k')} AS v FROM t"
    ranks = "SELECT id, dense_rank() OVER (PARTITION BY v ORDER BY id DESC) FROM parent"
    pairs = f"WITH s AS ({parent}) SELECT a.id, b.id AS other FROM s a JOIN s b USING (v)"
    for model, query in ("parent", parent), ("ranks", ranks), ("pairs", pairs):
        db.deploy(model, query)
    indexes = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'managed_data' ORDER BY 1"
    built = db.column(indexes)
    assert all("USING btree" in index for index in built)

    db.execute("UPDATE t SET k = k + 1 WHERE id % 2000 = 0")
    db.assert_refresh("parent", parent)
    assert refresh_work(db, "ranks", ranks).rows < 2000
    assert refresh_work(db, "pairs", pairs).rows < 2000
    db.refresh("pairs", force_full=True)
    assert db.column(indexes) == built


def test_a_lookup_that_many_changes_share_is_made_once(db):
    db.execute("""CREATE TABLE days AS SELECT g AS id, g / 7 AS week FROM generate_series(1, 100000) g;
                  ALTER TABLE days ADD PRIMARY KEY (id); CREATE TABLE sales (id int, day int); ANALYZE""")
    query = "SELECT s.id, d.week FROM sales s JOIN days d ON d.id = s.day"
    db.deploy("weekly", query)
    db.execute("INSERT INTO sales SELECT g, 500 + g % 3 FROM generate_series(1, 900) g")
    lookups = "SELECT idx_scan + seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'days'"
    with db.connection.transaction():
        before = db.value(lookups)
        assert db.refresh("weekly")["action"] == "INCREMENTAL"
        assert db.value(lookups) - before < 10
    db.assert_equal("weekly", query)


@pytest.mark.parametrize("kind, condition", [("int", "12 / a.k = 12"), ("numeric", "scale(a.k) = 0"),
                                             ("numeric", "a.k::text = '1'"), ("float8", "a.k::text <> '0'")])
def test_a_filter_stays_on_its_side_if_it_could_fail_or_tell_equal_values_apart(db, kind, condition):
    db.execute(f"""CREATE TABLE a (k {kind}); CREATE TABLE b (k {kind});
                   INSERT INTO a VALUES ('1'), (2); INSERT INTO b VALUES (0), (1.0)""")
    query = f"SELECT n FROM a LEFT JOIN (SELECT k, count(*) AS n FROM b GROUP BY 1) g USING (k) WHERE {condition}"
    db.deploy("m", query)
    db.execute("INSERT INTO b VALUES (0), (1.0)" + ("; INSERT INTO a VALUES ('-0')" if kind == "float8" else ""))
    db.assert_refresh("m", query)


def test_a_build_does_not_scan_a_table_for_each_row_of_a_small_stage(sales):
    sales.execute("CREATE TABLE hours AS SELECT g AS week, g / 60 AS year FROM generate_series(0, 20000) g;"
                  "ANALYZE")
    year = "(SELECT week, total FROM weekly JOIN hours USING (week) WHERE year = {})"
    query = f"""WITH weekly AS (SELECT day / 3 AS week, sum(amount) AS total FROM sales GROUP BY 1)
                SELECT a.total, b.total AS later
                FROM {year.format(1)} a JOIN {year.format(2)} b ON a.week = b.week - 53"""
    sales.deploy("growth", query)
    scans = "SELECT seq_scan FROM pg_stat_xact_user_tables WHERE relname = 'hours'"
    with sales.connection.transaction():
        sales.execute("SET LOCAL max_parallel_workers_per_gather = 0")
        before = sales.value(scans)
        assert sales.refresh("growth", force_full=True)["action"] == "FULL"
        assert sales.value(scans) - before == 2
    sales.assert_equal("growth", query)


@pytest.mark.parametrize("join", ["JOIN", "LEFT JOIN"])
def test_a_filter_is_not_carried_to_a_key_that_could_fail_sooner(db, join):
    db.execute("""CREATE TABLE kinds AS SELECT * FROM (VALUES (1, 'int'), (2, 'text')) v (id, kind);
                  CREATE TABLE facts AS SELECT * FROM (VALUES (1, '5'), (1, '1'), (2, 'hello')) v (id, value);
                  CREATE TABLE a AS SELECT generate_series(1, 5) AS k""")
    query = f"""SELECT k, n FROM a {join} (SELECT value::int AS k, count(*) AS n FROM facts JOIN kinds USING (id)
                WHERE kind = 'int' GROUP BY 1) s USING (k) WHERE a.k > 3"""
    db.deploy("m", query)
    db.execute("INSERT INTO facts VALUES (1, '5'), (2, 'bye')")
    db.assert_refresh("m", query)
