-- Cases of our own, in the format of refresh.sql.  What test/tools/fuzz prints for a failure can be pasted here.

-- case: A numeric sum loses the scale of a deleted value
-- expect: incremental
-- setup
CREATE TABLE t (k int, n numeric); INSERT INTO t VALUES (1, 1.5), (1, 0.125), (2, 'NaN'), (2, 2), (3, 'Infinity'), (3, 3);
-- model
SELECT k, sum(n), avg(n) FROM t GROUP BY k
-- step
DELETE FROM t WHERE n IN (0.125, 'NaN', 'Infinity');

-- case: A large float comes and goes
-- expect: incremental
-- setup
CREATE TABLE t (k int, f float8); INSERT INTO t VALUES (1, 1);
-- model
SELECT k, sum(f) FROM t GROUP BY k
-- step
INSERT INTO t VALUES (1, 1e20);
-- step
DELETE FROM t WHERE f > 1;

-- case: A value changes to an equal one that looks different
-- expect: incremental
-- setup
CREATE TABLE t (n numeric, f float8, i interval); INSERT INTO t VALUES (1.0, 0, '1 day');
-- model
SELECT * FROM t
-- step
UPDATE t SET n = 1.00;
-- step
UPDATE t SET f = '-0';
-- step
UPDATE t SET i = '24 hours';

-- case: The only spelling of a group's key changes
-- expect: incremental
-- setup
CREATE TABLE t (n numeric); INSERT INTO t VALUES (1.0);
-- model
SELECT n, count(*) FROM t GROUP BY n
-- step
UPDATE t SET n = 1.00;

-- case: Join columns merged by USING
-- expect: incremental
-- setup
CREATE TABLE a (k int, x int); CREATE TABLE b (k bigint, y int); CREATE TABLE c (k int, z int);
INSERT INTO a VALUES (1, 1), (NULL, 2); INSERT INTO b VALUES (2, 2); INSERT INTO c VALUES (1, 3), (2, 4);
-- model
SELECT * FROM a FULL JOIN b USING (k) NATURAL LEFT JOIN c
-- step
INSERT INTO b VALUES (1, 5), (NULL, 6); DELETE FROM c WHERE k = 2;
-- step
DELETE FROM a;

-- case: A column that is grouped only through its primary key
-- expect: incremental
-- setup
CREATE TABLE a (id int PRIMARY KEY, name text, extra json); CREATE TABLE b (a int, v int);
INSERT INTO a VALUES (1, 'x', '{}'), (2, 'y', '[]'); INSERT INTO b VALUES (1, 1), (1, 2), (2, 3);
-- model
SELECT a.id, a.name, a.extra, sum(b.v) FROM a JOIN b ON b.a = a.id GROUP BY a.id
-- step
UPDATE a SET name = 'z', extra = '[1]' WHERE id = 1; INSERT INTO b VALUES (2, 4);

-- case: A list of values as an input
-- expect: incremental
-- setup
CREATE TABLE t (k int); INSERT INTO t VALUES (1);
-- model
SELECT v.label, count(t.k) FROM (VALUES (1, 'one'), (2, 'two')) v(k, label) LEFT JOIN t ON t.k = v.k GROUP BY v.label
UNION ALL SELECT 'constant', 0
-- step
UPDATE t SET k = 2;

-- case: A single row drives an outer join
-- expect: incremental
-- setup
CREATE TABLE t (id int, k int); INSERT INTO t VALUES (1, 2), (2, 2);
-- model
SELECT v.top, t.k FROM (SELECT max(k) AS top FROM t) v LEFT JOIN t ON t.id = v.top
-- step
UPDATE t SET k = 1;
-- step
DELETE FROM t;

-- case: LIMIT ordered by text too long for a B-tree
-- expect: incremental
-- setup
CREATE TABLE t (k int, body text); INSERT INTO t SELECT 1, string_agg(md5(g::text), '') FROM generate_series(1, 200) g;
-- model
SELECT body, count(*) FROM t GROUP BY body ORDER BY body LIMIT 1
-- step
INSERT INTO t SELECT 2, 'a' || body FROM t;

-- case: A window over the sorted rows of DISTINCT ON
-- expect: incremental
-- setup
CREATE TABLE t (id int, k int); INSERT INTO t VALUES (1, 1), (1, 2), (2, 1);
-- model
SELECT k, count(*) OVER (PARTITION BY k) FROM (SELECT DISTINCT ON (id) id, k FROM t ORDER BY id, k) s
-- step
DELETE FROM t WHERE id = 1 AND k = 1;

-- case: Counting distinct pairs
-- expect: incremental
-- setup
CREATE TABLE t (k int, a int, b text); INSERT INTO t VALUES (1, 1, 'x'), (1, 1, 'x');
-- model
SELECT k, count(DISTINCT (a, b)) FROM t GROUP BY k
-- step
INSERT INTO t VALUES (1, 1, NULL), (2, 1, 'x');

-- case: A group key that a full join pads with NULL
-- expect: incremental
-- setup
CREATE TABLE a (id int, k int); CREATE TABLE b (k int); INSERT INTO a VALUES (1, 1); INSERT INTO b VALUES (1), (2);
-- model
SELECT a.id, sum(b.k::float8) FROM a FULL JOIN b ON a.k = b.k GROUP BY a.id
-- step
INSERT INTO b VALUES (3); DELETE FROM a;

-- case: Driving rows that have nothing but json
-- expect: incremental
-- setup
CREATE TABLE a (doc json); CREATE TABLE b (n int); INSERT INTO a VALUES ('{}'), ('[1]'), (NULL); INSERT INTO b VALUES (2);
-- model
SELECT doc, (SELECT count(*) FROM b WHERE n < length(doc::text)) FROM a
-- step
INSERT INTO b VALUES (1); INSERT INTO a VALUES ('[]');

-- case: The implicit cast of a union's arm is lost under a cast, or under syntax such as AT TIME ZONE
-- expect: incremental
-- setup
CREATE TABLE plain (at timestamp, n int); CREATE TABLE zoned (at timestamptz, n float8);
INSERT INTO plain VALUES ('2024-02-01 12:30', 2147483647);
-- model
SELECT at::text, (at AT TIME ZONE 'Asia/Tokyo')::text AS tokyo, n::float4::text AS n
FROM (TABLE plain UNION ALL TABLE zoned) u
-- step
INSERT INTO plain VALUES ('2024-07-01', 1);

-- case: So is that of a column of USING
-- expect: incremental
-- setup
CREATE TABLE plain (at date); CREATE TABLE zoned (at timestamptz);
INSERT INTO plain VALUES ('2024-02-01');
-- model
SELECT at::text FROM plain LEFT JOIN zoned USING (at)
UNION ALL SELECT min(at::text) FROM plain LEFT JOIN zoned USING (at)
-- step
INSERT INTO plain VALUES ('2024-07-01');

-- case: And that of VALUES
-- expect: incremental
-- setup
CREATE TABLE plain (at date); INSERT INTO plain VALUES ('2024-02-01');
-- model
SELECT at::text FROM (VALUES ((SELECT max(at) FROM plain)), (timestamp '2024-01-01')) v (at)
-- step
INSERT INTO plain VALUES ('2024-07-01');

-- case: A row of VALUES has the collation of its column
-- expect: incremental
-- setup
CREATE TABLE word (w text COLLATE "C"); INSERT INTO word VALUES ('a');
-- model
SELECT k, k < 'N' AS early FROM (VALUES ((SELECT max(w) FROM word)), ('b' COLLATE "und-x-icu"), ('c')) v (k)
-- step
INSERT INTO word VALUES ('d');

-- case: DISTINCT ON all of its columns needs no order from its subquery
-- expect: incremental
-- setup
CREATE TABLE seen (id int); INSERT INTO seen VALUES (1), (1), (2), (3), (3), (3), (4);
-- model
SELECT DISTINCT ON (n) n FROM (SELECT count(*) AS n FROM seen GROUP BY id ORDER BY 1 LIMIT 3) s ORDER BY n
-- step
INSERT INTO seen VALUES (2), (2), (4), (4);
-- step
DELETE FROM seen WHERE id = 1;

-- case: Four inputs of a recomputed group change, and none in its key
-- expect: incremental
-- setup
CREATE TABLE a AS SELECT i AS id, i % 3 AS g, 0 AS v FROM generate_series(1, 9) i;
CREATE TABLE b AS TABLE a; CREATE TABLE c AS TABLE a; CREATE TABLE d AS TABLE a;
-- model
SELECT a.g, array_agg(a.v + b.v + c.v + d.v ORDER BY id) AS sums
FROM a JOIN b USING (id) JOIN c USING (id) JOIN d USING (id) GROUP BY a.g
-- step
UPDATE a SET v = 1 WHERE id = 1; UPDATE b SET v = 2 WHERE id = 2; UPDATE c SET v = 3 WHERE id = 3;
UPDATE d SET v = 4 WHERE id = 4;

-- case: Four inputs to the left of an outer join change, and none in its key
-- expect: incremental
-- setup
CREATE TABLE a AS SELECT i AS id, 0 AS v FROM generate_series(1, 9) i;
CREATE TABLE b AS TABLE a; CREATE TABLE c AS TABLE a; CREATE TABLE d AS TABLE a; CREATE TABLE e AS TABLE a;
-- model
SELECT a.id, a.v + b.v + c.v + d.v AS total, e.v
FROM a JOIN b USING (id) JOIN c USING (id) JOIN d USING (id) LEFT JOIN e ON e.id = a.id + 5
-- step
UPDATE a SET v = 1 WHERE id = 1; UPDATE b SET v = 2 WHERE id = 2; UPDATE c SET v = 3 WHERE id = 3;
UPDATE d SET v = 4 WHERE id = 4;

-- case: Three subqueries change together with the table that they are shown beside
-- expect: incremental
-- setup
CREATE TABLE a (id int, v text); INSERT INTO a VALUES (1, 'x'), (2, 'y');
CREATE TABLE b (id int);
-- model
SELECT a.v, (SELECT count(*) FROM b) AS n, (SELECT sum(id) FROM b) AS total, (SELECT max(id) FROM b) AS most
FROM a LEFT JOIN a other USING (id)
-- step
UPDATE a SET v = 'z' WHERE id = 2; INSERT INTO b VALUES (5);
