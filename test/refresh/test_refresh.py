"""What a refresh decides and reports: its action, its counts, its reasons, and what it does when a method fails."""
import re

import pytest

from harness import ROOT

TOTALS = "SELECT k, count(*) AS n, sum(v) AS total FROM t GROUP BY k"


@pytest.fixture
def filled(db):
    db.execute("CREATE TABLE t (id int PRIMARY KEY, k int, v int)")
    db.execute("INSERT INTO t SELECT i, i % 3, i FROM generate_series(1, 9) i")
    return db


def last_reason(db):
    return db.value("SELECT reason FROM managed.refresh_history ORDER BY started_at DESC LIMIT 1")


def explanation(db, model):
    return "\n".join(db.column("SELECT managed.explain(%s)", model))


def physical_table(db, model):
    return db.value("SELECT physical_table::text FROM managed.status WHERE model = %s", f"public.{model}")


def test_the_manual_says_what_is_incremental(db):
    page = (ROOT / "docs/incremental.md").read_text()
    examples = re.findall(r"^\| [^|]+ \| `([^`]+)` \| (yes|no) \|", page, re.MULTILINE)
    assert len(examples) > 25
    db.execute(re.search(r"```sql\n(.*?)```", page, re.DOTALL)[1])
    load = """INSERT INTO customers SELECT i, i / 2, 'r' || i % 3 FROM generate_series({0}, {1}) i;
              INSERT INTO orders SELECT i, i / 2, i % 5, i, '2020-01-01', '{{a,b}}' FROM generate_series({0}, {1}) i"""
    db.execute(load.format(1, 8))
    for number, (query, _) in enumerate(examples):
        db.define(f"m{number}", query, refresh_mode="AUTO")
    db.apply()
    db.execute(load.format(9, 12) + "; DELETE FROM orders WHERE id = 2; UPDATE customers SET region = 'x' WHERE id = 1")
    for number, (query, incremental) in enumerate(examples):
        db.assert_refresh(f"m{number}", query, "INCREMENTAL" if incremental == "yes" else "FULL")


@pytest.mark.parametrize("mode, action", [("INCREMENTAL", "INCREMENTAL"), ("FULL", "FULL")])
def test_only_the_rows_that_differ_are_written(filled, mode, action):
    filled.deploy("m", TOTALS, refresh_mode=mode)
    versions = f"SELECT k, xmin::text || ctid::text FROM {physical_table(filled, 'm')}"
    before = dict(filled.rows(versions))
    filled.execute("UPDATE t SET v = 0 WHERE id = 1; INSERT INTO t VALUES (10, 7, 1)")
    result = filled.assert_refresh("m", TOTALS, action)
    after = dict(filled.rows(versions))
    assert (result["rows_inserted"], result["rows_deleted"]) == (2, 1)
    assert [k for k in before if before[k] != after[k]] == [1]
    filled.assert_refresh("m", TOTALS, "NO_DATA")


def test_a_full_refresh_needs_no_key_and_no_equality(db):
    db.execute("CREATE TABLE t (j json, p point); INSERT INTO t VALUES ('{}', NULL), ('{}', NULL), ('[]', '(1,1)')")
    db.deploy("m", "TABLE t", refresh_mode="FULL")
    db.execute("DELETE FROM t WHERE ctid = '(0,1)'; INSERT INTO t VALUES ('[ ]', '(1,1)')")
    result = db.assert_refresh("m", "TABLE t", "FULL")
    assert (result["rows_inserted"], result["rows_deleted"]) == (1, 1)


def test_a_child_stays_incremental_below_a_full_refresh(filled):
    filled.define("parent", TOTALS)
    filled.deploy("child", "SELECT sum(total) FROM parent")
    filled.execute("TRUNCATE t; INSERT INTO t VALUES (1, 1, 1)")
    rows = filled.dicts("SELECT * FROM managed.refresh('child')")
    assert [row["action"] for row in rows] == ["REINITIALIZE", "INCREMENTAL"]
    assert rows[0]["data_timestamp"] == rows[1]["data_timestamp"]
    filled.assert_equal("child", "SELECT sum(v)::numeric FROM t")


def test_auto_goes_by_the_size_of_each_change(db):
    db.execute("CREATE TABLE t AS SELECT i AS id, i % 999 AS k, i AS v FROM generate_series(1, 30000) i; ANALYZE t")
    db.deploy("m", TOTALS, refresh_mode="AUTO")
    for rows, action in (100, "INCREMENTAL"), (30000, "FULL"), (100, "INCREMENTAL"):
        db.execute("UPDATE t SET v = v + 1 WHERE id <= %s", rows)
        db.assert_refresh("m", TOTALS, action)
        assert last_reason(db).startswith(f"{2 * rows} changes touch")


def test_rows_that_never_coexisted_cause_no_failure(db):
    db.execute("CREATE TABLE a (k int, x int); CREATE TABLE b (k int, y int)")
    db.execute("INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1, 2)")
    query = "SELECT 10 / (x - y) AS ratio FROM a JOIN b USING (k)"
    db.deploy("m", query)
    db.execute("UPDATE a SET x = 2; UPDATE b SET y = 4")
    db.assert_refresh("m", query, "FULL")
    assert "22012" in last_reason(db)
    db.execute("UPDATE a SET x = 9")
    db.assert_refresh("m", query, "INCREMENTAL")


def test_a_row_that_came_and_went_is_never_evaluated(filled):
    query = "SELECT 100 / v AS share FROM t"
    filled.deploy("m", query)
    filled.execute("INSERT INTO t VALUES (10, 0, 0)")
    assert filled.error("SELECT managed.refresh('m')").sqlstate == "22012"
    filled.execute("UPDATE t SET v = 50 WHERE id = 10")
    filled.assert_refresh("m", query, "INCREMENTAL")


def test_stages_that_cannot_be_filled_leave_the_query_to_run_as_written(filled):
    query = "SELECT id, CASE WHEN k > 5 THEN (SELECT v FROM t WHERE v > 8) END AS v FROM t"
    filled.deploy("m", query)
    filled.execute("INSERT INTO t VALUES (10, 0, 10)")  # two rows now, but no row asks for them
    filled.assert_refresh("m", query, "FULL")
    filled.assert_refresh("m", query, "NO_DATA")
    filled.execute("DELETE FROM t WHERE id = 9")
    filled.assert_refresh("m", query, "FULL")
    filled.execute("UPDATE t SET k = 6 WHERE id = 1")
    filled.assert_refresh("m", query, "INCREMENTAL")


def test_verify_counts_a_difference_and_a_full_refresh_mends_it(filled):
    filled.deploy("m", "SELECT id, v FROM t")
    table = physical_table(filled, "m")
    assert filled.error(f"DELETE FROM {table}").sqlstate == "42809"
    filled.execute(f"ALTER TABLE {table} DISABLE TRIGGER refuse_writes; UPDATE {table} SET v = 0 WHERE id = 1")
    assert filled.value("SELECT managed.verify('m')") == 2
    assert filled.refresh("m", force_full=True)["action"] == "FULL"
    assert filled.value("SELECT managed.verify('m')") == 0


def test_a_refresh_needs_read_committed(filled):
    filled.deploy("m", TOTALS)
    filled.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert "READ COMMITTED" in str(filled.error("SELECT managed.refresh('m')"))


def test_an_older_snapshot_does_not_find_a_new_table_empty(filled):
    reader = filled.connect()
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    filled.deploy("m", TOTALS)
    reader.assert_equal("m", TOTALS)


def test_a_first_load_that_is_rolled_back_leaves_no_rows(filled):
    filled.execute("BEGIN")
    filled.deploy("m", TOTALS, initialize="ON_SCHEDULE")
    filled.execute("SAVEPOINT s; SELECT managed.refresh('m'); ROLLBACK TO s")
    filled.assert_refresh("m", TOTALS, "FULL")


def test_explain_names_missing_indexes_until_they_exist(filled):
    filled.execute("CREATE TABLE u (k int, w int, seen timestamptz)")
    query = "SELECT date_trunc('day', seen) AS day, max(v + w) FROM u LEFT JOIN t ON t.id = u.k GROUP BY 1"
    filled.deploy("m", query)
    text = explanation(filled, "m")
    assert "Stage 1: keyed" in text and "Stage 2: running totals" in text and "changes_1" in text
    assert re.findall("CREATE INDEX.*", text) == ["CREATE INDEX ON public.u (k);"]
    filled.execute("CREATE INDEX ON public.u (k); CREATE UNIQUE INDEX ON u (w); INSERT INTO u VALUES (1, 1, now())")
    assert "CREATE INDEX" not in explanation(filled, "m")
    filled.assert_refresh("m", query, "INCREMENTAL")


def test_a_key_that_stops_being_unique_is_still_right(filled):
    query = "SELECT a.id, b.v FROM t a LEFT JOIN t b ON b.id = a.k"
    filled.deploy("m", query)
    filled.execute("ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t VALUES (1, 2, 70), (1, 1, 80)")
    filled.assert_refresh("m", query, "INCREMENTAL")


def test_the_reason_names_a_column_of_the_clock(filled):
    filled.deploy("m", "SELECT id, now() AS seen FROM t", refresh_mode="AUTO")
    assert re.search('now.*clock.*"seen"', filled.value("SELECT refresh_mode_reason FROM managed.status"))
    assert filled.refresh("m")["rows_inserted"] == 9


def test_a_query_that_doubles_at_every_level_still_deploys(filled):
    levels = "".join(f", c{n + 1} AS (SELECT a.id FROM c{n} a JOIN c{n} b USING (id))" for n in range(14))
    query = f"WITH c0 AS (SELECT id FROM t){levels} TABLE c14"
    filled.deploy("m", query)
    filled.execute("DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (20)")
    filled.assert_refresh("m", query, "INCREMENTAL")


def test_rows_are_loaded_in_clustered_order(filled):
    filled.execute("""SELECT managed.create_model($$MODEL (name m, kind MANAGED, clustered_by (k, v),
        physical_properties (target_lag = '1 hour')); SELECT k, -v AS v FROM t$$)""")
    filled.apply()
    rows = filled.rows(f"SELECT k, v FROM {physical_table(filled, 'm')} ORDER BY ctid")
    assert len(rows) == 9 and rows == sorted(rows)


def test_stages_return_to_the_role_after_a_restore_without_owners(filled):
    role = filled.create_role()
    filled.execute(f"GRANT ALL ON t TO {role}; GRANT CREATE ON SCHEMA public TO {role}")
    owner = filled.connect(role)
    query = f"{TOTALS} HAVING count(*) > 1"
    owner.deploy("m", query)
    filled.execute(f"REASSIGN OWNED BY {role} TO current_user; GRANT ALL ON m TO {role}; TRUNCATE t")
    owner.assert_refresh("m", query, "REINITIALIZE")
    filled.execute("INSERT INTO t VALUES (1, 1, 1), (2, 1, 2)")
    owner.assert_refresh("m", query, "INCREMENTAL")
