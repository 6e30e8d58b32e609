"""AUTO gives up an incremental refresh that costs more than a full one, and remembers."""
import pytest

from harness.work import work_of


def test_an_overrun_is_abandoned_remembered_and_tried_again(db):
    db.execute("""
        CREATE TABLE t AS SELECT g AS id, 1 AS rounds FROM generate_series(1, 1000) g;
        CREATE FUNCTION churn(rounds int) RETURNS int IMMUTABLE LANGUAGE sql
            RETURN (SELECT count(*) FROM generate_series(1, rounds))""")
    db.execute("CREATE TABLE gate AS SELECT 0 AS width")
    query = "SELECT sum(churn(rounds * width)) FROM t, gate"
    db.deploy("m", query, refresh_mode="AUTO")

    def swap(rounds, width):
        """Either is always zero, but the old value of one with the new value of the other is dear."""
        db.execute(f"UPDATE t SET rounds = {rounds}; UPDATE gate SET width = {width}")
        work = work_of(db, "m")
        db.assert_equal("m", query)
        return work

    def costly(number):
        return swap(*((0, 100000), (1, 0))[number % 2])

    first, *remembered, retried = (costly(number) for number in range(4))
    assert first.action == retried.action == "FULL"
    assert "abandoned" in first.reason and "abandoned" in retried.reason
    assert [(work.action, "lately" in work.reason) for work in remembered] == [("FULL", True)] * 2

    db.execute("INSERT INTO t VALUES (0, 1)")
    db.assert_refresh("m", query, "INCREMENTAL")  # a much smaller change is still tried


def test_the_declared_mode_is_never_abandoned(db):
    db.execute("CREATE TABLE t AS SELECT g AS id, 1 AS rounds FROM generate_series(1, 100) g")
    query = "SELECT id, count(*) FROM t, generate_series(1, rounds) GROUP BY 1"
    db.deploy("m", query, refresh_mode="INCREMENTAL")
    db.execute("UPDATE t SET rounds = 15000")
    db.assert_refresh("m", query, "INCREMENTAL")


def test_a_cancellation_is_not_taken_for_an_overrun(db):
    db.execute("CREATE TABLE t AS SELECT 1 AS rounds")
    db.deploy("m", "SELECT count(*) FROM t, generate_series(1, rounds) a, generate_series(1, rounds) b",
              refresh_mode="AUTO")
    db.execute("UPDATE t SET rounds = 100000; SET statement_timeout = '200ms'")
    assert db.error("SELECT managed.refresh('m')").sqlstate == "57014"
    db.execute("RESET statement_timeout; UPDATE t SET rounds = 2")
    assert db.refresh("m")["action"] == "INCREMENTAL" and db.value("TABLE m") == 4


@pytest.mark.parametrize("share, action", [(90, "FULL"), (60, "FULL"), (40, "INCREMENTAL")])
def test_the_pages_that_an_update_adds_are_not_counted_as_rows(db, share, action):
    db.execute("CREATE TABLE t WITH (autovacuum_enabled = off) AS SELECT g AS id, 0 AS v "
               "FROM generate_series(1, 30000) g; ANALYZE t")
    db.deploy("m", "SELECT sum(v) FROM t", refresh_mode="AUTO")
    db.execute(f"UPDATE t SET v = 1 WHERE id % 100 < {share}")
    work = work_of(db, "m")
    assert (work.action, db.value("TABLE m")) == (action, 300 * share) and "changes touch" in work.reason
