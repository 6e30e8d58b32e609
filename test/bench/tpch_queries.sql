-- The shapes of TPC-H's queries, over tpch_data.sql.  Each LIMIT has an order without ties.

-- q1: pricing summary
SELECT return_flag, status, sum(quantity) AS quantity, sum(price) AS gross, sum(price * (1 - discount)) AS net,
       sum(price * (1 - discount) * (1 + tax)) AS charged, avg(quantity) AS mean_quantity, avg(price) AS mean_price,
       avg(discount) AS mean_discount, count(*) AS lines
FROM lineitem WHERE shipped <= date '1998-12-01' - interval '90 days'
GROUP BY return_flag, status ORDER BY return_flag, status;

-- q2: cheapest supplier
SELECT s.balance, s.name AS supplier, n.name AS nation, p.id AS part, p.maker, s.address, s.phone, s.remark
FROM part p JOIN partsupp ps ON ps.part = p.id JOIN supplier s ON s.id = ps.supplier
     JOIN nation n ON n.id = s.nation JOIN region r ON r.id = n.region
WHERE p.size = 15 AND p.type LIKE '%BRASS' AND r.name = 'region 4'
  AND ps.cost = (SELECT min(ps2.cost)
                 FROM partsupp ps2 JOIN supplier s2 ON s2.id = ps2.supplier JOIN nation n2 ON n2.id = s2.nation
                      JOIN region r2 ON r2.id = n2.region
                 WHERE ps2.part = p.id AND r2.name = 'region 4')
ORDER BY s.balance DESC, n.name, s.name, p.id LIMIT 100;

-- q3: unshipped orders
SELECT l.order_id, sum(l.price * (1 - l.discount)) AS revenue, o.placed, o.ship_priority
FROM customer c JOIN orders o ON o.customer = c.id JOIN lineitem l ON l.order_id = o.id
WHERE c.segment = 'BUILDING' AND o.placed < '1995-03-15' AND l.shipped > '1995-03-15'
GROUP BY l.order_id, o.placed, o.ship_priority ORDER BY revenue DESC, o.placed, l.order_id LIMIT 10;

-- q4: late orders by priority
SELECT priority, count(*) AS orders
FROM orders o
WHERE placed >= '1993-07-01' AND placed < date '1993-07-01' + interval '3 months'
  AND EXISTS (SELECT FROM lineitem l WHERE l.order_id = o.id AND l.promised < l.received)
GROUP BY priority ORDER BY priority;

-- q5: local trade
SELECT n.name, sum(l.price * (1 - l.discount)) AS revenue
FROM customer c JOIN orders o ON o.customer = c.id JOIN lineitem l ON l.order_id = o.id
     JOIN supplier s ON s.id = l.supplier AND s.nation = c.nation
     JOIN nation n ON n.id = s.nation JOIN region r ON r.id = n.region
WHERE r.name = 'region 3' AND o.placed >= '1994-01-01' AND o.placed < '1995-01-01'
GROUP BY n.name ORDER BY revenue DESC;

-- q6: cost of discounts
SELECT sum(price * discount) AS revenue
FROM lineitem
WHERE shipped >= '1994-01-01' AND shipped < '1995-01-01' AND discount BETWEEN 0.05 AND 0.07 AND quantity < 24;

-- q7: trade between two nations
SELECT seller, buyer, year, sum(volume) AS revenue
FROM (SELECT ns.name AS seller, nc.name AS buyer, extract(year FROM l.shipped) AS year,
             l.price * (1 - l.discount) AS volume
      FROM supplier s JOIN lineitem l ON l.supplier = s.id JOIN orders o ON o.id = l.order_id
           JOIN customer c ON c.id = o.customer JOIN nation ns ON ns.id = s.nation JOIN nation nc ON nc.id = c.nation
      WHERE (ns.name = 'nation 7' AND nc.name = 'nation 8' OR ns.name = 'nation 8' AND nc.name = 'nation 7')
        AND l.shipped BETWEEN '1995-01-01' AND '1996-12-31') trade
GROUP BY seller, buyer, year ORDER BY seller, buyer, year;

-- q8: market share
SELECT year, sum(CASE WHEN seller = 'nation 6' THEN volume ELSE 0 END) / sum(volume) AS share
FROM (SELECT extract(year FROM o.placed) AS year, l.price * (1 - l.discount) AS volume, ns.name AS seller
      FROM part p JOIN lineitem l ON l.part = p.id JOIN supplier s ON s.id = l.supplier
           JOIN orders o ON o.id = l.order_id JOIN customer c ON c.id = o.customer
           JOIN nation nc ON nc.id = c.nation JOIN region r ON r.id = nc.region JOIN nation ns ON ns.id = s.nation
      WHERE r.name = 'region 2' AND o.placed BETWEEN '1995-01-01' AND '1996-12-31'
        AND p.type = 'ECONOMY COATED STEEL') market
GROUP BY year ORDER BY year;

-- q9: profit on a line of parts
SELECT nation, year, sum(profit) AS profit
FROM (SELECT n.name AS nation, extract(year FROM o.placed) AS year,
             l.price * (1 - l.discount) - ps.cost * l.quantity AS profit
      FROM part p JOIN lineitem l ON l.part = p.id JOIN supplier s ON s.id = l.supplier
           JOIN partsupp ps ON ps.part = l.part AND ps.supplier = l.supplier
           JOIN orders o ON o.id = l.order_id JOIN nation n ON n.id = s.nation
      WHERE p.name LIKE '%hue42%') sold
GROUP BY nation, year ORDER BY nation, year DESC;

-- q10: returns by customer
SELECT c.id, c.name, sum(l.price * (1 - l.discount)) AS revenue, c.balance, n.name AS nation, c.address, c.phone,
       c.remark
FROM customer c JOIN orders o ON o.customer = c.id JOIN lineitem l ON l.order_id = o.id
     JOIN nation n ON n.id = c.nation
WHERE o.placed >= '1993-10-01' AND o.placed < '1994-01-01' AND l.return_flag = 'R'
GROUP BY c.id, c.name, c.balance, c.phone, n.name, c.address, c.remark ORDER BY revenue DESC, c.id LIMIT 20;

-- q11: important stock
SELECT ps.part, sum(ps.cost * ps.available) AS worth
FROM partsupp ps JOIN supplier s ON s.id = ps.supplier JOIN nation n ON n.id = s.nation
WHERE n.name = 'nation 8'
GROUP BY ps.part
HAVING sum(ps.cost * ps.available) > (SELECT sum(ps2.cost * ps2.available) * 0.001
                                      FROM partsupp ps2 JOIN supplier s2 ON s2.id = ps2.supplier
                                           JOIN nation n2 ON n2.id = s2.nation
                                      WHERE n2.name = 'nation 8')
ORDER BY worth DESC;

-- q12: late lines by mode
SELECT l.mode, sum(CASE WHEN o.priority IN ('1-URGENT', '2-HIGH') THEN 1 ELSE 0 END) AS pressing,
       sum(CASE WHEN o.priority NOT IN ('1-URGENT', '2-HIGH') THEN 1 ELSE 0 END) AS others
FROM orders o JOIN lineitem l ON l.order_id = o.id
WHERE l.mode IN ('MAIL', 'SHIP') AND l.promised < l.received AND l.shipped < l.promised
  AND l.received >= '1994-01-01' AND l.received < '1995-01-01'
GROUP BY l.mode ORDER BY l.mode;

-- q13: customers by number of orders
SELECT orders, count(*) AS customers
FROM (SELECT c.id, count(o.id) AS orders
      FROM customer c LEFT JOIN orders o ON o.customer = c.id AND o.remark NOT LIKE '%special%requests%'
      GROUP BY c.id) counted
GROUP BY orders ORDER BY customers DESC, orders DESC;

-- q14: effect of a promotion
SELECT 100 * sum(CASE WHEN p.type LIKE 'PROMO%' THEN l.price * (1 - l.discount) ELSE 0 END) /
       sum(l.price * (1 - l.discount)) AS per_cent
FROM lineitem l JOIN part p ON p.id = l.part
WHERE l.shipped >= '1995-09-01' AND l.shipped < '1995-10-01';

-- q15: best supplier
WITH earned AS (
    SELECT supplier, sum(price * (1 - discount)) AS revenue
    FROM lineitem WHERE shipped >= '1996-01-01' AND shipped < '1996-04-01' GROUP BY supplier)
SELECT s.id, s.name, s.address, s.phone, e.revenue
FROM supplier s JOIN earned e ON e.supplier = s.id
WHERE e.revenue = (SELECT max(revenue) FROM earned) ORDER BY s.id;

-- q16: suppliers for each sort of part
SELECT p.brand, p.type, p.size, count(DISTINCT ps.supplier) AS suppliers
FROM partsupp ps JOIN part p ON p.id = ps.part
WHERE p.brand <> 'brand 45' AND p.type NOT LIKE 'MEDIUM POLISHED%' AND p.size IN (3, 9, 14, 19, 23, 36, 45, 49)
  AND ps.supplier NOT IN (SELECT id FROM supplier WHERE remark LIKE '%customer%complaints%')
GROUP BY p.brand, p.type, p.size ORDER BY suppliers DESC, p.brand, p.type, p.size;

-- q17: small orders
SELECT sum(l.price) / 7.0 AS yearly
FROM lineitem l JOIN part p ON p.id = l.part
WHERE p.brand = 'brand 23' AND p.container = 'MEDIUM BOX'
  AND l.quantity < (SELECT 0.2 * avg(quantity) FROM lineitem WHERE part = p.id);

-- q18: large orders
SELECT c.name, c.id AS customer, o.id, o.placed, o.total, sum(l.quantity) AS quantity
FROM customer c JOIN orders o ON o.customer = c.id JOIN lineitem l ON l.order_id = o.id
WHERE o.id IN (SELECT order_id FROM lineitem GROUP BY order_id HAVING sum(quantity) > 280)
GROUP BY c.name, c.id, o.id, o.placed, o.total ORDER BY o.total DESC, o.placed, o.id LIMIT 100;

-- q19: revenue under three disjoint conditions
SELECT sum(l.price * (1 - l.discount)) AS revenue
FROM lineitem l JOIN part p ON p.id = l.part
WHERE l.mode IN ('AIR', 'EXPRESS') AND l.instruction = 'IN PERSON'
  AND (p.brand = 'brand 12' AND p.container IN ('SMALL CASE', 'SMALL BOX', 'SMALL PACK', 'SMALL CRATE')
           AND l.quantity BETWEEN 1 AND 11 AND p.size BETWEEN 1 AND 5
       OR p.brand = 'brand 23' AND p.container IN ('MEDIUM BAG', 'MEDIUM BOX', 'MEDIUM PACK', 'MEDIUM CRATE')
           AND l.quantity BETWEEN 10 AND 20 AND p.size BETWEEN 1 AND 10
       OR p.brand = 'brand 34' AND p.container IN ('LARGE CASE', 'LARGE BOX', 'LARGE PACK', 'LARGE CRATE')
           AND l.quantity BETWEEN 20 AND 30 AND p.size BETWEEN 1 AND 15);

-- q20: suppliers with surplus stock
SELECT s.name, s.address
FROM supplier s JOIN nation n ON n.id = s.nation
WHERE n.name = 'nation 4'
  AND s.id IN (SELECT ps.supplier FROM partsupp ps
               WHERE ps.part IN (SELECT id FROM part WHERE name LIKE 'hue33%')
                 AND ps.available > (SELECT 0.5 * sum(l.quantity) FROM lineitem l
                                     WHERE l.part = ps.part AND l.supplier = ps.supplier
                                       AND l.shipped >= '1994-01-01' AND l.shipped < '1995-01-01'))
ORDER BY s.name;

-- q21: suppliers who alone kept an order waiting
SELECT s.name, count(*) AS waits
FROM supplier s JOIN lineitem l ON l.supplier = s.id JOIN orders o ON o.id = l.order_id
     JOIN nation n ON n.id = s.nation
WHERE o.status = 'F' AND l.received > l.promised AND n.name = 'nation 21'
  AND EXISTS (SELECT FROM lineitem other WHERE other.order_id = l.order_id AND other.supplier <> l.supplier)
  AND NOT EXISTS (SELECT FROM lineitem late
                  WHERE late.order_id = l.order_id AND late.supplier <> l.supplier AND late.received > late.promised)
GROUP BY s.name ORDER BY waits DESC, s.name LIMIT 100;

-- q22: rich customers with no orders
SELECT code, count(*) AS customers, sum(balance) AS balance
FROM (SELECT left(c.phone, 2) AS code, c.balance
      FROM customer c
      WHERE left(c.phone, 2) IN ('13', '17', '18', '23', '29', '30', '31')
        AND c.balance > (SELECT avg(balance) FROM customer
                         WHERE balance > 0 AND left(phone, 2) IN ('13', '17', '18', '23', '29', '30', '31'))
        AND NOT EXISTS (SELECT FROM orders o WHERE o.customer = c.id)) idle
GROUP BY code ORDER BY code;
