"""Snowflake gets the model that was written, under the names that the target gives, or the plan refuses."""
import pytest

from standin import ORDERS
from test_snowflake_ddl import EXAMPLE

NATIVE = ", dialect snowflake"
POLICY = ", physical_properties (row access policy gov.by_customer on (customer))"


def reads(sf, view="SALES.TOTALS"):
    return [".".join(name) for name in sf.table(view).reads]


def query_of(statements, table):
    return next(text for text in statements if f"__{table}__" in text.split(" AS ")[0]).split(" AS ", 1)[1]


def plan_error(sf):
    return sf.db.error("SELECT managed.plan(target => 'sf')")


@pytest.mark.parametrize("option, value, source", [
    ("role", "deployer", "ANALYTICS.PUBLIC.RAW_EVENTS"), ("schema", "landing", "ANALYTICS.LANDING.RAW_EVENTS"),
    ("sources", "public = lake.app", "LAKE.APP.RAW_EVENTS"),
    ("sources", 'public = x, public.raw_events = LAKE.APP."events",', "LAKE.APP.events")])
def test_the_example_of_sqlmesh_deploys_unedited(sf, option, value, source):
    sf.catalog.add_table(source)
    sf.set_option(option, value)
    sf.db.execute("SELECT managed.create_model(%s)", EXAMPLE)
    sf.run("apply")
    assert reads(sf, "DB.EVENTS") == [source]
    sf.assert_settled()


def test_the_standin_resolves_names_as_snowflake_does(sf):
    sf.catalog.add_table("ANALYTICS.PUBLIC.T")
    context = {"database": "ANALYTICS"}
    sf.catalog.execute("CREATE TABLE raw.copy AS SELECT * FROM t", context)
    for query in ("t", "raw.orders, nowhere", "IDENTIFIER('raw.nothing')", "(raw.orders JOIN t ON TRUE)",
                  "(WITH t AS (SELECT 1) SELECT * FROM t), t", 'raw."orders"'):
        with pytest.raises(Exception, match="does not exist"):
            sf.catalog.execute(f"CREATE VIEW raw.v AS SELECT * FROM {query}", context)


@pytest.mark.parametrize("header", ["", NATIVE])
def test_sources_are_where_the_target_says(sf, header):
    for name in ("PROD.RAW.ORDERS", "LAKE.APP.events", "ANALYTICS.OTHER.DECLARED"):
        sf.catalog.add_table(name)
    sf.set_option("sources", 'raw = PROD.RAW, raw.events = LAKE.APP."events", ext = other')
    sf.db.execute("CREATE TABLE raw.events (id int)")
    sf.define("ext.declared", "", kind="EXTERNAL", header=", columns (id int)")
    sent = sf.deploy(query="SELECT raw.orders.id, raw.events.id AS e FROM raw.orders, raw.events, ext.declared",
                     header=header)
    assert reads(sf) == ["PROD.RAW.ORDERS", "LAKE.APP.events", "ANALYTICS.OTHER.DECLARED"]
    assert "LAKE.APP.events AS EVENTS".lower() in query_of(sent, "TOTALS").lower()
    assert "raw.events" not in query_of(sent, "TOTALS").lower()
    sf.assert_settled()


def test_only_relations_are_qualified(sf):
    for name in ("ANALYTICS.RAW.lower", "LAKE.PUBLIC.T"):
        sf.catalog.add_table(name)
    sf.set_option("sources", 'raw.old = raw."lower"')
    sf.define(header=NATIVE, query="""
        WITH n (i) AS (SELECT 1 FROM dual UNION ALL SELECT i + 1 FROM n WHERE i < 3)
        SELECT NTH_VALUE(i, 2) FROM LAST OVER (ORDER BY i) AS x, EXTRACT(year FROM d) AS y
        FROM n, raw."lower", lake..t, raw.old AT (OFFSET => -1), LATERAL FLATTEN(v) f""")
    sf.call("apply")
    assert " ".join(sf.db.column("SELECT statement FROM managed.push_log")[1].split()).endswith(
        "FROM dual UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT NTH_VALUE(i, 2) FROM LAST OVER (ORDER BY i) AS x,"
        ' EXTRACT(year FROM d) AS y FROM n, "ANALYTICS"."RAW"."lower", "LAKE"."PUBLIC"."T",'
        ' "ANALYTICS"."RAW"."lower" AT (OFFSET => -1) AS old, LATERAL FLATTEN(v) f')


@pytest.mark.parametrize("name", ["IDENTIFIER('sales.totals')", """TABLE('ANALYTICS."SALES".Totals')"""])
def test_a_name_in_a_string_is_the_model(sf, name):
    sf.define()
    sf.deploy("sales.child", f"SELECT totals.total FROM {name}", header=NATIVE, environment="dev")
    assert sf.table("SALES__DEV.CHILD").reads == [sf.table_name("SALES__DEV.TOTALS")]


def test_a_source_cannot_be_the_view_of_a_model(sf):
    sf.define()
    sf.define("sales.child", "SELECT * FROM other.totals")
    sf.set_option("sources", "other = sales")
    assert 'view of model "sales.totals"' in str(plan_error(sf))


@pytest.mark.parametrize("header", ["", NATIVE])
def test_the_database_in_a_name_counts(sf, header):
    sf.catalog.databases.add("EU")
    sf.catalog.add_table("US.SHOP.ORDERS")
    sf.define("eu.shop.orders")
    sf.deploy(query="SELECT total FROM eu.shop.orders UNION ALL SELECT total FROM us.shop.orders", header=header)
    table = sf.catalog.relations["EU", "SHOP", "ORDERS"].reads[0]
    assert sf.table().reads == [table, ("US", "SHOP", "ORDERS")]
    assert sf.catalog.relations[table].reads == [("ANALYTICS", "RAW", "ORDERS")]
    sf.assert_settled()

    sf.catalog.relations[table].errors.append((2e9, "Division by zero"))
    assert [(row["model"], row["state"]) for row in sf.status()] == [
        ("shop.orders", "failing"), ("sales.totals", "active")]
    error = sf.db.error("SELECT managed.create_model('MODEL (name us.shop.orders, kind FULL); SELECT 1')")
    assert error.sqlstate == "42710"


def test_status_sees_a_model_in_its_own_database_after_the_target_moves(sf):
    sf.catalog.databases.add("EU")
    sf.deploy("eu.shop.orders")
    sf.set_option("database", "OTHER")
    assert [(row["state"], row["drift"]) for row in sf.status()] == [("active", "not pushed yet")]


def test_a_model_can_read_its_namesake_in_another_database(sf):
    sf.catalog.add_table("LAKE.SALES.TOTALS")
    sf.deploy(query="SELECT * FROM lake.sales.totals")
    assert reads(sf) == ["LAKE.SALES.TOTALS"]


@pytest.mark.parametrize("header, types", [(NATIVE, ("int", "number(9, 2)")), ("", ("INTEGER", "NUMBER(9,2)"))])
def test_declared_columns_keep_their_order_and_types(sf, header, types):
    sf.catalog.add_table("ANALYTICS.RAW.LINES")
    numeric = "number" if header else "numeric"
    header += f", columns (price int, qty {numeric}(9, 2)), column_descriptions (price = 'Cents')"
    sent = sf.deploy(query="SELECT qty, price FROM raw.lines", header=header)
    assert "( PRICE COMMENT 'Cents', QTY )" in sent[1]
    assert query_of(sent, "TOTALS").startswith("SELECT PRICE::{} AS PRICE, QTY::{} AS QTY FROM (".format(*types))


def test_a_parent_in_snowflakes_dialect_has_its_child_translated(sf):
    sf.define(query="SELECT id AS a, amount AS b, id AS v FROM raw.orders",
              header=f"{NATIVE}, columns (a int, b int, v variant)")
    sent = sf.deploy("sales.child", "SELECT a / b AS r, v ->> 'k' AS k FROM sales.totals")
    assert "MOD(A, B)" in query_of(sent, "CHILD") and "GET(V, 'k')" in query_of(sent, "CHILD")
    sf.define(query="SELECT id AS a FROM raw.orders", header=f"{NATIVE}, columns (a geography)")
    assert "geography" in str(plan_error(sf))


@pytest.mark.parametrize("guard", [POLICY, ", physical_properties (creatable_type = secure)"])
def test_a_guarded_view_is_read_by_name(sf, guard):
    sf.define("sales.guarded", "SELECT * FROM raw.orders", kind="VIEW", header=guard)
    sf.define("sales.plain", "SELECT * FROM sales.guarded", kind="VIEW")
    sf.deploy(query="SELECT * FROM sales.plain")
    assert sf.table().reads == sf.table("SALES.PLAIN").reads == [sf.table_name("SALES.GUARDED")]

    sf.define("sales.base")
    sf.define("sales.guarded", "SELECT * FROM sales.base", kind="VIEW", header=guard)
    assert 'cannot read model "sales.guarded"' in str(plan_error(sf))


def test_a_full_model_is_loaded_on_its_warehouse_from_fresh_parents(sf):
    def report(column, warehouse="datalake"):
        return sf.deploy("sales.report", f"SELECT max({column}) AS n FROM sales.between", kind="FULL",
                         header=f", physical_properties (warehouse = {warehouse})")

    sf.catalog.warehouses.append("Big")
    sf.define(lag="DOWNSTREAM")
    sf.define("sales.between", "SELECT * FROM sales.totals", kind="VIEW")
    report("total")
    assert (sf.table().loads, sf.table("SALES.REPORT").warehouse) == (1, "DATALAKE")
    assert "datalake" in sf.db.column("SELECT warehouse FROM managed.push_log")
    assert report("customer")[0].endswith("REFRESH")
    assert [text.split()[0] for text in sf.run("rollback")] == ["ALTER", "INSERT", "CREATE"]
    report("total", "big")
    sf.run("refresh", "sales.report")
    assert (sf.table().loads, sf.table("SALES.REPORT").warehouse) == (4, "Big")


@pytest.mark.parametrize("header", ["", NATIVE])
def test_another_query_is_another_version(sf, header):
    sf.catalog.add_table("PROD.RAW.ORDERS")
    sf.define(header=header)
    sf.deploy("sales.child", "SELECT * FROM sales.totals", header=header)
    old = sf.table_name()
    sf.set_option("sources", "raw = PROD.RAW")
    assert sf.plan() == {"sales.totals": ("breaking", "build"), "sales.child": ("indirect_breaking", "build")}
    sf.define("sales.unrelated", "SELECT 1 AS one", kind="VIEW")
    assert [row["model"] for row in sf.call("apply", "prod", False, ["sales.unrelated"])] == ["sales.unrelated"]

    sf.run("apply", "dev")
    assert sf.table_name() == old and reads(sf) == ["ANALYTICS.RAW.ORDERS"] and sf.plan("dev") == {}
    assert {action for _, action in sf.plan().values()} == {"reuse"}
    sf.run("promote", "dev")
    assert reads(sf) == ["PROD.RAW.ORDERS"] and sf.table("SALES.CHILD").reads == [sf.table_name()]
    sf.run("rollback")
    assert sf.table_name() == old
    sf.run("apply")
    sf.run("janitor", False, True)
    assert old not in sf.catalog.relations
    sf.assert_settled()


def test_a_query_is_translated_once_its_source_is_known(sf):
    sf.catalog.add_table("ANALYTICS.RAW.PAIRS")
    sf.define(query="SELECT a / b AS r FROM raw.pairs")
    sf.run("apply", "dev", True)
    sf.db.execute("CREATE TABLE raw.pairs (a int, b int)")
    assert sf.plan("dev") == {"sales.totals": ("breaking", "preview")}
    assert "MOD(A, B)" in query_of(sf.run("apply", "dev"), "TOTALS")
    assert sf.plan("dev") == {}


@pytest.mark.parametrize("kind, header, properties, why", [
    ("MANAGED", "", "transient = true, data_retention_time_in_days = 2", "at most 1 day"),
    ("MANAGED", "", "max_data_extension_time_in_days = 91", "90"),
    ("MANAGED", "", "scheduler = disable", "scheduler enabled"),
    ("MANAGED", "", "require user", "ON_SCHEDULE"),
    ("MANAGED", "", "start at (offset => -1)", "by a statement"),
    ("MANAGED", "", "external_volume = 'lake'", "table_format iceberg"),
    ("MANAGED", ", table_format iceberg", "catalog = 'glue'", "SNOWFLAKE"),
    ("MANAGED", ", table_format iceberg", "creatable_type = transient", "cannot be transient"),
    ("FULL", "", "backfill from raw.orders", "must be MANAGED")])
def test_plan_refuses_properties_that_snowflake_rules_out(sf, kind, header, properties, why):
    header += f", physical_properties ({properties})" * (kind != "MANAGED")
    sf.define(query=ORDERS, kind=kind, header=header, properties=f", {properties}")
    error = plan_error(sf)
    assert error.sqlstate == "22023" and why in str(error)
