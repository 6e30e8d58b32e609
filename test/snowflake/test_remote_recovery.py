"""Crashes, copies of the database, and sending in the background."""
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from standin import ORDERS, Fault, StandIn, Target

BUILD = "DYNAMIC TABLE"


def assert_converged(sf):
    assert sf.changes() == sf.db.column("SELECT statement FROM managed.push_log")
    assert set(sf.states()) == {"succeeded"}
    sf.assert_settled()


def test_sender_may_die_at_any_step(sf):
    sf.deploy()
    sf.define(query=ORDERS.replace("sum", "max"))
    sf.call("apply")
    sf.call("janitor", False, True)
    control = sf.db
    statements = sf.db.column("SELECT statement FROM managed.push_log WHERE state = 'pending'")
    assert len(statements) == 5
    for statement, on, after_effect in itertools.product(statements, ["submit", "poll"], [False, True]):
        sf.db = control.connect()
        pid = sf.db.connection.info.backend_pid
        sf.account.faults[:] = [Fault(on=on, matching=statement.splitlines()[0], after_effect=after_effect,
                                      action=lambda: control.execute("SELECT pg_terminate_backend(%s)", pid))]
        assert "terminating connection" in str(sf.push_error())
    sf.db = control
    sf.push()
    assert_converged(sf)
    assert set(sf.catalog.of_kind(BUILD)) == {sf.table_name()}


def test_server_may_crash_with_asynchronous_commit(new_cluster, account):
    cluster = new_cluster(settings={"synchronous_commit": "off", "wal_writer_delay": "10s"})
    sf = Target(cluster.create_database(), account)
    sf.define()
    sf.call("apply")
    for on, matching in [("submit", BUILD), ("poll", "VIEW")]:
        account.faults[:] = [Fault(on=on, matching=matching, after_effect=True,
                                   action=lambda: cluster.stop("immediate"))]
        sf.push_error()
        wait_until(lambda: cluster.postmaster.poll() is not None)
        sf.db = cluster.start().connect(sf.db.name)
    sf.push()
    assert_converged(sf)


def test_two_senders_take_turns(queued):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda db: db.execute("CALL managed.push('sf')"), [queued.db.connect() for _ in range(3)]))
    assert_converged(queued)


def test_waiting_holds_back_no_vacuum(queued):
    queued.account.slow = BUILD
    observer, pid = queued.db.connect(), queued.db.connection.info.backend_pid
    with ThreadPoolExecutor() as pool:
        pushed = pool.submit(queued.push)
        try:
            wait_until(lambda: queued.account.requests_of("poll", BUILD))
            held = observer.rows("SELECT backend_xid, backend_xmin FROM pg_stat_activity WHERE pid = %s", pid)
        finally:
            queued.account.slow = None
        pushed.result()
    assert held == [(None, None)]


def test_restored_database_is_paused(queued):
    cluster = queued.db.cluster
    dump = cluster.run("pg_dump", database=queued.db.name).stdout
    with cluster.create_database(extension=False) as copy:
        cluster.run("psql", "-v", "ON_ERROR_STOP=1", database=copy.name, input=dump)
        queued.db = copy
        assert "resume_target" in str(queued.push_error())
        assert "paused" in copy.value("SELECT detail FROM managed_internal.target_problems")
        queued.call("refresh", "sales.totals")
        assert "paused" in copy.notices[-1]
        assert queued.account.requests == []

        role = copy.create_role()
        copy.execute(f"GRANT USAGE ON FOREIGN SERVER sf TO {role}")
        assert "must be owner" in str(copy.connect(role).error("SELECT managed.resume_target('sf')"))
        copy.execute("SELECT managed.resume_target('sf')")
        queued.push()
        assert_converged(queued)
    cluster.drop_database(copy.name)


@pytest.fixture
def live(live_db, account):
    sf = Target(live_db, account, max_attempts=1)
    sf.define()
    return sf


def wait_until_sent(sf):
    wait_until(lambda: "pending" not in sf.states())


def test_worker_sends_and_tries_again(live):
    live.account.faults.append(Fault(503, matching=BUILD, after_effect=True))
    live.call("apply")
    wait_until_sent(live)
    assert_converged(live)


def test_push_raises_the_failure_that_the_worker_met(live):
    live.catalog.warehouses.clear()
    live.call("apply")
    wait_until_sent(live)
    assert "002003" in str(live.push_error())


def test_slow_account_delays_no_local_refresh(live):
    live.account.slow = BUILD
    live.call("apply")
    wait_until(lambda: live.account.requests_of("poll", BUILD))
    live.db.deploy("local", "SELECT count(*) AS n FROM raw.orders", target_lag="100 ms", refresh_mode="AUTO")
    live.db.execute("INSERT INTO raw.orders VALUES (1, 1, 1)")
    live.db.wait_until("SELECT n = 1 FROM local")

    # The worker hands the statement over to push, whose caller can then cancel it.
    live.db.execute("SET statement_timeout = '1s'")
    assert live.push_error().sqlstate == "57014"
    assert live.account.requests_of("cancel", BUILD)


def test_slow_account_delays_no_other_target(live, keys):
    live.account.slow = BUILD
    live.call("apply")
    wait_until(lambda: live.account.requests_of("poll", BUILD))
    with StandIn(keys) as other:
        other.catalog.add_table("ANALYTICS.RAW.ORDERS")
        other.tokens["t0ken"] = "OAUTH"
        live.db.execute(f"""
            CREATE SERVER other FOREIGN DATA WRAPPER managed_snowflake
              OPTIONS (account 'org-other', database 'ANALYTICS', url '{other.url}', ca_file '{keys.certificate_file}');
            CREATE USER MAPPING FOR CURRENT_USER SERVER other OPTIONS (token 't0ken', token_type 'OAUTH');
            SELECT managed.apply(target => 'other')""")
        live.db.wait_until("SELECT bool_and(state = 'succeeded') FROM managed.push_log WHERE target = 'other'")
    live.account.slow = None
    wait_until_sent(live)
    assert len(live.account.requests_of("submit", BUILD)) == 1


def test_worker_reloads_a_full_model_on_its_cron(live):
    live.define("sales.report", kind="FULL", header=", cron '@yearly'")
    live.call("apply")
    wait_until_sent(live)
    age = "UPDATE managed_internal.outbox SET queued_at = queued_at - interval '1 year'"
    live.db.execute(age)
    wait_until(lambda: live.table("SALES.REPORT").loads == 2)
    wait_until_sent(live)

    live.db.execute(f"ALTER TABLE raw.orders DROP amount; {age}")  # it is loaded as it was built
    wait_until(lambda: live.table("SALES.REPORT").loads == 3)


def test_worker_refreshes_a_downstream_parent_before_a_reload(live):
    live.define(lag="DOWNSTREAM")
    live.define("sales.report", "TABLE sales.totals", kind="FULL", header=", cron '@yearly'")
    live.call("apply")
    wait_until_sent(live)
    live.db.execute("UPDATE managed_internal.outbox SET queued_at = queued_at - interval '1 year'")
    wait_until(lambda: live.table("SALES.REPORT").loads == 2)
    assert live.changes()[-2].endswith("REFRESH")


def test_janitor_without_credentials_sends_as_the_creator(live):
    role = live.db.create_role()
    live.db.execute(f"GRANT USAGE ON FOREIGN SERVER sf TO {role}; DROP USER MAPPING FOR postgres SERVER sf;"
                    "DELETE FROM managed.models")
    live.log_in(role)
    live.db.execute(f"SET ROLE {role}")
    live.deploy()
    live.deploy(query=ORDERS.replace("sum", "max"))
    live.db.execute("RESET ROLE")
    live.call("janitor", False, True)
    wait_until_sent(live)
    assert set(live.catalog.of_kind(BUILD)) == {live.table_name()}
