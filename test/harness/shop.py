"""A small project, and what the tests of the lifecycle ask about it."""

SOURCES = """
    CREATE SCHEMA raw;
    CREATE TABLE raw.orders (id int, customer_id int, amount numeric(12,2), status text, placed_at timestamp);
    CREATE TABLE raw.customers (id int, name text, region text);
    INSERT INTO raw.orders
    SELECT i, i % 5, i * 10, CASE WHEN i % 2 = 0 THEN 'paid' ELSE 'open' END, '2026-01-01'
    FROM generate_series(1, 20) i;
    INSERT INTO raw.customers SELECT i, 'customer ' || i, 'north' FROM generate_series(0, 4) i"""

ORDERS = "SELECT id, customer_id, amount FROM raw.orders"
PAID = ORDERS + " WHERE status = 'paid'"
WIDER = "SELECT id, customer_id, amount, status FROM raw.orders"
TOTALS = "SELECT customer_id, sum(amount) AS total FROM shop.orders GROUP BY customer_id"


def totals_of(orders):
    return TOTALS.replace("shop.orders", f"({orders}) AS orders")


class Shop:
    """A Database, with calls whose results are short enough to compare whole."""

    def __init__(self, db):
        self.db = db

    def __getattr__(self, name):
        return getattr(self.db, name)

    def as_role(self, role):
        return Shop(self.db.connect(role))

    def model(self, name, query, kind="MANAGED", header="", properties="", lag="'1 hour'"):
        if kind == "MANAGED":
            properties = f"target_lag = {lag}, refresh_mode = INCREMENTAL, {properties}"
        if properties:
            header = f"physical_properties ({properties}), {header}"
        return self.value("SELECT managed.create_model(%s::text)",
                          f"MODEL (name {name}, kind {kind}, {header});\n{query}")

    def chain(self):
        """Deploys shop.orders, and shop.totals below it."""
        self.model("shop.totals", TOTALS)
        self.model("shop.orders", ORDERS)
        self.apply()

    def steps(self, call, *parameters):
        return self.rows(f"SELECT model, change, action FROM managed.{call}", *parameters)

    def status(self, column, environment="prod"):
        return dict(self.rows(f"SELECT model, {column}::text FROM managed.status WHERE environment = %s", environment))

    def exists(self, relation):
        return self.value("SELECT to_regclass(%s) IS NOT NULL", relation)

    def add_order(self, number=100):
        self.execute("INSERT INTO raw.orders VALUES (%s, 1, 7, 'paid', '2026-01-02')", number)

    def is_captured(self, table):
        return self.value("SELECT count(*) > 0 FROM pg_trigger WHERE tgrelid = %s::regclass", table)

    def refusal(self, sql, *parameters):
        """The SQLSTATE and the whole text of the error that a statement must raise."""
        error = self.error(sql, *parameters)
        return error.sqlstate, str(error)
