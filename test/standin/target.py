"""A database with a target "sf" that leads to a stand-in."""
from psycopg import sql

from .keys import private_pem

ORDERS = "SELECT customer, sum(amount) AS total FROM raw.orders GROUP BY customer"
QUESTIONS = ("SHOW", "SELECT", "EXPLAIN")


def options(values):
    return sql.SQL(", ").join(sql.SQL("{} {}").format(sql.Identifier(name), sql.Literal(str(value)))
                              for name, value in values.items() if value is not None)


class Deployer:
    """Calls with target "sf".  A subclass provides db and push()."""

    def define(self, name="sales.totals", query=ORDERS, lag="5 minutes", kind="MANAGED", header="", properties=""):
        properties = f", physical_properties (target_lag = '{lag}' {properties})" if kind == "MANAGED" else ""
        self.db.execute("SELECT managed.create_model(%s)",
                        f"MODEL (name {name}, kind {kind} {header} {properties}); {query}")

    def call(self, function, *arguments):
        return self.db.dicts(f"SELECT * FROM managed.{function}({'%s, ' * len(arguments)} target => 'sf')", *arguments)

    def plan(self, environment="prod"):
        return {row["model"]: (row["change"], row["action"]) for row in self.call("plan", environment)}

    def push_error(self):
        return self.db.error("CALL managed.push('sf')")

    def run(self, function, *arguments):
        self.call(function, *arguments)
        return self.push()

    def deploy(self, *model, environment="prod", **definition):
        self.define(*model, **definition)
        return self.run("apply", environment)

    def states(self):
        return self.db.column("SELECT state FROM managed.push_log")

    def status(self):
        return self.db.dicts("SELECT * FROM managed.remote_status('sf')")

    def check(self, environment="prod"):
        """The problem of each model, or None."""
        rows = self.db.rows("SELECT * FROM managed.check_target('sf', %s)", environment)
        assert all(ok == (detail is None) for _, ok, detail in rows)
        return {model: detail for model, _, detail in rows}

    def repair(self, drop_unknown=False):
        actions = self.db.rows("SELECT * FROM managed.repair('sf', %s)", drop_unknown)
        self.push()
        return actions

    def set_option(self, name, value):
        exists = self.db.value("SELECT count(*) FROM pg_foreign_server, pg_options_to_table(srvoptions)"
                               " WHERE srvname = 'sf' AND option_name = %s", name)
        self.db.execute(sql.SQL("ALTER SERVER sf OPTIONS ({} {})").format(
            sql.SQL("SET" if exists else "ADD"), options({name: value})))

    def assert_settled(self):
        assert self.plan() == {}
        assert "pending" not in self.states()
        assert [row for row in self.status() if row["drift"]] == []


class Target(Deployer):
    """Has a table raw.orders, and looks into the stand-in."""

    def __init__(self, db, account, **server):
        self.db = db
        self.account = account
        self.catalog = account.catalog
        self.catalog.add_table("ANALYTICS.RAW.ORDERS")
        db.execute("CREATE SCHEMA raw; CREATE TABLE raw.orders (id int, customer int, amount int);"
                   "GRANT USAGE ON SCHEMA raw TO PUBLIC; GRANT SELECT ON raw.orders TO PUBLIC")
        db.execute(sql.SQL("CREATE SERVER sf FOREIGN DATA WRAPPER managed_snowflake OPTIONS ({})").format(options({
            "account": "org-account", "database": "ANALYTICS", "warehouse": "ETL", "url": account.url,
            "ca_file": account.keys.certificate_file, "max_attempts": 3, **server})))
        self.log_in()

    def log_in(self, role="postgres", **credentials):
        credentials = credentials or {"user": "svc", "private_key": private_pem(self.account.keys.user_key)}
        self.db.execute(f"DROP USER MAPPING IF EXISTS FOR {role} SERVER sf")
        self.db.execute(sql.SQL("CREATE USER MAPPING FOR {} SERVER sf OPTIONS ({})").format(
            sql.Identifier(role), options(credentials)))

    def push(self):
        """Returns the statements that it applied, less questions, each with single spaces and no quotes."""
        start = len(self.account.applied)
        self.db.execute("CALL managed.push('sf')")
        return [" ".join(statement.replace('"', "").split()) for statement in self.changes(start)]

    def changes(self, start=0):
        return [statement for statement in self.account.applied[start:] if not statement.startswith(QUESTIONS)]

    def view(self, name="SALES.TOTALS"):
        return self.catalog.relations.get(("ANALYTICS", *name.split(".")))

    def table_name(self, view="SALES.TOTALS"):
        return self.view(view).reads[0]

    def table(self, view="SALES.TOTALS"):
        """The table that a view shows."""
        return self.catalog.relations[self.table_name(view)]

    def running(self):
        return {name for name in self.catalog.of_kind("DYNAMIC TABLE") if not self.catalog.is_suspended(name)}
