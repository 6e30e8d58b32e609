"""The property audit_refreshes."""
import pytest

from harness import wait_until
from harness.feeds import Consumer
from harness.worker import FAST, problems, status, wait_for_state, wait_until_current

QUERY = "SELECT id, v FROM t"
ROWS_READ = "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables"


def deploy(db, audits, lag="1 hour", rows=3, more="", properties=""):
    db.execute(f"CREATE TABLE t AS SELECT i AS id, i AS v FROM generate_series(1, {rows}) i")
    db.execute("SELECT managed.create_model(%s)", f"""
        MODEL (name public.m, kind MANAGED, audits ({audits}),
               physical_properties (target_lag = '{lag}', audit_refreshes = true {properties})); {QUERY}; {more}""")
    db.apply()


def test_a_table_keeps_its_last_good_rows_and_recovers_by_itself(live_db):
    db = live_db
    deploy(db, "number_of_rows(threshold := 0), not_null(columns := v)", FAST)
    db.deploy("child", "SELECT count(*) FROM m", target_lag=FAST)
    db.execute("SELECT managed.create_feed('f', 'm')")
    consumer = Consumer("f")
    consumer.catch_up(db, "m")

    db.execute("TRUNCATE t")
    wait_for_state(db, "public.m", "failing")
    assert "number_of_rows found 1" in status(db, "public.m", "last_error")
    assert "number_of_rows" in problems(db)["failures"]
    for count in range(1, 7):
        db.execute("INSERT INTO t VALUES (0, NULL)")
        db.wait_until("SELECT count(*) > 0 FROM managed.audit_results WHERE audit = 'not_null' AND offending_rows = %s",
                      count)
    assert status(db, "public.m") == "failing"
    assert db.value("TABLE child") == 3 and consumer.catch_up(db, "m") == []

    db.execute("UPDATE t SET v = 0")
    wait_until_current(db, "public.m", "public.child")
    db.assert_equal("m", QUERY)
    assert db.value("TABLE child") == 6 and len(consumer.catch_up(db, "m")) == 9
    wait_until(lambda: "failures" not in problems(db))
    assert db.column("SELECT offending_rows FROM managed.audit_results")[-2:] == [0, 0]


@pytest.mark.parametrize("audits, more, bad", [
    ("not_null(columns := v)", "", "(9, NULL)"),
    ("unique_values(columns := id)", "", "(1, 9)"),
    ("unique_combination_of_columns(columns := (id, v))", "", "(1, 1)"),
    ("mean_in_range(column := v, max_v := 5)", "", "(9, 90)"),
    ("twins", "AUDIT (name twins); SELECT FROM @this_model a JOIN @this_model b USING (v) WHERE a.id < b.id",
     "(9, 1)"),
    ("twins", "AUDIT (name twins); SELECT FROM @this_model a WHERE v IN (SELECT v FROM m WHERE id > a.id)", "(9, 1)"),
])
@pytest.mark.parametrize("force_full", [False, True])
def test_a_refresh_by_hand_is_refused(db, audits, more, bad, force_full):
    deploy(db, audits, more=more)
    db.execute(f"INSERT INTO t VALUES {bad}")
    error = db.error("SELECT managed.refresh('m', force_full => %s)", force_full)
    assert error.sqlstate == "23514" and "last good rows" in str(error)
    db.execute("DELETE FROM t WHERE ctid = '(0,4)'; INSERT INTO t VALUES (4, 4)")
    db.assert_refresh("m", QUERY)


def test_a_failure_by_hand_is_on_record_long_before_the_model_is_due(live_db):
    db = live_db
    deploy(db, "not_null(columns := v)")
    db.execute("INSERT INTO t VALUES (9, NULL)")
    assert db.error("SELECT managed.refresh('m')").sqlstate == "23514"
    wait_for_state(db, "public.m", "failing")
    assert "not_null" in problems(db)["failures"]
    assert db.column("SELECT offending_rows FROM managed.audit_results")[-1] == 1
    db.execute("UPDATE t SET v = 9 WHERE id = 9")
    db.assert_refresh("m", QUERY)
    assert status(db, "public.m") == "active"


def test_the_first_refresh_of_an_empty_table_is_audited(db):
    deploy(db, "number_of_rows(threshold := 5), not_constant_non_blocking(column := 1 + 1)",
           properties=", initialize = ON_SCHEDULE")
    assert db.error("SELECT managed.refresh('m')").sqlstate == "23514"
    db.execute("INSERT INTO t TABLE t")
    db.assert_refresh("m", QUERY, "FULL")


def test_audits_of_single_rows_read_only_what_has_changed(db):
    deploy(db, "not_null(columns := v), accepted_range(column := v, min_v := 0, condition := id > 1), mine", rows=5000,
           more="AUDIT (name mine); SELECT * FROM @this_model WHERE v > id")
    db.execute("UPDATE t SET v = 0 WHERE id = 7; BEGIN")
    before = db.value(ROWS_READ)
    assert db.refresh("m")["action"] == "INCREMENTAL"
    assert db.value(ROWS_READ) - before < 100
    db.assert_equal("m", QUERY)


def test_the_property_is_checked_and_stays_here(db):
    deploy(db, "not_null(columns := v)")
    assert not any("audit_refreshes" in notice for notice in db.notices)
    assert "AUDIT" not in db.value("SELECT managed.snowflake_ddl('m')").upper()
    edit = "UPDATE managed.models SET physical_properties = physical_properties || %s::jsonb"
    assert db.error(edit, '{"audit_refreshes": "often"}').sqlstate == "22023"
    db.execute(edit, '{"audit_refreshes": false}')
    assert [step["action"] for step in db.apply()] == ["alter"]
    db.execute("UPDATE t SET v = NULL")
    db.assert_refresh("m", QUERY)
