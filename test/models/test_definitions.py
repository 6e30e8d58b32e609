"""The table managed.models, the functions that write it, and what a definition then means."""
import json

import pytest

from harness.model_files import CREATE, EXPORT, HEADER_CASES
from harness.shop import ORDERS

INSERT = "INSERT INTO managed.models (name, query, physical_properties) VALUES (%s, %s, %s)"
SETTING = "SELECT settings ->> %s FROM managed.models"


def every_way(name="s.m", query="SELECT 1 AS a", lag="1 hour"):
    """The same definition through each door; the update needs a model s.old."""
    properties = json.dumps({"target_lag": lag})
    return [(CREATE, f"MODEL (name {name}, kind MANAGED, physical_properties (target_lag = '{lag}')); {query}"),
            ("SELECT managed.create_model(%s, %s, %s)", name, query, lag),
            (INSERT, name, query, properties),
            ("UPDATE managed.models SET (name, query, physical_properties) = (%s, %s, %s) WHERE name = 's.old'",
             name, query, properties)]


def test_every_way_of_defining_has_the_same_checks(db):
    db.define("s.old", "SELECT 1")
    mistakes = [
        *[({"query": query}, "42P17") for query in (
            "DELETE FROM t", "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d", "SELECT 1 INTO t",
            "SELECT * FROM (SELECT * FROM t FOR UPDATE) s", "EXPLAIN SELECT 1", "SELECT $1")],
        ({"query": "SELEC 1"}, "42601"), ({"query": "SELECT @x"}, "0A000"),
        *[({"lag": lag}, "22023") for lag in ("soon", "99 ms", "-1 day", "1000000 years", "infinity", "")],
        ({"name": "a.b.c.d"}, "42601"), ({"name": "x" * 64}, "42622"), ({"name": 's.""'}, "42602"),
        ({"name": "pg_catalog.m"}, "42939"), ({"name": "managed.status"}, "42939")]
    for mistake, sqlstate in mistakes:
        assert [db.error(*call).sqlstate for call in every_way(**mistake)] == [sqlstate] * 4, mistake
    assert db.error(*every_way(name="s.a--b")[1]).sqlstate == "42602"
    for call in every_way(query="SELECT 1; DROP TABLE managed.models"):
        assert "read-only SELECT" in str(db.error(*call))
    assert db.rows("SELECT name, query FROM managed.models") == [("s.old", "SELECT 1")]


def test_every_way_of_defining_gives_the_same_model(db):
    exports = set()
    for call in every_way(name="S.M"):
        db.execute("DELETE FROM managed.models")
        db.define("s.old", "SELECT 1")
        db.execute(*call)
        exports.add(db.value(EXPORT, "s.m"))
    assert len(exports) == 1


def test_properties_keep_their_place_and_spelling_through_updates(db):
    db.execute(CREATE, "MODEL (name s.m, kind MANAGED, physical_properties "
                       "(warehouse = big, target_lag = downstream, initialize = on_create)); SELECT 1")
    db.execute("""UPDATE managed.models SET physical_properties =
                  physical_properties - 'initialize' || '{"target_lag": "1 h", "Indexes": "a", "gone": null}'""")
    assert db.value("SELECT written_properties FROM managed.models") == [
        "warehouse = big", "target_lag = '1 h'", "indexes = ('a')"]
    for value in ('[]', '{"lag": "1 h", "target_lag": "2 h"}', '{"target_lag": "1 h", "a=b": 1}', '{}',
                  '{"target_lag": "1 h", "x": {"y": 1}}', '{"target_lag": "1 h", "indexes": ["a) WHERE (b"]}'):
        assert "s.m" in str(db.error("UPDATE managed.models SET physical_properties = %s", value))


def test_dropping(db):
    db.define("s.orders", "SELECT 1")
    assert 'meant "s.orders"' in str(db.error("SELECT managed.drop_model('s.order')"))
    assert 'meant "s.orders"' in str(db.error("SELECT managed.refresh('orders')"))
    db.execute("SELECT managed.drop_model('S.Orders'), managed.drop_model('s.orders', if_exists => true)")
    assert db.rows("TABLE managed.models") == [] and "skipping" in db.notices[-1]


def test_only_members_of_its_role_edit_a_model(db):
    ana, ben, outsider = db.create_role(), db.create_role(), db.create_role(member=False)
    db.connect(ana).define("s.old", "SELECT 1")
    as_ben = db.connect(ben)
    as_ben.define("s.bens", "SELECT 1")
    attempts = [*(call for call in every_way(name="s.old") if call[0] != INSERT),
                ("SELECT managed.drop_model('s.old')",), ("DELETE FROM managed.models WHERE name = 's.old'",),
                ("UPDATE managed.models SET role = current_user",), ("UPDATE managed.models SET role = %s", ana),
                ("INSERT INTO managed.models (name, kind, query, role) VALUES ('s.new', 'VIEW', 'SELECT 1', %s)", ana)]
    for call in attempts:
        error = as_ben.error(*call)
        assert error.sqlstate == "42501" and 'for model "s.' in error.diag.message_primary, call
    assert as_ben.error("TRUNCATE managed.models").sqlstate == "42501"
    assert db.connect(outsider).error(*every_way()[1]).sqlstate == "42501"

    db.execute(f"GRANT {ana} TO {ben}")
    as_ben.define("s.old", "SELECT 2")
    assert db.rows("SELECT role, query FROM managed.models WHERE name = 's.old'") == [(ana, "SELECT 2")]


def test_settings_are_pinned_when_the_query_changes(db):
    db.execute("SET TimeZone = 'Asia/Tokyo'")
    db.define("s.m", "SELECT 1 AS a")
    db.execute("SET TimeZone = 'America/Lima'")
    db.define("s.m", "select 1  as A; -- the same", target_lag="2 hours")
    db.execute(CREATE, db.value(EXPORT, "s.m"))
    assert db.value(SETTING, "TimeZone") == "Asia/Tokyo"
    db.define("s.m", "SELECT 2 AS a")
    assert db.value(SETTING, "TimeZone") == "America/Lima"
    db.execute("SET TimeZone = 'UTC'; UPDATE managed.models SET settings = NULL")
    assert db.value(SETTING, "TimeZone") == "UTC"
    assert '"role"' in str(db.error("""UPDATE managed.models SET settings = settings || '{"role": "postgres"}'"""))


def test_a_model_runs_in_its_pinned_settings(shop):
    shop.execute("SET search_path = mart, raw; SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'German';"
                 "SET standard_conforming_strings = off")
    query = r"SELECT id, placed_at::timestamptz::text || '\'' AS at, '01.02.2026'::date AS day FROM orders"
    assert shop.define("first", query, refresh_mode="AUTO") == "mart.first"
    shop.define("second", "SELECT * FROM first", refresh_mode="AUTO")
    other = shop.connect()
    other.apply()
    assert other.rows("SELECT DISTINCT at, day::text FROM mart.second") == [("01.01.2026 00:00:00 JST'", "2026-02-01")]


@pytest.mark.parametrize("options", [(), ("--column-inserts",)])
def test_a_dump_restores_definitions_as_they_were(db, cluster, options):
    role = db.create_role()
    author = db.connect(role)
    author.execute("SET search_path = mart; SET TimeZone = 'Asia/Tokyo'")
    author.execute(CREATE, "MODEL (name m, depends_on (other), start '2024'); SELECT 1 AS a -- one")
    dump = cluster.run("pg_dump", *options, database=db.name).stdout
    db.execute(f"DROP ROLE {role}")
    with cluster.create_database(extension=False) as copy:
        result = cluster.run("psql", "-Xq", "-v", "ON_ERROR_STOP=1", database=copy.name, input=dump)
        assert copy.rows("TABLE managed.models") == db.rows("TABLE managed.models") and "NOTICE" not in result.stderr
    cluster.drop_database(copy.name)


def test_the_example_in_sqlmeshs_manual_runs(db):
    db.execute("CREATE TABLE raw_events AS SELECT '2026-01-01'::text AS event_date, 7 AS event_payload")
    assert db.value(CREATE, """
        MODEL (name db.events, kind MANAGED,
               physical_properties (warehouse = datalake, target_lag = '2 minutes', data_retention_time_in_days = 2));
        SELECT event_date::DATE as event_date, event_payload::TEXT as payload FROM raw_events""") == "db.events"
    assert db.notices == []
    db.apply()
    assert db.rows("SELECT event_date::text, payload FROM db.events") == [("2026-01-01", "7")]


def test_defining_an_export_changes_no_plan(shop):
    for number, case in enumerate(case for case in HEADER_CASES if case["ok"]):
        name = shop.value(CREATE, case["text"])
        shop.execute("UPDATE managed.models SET name = %s WHERE name = %s", f"shop.m{number}", name)
    shop.execute(INSERT, "shop.row", "SELECT 'a\r\nb' AS a, 1 AS b -- note", '{"lag": "1 h", "indexes": ["b"]}')
    shop.apply()
    shop.execute("SET TimeZone = 'Asia/Tokyo'; SET search_path = raw")
    shop.execute("SELECT managed.create_model(managed.export_model(name)) FROM managed.models")
    assert shop.steps("plan()") == []


def test_comments_reach_the_view(shop):
    shop.execute(CREATE, "-- Orders.\nMODEL (name shop.v); SELECT id, -- the key\n amount FROM raw.orders")
    shop.apply()
    assert shop.rows("SELECT obj_description(v), col_description(v, 1), col_description(v, 2) "
                     "FROM to_regclass('shop.v') v") == [("Orders.", "the key", None)]


def test_declared_columns_decide_order_and_types(shop):
    shop.model("shop.m", ORDERS, header="columns (amount numeric(6, 1), id text, customer_id int)")
    shop.apply()
    shop.add_order()
    shop.assert_refresh("shop.m", "SELECT amount::numeric(6, 1), id::text, customer_id FROM raw.orders")
    for columns, name in (("id int, amount int", "customer_id"), ("id int, nope int", "nope"), ("id nope", "nope")):
        shop.model("shop.m", ORDERS, header=f"columns ({columns})")
        assert name in shop.error("SELECT managed.plan()").diag.message_primary


def test_models_are_found_wherever_a_query_names_them(shop):
    """The twin schema holds plain tables, so the server says what each query means."""
    shop.execute("CREATE SCHEMA a_twin; CREATE SCHEMA b_twin; CREATE TABLE a_twin.t AS SELECT id FROM raw.customers;"
                 "CREATE TABLE b_twin.t AS SELECT id FROM raw.orders; SET search_path = a_model")
    queries = [
        "SELECT a_model.t.id AS a, a_model.t.* FROM a_model.t UNION SELECT t.id, 0 FROM b_model.t",
        "SELECT a_model.t.id AS a, b_model.t.id AS b FROM a_model.t JOIN b_model.t ON a_model.t.id < b_model.t.id",
        "WITH t AS (SELECT id + 1 AS id FROM t), u AS (TABLE t) SELECT u.id FROM u JOIN a_model.t x USING (id)",
        "WITH RECURSIVE t AS (SELECT min(id) AS id FROM b_model.t UNION SELECT id + 1 FROM t WHERE id < 4) TABLE t",
        "SELECT n, (SELECT max(id) FROM b_model.t WHERE b_model.t.id < n) FROM t AS x (n) WHERE n IN (TABLE b_model.t)",
        "SELECT to_jsonb(t) AS j FROM ONLY t"]
    for number, query in enumerate(queries):
        shop.define(f"mart.m{number}", query, refresh_mode="AUTO")
    shop.define("a_model.t", "SELECT id FROM raw.customers")
    shop.model("b_model.t", "SELECT id FROM raw.orders", kind="VIEW")
    shop.execute("BEGIN READ ONLY; SELECT managed.plan(); COMMIT")
    shop.apply()
    shop.execute("SET search_path = a_twin")
    for number, query in enumerate(queries):
        shop.assert_equal(f"mart.m{number}", query.replace("_model", "_twin"))


def test_constants_survive_the_models_output_settings(shop):
    shop.execute("SET extra_float_digits = -10; SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Kolkata';"
                 "SET IntervalStyle = sql_standard")
    query = ("SELECT id, '0.1234567890123'::float8 AS f, '2026-02-01 10:00'::timestamptz AS t, "
             "'-1 day +2 hours'::interval AS i FROM raw.orders")
    shop.deploy("shop.m", query)
    shop.add_order()
    assert shop.value("SELECT action FROM managed.refresh('shop.m')") == "INCREMENTAL"
    assert shop.value(f"SELECT count(*) FROM shop.m JOIN ({query}) q USING (id, f, t, i)") == 21


def test_the_plan_refuses_what_no_table_can_hold(shop):
    shop.execute("CREATE TEMP TABLE scratch (a int)")
    for query, words in [
            ("SELECT id,\n  nope FROM raw.orders", 'line 2, column 3: column "nope"'),
            ("SELECT * FROM raw.nope", '"raw.nope" does not exist'),
            ("SELECT * FROM scratch", "temporary"),
            ("SELECT * FROM raw.orders, raw.customers", '"id" specified more than once'),
            ("SELECT 1 AS __mm_row", "reserved"), ("SELECT xmin FROM raw.orders", "reserved"),
            ("SELECT ROW(1, 2) AS r", "pseudo-type"), ("SELECT FROM raw.orders", "no columns")]:
        shop.define("shop.m", query)
        message = shop.error("SELECT managed.plan()").diag.message_primary
        assert message.startswith('model "shop.m"') and words in message


def test_a_literal_that_reads_the_clock_is_not_incremental(shop):
    shop.define("shop.clock", "SELECT id FROM raw.orders WHERE placed_at < 'today'", refresh_mode="AUTO")
    shop.define("shop.word", "SELECT id FROM raw.orders WHERE status <> 'today'", refresh_mode="AUTO")
    assert dict(shop.rows("SELECT model, refresh_mode FROM managed.plan()")) == {
        "shop.clock": "FULL", "shop.word": "INCREMENTAL"}


def test_layout_is_no_change_but_every_token_is(shop):
    shop.deploy("shop.m", "SELECT id, 'a b' AS \"T\", id*-1 AS n FROM raw.orders WHERE id != 2")
    shop.define("shop.m", "select ID , 'a b' as \"T\",\n id * - 1 as N, /* x */\nfrom RAW.orders where id<>2;")
    assert [change for _, change, _ in shop.steps("plan()")] == ["metadata"]
    shop.define("shop.m", "select ID , 'a b' as \"T\",\n id * - 1 as N,\nfrom RAW.orders /* x */ where id<>2;",
                target_lag="60 min")
    assert shop.steps("plan()") == []
    for old, new in (("'a b'", "'a  b'"), ("'a b'", "'A b'"), ('"T"', '"t"'), ("*-1", "*--\n1")):
        shop.define("shop.m", "SELECT id, 'a b' AS \"T\", id*-1 AS n FROM raw.orders WHERE id != 2".replace(old, new))
        assert shop.steps("plan()") == [("shop.m", "breaking", "build")]
