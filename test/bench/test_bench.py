"""The benchmark at a tiny scale: its rows and its workings, never its timings."""
from xml.etree import ElementTree

import pytest

from bench import tpch
from bench.__main__ import PARTS, run
from bench.measuring import WrongRows, check


@pytest.fixture(scope="module")
def tpch_db(cluster):
    with cluster.create_database() as db:
        tpch.load(db, orders=6000)
        yield db
    cluster.drop_database(db.name)


def test_tpch_queries_find_rows(tpch_db):
    empty = [name for name, query in tpch.QUERIES.items() if set(tpch_db.bag(query)) <= {"()"}]
    assert len(tpch.QUERIES) == 22 and len(empty) <= 4, empty


@pytest.mark.parametrize("name", tpch.QUERIES)
def test_tpch_query_is_incremental(tpch_db, name):
    action = ("INCREMENTAL", "NO_DATA") if name == "q16" else "INCREMENTAL"  # no column that q16 reads is changed
    tpch_db.define(name, tpch.QUERIES[name])
    try:
        tpch_db.apply()
        for fraction in (0.05, 0.002):
            tpch.change(tpch_db, fraction)
            tpch_db.assert_refresh(name, tpch.QUERIES[name], action)
    finally:
        tpch_db.execute("SELECT managed.drop_model(%s)", name)


def test_the_check_counts_duplicates(db):
    db.execute("CREATE TABLE t AS VALUES (1), (1), (2)")
    check(db, "VALUES (2), (1), (1)", "t")
    with pytest.raises(WrongRows):
        check(db, "VALUES (1), (2), (2)", "t")


def test_every_part_runs(installation, tmp_path, capsys):
    chart = tmp_path / "chart.svg"
    bench = run(installation, ["--scale=0.005", "--repeat=1", "--seconds=0.5", "--set=shared_buffers=128MB",
                               f"--chart={chart}"])
    output = capsys.readouterr().out
    assert all(f"## {name}:" in output for name in PARTS)
    assert len(bench.met + bench.missed) == 59 + 6 * bench.has_pg_ivm
    assert ElementTree.parse(chart).findall(".//{*}polyline")
