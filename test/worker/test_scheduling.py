"""What the worker refreshes, when, and at which instant."""
import pytest

from harness import wait_until
from harness.chaos import Bank
from harness.worker import FAST, Gate, assert_followed, problems, scheduled, status, wait_for_state, wait_until_current

TOTALS = "SELECT k, sum(v) AS v FROM t GROUP BY k"


@pytest.fixture
def db(live_db):
    live_db.execute("CREATE TABLE t (k int, v int); INSERT INTO t VALUES (1, 1), (2, 2)")
    return live_db


def test_a_model_follows_its_source_incrementally(db):
    model = db.deploy("totals", TOTALS, target_lag=FAST)
    db.execute("INSERT INTO t VALUES (1, 10), (3, 30)")
    wait_until_current(db, model)
    wait_until_current(db, model)
    db.assert_equal(model, TOTALS)
    assert scheduled(db, model) == ["INCREMENTAL"]
    assert status(db, model, "last_changed_at < data_timestamp")
    assert problems(db) == {}


def test_idle_models_stay_current_without_writing(new_cluster):
    db = new_cluster(preload=True, settings={"autovacuum": "off", "managed_models.janitor_interval": 1}).connect()
    db.execute("CREATE EXTENSION managed_models; CREATE TABLE t (k int, v int)")
    db.define("totals", TOTALS, target_lag="DOWNSTREAM")
    db.execute("SELECT managed.create_model('MODEL (name v); SELECT * FROM totals')")
    child = db.deploy("child", "SELECT * FROM v", target_lag=FAST)
    wait_until_current(db, child)
    next_xid = "SELECT pg_snapshot_xmax(pg_current_snapshot())"
    before, now = db.value(next_xid), db.value("SELECT now()")
    db.wait_until("SELECT min(data_timestamp) > %s + interval '2.5 s' FROM managed.status", now)
    assert db.value(next_xid) == before
    assert list(problems(db)) == ["vacuum"]


def test_a_model_is_not_refreshed_sooner_than_its_lag_asks(db):
    lazy = db.define("lazy", TOTALS, target_lag="1 hour")
    eager = db.deploy("eager", TOTALS, target_lag=FAST)
    db.execute("INSERT INTO t VALUES (1, 10)")
    for _ in range(3):
        wait_until_current(db, eager)
    assert scheduled(db, eager) and not scheduled(db, lazy)

    db.deploy("lazy", TOTALS, target_lag=FAST)
    wait_until_current(db, lazy)
    assert_followed(db, lazy, TOTALS)


def test_downstream_refreshes_only_when_something_drives_it(db):
    parent = db.deploy("totals", TOTALS, target_lag="DOWNSTREAM")
    assert any("DOWNSTREAM" in notice and parent in notice for notice in db.notices)
    assert parent in problems(db)["downstream"]

    child = db.deploy("child", "SELECT * FROM totals", target_lag=FAST)
    db.execute("INSERT INTO t VALUES (1, 10)")
    wait_until_current(db, parent, child)
    assert_followed(db, child, TOTALS)
    assert scheduled(db, parent, "data_timestamp") == scheduled(db, child, "data_timestamp") != []
    assert problems(db) == {}


def test_a_diamond_never_shows_two_instants(live_db):
    bank = Bank(live_db)
    with bank.load():
        wait_until(lambda: all(len(scheduled(live_db, model)) >= 15 for model in bank.AUDITED), "refreshes")
    bank.check()


def test_a_slow_child_freezes_neither_its_parent_nor_its_sibling(db):
    gate = Gate(db)
    parent = db.define("totals", TOTALS, target_lag=FAST)
    sibling = db.define("sibling", "SELECT * FROM totals", target_lag=FAST)
    slow = db.deploy("slow", "SELECT k, gated(v) AS v FROM totals", target_lag=FAST, refresh_mode="AUTO")
    gate.shut()
    db.execute("INSERT INTO t VALUES (1, 10)")
    gate.wait_for()
    db.execute("INSERT INTO t VALUES (2, 20)")
    wait_until_current(db, parent, sibling)
    assert_followed(db, sibling, TOTALS)
    assert gate.waiting()
    gate.open()
    wait_until_current(db, slow)
    db.assert_equal(slow, TOTALS)


def test_slow_models_leave_a_worker_for_the_rest(db):
    gate = Gate(db)
    db.execute("CREATE TABLE u (v bigint)")
    slow = [db.define(f"slow{i}", "SELECT gated(v) FROM u", target_lag=FAST, refresh_mode="AUTO") for i in range(5)]
    quick = db.deploy("totals", TOTALS, target_lag=FAST)
    gate.shut()
    db.execute("UPDATE managed_internal.progress SET last_duration = '1 minute' WHERE version_id IN"
               " (SELECT id FROM managed_internal.versions WHERE model LIKE '%slow%'); INSERT INTO u VALUES (1)")
    gate.wait_for(3)
    db.execute("INSERT INTO t VALUES (1, 10)")
    wait_until_current(db, quick)
    assert_followed(db, quick, TOTALS)
    assert len(gate.waiting()) == 3
    assert "managed_models.max_workers" in wait_until(lambda: problems(db).get("lag"))
    gate.open()
    wait_until_current(db, *slow)


def test_parents_that_never_rest_do_not_starve_their_child(db):
    for name, seconds in ("a", 0.11), ("b", 0.17):
        db.define(name, f"SELECT v FROM t, pg_sleep({seconds})", target_lag=FAST, refresh_mode="FULL")
    child = db.deploy("child", "SELECT v FROM a UNION ALL SELECT v FROM b", target_lag="1 second")
    for v in 10, 20:
        db.execute("INSERT INTO t VALUES (1, %s)", v)
        wait_until_current(db, child)
    db.assert_equal(child, "SELECT v FROM t UNION ALL SELECT v FROM t")


def test_many_children_share_a_refresh_of_their_parent(db):
    parent = db.define("totals", "SELECT k, v, clock_timestamp() FROM t", "DOWNSTREAM", refresh_mode="FULL")
    children = [db.define(f"child{i}", "SELECT * FROM totals", target_lag="1 second") for i in range(6)]
    db.apply()
    wait_until_current(db, *children)
    assert len(scheduled(db, parent)) < sum(len(scheduled(db, child)) for child in children) / 2


def test_open_transactions_and_a_locked_source_delay_nothing_else(db):
    db.execute("CREATE TABLE u (v int)")
    blocked = [db.define(f"blocked{i}", "SELECT v FROM u", target_lag=FAST) for i in range(6)]
    model = db.deploy("totals", TOTALS, target_lag=FAST)
    writer, reader, loader = db.connect(), db.connect(), db.connect()
    writer.execute("BEGIN; INSERT INTO t VALUES (9, 9)")
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE totals; TABLE managed.status")
    loader.execute("BEGIN; TRUNCATE u; INSERT INTO u VALUES (1)")
    for _ in range(3):
        db.execute("INSERT INTO t VALUES (1, 10)")
        wait_until_current(db, model)
        assert_followed(db, model, TOTALS)
    writer.execute("COMMIT")
    loader.execute("COMMIT")
    wait_until_current(db, model, *blocked)
    assert_followed(db, model, TOTALS)
    assert db.rows("TABLE blocked5") == [(1,)]
    assert db.column("SELECT DISTINCT state FROM managed.refresh_history") == ["SUCCEEDED"]


def test_on_schedule_is_initialized_by_the_worker(db):
    lazy = db.define("lazy", TOTALS, initialize="ON_SCHEDULE")
    model = db.deploy("totals", TOTALS, target_lag=FAST, initialize="ON_SCHEDULE")
    wait_for_state(db, model, "active")
    db.assert_equal(model, TOTALS)
    assert db.column("SELECT trigger FROM managed.refresh_history") == ["SCHEDULED"]
    assert status(db, lazy) == "uninitialized"


def test_suspended_and_superseded_versions_stand_still(db):
    db.deploy("totals", "SELECT k, v FROM t", target_lag=FAST)
    child = db.define("child", "SELECT * FROM totals", target_lag=FAST)
    other = db.define("other", TOTALS, target_lag=FAST)
    model = db.deploy("totals", TOTALS, target_lag=FAST)
    db.execute("SELECT managed.suspend('totals')")
    wait_until_current(db, other)
    db.execute("INSERT INTO t VALUES (1, 10)")
    for _ in range(3):
        wait_until_current(db, other)
    assert (status(db, model), status(db, child)) == ("suspended", "suspended")
    assert scheduled(db, model) == scheduled(db, child) == []

    db.execute("SELECT managed.resume('totals')")
    wait_until_current(db, child)
    assert_followed(db, child, TOTALS)
    assert scheduled(db, model) == ["INCREMENTAL"]


def test_a_full_model_is_reloaded_on_its_cron(db):
    db.execute("SELECT managed.create_model(%s)", f"MODEL (name nightly, kind FULL, cron '0 0 1 1 *'); {TOTALS}")
    child = db.deploy("child", "SELECT * FROM nightly", target_lag=FAST)
    db.execute("INSERT INTO t VALUES (1, 10)")
    wait_until_current(db, child)
    assert db.difference("nightly", TOTALS)

    db.execute("UPDATE managed_internal.progress SET data_timestamp = data_timestamp - interval '1 year'"
               " WHERE version_id = (SELECT id FROM managed_internal.versions WHERE kind = 'FULL')")
    wait_until(lambda: not db.difference(child, TOTALS), "the reload")
    assert scheduled(db, "public.nightly") == ["FULL"]


def test_a_view_model_comes_back_with_its_source(db):
    db.execute("SELECT managed.create_model('MODEL (name v); SELECT k, v FROM t')")
    db.apply()
    db.execute("DROP TABLE t CASCADE")
    wait_for_state(db, "public.v", "failing")
    db.execute("CREATE TABLE t (k int, v int); INSERT INTO t VALUES (7, 7)")
    wait_for_state(db, "public.v", "active")
    assert db.rows("TABLE v") == [(7, 7)]


def test_logs_are_trimmed_and_vacuumed(db):
    db.execute("ALTER TABLE managed_internal.batches SET (autovacuum_enabled = off)")
    model = db.deploy("totals", TOTALS, target_lag=FAST)
    db.execute("DO $$ BEGIN FOR i IN 1..1500 LOOP INSERT INTO t VALUES (1, i); COMMIT; END LOOP; END $$")
    db.execute("SELECT pg_stat_force_next_flush()")
    db.wait_until("SELECT count(*) = 0 FROM managed_internal.batches")
    db.wait_until("SELECT pg_stat_get_vacuum_count('managed_internal.batches'::regclass) > 0")
    assert_followed(db, model, TOTALS)


def test_history_is_bounded(db):
    db.execute("SET managed_models.history_limit = 5")
    model = db.deploy("totals", TOTALS)
    for _ in range(100):
        last = db.refresh(model)["data_timestamp"]
    kept = db.column("SELECT data_timestamp FROM managed.refresh_history")
    assert 5 <= len(kept) < 10 and kept[-1] == last


def test_the_worker_runs_the_janitor_with_the_databases_settings(db):
    db.define("totals", TOTALS, target_lag=FAST)
    db.apply("dev")
    db.wait_until("SELECT data_timestamp > last_changed_at FROM managed.status")
    for setting in "janitor_interval", "environment_ttl":
        db.execute(f"ALTER DATABASE {db.name} SET managed_models.{setting} = '1s'")
    db.wait_until("SELECT to_regclass('public__dev.totals') IS NULL")


def test_a_data_timestamp_in_the_future_stops_nothing(db):
    model = db.deploy("totals", TOTALS, target_lag=FAST)
    db.execute("UPDATE managed_internal.progress SET data_timestamp = now() + interval '1 day'")
    db.execute("INSERT INTO t VALUES (1, 10)")
    wait_until(lambda: not db.difference(model, TOTALS), "a refresh")
