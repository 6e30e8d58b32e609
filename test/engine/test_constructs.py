"""SQL as people write it and the differential tester does not: spellings, types and idioms, over one schema."""
import pytest

from differential.cases import Case, Session
from differential.rounds import Trial, run_trials

SETUP = """
    CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
    CREATE TYPE place AS (city text, floor int);
    CREATE DOMAIN code AS text NOT NULL CHECK (VALUE <> '');
    CREATE AGGREGATE product(numeric) (sfunc = numeric_mul, stype = numeric);
    CREATE FUNCTION half(numeric) RETURNS numeric IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 / 2; END';
    CREATE FUNCTION upto(n int, OUT i int, OUT square int) RETURNS SETOF record IMMUTABLE LANGUAGE sql
        AS 'SELECT i, i * i FROM generate_series(1, n) i';
    CREATE TABLE people (id int PRIMARY KEY, boss int, name varchar(20), team char(4), code code, mood mood,
                         desk place, uid uuid, doubled int GENERATED ALWAYS AS (id * 2) STORED);
    CREATE TABLE sales (id bigint PRIMARY KEY, person int, amount numeric(10,2), cash money, at timestamptz,
                        took interval, tags text[], doc jsonb, span int4range, spot point);
    CREATE TABLE bands (low int, high int, label text);
    CREATE TABLE old_bands () INHERITS (bands);
    CREATE VIEW staff (number, called) WITH (security_barrier) AS SELECT id, name FROM people WHERE mood <> 'sad';
    CREATE VIEW staff_totals AS
        SELECT called, sum(amount) AS total FROM staff JOIN sales ON person = number GROUP BY called;
    CREATE FUNCTION is_past(at timestamptz, as_of timestamptz = now()) RETURNS bool IMMUTABLE RETURN at < as_of;
    CREATE FUNCTION plus_bands(int) RETURNS bigint STABLE LANGUAGE sql AS 'SELECT $1 + count(*) FROM public.bands';
    CREATE AGGREGATE banded(int) (sfunc = int4pl, stype = int, finalfunc = plus_bands);
    CREATE SCHEMA elsewhere;
    CREATE FUNCTION same_floor(place, place) RETURNS bool IMMUTABLE RETURN ($1).floor = ($2).floor;
    CREATE OPERATOR elsewhere.= (function = same_floor, leftarg = place, rightarg = place);
    SET search_path = public, elsewhere;
    CREATE VIEW upstairs AS SELECT id FROM people WHERE desk IS DISTINCT FROM ROW('hull', 1)::place;
    RESET search_path;
    CREATE PROCEDURE hire(first int, last int) LANGUAGE sql AS $$
        INSERT INTO people SELECT i, nullif(i / 2, 0), 'p' || i % 5, 't' || i % 3, 'c' || i,
            (enum_range(NULL::mood))[1 + i % 4], ROW('york', nullif(i % 3, 0))::place, md5((i % 4)::text)::uuid
        FROM generate_series(first, last) i $$;
    CREATE PROCEDURE sell(first int, last int) LANGUAGE sql AS $$
        INSERT INTO sales SELECT i, nullif(i % 9, 0), nullif(i % 7, 3) * 2.5, i,
            timestamptz '2024-03-29' + i * '7h'::interval, i % 4 * '1 min'::interval, ARRAY['a' || i % 3, 'b' || i % 2],
            jsonb_build_object('n', i % 3, 'items', jsonb_build_array(jsonb_build_object('sku', i % 2, 'qty', i))),
            int4range(i, i + 3), point(i, i % 2)
        FROM generate_series(first, last) i $$;
    CALL hire(1, 7); CALL sell(1, 20);
    INSERT INTO bands VALUES (0, 5, 'small'), (5, 10, 'fair'); INSERT INTO old_bands VALUES (8, 99, 'large')
"""
STEPS = [
    ["CALL sell(21, 25)", "UPDATE sales SET amount = amount + 5, person = person + 1 WHERE id % 6 = 1"],
    ["CALL hire(8, 9)", "UPDATE people SET team = 't0', mood = 'glad', name = 'q', desk.floor = 7 WHERE id IN (2, 4)",
     "UPDATE old_bands SET low = 11", "INSERT INTO bands VALUES (NULL, 3, 'odd')"],
    ["DELETE FROM sales WHERE id % 3 = 0 OR person = 2", "DELETE FROM people WHERE id IN (1, 5)",
     "UPDATE sales SET at = at + '1 day', tags = '{}', doc = '{}', took = NULL WHERE id % 5 = 0",
     "DELETE FROM bands WHERE label = 'fair'"],
    ["DELETE FROM sales WHERE id > 1", "DELETE FROM bands"],
    ["DELETE FROM people", "CALL sell(2, 4)"],
]

INCREMENTAL = """
TABLE people;
SELECT id FROM sales WHERE at < now() AND at < current_date;
SELECT person, sum(id::float8), stddev(id) FROM sales GROUP BY ROLLUP (person);
SELECT id FROM sales WHERE id > (SELECT avg(id::float8) FROM people);
SELECT p.*, s.amount FROM people p, sales s WHERE s.person = p.id ORDER BY 1;
SELECT p AS whole, to_jsonb(s) AS doc FROM people p LEFT JOIN sales s ON s.person = p.id;
SELECT p.id, count(s.*), bool_or(s IS NULL) FROM people p LEFT JOIN sales s ON s.person = p.id GROUP BY p.id;
SELECT (desk).*, doubled FROM people;
SELECT s.id, p.code FROM sales s LEFT JOIN people p ON p.id = s.person;
SELECT code, team, count(*) FROM people GROUP BY ROLLUP (team, code);
SELECT * FROM (people p JOIN sales s USING (id)) AS j (a, b, c) WHERE a > 1;
SELECT id, name, amount FROM people NATURAL FULL JOIN sales;
SELECT a.id, b.name AS boss, c.name AS top FROM people a LEFT JOIN people b ON b.id = a.boss
    LEFT JOIN people c ON c.id = b.boss;
SELECT p.id, b.label FROM people p CROSS JOIN bands b;
SELECT s.id, b.label FROM sales s LEFT JOIN bands b ON s.amount BETWEEN b.low AND b.high;
SELECT a.id, b.id AS other FROM sales a LEFT JOIN sales b ON a.span && b.span AND a.id < b.id;
SELECT p.id, b.label FROM people p FULL JOIN bands b ON false;
SELECT p.id, b.label FROM people p LEFT JOIN bands b ON true;
SELECT p.id, s.one, s.named FROM people p
    LEFT JOIN (SELECT person, 1 AS one, coalesce(amount, 0) AS named FROM sales) s ON s.person = p.id;
SELECT p.id FROM people p LEFT JOIN sales s ON s.person = p.id WHERE s.id IS NULL;
SELECT s.spot, p.name FROM (SELECT spot, person FROM sales) s LEFT JOIN people p ON p.id = s.person;
SELECT label FROM ONLY bands;
SELECT label, count(*) FROM bands GROUP BY label;
SELECT d::date, count(s.id) FROM generate_series(timestamptz '2024-03-29', '2024-04-06', '1 day') d
    LEFT JOIN sales s ON date_trunc('day', s.at) = d GROUP BY d;
SELECT mood, min(mood), max(team), min(name) AS first, count(DISTINCT uid) FROM people GROUP BY mood;
SELECT desk, uid, count(*) FROM people GROUP BY desk, uid;
SELECT tags, doc -> 'n' AS n, span @> 5 AS has, max(tags) FROM sales GROUP BY 1, 2, 3;
SELECT person, sum(cash), sum(took) AS took, avg(took), max(at) - min(at) AS apart FROM sales GROUP BY person;
SELECT took, count(*) FROM sales GROUP BY took;
SELECT person, product(amount), half(sum(amount)), var_pop(amount), regr_count(id, amount) FROM sales GROUP BY 1;
SELECT person, mode() WITHIN GROUP (ORDER BY amount), percentile_cont(ARRAY[0.5, 1]) WITHIN GROUP (ORDER BY id),
    rank(5) WITHIN GROUP (ORDER BY amount) FROM sales GROUP BY person;
SELECT person, jsonb_object_agg(id, amount), json_agg(s.spot::text ORDER BY id), range_agg(span)
    FROM sales s GROUP BY person;
SELECT person, (array_agg(amount ORDER BY at DESC, id))[1] AS latest FROM sales GROUP BY person;
SELECT person, count(DISTINCT (amount, took)), avg(DISTINCT amount), count(*) AS n FROM sales GROUP BY person;
SELECT date_trunc('week', at AT TIME ZONE 'Europe/London'), extract(dow FROM at), sum(amount) FROM sales GROUP BY 1, 2;
SELECT date_bin('1 day', at, '2024-01-01'), array_agg(id ORDER BY id) FROM sales GROUP BY 1;
SELECT CASE WHEN amount > 5 THEN 'big' ELSE 'small' END AS size, count(*) FROM sales GROUP BY size;
SELECT upper(name) COLLATE "C" AS name, count(*) FROM people GROUP BY 1;
SELECT 'all' AS scope, count(*) FROM sales GROUP BY 1;
SELECT 1 AS found FROM sales HAVING count(*) > 20;
SELECT count(*) FROM sales GROUP BY ();
SELECT stddev(DISTINCT amount), variance(person) FROM sales;
SELECT min(at), max(amount), count(DISTINCT person) FROM sales;
SELECT team, mood, count(*) FROM people GROUP BY DISTINCT ROLLUP (team, mood), ROLLUP (team);
SELECT team, mood, string_agg(name, ',' ORDER BY name) FROM people GROUP BY team, CUBE (mood);
SELECT team, count(*) FROM people GROUP BY ROLLUP (team) HAVING grouping(team) = 1 OR team > 't0';
SELECT n, count(*) FROM (SELECT count(*) AS n FROM sales GROUP BY person) c GROUP BY n;
SELECT DISTINCT count(*) FROM sales GROUP BY person;
SELECT DISTINCT unnest(tags) FROM sales;
SELECT DISTINCT person, sum(amount) OVER (PARTITION BY person) FROM sales;
SELECT DISTINCT ON (person) amount, spot FROM sales ORDER BY person, at DESC, id;
SELECT person, sum(amount) / nullif(sum(sum(amount)) OVER (), 0) AS share FROM sales GROUP BY person;
SELECT id, sum(amount) OVER (w RANGE '2 days' PRECEDING), nth_value(id, 2) OVER (w ROWS UNBOUNDED PRECEDING)
    FROM sales WINDOW w AS (PARTITION BY person ORDER BY at);
SELECT id, count(*) FILTER (WHERE amount > 3) OVER (PARTITION BY person), rank() OVER (PARTITION BY took ORDER BY id)
    FROM sales;
SELECT person, min(id), max(id) FROM (SELECT *, id - row_number() OVER (PARTITION BY person ORDER BY id) AS run
    FROM sales) r GROUP BY person, run;
SELECT person FROM sales GROUP BY person ORDER BY sum(amount) DESC NULLS LAST, person LIMIT 3;
SELECT person, count(*) FROM sales GROUP BY person ORDER BY 1 OFFSET 2;
SELECT id FROM sales ORDER BY id LIMIT ALL;
SELECT p.name, t.n FROM (SELECT person, count(*) AS n FROM sales GROUP BY 1 ORDER BY 2, 1 LIMIT 4) t
    JOIN people p ON p.id = t.person;
SELECT id FROM people UNION SELECT amount::int FROM sales UNION SELECT NULL ORDER BY 1 LIMIT 4;
SELECT name FROM people UNION ALL SELECT label FROM bands UNION ALL VALUES ('x');
SELECT id FROM people EXCEPT SELECT person FROM sales INTERSECT SELECT id FROM sales WHERE amount > 5;
SELECT code FROM people UNION SELECT label FROM bands;
SELECT id, id IN (SELECT person FROM sales) AS sold, id <> ALL (SELECT boss FROM people) AS leaf FROM people;
SELECT id FROM people p WHERE NOT EXISTS (SELECT FROM bands b WHERE NOT EXISTS
    (SELECT FROM sales s WHERE s.person = p.id AND s.amount >= b.low));
SELECT id FROM sales s WHERE (person, at) = (SELECT person, max(at) FROM sales WHERE person = s.person GROUP BY 1);
SELECT id FROM sales WHERE (person, id) IN (SELECT person, max(id) FROM sales GROUP BY person);
SELECT id FROM sales WHERE (person, amount) NOT IN (SELECT id, boss * 2.5 FROM people);
SELECT id, (person, amount) IN (SELECT boss, nullif(id, 4) * 2.5 FROM people) AS found FROM sales;
SELECT id, (id, boss) <> ALL (SELECT person, id FROM sales WHERE id > p.id) AS absent FROM people p;
SELECT p.id, s.amount FROM people p LEFT JOIN sales s ON s.id = (SELECT max(id) FROM sales WHERE person = p.id);
SELECT id, (SELECT label FROM bands WHERE low = (SELECT min(amount) FROM sales
    WHERE person = (SELECT max(id) FROM people WHERE boss = p.id))) FROM people p;
SELECT id FROM people WHERE id = ANY (ARRAY(SELECT person FROM sales));
SELECT id FROM people WHERE name LIKE ANY (SELECT 'p' || person FROM sales);
SELECT id FROM people p WHERE EXISTS (SELECT FROM sales WHERE person = p.id HAVING count(*) > 2);
SELECT id FROM people p WHERE EXISTS (SELECT 1 FROM sales WHERE person = p.id
    UNION SELECT 1 FROM bands WHERE low = p.id);
SELECT id, (SELECT name FROM people WHERE id = s.person), (SELECT s.id + 1) AS next FROM sales s;
SELECT id, amount / (SELECT nullif(sum(amount), 0) FROM sales) AS share FROM sales;
SELECT (SELECT count(*) FROM sales) AS sales, (SELECT max(id) FROM people) AS people;
SELECT (SELECT team FROM people WHERE id = s.person) AS team, sum(amount) FROM sales s GROUP BY 1;
SELECT person, (SELECT label FROM bands WHERE low < sum(s.amount) ORDER BY low DESC LIMIT 1) FROM sales s GROUP BY 1;
SELECT id, rank() OVER (PARTITION BY team ORDER BY (SELECT count(*) FROM sales WHERE person = p.id)) FROM people p;
SELECT id FROM people p ORDER BY (SELECT count(*) FROM sales WHERE person = p.id);
SELECT id, (SELECT count(*) FROM unnest(tags) t WHERE t > 'a1') FROM sales;
SELECT id, (SELECT jsonb_agg(x ORDER BY x.id) FROM (SELECT id, amount FROM sales WHERE person = p.id) x) FROM people p;
SELECT id, (SELECT json_agg(x) FROM (SELECT id, amount FROM sales WHERE person = p.id ORDER BY at DESC, id LIMIT 3) x)
    FROM people p;
SELECT id, (SELECT string_agg(t, ',') FROM (SELECT DISTINCT t FROM unnest(tags) t ORDER BY 1 DESC) x) FROM sales;
SELECT person, array_agg(id), count(*) FROM (SELECT * FROM sales ORDER BY person, amount NULLS FIRST, -id) s GROUP BY 1;
WITH top AS (SELECT person FROM sales GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 3) SELECT jsonb_agg(top) FROM top;
SELECT array_agg(id) FROM (SELECT max(id) AS id FROM people UNION SELECT count(*) FROM sales ORDER BY 1 DESC) u;
SELECT id, ARRAY(SELECT id FROM sales WHERE person = p.id ORDER BY at DESC LIMIT 2) FROM people p;
SELECT p.id, t.* FROM people p, LATERAL (SELECT DISTINCT ON (took) took, amount FROM sales WHERE person = p.id
    ORDER BY took, id) t;
SELECT p.id, t.* FROM people p LEFT JOIN LATERAL (SELECT took, sum(amount), rank() OVER (ORDER BY took)
    FROM sales WHERE person = p.id GROUP BY took) t ON t.sum > 3;
SELECT id, v.* FROM sales, LATERAL (VALUES ('amount', amount), ('person', person)) v (name, value);
SELECT id, u.* FROM people, upto(id % 3) u;
SELECT id, x.* FROM sales, jsonb_to_recordset(doc -> 'items') AS x (sku int, qty int);
SELECT item ->> 'sku' AS sku, sum((item -> 'qty')::int) FROM sales, jsonb_path_query(doc, '$.items[*]') item GROUP BY 1;
SELECT id, r.* FROM sales, ROWS FROM (unnest(tags), generate_series(1, 3)) WITH ORDINALITY r (tag, i, n);
SELECT id, u.* FROM sales, unnest(tags, ARRAY[1]) u (tag, one);
SELECT id, unnest(tags), generate_series(1, 3) FROM sales;
SELECT id, (jsonb_each(doc)).key FROM sales;
SELECT person, generate_series(1, count(*)) FROM sales GROUP BY person;
SELECT p.id, w FROM people p, LATERAL (SELECT array_agg(id) AS ids FROM sales WHERE person = p.id) s, unnest(ids) w;
WITH a (who, total) AS (SELECT person, sum(amount) FROM sales GROUP BY 1), b AS (SELECT avg(total) FROM a),
    unused AS (TABLE bands) SELECT who FROM a, b WHERE total > avg;
WITH sales AS (SELECT id FROM people) SELECT id FROM sales WHERE id IN (WITH s AS (TABLE sales) SELECT id + 1 FROM s);
WITH RECURSIVE plain AS (SELECT id FROM people) TABLE plain;
SELECT * FROM staff_totals t RIGHT JOIN staff s USING (called);
SELECT concat(name, ' ', id), format('%s', mood), name::text ~ '[0-2]' AS low, mood::text FROM people;
SELECT id, (e).key, (e).value FROM (SELECT id, jsonb_each(doc) e FROM sales) s;
SELECT id, (r).f2 FROM (SELECT id, ROW(person, amount) r FROM sales) s;
SELECT p.id, jsonb_agg(t ORDER BY t.id), count(t.*) FROM people p LEFT JOIN (SELECT id, person FROM sales) t
    ON t.person = p.id GROUP BY p.id;
WITH t AS (SELECT person, sum(amount) FROM sales GROUP BY 1)
    SELECT p.id, to_jsonb(t) FROM people p LEFT JOIN t ON t.person = p.id;
SELECT count(DISTINCT (person, took)), count(DISTINCT (amount, person)) FILTER (WHERE id > 4) AS late FROM sales;
SELECT kind, avg(id) FROM (SELECT 'sale' AS kind, id FROM sales UNION ALL SELECT 'person', id FROM people) u
    GROUP BY 1;
SELECT person, count(*) FROM sales GROUP BY 1 ORDER BY 2, 1 LIMIT (SELECT count(*) FROM bands);
SELECT id FROM sales UNION SELECT boss FROM people ORDER BY 1 OFFSET (SELECT count(*) FROM bands) LIMIT (SELECT 2);
SELECT x, p.name FROM (SELECT 1 AS x) o LEFT JOIN people p ON p.id = o.x;
SELECT id, r = q AS same FROM (SELECT id, ROW(person, 1) r, ROW(person, 1) q FROM sales) s;
SELECT a.code, ARRAY[a.code], ARRAY[b.code] AS other FROM people a FULL JOIN people b ON a.id = b.boss;
SELECT ARRAY[code], count(DISTINCT code) FILTER (WHERE id > 2), count(*) AS n FROM people GROUP BY ROLLUP (code);
"""

# With a word that the reason must hold.
FULL = {
    "SELECT id, sign(extract(epoch FROM now() - at)) FROM sales": "now",
    "SELECT id FROM sales WHERE random() < 2": "random",
    "SELECT id FROM sales ORDER BY id OFFSET 3": "limit",
    "SELECT id, cume_dist() OVER (ORDER BY amount) FROM sales": "window",
    "SELECT *, max(n) OVER () FROM (SELECT id, rank() OVER (ORDER BY amount) AS n FROM sales) s": "window",
    "SELECT string_agg(name, ',' ORDER BY name) FROM people": "aggregate",
    "SELECT id FROM sales TABLESAMPLE SYSTEM (100)": "tablesample",
    "SELECT id FROM sales WHERE is_past(at)": "now",
    "SELECT team, banded(id) FROM people GROUP BY team": "plus_bands",
    "SELECT id FROM sales WHERE at < 'today'::text::date": "clock",
    "SELECT person, corr(id, amount)::real FROM sales GROUP BY ROLLUP (person)": "aggregate",
    "SELECT s.id, count(*) OVER () FROM sales s JOIN people p ON p.id = s.person": "window",
    "TABLE upstairs": "search_path",
}
QUERIES = [query.strip() for query in INCREMENTAL.split(";\n") if query.strip()] + list(FULL)


@pytest.fixture(scope="module")
def outcomes(cluster):
    """For each query, its failure if any, and why it is refreshed in full if it is."""
    trials = [Trial(f"m{number}", Case(query, query not in FULL, query=query)) for number, query in enumerate(QUERIES)]
    with Session(cluster) as session:
        session.run([SETUP])
        run_trials(session, trials, STEPS)
        reasons = dict(session.db.rows("SELECT model, refresh_mode_reason FROM managed.status"))
    return {trial.case.query: (trial.failure, reasons.get(f"public.{trial.name}")) for trial in trials}


@pytest.mark.parametrize("query", QUERIES, ids=lambda query: " ".join(query.split())[:70])
def test_model_follows_its_query(outcomes, query):
    failure, reason = outcomes[query]
    assert not failure, f"{failure.kind}\n{failure.detail}"
    assert query not in FULL or FULL[query] in reason.lower()
