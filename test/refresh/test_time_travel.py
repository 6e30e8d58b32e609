"""managed.at and managed.changes."""
from concurrent.futures import ThreadPoolExecutor

import pytest

QUERY = "SELECT k, sum(v) AS total FROM t GROUP BY k UNION ALL SELECT 0, 0 FROM t"


def retain(db, days):
    db.execute("""UPDATE managed.models SET physical_properties = physical_properties
                  || jsonb_build_object('data_retention_time_in_days', %s::int)""", days)
    db.apply()


def now(db):
    return db.value("SELECT clock_timestamp()")


def bag_at(db, instant):
    return db.bag(f"SELECT * FROM managed.at(NULL::m, '{instant}')")


@pytest.fixture
def retained(db):
    db.execute("CREATE TABLE t (k int, v int); INSERT INTO t VALUES (1, 1), (2, 2)")
    db.define("m", QUERY)
    retain(db, 1)
    return db


def test_every_earlier_state_can_be_read(retained):
    states = []
    for change, action in [("INSERT INTO t VALUES (1, 5), (1, 5)", "INCREMENTAL"),
                           ("TRUNCATE t; INSERT INTO t VALUES (3, 3)", "REINITIALIZE"),
                           ("DELETE FROM t", "INCREMENTAL")]:
        states.append((now(retained), retained.bag(QUERY)))
        retained.execute(change)
        retained.assert_refresh("m", QUERY, action)
    assert [bag_at(retained, instant) for instant, _ in states] == [bag for _, bag in states]


def test_changes_lists_what_came_and_went(retained):
    since = now(retained)
    retained.execute("UPDATE t SET v = 9 WHERE k = 1")
    at = retained.assert_refresh("m", QUERY)["data_timestamp"]
    assert retained.rows("SELECT * FROM managed.changes('m', %s) ORDER BY weight", since) == [
        (at, -1, {"k": 1, "total": 1}), (at, 1, {"k": 1, "total": 9})]
    assert retained.rows("SELECT * FROM managed.changes('m', %s)", at) == []


def test_an_instant_outside_retention_is_told_the_earliest(retained):
    earliest = retained.value("SELECT data_timestamp::text FROM managed.status")
    error = retained.error("SELECT * FROM managed.at(NULL::m, now() - interval '1 hour')")
    assert error.sqlstate == "22023" and earliest in str(error)
    assert bag_at(retained, earliest) == retained.bag(QUERY)


def test_old_changes_are_trimmed(retained):
    retained.execute("UPDATE t SET v = 9")
    retained.refresh("m")
    table = retained.value("SELECT oid::regclass::text FROM pg_class WHERE relname ~ '^changes_[0-9a-f]{16}$'")
    retained.execute(f"""ALTER TABLE {table} DISABLE TRIGGER refuse_writes;
        UPDATE {table} SET __mm_at = __mm_at - interval '2 days';
        UPDATE managed_internal.progress SET retained_since = retained_since - interval '2 days';
        UPDATE t SET v = 8 WHERE k = 1""")
    retained.assert_refresh("m", QUERY)
    assert retained.value(f"SELECT count(*) FROM {table}") == 2


def test_retention_can_be_switched_off_and_on(retained):
    since = now(retained)
    retain(retained, 0)
    retained.execute("UPDATE t SET v = 9")
    retained.assert_refresh("m", QUERY)
    assert retained.value("SELECT count(*) FROM pg_class WHERE relname ~ '^changes_[0-9a-f]{16}$'") == 0
    retain(retained, 7)
    instant, before = now(retained), retained.bag(QUERY)
    retained.execute("DELETE FROM t")
    retained.assert_refresh("m", QUERY)
    assert bag_at(retained, instant) == before
    assert retained.error("SELECT * FROM managed.at(NULL::m, %s)", since).sqlstate == "22023"


def test_switching_retention_off_waits_for_no_reader(retained):
    since = now(retained)
    reader = retained.connect()
    reader.execute("BEGIN; SELECT managed.changes('m', now())")
    retained.execute("SET statement_timeout = '30s'; UPDATE t SET v = 7")
    retained.refresh("m")
    retain(retained, 0)
    retained.execute("UPDATE t SET v = 9")
    retained.assert_refresh("m", QUERY)

    retain(retained, 7)
    instant, before = now(retained), retained.bag(QUERY)
    retained.execute("DELETE FROM t")
    retained.assert_refresh("m", QUERY)
    assert bag_at(retained, instant) == before
    assert retained.error("SELECT * FROM managed.at(NULL::m, %s)", since).sqlstate == "22023"


def test_the_past_is_for_those_who_may_read_the_present(retained):
    role = retained.create_role()
    other = retained.connect(role)
    for call in "managed.at(NULL::m, now())", "managed.changes('m', now())":
        assert other.error(f"SELECT * FROM {call}").sqlstate == "42501"
    retained.execute(f"GRANT SELECT ON m TO {role}")
    assert other.bag("SELECT * FROM managed.at(NULL::m, now())") == retained.bag(QUERY)


def test_at_takes_only_a_model(retained):
    for argument in "NULL::t", "1":
        assert retained.error(f"SELECT * FROM managed.at({argument}, now())").sqlstate == "42809"


def redefine(db, query):
    db.execute("UPDATE managed.models SET query = %s", query)
    db.apply()


def switch_retention_off(db):
    retain(db, 0)
    db.refresh("m")


def replace_the_table(db):
    db.execute("ALTER TABLE t ALTER k TYPE bigint")
    db.refresh("m")


def drop_the_version(db):
    redefine(db, QUERY + " WHERE k > 1")
    db.execute("SELECT managed.janitor(ignore_ttl => true)")


@pytest.mark.parametrize("call", ["at(NULL::m, %s)", "changes('m', %s)"])
@pytest.mark.parametrize("overtake", [
    switch_retention_off, replace_the_table, drop_the_version,
    lambda db: redefine(db, "SELECT v FROM t"), lambda db: redefine(db, f"SELECT *, 1 AS more FROM ({QUERY}) q")])
def test_older_snapshot_is_told_when_the_past_has_gone(retained, call, overtake):
    instant = now(retained)
    retained.execute("UPDATE t SET v = 9")
    retained.refresh("m")
    reader = retained.connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    overtake(retained)
    assert reader.error(f"SELECT * FROM managed.{call}", instant).sqlstate == "40001"


def test_older_snapshot_reads_the_past_of_the_version_that_it_sees(retained):
    instant, before = now(retained), retained.bag(QUERY)
    reader = retained.connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    retained.execute("UPDATE t SET v = 9")
    retained.refresh("m")
    redefine(retained, QUERY + " WHERE k > 1")
    assert bag_at(reader, instant) == before


@pytest.mark.parametrize("call", ["changes('m', 'infinity')", "table_diff('m', 'prod')"])
def test_readers_by_name_wait_for_a_view_that_is_made_again(retained, call):
    deployer = retained.connect()
    deployer.execute("BEGIN")
    redefine(deployer, "SELECT v FROM t")
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(retained.connect().rows, f"SELECT * FROM managed.{call}")
        retained.wait_until("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted")
        deployer.execute("COMMIT")
        reading.result()


def test_reader_of_changes_keeps_the_view_from_moving(retained):
    retained.connect().execute("BEGIN; SELECT managed.changes('m', now())")
    retained.execute("SET managed_models.swap_timeout = '50ms'; UPDATE managed.models SET query = 'SELECT v FROM t'")
    assert retained.error("SELECT managed.apply()").sqlstate == "55P03"
