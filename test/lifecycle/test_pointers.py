"""The views of an environment, and the indexes and grants behind them."""
import pytest

from harness.shop import ORDERS, PAID, TOTALS, WIDER, totals_of

NARROWER = "SELECT amount, id FROM raw.orders"


def indexes(shop, environment="prod"):
    return sorted(shop.column("""
        SELECT substring(pg_get_indexdef(indexrelid) FROM 'btree (.*)')
        FROM pg_index JOIN managed.status ON indrelid = physical_table
        WHERE environment = %s AND indexrelid::regclass::text LIKE '%%.declared%%'""", environment))


def may_read(shop, role, relation="shop.orders"):
    return shop.value("SELECT has_table_privilege(%s, %s, 'SELECT')", role, relation)


@pytest.mark.parametrize("kind", ["MANAGED", "VIEW"])
def test_view_shows_the_columns_and_refuses_writes(shop, kind):
    shop.model("shop.orders", ORDERS, kind)
    shop.apply()
    assert list(shop.dicts("TABLE shop.orders")[0]) == ["id", "customer_id", "amount"]
    for write in ("INSERT INTO shop.orders VALUES (1)", "UPDATE shop.orders SET id = 0", "DELETE FROM shop.orders"):
        assert shop.error(write).sqlstate == "42809"
    assert len(shop.column("EXPLAIN TABLE shop.orders")) == 1


def test_reading_before_the_first_refresh_is_an_error(shop):
    shop.model("shop.orders", ORDERS, properties="initialize = ON_SCHEDULE, indexes = ('id')")
    shop.model("shop.seen", "SELECT id FROM shop.orders", "VIEW")
    shop.apply()
    for view in ("shop.orders", "shop.seen"):
        assert 'model "shop.orders" is not initialized' in shop.refusal(f"SELECT count(*) FROM {view}")[1]
    shop.refresh("shop.orders")
    assert shop.value("SELECT count(*) FROM shop.seen") == 20
    assert indexes(shop) == ["(id)"]


@pytest.mark.parametrize("query", [PAID, WIDER, NARROWER])
def test_what_users_set_on_a_view_survives(shop, query):
    reader, partial = shop.create_role(), shop.create_role()
    shop.model("shop.orders", ORDERS)
    shop.apply()
    shop.execute(f"""
        GRANT SELECT ON shop.orders TO {reader} WITH GRANT OPTION; GRANT SELECT (id) ON shop.orders TO {partial};
        COMMENT ON VIEW shop.orders IS 'mine'; COMMENT ON COLUMN shop.orders.amount IS 'in euros';
        ALTER VIEW shop.orders SET (security_barrier)""")
    trimmings = """
        SELECT relacl::text, reloptions, attname, attacl::text, obj_description(c.oid), col_description(c.oid, attnum)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE c.oid = 'shop.orders'::regclass AND attname IN ('id', 'amount') ORDER BY attname"""
    before = shop.rows(trimmings)
    shop.model("shop.orders", query)
    shop.apply()
    shop.assert_equal("shop.orders", query)
    assert shop.rows(trimmings) == before


def test_descriptions_become_comments(shop):
    comments = "SELECT obj_description('shop.orders'::regclass), col_description('shop.orders'::regclass, 1)"
    shop.model("shop.orders", "SELECT id -- its number\nFROM raw.orders", header="description 'All orders'")
    shop.apply()
    assert shop.rows(comments) == [("All orders", "its number")]
    shop.model("shop.orders", "SELECT id FROM raw.orders")
    assert shop.steps("apply()") == [("shop.orders", "metadata", "alter")]
    assert shop.rows(comments) == [(None, None)]


def test_users_views_survive_or_stop_the_plan(shop):
    shop.model("shop.orders", ORDERS)
    shop.apply()
    shop.execute("CREATE VIEW mine AS SELECT id FROM shop.orders")
    shop.model("shop.orders", WIDER + " WHERE id < 3")
    shop.apply()
    assert sorted(shop.column("TABLE mine")) == [1, 2]

    shop.execute("CREATE FUNCTION of_row(shop.orders) RETURNS int RETURN 1")
    for edit in (f"UPDATE managed.models SET query = '{NARROWER}'", "DELETE FROM managed.models"):
        shop.execute(edit)
        state, text = shop.refusal("SELECT managed.plan()")
        assert state == "2BP01" and "view public.mine" in text and "of_row" in text


def test_apply_repairs_what_a_cascade_took(shop):
    shop.model("shop.seen", "SELECT * FROM shop.totals", "VIEW")
    shop.chain()
    shop.execute("DROP VIEW shop.orders")
    assert shop.steps("apply()") == [("shop.orders", "metadata", "reuse")]
    shop.execute(f"DROP TABLE {shop.status('physical_table')['shop.totals']} CASCADE")
    assert shop.steps("apply()") == [("shop.totals", "added", "build"), ("shop.seen", "added", "build")]
    shop.assert_equal("shop.seen", totals_of(ORDERS))
    assert shop.apply() == []


def test_view_that_cannot_be_restored_holds_up_nothing_else(shop):
    shop.model("shop.names", "SELECT name FROM raw.customers", "VIEW")
    shop.model("shop.count", "SELECT count(*) FROM shop.names", "VIEW")
    shop.chain()
    shop.execute(f"DROP VIEW {shop.status('physical_table')['shop.names']} CASCADE; DROP TABLE raw.customers")
    shop.model("shop.orders", PAID)
    for environment in ("dev", "prod"):
        assert [row["model"] for row in shop.apply(environment)] == ["shop.orders", "shop.totals"]
    assert any('"shop.names" has lost its view' in notice and "raw.customers" in notice for notice in shop.notices)
    shop.execute("CREATE TABLE raw.customers (name text)")
    assert [row["model"] for row in shop.apply()] == ["shop.names", "shop.count"]
    assert shop.rows("TABLE shop.count") == shop.rows("TABLE shop__dev.count") == [(0,)]


def test_views_follow_a_table_whose_columns_change(shop):
    reader = shop.create_role()
    shop.model("shop.orders", "SELECT * FROM raw.orders", properties="indexes = ('id')")
    shop.model("shop.seen", "SELECT * FROM shop.orders", "VIEW")
    shop.model("shop.ids", "SELECT id FROM shop.seen", "VIEW")
    shop.apply()
    shop.apply("dev")
    shop.execute(f"GRANT SELECT ON shop.orders TO {reader}; ALTER TABLE raw.orders DROP status, ADD note text")
    shop.assert_refresh("shop.orders", "TABLE raw.orders", "REINITIALIZE")
    for view in ("shop.seen", "shop__dev.seen", "shop__dev.orders"):
        shop.assert_equal(view, "TABLE raw.orders")
    shop.assert_equal("shop.ids", "SELECT id FROM raw.orders")
    assert may_read(shop, reader) and indexes(shop) == ["(id)"]


def test_indexes_are_on_every_version_and_change_in_place(shop):
    declared = {"properties": "indexes = ('id', 'amount DESC, (id + 1)')", "header": "clustered_by (customer_id)"}
    for query in (ORDERS, PAID):
        shop.model("shop.orders", query, **declared)
        shop.apply()
        assert indexes(shop) == ["(amount DESC, ((id + 1)))", "(customer_id)", "(id)"]
    stored = shop.column("SELECT customer_id FROM shop.orders")
    assert stored == sorted(stored)

    storage = shop.status("pg_relation_filenode(physical_table)")
    shop.execute(f"CREATE INDEX by_hand ON {shop.status('physical_table')['shop.orders']} (id)")
    shop.model("shop.orders", PAID, properties="indexes = ('id', 'amount')")
    assert shop.steps("apply()") == [("shop.orders", "metadata", "alter")]
    assert indexes(shop) == ["(amount)", "(id)"] and shop.exists("managed_data.by_hand")
    assert shop.status("pg_relation_filenode(physical_table)") == storage


def test_prods_indexes_win_on_a_shared_table(shop):
    shop.model("shop.orders", ORDERS, properties="indexes = ('id')")
    shop.apply()
    shop.model("shop.orders", ORDERS, properties="indexes = ('amount')")
    shop.apply("dev")
    assert indexes(shop, "dev") == ["(id)"]
    shop.execute("SELECT managed.promote('dev')")
    assert indexes(shop) == ["(amount)"]


def test_plan_refuses_a_bad_index_or_grantee(shop):
    shop.model("shop.orders", ORDERS, properties="indexes = ('nope')")
    assert 'model "shop.orders" has no column "nope"' in shop.refusal("SELECT managed.plan()")[1]
    shop.model("shop.orders", ORDERS, header="grants ('select' = ['nobody'])")
    assert 'role "nobody"' in shop.refusal("SELECT managed.plan()")[1]


def test_declared_grants_are_kept_exact(shop):
    ana, ben = shop.create_role(member=False), shop.create_role(member=False)
    shop.model("shop.orders", ORDERS, header=f"grants ('select' = ['{ana}'])")
    shop.apply()
    shop.apply("dev")
    for view in ("shop.orders", "shop__dev.orders"):
        assert shop.as_role(ana).value(f"SELECT count(*) FROM {view}") == 20
    shop.model("shop.orders", ORDERS, header=f"grants ('select' = ['{ben}'])")
    assert shop.steps("apply()") == [("shop.orders", "metadata", "alter")]
    assert not may_read(shop, ana) and shop.as_role(ben).value("SELECT count(*) FROM shop.orders") == 20


@pytest.fixture
def colleagues(shop):
    roles = shop.create_role("ana"), shop.create_role("ben")
    shop.execute(f"""
        CREATE SCHEMA shop; GRANT ALL ON SCHEMA shop TO {", ".join(roles)};
        GRANT USAGE ON SCHEMA raw TO {roles[0]}; GRANT SELECT, TRIGGER ON raw.orders TO {roles[0]}""")
    ana, ben = map(shop.as_role, roles)
    ana.model("shop.orders", ORDERS, properties="indexes = ('id')")
    ana.apply()
    return ana, ben


def test_deploying_needs_the_models_role(colleagues):
    ana, ben = colleagues
    ana.model("shop.orders", PAID)
    ana.apply("dev")
    for call in ("plan()", "apply()", "promote('dev')", "suspend('shop.orders')", "invalidate('dev')"):
        state, text = ben.refusal(f"SELECT managed.{call}")
        assert state == "42501" and "shop.orders" in text

    ben.model("shop.one", "SELECT 1 AS n", "VIEW")
    assert ben.steps("apply('mine', select_models => '{shop.one}')") == [("shop.one", "added", "build")]
    assert ben.rows("TABLE shop__mine.one") == [(1,)]
    assert ben.error("TABLE shop__mine.orders").sqlstate == "42501"
    ben.model("raw.planted", "SELECT 1 AS n", "VIEW")
    assert ben.refusal("SELECT managed.plan(select_models => '{raw.planted}')")[0] == "42501"

    ana.execute("SELECT managed.promote('dev'), managed.invalidate('dev')")
    ben.execute("SELECT managed.invalidate('mine')")
    swept = ben.rows("SELECT type, name FROM managed.janitor(ignore_ttl => true)")
    assert swept == [("environment", "mine"), ("snapshot", "shop.one")]


@pytest.mark.parametrize("kind", ["MANAGED", "VIEW"])
def test_reading_a_colleagues_model_takes_a_grant_on_its_view(colleagues, kind):
    ana, ben = colleagues
    table = ana.status("physical_table")["shop.orders"]
    ben.model("shop.totals", TOTALS, kind)
    assert ben.refusal("SELECT managed.plan()")[0] == "42501"
    ana.execute(f"GRANT SELECT ON shop.orders TO {ben.user}")
    ben.apply()
    assert ben.bag("TABLE shop.totals") == ana.bag(totals_of(ORDERS))

    ana.execute(f"REVOKE SELECT ON shop.orders FROM {ben.user}; SELECT managed.janitor()")
    assert not may_read(ana, ben.user, table)
    assert ben.error("SELECT managed.refresh('shop.totals')" if kind == "MANAGED" else "TABLE shop.totals"
                     ).sqlstate == "42501"


def test_default_privileges_of_the_role_reach_only_prods_view(shop):
    reader = shop.create_role()
    shop.execute(f"ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {reader}")
    shop.model("shop.orders", ORDERS, "VIEW")
    shop.apply()
    shop.apply("dev")
    assert may_read(shop, reader) and not may_read(shop, reader, "shop__dev.orders")
    assert not may_read(shop, reader, shop.status("physical_table")["shop.orders"])


def test_view_model_follows_a_swapped_source(live_shop):
    live_shop.model("shop.orders", ORDERS, "VIEW")
    live_shop.model("shop.totals", TOTALS, lag="'100 ms'")
    live_shop.apply()
    live_shop.execute("""
        CREATE TABLE raw.fresh AS SELECT * FROM raw.orders WHERE id = 1;
        DROP TABLE raw.orders CASCADE; ALTER TABLE raw.fresh RENAME TO orders""")
    live_shop.wait_until("SELECT to_regclass('shop.orders') IS NOT NULL")
    live_shop.assert_equal("shop.orders", ORDERS)
    assert live_shop.steps("plan()") == []


def test_colleagues_view_reads_with_its_own_rights(colleagues):
    ana, ben = colleagues
    ana.model("shop.orders", ORDERS, "VIEW", f"grants ('select' = ['{ben.user}'])")
    ana.apply()
    ben.define("shop.totals", TOTALS, refresh_mode="AUTO")
    ben.apply()
    assert ben.bag("TABLE shop.totals") == ana.bag(totals_of(ORDERS))


def test_indexes_made_by_hand_follow_the_table(shop):
    def keys():
        return sorted(shop.column("""SELECT split_part(pg_get_indexdef(indexrelid), 'USING ', 2)
                                     FROM pg_index JOIN managed.status ON indrelid = physical_table
                                     WHERE indexrelid::regclass::text !~ '__mm_'"""))

    shop.model("shop.orders", "SELECT * FROM raw.orders")
    shop.apply()
    table = shop.status("physical_table")["shop.orders"]
    shop.execute(f"CREATE UNIQUE INDEX ON {table} (id) WHERE amount > 0; CREATE INDEX ON {table} (lower(status))")
    both = keys()
    assert len(both) == 2
    shop.execute("ALTER TABLE raw.orders ADD note text")
    shop.assert_refresh("shop.orders", "TABLE raw.orders", "REINITIALIZE")
    assert keys() == both
    shop.model("shop.orders", ORDERS)
    shop.apply()
    assert keys() == both[:1] and any("cannot have index" in notice for notice in shop.notices)
    shop.add_order()
    shop.assert_refresh("shop.orders", ORDERS, "INCREMENTAL")


@pytest.mark.parametrize("first", ["prod", "dev"])
def test_on_create_loads_a_table_that_was_left_for_the_schedule(shop, first):
    shop.model("shop.orders", ORDERS, properties="initialize = ON_SCHEDULE")
    shop.apply(first)
    shop.model("shop.orders", ORDERS)
    shop.apply()
    shop.assert_equal("shop.orders", ORDERS)


@pytest.mark.parametrize("kind", ["MANAGED", "FULL"])
@pytest.mark.parametrize("initialize", ["ON_CREATE", "ON_SCHEDULE"])
def test_table_built_with_a_view_above_it_reads_current_rows(shop, kind, initialize):
    shop.model("shop.orders", ORDERS, properties=f"initialize = {initialize}")
    shop.apply()
    shop.add_order()
    shop.model("shop.between", "SELECT * FROM shop.orders", "VIEW")
    shop.model("shop.copy", "SELECT * FROM shop.between", kind)
    shop.apply()
    shop.assert_equal("shop.copy", ORDERS)
    assert len(set(shop.status("data_timestamp").values()) - {None}) == 1
