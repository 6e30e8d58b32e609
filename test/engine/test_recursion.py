"""WITH RECURSIVE over a small graph that is rewired at random, and the limits on one that never ends."""
from random import Random

import pytest

from differential.cases import Case, Session
from differential.rounds import Trial, run_trials

SETUP = """
    CREATE TABLE nodes AS SELECT i AS id, nullif(i / 2, 0) AS parent, 'n' || i AS name FROM generate_series(1, 20) i;
    CREATE TABLE edges AS SELECT i % 12 AS a, i * 5 % 13 AS b, round(i % 2, i % 3) AS cost
        FROM generate_series(1, 18) i;
    CREATE TABLE blocked AS SELECT 7 AS id"""

TREE = """WITH RECURSIVE t AS (SELECT id, 0 AS depth, ARRAY[id] AS path, name FROM nodes WHERE parent IS NULL UNION ALL
    SELECT n.id, depth + 1, path || n.id, t.name || '/' || n.name FROM t JOIN nodes n ON n.parent = t.id)"""
CLOSURE = "WITH RECURSIVE c AS (SELECT a, b FROM edges UNION SELECT c.a, e.b FROM c JOIN edges e ON e.a = c.b)"
WALK = "WITH RECURSIVE r(id) AS (SELECT 1 {} SELECT e.b FROM r JOIN edges e ON e.a = r.id {})"

INCREMENTAL = [
    f"{TREE} TABLE t",
    f"{TREE} SELECT depth, count(*), max(id) FROM t GROUP BY depth",
    f"{TREE} SELECT t.id, u.depth FROM t LEFT JOIN t u ON u.id = t.id + 1",
    f"{TREE} SEARCH DEPTH FIRST BY id SET place SELECT id, name FROM t ORDER BY place",
    f"{CLOSURE} TABLE c",
    f"{CLOSURE} SELECT id FROM nodes WHERE NOT EXISTS (SELECT FROM c WHERE a = id AND b = id)",
    f"{WALK.format('UNION', '')} TABLE r",
    f"{WALK.format('UNION', 'WHERE NOT EXISTS (SELECT FROM blocked WHERE id = e.b)')} TABLE r",
    f"{WALK.format('UNION ALL', '')} CYCLE id SET looped USING path SELECT id, looped FROM r",
    f"{WALK.format('UNION', '')} CYCLE id SET looped TO 'y' DEFAULT 'n' USING path SELECT id, looped FROM r",
    """WITH RECURSIVE r AS (SELECT 1 AS id, 0.0 AS cost UNION SELECT b, e.cost FROM r JOIN edges e ON a = r.id)
        SELECT id, round(cost, 2) FROM r""",
    """WITH RECURSIVE parts AS (SELECT a AS product, b, cost + 1 AS n FROM edges WHERE a < b UNION ALL
        SELECT product, e.b, n * (cost + 1) FROM parts p JOIN edges e ON e.a = p.b AND e.a < e.b)
        SELECT product, b, sum(n) FROM parts GROUP BY 1, 2""",
    """WITH RECURSIVE r(id) AS (SELECT min(id) FROM blocked UNION
        SELECT x.b FROM r JOIN (SELECT a, b FROM edges UNION ALL SELECT b, a FROM edges) x ON x.a = r.id) TABLE r""",
    """WITH RECURSIVE days(n) AS (VALUES (0) UNION ALL SELECT n + 1 FROM days WHERE n < 14)
        SELECT n, count(b) FROM days LEFT JOIN edges ON a = n GROUP BY n""",
]

# With words that the reason must hold.
FULL = {
    """WITH RECURSIVE r(id) AS (SELECT 1 UNION SELECT b FROM r LEFT JOIN edges ON a = id) TABLE r""": "use inner joins",
    """WITH RECURSIVE r(id) AS (SELECT 1 UNION (SELECT b FROM r JOIN edges ON a = id ORDER BY b LIMIT 1))
        TABLE r""": "use inner joins",
    """SELECT n.id, r.id AS reached FROM nodes n, LATERAL (WITH RECURSIVE r(id) AS
        (SELECT n.id UNION SELECT b FROM r JOIN edges ON a = r.id) TABLE r) r""": "join it afterwards",
    f"{CLOSURE} CYCLE a, b SET looped USING path SELECT count(*) FROM (TABLE c LIMIT 0) x": "a column of its own",
    f"{WALK.format('UNION ALL', '')} CYCLE id SET looped USING path SELECT path::text FROM r": "plain values",
    """WITH RECURSIVE r(n) AS (SELECT min(id) FROM nodes UNION ALL SELECT n + 1 FROM r)
        TABLE r LIMIT 5""": "end it by a condition",
}


def rewiring(random):
    """A node may be moved under its own descendant, which takes a cycle out of the tree."""
    node, other, a, b = (random.randrange(1, size) for size in (21, 21, 13, 13))
    return random.sample([
        f"UPDATE nodes SET parent = {other} WHERE id = {node} AND id > 1",
        f"UPDATE nodes SET parent = id / 2, name = name || '!' WHERE id % 3 = {other % 3} AND id > 1",
        f"INSERT INTO edges VALUES ({a}, {b}, round(1, {node % 3}))", f"INSERT INTO edges VALUES (1, {b}, 0)",
        f"DELETE FROM edges WHERE a = {b} AND b % 2 = {node % 2}", f"UPDATE edges SET a = b, b = a WHERE b = {a}",
        f"UPDATE blocked SET id = {a}"], 3)


@pytest.fixture(scope="module")
def outcomes(cluster):
    trials = [Trial(f"m{number}", Case(query, query not in FULL, query=query))
              for number, query in enumerate([*INCREMENTAL, *FULL])]
    for trial in trials[::2]:
        trial.rebuilds = True
    random = Random(1)
    with Session(cluster) as session:
        session.run([SETUP])
        run_trials(session, trials, [rewiring(random) for _ in range(15)])
        reasons = dict(session.db.rows("SELECT model, refresh_mode_reason FROM managed.status"))
    return {trial.case.query: (trial.failure, reasons.get(f"public.{trial.name}")) for trial in trials}


@pytest.mark.parametrize("query", [*INCREMENTAL, *FULL], ids=lambda query: " ".join(query.split())[-60:])
def test_model_follows_its_query(outcomes, query):
    failure, reason = outcomes[query]
    assert not failure, f"{failure.kind}\n{failure.detail}"
    assert query not in FULL or FULL[query] in reason


def test_a_row_is_spelled_as_one_that_is_still_made(db):
    db.execute("CREATE TABLE t AS SELECT 1.0 AS n")
    query = "WITH RECURSIVE r AS (TABLE t UNION SELECT n + 1 FROM r WHERE n < 3) SELECT n::text FROM r"
    db.deploy("spelled", query)
    db.execute("INSERT INTO t VALUES (1.00)")
    db.refresh("spelled")
    db.execute("DELETE FROM t WHERE scale(n) = 1")
    db.assert_refresh("spelled", query)


@pytest.mark.parametrize("mode", ["INCREMENTAL", "FULL"])
@pytest.mark.parametrize("union, cycle, limit", [
    ("UNION ALL", "(3, 1)", "depth"), ("UNION", "(3, 1)", "depth"), ("UNION ALL", "(3, 1), (2, 1), (1, 1)", "size")])
def test_an_endless_query_meets_a_limit(db, mode, union, cycle, limit):
    db.execute("""SET managed_models.max_recursion_depth = 300; SET managed_models.max_recursion_size = '1MB';
                  CREATE TABLE edges (a, b) AS VALUES (1, 2), (2, 3)""")
    query = f"""WITH RECURSIVE r(id, depth) AS (SELECT 1, 0 {union} SELECT b, depth + 1 FROM r JOIN edges ON a = id)
                TABLE r"""
    db.deploy("walk", query, refresh_mode=mode)
    before = db.bag("TABLE walk")
    db.execute(f"INSERT INTO edges VALUES {cycle}")
    for call in ("refresh('walk')", "refresh('walk', force_full => true)", "verify('walk')"):
        error = db.error(f"SELECT managed.{call}")
        assert error.sqlstate == "53400" and f"max_recursion_{limit}" in str(error) and "cycle" in str(error)
    assert db.bag("TABLE walk") == before
    db.execute("UPDATE edges SET b = 9 WHERE b = 1")
    db.assert_refresh("walk", query, mode)
