-- The tables that the cases read.  The last row of t is all NULLs.
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE DOMAIN price AS numeric(10,2);
CREATE TABLE t (id int PRIMARY KEY, g int, a int, b int, n numeric(12,2), u numeric, f float8, s text, v varchar(20),
                c char(5), ok boolean, d date, ts timestamp, tz timestamptz, j jsonb, ints int[], m mood, p price,
                "Mixed Case" int, sample int);
INSERT INTO t VALUES
 (1, 1, 7, 2, 10.25, 0.1234567, 2.5, 'Hello, World', 'a_c', 'ab', true, '2024-01-31', '2024-01-31 13:04:05.25',
  '2024-03-10 04:30+00', '{"k": "v", "n": 1.5, "o": {"0": "zero", "l": [1, 2]}, "l": ["x", null, "z"]}', '{1,2,3}',
  'sad', 1.5, 1, 1),
 (2, 1, -7, 2, -0.5, 3, 3.5, 'a\b''c', 'abc', 'abcde', false, '2023-01-01', '2023-12-31 23:59:59.999999',
  '2024-11-03 05:30+00', '{"k": null, "n": 2, "l": []}', '{NULL,5}', 'glad', 2, 2, 2),
 (3, 1, 9999999, 10000000, 10.25, 100.5, -2.5, E'two\nlines', '100%', '', NULL, '2024-02-29', '2024-02-29 00:00',
  '2024-11-03 06:30:10.5+00', '{"K": 1, "n": -3, "l": [true]}', '{}', 'sad', 0, 3, 3),
 (4, 2, 7, -2, 99.99, 7.25, 0.5, '', 'B', 'x', true, '2021-01-03', '2021-01-03 00:30', '2024-01-01 02:00+00',
  '{"k": "2024-05-06T07:08:09+02:00", "n": 0, "l": [1]}', '{7}', NULL, 9.99, 4, 4),
 (5, 2, 0, 5, 3, 1, 1e6, 'aaa bbb aaa', 'a', 'ab', true, '2024-12-30', '2024-12-30 12:00', '2024-03-09 17:00+00',
  '{"k": "2024-05-06 07:08:09", "n": 4, "l": [2]}', '{1}', 'glad', 3, 5, 5);
INSERT INTO t (id) VALUES (6);
CREATE TABLE r (id int, t_id int, amount numeric(8,3), label text);
INSERT INTO r VALUES (1, 1, 1.001, 'x'), (2, 1, 2.5, 'y'), (3, 2, NULL, 'x'), (4, 9, 4, NULL), (5, NULL, 5, 'z');
