"""health() is never green while a model is broken, and stats only rises."""
import pytest

from harness import wait_until
from harness.worker import problems

TOTAL = "SELECT sum(amount) AS total, count(*) AS n FROM orders"
COUNTERS = "refreshes, full_refreshes, failures, refresh_seconds, rows_inserted, rows_deleted"


@pytest.fixture(autouse=True)
def shop(db):
    db.execute("CREATE TABLE orders (id int, amount int); INSERT INTO orders VALUES (1, 1)")
    db.deploy("shop.total", TOTAL)
    assert list(problems(db)) == ["preload"]


@pytest.mark.parametrize("damage, fault", [
    ("DROP VIEW shop.total", "is missing"),
    ("ALTER VIEW shop.total RENAME TO other", "is missing"),
    ("DROP VIEW shop.total; CREATE VIEW shop.total AS SELECT 1", "is missing"),
    ("ALTER VIEW shop.total RENAME total TO other", "no longer shows"),
    ("CREATE OR REPLACE VIEW shop.total AS " + TOTAL, "no longer shows"),
    ("CREATE OR REPLACE VIEW shop.total AS SELECT n AS total, total AS n FROM {table}", "no longer shows"),
    ("CREATE OR REPLACE VIEW shop.total AS SELECT total, n FROM {table} WHERE n > 5", "no longer shows"),
])
def test_a_damaged_view_is_reported_and_the_hint_mends_it(db, damage, fault):
    db.execute(damage.format(table=db.value("SELECT physical_table FROM managed.status")))
    assert f"shop.total in prod {fault}" in problems(db)["views"]
    db.execute("DROP VIEW IF EXISTS shop.total")
    db.apply()
    assert "views" not in problems(db)
    db.assert_equal("shop.total", TOTAL)


def test_the_views_that_deployments_make_all_pass(db):
    for header in ("name shop.shown, kind VIEW", "name shop.granted, kind FULL, grants ('select' = ['public'])",
                   "name shop.later, kind MANAGED, physical_properties (target_lag = '1 hour',"
                   " initialize = 'ON_SCHEDULE')"):
        db.execute("SELECT managed.create_model(%s)", f"MODEL ({header}); SELECT total FROM shop.total")
    for environment in "dev", "prod", "other":
        db.apply(environment)
        assert list(problems(db)) == ["preload"]
    assert "require_prod_reader" in db.value("SELECT pg_get_viewdef('shop__other.granted')")


@pytest.mark.parametrize("migration, cause", [
    ("ALTER TABLE orders DROP COLUMN amount", '"amount" does not exist'),
    ("ALTER TABLE orders RENAME TO gone", '"orders" does not exist'),
    ("ALTER TABLE orders ALTER amount TYPE text", "sum(text) does not exist"),
    ("ALTER TABLE orders ADD note text, ALTER amount TYPE bigint", None),
])
def test_a_migration_can_be_tried(db, migration, cause):
    db.execute(f"BEGIN; {migration}")
    found = problems(db).get("sources")
    assert found is None if cause is None else "shop.total" in found and cause in found
    db.execute("ROLLBACK")
    assert "sources" not in problems(db)


def test_a_migration_that_breaks_only_a_child_names_the_child(db):
    db.define("ids", "SELECT id FROM orders")
    db.deploy("next_ids", "SELECT id + 1 AS id FROM ids")
    db.execute("ALTER TABLE orders ALTER id TYPE text")
    assert problems(db)["sources"].startswith("public.next_ids in prod")


@pytest.mark.parametrize("right", ["SELECT ON orders", "EXECUTE ON FUNCTION twice"])
def test_a_lost_right_is_reported_and_its_error_kept_from_other_roles(db, right):
    role = db.create_role()
    db.execute(f"""CREATE FUNCTION twice(int) RETURNS int IMMUTABLE RETURN $1 * 2;
                   REVOKE ALL ON FUNCTION twice FROM PUBLIC; GRANT ALL ON FUNCTION twice TO {role};
                   GRANT ALL ON orders TO {role}; CREATE SCHEMA own AUTHORIZATION {role}""")
    db.connect(role).deploy("own.m", "SELECT twice(amount) FROM orders")
    db.execute(f"REVOKE {right} FROM {role}")
    assert "own.m in prod cannot be refreshed: permission denied" in problems(db)["sources"]
    assert "shown only to members" in problems(db.connect(db.create_role()))["sources"]


def test_health_neither_waits_for_a_lock_nor_keeps_one(db):
    db.connect().execute("BEGIN; LOCK shop.total, orders")
    assert list(problems(db)) == ["preload"]
    db.execute("CREATE TABLE other (v int)")
    db.deploy("shop.other", "TABLE other")
    db.execute("BEGIN; SELECT managed.health()")
    assert db.value("SELECT count(*) FROM pg_locks WHERE relation = 'other'::regclass") == 0


def test_a_suspended_model_is_reported_once_it_is_late(db):
    db.execute("SELECT managed.suspend('shop.total')")
    assert "suspended" not in problems(db)
    db.execute("UPDATE managed_internal.progress SET data_timestamp = now() - interval '2 hours'")
    assert "managed.resume('shop.total')" in problems(db)["suspended"]


def test_a_long_reader_is_named_once_it_causes_bloat(db):
    db.execute("INSERT INTO orders SELECT g, g FROM generate_series(1, 3000) g")
    db.deploy("copy", "TABLE orders")
    reader = db.connect()
    pid = reader.value("SELECT pg_backend_pid()")
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE copy")
    db.wait_until("SELECT count(*) FROM managed_internal.oldest_reader()")
    assert "vacuum" not in problems(db)
    db.execute("UPDATE orders SET amount = amount + 1")
    db.refresh("copy")
    db.execute("SELECT pg_stat_force_next_flush()")
    assert f"process {pid} " in wait_until(lambda: problems(db).get("vacuum"))
    reader.execute("COMMIT")
    assert "vacuum" not in problems(db)


def test_counters_follow_refreshes_and_outlast_history_and_versions(db):
    def counters():
        return db.rows(f"SELECT {COUNTERS} FROM managed.stats WHERE environment = 'prod'")[0]

    db.execute("SET managed_models.history_limit = 1; INSERT INTO orders VALUES (2, 2)")
    assert db.value("SELECT pending_bytes > 0 AND table_bytes > 0 AND target_lag_seconds = 3600 FROM managed.stats")
    db.assert_refresh("shop.total", TOTAL)
    assert db.value("SELECT pending_bytes FROM managed.stats") == 0
    first = counters()
    assert first[:3] + first[4:] == (2, 1, 0, 2, 1) and first[3] > 0

    db.deploy("shop.total", TOTAL, target_lag="2 hours")
    assert counters() == first
    db.deploy("shop.total", TOTAL + " WHERE id > 0")
    second = counters()
    assert second[:3] + second[4:] == (3, 2, 0, 3, 1)
    db.execute("SELECT managed.rollback(); SELECT managed.janitor(ignore_ttl => true)")
    assert counters()[0] in (3, 4) and counters()[4:] == second[4:]


def test_pg_monitor_can_look_and_nothing_more(db):
    role = db.create_role(member=False)
    db.execute(f"GRANT pg_monitor TO {role}")
    monitor = db.connect(role)
    for relation in "status", "overview", "stats", "health()":
        assert len(monitor.rows(f"SELECT * FROM managed.{relation}")) > 0
    assert db.column("""SELECT proname::text FROM pg_proc WHERE pronamespace = 'managed'::regnamespace
                        AND has_function_privilege(%s, oid, 'EXECUTE') ORDER BY 1""", role) == [
        "at", "changes", "health"]
    for statement in ("TABLE shop.total", "TABLE managed.models", "SELECT managed.refresh('shop.total')",
                      "SELECT managed.changes('shop.total', now())"):
        assert monitor.error(statement).sqlstate == "42501", statement


def test_no_view_looks_costly_enough_to_be_compiled(db):
    db.execute("CREATE TABLE t (k int)")
    db.deploy("m", "TABLE t")
    views = db.column("SELECT oid::regclass::text FROM pg_class"
                      " WHERE relnamespace = 'managed'::regnamespace AND relkind = 'v'")
    threshold = db.value("SELECT boot_val::float8 FROM pg_settings WHERE name = 'jit_above_cost'")
    costs = {view: db.value(f"EXPLAIN (FORMAT JSON) TABLE {view}")[0]["Plan"]["Total Cost"] for view in views}
    assert "managed.status" in costs and max(costs.values()) < threshold, costs
