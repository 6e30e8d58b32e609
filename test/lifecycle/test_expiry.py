"""The janitor."""
from harness.shop import ORDERS, PAID, TOTALS, totals_of


def sweep(shop, arguments=""):
    return shop.rows(f"SELECT type, name, action FROM managed.janitor({arguments})")


def supersede(shop):
    """Returns the tables that prod has left behind."""
    shop.chain()
    tables = shop.status("physical_table")
    shop.model("shop.orders", PAID)
    shop.apply()
    return tables


def test_snapshots_go_after_their_ttl_children_first(shop):
    tables = supersede(shop)
    assert sweep(shop) == []
    assert shop.value("SELECT count(*) FROM managed.snapshots WHERE expires_at - now() > '6 days'") == 2
    shop.execute("SET managed_models.snapshot_ttl = 0")
    order = [("snapshot", "shop.totals"), ("snapshot", "shop.orders")]
    assert sweep(shop, "dry_run => true") == [(*row, "would drop") for row in order]
    assert all(map(shop.exists, tables.values()))
    assert sweep(shop) == [(*row, "dropped") for row in order]
    assert not any(map(shop.exists, tables.values()))
    assert shop.column("SELECT environments FROM managed.snapshots") == [["prod"]] * 2
    shop.add_order()
    shop.assert_refresh("shop.totals", totals_of(PAID))


def test_table_stays_while_a_snapshot_shares_it(shop):
    shop.chain()
    shop.model("shop.orders", ORDERS, header="tags (new)")
    shop.apply()
    assert sweep(shop, "ignore_ttl => true") == [("snapshot", "shop.orders", "dropped")]
    shop.assert_equal("shop.orders", ORDERS)


def test_environment_goes_with_its_schema_and_then_its_capture(shop):
    shop.model("shop.orders", ORDERS)
    shop.apply("dev")
    assert sweep(shop, "ignore_ttl => true") == []
    shop.execute("SET managed_models.environment_ttl = 0")
    everything = [("environment", "dev"), ("snapshot", "shop.orders"), ("capture", "raw.orders")]
    assert sweep(shop, "true, true") == [(*row, "would drop") for row in everything]
    assert sweep(shop, "false, true") == [(*row, "dropped") for row in everything]
    assert shop.value("SELECT to_regnamespace('shop__dev')") is None
    assert not shop.is_captured("raw.orders")
    assert shop.rows("TABLE managed.environments") == []


def test_invalidate(shop):
    shop.chain()
    assert shop.refusal("SELECT managed.invalidate('PROD')")[0] == "22023"
    assert shop.refusal("SELECT managed.invalidate('dev')")[0] == "42704"
    shop.apply("dev")
    shop.execute("SELECT managed.invalidate('dev')")
    shop.apply("dev")
    assert sweep(shop) == []
    shop.execute("SELECT managed.invalidate('dev')")
    assert sweep(shop, "ignore_ttl => true") == [("environment", "dev", "dropped")]
    shop.assert_equal("shop.totals", totals_of(ORDERS))


def test_what_a_user_depends_on_is_skipped(shop):
    tables = supersede(shop)
    shop.apply("dev")
    shop.execute(f"""
        CREATE VIEW on_table AS SELECT 1 FROM {tables['shop.totals']}; CREATE VIEW on_dev AS TABLE shop__dev.orders;
        SELECT managed.invalidate('dev')""")
    report = shop.rows("SELECT name, action, detail FROM managed.janitor(ignore_ttl => true)")
    assert [row[:2] for row in report] == [("dev", "skipped"), ("shop.totals", "skipped"), ("shop.orders", "skipped")]
    assert "on_dev" in report[0][2] and "on_table" in report[1][2] and "shop.totals" in report[2][2]
    shop.execute("DROP VIEW on_table, on_dev")
    assert [action for _, _, action in sweep(shop, "ignore_ttl => true")] == ["dropped"] * 3


def test_janitor_drops_only_what_it_created(shop):
    shop.chain()
    shop.execute("CREATE SCHEMA shop__own")
    for environment in ("dev", "own"):
        shop.apply(environment)
        shop.execute("SELECT managed.invalidate(%s)", environment)
    shop.execute("DROP VIEW shop__dev.totals; CREATE VIEW shop__dev.totals AS SELECT 1")
    assert sweep(shop) == [("environment", "dev", "dropped"), ("environment", "own", "dropped")]
    assert shop.exists("shop__dev.totals") and not shop.exists("shop__dev.orders")
    assert shop.value("SELECT to_regnamespace('shop__own') IS NOT NULL")


def test_superseded_table_stops_refreshing(live_shop):
    live_shop.model("shop.orders", ORDERS, lag="'100 ms'")
    live_shop.apply()
    old = live_shop.status("physical_table")["shop.orders"]
    live_shop.model("shop.orders", PAID, lag="'100 ms'")
    live_shop.apply()
    for number in (100, 101):
        live_shop.add_order(number)
        live_shop.wait_until("SELECT count(*) = 1 FROM shop.orders WHERE id = %s", number)
    assert live_shop.value(f"SELECT count(*) FROM {old}") == 20


def test_superseded_view_lets_go_of_its_sources(shop):
    shop.model("shop.orders", PAID, "VIEW")
    shop.model("shop.copy", 'SELECT id, amount, id::text COLLATE "C" AS label FROM shop.orders', "VIEW")
    shop.model("shop.totals", TOTALS)
    shop.apply()
    old = shop.status("physical_table")["shop.orders"]
    shop.model("shop.orders", ORDERS, "VIEW")
    shop.apply()
    assert shop.refusal(f"TABLE {old}")[0] == "55000"
    shop.execute("ALTER TABLE raw.orders ALTER status TYPE varchar(10)")
    assert {action for _, _, action in shop.steps("rollback()")} == {"reuse"}
    shop.assert_equal("shop.copy", f"SELECT id, amount, id::text FROM ({PAID}) AS paid")
    shop.assert_equal("shop.totals", totals_of(PAID))
    shop.apply()
    shop.execute("ALTER TABLE raw.orders DROP status")
    assert "shop.orders" in shop.refusal("SELECT managed.rollback()")[1]
    shop.assert_equal("shop.orders", ORDERS)
