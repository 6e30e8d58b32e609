"""Results that depend on an order: strings too long to index, and the ORDER BY of a subquery."""
import pytest

INDEXES = "SELECT count(*) FROM pg_indexes WHERE schemaname = 'managed_data'"


@pytest.mark.parametrize("kind", ["text", "varchar", "bpchar", "bytea", "word", 'text COLLATE "und-x-icu"'])
@pytest.mark.parametrize("tail", [
    "name LIMIT 3", "name DESC LIMIT 2 OFFSET 2", "n, name NULLS FIRST FETCH FIRST 2 ROWS WITH TIES",
    "name OFFSET 1", "name LIMIT 9223372036854775807 OFFSET 1"])
def test_a_limit_sorts_strings_of_any_length(db, kind, tail):
    db.execute(f"""
        CREATE DOMAIN word AS varchar(9000);
        CREATE TABLE t (name {kind});
        CREATE FUNCTION long(text) RETURNS text RETURN $1 || (
            SELECT string_agg(md5(i::text), '') FROM generate_series(1, 200) i);
        INSERT INTO t VALUES ('b'), ('d'), ('f'), ('h'), (NULL)""")
    query = f"SELECT name, count(*) AS n FROM t GROUP BY name ORDER BY {tail}"
    db.deploy("top", query)
    cast = kind.split()[0]
    for change in (f"INSERT INTO t SELECT long(x)::{cast} FROM unnest('{{a,c,g,z}}'::text[]) x",
                   "DELETE FROM t WHERE name < 'c'", "INSERT INTO t VALUES ('a'), ('d'), ('y')"):
        db.execute(change)
        db.assert_refresh("top", query)
    indexes = db.value(INDEXES)
    db.refresh("top", force_full=True)
    assert db.value(INDEXES) == indexes
