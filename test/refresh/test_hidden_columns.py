"""A version keeps its table, its readers and its past when its last stage wants other hidden columns."""
import pytest

from harness.worker import status

QUERY = "SELECT k, avg(v)::numeric(10, 2) AS mean FROM t GROUP BY k"
CHILD = "SELECT k FROM public.means WHERE mean > 20"


def define(db, query):
    db.execute("SELECT managed.create_model(%s)", f"""
        MODEL (name public.means, kind MANAGED,
               physical_properties (target_lag = '1 hour', data_retention_time_in_days = 1));
        {query}""")


@pytest.mark.parametrize("before, query, change", [
    ("SELECT 1", QUERY, "ALTER TABLE t ALTER v TYPE numeric"),
    ("SELECT 1", "SELECT count(*) AS k, max(v) AS mean FROM t GROUP BY t.k", "ALTER TABLE t ALTER k TYPE bigint"),
    ("ALTER FUNCTION same VOLATILE", QUERY.replace("(v)", "(same(v))"), "ALTER FUNCTION same IMMUTABLE"),
    ("ALTER FUNCTION same VOLATILE", "SELECT k, same(v) / 20 * 20 AS mean FROM t", "ALTER FUNCTION same IMMUTABLE"),
], ids=["totals", "key", "was full", "was full, with duplicates"])
def test_nothing_but_the_rows_that_differ_changes(db, before, query, change):
    db.execute(f"""CREATE TABLE t AS SELECT i % 5 AS k, i AS v FROM generate_series(1, 40) i;
                   CREATE FUNCTION same(v int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN v; END';
                   {before}""")
    define(db, query)
    db.deploy("public.child", CHILD)
    table, since, past = status(db, "public.means", "physical_table::oid"), db.value("SELECT now()"), db.bag(query)
    db.execute("UPDATE t SET v = v + 100 WHERE v = 1")
    db.refresh("public.child")

    db.execute(change)
    reader = db.connect()
    reader.execute("BEGIN; TABLE public.means")
    db.execute("SET lock_timeout = '5s'")
    result = db.assert_refresh("public.means", query, "REINITIALIZE")
    assert (result["rows_inserted"], result["rows_deleted"]) == (0, 0)
    reader.execute("COMMIT")

    for write in ("UPDATE t SET v = v + 100 WHERE k = 2", "DELETE FROM t WHERE k = 2 OR v = 3"):
        db.execute(write)
        db.assert_refresh("public.means", query)
        db.assert_refresh("public.child", CHILD)
    assert status(db, "public.means", "physical_table::oid") == table
    assert db.bag(f"SELECT * FROM managed.at(NULL::public.means, '{since}')") == past
