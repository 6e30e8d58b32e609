"""The statements that a deployment queues, where they differ from what snowflake_ddl shows.  None is sent."""
import re

EXTRAS = """, refresh_mode = incremental, data_retention_time_in_days = 1, creatable_type = transient,
            initialization_warehouse = big, frozen where (customer < 0), row access policy p on (customer)"""


def queue(sf, *arguments):
    """Applies, and returns the new statements with single spaces, and no quotes or versions."""
    last = sf.db.value("SELECT coalesce(max(id), 0) FROM managed.push_log")
    sf.call("apply", *arguments)
    return [re.sub(r"ANALYTICS\.MANAGED__SALES\.SALES__|__[0-9A-F]{16}", "", " ".join(text.replace('"', "").split()))
            for text in sf.db.column("SELECT statement FROM managed.push_log WHERE id > %s ORDER BY id", last)]


def starting(statements, prefix):
    return [statement for statement in statements if statement.startswith(prefix)]


def test_a_preview_keeps_only_what_a_plain_table_takes(sf):
    sf.define(properties=EXTRAS)
    queue(sf)
    sf.define(query="SELECT customer FROM raw.orders", properties=EXTRAS)
    assert starting(queue(sf, "dev", True), "CREATE OR REPLACE TRANSIENT") == [
        "CREATE OR REPLACE TRANSIENT TABLE TOTALS__PREVIEW DATA_RETENTION_TIME_IN_DAYS = 1 "
        "ROW ACCESS policy p on (customer) AS SELECT CUSTOMER FROM ANALYTICS.RAW.ORDERS"]


def test_properties_are_set_and_unset(sf):
    sf.define(header=", clustered_by customer, column_descriptions (total = 'Old')",
              properties=", data_retention_time_in_days = 2, frozen where (customer < 0)")
    queue(sf)
    sf.define(lag="2 hours", header=", description 'New', column_descriptions (customer = 'Who')",
              properties=", warehouse = big, initialize = on_schedule, frozen where (customer < 5)")
    assert [statement.split("TOTALS ")[1] for statement in starting(queue(sf), "ALTER DYNAMIC TABLE")] == [
        "UNSET DATA_RETENTION_TIME_IN_DAYS", "DROP CLUSTERING KEY", "SET TARGET_LAG = '2 hours'", "SET WAREHOUSE = BIG",
        "SET FROZEN WHERE (customer < 5)", "SET COMMENT = 'New'", "ALTER COLUMN TOTAL UNSET COMMENT",
        "ALTER COLUMN CUSTOMER COMMENT 'Who'"]


def test_the_place_of_an_iceberg_table_is_fixed(sf):
    sf.define(header=", table_format iceberg", properties=", external_volume = 'a', scheduler = enable")
    queue(sf)
    sf.define(header=", table_format iceberg", properties=", external_volume = 'a'")
    assert queue(sf) == []
    sf.define(header=", table_format iceberg", properties=", external_volume = 'b'")
    assert "stamp" in sf.db.error("SELECT managed.plan(target => 'sf')").diag.message_hint


def test_what_alter_cannot_change_needs_a_stamp(sf):
    sf.define()
    queue(sf)
    sf.define(properties=", transient = true")
    assert "stamp" in sf.db.error("SELECT managed.plan(target => 'sf')").diag.message_hint
    sf.define(header=", stamp 'two'", properties=", transient = true")
    assert starting(queue(sf), "CREATE OR REPLACE TRANSIENT DYNAMIC TABLE")


def test_parents_are_replaced_whether_or_not_the_query_is_translated(sf):
    sf.define()
    sf.define("sales.big", "SELECT customer, total FROM sales.totals WHERE total > 9", kind="VIEW")
    sf.define("sales.translated", "SELECT total / 2 AS half FROM sales.big")
    sf.define("sales.written", r"""SELECT 'a\' AS "x" FROM "sales"."big", raw.elsewhere""")
    queries = {statement.split()[5]: statement.split(" AS ", 1)[1]
               for statement in starting(queue(sf), "CREATE OR REPLACE DYNAMIC")}
    big = "(SELECT CUSTOMER, TOTAL FROM TOTALS AS TOTALS WHERE TOTAL > 9) AS BIG"
    assert queries["TRANSLATED"] == f"SELECT ((TOTAL - MOD(TOTAL, 2)) / 2)::NUMBER(38,0) AS HALF FROM {big}"
    assert queries["WRITTEN"] == rf"SELECT 'a\\' AS X FROM {big}, ANALYTICS.RAW.ELSEWHERE"
