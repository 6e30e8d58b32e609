"""managed.snowflake_ddl: properties, names, and text that stays text."""
import pytest

from standin.grammar import Token, tokenize

EXAMPLE = """MODEL (
  name db.events,
  kind MANAGED,
  physical_properties (warehouse = datalake, target_lag = '2 minutes', data_retention_time_in_days = 2)
);
SELECT
  event_date::DATE as event_date,
  event_payload::TEXT as payload
FROM raw_events"""

EXAMPLE_DDL = """CREATE OR REPLACE DYNAMIC TABLE db.events
  WAREHOUSE = "datalake"
  TARGET_LAG = '2 minutes'
  DATA_RETENTION_TIME_IN_DAYS = 2
AS SELECT
  event_date::DATE as event_date,
  event_payload::TEXT as payload
FROM raw_events"""

AWKWARD = "\\'); DROP TABLE x; -- \"\n// $$ \\"


def ddl(db, definition):
    return db.value("SELECT managed.snowflake_ddl(%s)", db.value("SELECT managed.create_model(%s)", definition))


def managed(properties="", header="", query="SELECT a, b FROM raw.t", name="s.m", lag="5 minutes"):
    properties = ", ".join(filter(None, [f"target_lag = '{lag}'", properties]))
    return f"MODEL (name {name}, kind MANAGED, {header and header + ','} physical_properties ({properties})); {query}"


def clauses(statement):
    return [line.strip() for line in statement.split("\nAS ")[0].splitlines()]


def literal(text):
    return "'" + text.replace("'", "''") + "'"


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


@pytest.mark.parametrize("columns", [
    None, "event_date date, event_payload text", "event_date timestamp, event_payload varchar(9)",
    "event_date text, event_payload jsonb"])
def test_the_example_of_sqlmesh(db, columns):
    if columns:
        db.execute(f"CREATE TABLE raw_events ({columns})")
    assert ddl(db, EXAMPLE) == EXAMPLE_DDL
    assert any("as written, unchecked" in notice for notice in db.notices) == (columns is None)


def test_every_property(db):
    statement = ddl(db, managed(
        """warehouse = 'My Wh', refresh_mode = 'incremental', initialize = on_schedule,
           data_retention_time_in_days = '3', max_data_extension_time_in_days = 7, initialization_warehouse = big,
           row_timestamp = true, log_level = 'warn', frozen where (a < 10), creatable_type = TRANSIENT""",
        "clustered_by (a, date_trunc('day', \"b\")), description 'All of it', column_descriptions (b = 'When')"))
    assert clauses(statement) == [
        "CREATE OR REPLACE TRANSIENT DYNAMIC TABLE s.m (", "a,", "b COMMENT 'When'", ")",
        "TARGET_LAG = '5 minutes'", 'WAREHOUSE = "My Wh"', "REFRESH_MODE = INCREMENTAL", "INITIALIZE = ON_SCHEDULE",
        "DATA_RETENTION_TIME_IN_DAYS = 3", "MAX_DATA_EXTENSION_TIME_IN_DAYS = 7", 'INITIALIZATION_WAREHOUSE = "big"',
        "ROW_TIMESTAMP = TRUE", "LOG_LEVEL = 'warn'", "FROZEN WHERE (a < 10)",
        "CLUSTER BY (a, date_trunc('day', \"B\"))", "COMMENT = 'All of it'"]


def test_iceberg(db):
    assert clauses(ddl(db, managed("external_volume = 'lake', catalog = 'SNOWFLAKE'", "table_format iceberg"))) == [
        "CREATE OR REPLACE DYNAMIC ICEBERG TABLE s.m", "WAREHOUSE = CURRENT_WAREHOUSE()", "TARGET_LAG = '5 minutes'",
        "EXTERNAL_VOLUME = 'lake'", "CATALOG = 'SNOWFLAKE'"]


def test_lags_are_spelled_as_snowflake_takes_them(db):
    for written, sent in {"1 hour 30 min": "'90 minutes'", "PT2H": "'2 hours'", "1 week": "'7 days'",
                          "60 minutes": "'60 minutes'", "90.5 s": "'90 seconds'", "downstream": "DOWNSTREAM"}.items():
        assert f"TARGET_LAG = {sent}" in clauses(ddl(db, managed(lag=written)))


def test_other_kinds(db):
    assert ddl(db, "MODEL (name wh.s.v, description 'x'); SELECT 1 AS one") == (
        "CREATE OR REPLACE VIEW wh.s.v\n  COMMENT = 'x'\nAS SELECT 1 AS one")
    assert ddl(db, 'MODEL (name "S".sample, kind FULL, clustered_by one); SELECT 1 AS one') == (
        'CREATE OR REPLACE TABLE "S"."SAMPLE"\n  CLUSTER BY (one)\nAS SELECT 1 AS one')
    db.execute("SELECT managed.create_model('MODEL (name raw.x, kind EXTERNAL)')")
    assert db.error("SELECT managed.snowflake_ddl('raw.x')").sqlstate == "42809"
    assert db.error("SELECT managed.snowflake_ddl('raw.y')").sqlstate == "42704"


@pytest.mark.parametrize("translated", [False, True])
def test_text_stays_text(db, translated):
    if translated:
        db.execute("CREATE SCHEMA raw; CREATE TABLE raw.t (a text)")
    text, name = literal(AWKWARD), quoted(AWKWARD)
    tokens = tokenize(ddl(db, managed(
        f"warehouse = {text}, note = {text}, frozen where (b <> {text})",
        f"description {text}, column_descriptions (b = {text}), clustered_by ({name})",
        f"SELECT {text} AS b, /* ' /* */ */ $x${AWKWARD}$x$ AS {name} FROM raw.t -- '", name=f"s.{name}")))
    assert tokens.count(Token("string", AWKWARD)) == 6
    assert tokens.count(Token("quoted", AWKWARD)) == 5
    assert Token("word", "DROP") not in tokens


def test_an_operator_cannot_start_a_comment(db):
    db.execute("SELECT managed.create_model(%s)", managed(query="SELECT a // '\n; DROP TABLE x; ' AS b FROM raw.t"))
    assert "comment" in db.error("SELECT managed.snowflake_ddl('s.m')").diag.message_detail


def test_snowflakes_dialect_goes_as_written(db):
    query = "SELECT v:a.b::INT / 2 AS x, 'it\\'s' AS y FROM raw.t QUALIFY ROW_NUMBER() OVER (ORDER BY x) = 1"
    assert ddl(db, managed(header="dialect snowflake", query=query)).endswith("\nAS " + query)
    assert "unchecked" in db.notices[-1]


def test_columns_come_from_declared_sources_and_unbuilt_parents(db):
    db.execute("SELECT managed.create_model('MODEL (name raw.t, kind EXTERNAL, columns (a int, b int))')")
    db.define("s.parent", "SELECT a, b, random() FROM raw.t")
    db.execute("SELECT managed.create_model(%s)", managed(query="SELECT a / b AS q FROM s.parent"))
    db.execute("SET default_transaction_read_only = on")
    assert db.value("SELECT managed.snowflake_ddl('s.m')").endswith(
        "AS SELECT ((a - MOD(a, b)) / b)::NUMBER(38,0) AS q\nFROM s.parent")


def test_a_cycle_is_an_error(db):
    db.define("s.a", "SELECT x FROM s.b")
    db.define("s.b", "SELECT x FROM s.a")
    assert "depends on itself" in str(db.error("SELECT managed.snowflake_ddl('s.a')"))


def test_it_takes_membership_of_the_models_role(db):
    db.define("s.a", "SELECT 1 AS x")
    assert db.connect(db.create_role()).error("SELECT managed.snowflake_ddl('s.a')").sqlstate == "42501"
