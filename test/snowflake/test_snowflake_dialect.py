"""The translator: the same rows under an imitation of Snowflake, or a refusal that names the construct."""
import pytest

from bench import tpch
from dialect import REFUSED, SOURCES, TRANSLATED, ZONES, Imitation, comparable

EXTRAS = """
    CREATE FUNCTION own(int) RETURNS int IMMUTABLE RETURN $1;
    CREATE FUNCTION public.upper(int) RETURNS int IMMUTABLE RETURN $1"""


@pytest.fixture(scope="module")
def shop(cluster):
    """One database for the whole file; each test redefines the model "probe"."""
    with cluster.create_database() as db:
        db.execute(SOURCES + EXTRAS)
        db.snowflake = Imitation(db)
        yield db
    cluster.drop_database(db.name)


def define(db, query):
    if "linguistic" in query:
        if not db.value("SELECT count(*) FROM pg_collation WHERE collprovider = 'i' AND collname = 'en-x-icu'"):
            pytest.skip("this server has no ICU")
        db.execute('CREATE COLLATION IF NOT EXISTS linguistic FROM "en-x-icu"')
    db.define("probe", query, refresh_mode="AUTO")


def ddl(db, query):
    define(db, query)
    db.notices.clear()
    statement = db.value("SELECT managed.snowflake_ddl('probe')")
    assert db.notices == []
    return statement


def translate(db, query):
    return ddl(db, query).split("\nAS ", 1)[1]


def assert_same_rows(db, query):
    translation = translate(db, query)
    print(translation)
    here, there = db.execute(query), db.snowflake.run(translation)
    assert [column.name for column in there.description] == [column.name for column in here.description]
    rows = comparable(here)
    assert comparable(there) == rows
    return rows


@pytest.mark.parametrize("query", TRANSLATED, ids=lambda query: query[7:60])
def test_same_rows(shop, query):
    for zone in ZONES:
        shop.execute(f"SET TimeZone = '{zone}'")
        shop.execute("DELETE FROM managed.models")  # or the model would keep its zone
        assert assert_same_rows(shop, query)


def test_the_shapes_of_tpch(db):
    tpch.load(db, 1500)
    db.snowflake = Imitation(db)
    results = [assert_same_rows(db, query) for query in tpch.QUERIES.values()]
    assert len(results) == 22 and sum(map(bool, results)) >= 15


@pytest.mark.parametrize("expression", [
    "a / b", "n / 3", "round(f)", "greatest(a, NULL)", "concat(s, v)", "substr(s, -2)", "left(s, -2)",
    "regexp_replace(s, 'a', '')", "tz::date", "'a\\b'", "count(coalesce(j, 'null'))", "initcap(s)"])
def test_the_imitation_has_the_traps(shop, expression):
    query = f"SELECT {expression} FROM t"
    shop.execute("SET TimeZone = 'UTC'")
    assert comparable(shop.snowflake.run(query)) != comparable(shop.execute(query))


@pytest.mark.parametrize("expression, text", [
    ("rank() OVER (ORDER BY a, b DESC)", "ORDER BY t.a NULLS LAST, t.b DESC NULLS FIRST"),
    ("last_value(a) OVER (ORDER BY b)", "RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"),
    ("s LIKE 'a%'", r"s LIKE 'a%' ESCAPE '\\'"),
    ("s::numeric", "s::NUMBER(38,12)"),
    ("s::timestamp", "s::TIMESTAMP_NTZ(6)"),
    ("log(f)", "LOG(10, f)"),
    ("sample", '"SAMPLE"')])
def test_traps_that_the_imitation_lacks(shop, expression, text):
    assert text in translate(shop, f"SELECT {expression} AS x FROM t")


@pytest.mark.parametrize("name, query", REFUSED, ids=[query[:50] for _, query in REFUSED])
def test_refused_by_name(shop, name, query):
    define(shop, query if query.startswith(("SELECT", "WITH")) else f"SELECT {query} AS x FROM t")
    error = shop.error("SELECT managed.snowflake_ddl('probe')")
    assert error.sqlstate == "0A000" and error.diag.message_hint
    construct, model = error.diag.message_primary.rsplit(" for Snowflake in ", 1)
    assert name in construct and model == 'model "public.probe"'


def test_a_refusal_points_at_the_construct(shop):
    query = "SELECT 'é' AS e,\n  to_hex(a) FROM t"
    define(shop, query)
    error = shop.error("SELECT managed.snowflake_ddl('probe')")
    assert query[int(error.diag.internal_position) - 1:].startswith("to_hex")


def test_any_collation_will_do_where_order_decides_no_row(shop):
    assert_same_rows(shop, "SELECT s COLLATE linguistic AS s FROM t WHERE s COLLATE linguistic <> '' ORDER BY 1")
    assert_same_rows(shop, 'SELECT max(s COLLATE "C") FROM t')


def test_json_as_text_is_warned_of(shop):
    define(shop, "SELECT j::text FROM t")
    shop.value("SELECT managed.snowflake_ddl('probe')")
    assert "Snowflake prints differently" in shop.notices[-1]


def test_sqlglot_parses_every_translation(shop):
    sqlglot = pytest.importorskip("sqlglot")
    if int(sqlglot.__version__.split(".")[0]) < 20:
        pytest.skip("this sqlglot predates much of Snowflake's syntax")
    for query in TRANSLATED:
        assert isinstance(sqlglot.parse_one(ddl(shop, query), read="snowflake"), sqlglot.exp.Create)
