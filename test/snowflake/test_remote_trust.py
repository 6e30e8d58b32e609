"""Audits, grants, check_target and repair; and tables that are not as the ledger has them."""
import pytest

from standin import ORDERS, Fault

CHANGED = ORDERS.replace("sum", "max")
CHILD = "SELECT customer, total FROM sales.totals"
AUDITED = ", audits (not_null(columns := (total)))"
BUILT_IN = """, audits (
    not_null(columns := (customer, total)), unique_values(columns := (customer)), number_of_rows(threshold := 1),
    unique_combination_of_columns(columns := (customer, total)), accepted_values(column := customer, is_in := (1, 2)),
    accepted_range(column := total, min_v := 0), forall(criteria := (total > 0)), at_least_one(column := total),
    not_constant(column := total), not_null_proportion(column := total, threshold := 0.5),
    mean_in_range(column := total, max_v := 9), not_null_non_blocking(columns := (total)))"""
UNAUTHORIZED = {"code": "002003", "sqlState": "02000", "message": "Dynamic table does not exist or not authorized."}


def grants(*roles):
    return f", grants ('select' = [{', '.join(map(repr, roles))}])"


def audits_in(statements):
    return [statement for statement in statements if statement.startswith("WITH")]


def test_a_failed_audit_moves_no_view(sf):
    sf.define(header=AUDITED)
    sent = sf.deploy("sales.child", CHILD)
    assert [text.split()[0] for text in sent if "SCHEMA" not in text] == ["CREATE"] * 2 + ["WITH"] + ["CREATE"] * 2
    assert ".".join(sf.table_name()) in audits_in(sent)[0]
    before = sf.table_name(), sf.table_name("SALES.CHILD")

    sf.catalog.offending_rows = 3
    sf.define(query=CHANGED, header=AUDITED)
    for _ in range(2):
        sf.call("apply")
        assert "audit not_null found 3 offending rows" in str(sf.push_error())
        assert (sf.table_name(), sf.table_name("SALES.CHILD")) == before and set(before) <= sf.running()
    sf.catalog.offending_rows = 0
    sf.run("apply")
    sf.assert_settled()

    sf.catalog.offending_rows = 3
    sf.run("rollback", "prod", sf.db.value("SELECT min(id) FROM managed.deployments"))
    assert sf.table_name() == before[0]


def test_an_audit_without_a_count_fails(sf):
    sf.define(header=AUDITED)
    sf.call("apply")
    sf.account.faults.append(Fault(200, lambda body: {**body, "data": [[None]]}, on="poll", matching="WITH",
                                   after_effect=True))
    assert "no count" in str(sf.push_error())
    assert sf.view() is None


@pytest.mark.parametrize("header", ["", ", dialect snowflake"])
def test_built_in_audits_are_sent_in_snowflakes_sql(sf, header):
    sf.define(header=header + BUILT_IN, properties=", initialize = on_schedule")
    assert "non-blocking audits are not run" in sf.call("apply")[0]["reason"]
    sent = sf.push()
    assert len(audits_in(sent)) == 11 and sent[2].endswith("REFRESH")
    for foreign in ("num_nulls", "materialized", "pg_catalog", "select from", "+ 1"):
        assert foreign not in " ".join(audits_in(sent)).lower()


def test_an_audit_reads_the_tables_of_its_environment(sf):
    sf.define("sales.other")
    sent = sf.deploy(query=f"""{CHANGED}; AUDIT (name halves);
        SELECT * FROM @this_model JOIN sales.other o USING (customer) WHERE o.total / 2 > 0""", environment="dev")
    assert ".".join(sf.table_name("SALES__DEV.OTHER")) in audits_in(sent)[0] and "MOD(" in audits_in(sent)[0]


@pytest.mark.parametrize("header", ["", ", dialect snowflake"])
def test_plan_refuses_an_audit_that_cannot_be_sent(sf, header):
    sf.define(header=header + ", audits (forall(criteria := (to_hex(total) ~ 'a')))")
    error = sf.db.error("SELECT managed.plan(target => 'sf')")
    assert error.sqlstate == "0A000" and 'audit "forall"' in error.diag.context


def test_grants_follow_the_model(sf):
    sf.deploy(header=grants("analyst"))
    assert sf.view().grants == {"ANALYST"}
    sf.view().grants.add("BY_HAND")
    sf.deploy(query=CHANGED, header=grants("auditor", "public"))
    assert sf.view().grants == {"AUDITOR", "PUBLIC", "BY_HAND"}
    sf.run("rollback")
    assert sf.view().grants == {"ANALYST", "BY_HAND"}
    sf.deploy(header=grants())
    assert sf.view().grants == {"BY_HAND"}
    sf.assert_settled()


def test_a_failed_grant_is_planned_again(sf):
    sf.deploy(header=grants("analyst"))
    sf.define(header=grants("auditor", "nobody"))
    sf.call("apply")
    assert "NOBODY" in str(sf.push_error())
    assert sf.view().grants == {"AUDITOR"}
    assert "grants" in sf.call("plan")[0]["reason"]
    sf.deploy(header=grants("analyst"))
    assert sf.view().grants == {"ANALYST"}
    sf.assert_settled()


def test_check_target_creates_nothing_and_names_what_is_missing(sf):
    sf.catalog.add_table("ANALYTICS.RAW.ORDERS", {"CUSTOMER", "AMOUNT"})
    sf.define(header=AUDITED)
    sf.define("sales.child", CHILD)
    sf.define("sales.narrow", "SELECT id FROM raw.orders")
    sf.define("sales.lost", "SELECT * FROM raw.a, raw.orders, raw.b")
    sf.db.execute("SET default_transaction_read_only = on")
    problems = sf.check("dev")
    assert problems["sales.child"] is None and "invalid identifier 'ID'" in problems["sales.narrow"]
    assert [name in problems["sales.lost"] for name in ('"A"', '"ORDERS"', '"B"')] == [True, False, True]
    assert sf.changes() == [] == sf.states()


def test_check_target_finds_a_source_that_has_gone(sf):
    sf.deploy(header=AUDITED)
    sf.define("sales.child", CHILD, header=AUDITED)
    assert sf.check() == {"sales.totals": None, "sales.child": None}
    del sf.catalog.relations["ANALYTICS", "RAW", "ORDERS"]
    assert '"RAW"."ORDERS" does not exist' in sf.check()["sales.totals"]


def test_repair_removes_all_drift(sf):
    sf.deploy(query=CHANGED)
    superseded = sf.table_name()
    sf.define(header=", clustered_by (customer)", lag="10 minutes")
    sf.define("sales.gone", header=", column_descriptions (total = 'Sum')", properties=", initialize = on_schedule")
    sf.deploy("sales.child", CHILD, lag="10 minutes")
    assert sf.repair() == []

    sf.catalog.relations[superseded].user_suspended = False
    sf.table().properties.update({"TARGET_LAG": 60, "WAREHOUSE": "DATALAKE", "CLUSTER BY": None})
    sf.table("SALES.CHILD").properties.update({"TARGET_LAG": 60, "CLUSTER BY": ["TOTAL"]})
    sf.table("SALES.CHILD").user_suspended = True
    sf.catalog.relations["ANALYTICS", "MANAGED__SALES", "STRAY"] = sf.catalog.relations.pop(sf.table_name("SALES.GONE"))
    assert [action.split()[0] for _, action in sf.repair()] == [
        "SET", "SET", "CREATE", "SET", "CLUSTER", "DROP", "RESUME", "SUSPEND", "none:"]
    assert [row["drift"] for row in sf.status() if row["drift"]] == ["not in the catalog"]
    assert "Sum" in sf.table("SALES.GONE").properties["COLUMNS"]
    assert sf.repair(drop_unknown=True) == [(None, 'DROP "ANALYTICS"."MANAGED__SALES"."STRAY"')]
    sf.assert_settled()


def test_repair_forgets_a_superseded_table_that_is_missing(sf):
    sf.deploy()
    old = sf.table_name()
    sf.deploy(query=CHANGED)
    del sf.catalog.relations[old]
    assert sf.repair() == [("sales.totals", "DROP")]
    sf.assert_settled()
    sf.run("rollback")
    assert sf.running() == {old}


def test_queries_and_audits_are_analysed_as_the_models_role(sf):
    role = sf.db.create_role()
    sf.db.execute(f"""
        CREATE FUNCTION raw.witness(int) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
        AS $$ BEGIN RAISE WARNING 'run by %', current_user; RETURN true; END $$;
        CREATE DOMAIN raw.watched AS int CHECK (raw.witness(VALUE)); SET ROLE {role}""")
    sf.define(query=f"""{ORDERS} HAVING ('{{1}}'::raw.watched[])[1] = 1;
                        AUDIT (name none); SELECT FROM @this_model WHERE total = ('{{2}}'::raw.watched[])[1]""")
    sf.db.execute("RESET ROLE")
    for call in (sf.check, lambda: sf.run("apply"), sf.plan):
        sf.db.notices.clear()
        call()
        assert {notice.split()[-1] for notice in sf.db.notices if "run by" in notice} == {role}
    sf.catalog.relations.pop(sf.table_name())
    sf.db.notices.clear()
    assert sf.repair() == [("sales.totals", "CREATE")] and sf.db.notices == []


def test_repair_takes_the_models_role(sf):
    sf.deploy()
    sf.table().user_suspended = True
    role = sf.db.create_role()
    sf.db.execute(f"GRANT USAGE ON FOREIGN SERVER sf TO {role}")
    sf.log_in(role)
    user = sf.db.connect(role)
    assert "sales.totals" in str(user.error("SELECT managed.repair('sf')"))
    assert "must be owner" in str(user.error("SELECT managed.repair('sf', true)"))


def test_rollback_builds_a_stale_table_again(sf):
    sf.define()
    sf.deploy("sales.child", CHILD)
    old = sf.table_name(), sf.table_name("SALES.CHILD")
    sf.deploy(query=CHANGED)
    for name in old:
        sf.catalog.relations[name].stale = True
    sf.run("rollback")
    assert sf.running() == set(old) and not sf.table().stale and not sf.table("SALES.CHILD").stale
    assert set(sf.states()) == {"succeeded"} and "building model" in sf.db.notices[-1]

    sf.table().stale = True  # one that a view shows is never replaced unasked
    sf.call("refresh", "sales.totals")
    assert "091930" in str(sf.push_error())


@pytest.mark.parametrize("schema_is_visible", [True, False])
def test_a_suspension_that_is_not_authorized_fails(sf, schema_is_visible):
    sf.deploy()
    sf.call("suspend", "sales.totals")
    sf.account.faults.append(Fault(422, UNAUTHORIZED, matching="SUSPEND"))
    sf.account.faults += [Fault(422, {"code": "002043"}, matching="SHOW DYNAMIC")] * (not schema_is_visible)
    assert "002003" in str(sf.push_error())
    assert sf.states()[-1] == "failed"


def test_a_plan_names_every_model_that_cannot_be_sent(sf):
    sf.define("sales.hasty", lag="10 seconds")
    sf.define("sales.local", "SELECT pg_backend_pid() AS pid FROM raw.orders")
    sf.define("sales.below", "TABLE sales.local")
    report = str(sf.db.error("SELECT managed.plan(target => 'sf')"))
    assert "1 other model is" in report and "sales.hasty" in report and "sales.local" in report
