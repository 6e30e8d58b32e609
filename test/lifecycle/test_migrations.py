"""No model blocks a migration, and where a user's object must, the error says how to get past it."""
import pytest

from harness.shop import ORDERS, TOTALS

ENUM = """CREATE TYPE status AS ENUM ('open', 'paid', 'lost');
          ALTER TABLE raw.orders ALTER status TYPE status USING status::status"""
SWAP = """ALTER TYPE status RENAME TO old; CREATE TYPE status AS ENUM ('open', 'paid');
          ALTER TABLE raw.orders ALTER status TYPE status USING status::text::status"""


@pytest.mark.parametrize("query", [
    "SELECT status::text AS label, sum(amount) FROM raw.orders GROUP BY status",
    "SELECT count(DISTINCT status) FROM raw.orders",
    "SELECT id, rank() OVER (PARTITION BY status ORDER BY id) FROM raw.orders"])
def test_an_enum_in_a_hidden_column_can_be_replaced(shop, query):
    shop.execute(ENUM)
    shop.model("shop.m", query)
    shop.apply()
    shop.execute(f"CREATE VIEW mine AS TABLE shop.m; {SWAP}; DROP TYPE old")
    for number, action in enumerate(["REINITIALIZE", "INCREMENTAL"]):
        shop.add_order(100 + number)
        shop.assert_refresh("shop.m", query, action)
    shop.assert_equal("mine", query)


def test_a_type_that_a_model_shows_waits_for_its_refresh(shop):
    shop.execute(ENUM)
    shop.model("shop.m", "TABLE raw.orders", properties="data_retention_time_in_days = 1")
    shop.model("shop.v", "TABLE raw.orders", "VIEW")
    shop.apply()
    shop.execute(SWAP)
    assert "managed.refresh('shop.m')" in shop.refusal("DROP TYPE old")[1]
    shop.execute("SELECT managed.refresh('shop.m'); DROP TYPE old")
    for model in "shop.m", "shop.v":
        shop.assert_equal(model, "TABLE raw.orders")


def test_a_superseded_version_gives_way_and_can_be_rolled_back_to(shop):
    shop.execute(ENUM)
    for query in "TABLE raw.orders", ORDERS:
        shop.model("shop.orders", query, properties="data_retention_time_in_days = 1")
        shop.model("shop.seen", "TABLE shop.orders", "VIEW")
        shop.apply()
    shop.execute("ALTER TABLE raw.orders DROP status; DROP TYPE status; SELECT managed.rollback()")
    shop.assert_equal("shop.seen", "TABLE raw.orders")


@pytest.mark.parametrize("migration", [
    ["ALTER TABLE raw.orders ALTER id TYPE bigint"],
    ["ALTER TABLE raw.orders DROP amount", "ALTER TABLE raw.orders ADD amount int DEFAULT 3"],
    ["DROP TABLE raw.orders", "CREATE TABLE raw.orders AS SELECT 1 AS id, 2 AS customer_id, 3 AS amount"],
    ["DROP SCHEMA raw CASCADE; CREATE SCHEMA raw; CREATE TABLE raw.orders (id int, customer_id int, amount int)"],
    ["CREATE TABLE raw.new (LIKE raw.orders); DROP TABLE raw.orders CASCADE; ALTER TABLE raw.new RENAME TO orders"]])
def test_a_view_model_follows_at_once_with_its_grants(shop, migration):
    reader = shop.create_role()
    shop.model("shop.orders", ORDERS, "VIEW")
    shop.model("shop.totals", TOTALS, "VIEW")
    shop.apply()
    shop.execute(f"GRANT USAGE ON SCHEMA shop TO {reader}; GRANT SELECT ON shop.orders, shop.totals TO {reader}")
    for statement in migration[:-1]:
        shop.execute(statement)
        assert 'model "shop.orders" has lost' in shop.refusal("TABLE shop.totals")[1]
    shop.execute(migration[-1])
    session = shop.as_role(reader)
    assert session.bag("TABLE shop.orders") == shop.bag(ORDERS)
    assert session.bag("TABLE shop.totals") == shop.bag(TOTALS)


@pytest.mark.parametrize("kind", ["MANAGED", "VIEW"])
@pytest.mark.parametrize("read", ["shop.orders", "shop.totals"])
def test_a_users_view_refuses_a_retype_and_names_the_way_out(shop, kind, read):
    retype = "ALTER TABLE raw.orders ALTER customer_id TYPE bigint"
    shop.model("shop.orders", ORDERS, kind)
    shop.model("shop.totals", TOTALS, kind)
    shop.apply()
    shop.execute(f"CREATE VIEW mine AS TABLE {read}; ALTER TABLE raw.orders ALTER status TYPE varchar")
    state, text = shop.refusal(retype)
    assert state == "2BP01" and read in text and "public.mine" in text and "managed.refresh()" in text
    shop.execute(f"DROP VIEW mine; {retype}; SELECT managed.refresh('shop.totals'); CREATE VIEW mine AS TABLE {read}")
    assert shop.value("SELECT pg_typeof(customer_id)::text FROM mine") == "bigint"


def test_a_hidden_column_gives_way_whatever_it_is_called(shop):
    query = "SELECT status::text AS label, sum(amount) FROM raw.orders GROUP BY status"
    shop.execute(ENUM)
    shop.model("shop.m", query)
    shop.apply()
    table = shop.status("physical_table")["shop.m"]
    column = shop.value("SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass"
                        " AND atttypid = 'status'::regtype", table)
    shop.execute(f'ALTER TABLE {table} RENAME {column} TO "{column} Old; x"; {SWAP}; DROP TYPE old')
    shop.assert_refresh("shop.m", query, "REINITIALIZE")


@pytest.mark.parametrize("way_out", ["managed.refresh('shop.m')",
                                     "managed.drop_model('shop.m'); SELECT managed.apply()",
                                     f"managed.deploy('shop.m', '{ORDERS}', '1 hour')"])
def test_a_feed_lets_go_of_a_type_with_its_model(shop, way_out):
    shop.execute(ENUM)
    shop.model("shop.m", "TABLE raw.orders")
    shop.apply()
    shop.execute("SELECT managed.create_feed('f', 'shop.m')")
    shop.add_order()
    shop.refresh("shop.m")
    shop.execute(f"{SWAP}; SELECT {way_out}; DROP TYPE old")
    assert shop.value("SELECT starts_over FROM managed.feeds")


def test_a_strangers_ddl_neither_locks_nor_runs_what_models_read(shop):
    shop.execute("""CREATE FUNCTION loud() RETURNS boolean LANGUAGE plpgsql
                        AS $$ BEGIN RAISE WARNING 'analysed'; RETURN true; END $$;
                    CREATE DOMAIN size AS int CHECK (loud())""")
    shop.model("shop.m", "SELECT id, '{1}'::size[] AS sizes FROM raw.orders", "VIEW")
    shop.apply()
    role = shop.create_role(member=False)
    shop.execute(f"CREATE VIEW mine AS TABLE shop.m; CREATE SCHEMA AUTHORIZATION {role};"
                 "REVOKE ALL ON SCHEMA managed_internal, managed_data FROM PUBLIC")
    stranger = shop.as_role(role)
    stranger.execute("""BEGIN ISOLATION LEVEL SERIALIZABLE;
        CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE orders (id int, mood mood) PARTITION BY LIST (id);
        CREATE TABLE part PARTITION OF orders FOR VALUES IN (1); CREATE TEMP TABLE scrap AS SELECT 1 AS n;
        ALTER TABLE orders ALTER mood TYPE text; ALTER TABLE orders DROP mood; DROP TYPE mood;
        CREATE FUNCTION f() RETURNS int RETURN 1; DROP FUNCTION f; CREATE VIEW v AS TABLE orders; DROP VIEW v""")
    assert stranger.notices == []
    assert shop.column("SELECT pid FROM pg_locks WHERE relation = 'raw.orders'::regclass"
                       " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())") == []
    stranger.execute("COMMIT; ALTER TABLE IF EXISTS no.such DROP n; DROP TYPE IF EXISTS no.such")
    stranger.execute("ALTER TABLE orders DETACH PARTITION part CONCURRENTLY")
    assert not shop.is_captured(f"{role}.part")


def test_a_strangers_temporary_table_does_not_stand_in_for_a_lost_source(shop):
    shop.execute("CREATE TABLE lost AS SELECT 1 AS n")
    shop.model("shop.m", "TABLE lost", "VIEW")
    shop.apply()
    shop.execute("DROP TABLE lost")
    shop.as_role(shop.create_role(member=False)).execute("CREATE TEMP TABLE lost AS SELECT 2 AS n")
    assert 'model "shop.m" has lost' in shop.refusal("TABLE shop.m")[1]
