"""Orders and their customers, ten to one, and the two models over them."""
from random import Random
from typing import NamedTuple

ORDERS = 1_000_000


class Shape(NamedTuple):
    name: str
    query: str  # its first column, id, is a key
    by_hand: str  # brings the table by_hand up to date from the table delta, for updates of amount only


JOIN = Shape(
    "join",
    """SELECT o.id, o.amount, c.id AS customer_id, c.name, c.region
       FROM orders o JOIN customers c ON c.id = o.customer_id""",
    """UPDATE by_hand h SET amount = d.new_amount, name = c.name, region = c.region
       FROM delta d JOIN customers c ON c.id = d.customer_id WHERE h.id = d.id""")

AGGREGATE = Shape(
    "join and aggregate",
    """SELECT c.id, c.name, c.region, count(*) AS orders, sum(o.amount) AS amount
       FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY c.id, c.name, c.region""",
    """UPDATE by_hand h SET amount = h.amount + d.change
       FROM (SELECT c.id, sum(d.new_amount - d.old_amount) AS change
             FROM delta d JOIN customers c ON c.id = d.customer_id GROUP BY c.id) d
       WHERE h.id = d.id""")

SHAPES = (JOIN, AGGREGATE)


class Orders:
    """A new database that holds them."""

    def __init__(self, cluster, count, extension="managed_models"):
        self.count = count
        self.customers = max(count // 10, 1)
        self.random = Random(1)
        self.last_id = count
        self.db = cluster.create_database(extension=False)
        self.db.execute(f"""
            CREATE EXTENSION {extension};
            CREATE TABLE customers AS SELECT i AS id, 'customer ' || i AS name, 'region ' || i % 100 AS region
                FROM generate_series(1, {self.customers}) i;
            CREATE TABLE orders AS {self.rows(1, count)};
            ALTER TABLE customers ADD PRIMARY KEY (id);
            ALTER TABLE orders ADD PRIMARY KEY (id);
            CREATE INDEX ON orders (customer_id)""")
        self.vacuum()

    def rows(self, first, count):
        """A query for new orders."""
        return f"""
            SELECT i AS id, 1 + (hashint4(i) & 2147483647) % {self.customers} AS customer_id,
                   (i % 100000 / 100.0)::numeric(12,2) AS amount, date '2024-01-01' + i % 365 AS day
            FROM generate_series({first}, {first + count - 1}) i"""

    def vacuum(self):
        self.db.execute("VACUUM ANALYZE")

    def update(self, count):
        """A statement that changes that many orders, scattered over the table."""
        if count >= self.count:
            return "UPDATE orders SET amount = amount + 1"
        ids = ",".join(map(str, self.random.sample(range(1, self.count + 1), count)))
        return f"UPDATE orders SET amount = amount + 1 WHERE id = ANY ('{{{ids}}}')"

    def append(self, count):
        """A statement that adds that many orders, all on the last day."""
        first, self.last_id = self.last_id + 1, self.last_id + count
        return f"INSERT INTO orders SELECT id, customer_id, amount, '2024-12-30' FROM ({self.rows(first, count)}) new"

    @classmethod
    def under_pg_ivm(cls, cluster, count):
        orders = cls(cluster, count, extension="pg_ivm")
        orders.db.execute(f"ALTER DATABASE {orders.db.name} SET session_preload_libraries = pg_ivm")
        orders.db.execute("LOAD 'pg_ivm'")
        return orders

    def create_immv(self, shape):
        self.db.execute("SELECT pgivm.create_immv('immv', %s)", shape.query)
        self.vacuum()
        columns = self.db.execute(f"{shape.query} LIMIT 0").description
        self.db.execute(f"CREATE VIEW immv_rows AS SELECT {', '.join(column.name for column in columns)} FROM immv")
