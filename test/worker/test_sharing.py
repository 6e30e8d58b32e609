"""One role's models cannot keep the workers from another's, nor idle ones keep them busy."""
import pytest

from harness import wait_until
from harness.worker import FAST, Gate, assert_followed, processes, scheduled, status, wait_until_current

TOTALS = "SELECT k, sum(v) AS v FROM t GROUP BY k"


@pytest.fixture
def db(live_db):
    live_db.execute("CREATE TABLE t (k int, v int); CREATE TABLE u (v bigint)")
    return live_db


def team(db):
    role = db.create_role()
    db.execute(f"GRANT ALL ON t, u, gate TO {role}; GRANT ALL ON SCHEMA public TO {role}")
    return db.connect(role)


def define_slow(session, name):
    return session.define(name, "SELECT gated(v) FROM u", target_lag=FAST, refresh_mode="AUTO")


def test_a_cheap_model_goes_on_while_others_turn_slow(db):
    gate = Gate(db)
    slow = [define_slow(db, f"slow{i}") for i in range(5)]
    quick = db.deploy("totals", TOTALS, target_lag=FAST)
    gate.shut()
    db.execute("INSERT INTO u VALUES (1)")
    gate.wait_for(4)
    for _ in range(3):
        db.execute("INSERT INTO t VALUES (1, 10)")
        wait_until_current(db, quick)
    assert_followed(db, quick, TOTALS)
    gate.open()
    wait_until_current(db, *slow)
    assert db.value("SELECT sum(failures) FROM managed.stats") == 0


def test_a_role_gets_its_share_of_the_places_for_slow_models(db):
    gate = Gate(db)
    greedy, modest = team(db), team(db)
    for i in range(3):
        define_slow(greedy, f"slow{i}")
    greedy.apply()
    model = modest.deploy("totals", TOTALS, target_lag=FAST)
    gate.shut()
    db.execute("UPDATE managed_internal.progress SET last_duration = '1 minute'; INSERT INTO u VALUES (1)")
    gate.wait_for(3)
    db.execute("INSERT INTO t VALUES (1, 10)")
    wait_until_current(db, model)
    assert_followed(db, model, TOTALS)
    gate.open()


def test_one_worker_divides_its_time_between_roles_not_models(new_cluster):
    db = new_cluster(preload=True, settings={"managed_models.max_workers": 1}).create_database()
    db.execute("CREATE TABLE t (k int, v int); CREATE TABLE u (v bigint)")
    Gate(db)
    greedy, modest = team(db), team(db)
    for session, count in (greedy, 8), (modest, 1):
        for i in range(count):
            model = session.define(f"{session.user}_{i}", "SELECT 1 AS v FROM pg_sleep(0.06)", FAST, "FULL")
        session.apply()
    since = db.value("SELECT now()")
    latest = "SELECT model FROM managed.refresh_history WHERE started_at > %s"
    served = wait_until(lambda: models if len(models := db.column(latest, since)) >= 27 else None)
    assert served.count(model) >= len(served) / 3


@pytest.mark.parametrize("scope", ["DATABASE {database}", "ROLE {role}", "ROLE {role} IN DATABASE {database}"])
def test_refresh_timeout_ends_a_runaway(db, scope):
    gate = Gate(db)
    owner = team(db)
    model = define_slow(owner, "slow")
    owner.apply()
    setting = f"ALTER {scope.format(database=db.name, role=owner.user)} SET managed_models.refresh_timeout = '200ms'"
    assert owner.error(setting).sqlstate == "42501"
    before = wait_until(lambda: processes(db))
    db.execute(setting)
    if scope.startswith("DATABASE"):
        wait_until(lambda: not set(before) & set(processes(db)), "the workers to reconnect")
    gate.shut()
    db.execute("INSERT INTO u VALUES (1)")
    assert "refresh_timeout (200 ms)" in wait_until(lambda: status(db, model, "last_error"))
    assert db.value("SELECT failures FROM managed.stats") >= 1
    gate.open()
    wait_until_current(db, model)
    assert scheduled(db, model, "state")[-1] == "SUCCEEDED"


def test_refresh_timeout_ends_a_delivery(db):
    gate = Gate(db)
    owner = team(db)
    db.execute(f"ALTER ROLE {owner.user} SET managed_models.refresh_timeout = '200ms'; INSERT INTO u VALUES (1)")
    owner.deploy("m", "TABLE u")
    gate.shut()
    owner.execute("CREATE TABLE copy (v bigint CHECK (gated(v) > 0));"
                  "SELECT managed.create_feed('f', 'm', destination => 'copy')")
    assert "refresh_timeout (200 ms)" in db.wait_until("SELECT last_error FROM managed.feeds")
    gate.open()
    db.wait_until("SELECT count(*) FROM copy")


def test_models_go_on_while_a_member_has_the_definitions_locked(db):
    model = db.deploy("totals", TOTALS, target_lag=FAST)
    db.connect(db.create_role()).execute("BEGIN; LOCK managed.models")
    db.execute("SELECT pg_terminate_backend(pid, 30000) FROM unnest(%s::int[]) AS pid", processes(db))
    db.execute("SET lock_timeout = '5s'; INSERT INTO t VALUES (1, 1)")
    wait_until_current(db, model)
    assert_followed(db, model, TOTALS)
    assert db.value("SELECT ok FROM managed.health() WHERE name = 'sources'")


def test_a_probe_that_compiles_its_model_keeps_no_partition_locked(db):
    for t in range(6):
        db.execute(f"CREATE TABLE t{t} (day int) PARTITION BY LIST (day);" + "".join(
            f"CREATE TABLE t{t}_{p} PARTITION OF t{t} FOR VALUES IN ({p});" for p in range(30)))
        model = db.define(f"m{t}", f"TABLE t{t}", target_lag="500 milliseconds")
    db.apply()
    wait_until_current(db, model)
    db.execute("SELECT pg_terminate_backend(pid, 30000) FROM unnest(%s::int[]) AS pid", processes(db))
    now, most = db.value("SELECT now()"), 0
    while not db.value("SELECT min(data_timestamp) > %s FROM managed.status", now):
        most = max(most, db.value("""SELECT coalesce(max(count), 0) FROM (
            SELECT count(*) FROM pg_locks JOIN pg_class ON oid = relation WHERE relispartition GROUP BY pid) s"""))
    assert most <= 1


def test_idle_databases_stay_current_without_a_worker(new_cluster):
    cluster = new_cluster(preload=True, settings={"managed_models.max_workers": 1, "autovacuum": "off"})
    databases = [cluster.create_database() for _ in range(3)]
    for db in databases:
        db.execute("CREATE TABLE t (k int, v int)")
        model = db.deploy("totals", TOTALS, target_lag=FAST)

    def rests():
        workers = "SELECT array_agg(pid) FROM pg_stat_activity WHERE backend_type = 'managed_models worker'"
        before = db.value(workers)
        for each in databases * 3:
            wait_until_current(each, model)
        return db.value(workers) == before

    for write in "INSERT INTO t VALUES (1, 1)", "BEGIN; INSERT INTO t VALUES (2, 2); PREPARE TRANSACTION '{}'":
        wait_until(rests, "data timestamps to advance with no new process")
        for each in databases:
            each.execute(write.format(each.name))
        for each in databases:
            wait_until_current(each, model)
            assert_followed(each, model, TOTALS)
    for each in databases:
        each.execute(f"COMMIT PREPARED '{each.name}'")
        wait_until_current(each, model)
        assert_followed(each, model, TOTALS)
