"""The real dbt drives the extension, as an ordinary role and in four threads."""
import pytest

from harness import ROOT
from harness.clients import CommandLine, clients_repository, manual_commands, manual_files, write_files

PAID = "SELECT id, customer_id, amount FROM raw.orders WHERE amount > 0 AND '100%\\''' <> ''"
SUMS = "SELECT customer_id, sum(amount) AS total, count(*) AS n FROM {{ ref('paid') }} GROUP BY customer_id"
BEST = "SELECT customer_id, total FROM {{ ref('sums') }} WHERE total > 0"
MODELS = {"paid": ("view", PAID), "copied": ("table", "SELECT * FROM raw.orders"),
          "sums": ("dynamic_table", SUMS), "best": ("dynamic_table", BEST),
          "passed": ("ephemeral", "SELECT * FROM {{ ref('best') }}"),
          "top": ("dynamic_table", "SELECT max(total) AS top FROM {{ ref('passed') }}"),
          "counted": ("dynamic_table", "SELECT count(*) AS n FROM {{ ref('copied') }}"),
          "shown": ("view", "SELECT customer_id, n FROM {{ ref('sums') }}"),
          "rich": ("view", "SELECT total FROM {{ ref('sums') }}")}


@pytest.fixture(scope="module")
def command_line(tmp_path_factory):
    with CommandLine("dbt", tmp_path_factory.mktemp("home"), "dbt.cli.main", "dbt.task.build", "agate",
                     "dbt.adapters.postgres") as dbt:
        yield dbt


class Project:
    def __init__(self, command_line, parent, db):
        self.command_line, self.directory, self.db = command_line, parent / "shop", db
        self.role, self.reader = db.create_role(), db.create_role(member=False)
        self.models = {}
        (parent / "managed_models").symlink_to(ROOT)
        db.execute(f"""GRANT CREATE ON DATABASE {db.name} TO {self.role}; SET ROLE {self.role}; CREATE SCHEMA raw;
            CREATE TABLE raw.orders (id int PRIMARY KEY, customer_id int, amount numeric);
            INSERT INTO raw.orders SELECT i, i % 3, i - 2 FROM generate_series(1, 200) i; RESET ROLE""")
        write_files(self.directory, {
            **manual_files("dbt"),
            "dbt_project.yml": f"""{{name: shop, profile: shop, models: {{shop: {{
                +persist_docs: {{relation: true, columns: true}}, +grants: {{select: [{self.reader}]}}}}}}}}""",
            "profiles.yml": f"""shop: {{target: dev, outputs: {{dev: {{type: postgres, host: {db.cluster.host},
                port: {db.cluster.port}, user: {self.role}, password: "", dbname: {db.name}, schema: shop,
                threads: 4}}}}}}"""})

    def dbt(self, *arguments, fails=False):
        return self.command_line.run(self.directory, *arguments, fails=fails)

    def run(self, *arguments, fails=False, **models):
        self.models.update(models)
        write_files(self.directory, {
            f"models/{name}.sql": model and f"{{{{ config(materialized='{model[0]}', target_lag='1 hour', "
                                            f"refresh_mode='INCREMENTAL') }}}}\n{model[1]}"
            for name, model in models.items()})
        self.db.execute("UPDATE raw.orders SET amount = amount + 1 WHERE id = 100")
        self.started = self.db.value("SELECT clock_timestamp()")
        return self.dbt("run", *arguments, fails=fails)

    def rebuilt(self):
        """The models whose whole query the last run has run."""
        return set(self.db.column("SELECT split_part(model, '.', 2) FROM managed.refresh_history "
                                  "WHERE started_at > %s AND action NOT IN ('INCREMENTAL', 'NO_DATA')", self.started))

    def assert_current(self, *names):
        for name in names or self.models:
            kind, query = self.models[name]
            query = query.replace("{{ ref('passed", "{{ ref('best").replace("{{ ref('", "shop.").replace("') }}", "")
            if kind != "ephemeral":
                self.db.assert_equal(f"shop.{name}", query)
                assert self.db.value("SELECT has_table_privilege(%s, %s, 'SELECT')", self.reader, f"shop.{name}")

    def managed(self):
        return set(self.db.column("SELECT split_part(model, '.', 2) FROM managed.status"))


def test_the_lifecycle(command_line, tmp_path, live_db):
    project, db = Project(command_line, tmp_path, live_db), live_db
    for arguments in manual_commands("dbt", "dbt"):
        project.dbt(*arguments)
    assert db.value("SELECT count(*) FROM pg_indexes WHERE indexdef ~ 'UNIQUE.*managed_data.*customer_id'") == 1

    write_files(project.directory, {"models/schema.yml": """models: [{name: sums, description: Each one's,
        columns: [{name: customer_id, description: Who, data_tests: [unique]}]}]"""})
    project.run(**MODELS)
    project.assert_current()
    assert db.rows("SELECT obj_description('shop.sums'::regclass), col_description('shop.sums'::regclass, 1)") == [
        ("Each one's", "Who")]

    # Only the child of a table has anything to start over for.
    deployments = db.rows("TABLE managed.deployments")
    counted = "SELECT tableoid, xmin::text, ctid::text FROM " + db.value(
        "SELECT physical_table::text FROM managed.status WHERE model = 'shop.counted'")
    stored = db.rows(counted)
    project.run()
    project.assert_current()
    assert (project.rebuilt(), db.rows("TABLE managed.deployments")) == ({"counted"}, deployments)
    assert db.rows(counted) == stored
    db.execute("DELETE FROM shop.copied WHERE id = 1")
    db.assert_refresh("shop.counted", "SELECT count(*) FROM shop.copied")
    assert "PASS=" in project.dbt("test")
    project.run("--full-refresh", "--select", "sums")
    assert "sums" in project.rebuilt()

    # An edit that moves the columns, and a bad one, with the children left out of the run.
    moved = SUMS.replace("SELECT ", "SELECT 1 AS one, ").replace("sum(", "2 * sum(")
    project.run("--select", "sums", sums=("dynamic_table", moved))
    project.assert_current("sums", "best", "top", "shown", "rich")
    assert '"absent" does not exist' in project.run("--select", "sums", fails=True,
                                                    sums=("dynamic_table", SUMS.replace("amount", "absent")))
    assert db.value("SELECT count(*) FROM shop.top, shop.rich") == 3

    # A column is renamed, in the parent first.
    output = project.run("--select", "sums", "rich", sums=("dynamic_table", SUMS.replace("AS total", "AS spent")),
                         best=("dynamic_table", BEST.replace("total F", "spent AS total F").replace("E total", "E n")),
                         rich=("view", "SELECT spent FROM {{ ref('sums') }}"))
    assert all(f"shop.{name} no longer fits" in output for name in ("best", "top", "rich"))
    assert db.error("TABLE shop.top").sqlstate == "55000"
    project.assert_current("sums", "shown", "rich")

    # To and from other materializations.
    project.run(sums=("table", project.models["sums"][1]), paid=("dynamic_table", PAID),
                copied=("dynamic_table", "SELECT * FROM raw.orders"), totals=("view", "SELECT 1 AS one"))
    project.assert_current()
    assert project.managed() == {"paid", "copied", "best", "top", "counted"}
    project.run(sums=("dynamic_table", project.models["sums"][1]))
    project.run()
    project.assert_current()
    assert project.rebuilt() == set()

    db.deploy("shop.native", "SELECT 1 AS one")
    write_files(project.directory, {"models/counted.sql": None, "models/copied.sql": None})
    drop = ("run-operation", "managed_models.drop_removed_models")
    assert "Would drop shop.counted" in project.dbt(*drop, "--args", "{dry_run: true}")
    assert "counted" in project.managed()
    project.dbt(*drop)
    assert project.managed() == {"paid", "sums", "best", "top", "native"}


def test_what_is_missing_is_named_with_its_fix(command_line, tmp_path, db):
    project = Project(command_line, tmp_path, db)
    db.execute("DROP EXTENSION managed_models")
    write_files(project.directory, {"packages.yml": f"""packages: [
        {{git: "{clients_repository(tmp_path / 'origin')}", subdirectory: src/clients/dbt, revision: main}}]"""})
    project.dbt("deps")
    assert "CREATE EXTENSION managed_models" in project.dbt("run", fails=True)
    db.execute("CREATE EXTENSION managed_models")
    write_files(project.directory, {"models/bare.sql": "{{ config(materialized='dynamic_table') }} SELECT 1 AS one"})
    output = project.dbt("run", fails=True)
    assert "shared_preload_libraries" in output and "target_lag='5 minutes'" in output
