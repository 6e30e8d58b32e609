-- TPC-H's eight tables and their proportions, filled from hashes, so that every run has the same rows.
-- For 150,000 orders: about 600,000 line items, 15,000 customers, 20,000 parts and 1,000 suppliers.

CREATE TABLE region (id int, name text NOT NULL);
CREATE TABLE nation (id int, name text NOT NULL, region int NOT NULL);
CREATE TABLE supplier (id int, name text, address text, nation int NOT NULL, phone text, balance numeric(15,2),
                       remark text);
CREATE TABLE customer (id int, name text, address text, nation int NOT NULL, phone text, balance numeric(15,2),
                       segment text, remark text);
CREATE TABLE part (id int, name text, maker text, brand text, type text, size int, container text,
                   price numeric(15,2), remark text);
CREATE TABLE partsupp (part int, supplier int, available int, cost numeric(15,2), remark text);
CREATE TABLE orders (id int, customer int NOT NULL, status char, total numeric(15,2), placed date, priority text,
                     clerk text, ship_priority int, remark text);
CREATE TABLE lineitem (order_id int, line int, part int NOT NULL, supplier int NOT NULL, quantity numeric(15,2),
                       price numeric(15,2), discount numeric(15,2), tax numeric(15,2), return_flag char, status char,
                       shipped date, promised date, received date, instruction text, mode text, remark text);

-- A number from 1 to n; the salt tells apart the draws for one row.
CREATE FUNCTION draw(key bigint, salt int, n int) RETURNS int IMMUTABLE LANGUAGE sql
RETURN 1 + (hashint8extended(key, salt) & 9223372036854775807) % n;

CREATE FUNCTION one_of(key bigint, salt int, VARIADIC options text[]) RETURNS text IMMUTABLE LANGUAGE sql
RETURN options[draw(key, salt, cardinality(options))];

-- The nth of a part's four suppliers.
CREATE FUNCTION supplier_of(part int, n int, suppliers int) RETURNS int IMMUTABLE LANGUAGE sql
RETURN 1 + (draw(part, 0, suppliers) + n * (suppliers / 4)) % suppliers;

CREATE FUNCTION price_of(part int) RETURNS numeric IMMUTABLE LANGUAGE sql
RETURN (90000 + draw(part, 1, 120000)) * 0.01;

CREATE PROCEDURE add_orders(first int, last int) LANGUAGE plpgsql AS $$
DECLARE
    customers int := count(*) FROM customer;
    parts int := count(*) FROM part;
    suppliers int := count(*) FROM supplier;
    today date := '1995-06-17';
BEGIN
    WITH heads AS (
        SELECT id, date '1991-12-31' + draw(id, 2, 2406) AS placed FROM generate_series(first, last) id
    ), drawn AS MATERIALIZED (
        SELECT id, line, key, placed, draw(key, 3, parts) AS part, draw(key, 4, 50) AS quantity,
               placed + draw(key, 5, 121) AS shipped, placed + draw(key, 5, 121) + draw(key, 6, 30) AS received
        FROM heads, generate_series(1, draw(id, 7, 7)) line, LATERAL (SELECT 8 * id + line AS key) k
    ), lines AS (
        INSERT INTO lineitem
        SELECT id, line, part, supplier_of(part, draw(key, 8, 4), suppliers), quantity, quantity * price_of(part),
               (draw(key, 9, 11) - 1) * 0.01, (draw(key, 10, 9) - 1) * 0.01,
               CASE WHEN received > today THEN 'N' ELSE one_of(key, 11, 'R', 'A') END,
               CASE WHEN shipped > today THEN 'O' ELSE 'F' END,
               shipped, placed + 29 + draw(key, 12, 61), received,
               one_of(key, 13, 'IN PERSON', 'ON DELIVERY', 'TAKE BACK', 'NONE'),
               one_of(key, 14, 'AIR', 'EXPRESS', 'RAIL', 'SHIP', 'TRUCK', 'MAIL', 'BARGE'), repeat('x', 26)
        FROM drawn
        RETURNING order_id, status, price * (1 - discount) * (1 + tax) AS charge
    )
    INSERT INTO orders
    -- A third of the customers never order.
    SELECT id, 3 * draw(id, 15, customers / 3) - draw(id, 16, 2),
           CASE WHEN min(status) = max(status) THEN min(status) ELSE 'P' END, sum(charge), placed,
           one_of(id, 17, '1-URGENT', '2-HIGH', '3-MEDIUM', '4-UNSPECIFIED', '5-LOW'), 'clerk ' || draw(id, 18, 1000), 0,
           CASE draw(id, 19, 100) WHEN 1 THEN 'special handling requests ' ELSE '' END || repeat('x', 48)
    FROM heads JOIN lines ON order_id = id
    GROUP BY id, placed ORDER BY id;
END
$$;

CREATE PROCEDURE populate(order_count int) LANGUAGE plpgsql AS $$
DECLARE
    suppliers int := greatest(order_count / 150, 4);
BEGIN
    INSERT INTO region SELECT id, 'region ' || id FROM generate_series(1, 5) id;
    INSERT INTO nation SELECT id, 'nation ' || id, 1 + id % 5 FROM generate_series(1, 25) id;
    INSERT INTO supplier
    SELECT id, 'supplier ' || id, left(md5(id::text), 25), 1 + id % 25, 10 + id % 25 || '-555-' || id,
           draw(id, 20, 1100000) * 0.01 - 1000,
           CASE WHEN id % 2000 = 3 THEN 'customer made complaints ' ELSE '' END || repeat('x', 62)
    FROM generate_series(1, suppliers) id;
    INSERT INTO customer
    SELECT id, 'customer ' || id, left(md5(id::text), 25), draw(id, 21, 25), 9 + draw(id, 21, 25) || '-555-' || id,
           draw(id, 22, 1100000) * 0.01 - 1000,
           one_of(id, 23, 'CARS', 'BUILDING', 'FURNITURE', 'MACHINES', 'HOUSEHOLD'), repeat('x', 72)
    FROM generate_series(1, order_count / 10) id;
    INSERT INTO part
    SELECT id, (SELECT string_agg('hue' || 9 + draw(id, 30 + word, 90), ' ') FROM generate_series(1, 5) word),
           'maker ' || draw(id, 24, 5), 'brand ' || draw(id, 24, 5) || draw(id, 25, 5),
           concat_ws(' ', one_of(id, 26, 'STANDARD', 'SMALL', 'MEDIUM', 'LARGE', 'ECONOMY', 'PROMO'),
                     one_of(id, 27, 'COATED', 'MATT', 'PLATED', 'POLISHED', 'BRUSHED'),
                     one_of(id, 28, 'TIN', 'NICKEL', 'BRASS', 'STEEL', 'COPPER')),
           draw(id, 29, 50),
           one_of(id, 36, 'SMALL', 'MEDIUM', 'LARGE', 'JUMBO', 'WRAPPED') || ' ' ||
               one_of(id, 37, 'CASE', 'BOX', 'BAG', 'JAR', 'CRATE', 'PACK', 'CAN', 'DRUM'),
           price_of(id), repeat('x', 14)
    FROM generate_series(1, order_count * 2 / 15) id;
    INSERT INTO partsupp
    SELECT id, supplier_of(id, n, suppliers), draw(4 * id + n, 38, 9999), 1 + draw(4 * id + n, 39, 99900) * 0.01,
           repeat('x', 124)
    FROM part, generate_series(1, 4) n ORDER BY id;
    CALL add_orders(1, order_count);

    ALTER TABLE region ADD PRIMARY KEY (id);
    ALTER TABLE nation ADD PRIMARY KEY (id);
    ALTER TABLE supplier ADD PRIMARY KEY (id);
    ALTER TABLE customer ADD PRIMARY KEY (id);
    ALTER TABLE part ADD PRIMARY KEY (id);
    ALTER TABLE partsupp ADD PRIMARY KEY (part, supplier);
    ALTER TABLE orders ADD PRIMARY KEY (id);
    ALTER TABLE lineitem ADD PRIMARY KEY (order_id, line);
    CREATE INDEX ON nation (region);
    CREATE INDEX ON supplier (nation);
    CREATE INDEX ON customer (nation);
    CREATE INDEX ON partsupp (supplier);
    CREATE INDEX ON orders (customer);
    CREATE INDEX ON lineitem (part, supplier);
    CREATE INDEX ON lineitem (supplier);
END
$$;

-- Deletes or inserts that fraction of the orders, half and half, with their lines, and updates as much of partsupp.
CREATE PROCEDURE churn(fraction float8) LANGUAGE plpgsql AS $$
DECLARE
    newest int := max(id) FROM orders;
    half int := ceil(count(*) * fraction / 2) FROM orders;
    offers int := ceil(count(*) * fraction) FROM partsupp;
    doomed int[] := ARRAY(SELECT id FROM orders ORDER BY hashint8extended(id, newest) LIMIT half);
BEGIN
    DELETE FROM lineitem WHERE order_id = ANY (doomed);
    DELETE FROM orders WHERE id = ANY (doomed);
    CALL add_orders(newest + 1, newest + half);
    UPDATE partsupp SET available = draw(part, newest, 9999), cost = 1 + draw(part, -newest, 99900) * 0.01
    WHERE (part, supplier) IN (SELECT part, supplier FROM partsupp
                               ORDER BY hashint8extended(part * 100000::bigint + supplier, newest) LIMIT offers);
END
$$;
