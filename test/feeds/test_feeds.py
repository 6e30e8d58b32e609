"""create_feed, read_feed and drop_feed."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.feeds import Consumer
from harness.worker import problems

QUERY = "SELECT k, sum(v) AS total FROM t GROUP BY k"
ROWS_READ = """SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables"""


@pytest.fixture
def consumer(db):
    db.execute("CREATE TABLE t (k int, v int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    db.deploy("m", QUERY)
    db.execute("SELECT managed.create_feed('f', 'm')")
    reader = Consumer("f")
    assert reader.catch_up(db, "m") == [0, 1, 1, 1]
    return reader


def change(db, sql="UPDATE t SET v = v + 1 WHERE k = 1", action="INCREMENTAL"):
    db.execute(sql)
    db.assert_refresh("m", QUERY, action)


def test_each_refresh_is_a_position_with_its_removals_first(db, consumer):
    change(db)
    change(db, "DELETE FROM t WHERE k = 2")
    assert db.rows("SELECT feed, model, environment, role, destination, position, pending_rows FROM managed.feeds") == [
        ("f", "public.m", "prod", "postgres", None, 1, 3)]
    assert db.rows("SELECT * FROM managed.read_feed('f')") == [
        (2, -1, {"k": 1, "total": 1}), (2, 1, {"k": 1, "total": 2}), (3, -1, {"k": 2, "total": 2})]
    assert db.rows("SELECT * FROM managed.read_feed('f')") == []
    assert db.rows("SELECT position, pending_rows, last_read_at IS NULL FROM managed.feeds") == [(3, 0, False)]


def test_a_read_that_is_rolled_back_is_given_again(db, consumer):
    change(db)
    with db.connection.transaction(force_rollback=True):
        lost = db.rows("SELECT weight, data FROM managed.read_feed('f')")
    assert lost and consumer.read(db) == lost


def test_a_second_reader_waits_and_gets_other_rows_while_refreshes_go_on(db, consumer):
    first, second = db.connect(), db.connect()
    change(db)
    first.execute("BEGIN")
    assert len(consumer.read(first)) == 2
    with ThreadPoolExecutor() as pool:
        later = pool.submit(consumer.catch_up, second, "m")
        db.wait_until("SELECT count(*) = 1 FROM pg_locks WHERE NOT granted")
        change(db, "INSERT INTO t VALUES (4, 4)")
        first.execute("COMMIT")
        assert later.result() == [1]


def test_a_reader_with_an_old_snapshot_cannot_repeat_rows(db, consumer):
    change(db)
    late = db.connect()
    late.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    consumer.catch_up(db, "m")
    assert late.error("SELECT * FROM managed.read_feed('f')").sqlstate == "40001"


def test_reinitializing_deploying_and_rolling_back_show_as_what_differs(db, consumer):
    change(db, "TRUNCATE t; INSERT INTO t VALUES (1, 1), (2, 2), (3, 4)", "REINITIALIZE")
    assert consumer.catch_up(db, "m") == [-1, 1]
    change(db)
    db.deploy("m", QUERY + " HAVING k > 1")
    db.execute("SELECT managed.janitor(ignore_ttl => false)")
    assert consumer.catch_up(db, "m") == [-1, 1, -1]
    db.execute("INSERT INTO t VALUES (0, 0); SELECT managed.rollback()")
    assert consumer.catch_up(db, "m") == [1, 1]
    db.define("m", QUERY + " HAVING k > 0")
    db.apply("dev")
    assert consumer.catch_up(db, "m") == []
    db.execute("SELECT managed.promote('dev'); SELECT managed.janitor(ignore_ttl => true)")
    assert consumer.catch_up(db, "m") == [-1]


def test_other_columns_start_over(db, consumer):
    change(db)
    db.deploy("m", "SELECT k, max(v) FROM t GROUP BY k")
    assert consumer.catch_up(db, "m") == [0, 1, 1, 1]
    db.execute("ALTER TABLE t ALTER v TYPE numeric")
    db.refresh("m")
    assert consumer.catch_up(db, "m") == [0, 1, 1, 1]
    db.execute("DELETE FROM t WHERE k = 1")
    db.refresh("m")
    assert consumer.catch_up(db, "m") == [-1]


def test_a_feed_outlasts_the_absence_of_its_model(db, consumer):
    db.execute("SELECT managed.drop_model('m')")
    db.apply()
    assert "has no table in prod" in problems(db)["feeds"]
    db.deploy("m", QUERY, initialize="ON_SCHEDULE", refresh_mode="AUTO")
    assert "feeds" not in problems(db) and consumer.read(db) == []
    db.refresh("m")
    assert consumer.catch_up(db, "m") == [0, 1, 1, 1]


def test_the_feeds_of_an_environment_expire_with_it(db, consumer):
    db.apply("dev")
    db.execute("SELECT managed.create_feed('g', 'm', 'dev'); SELECT managed.invalidate('dev')")
    db.execute("SELECT managed.janitor()")
    assert db.column("SELECT feed FROM managed.feeds") == ["f"]


def test_a_forgotten_feed_starts_over_and_spares_the_others(db, consumer):
    db.execute("SET managed_models.max_log_size = '64kB'; SELECT managed.create_feed('g', 'm')")
    other = Consumer("g")
    change(db, "INSERT INTO t SELECT i, i FROM generate_series(4, 200) i")
    other.catch_up(db, "m")
    for _ in range(20):
        change(db, "UPDATE t SET v = v + 1")
        assert 0 not in other.catch_up(db, "m")
        assert db.value("SELECT pg_total_relation_size('managed_data.feed_1')") < 160 * 1024
    assert "feed f has overrun" in problems(db)["feeds"]
    assert consumer.catch_up(db, "m") == [0] + [1] * 200
    assert "feeds" not in problems(db)
    change(db)
    assert consumer.catch_up(db, "m") == [-1, 1]


def test_a_queue_that_has_lost_rows_starts_over(db, consumer):
    change(db)
    db.execute("DROP TABLE managed_data.feed_1")
    assert consumer.catch_up(db, "m") == [0, 1, 1, 1]
    change(db)
    consumer.catch_up(db, "m")
    change(db)
    assert consumer.catch_up(db, "m") == [-1, 1]


def test_a_dump_carries_the_cursor_and_the_unread_rows(cluster, db, consumer):
    change(db)
    db.execute("INSERT INTO t VALUES (9, 9)")
    with cluster.create_database(extension=False) as copy:
        cluster.run("psql", "-X", "--set=ON_ERROR_STOP=1", input=cluster.run("pg_dump", database=db.name).stdout,
                    database=copy.name)
        copy.assert_refresh("m", QUERY, "REINITIALIZE")
        assert consumer.catch_up(copy, "m") == [-1, 1, 1]
        copy.execute("SELECT managed.create_feed('g', 'm')")
    cluster.drop_database(copy.name)


def test_listeners_hear_of_new_rows_only(db, consumer):
    heard = []
    db.connection.add_notify_handler(lambda notice: heard.append((notice.channel, notice.payload)))
    db.execute("LISTEN managed_models")
    change(db, "UPDATE t SET v = v", ("INCREMENTAL", "NO_DATA"))
    assert heard == []
    change(db)
    assert heard == [("managed_models", "f")]


def test_a_value_is_spelled_alike_in_every_session(db):
    db.execute("CREATE TABLE t AS SELECT now(), 0.1::float8 + 0.2 AS f, interval '1 day', '\\x00'::bytea")
    db.deploy("m", "TABLE t")
    db.execute("SELECT managed.create_feed('f', 'm')")
    consumer = Consumer("f")
    consumer.catch_up(db, "m")
    db.execute("""DELETE FROM t; SELECT managed.refresh('m'); SET TimeZone = 'Asia/Tokyo'; SET extra_float_digits = 0;
                  SET IntervalStyle = iso_8601; SET bytea_output = escape""")
    assert consumer.catch_up(db, "m") == [-1]


def rows_read(db, sql):
    with db.connection.transaction():
        before = db.value(ROWS_READ)
        count = len(db.rows(sql))
        return count, db.value(ROWS_READ) - before


def test_a_read_costs_what_it_returns_and_so_do_changes_and_at(db):
    db.execute("""CREATE TABLE t (id int);
        SELECT managed.create_model($$MODEL (name public.m, kind MANAGED,
            physical_properties (target_lag = '1 hour', data_retention_time_in_days = 1)); TABLE t$$);
        SELECT managed.apply(); SELECT managed.create_feed('f', 'm');
        INSERT INTO t SELECT generate_series(1, 3000); SELECT managed.refresh('m'); SELECT managed.read_feed('f');
        DELETE FROM t WHERE id > 10""")
    since = db.refresh("m")["data_timestamp"]
    db.execute("SELECT managed.read_feed('f'); INSERT INTO t VALUES (0); SELECT managed.refresh('m')")
    for sql, expected in [("managed.read_feed('f')", 1), (f"managed.changes('m', '{since}')", 1),
                          (f"managed.at(NULL::m, '{since}')", 10)]:
        count, work = rows_read(db, f"SELECT * FROM {sql}")
        assert count == expected and work < 100, sql


def test_a_feed_needs_its_role_and_select_at_every_read(db, consumer):
    name = db.create_role()
    reader = db.connect(name)
    assert reader.error("SELECT managed.create_feed('g', 'm')").sqlstate == "42501"
    db.execute(f"GRANT SELECT ON m TO {name}")
    reader.execute("SELECT managed.create_feed('g', 'm')")
    assert len(reader.rows("SELECT * FROM managed.read_feed('g')")) == 4
    for call in ("read_feed('f')", "drop_feed('f')"):
        assert 'permission denied for feed "f"' in str(reader.error(f"SELECT managed.{call}"))
    db.execute("REVOKE USAGE ON SCHEMA public FROM PUBLIC")
    assert reader.error("SELECT managed.read_feed('g')").sqlstate == "42501"
    db.execute(f"GRANT USAGE ON SCHEMA public TO PUBLIC; REVOKE SELECT ON m FROM {name}")
    assert reader.error("SELECT managed.read_feed('g')").sqlstate == "42501"
    reader.execute("SELECT managed.drop_feed('g')")
    assert db.column("SELECT relname FROM pg_class WHERE relname ~ '^feed_\\d+$'") == ["feed_1"]


def test_bad_calls_are_refused(db, consumer):
    db.execute("""SELECT managed.create_model('MODEL (name public.v, kind VIEW); TABLE m'); SELECT managed.apply();
                  CREATE TABLE narrow (k int); CREATE TABLE typed (k point, total bigint);
                  CREATE UNLOGGED TABLE fleeting (LIKE m); CREATE TABLE copy (LIKE m);
                  SELECT managed.create_feed('d', 'm', destination => 'copy'), managed.drop_feed('none', true)""")
    for call, sqlstate in [
            ("create_feed('f', 'm')", "42710"), ("create_feed('', 'm')", "42602"), ("create_feed(NULL, 'm')", "22004"),
            ("create_feed('g', 'none')", "42704"), ("create_feed('g', 'v')", "42809"),
            ("create_feed('g', 'm', 'prod', 'narrow')", "42703"), ("create_feed('g', 'm', 'prod', 'typed')", "42804"),
            ("create_feed('g', 'm', 'prod', 'fleeting')", "42809"), ("create_feed('g', 'm', 'prod', 'm')", "42809"),
            ("create_feed('g', 'm', 'prod', 'copy')", "55006"), ("create_feed('g', 'm', 'prod', 0)", "42P01"),
            ("read_feed('none')", "42704"), ("read_feed('d')", "42809"), ("drop_feed('none')", "42704")]:
        assert db.error(f"SELECT managed.{call}").sqlstate == sqlstate, call
