"""What a model depends on without saying so: a choice among ties, and the parts of a function or a type."""
import pytest

# Each chooses one value of b.c for a row of a, and may choose either.
CHOICES = [
    "SELECT c FROM b WHERE b.a = a.id LIMIT 1",
    "SELECT DISTINCT ON (b.a) c FROM b WHERE b.a = a.id",
    "SELECT c FROM (SELECT c, row_number() OVER () AS n FROM b WHERE b.a = a.id) numbered WHERE n = 1",
    "SELECT (array_agg(c))[1] AS c FROM b WHERE b.a = a.id",
    "SELECT unnest((ARRAY(SELECT c FROM b WHERE b.a = a.id))[1:1]) AS c",
    "SELECT max(c) AS c FROM (SELECT c FROM b WHERE b.a = a.id LIMIT 1) one",
    "SELECT c FROM (SELECT) one LEFT JOIN (SELECT c FROM b WHERE b.a = a.id LIMIT 1) b ON true",
    "(SELECT c FROM b WHERE b.a = a.id LIMIT 1) UNION ALL SELECT 0",
]


@pytest.mark.parametrize("choice", CHOICES)
@pytest.mark.parametrize("query", [
    "SELECT c.id, c.label FROM a LEFT JOIN LATERAL ({}) b ON true LEFT JOIN c ON c.id = b.c WHERE c.id > 0",
    "SELECT t.* FROM a LEFT JOIN LATERAL (SELECT c.* FROM ({}) b JOIN c ON c.id = b.c) t ON true",
    "SELECT t.* FROM a, LATERAL (SELECT max(c.id) AS id, max(label) FROM ({}) b LEFT JOIN c ON c.id = b.c) t"])
def test_a_join_follows_the_row_that_was_chosen_among_ties(db, query, choice):
    db.execute("""
        CREATE TABLE a AS SELECT 1 AS id;
        CREATE TABLE b AS SELECT 1 AS a, i AS c, 0 AS unread FROM generate_series(1, 2) i;
        CREATE TABLE c AS SELECT i AS id, 'old' AS label FROM generate_series(1, 2) i""")
    db.deploy("chosen", query.format(choice))
    chosen = db.value("SELECT id FROM chosen")
    db.execute("UPDATE b SET unread = 1 WHERE c = %s", chosen)  # a scan now finds the other row first
    db.execute("UPDATE c SET label = 'new' WHERE id = %s", chosen)
    db.assert_refresh("chosen", "SELECT id, label FROM c WHERE id = (SELECT id FROM chosen)", "INCREMENTAL")
    assert db.value("SELECT count(*) FROM chosen") == 1


def test_a_replaced_default_or_transition_function_reinitializes(db):
    step = "CREATE OR REPLACE FUNCTION step(int, int) RETURNS int IMMUTABLE STRICT RETURN {}"
    scale = "CREATE OR REPLACE FUNCTION scaled(v int, by int = {}) RETURNS int IMMUTABLE RETURN v * by"
    db.execute("CREATE TABLE t AS SELECT 1 AS k, i AS v FROM generate_series(2, 4) i")
    db.execute(f"{step.format('$1 + $2')}; {scale.format(2)}; CREATE AGGREGATE fold(int) (sfunc = step, stype = int)")
    query = "SELECT k, fold(scaled(v)) FROM t GROUP BY k"
    db.deploy("folded", query)
    for replacement in (step.format("$1 * $2"), scale.format(3)):
        db.execute(replacement)
        db.assert_refresh("folded", query, "REINITIALIZE")


def test_so_does_a_renamed_label_within_a_range(db):
    db.execute("""
        CREATE TYPE size AS ENUM ('small', 'large');
        CREATE TYPE sizes AS RANGE (subtype = size);
        CREATE TABLE t AS SELECT sizes_multirange('[small,large]'::sizes) AS fits""")
    query = "SELECT fits::text FROM t"
    db.deploy("printed", query)
    db.execute("ALTER TYPE size RENAME VALUE 'small' TO 'petite'")
    db.assert_refresh("printed", query, "REINITIALIZE")


def test_so_does_an_aggregate_made_of_other_built_in_functions(db):
    fold = "CREATE OR REPLACE AGGREGATE fold(int) (sfunc = {}, stype = int)"
    db.execute(f"CREATE TABLE t AS SELECT 1 AS k, generate_series(2, 4) AS v; {fold.format('int4pl')}")
    query = "SELECT k, fold(v) FROM t GROUP BY k"
    db.deploy("folded", query)
    db.execute(fold.format("int4mul"))
    db.assert_refresh("folded", query, "REINITIALIZE")


def test_so_does_a_setting_of_a_function(db):
    db.execute("""
        CREATE TABLE t AS SELECT timestamptz '2020-01-01 23:00+00' AS at;
        CREATE FUNCTION day_of(timestamptz) RETURNS date IMMUTABLE SET TimeZone = 'UTC' RETURN $1::date""")
    query = "SELECT day_of(at) FROM t"
    db.deploy("days", query)
    db.execute("ALTER FUNCTION day_of SET TimeZone = 'Asia/Tokyo'")
    db.assert_refresh("days", query, "REINITIALIZE")


@pytest.mark.parametrize("mode", ["INCREMENTAL", "FULL"])
@pytest.mark.parametrize("query, create, one, other, drop", [
    ("SELECT v ### 3 AS v FROM t", "OPERATOR ### (leftarg = int, rightarg = int, function = {})",
     "int4pl", "int4mul", "OPERATOR ### (int, int)"),
    ("SELECT v FROM t WHERE v ### ANY ('{3}')", "OPERATOR ### (leftarg = int, rightarg = int, function = {})",
     "int4lt", "int4gt", "OPERATOR ### (int, int)"),
    ("SELECT word::int FROM t", "CAST (text AS int) WITH FUNCTION {}(text)", "length", "ascii", "CAST (text AS int)"),
    ("SELECT word::int FROM t", "CAST (text AS int) WITH {}", "INOUT", "FUNCTION ascii(text)", "CAST (text AS int)"),
    ("SELECT word < '9' COLLATE mine AS low FROM t", "COLLATION mine (provider = icu, locale = '{}')",
     "und", "und-u-kn", "COLLATION mine"),
    ("SELECT (v / 3.0)::mine::text FROM t", "DOMAIN mine AS numeric(5, {})", "1", "2", "DOMAIN mine"),
])
def test_so_does_an_object_made_again_under_its_name(db, mode, query, create, one, other, drop):
    db.execute("CREATE TABLE t AS SELECT v, v || '0' AS word FROM generate_series(2, 4) v")
    db.execute(f"CREATE {create.format(one)}")
    db.deploy("m", query, refresh_mode=mode)
    db.execute(f"DROP {drop}; CREATE {create.format(other)}")
    db.assert_refresh("m", query, ("REINITIALIZE", "FULL") if mode == "FULL" else "REINITIALIZE")
