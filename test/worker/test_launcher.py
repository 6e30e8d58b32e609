"""Where workers run, and how they get out of the way."""
import pytest

from harness import wait_until
from harness.worker import FAST, Gate, problems, processes, scheduled, wait_until_current

TOTALS = "SELECT k, sum(gated(v)) FROM t GROUP BY k"
MODEL = "public.totals"


def set_up(db):
    gate = Gate(db)
    db.execute("CREATE TABLE t (k int, v int)")
    db.deploy(MODEL, TOTALS, target_lag=FAST, refresh_mode="AUTO")
    return gate


def stall_a_refresh(db):
    gate = set_up(db)
    gate.shut()
    db.execute("INSERT INTO t VALUES (1, 1)")
    gate.wait_for()
    return gate


def assert_follows(*databases):
    for db in databases:
        db.execute("INSERT INTO t VALUES (1, 2)")
    for db in databases:
        wait_until_current(db, MODEL)
        db.assert_equal(MODEL, TOTALS)


@pytest.mark.parametrize("max_worker_processes, count", [(8, 7), (3, 2)])
def test_databases_take_turns_when_they_outnumber_the_workers(new_cluster, max_worker_processes, count):
    cluster = new_cluster(preload=True, settings={"max_worker_processes": max_worker_processes})
    databases = [cluster.create_database() for _ in range(count)]
    for db in databases:
        set_up(db)
    for _ in range(3):
        assert_follows(*databases)
        assert databases[0].value(
            "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'managed_models worker'") <= 4


def test_health_reports_a_shortage_of_processes(new_cluster):
    db = new_cluster(preload=True, settings={"max_worker_processes": 2}).create_database()
    assert "max_worker_processes" in wait_until(lambda: problems(db).get("worker"))


def test_a_busy_database_can_be_copied_renamed_and_dropped(live_cluster):
    with live_cluster.create_database("original") as db:
        stall_a_refresh(db)
    with live_cluster.connect() as admin:
        admin.execute("CREATE DATABASE copied TEMPLATE original")
        admin.execute("ALTER DATABASE original RENAME TO renamed")
        for name in "copied", "renamed":
            with live_cluster.connect(name) as db:
                db.execute("SELECT setval('gate', 1)")
                assert_follows(db)
            admin.execute(f"DROP DATABASE {name}")


def test_only_the_owner_of_a_database_can_drive_its_workers_out(live_cluster):
    with live_cluster.create_database("owned") as db:
        owner, stranger = db.create_role(), db.create_role()
        db.execute(f"ALTER DATABASE owned OWNER TO {owner}")
        gate = stall_a_refresh(db)
        pids = gate.waiting()
        with live_cluster.connect(user=stranger) as session:
            assert session.error("DROP DATABASE owned WITH (FORCE)").sqlstate == "42501"
        assert db.connect(stranger).error("DROP EXTENSION managed_models CASCADE").sqlstate == "42501"
        assert gate.wait_for() == pids
    with live_cluster.connect(user=owner) as session:
        session.wait_until("SELECT count(*) = 0 FROM pg_stat_activity WHERE datname = 'owned' AND usename IS NOT NULL"
                           " AND application_name = ''")
        session.execute("DROP DATABASE owned WITH (FORCE)")


def test_drop_extension_does_not_wait_for_a_refresh(live_db):
    db = live_db
    gate = stall_a_refresh(db)
    db.execute("SET statement_timeout = '30s'; DROP EXTENSION managed_models CASCADE")
    db.execute("INSERT INTO t VALUES (1, 1)")
    assert db.value("SELECT count(*) FROM pg_trigger WHERE tgrelid = 't'::regclass") == 0
    wait_until(lambda: not processes(db), "the workers to leave")

    gate.open()
    db.execute("CREATE EXTENSION managed_models")
    db.deploy("again", TOTALS, target_lag=FAST, refresh_mode="AUTO")
    wait_until_current(db, "public.again")


def test_workers_stay_out_of_templates(live_db):
    db = live_db
    set_up(db)
    db.execute(f"ALTER DATABASE {db.name} IS_TEMPLATE true")
    wait_until(lambda: not processes(db), "the workers to leave")
    assert "IS_TEMPLATE false" in problems(db)["worker"]
    db.execute(f"ALTER DATABASE {db.name} IS_TEMPLATE false")
    assert_follows(db)


@pytest.mark.parametrize("role", ["worker", "launcher"])
def test_a_terminated_process_comes_back(live_db, role):
    db = live_db
    set_up(db)
    pid = wait_until(lambda: processes(db, role))[0]
    db.execute("SELECT pg_terminate_backend(%s, 30000)", pid)
    wait_until(lambda: processes(db, role), f"a new {role}")
    assert_follows(db)


def test_the_settings_of_a_database_do_not_stop_its_workers(live_db):
    db = live_db
    for setting in ("default_transaction_isolation = serializable", "default_transaction_read_only = on",
                    "statement_timeout = 1", "lock_timeout = 1", "search_path = nowhere",
                    f"role = {db.create_role(member=False)}"):
        db.execute(f"ALTER DATABASE {db.name} SET {setting}")
    db.execute("SELECT pg_terminate_backend(pid, 30000) FROM unnest(%s::int[]) AS pid", processes(db))
    set_up(db)
    assert_follows(db)
    assert scheduled(db, MODEL, "state") == ["SUCCEEDED"]


def test_refreshes_pause_while_the_catalog_is_of_another_version(live_db):
    db = live_db
    set_up(db)
    version = db.value("SELECT extversion FROM pg_extension WHERE extname = 'managed_models'")
    set_version = "UPDATE pg_extension SET extversion = %s WHERE extname = 'managed_models'"
    db.execute(set_version, "0.0.0")
    db.wait_until("SELECT lag > '1 second' FROM managed.status")
    assert "0.0.0" in problems(db)["version"]
    db.execute(set_version, version)
    assert_follows(db)


def test_shutdown_does_not_wait_for_a_refresh(new_cluster):
    cluster = new_cluster(preload=True)
    db = cluster.connect()
    db.execute("CREATE EXTENSION managed_models")
    stall_a_refresh(db)
    db.close()
    db = cluster.restart("smart").connect()
    db.execute("SELECT setval('gate', 1)")
    assert_follows(db)
    assert set(scheduled(db, MODEL, "state")) == {"SUCCEEDED"}
