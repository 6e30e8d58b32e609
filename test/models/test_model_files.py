"""Reading and writing model files."""
import re

import pytest

from harness.model_files import (CREATE, EVERY_KEY, EXPORT, HEADER_CASES, SNOWFLAKE, assert_round_trip,
                                 try_mutations)

MANAGED = "kind MANAGED, physical_properties (target_lag = '1 hour')"


@pytest.fixture(scope="module")
def db(cluster):
    """Defining builds nothing, so these tests share a database."""
    with cluster.create_database() as database:
        yield database
    cluster.drop_database(database.name)


def define(db, text):
    db.notices.clear()
    return db.dicts("SELECT * FROM managed.models WHERE name = %s", db.value(CREATE, text))[0]


def file(header="", body="SELECT 1 AS a"):
    return f"MODEL (name s.m, {header});\n{body}"


@pytest.mark.parametrize("case", HEADER_CASES, ids=lambda case: case["name"])
def test_header_cases(db, case):
    if not case["ok"]:
        assert re.search(r"line \d+, column \d+", db.error(CREATE, case["text"]).diag.message_primary)
        return
    row = define(db, case["text"])
    lag = (row["physical_properties"] or {}).get("target_lag")
    assert (row["name"], row["kind"], row["description"], lag, row["tags"] or []) == (
        case["model"], case["kind"], case["description"], case["target_lag"], case["tags"])
    assert_round_trip(db, row["name"])


def test_every_key_is_kept(db):
    row = define(db, EVERY_KEY)
    assert [column for column, value in row.items() if value is None] == ["grain", "column_comments"]
    assert (row["name"], row["catalog"]) == ('"Shop".orders', "lake")
    assert row["description"] == "Paid orders.\nOne row each."
    assert row["column_descriptions"] == {"id": "It's the key", "Amount": "net\tof tax"}
    assert row["grants"] == {"select": ["Reader", "analyst"]}
    assert row["physical_properties"]["indexes"] == ["id", '"Amount" DESC, id']
    assert row["written_properties"] == [
        'warehouse = "Big One"', "target_lag = '1 hour, 30 minutes'", "refresh_mode = auto",
        """indexes = ('id', '"Amount" DESC, id')""", "data_retention_time_in_days = 2", "require_user = false",
        "frozen where (id < 5)", "row_policy = (kind = 'HASH')"]
    assert re.findall(r'NOTICE: [^"]*"([^"]+)"', "\n".join(db.notices)) == [
        "cron", "cron_tz", "start", "end", "interval_unit", "retention", "allow_partials", "optimize_query",
        "formatting", "ignored_rules", "require_user", "row_policy"]
    assert_round_trip(db, row["name"])


def test_snowflake_dialect_has_its_own_strings_and_comments(db):
    row = define(db, SNOWFLAKE)
    assert (row["description"], row["column_comments"]) == ("it's", {"id": "the key"})
    assert_round_trip(db, row["name"])


def test_a_lag_without_a_kind_is_pointed_out(db):
    assert define(db, file("physical_properties (target_lag = '1 hour')"))["kind"] == "VIEW"
    assert "kind MANAGED" in db.notices[0]


@pytest.mark.parametrize("query, comments", [
    ("SELECT a, -- one\n b -- two\nFROM t", {"a": "one", "b": "two"}),
    ("SELECT\n -- one\n a,\n /* two */ t.b::int,\n c\nFROM t -- no", {"a": "one", "b": "two"}),
    ("SELECT a -- one\n , b -- two\n -- three\n , count(*)\nFROM t", {"a": "one", "b": "two", "count": "three"}),
    ("SELECT\n -- above\n a AS \"A\", -- beside\n * -- no\nFROM t", {"A": "beside"}),
    ("WITH w AS (SELECT a -- no\n FROM t) (SELECT DISTINCT ON (a) a -- one\n FROM w) UNION SELECT b -- no\n",
     {"a": "one"}),
    ("SELECT a IS DISTINCT FROM b AS c, -- one\n mode() WITHIN GROUP (ORDER BY a) d, -- two\nFROM t",
     {"c": "one", "d": "two"}),
    ("-- no\nSELECT f(a /* no */) AS b, '-- no' AS c FROM t", None),
])
def test_column_comments(db, query, comments):
    assert define(db, file(body=query))["column_comments"] == comments


@pytest.mark.parametrize("text, place, words", [
    ("MODEL (\n  name s.m,\n  knid MANAGED\n);\nSELECT 1", (3, 3), 'meant "kind"'),
    ("MODEL (\r\n  name s.m,\r\n  kind MANGED\r\n);\r\nSELECT 1", (3, 8), "meant MANAGED"),
    ("\ufeffMODEL (name s.m, description 'é', tag a); SELECT 1", (1, 35), 'meant "tags"'),
    (file("\nphysical_properties (\n  target_lags = '1 h')"), (3, 3), '"target_lag"'),
    (file("\nphysical_properties (data_retention_days = 1)"), (2, 22), '"data_retention_time_in_days"'),
    (file("\nphysical_properties (refresh_mode = fast)"), (2, 37), "AUTO, INCREMENTAL or FULL"),
    (file("\nphysical_properties (target_lag = '1 h' warehouse = w)"), (2, 41), "comma"),
    (file("\ntarget_lag '1 h'"), (2, 1), "physical_properties (target_lag"),
    (file("\nreferences a kind FULL"), (2, 14), "comma"),
    (file("\ncron '61 * * * *'"), (2, 6), "cron"),
    (file("\naudits (not_nul(columns := a))"), (2, 9), 'meant "not_null"'),
    (file("\naudits (not_null(columns := a, colums := b))"), (2, 32), '"colums"'),
    (file("\naudits (accepted_values(column := a))"), (2, 9), '"is_in"'),
    (file("\ntags (a, b"), (1, 7), "unmatched"),
    (file(body="\n-- note\nSELECT a,\n  b c d FROM t"), (5, 7), "syntax error"),
    (file(body="SELECT a AS\u00a0b"), (2, 12), "non-breaking space"),
    (file("\ndescription \u2018Orders\u2019"), (2, 13), "curly quote"),
    (file(body="SELECT 'a"), (2, 8), "unterminated"),
    (file(body="SELECT 1;\nAUDIT (name a);\nSELECT @nope"), (4, 8), "@nope"),
])
def test_a_mistake_gets_its_line_and_column(db, text, place, words):
    error = db.error(CREATE, text)
    assert "line %d, column %d: " % place in error.diag.message_primary
    assert words in f"{error.diag.message_primary} {error.diag.message_detail} {error.diag.message_hint}"


@pytest.mark.parametrize("text, name", [
    (file("kind INCREMENTAL_BY_TIME_RANGE (time_column d)", "SELECT d FROM t WHERE d > @start_ds"),
     "INCREMENTAL_BY_TIME_RANGE"),
    (file("kind SEED (path 'a.csv')", ""), "SEED"),
    (file("kind scd_type_2_by_time (unique_key id)"), "SCD_TYPE_2_BY_TIME"),
    (file("kind EMBEDDED"), "EMBEDDED"),
    (file("kind VIEW (materialized true)"), "materialized"),
    (file("kind MANAGED (forward_only true)"), "forward_only"),
    (file("dialect duckdb"), "duckdb"),
    (file("grants (insert = a)"), "insert"),
    (file("grants_target_layer physical"), "physical"),
    *[(file(f"{key} (a = 1)"), key) for key in (
        "blueprints", "default_catalog", "gateway", "partitioned_by", "physical_version", "session_properties",
        "signals", "storage_format", "virtual_properties")],
    ("MODEL (name @{gateway}_db.t); SELECT 1", "@{gateway}"),
    (file("@my_keys()"), "@my_keys"),
    (file(body="SELECT a FROM t WHERE d>=@start_date"), "@start_date"),
    (file(body="@DEF(x, 1); SELECT @x"), "@DEF"),
    (file(body="JINJA_QUERY_BEGIN; SELECT 1; JINJA_END;"), "Jinja"),
    (file(body="SELECT * FROM {{ ref('a') }}"), "Jinja"),
    (file(body="SET work_mem = '1GB'; SELECT 1"), "pre-statement SET"),
    (file(body="SELECT 1; CREATE INDEX ON @this_model (a)"), "post-statement CREATE"),
    (file(body="SELECT 1; ON_VIRTUAL_UPDATE_BEGIN; GRANT x TO y; ON_VIRTUAL_UPDATE_END;"), "ON_VIRTUAL_UPDATE_BEGIN"),
])
def test_what_is_not_supported_is_refused_by_name(db, text, name):
    error = db.error(CREATE, text)
    assert (error.sqlstate, name in error.diag.message_primary, bool(error.diag.message_hint)) == ("0A000", True, True)


def test_trailing_commas_in_the_query(db):
    query = "SELECT a, ',)' AS b, FROM (VALUES (1), (2),) v (a) GROUP BY a, ORDER BY a,"
    assert define(db, file(body=query))["query"] == (
        "SELECT a, ',)' AS b  FROM (VALUES (1), (2) ) v (a) GROUP BY a  ORDER BY a")
    assert db.error(CREATE, file(body="SELECT a,, FROM t")).sqlstate == "42601"


def test_what_only_looks_like_a_macro_is_accepted(db):
    query = "SELECT '@a {{ b }}' AS a, @ -1 AS b, x<@y AS c, v@@to_tsquery('a') AS d /* @e */ FROM t"
    assert define(db, file("cron '@daily'", query))["query"] == query


@pytest.mark.parametrize("cron, valid", [
    ("@Weekly", True), ("0 0 29 feb *", True), ("5,10-20/5 */2 1 jan-jun fri-sun", True), ("5/15 * * * 7", True),
    ("0 0 30 2 *", False), ("* * * *", False), ("* * * * * *", False), ("*/0 * * * *", False), ("9-3 * * * *", False),
    ("@often", False), ("", False)])
def test_cron_schedules(db, cron, valid):
    text = file(f"kind FULL, cron '{cron}'")
    assert define(db, text)["cron"] == cron if valid else db.error(CREATE, text).sqlstate == "22023"


def test_limits(db):
    small = file(MANAGED, "SELECT 1 AS a -- ")
    assert define(db, small.ljust(2 ** 20, "x"))["name"] == "s.m"
    assert "1 MB" in str(db.error(CREATE, small.ljust(2 ** 20 + 1, "x")))
    assert "1 MB" in str(db.error("SELECT managed.create_model('m', %s, '1 h')", "SELECT 1" + " " * 2 ** 20))
    assert db.error(CREATE, file(f"audits ({'not_null(columns := a),' * 1601})")).sqlstate == "54000"

    def nested(levels):
        return file(f"clustered_by {'(' * (levels - 1)}a{')' * (levels - 1)}")
    assert define(db, nested(100))["name"] == "s.m"
    assert [db.error(CREATE, nested(levels)).sqlstate for levels in (101, 100000)] == ["54000"] * 2
    assert db.error(CREATE, file(body="SELECT " + "(" * 100000 + "1" + ")" * 100000)).sqlstate == "42601"
    assert db.error(CREATE, file(body="SELECT 1" + "+1" * 300000)).sqlstate == "54001"


def test_carriage_returns_in_a_row_survive_export(db):
    db.execute("INSERT INTO managed.models (name, kind, description, query) VALUES ('s.cr', 'VIEW', %s, %s)",
               "a\r\nb", "SELECT 'c\r\nd' AS a /* e\r\nf */; -- end")
    assert "E'c\\r\nd'" in db.value(EXPORT, "s.cr")
    assert_round_trip(db, "s.cr")


def test_damaged_files_are_refused_cleanly_or_kept_whole(db):
    assert 100 < try_mutations(db, seed=1, count=1500) < 1400
