"""Scheduled refreshes that fail: strikes, waits and what they show."""
import pytest

from harness import wait_until
from harness.worker import FAST, Gate, problems, scheduled, status, wait_for_state, wait_until_current

RATIOS = "SELECT k, 100 / v AS ratio FROM t"


@pytest.fixture
def db(live_db):
    live_db.execute("CREATE TABLE t (k int, v int); INSERT INTO t VALUES (1, 1), (2, 2)")
    return live_db


def failures(db):
    return db.value("SELECT max(failures) FROM managed_internal.progress")


def test_five_failures_suspend_a_model_until_it_is_resumed(db):
    model = db.define("ratios", RATIOS, target_lag=FAST)
    child = db.define("child", "SELECT * FROM ratios", target_lag=FAST)
    other = db.deploy("other", "SELECT k, v FROM t", target_lag=FAST)
    rows = db.bag("TABLE ratios")
    db.execute("INSERT INTO t VALUES (3, 0)")
    wait_for_state(db, model, "failing")
    assert "division by zero" in status(db, model, "last_error")
    assert status(db, child) == "failing" and model in status(db, child, "last_error")
    assert "division by zero" in problems(db)["failures"]

    wait_for_state(db, model, "suspended")
    assert status(db, child) == "suspended"
    assert scheduled(db, model, "state") == ["FAILED"] * 5
    assert scheduled(db, child, "state") == ["UPSTREAM_FAILED"] * 5
    assert db.bag("TABLE ratios") == db.bag("TABLE child") == rows
    assert "managed.resume('public.ratios', 'prod')" in problems(db)["failures"]
    times = scheduled(db, model, "started_at")
    assert all((times[i + 1] - times[i]).total_seconds() >= 0.5 * 2 ** i for i in range(4))

    db.execute("DELETE FROM t WHERE v = 0")
    db.assert_refresh(model, RATIOS, ("INCREMENTAL", "NO_DATA"))
    db.execute("INSERT INTO t VALUES (4, 4)")
    wait_until_current(db, other)
    assert status(db, model) == "suspended" and db.difference(model, RATIOS)

    db.execute("SELECT managed.resume('ratios')")
    wait_until_current(db, child)
    db.assert_equal(child, RATIOS)
    assert (status(db, model), status(db, model, "last_error"), problems(db)) == ("active", None, {})


def test_a_success_clears_the_count_and_sees_newer_data(db):
    db.define("rows", "SELECT k, v FROM t", target_lag="DOWNSTREAM")
    model = db.deploy("ratios", "SELECT k, 100 / v AS ratio FROM rows", target_lag=FAST)
    db.execute("INSERT INTO t VALUES (3, 0)")
    wait_for_state(db, model, "failing")
    assert status(db, "public.rows") == "active"
    db.execute("UPDATE t SET v = 5 WHERE v = 0")
    wait_for_state(db, model, "active")
    db.assert_equal(model, RATIOS)
    assert failures(db) == 0


@pytest.mark.parametrize("damage, cause, repair", [
    ("ALTER TABLE t RENAME TO gone", "does not exist", "ALTER TABLE gone RENAME TO t"),
    ("ALTER TABLE t ALTER v TYPE text", "operator does not exist", "ALTER TABLE t ALTER v TYPE int USING v::int"),
])
def test_an_unfit_source_is_a_wait(db, damage, cause, repair):
    model = db.deploy("ratios", RATIOS, target_lag=FAST)
    rows = db.bag("TABLE ratios")
    db.execute(damage)
    wait_for_state(db, model, "failing")
    assert cause in status(db, model, "last_error")
    assert db.bag("TABLE ratios") == rows and failures(db) == 0

    db.execute(f"{repair}; INSERT INTO t VALUES (4, 4)")
    wait_until_current(db, model)
    db.assert_equal(model, RATIOS)
    assert status(db, model) == "active" and scheduled(db, model, "state").count("FAILED") == 1


def test_a_cancelled_refresh_is_a_failure_of_that_model_alone(db):
    gate = Gate(db)
    model = db.deploy("slow", "SELECT gated(v) FROM t", target_lag=FAST, refresh_mode="AUTO")
    gate.shut()
    db.execute("INSERT INTO t VALUES (3, 3)")
    [pid] = gate.wait_for()
    assert db.value("SELECT query FROM pg_stat_activity WHERE pid = %s", pid) == f"refresh {model}"
    db.execute("SELECT pg_cancel_backend(%s)", pid)
    wait_until(lambda: scheduled(db, model, "state") == ["FAILED"], "the failure")
    gate.open()
    wait_until_current(db, model)
    assert db.value("SELECT count(*) FROM pg_stat_activity WHERE pid = %s", pid) == 1


def test_without_the_preload_status_works_and_health_says_what_to_do(cluster):
    with cluster.create_database() as db:
        model = db.deploy("one", "SELECT 1 AS v", refresh_mode="AUTO", target_lag="5 minutes")
        row = db.dicts("SELECT *, pg_typeof(physical_table)::text AS type FROM managed.status")[0]
        assert (row["model"], row["kind"], row["state"]) == (model, "MANAGED", "active")
        assert (row["target_lag"], row["type"]) == ("5 minutes", "regclass")
        assert row["lag"].total_seconds() >= 0 and row["version"] in row["physical_table"]
        assert list(problems(db)) == ["preload"] and "shared_preload_libraries" in problems(db)["preload"]
    cluster.drop_database(db.name)
