"""Variances and standard deviations from running totals have every digit of the server's own."""
import pytest

NAMES = ("variance", "var_samp", "var_pop", "stddev", "stddev_samp", "stddev_pop")
VALUES = {
    "smallint": "random() * 4",
    "int": "(random() - 0.5) * 10 ^ (k % 10)",
    "bigint": "(random() - 0.5) * 10 ^ (k % 19)",
    "numeric(12,2)": "random() * 10 ^ (k % 9)",
    "numeric": """CASE WHEN random() < 0.02 THEN ('{NaN,Infinity,-Infinity}'::numeric[])[1 + k % 3]
        ELSE round(random()::numeric * 10.0 ^ (k % 60 - 20), (random() * (k % 25))::int) END""",
}


@pytest.mark.parametrize("kind", VALUES)
def test_spreads_follow_their_rows(db, kind):
    insert = f"""INSERT INTO t SELECT k, CASE WHEN random() < 0.9 THEN {VALUES[kind]} END
        FROM generate_series(1, 600) k, generate_series(1, k % 7)"""
    calls = ", ".join(f"{name}(v)" for name in NAMES)
    query = f"SELECT k, {calls}, stddev(v) FILTER (WHERE v > 1) AS some FROM t GROUP BY ROLLUP (k)"
    db.execute(f"SELECT setseed(0); CREATE TABLE t (k int, v {kind}); {insert}")
    db.deploy("spreads", query)
    for change in (insert, "DELETE FROM t WHERE random() < 0.6", "UPDATE t SET v = 2 WHERE k % 2 = 0", "DELETE FROM t"):
        db.execute(change)
        db.assert_refresh("spreads", query)
