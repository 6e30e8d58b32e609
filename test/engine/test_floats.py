"""Sums, averages and variances of floats are the exact value rounded once, whatever came and went before."""
import math
import struct
from fractions import Fraction
from random import Random

import pytest

QUERY = "SELECT k, sum(v), avg(v), var_pop(v), variance(v), stddev(v), stddev_pop(v) FROM t GROUP BY ROLLUP (k)"
ONE_VALUE = "010000000000000001"  # how a tally of one value starts


def exactly(values):
    values, count = list(map(Fraction, values)), len(values)
    mean = sum(values) / count
    excess = sum((value - mean) ** 2 for value in values)
    return float(mean * count), float(mean), float(excess / count), float(excess / (count - 1)) if count > 1 else None


def assert_exact(db):
    groups = dict(db.rows("SELECT k, array_agg(v) FROM t GROUP BY ROLLUP (k)"))
    rows = db.rows("TABLE m")
    assert {row[0]: row[1:5] for row in rows} == {k: exactly(values) for k, values in groups.items()}
    assert all(row[6] == math.sqrt(row[3]) for row in rows if row[3] > 1e-300)


@pytest.mark.parametrize("mode", ["INCREMENTAL", "FULL"])
def test_results_are_rounded_once(db, mode):
    random = Random(1)

    def insert():
        groups = [random.randrange(300) for _ in range(900)]
        values = [random.choice((random.uniform(-1, 1) * 10.0 ** (k - 170), 1e9 + random.random(), 5e-324 * k,
                                 2.0 ** 53, 1.0)[k % 4:][:1 + k % 3]) for k in groups]
        db.execute("INSERT INTO t SELECT * FROM unnest(%s::int[], %s::float8[])", groups, values)

    db.execute("CREATE TABLE t (k int, v float8)")
    db.execute("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0")
    insert()
    db.deploy("m", QUERY, refresh_mode=mode)
    for _ in range(3):
        assert_exact(db)
        insert()
        db.execute("DELETE FROM t WHERE hashtid(ctid) % 3 = 0")
        assert db.refresh("m")["action"] == mode
    assert_exact(db)
    assert db.value("SELECT managed.verify('m')") == 0
    assert db.refresh("m", force_full=True)["rows_inserted"] == 0


@pytest.mark.parametrize("visitors, total", [("1e300", "1e+300"), ("NaN", "NaN"), ("Infinity", "Infinity"),
                                             ("-Infinity,1", "-Infinity"), ("Infinity,-Infinity", "NaN")])
def test_a_value_that_came_and_went_leaves_no_trace(db, visitors, total):
    db.execute("CREATE TABLE t AS SELECT 0 AS k, i * 0.1::float8 AS v FROM generate_series(1, 50) i")
    db.deploy("m", "SELECT sum(v), avg(v), stddev(v) FROM t")
    before = db.bag("TABLE m")
    db.execute("INSERT INTO t SELECT 1, unnest(%s::float8[])", f"{{{visitors}}}")
    assert db.refresh("m")["action"] == "INCREMENTAL"
    assert db.value("SELECT sum::text FROM m") == total
    db.execute("DELETE FROM t WHERE k = 1")
    assert db.refresh("m")["action"] == "INCREMENTAL"
    assert db.bag("TABLE m") == before


def test_corner_cases_are_as_the_server_has_them(db):
    db.execute("CREATE TABLE t (k int, v float8)")
    db.deploy("m", QUERY)
    for change in ("INSERT INTO t VALUES (1, '-0'), (2, '-0'), (2, 0), (3, NULL), (4, 'Infinity'), (5, 2), (5, -2)",
                   "DELETE FROM t WHERE v::text = '0' OR k = 4", "DELETE FROM t"):
        db.execute(change)
        db.assert_refresh("m", QUERY)


def test_reals_are_rounded_to_a_real_once(db):
    db.execute("CREATE TABLE t (v real); INSERT INTO t VALUES (2 ^ 24), (1)")
    db.deploy("m", "SELECT sum(v) FROM t")
    db.execute("INSERT INTO t VALUES (2 ^ -60)")  # by way of a double, this would be lost, and the tie round down
    assert db.refresh("m")["action"] == "INCREMENTAL"
    assert struct.unpack(">f", db.value("SELECT float4send(sum) FROM m")) == (2 ** 24 + 2,)


def test_a_sum_out_of_range_fails_as_the_query_does(db):
    db.execute("CREATE TABLE t AS SELECT 1e308::float8 AS v")
    db.deploy("m", "SELECT sum(v) FROM t")
    db.execute("INSERT INTO t TABLE t")
    assert db.error("SELECT managed.refresh('m')").sqlstate == db.error("SELECT sum(v) FROM t").sqlstate


@pytest.mark.parametrize("tally", ["", "00", "01" + "00" * 16, f"{ONE_VALUE}7fff0001", f"{ONE_VALUE}00000009"])
def test_a_damaged_tally_is_refused(db, tally):
    assert db.error("SELECT managed_internal.float_var_pop(%s)", bytes.fromhex(tally)).sqlstate in ("22P03", "08P01")
