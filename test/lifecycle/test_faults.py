"""Deployments that fail, collide, or meet readers."""
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from harness.shop import ORDERS, PAID, SOURCES, TOTALS, WIDER, Shop, totals_of
from harness.worker import Gate

WAITING = "SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


@pytest.fixture
def pool():
    with ThreadPoolExecutor(4) as executor:
        yield executor


def everything(shop):
    return [shop.rows(query) for query in (
        "SELECT oid, relname FROM pg_class WHERE relnamespace::regnamespace::text ~ '^(shop|managed_data)' ORDER BY 1",
        "TABLE managed.snapshots", "TABLE managed.deployments", "SELECT * FROM shop.totals ORDER BY 1")]


def test_failing_apply_changes_nothing_and_names_the_model(shop):
    shop.chain()
    before = everything(shop)
    shop.model("shop.orders", PAID)
    shop.model("shop.ratio", "SELECT 1 / (total - total) AS n FROM shop.totals")
    state, text = shop.refusal("SELECT managed.apply()")
    assert state == "22012" and "shop.ratio" in text
    assert everything(shop) == before


def test_long_apply_reports_progress_and_can_be_cancelled(shop, pool):
    shop.chain()
    before = everything(shop)
    shop.model("shop.orders", PAID)
    shop.model("shop.slow", "SELECT pg_sleep(600)::text AS slept FROM shop.totals", "FULL")
    other = shop.connect()
    applying = pool.submit(other.error, "SELECT managed.apply()")
    pid = shop.wait_until("""SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'
                             AND query = '/* building model "shop.slow" (3 of 3) */ SELECT managed.apply()'""")
    shop.assert_equal("shop.totals", totals_of(ORDERS))
    shop.execute("SELECT pg_cancel_backend(%s)", pid)
    assert applying.result().sqlstate == "57014" and "shop.slow" in str(applying.result())
    assert other.notices[:2] == ['NOTICE: building model "shop.orders" (1 of 3)',
                                 'NOTICE: building model "shop.totals" (2 of 3)']
    assert everything(shop) == before


def test_mistakes_in_the_graph_name_the_models(shop):
    shop.chain()
    shop.model("shop.orders", "SELECT * FROM shop.totals")
    assert "shop.orders reads shop.totals reads shop.orders" in shop.refusal("SELECT managed.plan()")[1]
    shop.model("shop.orders", "SELECT * FROM raw.nope")
    state, text = shop.refusal("SELECT managed.plan()")
    assert state == "42P01" and "shop.orders" in text and "raw.nope" in text
    shop.execute("SELECT managed.drop_model('shop.orders')")
    for environment in ("prod", "dev"):
        assert 'cannot remove model "shop.orders" because model "shop.totals" reads it' in shop.refusal(
            "SELECT managed.plan(%s)", environment)[1]


@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_name_taken_by_a_user_is_an_error(shop, kind):
    shop.execute(f"CREATE SCHEMA shop; CREATE {kind} shop.orders AS SELECT 1 AS id")
    shop.model("shop.orders", ORDERS)
    assert shop.refusal("SELECT managed.plan()")[0] == shop.refusal("SELECT managed.apply()")[0] == "42P07"


def test_long_quoted_and_foreign_names(shop):
    schema, environment = '"' + "Größe " * 7 + '"', "übung_" * 9
    names = [shop.model(f'{schema}."{"表" * 20}""{last}"', f'SELECT id + {n} AS "a ""b""" FROM raw.orders',
                        properties="""indexes = ('"a ""b\"""')""") for n, last in enumerate("'%")]
    shop.model(f"{schema}.both", " UNION ALL ".join(f"SELECT * FROM {name}" for name in names), "VIEW")
    for name in (environment + "1", environment + "2", "prod"):
        shop.apply(name)
    assert shop.value("SELECT count(*) FROM pg_views WHERE viewname = 'both'") == 3
    assert shop.value("SELECT bool_and(strpos(physical_table::text, version) > 0) FROM managed.status")
    shop.add_order()
    shop.assert_refresh(names[1], "SELECT id + 1 FROM raw.orders")
    shop.execute("SELECT managed.invalidate(%s)", environment + "1")
    assert shop.column("SELECT action FROM managed.janitor()") == ["dropped"]


def test_null_arguments_are_refused(shop):
    for call in ("plan(NULL)", "apply('prod', NULL)", "plan(select_models => '{NULL}')", "promote(NULL)",
                 "rollback(NULL)", "invalidate(NULL)", "janitor(NULL)", "suspend(NULL)", "resume('x', NULL)"):
        assert shop.error(f"SELECT managed.{call}").sqlstate == "22004"
    assert shop.error("SELECT managed.plan('')").sqlstate == "42602"


def test_two_applies_are_ordered(shop, pool):
    shop.model("shop.orders", ORDERS)
    first, second = shop.connect(), shop.connect()
    first.execute("BEGIN; SELECT managed.apply()")
    waiting = pool.submit(second.apply)
    shop.wait_until(WAITING)
    first.execute("COMMIT")
    assert waiting.result() == []


@pytest.mark.parametrize("call", ["refresh", "verify"])
@pytest.mark.parametrize("afterwards", ["", "SELECT managed.janitor(ignore_ttl => true)"])
def test_refresh_that_waits_for_a_deployment_takes_the_new_version(shop, pool, call, afterwards):
    shop.chain()
    shop.model("shop.totals", TOTALS + " HAVING count(*) > 0")
    deployer = shop.connect()
    deployer.execute(f"BEGIN; SELECT managed.apply(); {afterwards}")
    shop.add_order()
    refreshing = pool.submit(shop.connect().execute, f"SELECT managed.{call}('shop.totals')")
    shop.wait_until(WAITING)
    deployer.execute("COMMIT")
    refreshing.result()
    shop.assert_equal("shop.totals", totals_of(ORDERS))


def begin_replacing_orders(shop):
    """A connection whose open transaction has put another table in the place of that of shop.orders."""
    refresher = shop.connect()
    refresher.execute("BEGIN; SELECT managed.refresh('shop.orders')")
    return refresher


@pytest.mark.parametrize("call", ["plan()", "apply()"])
def test_deployment_below_a_table_that_is_being_replaced(shop, pool, call):
    shop.model("shop.orders", ORDERS)
    shop.apply()
    shop.model("shop.totals", TOTALS)
    shop.execute("ALTER TABLE raw.orders ALTER id TYPE bigint")
    refresher = begin_replacing_orders(shop)
    deploying = pool.submit(Shop(shop.connect()).steps, call)
    shop.wait_until(WAITING)
    refresher.execute("COMMIT")
    assert deploying.result() == [("shop.totals", "added", "build")]


def test_deployment_that_supersedes_a_table_that_is_being_replaced(shop, pool):
    gate = Gate(shop)
    shop.model("shop.orders", ORDERS)
    shop.apply()
    shop.model("shop.orders", "SELECT gated(id) AS id FROM raw.customers")
    shop.execute("ALTER TABLE raw.orders ALTER id TYPE bigint")
    gate.shut()
    deploying = pool.submit(shop.connect().apply)
    gate.wait_for()
    refresher = begin_replacing_orders(shop)
    gate.open()
    shop.wait_until(WAITING)
    refresher.execute("COMMIT")
    assert len(deploying.result()) == 1
    shop.assert_equal("shop.orders", "SELECT id FROM raw.customers")


def test_wait_for_a_reader_is_bounded(shop):
    shop.chain()
    shop.model("shop.orders", PAID)
    reader = shop.connect()
    reader.execute("BEGIN; TABLE shop.totals")
    shop.execute("SET managed_models.swap_timeout = '50ms'")
    state, text = shop.refusal("SELECT managed.apply()")
    assert state == "55P03" and "shop.totals" in text

    shop.model("shop.orders", ORDERS)
    shop.model("shop.totals", TOTALS, header="description 'No view moves'", properties="indexes = ('total')")
    assert shop.steps("apply()") == [("shop.totals", "metadata", "alter")]


def test_reader_of_two_views_is_never_a_deadlocks_victim(shop, pool):
    shop.chain()
    shop.model("shop.orders", PAID)
    reader = shop.connect()
    reader.execute("BEGIN; TABLE shop.totals")
    applying = pool.submit(shop.connect().apply)
    shop.wait_until(WAITING)
    assert reader.value("SELECT count(*) FROM shop.orders") == 20
    reader.execute("COMMIT")
    assert len(applying.result()) == 2


def test_readers_see_one_version_or_the_other(shop, pool):
    def read(reader):
        counts = set()
        while not done.is_set():
            counts.add(reader.value("SELECT count(id) FROM shop.orders"))
        return counts

    done = Event()
    shop.chain()
    reading = pool.submit(read, shop.connect())
    try:
        for query in (PAID, WIDER, PAID, ORDERS):
            shop.model("shop.orders", query)
            shop.apply()
    finally:
        done.set()
    assert reading.result() == {10, 20}


def test_reader_with_an_older_snapshot_sees_no_gap(shop):
    shop.chain()
    reader = shop.connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    shop.model("shop.orders", PAID)
    shop.apply()
    assert reader.value("SELECT count(*) FROM shop.orders") == 10


def test_reader_with_an_older_snapshot_sees_no_gap_in_a_replaced_table(shop):
    shop.model("shop.orders", ORDERS, properties="indexes = ('id')")
    shop.model("shop.totals", TOTALS, header="clustered_by total")
    shop.apply()
    table = shop.status("physical_table")["shop.orders"]
    shop.execute(f"CREATE INDEX ON {table} (amount)")
    keys = "SELECT indkey::text FROM pg_index WHERE indrelid = %s::regclass ORDER BY 1"
    before = shop.column(keys, table)
    reader = shop.connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    shop.execute("ALTER TABLE raw.orders ALTER customer_id TYPE bigint")
    shop.assert_refresh("shop.totals", totals_of(ORDERS), "REINITIALIZE")
    assert [reader.value(f"SELECT count(*) FROM shop.{name}") for name in ("orders", "totals")] == [20, 5]
    assert shop.column(keys, table) == before
    shop.add_order()
    shop.assert_refresh("shop.totals", totals_of(ORDERS))


def test_reader_with_a_snapshot_from_before_the_first_refresh_is_told(shop):
    shop.chain()
    shop.model("shop.orders", PAID, properties="initialize = ON_SCHEDULE")
    shop.execute("SELECT managed.drop_model('shop.totals')")
    shop.apply("dev")
    reader = shop.connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    shop.refresh("shop.orders", "dev")
    shop.steps("promote('dev')")
    assert "not initialized" in str(reader.error("TABLE shop.orders"))
    shop.assert_equal("shop.orders", PAID)


def test_full_lock_table_names_the_setting(new_cluster):
    cluster = new_cluster(settings={"max_locks_per_transaction": 10, "max_connections": 10})
    with cluster.create_database() as db:
        db.execute(SOURCES)
        db.execute("INSERT INTO managed.models (name, kind, query)"
                   " SELECT 'shop.m' || i, 'VIEW', 'SELECT 1 AS n' FROM generate_series(1, 2000) i")
        assert "max_locks_per_transaction" in Shop(db).refusal("SELECT managed.apply()")[1]


def test_promotion_does_not_wait_for_a_locked_source(shop):
    shop.chain()
    shop.model("shop.orders", PAID)
    shop.apply("dev")
    with shop.connect() as loader:
        loader.execute("BEGIN; LOCK raw.orders")
        shop.execute("SET statement_timeout = '10s'")
        assert [action for _, _, action in shop.steps("promote('dev')")] == ["reuse"] * 2


def test_plan_beside_constant_deployments(shop, pool):
    def deploy():
        with shop.connect() as deployer:
            for _ in range(60):
                deployer.execute("SELECT managed.rollback()")

    for query in (ORDERS, "SELECT amount, id FROM raw.orders"):
        shop.model("shop.orders", query, "VIEW")
        shop.apply()
    for number in range(100):
        shop.model(f"shop.new_{number}", "SELECT id FROM shop.orders", "VIEW")
    deploying = pool.submit(deploy)
    shop.execute("BEGIN")
    while not deploying.done():
        assert len(shop.steps("plan()")) in (100, 101)
        shop.execute("COMMIT AND CHAIN")
    deploying.result()
