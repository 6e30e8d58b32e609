"""Keys whose collation decides what is equal, or is not that of the column under them."""
import pytest

from harness.work import work_of

INDEXES = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'managed_data' ORDER BY 1"

KEYS = ["{0}.caseless", "{0}.short", "{0}.padded", "{0}.padded::char(300)", "ARRAY[{0}.padded]",
        "ROW({0}.padded)::wrapped", "{0}.plain COLLATE caseless", '{0}.plain COLLATE "C"', '{0}.short COLLATE "C"']


@pytest.fixture
def words(db):
    db.execute("""CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
                  CREATE TYPE wrapped AS (word bpchar COLLATE caseless);
                  CREATE TABLE words (id int, plain text, caseless text COLLATE caseless,
                                      short varchar COLLATE caseless, padded bpchar COLLATE caseless)""")
    add(db, "SELECT g, 'w' || g % 5 FROM generate_series(1, 10) g")
    return db


def add(db, rows):
    db.execute(f"INSERT INTO words SELECT id, w, w, w, w || repeat(' ', id % 3) FROM ({rows}) new (id, w)")


def follow(db, queries):
    for model, query in queries.items():
        db.deploy(model, query, refresh_mode="INCREMENTAL")
    built = db.column(INDEXES)
    add(db, "SELECT g, 'W' || g % 5 FROM generate_series(11, 17) g")
    for change in "", "DELETE FROM words WHERE id % 4 = 0":
        db.execute(change)
        for model, query in queries.items():
            db.assert_refresh(model, query)
    for model, query in queries.items():
        assert db.refresh(model, force_full=True)["action"] == "FULL"
        db.assert_equal(model, query)
    assert db.column(INDEXES) == built


@pytest.mark.parametrize("key", KEYS)
def test_equal_keys_meet(words, key):
    a, b, own = (key.format(alias) for alias in ("a", "b", "words"))
    follow(words, {
        "groups": f"SELECT count(*), min(id), bit_or(id) FROM words GROUP BY {own}",
        "lags": f"SELECT id, lag(id) OVER (PARTITION BY {own} ORDER BY id) FROM words",
        "firsts": f"SELECT DISTINCT ON ({own}) id FROM words ORDER BY {own}, id DESC",
        "by_column": f"SELECT a.id, b.id AS other FROM (SELECT id, {own} AS k, count(*) OVER (PARTITION BY id) AS n "
                     f"FROM words) a JOIN words b ON a.k = {b} AND a.n = 1",
        "by_expression": "SELECT a.id, b.id AS other FROM (SELECT DISTINCT ON (id) * FROM words) a "
                         f"JOIN words b ON {a} = {b}"})


def test_a_join_on_a_value_that_is_simplified(words):
    """The planner reduces it to a column with the default collation, but still compares by the other."""
    follow(words, {"parent": "TABLE words",
                   "joined": "SELECT a.id, b.id AS other FROM parent a "
                             "JOIN words b ON a.caseless = CASE WHEN true THEN b.plain ELSE b.caseless END"})


def test_keys_with_two_explicit_collations(words):
    keys = 'plain COLLATE caseless, caseless COLLATE "C", padded COLLATE "POSIX"'
    follow(words, {"groups": f"SELECT count(*), min(id), bit_or(id) FROM words GROUP BY {keys}",
                   "lags": f"SELECT id, lag(id) OVER (PARTITION BY {keys} ORDER BY id) FROM words",
                   "medians": f"SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY id) FROM words GROUP BY {keys}"})


@pytest.mark.parametrize("condition", ["p.caseless = s.plain", "p.short = s.caseless", "p.caseless = s.short"])
def test_a_parent_is_searched_by_a_value_of_another_collation_or_type(words, condition):
    add(words, "SELECT g, 'w' || g FROM generate_series(11, 10000) g")
    words.execute("CREATE TABLE sought (LIKE words); ANALYZE")
    words.deploy("parent", "TABLE words")
    query = f"SELECT p.id FROM parent p JOIN sought s ON {condition}"
    words.deploy("found", query)
    words.execute("INSERT INTO sought VALUES (1, 'W77', 'W77', 'W77', 'W77')")
    work = work_of(words, "found")
    assert (work.action, words.column("TABLE found")) == ("INCREMENTAL", [77])
    assert work.rows < 100


def test_the_index_that_is_named_has_the_collation_of_the_join(words):
    words.execute("CREATE INDEX ON words (plain)")
    words.deploy("pairs", 'SELECT a.id FROM words a JOIN words b ON a.plain COLLATE "C" = b.plain COLLATE "C"')
    advice = "SELECT DISTINCT line FROM managed.explain('pairs') line WHERE line ~ '^CREATE INDEX'"
    assert 'plain COLLATE "C"' in words.value(advice)
    words.execute(words.value(advice))
    assert words.column(advice) == []


def test_a_key_that_is_simplified_in_one_arm_of_a_union(words):
    words.execute("CREATE TABLE others AS TABLE words")
    rows = "(SELECT true AS tag, * FROM words UNION ALL SELECT false, * FROM others) u"
    key = "CASE WHEN tag THEN plain ELSE caseless END"
    add(words, "SELECT g, 'W' || g % 5 FROM generate_series(21, 25) g")
    queries = {"groups": f"SELECT count(*), min(id), bit_or(id) FROM {rows} GROUP BY {key}",
               "counts": f"SELECT count(*), sum(id) FROM {rows} GROUP BY {key}",
               "lags": f"SELECT id, lag(id) OVER (PARTITION BY {key} ORDER BY id, tag) FROM {rows}",
               "lists": f"SELECT array_agg(id ORDER BY id) FROM {rows} GROUP BY {key}",
               "firsts": f"SELECT id FROM {rows} ORDER BY {key} DESC, id, tag LIMIT 4",
               "joined": f"SELECT u.id, a.n FROM {rows} JOIN (SELECT caseless, count(*) AS n FROM others GROUP BY 1) a "
                         f"ON a.caseless = {key.replace('caseless', 'u.caseless')}"}
    follow(words, queries)
    add(words, "VALUES (31, 'w1'), (32, 'W1'), (33, 'new'), (34, 'NEW')")
    for model, query in queries.items():
        words.assert_refresh(model, query)
