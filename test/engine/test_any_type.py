"""Keys and aggregates of any type, and rows of any width."""
import pytest

CHANGES = ("INSERT INTO t SELECT i % 3, i FROM generate_series(400, 420) i", "UPDATE t SET k = 3 WHERE i % 7 = 0",
           "DELETE FROM t WHERE i % 2 = 0 OR k = 1", "INSERT INTO t VALUES (NULL, 5), (9, NULL)", "DELETE FROM t")


def follow(db, query, extension=None):
    if extension and not db.cluster.installation.has_extension(extension):
        pytest.skip(f"this server lacks {extension}")
    db.execute(f"CREATE EXTENSION {extension}" if extension else "")
    db.execute("CREATE TABLE t AS SELECT i % 3 AS k, i FROM generate_series(1, 300) i")
    db.deploy("m", query)
    for change in CHANGES:
        db.execute(change)
        db.assert_refresh("m", query)


@pytest.mark.parametrize("calls, extension", [
    ("bit_or(1 << i % 31), bit_and(i::bit(9)) FILTER (WHERE i > 410), count(*), max(i), avg(i * 0.25::float8)", None),
    ("range_agg(int4range(i, i + 2)), count(DISTINCT i / 2), range_intersect_agg(int8range(-i, i + 1))", None),
    ("hll_add_agg(hll_hash_integer(i)), hll_cardinality(hll_add_agg(hll_hash_integer(i / 2), 6, 4)), sum(i)", "hll"),
    ("hll_union_agg(hll_empty() || hll_hash_integer(i))", "hll"),
    ("ST_Area(ST_Union(ST_MakeEnvelope(i, 0, i + 2, 1))), ST_NumGeometries(ST_Union(ST_Point(i / 4, 0)))", "postgis")])
def test_results_that_merge(db, calls, extension):
    follow(db, f"SELECT k, {calls} FROM t GROUP BY ROLLUP (k)", extension)


@pytest.mark.parametrize("kind, value, condition, extension", [
    ("int4range", "int4range(i, i + 2)", "a.v && b.v", None),
    ("geometry", "ST_Point(i, 0)", "ST_DWithin(a.v, b.v, 1)", "postgis")])
def test_a_spatial_join_asks_for_gist(db, kind, value, condition, extension):
    follow(db, f"WITH s AS (SELECT DISTINCT k, {value} AS v FROM t) SELECT a.k, b.v FROM s a JOIN s b ON {condition}",
           extension)
    db.execute(f"CREATE TABLE shapes (v {kind}); CREATE INDEX ON shapes (v)")
    db.deploy("near", f"SELECT a.v FROM shapes a JOIN shapes b ON {condition}")
    advice = "SELECT line FROM managed.explain('near') line WHERE line ~ '^CREATE INDEX'"
    assert db.column(advice) == ["CREATE INDEX ON public.shapes USING gist (v);"]
    db.execute(db.value(advice))
    assert db.column(advice) == []


def test_a_hundred_columns_and_more(db):
    columns = ", ".join(f"i / 2 * {n}{'::numeric' * (n % 2)} AS c{n}" for n in range(250))
    follow(db, f"SELECT DISTINCT k, {columns} FROM t")


def test_a_group_shows_a_spelling_that_it_still_has(db):
    db.execute("CREATE EXTENSION citext; CREATE TABLE t (n numeric, word citext)")
    db.execute("INSERT INTO t VALUES (1, 'a')")
    query = "SELECT n, word, count(*) FROM t GROUP BY 1, 2"
    db.deploy("m", query)
    db.execute("INSERT INTO t VALUES (1.0, 'A'), (1.0, 'A')")
    db.assert_refresh("m", "SELECT 1, 'a', 3")
    db.execute("DELETE FROM t WHERE word::text = 'a'")
    db.assert_refresh("m", "SELECT 1.0, 'A', 2")


@pytest.mark.parametrize("shown", ["to_jsonb(u)", "row_to_json(u)::text", "(u).k"])
@pytest.mark.parametrize("join", ["JOIN", "FULL JOIN"])
def test_the_alias_of_using_keeps_its_names(db, shown, join):
    follow(db, f"SELECT {shown} AS shown FROM t a {join} t b USING (k, i) AS u")


@pytest.mark.parametrize("value", ["ROW(i, 'x', 1)::pair", "ARRAY[ROW(i, 'x', 1)::pair]"])
@pytest.mark.parametrize("change", ["ADD ATTRIBUTE d int", "DROP ATTRIBUTE c"])
def test_a_join_on_a_composite_type_that_is_altered(db, value, change):
    db.execute(f"""CREATE TYPE pair AS (a int, b text, c int);
                   CREATE TABLE t AS SELECT i, {value} AS k FROM generate_series(1, 5000) i;
                   CREATE TABLE sought (LIKE t); ANALYZE""")
    db.deploy("parent", "TABLE t")
    queries = {"child": "SELECT p.i FROM parent p JOIN sought USING (k)",
               "staged": "SELECT s.n FROM (SELECT k, count(*) AS n FROM t GROUP BY k) s JOIN sought USING (k)"}
    for model, query in queries.items():
        db.deploy(model, query)
    db.execute(f"ALTER TYPE pair {change}")
    for model, query in queries.items():
        db.assert_refresh(model, query, "REINITIALIZE")
    db.execute("INSERT INTO sought SELECT * FROM t WHERE i = 7")
    for model, query in queries.items():
        db.assert_refresh(model, query)


def test_a_child_that_joins_on_a_composite_type_does_not_block_its_parents_readers(db):
    db.execute("CREATE TYPE pair AS (a int, b text); CREATE TABLE t AS SELECT ROW(1, 'x')::pair AS k")
    db.deploy("parent", "TABLE t")
    db.deploy("child", "SELECT k FROM parent JOIN t USING (k)")
    db.execute("ALTER TYPE pair ADD ATTRIBUTE c int")
    reader = db.connect()
    reader.execute("SET lock_timeout = '5s'")
    with db.connection.transaction():
        assert db.refresh("child")["action"] == "REINITIALIZE"
        assert reader.value("SELECT count(*) FROM parent") == 1
    db.assert_equal("child", "SELECT k FROM parent JOIN t USING (k)")
