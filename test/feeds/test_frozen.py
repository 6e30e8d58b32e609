"""The clause "frozen where"."""
import pytest

QUERY = "SELECT at::date AS day, sum(v) AS total FROM raw GROUP BY 1"
RECENT = "day < current_date - 3"
ROWS_READ = "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables"


def set_day(db, day):
    """Noon of a day in January 2100; the rows are of its first ten."""
    db.execute(f"SET managed_models.test_clock = '2100-01-{day} 12:00'")


def define(db, query=QUERY, frozen=RECENT, more=""):
    clause = f", frozen where ({frozen})" if frozen else ""
    db.execute("SELECT managed.create_model(%s)", f"""
        MODEL (name public.m, kind MANAGED, physical_properties (target_lag = '1 hour' {clause} {more})); {query}""")


def with_frozen(query=QUERY, before=7):
    """What the table must hold: the rows that it first had, and from that day on the query's."""
    return f"""SELECT * FROM first WHERE day < '2100-01-{before}'
               UNION ALL SELECT * FROM ({query}) AS query WHERE day >= '2100-01-{before}'"""


@pytest.fixture
def raw(db):
    db.execute("CREATE TABLE raw (at timestamptz, v int) PARTITION BY RANGE (at)")
    for day in range(1, 11):
        db.execute(f"""CREATE TABLE raw_{day} PARTITION OF raw
                           FOR VALUES FROM ('2100-01-{day}') TO ('2100-01-{day + 1}');
                       INSERT INTO raw SELECT '2100-01-{day} 8:00', generate_series(1, 100)""")
    db.execute(f"CREATE TABLE first AS {QUERY}")
    set_day(db, 10)
    return db


@pytest.fixture
def aged(raw):
    """Six days are frozen, and their raw data is gone."""
    define(raw)
    raw.apply()
    raw.assert_equal("m", QUERY)
    raw.execute("DELETE FROM raw WHERE at < '2100-01-07'")
    assert raw.assert_refresh("m", with_frozen())["rows_deleted"] == 0
    return raw


@pytest.mark.parametrize("mode, action", [("INCREMENTAL", "INCREMENTAL"), ("FULL", "FULL")])
def test_only_the_rest_follows_the_sources_as_the_region_grows(raw, mode, action):
    define(raw, more=f", refresh_mode = {mode}")
    raw.apply()
    raw.execute("UPDATE raw SET v = v + 1; UPDATE raw SET at = '2100-01-09' WHERE v = 5;"
                "UPDATE raw SET at = '2100-01-01' WHERE v = 6")
    raw.assert_refresh("m", with_frozen(), action)
    raw.execute("DROP TABLE first; CREATE TABLE first AS TABLE m; UPDATE raw SET v = 0")
    set_day(raw, 12)
    raw.assert_refresh("m", with_frozen(before=9), action)
    assert raw.value("SELECT managed.verify('m')") == 0


@pytest.mark.parametrize("change", ["DROP TABLE raw_6, raw_1", "TRUNCATE raw_6",
                                    "ALTER TABLE raw DETACH PARTITION raw_6"])
def test_losing_an_old_partition_recomputes_nothing(raw, change):
    define(raw)
    raw.apply()
    raw.execute(f"{change}; INSERT INTO raw VALUES ('2100-01-10', 1)")
    with raw.connection.transaction():
        before = raw.value(ROWS_READ)
        assert raw.refresh("m")["action"] == "INCREMENTAL"
        assert raw.value(ROWS_READ) - before < 300
    raw.assert_equal("m", with_frozen())
    raw.execute("DROP TABLE raw_7")
    raw.assert_refresh("m", with_frozen(), "REINITIALIZE")


@pytest.mark.parametrize("query", [
    "WITH a AS (TABLE raw), b AS (SELECT at::date AS day, v FROM a) SELECT day, sum(v) FROM b GROUP BY 1",
    "SELECT at::date AS day, sum(v) OVER (PARTITION BY at::date ORDER BY v) FROM raw",
    "SELECT * FROM (SELECT at::date AS day, v, rank() OVER (PARTITION BY at::date ORDER BY v) FROM raw) r"
    " WHERE rank < 3",
    "SELECT DISTINCT ON (1) at::date AS day, v FROM raw ORDER BY 1, 2",
    "SELECT at::date AS day, v % 2 AS odd, count(*) FROM raw GROUP BY 1, ROLLUP (2)",
    "SELECT day, sum(total) FROM (TABLE other UNION ALL SELECT at::date, v FROM raw) AS u GROUP BY 1",
])
def test_an_old_partition_is_not_missed_where_each_day_stands_alone(raw, query):
    raw.execute("CREATE TABLE other AS TABLE first")
    define(raw, query, more=", refresh_mode = INCREMENTAL")
    raw.apply()
    raw.execute("DROP TABLE first; CREATE TABLE first AS TABLE m; DROP TABLE raw_6")
    for change in ("UPDATE raw SET v = -v WHERE v = 7", "DELETE FROM raw WHERE v < 3; DELETE FROM other"):
        raw.execute(change)
        raw.assert_refresh("m", with_frozen(query))


@pytest.mark.parametrize("layout, old, action", [
    ("PARTITION BY LIST (at)", "PARTITION OF raw FOR VALUES IN ('2100-01-06', '2100-01-01')", "INCREMENTAL"),
    ("PARTITION BY LIST (at)", "PARTITION OF raw FOR VALUES IN ('2100-01-07', '2100-01-01')", "REINITIALIZE"),
    ("PARTITION BY RANGE (at, v)", "PARTITION OF raw FOR VALUES FROM ('2100-01-01', 0) TO ('2100-01-06', 5)",
     "INCREMENTAL"),
    ("PARTITION BY RANGE (at, v)", "PARTITION OF raw FOR VALUES FROM ('2100-01-01', 0) TO ('2100-01-07', 5)",
     "REINITIALIZE"),
    ("PARTITION BY LIST (v); CREATE TABLE one PARTITION OF raw FOR VALUES IN (1) PARTITION BY RANGE (at)",
     "PARTITION OF one FOR VALUES FROM (MINVALUE) TO ('2100-01-07')", "INCREMENTAL"),
    ("", "(CHECK (at < '2100-01-07' AND v > 0), at date NOT NULL) INHERITS (raw)", "INCREMENTAL"),
    ("", "(CHECK (at < '2100-01-07' OR v > 0), at date NOT NULL) INHERITS (raw)", "REINITIALIZE"),
    ("", "(CHECK (at < '2100-01-07')) INHERITS (raw)", "REINITIALIZE"),
    ("", "(at date NOT NULL) INHERITS (raw); ALTER TABLE old ADD CHECK (at < '2100-01-07') NOT VALID", "REINITIALIZE"),
])
def test_any_bound_or_constraint_can_show_that_a_partition_was_old(db, layout, old, action):
    db.execute(f"CREATE TABLE raw (at date, v int) {layout}; CREATE TABLE old {old};"
               f"CREATE TABLE rest {'PARTITION OF raw DEFAULT' if layout else '() INHERITS (raw)'};"
               f"INSERT INTO old VALUES ('2100-01-01', 1); CREATE TABLE first AS {QUERY}")
    set_day(db, 10)
    define(db, more=", refresh_mode = INCREMENTAL")
    db.apply()
    db.execute("DROP TABLE old; INSERT INTO rest VALUES ('2100-01-09', 2)")
    db.assert_refresh("m", with_frozen(), action)


@pytest.mark.parametrize("query", [
    "WITH a AS (TABLE raw) SELECT at::date AS day, sum(v) + (SELECT count(*) FROM a) FROM a GROUP BY 1",
    "SELECT at::date AS day, count(*) OVER (PARTITION BY v) FROM raw",
    "SELECT DISTINCT ON (v) at::date AS day, v FROM raw WHERE at < '2100-01-02' OR at > '2100-01-09' ORDER BY v, at",
    "SELECT day, sum(total) OVER (ORDER BY day) AS total FROM (" + QUERY + ") AS daily",
    "SELECT at::date AS day, sum(v) + (SELECT count(*) FROM raw) AS total FROM raw GROUP BY 1",
    "SELECT max(at)::date AS day, sum(v) AS total FROM raw GROUP BY v % 2",
])
def test_an_old_partition_that_bears_on_newer_rows_is_missed(raw, query):
    define(raw, query)
    raw.apply()
    raw.execute("DROP TABLE first; CREATE TABLE first AS TABLE m; DROP TABLE raw_1")
    assert raw.assert_refresh("m", with_frozen(query), "REINITIALIZE")["rows_inserted"] > 0


def test_frozen_rows_survive_starting_over(cluster, aged):
    assert aged.refresh("m", force_full=True)["rows_deleted"] == 0
    aged.execute("DROP TABLE raw; CREATE TABLE raw (at timestamptz, v int);"
                 "INSERT INTO raw VALUES ('2100-01-01', 1), ('2100-01-08', 1)")
    aged.assert_refresh("m", with_frozen(), "REINITIALIZE")
    with cluster.create_database(extension=False) as copy:
        cluster.run("psql", "-X", "--set=ON_ERROR_STOP=1", input=cluster.run("pg_dump", database=aged.name).stdout,
                    database=copy.name)
        set_day(copy, 10)
        copy.assert_refresh("m", with_frozen(), "REINITIALIZE")
        assert copy.rows("SELECT * FROM managed.plan()") == []
    cluster.drop_database(copy.name)


def test_a_source_that_changes_the_columns_waits_for_a_deployment(aged):
    aged.execute("ALTER TABLE raw ALTER v TYPE bigint")
    assert "6 frozen rows" in str(aged.error("SELECT managed.refresh('m')"))
    define(aged, QUERY.replace("sum(v)", "sum(v)::bigint"))
    aged.apply()
    aged.assert_equal("m", with_frozen())


def test_a_new_version_starts_from_them_and_so_do_its_children(aged):
    query = QUERY.replace("sum(v)", "sum(v + 1)")
    define(aged, query, more=", initialize = ON_SCHEDULE")
    aged.define("child", "SELECT count(*) FROM m")
    aged.apply()
    aged.assert_equal("m", with_frozen(query))
    assert aged.value("TABLE child") == 10
    aged.execute("UPDATE raw SET v = 2")
    aged.assert_refresh("m", with_frozen(query))

    # What freezes under the second version is there after a rollback to the first.
    set_day(aged, 12)
    aged.execute("DROP TABLE first; CREATE TABLE first AS TABLE m; DELETE FROM raw WHERE at < '2100-01-09'")
    aged.execute("SELECT managed.rollback()")
    aged.assert_equal("m", with_frozen(before=9))


def test_prod_keeps_its_frozen_rows_through_a_promotion(aged):
    query = QUERY.replace("sum(v)", "sum(v + 1)")
    define(aged, query)
    aged.apply("dev")
    aged.assert_equal("public__dev.m", with_frozen(query))
    set_day(aged, 12)
    aged.execute("SELECT managed.promote('dev')")
    aged.assert_equal("m", with_frozen(query, before=9))


@pytest.mark.parametrize("query, frozen, at_stake", [
    ("SELECT at::date AS day, max(v) FROM raw GROUP BY 1", RECENT, 6),
    (QUERY, "day < current_date - 5", 2),
    (QUERY, None, 6),
    (None, None, 6),
])
def test_losing_them_needs_consent(aged, query, frozen, at_stake):
    if query:
        define(aged, query, frozen)
    else:
        aged.execute("SELECT managed.drop_model('m')")
    assert f"{at_stake} frozen rows" in aged.value("SELECT reason FROM managed.plan()")
    aged.apply("dev")
    for call in ("apply()", "promote('dev')"):
        error = aged.error(f"SELECT managed.{call}")
        assert f"{at_stake} frozen rows" in str(error) and "discard_frozen" in str(error)
    aged.assert_refresh("m", with_frozen(), "NO_DATA")
    aged.execute("SELECT managed.apply(discard_frozen => true)")
    if query:
        aged.refresh("m")
        assert aged.value("SELECT count(*) FROM m") == 10 - at_stake


def test_the_clause_can_be_added_to_a_table_and_widened(raw):
    define(raw, frozen=None)
    raw.apply()
    raw.assert_refresh("m", QUERY, "NO_DATA")
    for frozen, before in [("day < '2100-01-03'", 3), ("now() - day > '3 days'", 8)]:
        define(raw, frozen=frozen)
        assert [step["action"] for step in raw.apply()] == ["alter"]
        raw.execute("DELETE FROM raw WHERE at < %s", f"2100-01-{before}")
        raw.assert_refresh("m", with_frozen(before=before), "REINITIALIZE")
    assert "7 frozen" not in str(raw.error("SELECT managed.rollback()"))
    raw.execute("SELECT managed.rollback(discard_frozen => true)")


def test_a_month_that_steps_back_thaws_nothing(db):
    db.execute("CREATE TABLE t AS SELECT timestamptz '2100-02-28 12:00' AS at;"
               "SET managed_models.test_clock = '2100-03-30 23:00'")
    define(db, "TABLE t", "at < now() - interval '1 month'")
    db.apply()
    db.execute("DELETE FROM t; SET managed_models.test_clock = '2100-03-31 01:00'")
    assert db.refresh("m")["action"] == "INCREMENTAL" and db.value("SELECT count(*) FROM m") == 1


def test_a_predicate_that_could_thaw_a_row_is_refused(raw):
    raw.execute("CREATE FUNCTION mine(date) RETURNS boolean IMMUTABLE RETURN true")
    for frozen, message in [
            ("day > current_date", "thaw"), ("day = current_date", "thaw"), ("total < extract(dow FROM now())", "thaw"),
            ("day < 'today'", "literal"), ("random() < 1", "random"), ("mine(day)", "mine"),
            ("day < (SELECT min(at) FROM raw)", "subquery"), ("at < now()", 'column "at" does not exist'),
            ("total", "boolean"), ("sum(total) > 0", "aggregate")]:
        define(raw, frozen=frozen)
        error = str(raw.error("SELECT managed.plan()"))
        assert message in error and "public.m" in error, frozen
