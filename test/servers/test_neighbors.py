"""Tables whose rows another extension keeps: a model over one is never silently stale."""
import pytest

from harness.worker import status

QUERY = "SELECT k, count(*), sum(v) FROM t GROUP BY k"


def assert_full(db, reason):
    db.deploy("totals", QUERY, refresh_mode="AUTO")
    assert reason in status(db, "public.totals", "refresh_mode_reason")
    db.assert_refresh("totals", QUERY, "FULL")


def test_an_unknown_access_method_is_refreshed_in_full(db):
    db.execute("""CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler;
                  CREATE TABLE t (k int, v int) PARTITION BY LIST (k);
                  CREATE TABLE a PARTITION OF t FOR VALUES IN (1); INSERT INTO t VALUES (1, 1)""")
    db.deploy("totals", QUERY, refresh_mode="AUTO")
    db.execute("CREATE TABLE b PARTITION OF t FOR VALUES IN (2) USING other; INSERT INTO t VALUES (2, 2)")
    db.assert_refresh("totals", QUERY, "FULL")
    assert_full(db, '"b" has the access method "other"')

    db.execute("ALTER TABLE b SET ACCESS METHOD heap; SET default_table_access_method = other")
    db.deploy("child", "SELECT k FROM totals")
    db.execute("DELETE FROM t WHERE k = 2")
    db.assert_refresh("totals", QUERY)
    db.assert_refresh("child", "SELECT k FROM totals")


def test_a_table_in_the_catalog_of_citus_is_refreshed_in_full(db):
    """The catalog is imitated, so that this needs no Citus."""
    db.execute("""CREATE TABLE t (k int, v int); CREATE TABLE u (k int); SET allow_system_table_mods = on;
                  CREATE TABLE pg_catalog.pg_dist_partition (logicalrelid regclass NOT NULL, partmethod "char");
                  INSERT INTO pg_dist_partition VALUES ('t', 'h'); RESET allow_system_table_mods""")
    assert_full(db, "managed by Citus")
    db.deploy("local", "TABLE u")
    db.execute("INSERT INTO u VALUES (1)")
    db.assert_refresh("local", "TABLE u")


@pytest.fixture
def beside(new_cluster, installation):
    def start(extension, **settings):
        if not installation.has_extension(extension):
            pytest.skip(f"this server has no {extension}")
        db = new_cluster(settings={"shared_preload_libraries": extension, **settings}).create_database()
        db.execute(f"CREATE EXTENSION {extension}")
        return db
    return start


def test_a_distributed_table_is_refreshed_in_full(beside):
    db = beside("citus", **{"citus.enable_statistics_collection": "off"})
    db.execute("CREATE TABLE t (k int, v int); SELECT create_distributed_table('t', 'k'); INSERT INTO t VALUES (1, 1)")
    assert_full(db, "managed by Citus")


def days(first, last):
    return f"INSERT INTO t SELECT day, i % 3, i FROM generate_series({first}, {last}) day, generate_series(1, 50) i"


COMPRESS = "SELECT compress_chunk(chunk, true) FROM show_chunks('t') chunk"
TRUNCATE = "DO $$ BEGIN EXECUTE format('TRUNCATE %s', (SELECT * FROM show_chunks('t') OFFSET 1 LIMIT 1)); END $$"
HYPERTABLE_STEPS = [
    (days(1, 9), "INCREMENTAL"),
    (days(10, 39), "INCREMENTAL"),
    (COMPRESS, "REINITIALIZE"),
    (days(5, 15), "INCREMENTAL"),
    ("UPDATE t SET v = v + 1 WHERE day = 22", "INCREMENTAL"),
    ("DELETE FROM t WHERE k = 1 AND day >= 30", "INCREMENTAL"),
    ("DELETE FROM t WHERE k = 2", "INCREMENTAL"),
    (f"SET timescaledb.enable_direct_compress_insert = on; {days(35, 45)}", "INCREMENTAL"),
    (COMPRESS, ("REINITIALIZE", "NO_DATA")),
    (f"{days(50, 59)}; {COMPRESS}", "REINITIALIZE"),
    (TRUNCATE, "REINITIALIZE"),
    ("SELECT decompress_chunk(chunk, true) FROM show_chunks('t') chunk", "REINITIALIZE"),
    ("SELECT drop_chunks('t', older_than => 10)", "REINITIALIZE"),
    ("DELETE FROM t WHERE day = 55", "INCREMENTAL"),
    ("TRUNCATE t", "REINITIALIZE"),
]


@pytest.mark.parametrize("emptying", ["truncate_only", "truncate_disabled"])
def test_a_hypertable_is_followed_through_compression(beside, emptying):
    db = beside("timescaledb", **{"timescaledb.telemetry_level": "off"})
    db.execute(f"""CREATE TABLE t (day int NOT NULL, k int, v int);
                   SELECT create_hypertable('t', by_range('day', 10));
                   ALTER TABLE t SET (timescaledb.compress, timescaledb.compress_segmentby = 'k');
                   SET timescaledb.compress_truncate_behaviour = {emptying}; {days(0, 0)}""")
    db.deploy("totals", QUERY)
    for step, action in HYPERTABLE_STEPS:
        db.execute(step)
        db.assert_refresh("totals", QUERY, action)


def test_compressing_again_takes_away_values_that_the_log_points_at(beside):
    db = beside("timescaledb", **{"timescaledb.telemetry_level": "off"})
    query = "SELECT day, md5(doc) FROM t"
    large = "(SELECT string_agg(md5(i::text), '') FROM generate_series(1, 200) i)"
    db.execute(f"""CREATE TABLE t (day int NOT NULL, k int, doc text);
                   SELECT create_hypertable('t', by_range('day', 10));
                   ALTER TABLE t SET (timescaledb.compress, timescaledb.compress_segmentby = 'k');
                   INSERT INTO t VALUES (1, 1, 'small'); {COMPRESS}""")
    db.deploy("digests", query)
    for step in (f"INSERT INTO t VALUES (2, 1, {large})", COMPRESS, "VACUUM"):
        db.execute(step)
    db.assert_refresh("digests", query, "FULL")
    db.execute(f"INSERT INTO t VALUES (3, 1, {large})")
    db.assert_refresh("digests", query)
