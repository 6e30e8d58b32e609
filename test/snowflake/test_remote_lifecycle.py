"""Deployments to a target, judged by what the stand-in ends up with."""
import time

import pytest

from standin import ORDERS, Fault

LARGE = "SELECT customer, total FROM sales.totals WHERE total > 100"
CHANGED = ORDERS.replace("sum", "max")


def verbs(statements):
    """Each statement as its first word, and for ALTER what it does."""
    return [" ".join(words[4:6]) if words[0] == "ALTER" else words[0] for words in map(str.split, statements)]


def fail(sf, matching):
    sf.account.faults.append(Fault(422, {"code": "003001", "sqlState": "42501", "message": "Insufficient privileges"},
                                   matching=matching))


def test_first_deployment_builds_tables_then_views(sf):
    sf.define()
    sf.define("sales.large", LARGE)
    assert sf.plan() == {"sales.totals": ("added", "build"), "sales.large": ("added", "build")}
    versions = {row["model"]: row["version"] for row in sf.call("apply")}
    assert sf.account.requests == []
    assert set(sf.states()) == {"pending"}

    kinds = [statement.split(" ANALYTICS")[0] for statement in sf.push() if "SCHEMA" not in statement]
    assert kinds == ["CREATE OR REPLACE DYNAMIC TABLE"] * 2 + ["CREATE OR REPLACE VIEW"] * 2
    assert sf.table_name() == ("ANALYTICS", "MANAGED__SALES", f"SALES__TOTALS__{versions['sales.totals'].upper()}")
    assert sf.table("SALES.LARGE").reads == [sf.table_name()]
    assert set(sf.states()) == {"succeeded"}
    assert sf.run("apply") == []
    assert sf.db.value("SELECT to_regclass('sales.totals')") is None
    sf.assert_settled()


def test_nothing_is_sent_unless_committed(sf):
    sf.define()
    sf.db.execute("BEGIN")
    sf.call("apply")
    sf.db.connect().execute("CALL managed.push('sf')")
    assert sf.push_error().sqlstate == "25001"
    sf.db.execute("ROLLBACK")
    assert (sf.push(), sf.states(), sf.account.requests) == ([], [], [])


def test_procedure_can_apply_and_push(sf):
    sf.define()
    sf.db.execute("DO $$ BEGIN PERFORM managed.apply(target => 'sf'); CALL managed.push('sf'); END $$")
    sf.assert_settled()


def test_change_keeps_grants_and_stops_the_old_table(sf):
    sf.deploy()
    old = sf.table_name()
    sf.view().grants.add("ANALYST")
    assert verbs(sf.deploy(query=CHANGED))[-2:] == ["CREATE", "SUSPEND"]
    assert sf.view().grants == {"ANALYST"}
    assert sf.running() == {sf.table_name()} != {old}
    sf.assert_settled()


def test_rollback_resumes_and_refreshes_before_the_view_moves(sf):
    sf.deploy()
    first = sf.table_name()
    sf.deploy(query=CHANGED)
    assert verbs(sf.run("rollback")) == ["RESUME", "REFRESH", "CREATE", "SUSPEND"]
    assert sf.running() == {sf.table_name()} == {first}


def test_promotion_only_moves_views(sf):
    sf.deploy()
    sf.deploy(query=CHANGED, environment="dev")
    assert sf.running() == {sf.table_name(), sf.table_name("SALES__DEV.TOTALS")}
    assert verbs(sf.run("promote", "dev")) == ["CREATE", "SUSPEND"]
    assert sf.running() == {sf.table_name()} == {sf.table_name("SALES__DEV.TOTALS")}


def test_preview_is_a_plain_table_until_prod(sf):
    sf.deploy()
    sf.define(query=CHANGED)
    sf.run("apply", "dev", True)
    preview = sf.table("SALES__DEV.TOTALS")
    assert preview.kind == "TABLE"
    assert not {"TARGET_LAG", "WAREHOUSE", "REFRESH_MODE", "INITIALIZE"} & set(preview.properties)
    sf.run("promote", "dev")
    assert sf.table().kind == "DYNAMIC TABLE"
    sf.assert_settled()


def test_properties_are_altered_in_place(sf):
    sf.deploy()
    table = sf.table_name()
    sf.define(lag="90 minutes", header=", clustered_by (customer)",
              properties=", warehouse = datalake, data_retention_time_in_days = 3")
    assert sf.plan() == {"sales.totals": ("metadata", "alter")}
    assert all(statement.startswith("ALTER DYNAMIC TABLE") for statement in sf.run("apply"))
    assert sf.table_name() == table
    assert {"TARGET_LAG": 5400, "WAREHOUSE": "DATALAKE", "DATA_RETENTION_TIME_IN_DAYS": 3,
            "CLUSTER BY": ["CUSTOMER"]}.items() <= sf.table().properties.items()
    sf.assert_settled()
    sf.deploy()
    assert sf.table().properties["WAREHOUSE"] == "ETL"
    assert not {"CLUSTER BY", "DATA_RETENTION_TIME_IN_DAYS"} & set(sf.table().properties)


def test_lags_stay_in_order_while_they_change(sf):
    sf.define()
    sf.deploy("sales.large", LARGE.replace("100", "99"))  # superseded below, and still bound by the rule
    for parent, child in [("1 hour", "1 hour"), ("1 minute", "2 minutes"), ("DOWNSTREAM", "1 minute"),
                          ("2 hours", "3 hours"), ("3 hours", "DOWNSTREAM"), ("2 minutes", "2 minutes")]:
        sf.define(lag=parent)
        sf.deploy("sales.large", LARGE, lag=child)
        sf.assert_settled()
    assert sf.account.rejected == []


def test_shared_table_meets_the_tightest_lag(sf):
    sf.deploy()
    sf.deploy(lag="1 minute", environment="dev")
    assert sf.table().properties["TARGET_LAG"] == 60
    sf.call("invalidate", "dev")
    sf.run("janitor")
    assert sf.table().properties["TARGET_LAG"] == 300
    assert sf.view("SALES__DEV.TOTALS") is None


def test_table_that_follows_its_readers_in_one_environment(sf):
    sf.define(lag="DOWNSTREAM")
    sf.define("sales.between", "SELECT * FROM sales.totals", kind="VIEW")
    sf.deploy("sales.large", "SELECT * FROM sales.between", lag="1 minute")
    sf.define(lag="1 hour")
    sf.deploy("sales.large", "SELECT total FROM sales.between", lag="2 hours", environment="dev")
    assert [sf.table(name).properties["TARGET_LAG"] for name in ("SALES.TOTALS", "SALES.LARGE")] == [60, 60]
    assert sf.plan("dev") == {}

    for name in ("large", "between", "totals"):
        sf.db.execute("SELECT managed.drop_model(%s)", f"sales.{name}")
    sf.run("apply")
    assert sf.table("SALES__DEV.TOTALS").properties["TARGET_LAG"] == 3600
    sf.run("rollback")
    assert [sf.table(name).properties["TARGET_LAG"] for name in ("SALES.TOTALS", "SALES.LARGE")] == [60, 60]
    assert [row for row in sf.status() if row["drift"]] == []


def test_refresh_says_what_it_queued(sf):
    sf.define()
    sf.define("sales.other")
    sf.define("sales.large", LARGE, kind="VIEW")
    sf.deploy("sales.top", "SELECT max(total) AS top FROM sales.large")
    rows = sf.call("refresh", "sales.top", "prod", True)
    assert [(row["model"], row["action"], row["duration"]) for row in rows] == [
        ("sales.totals", "QUEUED", None), ("sales.top", "QUEUED", None)]
    assert "force_full" in sf.db.notices[-1]


def test_table_dropped_by_hand_can_be_replaced(sf):
    sf.deploy()
    del sf.catalog.relations[sf.table_name()]
    sf.deploy(header=", stamp 'again'")
    assert sf.running() == {sf.table_name()}
    assert set(sf.states()) == {"succeeded"}


@pytest.mark.parametrize("lag, message", [("59 seconds", "1 minute"), ("2 minutes", "sales.totals")])
def test_plan_refuses_lags_that_snowflake_would(sf, lag, message):
    sf.define()
    sf.define("sales.between", "SELECT * FROM sales.totals", kind="VIEW")
    sf.define("sales.large", "SELECT * FROM sales.between", lag=lag)
    assert message in str(sf.db.error("SELECT managed.plan(target => 'sf')"))


def test_view_and_full_models(sf):
    sf.define(properties=", initialize = ON_SCHEDULE")
    sf.define("sales.large", LARGE, kind="VIEW")
    sf.define("sales.report", "SELECT count(*) AS n FROM sales.large", kind="FULL")
    assert "REFRESH" in verbs(sf.deploy("sales.top", "SELECT max(total) AS top FROM sales.large"))
    assert [sf.table(f"SALES.{name}").kind for name in ("LARGE", "REPORT", "TOP")] == ["VIEW", "TABLE", "DYNAMIC TABLE"]
    assert sf.table("SALES.TOP").reads == [sf.table_name()]
    assert verbs(sf.run("refresh", "sales.report")) == ["REFRESH", "INSERT"]
    assert verbs(sf.run("refresh", "sales.top")) == ["REFRESH"]
    assert "not deployed" in str(sf.db.error("SELECT managed.refresh('sales.other', target => 'sf')"))

    for name in ("top", "report", "large", "totals"):
        sf.db.execute("SELECT managed.drop_model(%s)", f"sales.{name}")
    sf.run("apply")
    assert sf.running() == set()
    sf.run("janitor", False, True)
    assert list(sf.catalog.relations) == [("ANALYTICS", "RAW", "ORDERS")]


def test_suspend_and_resume(sf):
    sf.define()
    sf.deploy("sales.large", LARGE)
    sf.run("suspend", "sales.totals")
    assert sf.running() == set()
    sf.assert_settled()
    sf.run("resume", "sales.totals")
    assert len(sf.running()) == 2

    sf.table().user_suspended = True  # as after five failed refreshes
    sf.run("resume", "sales.totals")
    assert len(sf.running()) == 2


def test_janitor_drops_only_what_has_expired(sf):
    sf.deploy()
    sf.deploy(query=CHANGED)
    assert sf.run("janitor") == []
    assert sf.run("janitor", True, True) == []
    assert verbs(sf.run("janitor", False, True)) == ["DROP"]
    assert set(sf.catalog.of_kind("DYNAMIC TABLE")) == {sf.table_name()}


@pytest.mark.parametrize("option, default, expected", [
    ("etl", "DATALAKE", "ETL"), ("small", "DATALAKE", "small"), ("MIXED", "DATALAKE", "Mixed"),
    (None, "small", "small")])
def test_warehouse_is_spelled_as_the_account_does(sf, option, default, expected):
    sf.catalog.warehouses += ["small", "Mixed"]
    sf.catalog.default_warehouse = default
    change = f"SET warehouse '{option}'" if option else "DROP warehouse"
    sf.db.execute(f"ALTER SERVER sf OPTIONS ({change})")
    sf.deploy()
    assert sf.table().properties["WAREHOUSE"] == expected
    assert sf.account.requests_of("submit", "DYNAMIC TABLE")[0].body.get("warehouse") == (option and expected)
    assert sf.db.column("SELECT statement FROM managed.push_log") == sf.changes()


def test_no_warehouse_at_all(sf):
    sf.catalog.default_warehouse = None
    sf.db.execute("ALTER SERVER sf OPTIONS (DROP warehouse)")
    sf.define()
    sf.call("apply")
    assert "no warehouse" in str(sf.push_error())
    assert sf.plan() == {"sales.totals": ("added", "build")}


def test_another_database_starts_from_nothing(sf):
    sf.deploy()
    sf.catalog.add_table("OTHER.RAW.ORDERS")
    sf.db.execute("ALTER SERVER sf OPTIONS (SET database 'OTHER')")
    assert sf.plan() == {"sales.totals": ("added", "build")}
    assert not any("ANALYTICS" in statement for statement in sf.run("apply"))


def test_remote_status_finds_drift(sf):
    sf.define()
    sf.define("sales.large", LARGE)
    sf.call("apply")
    assert {row["drift"] for row in sf.status()} == {"not pushed yet"}
    sf.push()
    totals, large = sf.status()
    assert (totals["model"], totals["state"], totals["target_lag"]) == ("sales.totals", "active", "5 minutes")
    assert totals["data_timestamp"].timestamp() == pytest.approx(sf.table().data_timestamp, abs=1e-5)
    assert totals["lag"].total_seconds() > 0

    sf.table().errors += [(1, "long ago"), (time.time(), "Division by zero")]
    sf.table().properties.update(TARGET_LAG=120, WAREHOUSE="DATALAKE")
    stray = sf.catalog.relations["ANALYTICS", "MANAGED__SALES", "STRAY"] = sf.catalog.relations.pop(
        sf.table_name("SALES.LARGE"))
    stray.user_suspended = True
    assert [(row["model"], row["state"], row["last_error"], row["drift"]) for row in sf.status()] == [
        ("sales.totals", "failing", "Division by zero",
         "target_lag is 2 minutes, not 5 minutes; warehouse is DATALAKE, not ETL"),
        ("sales.large", "missing", None, "missing from the account"),
        (None, "suspended", None, "not in the catalog")]

    sf.table().user_suspended = True
    fail(sf, "REFRESH_HISTORY")
    assert sf.status()[0]["drift"].endswith("suspended, but should be running")
    assert "could not read the refresh history" in sf.db.notices[-1]


def test_drift_of_clustering_and_none_of_spelling(sf):
    sf.catalog.warehouses.append("my wh")
    sf.define("sales.other", properties=""", warehouse = '"my wh"'""")
    sf.deploy(header=", clustered_by (customer)", properties=", warehouse = 'current_warehouse()'")
    sf.assert_settled()
    sf.table("SALES.OTHER").properties["CLUSTER BY"] = sf.table().properties.pop("CLUSTER BY")
    assert {row["model"]: row["drift"] for row in sf.status()} == {
        "sales.totals": "not clustered, but should be",
        "sales.other": "clustered by LINEAR(CUSTOMER), but should not be"}


@pytest.mark.parametrize("state, message, when, expected", [
    ("UPSTREAM_FAILED", None, "4000000000.0 1440", "UPSTREAM_FAILED"), ("FAILED", "Oops", None, "Oops"),
    ("FAILED", "Oops", "4" + "0" * 18, "Oops"), ("FAILED", "Oops", "1" + "0" * 18, None),
    ("SUCCEEDED", "", "4000000000.0", None)])
def test_forms_of_refresh_history(sf, state, message, when, expected):
    sf.deploy()
    database, schema, name = sf.table_name()
    row = [name, schema, database, state, None, message, when]
    sf.account.faults.append(Fault(
        200, lambda body: {"data": [row], "resultSetMetaData": {**body["resultSetMetaData"], "numRows": 1}},
        on="poll", matching="HISTORY", after_effect=True))
    assert sf.status()[0]["last_error"] == expected


def test_failure_cancels_the_rest_and_plan_shows_it_again(sf):
    sf.define()
    sf.deploy("sales.large", LARGE)
    before = sf.running()
    sf.define(query=CHANGED)
    sf.call("apply")
    fail(sf, "SALES__LARGE")
    error = str(sf.push_error())
    assert all(part in error for part in ("sales.large", "003001", "Insufficient privileges"))
    assert sf.states()[-6:] == ["succeeded", "failed"] + ["cancelled"] * 4
    assert {sf.table_name(), sf.table_name("SALES.LARGE")} == before < sf.running()
    assert sf.db.value("SELECT count(*) FROM managed_internal.target_problems") == 1
    assert sf.push() == []

    assert sf.plan() == {"sales.totals": ("breaking", "reuse"), "sales.large": ("indirect_breaking", "build")}
    sf.run("apply")
    assert not before & sf.running()
    assert sf.db.value("SELECT count(*) FROM managed_internal.target_problems") == 0
    sf.assert_settled()


@pytest.mark.parametrize("change, failing, shown", [
    (lambda sf: sf.define(lag="1 hour"), "ALTER", ("metadata", "alter")),
    (lambda sf: sf.define(header=", description 'Totals'"), "VIEW", ("metadata", "alter")),
    (lambda sf: sf.define(query=CHANGED), "VIEW", ("breaking", "reuse")),
    (lambda sf: sf.db.execute("SELECT managed.drop_model('sales.totals')"), "DROP", ("removed", "drop"))])
def test_each_kind_of_failed_change_is_planned_again(sf, change, failing, shown):
    sf.deploy()
    change(sf)
    sf.call("apply")
    fail(sf, failing)
    sf.push_error()
    assert sf.plan() == {"sales.totals": shown}
    assert sf.run("apply") != []
    sf.assert_settled()


def test_failed_change_can_be_taken_back(sf):
    sf.deploy()
    sf.define(query=CHANGED)
    sf.call("apply")
    fail(sf, "DYNAMIC TABLE")
    sf.push_error()
    assert sf.deploy() == []
    assert sf.run("janitor", False, True) == []
    sf.assert_settled()


def test_half_made_change_is_undone(sf):
    sf.deploy()
    before = sf.table().properties
    sf.define(lag="1 hour", properties=", data_retention_time_in_days = 3")
    sf.call("apply")
    sf.account.faults.append(Fault(422, matching="ALTER", skip=1))
    sf.push_error()
    assert sf.table().properties != before
    sf.deploy()
    assert sf.table().properties == before


def test_models_may_read_sources_that_are_only_there(sf):
    for name in ("DECLARED", "UNKNOWN"):
        sf.catalog.add_table(f"ANALYTICS.RAW.{name}")
    sf.define("raw.declared", "", kind="EXTERNAL", header=", columns (a int, b int)")
    sf.define("sales.halves", "SELECT a / b AS half FROM raw.declared")
    sf.deploy("sales.native", "SELECT half FROM sales.halves JOIN raw.unknown QUALIFY rank() OVER (ORDER BY x:y) = 1",
              header=", dialect snowflake")
    assert sf.table("SALES.HALVES").reads == [("ANALYTICS", "RAW", "DECLARED")]
    assert sf.table("SALES.NATIVE").reads == [sf.table_name("SALES.HALVES"), ("ANALYTICS", "RAW", "UNKNOWN")]
    sf.assert_settled()


def test_names_and_text_cannot_break_out(sf):
    description = "it's \\'; DROP TABLE raw.orders; -- é"
    sf.deploy('"My ""odd""; schema"."a.b"', header=", description '{}'".format(description.replace("'", "''")))
    assert sf.catalog.relations["ANALYTICS", 'My "odd"; schema', "a.b"].properties["COMMENT"] == description
    sf.assert_settled()


def test_later_statements_go_only_if_their_premise_holds(sf):
    sf.deploy()
    first = sf.table_name()
    sf.define(query=CHANGED)
    sf.call("apply", "dev")
    sf.call("promote", "dev")
    sf.call("janitor", False, True)
    sf.define()
    sf.define("other.totals")
    sf.call("apply", "qa", False, ["other.totals"])
    fail(sf, "MAX(")
    sf.push_error()
    assert sf.table_name() == first and first in sf.running()
    assert sf.table_name("OTHER__QA.TOTALS") in sf.running()
    assert len(sf.account.requests_of("submit", "DROP")) == 0


def test_janitor_spares_a_table_that_a_view_failed_to_leave(sf):
    sf.deploy()
    sf.define(query=CHANGED)
    sf.call("apply")
    fail(sf, "VIEW")
    sf.push_error()
    assert sf.run("janitor", False, True) == []
    assert sf.plan() == {"sales.totals": ("breaking", "reuse")}


def test_janitor_drops_again_what_it_failed_to(sf):
    sf.deploy()
    sf.run("apply", "qa")
    sf.deploy(query=CHANGED, environment="dev")
    for environment in ("dev", "qa"):
        sf.call("invalidate", environment)
    sf.call("janitor", False, True)
    sf.account.faults.append(Fault(422, matching="DROP", times=2))
    sf.push_error()
    assert len(sf.catalog.relations) == 6

    assert [row["type"] for row in sf.call("janitor", True)] == ["leftover"] * 3
    assert verbs(sf.run("janitor")) == ["DROP"] * 3
    assert len(sf.catalog.relations) == 3 and sf.table()
    assert sf.call("janitor") == []


def test_failed_suspension_can_be_asked_for_again(sf):
    sf.deploy()
    sf.call("suspend", "sales.totals")
    fail(sf, "SUSPEND")
    sf.push_error()
    sf.run("suspend", "sales.totals")
    assert sf.running() == set()


@pytest.mark.parametrize("rival, environment", [('"SALES"."TOTALS"', "prod"), ('"SALES__DEV"."TOTALS"', "dev")])
def test_plan_refuses_names_that_fold_alike(sf, rival, environment):
    sf.deploy(rival)
    sf.define()
    error = sf.db.error("SELECT managed.plan(%s, target => 'sf')", environment)
    assert error.sqlstate == "42P07" and "sales.totals" in str(error)


def test_old_entries_are_forgotten_but_not_their_effects(sf):
    sf.deploy()
    sf.deploy(query=CHANGED)
    sf.run("janitor", False, True)
    sf.db.execute("""
        INSERT INTO managed_internal.outbox (target, model, statement, needs, queued_by, object, effect, preview,
                                             reads, target_lag, state)
        SELECT 'sf', 'filler', '', '{}', 'postgres', '', 'none', false, '{}', 0, 'succeeded'
        FROM generate_series(1, 10000)""")
    sf.push()
    assert sf.db.column("SELECT effect FROM managed_internal.outbox WHERE model <> 'filler'") == ["create"] * 2
    sf.assert_settled()


def test_statements_parse_with_sqlglot(sf):
    sqlglot = pytest.importorskip("sqlglot")
    sf.define(header=", clustered_by (customer), description 'It''s \\ here'")
    sf.define("sales.large", LARGE, kind="VIEW")
    sf.deploy("sales.report", "SELECT count(*) AS n FROM sales.large", kind="FULL")
    statements = [statement for statement in sf.changes() if "SCHEMA" not in statement]
    assert len(statements) == 6
    for statement in statements:
        # Debian 12's knows neither dynamic tables nor COPY GRANTS.
        if hasattr(sqlglot.exp, "DynamicProperty"):
            assert isinstance(sqlglot.parse_one(statement, read="snowflake"), sqlglot.exp.Create), statement
        assert isinstance(sqlglot.parse_one(statement.split("\nAS ", 1)[1], read="snowflake"), sqlglot.exp.Select)
