"""Environments, previews, promotion, rollback and selection."""
from harness.shop import ORDERS, PAID, TOTALS, WIDER, Shop, totals_of

BOTH_BUILT = [("shop.orders", "breaking", "build"), ("shop.totals", "indirect_breaking", "build")]
BOTH_REUSED = [("shop.orders", "breaking", "reuse"), ("shop.totals", "indirect_breaking", "reuse")]


def refreshes(shop):
    return shop.value("SELECT count(*) FROM managed.refresh_history")


def test_second_apply_does_nothing(shop):
    shop.chain()
    shop.assert_equal("shop.totals", totals_of(ORDERS))
    shop.execute("BEGIN")
    assert shop.apply() == []
    assert shop.value("SELECT pg_current_xact_id_if_assigned()") is None
    shop.execute("COMMIT")
    assert len([notice for notice in shop.notices if "shared_preload_libraries" in notice]) == 1


def test_new_environment_shares_what_is_unchanged(shop):
    shop.chain()
    shop.model("shop.totals", TOTALS + " HAVING count(*) > 9")
    assert shop.steps("apply('Feature-1')") == [("shop.totals", "breaking", "build")]
    prod, dev = shop.status("physical_table"), shop.status("physical_table", "feature_1")
    assert prod["shop.orders"] == dev["shop.orders"] and prod["shop.totals"] != dev["shop.totals"]
    shop.assert_equal("shop__feature_1.orders", ORDERS)
    shop.assert_equal("shop.totals", totals_of(ORDERS))
    assert shop.rows("TABLE shop__feature_1.totals") == []


def test_environment_without_changes_gets_every_view(shop):
    shop.chain()
    assert shop.apply("dev") == []
    shop.assert_equal("shop__dev.totals", totals_of(ORDERS))
    assert shop.rows("SELECT environment, models, expires_at - now() > '6 days' FROM managed.environments") == [
        ("prod", 2, None), ("dev", 2, True)]


def test_prod_reuses_what_dev_built(shop):
    shop.chain()
    shop.model("shop.orders", PAID)
    assert shop.steps("apply('dev')") == BOTH_BUILT
    before = refreshes(shop)
    assert shop.steps("apply()") == BOTH_REUSED
    assert refreshes(shop) == before
    shop.assert_equal("shop.totals", totals_of(PAID))


def test_promote_ignores_later_edits(shop):
    shop.chain()
    shop.model("shop.orders", PAID)
    shop.apply("dev")
    shop.model("shop.orders", WIDER)
    before = refreshes(shop)
    assert shop.steps("promote('dev')") == BOTH_REUSED
    assert refreshes(shop) == before
    assert shop.status("physical_table") == shop.status("physical_table", "dev")
    assert shop.steps("promote('dev')") == []
    assert shop.refusal("SELECT managed.promote('nowhere')")[0] == "42704"


def test_shared_table_takes_the_tightest_lag(shop):
    def lag():
        return shop.value("SELECT target_lag::text FROM managed_internal.versions")

    shop.model("shop.orders", ORDERS)
    shop.apply()
    shop.model("shop.orders", ORDERS, lag="'1 minute'")
    assert shop.steps("apply('dev')") == [("shop.orders", "metadata", "alter")]
    assert lag() == "00:01:00"
    shop.execute("SELECT managed.invalidate('dev'); SELECT managed.janitor()")
    assert lag() == "01:00:00"


def test_plan_id_guards_a_reviewed_plan(shop):
    shop.model("shop.orders", ORDERS)
    reviewed = shop.value("SELECT plan_id FROM managed.plan()")
    shop.model("shop.orders", PAID)
    assert shop.refusal("SELECT managed.apply(plan_id => %s)", reviewed)[0] == "55000"
    shop.model("shop.orders", ORDERS)
    assert shop.refusal("SELECT managed.apply('dev', plan_id => %s)", reviewed)[0] == "55000"
    assert shop.steps("apply(plan_id => %s)", reviewed) == [("shop.orders", "added", "build")]
    assert shop.refusal("SELECT managed.apply(plan_id => %s)", reviewed)[0] == "55000"


def test_forward_only_previews_cost_no_capture(shop):
    shop.model("shop.orders", ORDERS)
    shop.model("shop.seen", "SELECT * FROM shop.orders", "VIEW")
    shop.model("shop.totals", TOTALS.replace("shop.orders", "shop.seen"))
    assert shop.steps("apply('dev', forward_only => true)") == [
        ("shop.orders", "added", "preview"), ("shop.seen", "added", "build"), ("shop.totals", "added", "preview")]
    assert set(shop.status("state", "dev").values()) == {"preview"}
    assert not shop.is_captured("raw.orders")
    shop.assert_equal("shop__dev.totals", totals_of(ORDERS))
    assert shop.apply("dev") == []

    shop.add_order()
    assert [action for _, _, action in shop.steps("promote('dev')")] == ["build"] * 3
    assert shop.steps("plan()") == []
    shop.add_order(101)
    shop.assert_refresh("shop.totals", totals_of(ORDERS))
    assert shop.value("SELECT count(*) FROM shop__dev.orders") == 20
    assert [action for _, _, action in shop.steps("apply('dev')")] == ["reuse"] * 3
    assert shop.status("physical_table") == shop.status("physical_table", "dev")


def test_forward_only_leaves_unchanged_parents_managed(shop):
    shop.chain()
    shop.model("shop.totals", TOTALS + " HAVING count(*) > 1")
    assert shop.steps("apply('dev', true)") == [("shop.totals", "breaking", "preview")]
    assert shop.status("state", "dev") == {"shop.orders": "active", "shop.totals": "preview"}
    assert shop.steps("apply('prod', true)") == [("shop.totals", "breaking", "build")]


def test_preview_refuses_what_prod_would(shop):
    shop.model("shop.lucky", "SELECT id, random() FROM raw.orders")
    _, text = shop.refusal("SELECT managed.plan('dev', forward_only => true)")
    assert "shop.lucky" in text and "random" in text


def test_rollback_catches_up_incrementally(shop):
    shop.chain()
    tables = shop.status("physical_table")
    shop.model("shop.orders", PAID)
    shop.apply()
    shop.add_order()
    assert shop.steps("rollback()") == BOTH_REUSED
    assert shop.status("physical_table") == tables
    shop.assert_equal("shop.totals", totals_of(ORDERS))
    assert shop.column("SELECT action FROM managed.refresh_history ORDER BY started_at DESC LIMIT 2") == [
        "INCREMENTAL"] * 2
    assert shop.value("SELECT query FROM managed.models WHERE name = 'shop.orders'") == PAID
    assert shop.rows("SELECT operation, deployed_by = current_user, changes FROM managed.deployments") == [
        (operation, True, 2) for operation in ("apply", "apply", "rollback")]
    assert shop.column("SELECT model FROM managed.deployed_models") == ["shop.orders", "shop.totals"] * 3


def test_rollback_to_a_named_deployment(shop):
    shop.model("shop.orders", ORDERS)
    shop.apply()
    assert "no previous deployment" in shop.refusal("SELECT managed.rollback()")[1]
    first = shop.value("SELECT id FROM managed.deployments")
    shop.model("shop.totals", TOTALS)
    shop.apply("dev")
    for query in (PAID, WIDER):
        shop.model("shop.orders", query)
        shop.apply()
    assert shop.refusal("SELECT managed.rollback('dev', %s)", first)[0] == "42704"
    assert shop.steps("rollback('prod', %s)", first) == [
        ("shop.orders", "breaking", "reuse"), ("shop.totals", "removed", "drop")]
    assert not shop.exists("shop.totals")
    shop.execute("SELECT managed.janitor(ignore_ttl => true)")
    assert "expired" in shop.refusal("SELECT managed.rollback()")[1]


def test_selection(shop):
    def selected(*patterns):
        return {model: change for model, change, _ in shop.steps("plan(select_models => %s)", list(patterns))}

    shop.model("shop.gone", "SELECT 1 AS n", "VIEW")
    shop.chain()
    shop.execute("SELECT managed.drop_model('shop.gone')")
    shop.model("shop.orders", PAID)
    shop.model("shop.totals", TOTALS + " HAVING false")
    shop.model("shop.top", "SELECT max(total) FROM shop.totals", "VIEW")
    shop.model("crm.names", "SELECT name FROM raw.customers", "VIEW", "tags (People)")
    shop.model("crm.count", "SELECT count(*) FROM crm.names, shop.orders", "VIEW")
    shop.model("draft.loop", "SELECT * FROM draft.loop", "VIEW")

    orders = {"shop.orders": "breaking", "shop.totals": "indirect_breaking", "shop.top": "added"}
    assert selected("shop.orders") == orders
    assert selected("Shop.*s") == {**orders, "shop.totals": "breaking"}
    assert selected("tag:people") == selected("crm.*") == {"crm.names": "added", "crm.count": "added"}
    assert selected("shop.gone") == {"shop.gone": "removed"}
    assert selected("+crm.count") == {**orders, "crm.names": "added", "crm.count": "added"}
    assert selected("crm.names", "shop.orders+")["shop.totals"] == "breaking"
    assert selected() == {}
    assert "crm.names" in shop.refusal("SELECT managed.plan(select_models => '{crm.count}')")[1]
    assert "shop.nope" in shop.refusal("SELECT managed.plan(select_models => '{shop.nope}')")[1]

    shop.execute("SELECT managed.apply(select_models => '{shop.orders}')")
    shop.assert_equal("shop.totals", totals_of(PAID))


def test_kinds_mix_in_one_graph(shop):
    shop.model("raw.orders", "", "EXTERNAL")
    shop.model("shop.loaded", ORDERS, "FULL")
    shop.model("shop.orders", "SELECT * FROM shop.loaded", "VIEW")
    shop.model("shop.totals", TOTALS)
    shop.model("shop.report", "SELECT max(total) FROM shop.totals", "VIEW")
    assert [model for model, _, _ in shop.steps("apply()")] == [
        "raw.orders", "shop.loaded", "shop.orders", "shop.totals", "shop.report"]
    shop.add_order()
    assert shop.refresh("shop.totals")["action"] == "NO_DATA"
    assert shop.refresh("shop.loaded")["action"] == "FULL"
    shop.assert_refresh("shop.totals", totals_of(ORDERS))
    shop.assert_equal("shop.report", f"SELECT max(total) FROM ({totals_of(ORDERS)}) t")


def test_suspension_spreads_downstream(shop):
    shop.model("shop.names", "SELECT id, name FROM raw.customers")
    shop.model("shop.named", "SELECT name, total FROM shop.totals JOIN shop.names ON id = customer_id")
    shop.chain()

    def suspended():
        return {model for model, state in shop.status("state").items() if state == "suspended"}

    shop.execute("SELECT managed.suspend('shop.orders'), managed.suspend('shop.names')")
    assert suspended() == {"shop.orders", "shop.totals", "shop.names", "shop.named"}
    shop.execute("SELECT managed.resume('shop.orders')")
    assert suspended() == {"shop.names", "shop.named"}
    shop.apply("dev")
    assert suspended() == {"shop.names", "shop.named"}
    shop.execute("SELECT managed.resume('shop.names')")
    assert suspended() == set()
    assert shop.refusal("SELECT managed.suspend('shop.nope')")[0] == "42704"


def test_shared_table_stops_when_every_environment_asks(shop):
    shop.chain()
    shop.apply("dev")
    shop.execute("SELECT managed.suspend('shop.orders', 'dev')")
    assert "goes on refreshing" in shop.notices[-1]
    assert set(shop.status("state").values()) == {"active"}
    shop.execute("SELECT managed.suspend('shop.orders')")
    assert set(shop.status("state").values()) == {"suspended"}


def test_downstream_lag_with_nothing_downstream_is_warned_of(shop):
    shop.model("shop.orders", ORDERS, lag="DOWNSTREAM")
    shop.apply()
    assert any("nothing downstream drives it" in notice for notice in shop.notices)
    shop.notices.clear()
    shop.model("shop.totals", TOTALS)
    shop.apply()
    assert not any("WARNING" in notice for notice in shop.notices)


def test_lifecycle_goes_on_after_a_restore(shop, cluster):
    shop.model("shop.seen", "SELECT * FROM shop.totals", "VIEW")
    shop.chain()
    shop.model("shop.orders", PAID, properties="indexes = ('id')")
    shop.apply("dev")
    shop.apply()
    with cluster.create_database(extension=False) as db:
        dump = cluster.run("pg_dump", database=shop.name).stdout
        cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", database=db.name, input=dump)
        copy = Shop(db)
        assert copy.steps("plan()") == copy.steps("plan('dev')") == []
        copy.add_order()
        assert [action for _, _, action in copy.steps("rollback()")] == ["reuse"] * 3
        copy.assert_equal("shop.seen", totals_of(ORDERS))
        copy.execute("SELECT managed.invalidate('dev')")
        assert set(copy.column("SELECT action FROM managed.janitor(ignore_ttl => true)")) == {"dropped"}
        assert copy.value("SELECT to_regnamespace('shop__dev')") is None
    cluster.drop_database(db.name)
