"""A working day with the twenty model files of test/project, as an ordinary role who has read the manual."""
import re
import shutil
import subprocess

import pytest

from dialect import Imitation, comparable
from harness import ROOT
from harness.installation import temporary_directory
from standin import Keys, StandIn, Target

PROJECT = ROOT / "test/project"
LOAD = re.search(r"^echo .*load_models.*", (ROOT / "docs/daily-work.md").read_text(), re.MULTILINE)[0]
LAYERS = re.compile(r"\b(staging|intermediate|marts)\.")

CHURN = """
    CALL raw.trade({first}, {first} + 4);
    UPDATE raw.orders SET status = 'cancelled' WHERE id = {first} - 300;
    UPDATE raw.products SET price_cents = price_cents + 10 WHERE id = 2;
    UPDATE raw.customers SET country = 'US', deleted = NOT deleted WHERE id = 5;
    DELETE FROM raw.payments WHERE order_id = {first} - 350"""

BELOW_ORDER_LINES = {"intermediate.priced_lines", "intermediate.order_totals", "marts.orders", "marts.top_products",
                     "marts.customers", "marts.daily_revenue", "marts.cohorts", "marts.regions"}


class Analyst:
    """Has a checkout of the models, and a session.  The sources belong to a loader."""

    def __init__(self, admin, directory):
        role, loader = admin.create_role("analyst"), admin.create_role("loader", member=False)
        admin.execute(f"GRANT CREATE ON DATABASE {admin.name} TO {role}, {loader}")
        if not admin.value("SELECT to_regrole('shop_reader')"):
            admin.execute("CREATE ROLE shop_reader LOGIN")
        self.db, self.loader, self.directory = admin.connect(role), admin.connect(loader), directory
        self.loader.execute((PROJECT / "sources.sql").read_text())
        self.loader.execute(f"GRANT USAGE ON SCHEMA raw TO {role};"
                            f"GRANT SELECT, TRIGGER ON ALL TABLES IN SCHEMA raw TO {role}")
        self.check_out()

    def check_out(self):
        shutil.copytree(PROJECT / "models", self.directory / "models", dirs_exist_ok=True)
        self.load()

    def load(self, check=True):
        environment = {**self.db.cluster.environment(self.db.name), "PGUSER": self.db.user}
        result = subprocess.run(LOAD, shell=True, cwd=self.directory, env=environment, capture_output=True, text=True)
        assert (result.returncode == 0) == check, result.stderr
        return result.stderr

    def edit(self, file, old, new, check=True):
        path = self.directory / "models" / f"{file}.sql"
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))
        return self.load(check)

    def call(self, call):
        return {model: (change, action)
                for model, change, action in self.db.rows(f"SELECT model, change, action FROM managed.{call}")}

    def queries(self):
        return dict(self.db.rows("SELECT name, rtrim(query, E';\\n') FROM managed.models"))

    def states(self, environment="prod"):
        return dict(self.db.rows("SELECT model, state FROM managed.status WHERE environment = %s", environment))

    def trade(self):
        self.loader.execute(CHURN.format(first=self.loader.value("SELECT max(id) + 1 FROM raw.orders")))

    def refresh(self, environment="prod"):
        """Refreshes every managed mart, and returns the actions that were taken anywhere."""
        return set(self.db.column("""
            SELECT action FROM managed.status s, managed.refresh(s.model, s.environment)
            WHERE environment = %s AND kind = 'MANAGED' AND s.model LIKE 'marts.%%'""", environment))

    def assert_correct(self, queries=None, environment="prod"):
        """Each model equals its query over its parents, so all are right from the sources on."""
        def there(text):
            return text if environment == "prod" else LAYERS.sub(rf"\1__{environment}.", text)

        for name, query in (queries or self.queries()).items():
            self.db.assert_equal(there(name), there(query))


@pytest.fixture
def analyst(live_db, tmp_path):
    analyst = Analyst(live_db, tmp_path)
    plan = analyst.call("plan()")
    assert len(plan) == 20 and set(plan.values()) == {("added", "build")}
    assert analyst.call("apply()") == plan
    return analyst


def test_deploy_and_follow(analyst):
    db = analyst.db
    analyst.assert_correct()
    assert set(analyst.states().values()) == {"active"}
    assert db.rows("SELECT detail FROM managed.health() WHERE NOT ok") == []
    assert db.rows("SELECT model, refresh_mode_reason FROM managed.status "
                   "WHERE kind = 'MANAGED' AND refresh_mode <> 'INCREMENTAL'") == []

    for _ in range(2):
        analyst.trade()
        assert "INCREMENTAL" in analyst.refresh()
        analyst.assert_correct()
    assert analyst.refresh() == {"NO_DATA"}

    reader = db.connect("shop_reader")
    assert reader.value("SELECT count(*) FROM marts.orders") == 410
    assert reader.error("TABLE marts.customers").sqlstate == "42501"
    lineage = "\n".join(db.column("SELECT managed.lineage()"))
    assert all(name in lineage for name in [*analyst.queries(), "raw.events"])

    analyst.load()
    assert analyst.call("plan()") == {}


def test_edit_preview_promote_and_roll_back(analyst):
    db, before = analyst.db, analyst.queries()
    analyst.edit("staging/order_lines", "coalesce(discount, 0)", "least(coalesce(discount, 0), 0.05)")
    analyst.edit("marts/funnel", "AS seconds", "AS seconds,\n  max(seconds) AS longest")
    analyst.edit("marts/unpaid_orders", "tags finance", "tags (finance, alerts)")
    plan = analyst.call("apply('dev', forward_only => true)")
    assert {model: change for model, (change, _) in plan.items()} == {
        "staging.order_lines": "breaking", "marts.funnel": "non_breaking", "marts.unpaid_orders": "metadata",
        **dict.fromkeys(BELOW_ORDER_LINES, "indirect_breaking")}
    assert analyst.states("dev")["marts.orders"] == "preview"
    analyst.assert_correct(environment="dev")
    analyst.assert_correct(before)

    findings = dict(db.rows("SELECT finding, rows FROM managed.table_diff('marts.orders', 'dev')"))
    assert findings["rows changed"] == 133 and findings["rows only in source"] == 0
    assert db.column("SELECT offending_rows FROM managed.audit('marts.orders', 'dev')") == [0, 0]

    analyst.trade()
    assert analyst.call("promote('dev')")["marts.orders"] == ("indirect_breaking", "build")
    assert set(analyst.states().values()) == {"active"} and analyst.call("plan()") == {}
    analyst.refresh()
    analyst.assert_correct()

    analyst.trade()
    assert analyst.call("rollback()")["marts.orders"] == ("indirect_breaking", "reuse")
    assert db.connect("shop_reader").value("SELECT count(*) FROM marts.orders") == 410
    analyst.check_out()
    assert analyst.call("plan()") == {}

    db.execute("SELECT managed.invalidate('dev'); SELECT managed.janitor(ignore_ttl => true)")
    assert db.value("SELECT count(*) FROM managed.snapshots") == 20
    analyst.trade()
    analyst.refresh()
    analyst.assert_correct(before)


def test_mistakes_stop_before_prod(analyst):
    db, before = analyst.db, analyst.queries()
    assert "models/marts/funnel.sql" in analyst.edit("marts/funnel", "target_lag", "target_lags", check=False)
    analyst.check_out()

    analyst.edit("staging/orders", "lower(status) AS status", "lower(status) AS state")
    assert re.search(r'model "marts\.\w+".*status', str(db.error("SELECT managed.plan('dev')")))
    analyst.check_out()

    (analyst.directory / "models/intermediate/sessions.sql").unlink()
    analyst.load()
    assert re.search("intermediate.sessions.*marts.funnel|marts.funnel.*intermediate.sessions",
                     str(db.error("SELECT managed.apply()")), re.DOTALL)
    analyst.check_out()

    analyst.edit("marts/orders", "order_payments AS p USING (order_id)", "order_payments AS p ON p.order_id < 3")
    assert "unique_values" in str(db.error("SELECT managed.apply()"))
    analyst.check_out()

    assert analyst.call("plan()") == {} and db.value("SELECT count(*) FROM managed.deployments") == 1
    analyst.assert_correct(before)


def test_a_source_breaks_and_comes_back(analyst):
    db = analyst.db
    analyst.edit("marts/unpaid_orders", "'5 minutes'", "'500 ms'")
    assert analyst.call("apply()") == {"marts.unpaid_orders": ("metadata", "alter")}
    unpaid = db.bag("TABLE marts.unpaid_orders")

    analyst.loader.execute("ALTER TABLE raw.payments RENAME amount_cents TO cents")
    db.wait_until("SELECT state = 'failing' FROM managed.status WHERE model = 'marts.unpaid_orders'")
    problems = " ".join(db.column("SELECT detail FROM managed.health() WHERE name = 'failures'"))
    assert "staging.payments" in problems and "amount_cents" in problems
    assert analyst.states()["marts.funnel"] == "active" and db.bag("TABLE marts.unpaid_orders") == unpaid

    analyst.loader.execute("DELETE FROM raw.payments WHERE order_id = 1")
    analyst.edit("staging/payments", "amount_cents", "cents")
    assert analyst.call("apply()")["staging.payments"] == ("breaking", "build")
    assert set(analyst.states().values()) == {"active"}

    # The loader swaps in a new table, as loaders do.
    analyst.loader.execute(f"""
        CREATE TABLE raw.fresh AS SELECT * FROM raw.payments WHERE order_id <> 5;
        GRANT SELECT, TRIGGER ON raw.fresh TO {db.user};
        DROP TABLE raw.payments; ALTER TABLE raw.fresh RENAME TO payments""")
    db.wait_until("SELECT count(*) = 2 FROM marts.unpaid_orders WHERE order_id IN (1, 5)")
    analyst.refresh()
    analyst.assert_correct()


def test_the_same_project_goes_to_snowflake(db, tmp_path):
    with StandIn(Keys(temporary_directory())) as account:
        target = Target(db, account)
        db.execute("DROP SCHEMA raw CASCADE")
        analyst = Analyst(db, tmp_path)
        for table in db.column("SELECT upper(tablename) FROM pg_tables WHERE schemaname = 'raw'"):
            account.catalog.add_table(f"ANALYTICS.RAW.{table}")
        account.catalog.roles.add("SHOP_READER")
        target.run("apply")
        target.assert_settled()
        assert len(target.running()) == 16 and account.violations == []
    assert not any("unchecked" in notice for notice in db.notices)

    analyst.call("apply()")
    snowflake = Imitation(db)
    for name in analyst.queries():
        translation = db.value("SELECT managed.snowflake_ddl(%s)", name).split("\nAS ", 1)[1]
        assert comparable(snowflake.run(translation)) == comparable(db.execute(f"TABLE {name}")), name
