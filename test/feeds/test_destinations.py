"""Feeds that the worker applies to a table."""
import pytest

from harness import wait_until
from harness.worker import FAST, assert_followed, problems, wait_until_current

QUERY = "SELECT k, sum(v) AS total FROM t GROUP BY k"


@pytest.fixture
def db(live_db):
    live_db.execute("CREATE TABLE t (k int, v int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    live_db.deploy("m", QUERY, target_lag=FAST)
    return live_db


def feed(db, definition):
    db.execute(f"CREATE TABLE copy {definition}; SELECT managed.create_feed('f', 'm', destination => 'copy')")


def wait_for_copy(db, query=QUERY, columns="k, total"):
    wait_until(lambda: not db.difference(f"(SELECT {columns} FROM copy)", query), "the destination")


def wait_for_problem(db, text):
    wait_until(lambda: text in problems(db).get("feeds", ""), text)


def test_an_update_stays_an_update_through_deployments(db):
    db.execute("""
        CREATE TABLE copy (note text DEFAULT 'mine', total numeric, k bigint PRIMARY KEY);
        INSERT INTO copy VALUES ('kept', 1, 1), ('stray', 0, 0);
        CREATE TABLE child (k bigint REFERENCES copy DEFERRABLE INITIALLY DEFERRED); INSERT INTO child VALUES (1);
        CREATE TABLE seen (operation text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO seen VALUES (TG_OP); RETURN NULL; END';
        CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON copy FOR EACH ROW EXECUTE FUNCTION note();
        SELECT managed.create_feed('f', 'm', destination => 'copy')""")
    wait_for_copy(db)
    assert sorted(db.column("DELETE FROM seen RETURNING operation")) == ["DELETE", "INSERT", "INSERT"]
    db.execute("UPDATE t SET v = 7 WHERE k = 1; DELETE FROM t WHERE k = 2")
    wait_for_copy(db)
    assert sorted(db.column("DELETE FROM seen RETURNING operation")) == ["DELETE", "UPDATE"]
    query = "SELECT k, sum(v) + (k = 3)::int AS total FROM t GROUP BY k"
    db.deploy("m", query, target_lag=FAST)
    wait_for_copy(db, query)
    assert db.column("TABLE seen") == ["UPDATE"]
    assert db.column("SELECT note FROM copy ORDER BY k") == ["kept", "mine"]


def test_without_a_key_equal_rows_are_counted(db):
    query = "SELECT k, json_build_object('v', v) AS total FROM t"
    db.execute("INSERT INTO t VALUES (1, 1), (1, 1), (NULL, NULL), (NULL, NULL)")
    db.deploy("m", query, target_lag=FAST)
    feed(db, """(LIKE m) PARTITION BY LIST (k); CREATE TABLE ones PARTITION OF copy FOR VALUES IN (1);
                CREATE TABLE others PARTITION OF copy DEFAULT""")
    wait_for_copy(db, query)
    db.execute("DELETE FROM t WHERE ctid IN (SELECT min(ctid) FROM t WHERE k = 1 OR k IS NULL GROUP BY k)")
    wait_for_copy(db, query)


def test_a_failure_is_reported_and_stops_neither_the_model_nor_the_recovery(db):
    feed(db, "(k int PRIMARY KEY, total bigint CONSTRAINT small CHECK (total < 100))")
    wait_for_copy(db)
    db.execute("UPDATE t SET v = 100 WHERE k = 1")
    wait_for_problem(db, '"small"')
    db.execute("INSERT INTO t VALUES (4, 4)")
    wait_until_current(db, "public.m")
    assert_followed(db, "public.m", QUERY)
    db.execute("ALTER TABLE copy DROP CONSTRAINT small")
    wait_for_copy(db)
    assert "feeds" not in problems(db)

    db.execute("INSERT INTO copy VALUES (5, 0); INSERT INTO t VALUES (5, 5)")
    wait_for_copy(db)
    db.execute("TRUNCATE copy")
    wait_for_copy(db)
    db.execute("DROP TABLE copy")
    assert "has been dropped" in problems(db)["feeds"]


def test_two_rows_under_one_key_are_an_error(db):
    db.deploy("m", "SELECT k, v AS total FROM t", target_lag=FAST)
    feed(db, "(k int PRIMARY KEY, total int)")
    wait_for_copy(db)
    db.execute("DELETE FROM t WHERE k = 1; INSERT INTO t VALUES (1, 5), (1, 6)")
    wait_for_problem(db, "cannot write to")
    assert db.value("SELECT total FROM copy WHERE k = 1") == 1


def test_a_new_column_waits_for_the_destination_to_have_it(db):
    feed(db, "(k int PRIMARY KEY, total bigint)")
    query = "SELECT k, sum(v) AS total, count(*) AS n FROM t GROUP BY k"
    db.deploy("m", query, target_lag=FAST)
    wait_for_problem(db, 'lacks the model\'s column "n"')
    db.execute("ALTER TABLE copy ADD n bigint")
    wait_for_copy(db, query, "k, total, n")


def test_the_destination_is_written_as_the_creator_even_by_deferred_triggers(db):
    name = db.create_role()
    db.execute(f"GRANT SELECT ON m TO {name}; GRANT CREATE ON SCHEMA public TO {name}")
    creator = db.connect(name)
    creator.execute("""
        CREATE TABLE seen (who name);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN INSERT INTO seen VALUES (current_user); RETURN NULL; END'""")
    feed(creator, """(k int PRIMARY KEY, total bigint);
        CREATE CONSTRAINT TRIGGER note AFTER INSERT ON copy INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()""")
    wait_for_copy(db)
    assert db.column("TABLE seen") == [name] * 3
    db.execute(f"REVOKE SELECT ON m FROM {name}; INSERT INTO t VALUES (4, 4)")
    wait_for_problem(creator, "permission denied")
    assert db.value("SELECT count(*) FROM copy") == 3
    assert "shown only to members" in problems(db.connect(db.create_role()))["feeds"]


@pytest.mark.parametrize("right", ["SELECT ON m", "INSERT ON app.copy", "USAGE ON SCHEMA app"])
def test_a_revoke_stops_the_deliveries(db, right):
    role = db.create_role()
    db.execute(f"""CREATE SCHEMA app; CREATE TABLE app.copy (LIKE m); CREATE VIEW copy AS TABLE app.copy;
                   GRANT USAGE ON SCHEMA app TO {role}; GRANT ALL ON app.copy TO {role}; GRANT SELECT ON m TO {role}""")
    db.connect(role).execute("SELECT managed.create_feed('f', 'm', destination => 'app.copy')")
    wait_for_copy(db)
    db.execute(f"REVOKE {right} FROM {role}; INSERT INTO t VALUES (4, 4)")
    wait_for_problem(db, "permission denied")
    assert db.value("SELECT count(*) FROM copy") == 3
    db.execute(f"GRANT {right} TO {role}")
    wait_for_copy(db)
