"""managed.wait_for."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.worker import Gate, assert_followed, scheduled, wait_for_state

QUERY = "SELECT k, count(*) AS n FROM t GROUP BY k"
WAIT = "SELECT managed.wait_for(%s)"


def deploy(db):
    db.execute("CREATE TABLE t (k int); CREATE TABLE other (k int)")
    db.define("parent", "TABLE t", target_lag="DOWNSTREAM")
    db.deploy("m", "SELECT k, count(*) AS n FROM parent GROUP BY k")
    return db


@pytest.fixture
def live(live_db):
    return deploy(live_db)


def test_eight_clients_see_their_own_writes_and_share_refreshes(live):
    rounds = 15

    def client(db, k):
        for count in range(1, rounds + 1):
            db.execute("INSERT INTO t VALUES (%s)", k)
            db.execute(WAIT, "m")
            assert db.value("SELECT n FROM m WHERE k = %s", k) == count

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(client, [live.connect() for _ in range(8)], range(8)))
    assert_followed(live, "public.m", QUERY)
    assert len(scheduled(live, "public.m")) < 8 * rounds


def test_with_nothing_pending_it_needs_no_refresh(live):
    now = live.value("SELECT clock_timestamp()")
    reached = live.value("SELECT managed.wait_for('m', %s)", now)
    assert reached >= now and scheduled(live, "public.m") == []
    assert live.value("SELECT managed.wait_for('m', '-infinity')") == reached
    assert live.value("SELECT managed.wait_for('m', now() + '50 ms') >= now() + '50 ms'")


def test_it_reaches_through_a_view_and_fills_an_empty_table(live):
    live.define("late", "TABLE t", initialize="ON_SCHEDULE")
    live.execute("SELECT managed.create_model('MODEL (name public.v, kind VIEW); SELECT k FROM m JOIN late USING (k)')")
    live.apply()
    live.execute("INSERT INTO t VALUES (1)")
    live.execute(WAIT, "v")
    assert live.rows("TABLE v") == [(1,)]


def test_it_holds_no_lock_and_times_out(live):
    gate = Gate(live)
    live.deploy("slow", "SELECT gated(k) FROM t")
    gate.shut()
    live.execute("INSERT INTO t VALUES (1)")
    waiter = live.connect()
    error = waiter.error("SELECT managed.wait_for('slow', timeout => '50 ms')")
    assert error.sqlstate == "57014" and "public.slow" in str(error)
    gate.open()
    waiter.execute("BEGIN")
    waiter.execute(WAIT, "slow")
    assert waiter.column("SELECT locktype FROM pg_locks WHERE pid = pg_backend_pid()"
                         " AND relation IS DISTINCT FROM 'pg_locks'::regclass") == ["virtualxid"]
    assert waiter.rows("TABLE slow") == [(1,)]


@pytest.mark.parametrize("before, cause", [
    ("SELECT managed.suspend('parent')", "suspended"),
    ("BEGIN; INSERT INTO t VALUES (1)", "uncommitted write to public.t"),
    ("BEGIN; TRUNCATE t", "uncommitted write to public.t"),
    ("BEGIN; SELECT managed.refresh('parent')", "uncommitted"),
    ("BEGIN ISOLATION LEVEL REPEATABLE READ", "READ COMMITTED"),
])
def test_what_could_never_succeed_is_refused_with_its_cause(live, before, cause):
    live.execute(before)
    error = live.error(WAIT, "m")
    assert error.sqlstate != "57014" and cause in str(error)


def test_other_writes_and_those_rolled_back_are_no_obstacle(live):
    live.execute("BEGIN; INSERT INTO other VALUES (1); SAVEPOINT s; INSERT INTO t VALUES (1); ROLLBACK TO s")
    assert live.value("SELECT managed.wait_for('m') >= now()")


def test_it_does_not_sit_out_the_pause_after_a_failure(live):
    live.execute("ALTER TABLE t RENAME TO away")
    live.error("SELECT managed.wait_for('m', timeout => '100 ms')")
    wait_for_state(live, "public.m", "failing")
    assert "It is failing" in str(live.error("SELECT managed.wait_for('m', timeout => '100 ms')"))
    live.execute("ALTER TABLE away RENAME TO t; INSERT INTO t VALUES (1)")
    live.execute("SELECT managed.wait_for('m', timeout => '20 s')")
    live.assert_equal("m", QUERY)


def test_without_a_worker_it_is_refused(db):
    assert "shared_preload_libraries" in str(deploy(db).error(WAIT, "m"))


def test_it_needs_select_on_the_model(live):
    name = live.create_role()
    reader = live.connect(name)
    assert reader.error(WAIT, "m").sqlstate == "42501"
    live.execute(f"GRANT SELECT ON m TO {name}; INSERT INTO t VALUES (1)")
    reader.execute(WAIT, "m")
    assert reader.rows("TABLE m") == [(1, 1)]
