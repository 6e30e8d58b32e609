-- Queries over sources.sql that must give the same rows on Snowflake.
SELECT * FROM t;
SELECT a AS b, b AS a, s::text AS s, d::date AS d FROM t WHERE a > 0;
SELECT g, count(*), sum(n), avg(a), avg(u) AS u, avg(f) AS f, min(s), max(tz), count(DISTINCT a) AS n FROM t GROUP BY g;
SELECT g, count(*) FILTER (WHERE a < 0), sum(a) FILTER (WHERE ok), avg(DISTINCT n) FILTER (WHERE n > 0), bool_and(ok),
       bool_or(ok), stddev(n), var_pop(g), corr(a, b), sum(a) / count(*) AS q FROM t GROUP BY g;
SELECT g, string_agg(v, ', ' ORDER BY id DESC), array_agg(a ORDER BY id), jsonb_agg(s ORDER BY id) FILTER (WHERE ok),
       string_agg(DISTINCT lower(v), '' ORDER BY lower(v)) FILTER (WHERE id < 4) AS c FROM t GROUP BY g;
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY n), percentile_disc(0.25) WITHIN GROUP (ORDER BY a DESC) FROM t;
SELECT string_agg(s, ','), array_agg(a), count(*) FROM t WHERE false;
SELECT a / 2 AS a, count(*) FROM t GROUP BY a / 2 HAVING count(*) > 1 OR a / 2 < 0;
SELECT 7 AS seven, 'x' AS x, date_trunc('month', tz) AS month, count(*) FROM t GROUP BY 1, 2, 3;
SELECT t.id, t.s, upper(t.v), count(r.id), (SELECT max(id) FROM r WHERE id < t.a) FROM t LEFT JOIN r ON t_id = t.id
GROUP BY t.id;
SELECT g, ok, grouping(g, ok), sum(a), rank() OVER (ORDER BY sum(a)) FROM t GROUP BY ROLLUP (g, ok);
SELECT g, c, count(*) FROM t GROUP BY CUBE (g, c), GROUPING SETS ((), ());
SELECT g, (SELECT count(*) FROM r WHERE r.t_id = t.g) FROM t GROUP BY g;
SELECT to_char(date_trunc('month', tz), 'YYYY-MM'), d::timestamptz::date, g::text::numeric::numeric(3,1)
FROM t GROUP BY date_trunc('month', tz), d::timestamptz, g::text::numeric;
SELECT DISTINCT g, ok FROM t;
SELECT DISTINCT ON (g) g, id FROM t ORDER BY g, n DESC, id;
SELECT DISTINCT ON (g, ok) id, g, ok, tz FROM t ORDER BY g DESC, ok, tz LIMIT 3;
SELECT id FROM t ORDER BY a DESC, id LIMIT 2 OFFSET 1;
SELECT id, n FROM t ORDER BY n NULLS FIRST, 1 OFFSET 2;
SELECT id, a, amount FROM t FULL JOIN r USING (id);
SELECT j.id, j.label FROM (t NATURAL RIGHT JOIN r) AS j;
SELECT x.one, y.id FROM t AS x (one), r AS y RIGHT JOIN r AS z ON y.id = z.t_id WHERE x.one = 1;
SELECT t.id, q.label FROM t LEFT JOIN (r JOIN r AS q ON r.label = q.label) ON r.t_id = t.id CROSS JOIN (SELECT 1) one;
SELECT id, total FROM t, LATERAL (SELECT sum(amount) AS total FROM r WHERE t_id = t.id) AS l;
SELECT x, y FROM (SELECT id, id + 1 AS id, * FROM r) AS s (x, y);
WITH t AS (SELECT id, a FROM t WHERE a > 0), w (k) AS (SELECT id FROM t) SELECT k, a FROM w JOIN t ON id = k;
WITH w AS (SELECT 1 AS x) SELECT x, (WITH w AS (SELECT x + 1 AS x FROM w) SELECT x FROM w) AS y FROM w;
SELECT id FROM t WHERE EXISTS (SELECT FROM t AS r WHERE r.id = t.g) AND NOT EXISTS (SELECT * FROM r WHERE t_id = t.id);
SELECT id FROM t WHERE id NOT IN (SELECT t_id FROM r) OR (id, g) IN (SELECT id, t_id FROM r) OR n > ALL (SELECT id FROM r);
SELECT id FROM t WHERE d IN (SELECT date_trunc('day', d) FROM t) AND d::timestamptz IN (SELECT d FROM t);
SELECT a FROM t UNION SELECT amount FROM r UNION ALL SELECT 1 EXCEPT (SELECT 0 INTERSECT SELECT a FROM t);
(SELECT d FROM t ORDER BY id LIMIT 2) UNION ALL SELECT tz FROM t UNION ALL SELECT ts FROM t ORDER BY 1 LIMIT 12;
SELECT name, a FROM (VALUES (1, 'one', date '2020-01-01'), (1 + 1, NULL, NULL)) AS v (k, name) JOIN t ON id = k;
SELECT id, e, n FROM (SELECT id, j FROM t) t, jsonb_array_elements_text(j -> 'l') WITH ORDINALITY AS x (e, n);
SELECT id, key, value FROM t CROSS JOIN LATERAL jsonb_each(j) WHERE key <> 'o';
SELECT count(j -> 'k') AS every, count(DISTINCT j -> 'k') AS kinds, count(j -> 'k') FILTER (WHERE id > 1) AS later FROM t;
SELECT id, array_agg(a), jsonb_agg(j -> 'k') FILTER (WHERE id > 1) FROM t GROUP BY id;
SELECT id, e, place FROM t, unnest(ints) WITH ORDINALITY AS x (e, place);
SELECT DISTINCT g, unnest(string_to_array(s, ' ')) AS word FROM t ORDER BY 2 LIMIT 4;
SELECT id, i, k FROM t, generate_series(1, 3) i, generate_series(10, -5, -7) k WHERE i <= g;
SELECT count(*) FROM generate_series(3, 1);
SELECT day::date AS day, count(id) FROM generate_series(date '2024-01-30', date '2024-03-12', '1 day') day LEFT JOIN t ON d = day::date
GROUP BY 1;
SELECT generate_series(timestamp '2024-01-31', '2024-05-01', '1 month') AS month;
WITH RECURSIVE w (i, path) AS (SELECT 1, 'a' UNION ALL SELECT i + 1, path || i FROM w WHERE i < 4) SELECT * FROM w;
WITH RECURSIVE up AS (SELECT id, t_id, 0 AS depth FROM edges UNION ALL
                      SELECT up.id, e.t_id, depth + 1 FROM up JOIN edges e ON e.id = up.t_id),
               edges AS (SELECT id, t_id FROM r WHERE id <> t_id) SELECT * FROM up;
