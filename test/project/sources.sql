-- A small web shop, as a loader leaves it.  The rows are computed, so every run has the same.
CREATE SCHEMA raw;
CREATE TABLE raw.customers (id int PRIMARY KEY, name text, email text, country char(2), signed_up_at timestamptz,
                            deleted boolean NOT NULL DEFAULT false);
CREATE TABLE raw.products (id int PRIMARY KEY, name text, category text, price_cents int);
CREATE TABLE raw.orders (id int PRIMARY KEY, customer_id int, status text, placed_at timestamptz);
CREATE TABLE raw.order_lines (order_id int, line int, product_id int, quantity int, discount numeric(3,2),
                              PRIMARY KEY (order_id, line));
CREATE TABLE raw.payments (id int PRIMARY KEY, order_id int, method text, amount_cents int, refunded boolean);
CREATE TABLE raw.events (id bigint PRIMARY KEY, received_at timestamptz, payload jsonb);

INSERT INTO raw.customers
SELECT n, ' Customer ' || n, 'C' || n || '@Example.com', (ARRAY['DE', 'FR', 'US', 'JP'])[1 + n % 4],
       timestamptz '2023-11-01 00:00+00' + n * interval '31 hours', n % 25 = 0
FROM generate_series(1, 60) n;

INSERT INTO raw.products
SELECT n, 'Product ' || n, (ARRAY['books', 'games', 'tools'])[1 + n % 3], 499 + 350 * n FROM generate_series(1, 15) n;

CREATE PROCEDURE raw.trade(first int, last int) LANGUAGE sql AS $$
    INSERT INTO raw.orders
    SELECT n, 1 + n * n % 53, (ARRAY['Shipped', 'shipped', 'placed', 'returned', 'cancelled'])[1 + n % 5],
           timestamptz '2024-01-01 00:00+00' + n * interval '7 hours'
    FROM generate_series(first, last) n;
    INSERT INTO raw.order_lines
    SELECT n, line, 1 + (n * 7 + line) % 15, 1 + n % 4, n % 3 * 0.05
    FROM generate_series(first, last) n, generate_series(1, 1 + n % 3) line;
    INSERT INTO raw.payments
    SELECT n, n, (ARRAY['card', 'transfer', 'voucher'])[1 + n % 3], 1000 + n * 37 % 9000, n % 5 = 3
    FROM generate_series(first, last) n WHERE n % 7 <> 0;
    INSERT INTO raw.events
    SELECT 3 * n + step, timestamptz '2024-01-01 00:00+00' + n * interval '7 hours' + step * interval '4 minutes',
           jsonb_build_object('type', (ARRAY['view', 'cart', 'checkout'])[1 + step], 'session', 's' || n,
                              'user', jsonb_build_object('id', 1 + n * n % 53))
    FROM generate_series(first, last) n, generate_series(0, n % 3) step;
$$;
CALL raw.trade(1, 400);
