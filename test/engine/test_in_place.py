"""A linear stage whose rows show a key of their sources is updated in place."""
import pytest

from harness.worker import status

SOURCES = """
    CREATE TABLE customers (code varchar PRIMARY KEY, name text);
    CREATE TABLE orders (id int PRIMARY KEY, code varchar, amount int);
    INSERT INTO customers SELECT i, 'customer ' || i FROM generate_series(0, 9) i;
    INSERT INTO orders SELECT i, i % 10, i FROM generate_series(1, 500) i"""
JOIN = "SELECT o.id, o.amount, c.name FROM orders o JOIN customers c USING (code)"


def writes_of_refresh(db, query):
    """Rows of the model's table inserted, deleted, and updated without touching an index."""
    table = status(db, "public.m", "physical_table::oid")
    counts = """SELECT pg_stat_get_xact_tuples_inserted(%(t)s), pg_stat_get_xact_tuples_deleted(%(t)s),
                       pg_stat_get_xact_tuples_hot_updated(%(t)s)""" % {"t": table}
    with db.connection.transaction():
        [before] = db.rows(counts)
        db.assert_refresh("public.m", query)
        [after] = db.rows(counts)
    return tuple(end - start for start, end in zip(before, after))


@pytest.mark.parametrize("query, writes", [
    ("SELECT id, amount FROM orders WHERE amount > 0", (0, 0, 1)),
    (JOIN, (0, 0, 1)),
    ("SELECT code, sum(amount) FROM orders GROUP BY code HAVING count(*) > 1", (0, 0, 1)),
    ("SELECT o.id, o.amount, c.code FROM orders o, customers c WHERE c.code < '2'", (0, 0, 2)),
    ("SELECT o.id, o.amount, c.name FROM orders o, customers c WHERE c.code < '2'", (2, 2, 0)),
    ("SELECT code, amount FROM orders", (1, 1, 0)),
])
def test_an_update_stays_an_update(db, query, writes):
    db.execute(SOURCES)
    db.deploy("m", query)
    db.execute("UPDATE orders SET amount = amount + 1000 WHERE id = 7")
    assert writes_of_refresh(db, query) == writes


def test_a_key_that_is_dropped_costs_no_row(db):
    db.execute(SOURCES)
    db.deploy("m", JOIN)
    db.execute("ALTER TABLE orders DROP CONSTRAINT orders_pkey; ALTER TABLE customers DROP CONSTRAINT customers_pkey")
    for write in ("INSERT INTO orders SELECT id, code, n / 3 FROM orders, generate_series(1, 4) n WHERE id < 4",
                  "INSERT INTO customers TABLE customers", "UPDATE orders SET amount = 1 - amount WHERE id < 4",
                  "UPDATE orders SET id = id + 1", "DELETE FROM orders WHERE amount = 1"):
        db.execute(write)
        db.assert_refresh("m", JOIN)
