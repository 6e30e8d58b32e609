"""Models come back from a restore, a copy, an upgrade or a failover, and go on incrementally."""
import os
import time

import pytest

from harness import Cluster, Installation, wait_until

MODELS = {
    "sales.totals": "SELECT k, count(*) AS n, sum(v) AS total FROM public.t GROUP BY k",
    "sales.large": "SELECT k, total FROM sales.totals WHERE total > 100",
    "sales.kinds": "SELECT k, count(DISTINCT v % 3) FROM public.t GROUP BY k",
}
IN_DEV = "SELECT k, total FROM sales.totals WHERE total > 200"
TOP = "SELECT max(k) FROM sales.large"
POINTERS = "SELECT environment, model, version FROM managed.status ORDER BY 1, 2"


def populate(db):
    """Models of an ordinary role in two environments, with changes pending unless a worker runs."""
    db.execute("""DO $$ BEGIN CREATE ROLE analyst LOGIN IN ROLE managed_models_user;
                  EXCEPTION WHEN duplicate_object THEN END $$""")
    db.execute(f"""CREATE TABLE t (gone int, k int, v int); ALTER TABLE t DROP gone;
                   INSERT INTO t SELECT i % 9, i FROM generate_series(1, 60) i;
                   GRANT SELECT, TRIGGER ON t TO analyst; GRANT CREATE ON DATABASE {db.name} TO analyst""")
    with db.connect("analyst") as analyst:
        for name, query in MODELS.items():
            analyst.define(name, query, target_lag="100 ms")
        analyst.execute("SELECT managed.create_model(%s)", f"MODEL (name sales.top, kind VIEW); {TOP}")
        analyst.apply()
        analyst.define("sales.large", IN_DEV, target_lag="100 ms")
        analyst.apply("dev")
    db.execute("UPDATE t SET v = v + 50 WHERE k < 4; DELETE FROM t WHERE k = 8")
    return db.rows(POINTERS)


def wait_for_models(db):
    views = {**MODELS, "sales__dev.large": IN_DEV, "sales.top": TOP}
    wait_until(lambda: not any(db.difference(view, query) for view, query in views.items()), "the models to catch up")


def assert_carries_on(db, pointers):
    assert db.rows(POINTERS) == pointers
    wait_for_models(db)
    started = db.value("SELECT clock_timestamp()")
    db.wait_until("SELECT bool_and(data_timestamp > %s) FROM managed.status WHERE kind = 'MANAGED'", started)
    since = db.value("SELECT clock_timestamp()")
    db.execute("INSERT INTO t VALUES ((SELECT max(k) + 1 FROM t), 1000)")
    wait_for_models(db)
    history = db.rows("SELECT action, model, reason FROM managed.refresh_history WHERE data_timestamp > %s", since)
    assert {action for action, *_ in history} == {"INCREMENTAL"}, history
    assert db.value("SELECT count(*) FROM managed.refresh_history WHERE state <> 'SUCCEEDED'") == 0
    assert db.value("SELECT count(*) FROM pg_trigger WHERE tgrelid = 't'::regclass") == 2


@pytest.fixture
def empty_db(live_cluster):
    """In another cluster than db, with the roles and a worker but without the extension."""
    with live_cluster.create_database(extension=False) as database:
        for role in ("managed_models_user", "analyst LOGIN IN ROLE managed_models_user"):
            database.execute(f"DO $$ BEGIN CREATE ROLE {role}; EXCEPTION WHEN duplicate_object THEN END $$")
        yield database
    live_cluster.drop_database(database.name)


def restore(db, script):
    db.cluster.run("psql", "-X", "--set=ON_ERROR_STOP=1", input=script, database=db.name)


def test_a_plain_dump(db, empty_db):
    pointers = populate(db)
    restore(empty_db, db.cluster.run("pg_dump", database=db.name).stdout)
    assert_carries_on(empty_db, pointers)


def test_a_parallel_restore(db, empty_db, tmp_path):
    pointers = populate(db)
    db.cluster.run("pg_dump", "--format=directory", "--jobs=2", f"--file={tmp_path}/dump", database=db.name)
    empty_db.cluster.run("pg_restore", "--jobs=3", "--exit-on-error", f"--dbname={empty_db.name}", tmp_path / "dump")
    assert_carries_on(empty_db, pointers)


def test_nothing_refreshes_until_a_restore_is_complete(db, empty_db):
    pointers = populate(db)
    script = db.cluster.run("pg_dump", "--no-comments", database=db.name).stdout
    last = "REFRESH MATERIALIZED VIEW managed_internal.restore_sentinel;"
    restore(empty_db, script.replace(last, ""))
    history = "SELECT count(*) FROM managed_internal.history"
    empty_db.wait_until("""SELECT count(*) > 0 FROM pg_stat_activity
                           WHERE datname = current_database() AND backend_type LIKE 'managed%'""")
    time.sleep(0.5)  # five times the lag
    assert empty_db.value(history) == db.value(history)
    empty_db.execute(last)
    assert_carries_on(empty_db, pointers)


def test_a_restore_of_a_restore_without_a_worker(db):
    populate(db)
    for _ in range(2):
        script = db.cluster.run("pg_dump", "--clean", "--if-exists", database=db.name).stdout
        restore(db, script)
        db.execute("UPDATE t SET v = v + 1")
    db.assert_refresh("sales.totals", MODELS["sales.totals"], "REINITIALIZE")
    db.execute("DELETE FROM t WHERE k = 1")
    db.assert_refresh("sales.totals", MODELS["sales.totals"])


def test_a_copy_from_a_template(live_cluster):
    with live_cluster.create_database("original") as original:
        pointers = populate(original)
        wait_for_models(original)
        original.execute("DELETE FROM t WHERE k = 2")
    with live_cluster.connect() as admin:
        admin.execute("CREATE DATABASE duplicate TEMPLATE original")
    for name in ("duplicate", "original"):
        with live_cluster.connect(name) as db:
            assert_carries_on(db, pointers)
        live_cluster.drop_database(name)


def test_a_standby_serves_the_tables_and_takes_over(new_cluster, installation):
    primary = new_cluster(preload=True)
    standby = Cluster(installation, preload=True, initdb=False)
    with primary.create_database("served") as db:
        pointers = populate(db)
        primary.run("pg_basebackup", "--write-recovery-conf", "--checkpoint=fast", "--no-sync",
                    f"--pgdata={primary.directory}/backup", as_server=True)
        (primary.directory / "backup").rename(standby.data)
        standby.configure()
        with standby, standby.connect("served") as replica:
            db.execute("INSERT INTO t VALUES (20, 2000)")
            replica.wait_until("SELECT count(*) = 1 FROM sales.large WHERE k = 20")
            assert replica.rows(POINTERS) == pointers
            assert replica.error("SELECT managed.refresh('sales.totals')").sqlstate == "25006"

            db.execute("DELETE FROM t WHERE k = 3")
            replica.wait_until("SELECT count(*) = 0 FROM t WHERE k = 3")
            primary.stop("immediate")
            replica.execute("SELECT pg_promote()")
            assert_carries_on(replica, pointers)
            assert replica.value("""SELECT count(*) FROM managed.refresh_history
                                    WHERE action = 'REINITIALIZE' AND trigger <> 'CREATION'""") == 0


def upgrade(old, installation):
    """A new cluster, not yet started, and what pg_upgrade said if it failed."""
    with old.connect() as db:
        checksums = "--enable" if db.value("SHOW data_checksums") == "on" else "--disable"
    old.configure({"shared_preload_libraries": "managed_models"})
    old.stop()
    new = Cluster(installation, preload=True)
    new.run("pg_checksums", checksums, "--no-sync", new.data, as_server=True, check=False)
    result = new.run("pg_upgrade", "--no-sync", f"--old-bindir={old.installation.bindir}", f"--old-datadir={old.data}",
                     f"--new-bindir={installation.bindir}", f"--new-datadir={new.data}", as_server=True, check=False)
    if result.returncode == 0:
        return new, None
    logs = [path.read_text() for path in new.data.glob("pg_upgrade*/*/log/*") if path.name in result.stdout]
    return new, [line for log in logs for line in log.splitlines() if "ERROR" in line] or result.stdout


def test_pg_upgrade(new_cluster, installation):
    """To the server that NEWER_PG_CONFIG names, or else to this one again."""
    pg_config = os.environ.get("NEWER_PG_CONFIG")
    newer = Installation.from_source(pg_config=pg_config) if pg_config else installation
    old = new_cluster()
    with old.create_database("upgraded") as db:
        pointers = populate(db)

    new, failure = upgrade(old, newer)
    if failure:
        control = new_cluster()
        with control.create_database(extension=False) as db:
            db.execute("CREATE TABLE t (k int)")
        if reason := upgrade(control, newer)[1]:
            pytest.skip(f"these two servers cannot upgrade even a database without the extension: {reason}")
    assert not failure
    with new, new.connect("upgraded") as db:
        assert_carries_on(db, pointers)
