"""The real SQLMesh drives the extension, as an ordinary role."""
import os
import subprocess

import pytest

from harness import ROOT
from harness.clients import QUIET, CommandLine, clients_repository, manual_commands, manual_files, program, write_files

PAID = "SELECT id, customer_id, amount FROM raw.orders WHERE amount > 0"
TOTALS = "SELECT customer_id, sum(amount) AS total FROM shop.paid GROUP BY customer_id"
NAMED = "SELECT n.name, t.total FROM shop.totals AS t JOIN shop.names AS n ON n.id = t.customer_id"
REPORT = "SELECT sum(total) AS total FROM shop.named"


def model(name, query, kind="MANAGED", header=""):
    lag = "physical_properties (target_lag = '1 hour', refresh_mode = incremental)," * (kind == "MANAGED")
    return {f"models/{name}.sql": f"MODEL (name shop.{name}, kind {kind}, {lag} {header});\n{query}"}


def pip(*arguments):
    """It builds with what the virtual environment has, and so fetches nothing."""
    subprocess.run([program("pip"), *map(str, arguments), "--quiet", "--no-build-isolation", "--no-index"], cwd=ROOT,
                   check=True, env={**os.environ, **QUIET})


@pytest.fixture(scope="module")
def command_line(tmp_path_factory):
    [install] = manual_commands("SQLMesh", "pip")
    pip(*install, "--force-reinstall")
    with CommandLine("sqlmesh", tmp_path_factory.mktemp("home"), "sqlmesh.core.context", "pandas") as sqlmesh:
        yield sqlmesh


class Project:
    def __init__(self, command_line, directory, db, member=True):
        self.command_line, self.directory, self.db = command_line, directory, db
        self.role = db.create_role(member=member)
        db.execute(f"""GRANT CREATE ON DATABASE {db.name} TO {self.role}; SET ROLE {self.role}; CREATE SCHEMA raw;
            CREATE TABLE raw.orders (id int PRIMARY KEY, customer_id int, amount numeric);
            INSERT INTO raw.orders SELECT i, i % 3, i - 2 FROM generate_series(1, 200) i; RESET ROLE""")
        write_files(directory, {**manual_files("SQLMesh"), "config.yaml": f"""
            model_defaults: {{dialect: postgres, start: 2024-01-01}}
            gateways: {{local: {{connection: {{type: postgres, host: {db.cluster.host}, port: {db.cluster.port},
                                               user: {self.role}, password: "", database: {db.name}}}}}}}"""})

    def run(self, *arguments, **options):
        return self.command_line.run(self.directory, *arguments, **options)

    def plan(self, files, *arguments, fails=False):
        write_files(self.directory, files)
        return self.run("plan", *arguments, "--auto-apply", "--no-prompts", fails=fails)

    def table(self, view):
        """What a view of SQLMesh's shows."""
        return self.db.value("SELECT view_table_usage.table_schema || '.' || table_name "
                             "FROM information_schema.view_table_usage WHERE view_schema || '.' || view_name = %s",
                             view)

    def states(self):
        return dict(self.db.rows("SELECT model, state FROM managed.status"))

    def builds(self):
        return self.db.rows("SELECT model, started_at FROM managed.refresh_history "
                            "WHERE action NOT IN ('INCREMENTAL', 'NO_DATA')")

    def write(self):
        self.db.execute("UPDATE raw.orders SET amount = amount + 1 WHERE id = 100")

    def assert_follows(self, view, query):
        self.write()
        assert self.db.refresh(self.table(view))["action"] == "INCREMENTAL"
        self.db.assert_equal(view, query)


@pytest.fixture
def project(command_line, tmp_path, live_db):
    return Project(command_line, tmp_path, live_db)


def test_the_example_of_the_manual(project):
    for arguments in manual_commands("SQLMesh", "sqlmesh"):
        project.run(*arguments)
    project.assert_follows("shop.revenue", "SELECT customer_id, sum(amount) FROM raw.orders GROUP BY 1")
    assert project.db.value("SELECT count(*) FROM pg_indexes WHERE indexdef ~ 'UNIQUE.*managed_data.*customer_id'")


def test_the_lifecycle(project):
    db, reader = project.db, project.db.create_role(member=False)
    header = (f"grain customer_id, grants ('select' = ['{reader}']), grants_target_layer 'all', "
              "description 'Each one''s 100%', audits (forall(criteria := (total > 0)))")

    def totals(query):
        return model("totals", query, header=header)

    # Parents and children of other kinds.
    project.plan({"models/revenue.sql": None, "names.csv": "id,name\n0,zero\n1,one\n2,two\n",
                  **model("names", "", "SEED (path '../names.csv')"), **model("paid", PAID, "VIEW"), **totals(TOTALS),
                  **model("named", NAMED), **model("report", REPORT, "FULL"),
                  **model("day", "SELECT @execution_ds AS d")}, "--execution-time", "2024-01-03")
    assert db.value("TABLE shop.day") == "2024-01-03"
    first, first_named, day = map(project.table, ("shop.totals", "shop.named", "shop.day"))
    for name in (first, "shop.totals"):
        assert db.value("SELECT has_table_privilege(%s, %s, 'SELECT')", reader, name)

    # A run builds nothing, and the FULL child sees current rows.
    builds = project.builds()
    project.write()
    assert "shop.paid" in project.run("run")
    db.assert_equal("shop.report", "SELECT sum(amount) FROM shop.paid")
    project.plan({}, "--restate-model", "shop.*")
    project.assert_follows("shop.totals", TOTALS)
    assert project.builds() == builds

    # A table that fails its audit is not left refreshing.
    assert "forall" in project.plan(totals(TOTALS.replace("sum(", "-sum(")), "dev", fails=True)
    assert {name for name, state in project.states().items() if state == "active"} == {first, first_named, day}

    # Development, promotion and rollback.
    edited = TOTALS.replace("sum(", "2 * sum(")
    project.plan(totals(edited), "dev")
    project.assert_follows("shop__dev.totals", edited)
    assert "PARTIAL MATCH" in project.run("table_diff", "prod:dev", "shop.totals")
    builds, second = project.builds(), project.table("shop__dev.totals")
    project.plan({})
    assert (project.table("shop.totals"), project.states()[first]) == (second, "suspended")
    project.write()
    project.plan(totals(TOTALS))
    db.assert_equal("shop.totals", TOTALS)
    db.assert_equal("shop.named", NAMED)
    assert (project.table("shop.totals"), project.builds()) == (first, builds)
    project.run("invalidate", "dev")
    assert (project.states()[first], project.states()[second]) == ("active", "suspended")

    # After a non-breaking change, the child keeps its name but must outlive its old parent.
    wider = TOTALS.replace(" FROM", ", count(*) AS n FROM")
    project.plan(totals(wider))
    project.plan(totals(TOTALS))
    project.assert_follows("shop.named", NAMED)
    assert first in db.value("SELECT depends_on FROM managed.models WHERE name = %s", first_named)
    project.plan(totals(wider))
    project.run("janitor", "--ignore-ttl", input="y\n")
    assert project.states() == {project.table("shop.totals"): "active", first_named: "active", day: "active"}
    project.assert_follows("shop.named", NAMED)

    # A forward-only change is a plain table until it reaches prod.
    forward = wider.replace("sum(", "3 * sum(")
    project.plan(totals(forward), "preview", "--forward-only", "--enable-preview")
    assert db.value("SELECT relkind FROM pg_class WHERE oid = %s::regclass",
                    project.table("shop__preview.totals")) == "r"
    db.assert_equal("shop.totals", wider)
    project.plan({})
    project.assert_follows("shop.totals", forward)
    project.assert_follows("shop.named", NAMED)

    project.run("destroy", input="y\n")
    assert db.rows("SELECT name FROM managed.models UNION ALL SELECT model FROM managed.snapshots UNION ALL "
                   "SELECT tgname FROM pg_trigger WHERE tgrelid = 'raw.orders'::regclass") == []


def test_what_is_missing_is_named_with_its_fix(command_line, tmp_path, db):
    project = Project(command_line, tmp_path, db, member=False)
    db.execute("DROP EXTENSION managed_models")
    assert "CREATE EXTENSION managed_models" in project.plan({}, fails=True)
    db.execute("CREATE EXTENSION managed_models")
    assert f"GRANT managed_models_user TO {project.role}" in project.plan({}, fails=True)
    db.execute(f"GRANT managed_models_user TO {project.role}")
    output = project.plan({"models/bare.sql": "MODEL (name shop.bare, kind MANAGED); SELECT * FROM shop.revenue"},
                          fails=True)
    assert "shared_preload_libraries" in output and "physical_properties (target_lag = " in output


def test_it_installs_from_a_wheel_and_from_git_and_refuses_an_unknown_sqlmesh(tmp_path):
    url = clients_repository(tmp_path / "origin")
    files = set((tmp_path / "origin").rglob("*"))
    pip("wheel", tmp_path / "origin" / "src" / "clients", "--wheel-dir", tmp_path)
    assert set((tmp_path / "origin").rglob("*")) == files
    origins = {"wheel": next(tmp_path.glob("*.whl")), "git": f"git+{url}#subdirectory=src/clients"}
    for name, origin in origins.items():
        pip("install", origin, "--target", tmp_path / name)
        assert (tmp_path / name / "managed_models.pth").exists()
        assert (tmp_path / name / "managed_models" / "py.typed").exists()
        write_files(tmp_path / name, {"sqlmesh-9.0.0.dist-info/METADATA": "Name: sqlmesh\nVersion: 9.0.0\n"})
        result = subprocess.run([program("python"), "-S", "-c", "import managed_models.sqlmesh"], cwd=tmp_path / name,
                                capture_output=True, text=True)
        assert "does not support SQLMesh 9.0.0. Run: pip install" in result.stderr


def test_the_native_loader_points_here(db):
    for file in ("MODEL (name a, kind SEED (path 'a.csv'));", "MODEL (name a); SELECT @macro"):
        assert "docs/clients.md" in db.error("SELECT managed.create_model(%s)", file).diag.message_hint
