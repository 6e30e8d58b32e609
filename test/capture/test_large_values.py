"""Values that a source keeps out of line are logged as pointers, and copied only when they are discarded."""
import itertools

import pytest

QUERY = "SELECT id, n, body FROM docs"
LENGTHS = "SELECT n, md5(body), count(*) FROM docs GROUP BY 1, 2"
WRITES = {
    "insert": "INSERT INTO docs VALUES (3, 0, noise(300))",
    "update beside it": "UPDATE docs SET n = n + 1",
    "replace": "UPDATE docs SET body = noise(300) WHERE id <> 2",
    "store again": "UPDATE docs SET body = body || ''",
    "shorten": "UPDATE docs SET body = 'short' WHERE id = 1",
    "delete": "DELETE FROM docs WHERE id <> 2",
}


@pytest.fixture
def docs(db):
    db.execute("""CREATE FUNCTION noise(n int) RETURNS text LANGUAGE sql
                  RETURN (SELECT string_agg(md5(random()::text), '') FROM generate_series(1, n));
                  CREATE TABLE docs (id int, n int, body text);
                  INSERT INTO docs VALUES (1, 0, noise(300)), (2, 0, repeat(noise(20), 500))""")
    return db


def test_any_two_writes_after_a_pointer_was_logged(docs):
    docs.deploy("copied", QUERY)
    docs.deploy("digests", LENGTHS.replace("docs", "copied"))
    for first, second in itertools.product(WRITES.values(), repeat=2):
        docs.execute("INSERT INTO docs SELECT 1, 0, noise(300) WHERE 1 NOT IN (SELECT id FROM docs)")
        docs.refresh("digests")
        for write in ("UPDATE docs SET n = n + 1", first, second, "VACUUM docs"):
            docs.execute(write)
        docs.assert_refresh("copied", QUERY)
        docs.assert_refresh("digests", LENGTHS)
        docs.execute("DELETE FROM docs WHERE id = 3")


def test_a_child_that_lags_reads_values_that_its_parent_has_discarded(docs):
    docs.deploy("copied", QUERY)
    docs.deploy("digests", LENGTHS.replace("docs", "copied"))
    for write in WRITES.values():
        docs.execute(write)
        docs.assert_refresh("copied", QUERY, ("INCREMENTAL", "NO_DATA"))
        docs.execute("VACUUM")
    docs.execute(f"VACUUM FULL {docs.value('SELECT physical_table::text FROM managed.status ORDER BY model')}")
    docs.assert_refresh("digests", LENGTHS)


def test_an_update_beside_a_megabyte_logs_no_copy(docs):
    docs.execute("UPDATE docs SET body = noise(32768) WHERE id = 1")
    docs.deploy("copied", QUERY)
    size = "SELECT pg_total_relation_size('managed_internal.batches')"
    docs.execute("UPDATE docs SET n = 1 WHERE id = 1")
    before = docs.value(size)
    docs.execute("UPDATE docs SET n = 2 WHERE id = 1")
    assert docs.value(size) == before < 100_000
    docs.assert_refresh("copied", QUERY)
