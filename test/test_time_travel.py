"""managed.at and managed.changes."""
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
