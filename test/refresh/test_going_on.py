"""Refreshes that must go on, and stay right, under what a shared database does to them."""
import pytest


@pytest.mark.parametrize("index", ["CREATE UNIQUE INDEX ON {} (place)", "CREATE UNIQUE INDEX ON {} ((-place))",
                                   "ALTER TABLE {} ADD EXCLUDE (place WITH =)"])
@pytest.mark.parametrize("query", ["SELECT id, place FROM players",
                                   "SELECT id, sum(place) AS place FROM players GROUP BY id"])
def test_a_unique_index_survives_values_that_swap(db, query, index):
    db.execute("CREATE TABLE players (id int PRIMARY KEY, place int);"
               "INSERT INTO players SELECT i, i FROM generate_series(1, 40) i")
    db.define("places", query)
    db.deploy("child", "SELECT id * place AS product FROM places")
    db.execute(index.format(db.value("SELECT physical_table FROM managed.status WHERE model = 'public.places'")))
    db.execute("UPDATE players SET place = 41 - place")
    db.assert_refresh("places", query)
    db.execute("UPDATE players SET place = place + 1")
    assert db.refresh("places", force_full=True)["action"] == "FULL"
    db.assert_equal("places", query)
    db.assert_refresh("child", "SELECT id * place FROM players")
    db.execute("UPDATE players SET place = 1")
    assert db.error("SELECT managed.refresh('places')").sqlstate in ("23505", "23P01")


def test_max_log_size_holds_for_all_the_partitions_of_a_source(db):
    db.execute("SET managed_models.max_log_size = '64kB'; CREATE TABLE t (id int, body text) PARTITION BY HASH (id);" +
               "".join(f"CREATE TABLE t{i} PARTITION OF t FOR VALUES WITH (MODULUS 10, REMAINDER {i});"
                       for i in range(10)))
    db.define("paused", "TABLE t")
    db.deploy("running", "SELECT count(body) FROM t")
    for rows, action in (500, "INCREMENTAL"), (4000, "REINITIALIZE"):
        db.execute("INSERT INTO t SELECT g, md5(g::text) FROM generate_series(1, %s) g", rows)
        db.assert_refresh("running", "SELECT count(body) FROM t")
        assert db.value("SELECT coalesce(sum(length(payload)), 0) FROM managed_internal.batches") < 64 * 1024
        db.assert_refresh("paused", "TABLE t", action)


def test_temp_file_limit_falls_back_on_a_full_refresh(db):
    query = "SELECT shop, sum(amount) FROM sales GROUP BY shop"
    db.execute("CREATE TABLE sales AS SELECT g % 10 AS shop, g AS amount FROM generate_series(1, 20000) g; ANALYZE")
    db.deploy("by_shop", query)
    db.execute("UPDATE sales SET amount = -amount; SET work_mem = '64kB'; SET temp_file_limit = '64kB'")
    db.assert_refresh("by_shop", query, "FULL")
