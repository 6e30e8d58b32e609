"""A database of each earlier release goes on under this one: through an update, or a dump."""
import shutil
from collections import Counter

import pytest

from harness import ROOT, Cluster, Installation, wait_until
from harness.installation import temporary_directory
from harness.releases import RELEASES, install_release, restart_with
from harness.worker import problems
from standin import Keys, StandIn
from standin.target import Target

UPDATE = "ALTER EXTENSION managed_models UPDATE"
CATALOG = (ROOT / "test/install/catalog.sql").read_text()

# One for each rule, a child, and some that one release refreshes in full and another may not.
MODELS = {
    "sales.joined": "SELECT t.id, t.v, u.name FROM public.t JOIN public.u USING (k)",
    "sales.totals": "SELECT k, count(*) AS n, sum(v) AS total, avg(v) AS mean FROM public.t GROUP BY k",
    "sales.large": "SELECT k, total FROM sales.totals WHERE total > 100",
    "sales.ranked": "SELECT id, rank() OVER (PARTITION BY k ORDER BY v) FROM public.t",
    "sales.halves": "SELECT k, sum(v / 2.0::float8) FROM public.t GROUP BY k",
}
ONCE_FULL = {
    "sales.recent": "SELECT k, count(*) FROM public.t WHERE day > current_date - 30 GROUP BY k",
    "sales.best": "SELECT id, v FROM public.t ORDER BY v DESC, id LIMIT 3",
}
EARLIER_LARGE = "SELECT k, total FROM sales.totals WHERE total > 150"
KEPT = [
    "SELECT name, kind, query, physical_properties, role, audits, settings FROM managed.models",
    "SELECT model, environment, kind, version, state, target_lag, physical_table::text FROM managed.status",
    "SELECT environment, models, deployment, created_at, target FROM managed.environments",
    "SELECT model, version, preview, environments, created_at, target FROM managed.snapshots",
    "SELECT id, environment, operation, deployed_by, deployed_at, plan_id FROM managed.deployments",
    "SELECT model, version, action, data_timestamp, rows_inserted FROM managed.refresh_history",
    "SELECT model, audit, offending_rows, audited_at FROM managed.audit_results",
    "SELECT data_timestamp, weight, data FROM managed.changes('sales.totals', '{since}')",
    "SELECT * FROM managed.at(NULL::sales.totals, '{since}')",
]


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return install_release(request.param)


@pytest.fixture
def old(release):
    with Cluster(release) as cluster:
        yield cluster


def populate(db, lag="1 hour"):
    """What an ordinary role has after a while.  Returns an instant in the retained past."""
    db.execute(f"""CREATE ROLE analyst LOGIN IN ROLE managed_models_user;
        CREATE TABLE t (id int PRIMARY KEY, k int, v int, day date DEFAULT current_date);
        CREATE TABLE u (k int PRIMARY KEY, name text);
        INSERT INTO t SELECT i, i % 9, i FROM generate_series(1, 60) i;
        INSERT INTO u SELECT i, 'name ' || i FROM generate_series(0, 8) i;
        GRANT SELECT, TRIGGER ON t, u TO analyst; GRANT CREATE ON DATABASE {db.name} TO analyst""")
    with db.connect("analyst") as analyst:
        for name, query in {**MODELS, "sales.large": EARLIER_LARGE, **ONCE_FULL, "sales.paused": "TABLE u"}.items():
            analyst.execute("SELECT managed.create_model(%s)", f"""
                MODEL (name {name}, kind MANAGED, audits (number_of_rows(threshold := 0)),
                       physical_properties (target_lag = '{lag}', data_retention_time_in_days = 1)); {query}""")
        analyst.execute("SELECT managed.create_model('MODEL (name sales.top, kind VIEW); TABLE sales.large')")
        analyst.apply()
        analyst.define("sales.large", MODELS["sales.large"], target_lag=lag)
        analyst.apply()
        analyst.apply("dev")
        analyst.execute("SELECT managed.suspend('sales.paused'), managed.suspend('sales.paused', 'dev')")
    since = db.value("SELECT clock_timestamp()")
    write(db)
    db.refresh("sales.totals")
    write(db)
    return since


def write(db):
    db.execute("UPDATE t SET v = v + 51 WHERE k < 4; DELETE FROM t WHERE id = (SELECT min(id) FROM t)")


def kept(db, since):
    facts = [db.bag(query.format(since=since)) for query in KEPT]
    assert all(facts)
    return facts


def assert_carries_on(db, since):
    """Each model may start over once, but reports no row as changed that has not."""
    past = db.bag(f"SELECT * FROM managed.at(NULL::sales.totals, '{since}')")
    assert db.rows("SELECT * FROM managed.plan()") == []
    with db.connect() as reader:
        reader.execute("BEGIN")
        db.execute("SET lock_timeout = '5s'")
        for name, query in {**MODELS, **ONCE_FULL}.items():
            before = reader.bag(f"TABLE {name}")
            result = db.assert_refresh(name, query, ("INCREMENTAL", "REINITIALIZE", "FULL"))
            assert result["rows_deleted"] == (before - reader.bag(f"TABLE {name}")).total(), name
    write(db)
    for name, query in {**MODELS, **ONCE_FULL}.items():
        mode = db.value("SELECT refresh_mode FROM managed.status WHERE model = %s", name)
        db.assert_refresh(name, query, "INCREMENTAL" if name in MODELS else mode)
    assert db.bag(f"SELECT * FROM managed.at(NULL::sales.totals, '{since}')") == past
    db.execute("SELECT managed.rollback()")
    db.assert_equal("sales.top", EARLIER_LARGE)
    write(db)
    db.assert_refresh("sales.large", EARLIER_LARGE)


def test_an_updated_catalog_equals_a_fresh_one(old, installation):
    old.create_database("updated").close()
    restart_with(old, installation)
    with old.connect("updated") as updated, old.create_database() as fresh:
        before = Counter(updated.column(CATALOG))
        updated.execute(UPDATE)
        after, wanted = Counter(updated.column(CATALOG)), Counter(fresh.column(CATALOG))
    assert before != wanted
    assert (list(after - wanted), list(wanted - after)) == ([], [])


def test_an_update_loses_nothing(old, installation):
    with old.create_database("updated") as db:
        since = populate(db)
        facts = kept(db, since)
        db.execute("CREATE VIEW mine AS SELECT model, state FROM managed.status UNION ALL "
                   "SELECT model, action FROM managed.plan()")
        mine = db.bag("TABLE mine")
    restart_with(old, installation)
    with old.connect("updated") as db:
        db.execute(UPDATE)
        assert kept(db, since) == facts
        assert db.bag("TABLE mine") == mine
        assert_carries_on(db, since)


def test_a_view_on_a_function_that_gained_arguments_survives_a_dump_too(old, installation):
    with old.create_database("updated") as db:
        db.execute("CREATE VIEW pending AS SELECT model FROM managed.plan(); "
                   "SELECT managed.create_model('sales.one', 'SELECT 1 AS one', '1 hour')")
    restart_with(old, installation)
    with old.connect("updated") as db, old.create_database(extension=False) as restored:
        db.execute(UPDATE)
        old.run("psql", "-X", "--set=ON_ERROR_STOP=1", input=old.run("pg_dump", database="updated").stdout,
                database=restored.name)
        for copy in (db, restored):
            assert copy.column("TABLE pending") == copy.column("SELECT model FROM managed.plan()") == ["sales.one"]


def test_an_update_takes_back_the_tables_that_were_granted(old, installation):
    with old.create_database("shared") as db:
        populate(db)
        db.execute("""CREATE ROLE reader LOGIN IN ROLE managed_models_user; CREATE SCHEMA mine AUTHORIZATION reader;
                      GRANT USAGE ON SCHEMA sales TO reader; GRANT SELECT ON sales.totals TO reader""")
        with db.connect("reader") as reader:
            reader.define("mine.copy", "TABLE sales.totals")
            reader.execute("SELECT managed.create_model('MODEL (name mine.shown, kind VIEW); TABLE sales.totals')")
            reader.apply()
    restart_with(old, installation)
    with old.connect("shared") as db, db.connect("reader") as reader:
        db.execute(UPDATE)
        table = db.value("SELECT physical_table FROM managed.status WHERE model = 'sales.totals'")
        assert reader.error(f"SELECT FROM {table}").sqlstate == "42501"
        reader.assert_equal("mine.shown", "TABLE sales.totals")
        reader.assert_refresh("mine.copy", "TABLE sales.totals", "REINITIALIZE")
        assert "CREATE VIEW managed_data.lens_" in old.run("pg_dump", database="shared").stdout
        db.execute("ALTER ROLE analyst RENAME TO renamed")
        db.assert_refresh("sales.joined", MODELS["sales.joined"], "REINITIALIZE")


def test_a_dump_restores(old, new_cluster):
    with old.create_database("dumped") as db:
        since = populate(db)
        facts = kept(db, since)
    new = new_cluster()
    with new.create_database(extension=False) as db:
        db.execute("CREATE ROLE managed_models_user; CREATE ROLE analyst LOGIN IN ROLE managed_models_user")
        new.run("psql", "-X", "--set=ON_ERROR_STOP=1", input=old.run("pg_dump", database="dumped").stdout,
                database=db.name)
        assert kept(db, since) == facts
        assert_carries_on(db, since)


def test_before_the_update_writers_are_captured_and_the_rest_names_the_command(old, installation):
    with old.create_database("waiting") as db:
        populate(db, lag="100 ms")
        rows = db.bag("TABLE sales.totals")
    restart_with(old, installation, shared_preload_libraries="managed_models")
    with old.connect("waiting") as db:
        logged = db.value("SELECT sum(row_count) FROM managed_internal.batches")
        db.execute("INSERT INTO t VALUES (1000, 1, 1000)")
        assert db.value("SELECT sum(row_count) FROM managed_internal.batches") == logged + 1
        for call in ("plan()", "apply()", "promote('dev')", "rollback()", "invalidate('dev')", "janitor()",
                     "refresh('sales.totals')", "verify('sales.totals')", "explain('sales.totals')",
                     "suspend('sales.totals')", "resume('sales.totals')", "audit('sales.totals')", "lineage()",
                     "changes('sales.totals', now())", "at(NULL::sales.totals, now())", "drop_model('sales.top')",
                     "create_model('sales.new', 'TABLE t', '1 hour')", "export_model('sales.top')",
                     "create_model('MODEL (name sales.new, kind VIEW); TABLE t')", "snowflake_ddl('sales.top')"):
            error = db.error(f"SELECT managed.{call}")
            assert error.sqlstate == "55000" and UPDATE in str(error), call
        assert UPDATE in str(db.error("UPDATE managed.models SET description = 'edited'"))
        assert UPDATE in problems(db)["version"]
        assert db.bag("TABLE sales.totals") == rows

        db.execute(UPDATE)
        wait_until(lambda: not any(db.difference(*model) for model in MODELS.items()), "the worker to catch up")
        assert "version" not in problems(db)


def test_an_extension_that_awaits_its_update_can_be_dropped(old, installation):
    with old.create_database("waiting") as db:
        populate(db)
    restart_with(old, installation)
    with old.connect("waiting") as db:
        db.execute("DROP EXTENSION managed_models CASCADE")
        assert db.value("SELECT count(*) FROM pg_trigger WHERE tgrelid = 't'::regclass") == 0


def test_an_update_before_the_restart_is_refused(release, installation):
    library = Installation.from_source(ROOT / ".build" / f"release-{min(RELEASES)}")
    for script in (installation.staged("sharedir") / "extension").glob("managed_models--*--*.sql"):
        shutil.copy(script, library.staged("sharedir") / "extension")
    version = script.stem.split("--")[-1]
    with Cluster(library, preload=True) as cluster, cluster.create_database() as db:
        error = db.error(f"{UPDATE} TO '{version}'")
    assert error.sqlstate == "55000" and "Restart the server" in error.diag.message_hint


def test_queued_statements_are_sent_afterwards(old, installation):
    with StandIn(Keys(temporary_directory())) as account:
        with old.create_database("queued") as db:
            target = Target(db, account)
            target.define()
            target.deploy("sales.report", "TABLE sales.totals", kind="FULL")
            target.define("sales.child", "TABLE sales.totals", lag="1 hour")
            target.call("apply")
            target.call("refresh", "sales.report")
            queued = db.column("SELECT statement FROM managed.push_log")
            assert "pending" in target.states()
        restart_with(old, installation)
        with old.connect("queued") as target.db:
            target.db.execute(UPDATE)
            target.push()
            assert queued == target.changes() and set(target.states()) == {"succeeded"}
            target.assert_settled()


def test_only_what_was_sent_wrongly_is_built_again(old, installation):
    native = ", dialect snowflake"
    right = {
        "sales.totals": {},
        "sales.large": dict(query="SELECT * FROM sales.totals WHERE total > 9", kind="VIEW"),
        "sales.top": dict(query="SELECT max(total) / 2 AS top FROM sales.large",
                          header=", column_descriptions (top = 'Half')"),
        "sales.local": dict(query="SELECT id FROM here"),
        "sales.written": dict(query='SELECT raw.there.x, "y" FROM raw.there JOIN sales.large ON true, raw.declared'),
        "sales.native": dict(query="SELECT v:a AS a FROM IDENTIFIER('raw.there'), lake.app.t", header=native),
        "sales.bare": dict(query="SELECT * FROM landed", kind="FULL"),
        "sales.granted": dict(header=", grants ('select' = ['analyst'])")}
    wrong = {
        "sales.swapped": dict(query="SELECT b, a FROM raw.there", header=f"{native}, columns (a int, b int)"),
        "sales.counted": dict(query="SELECT count(doc) AS n FROM here")}
    with StandIn(Keys(temporary_directory())) as account:
        for name in ("PUBLIC.HERE", "RAW.THERE", "RAW.DECLARED", "LANDING.LANDED"):
            account.catalog.add_table(f"ANALYTICS.{name}")
        account.catalog.add_table("LAKE.APP.T")
        with old.create_database("deployed") as db:
            target = Target(db, account, schema="LANDING")
            db.execute("CREATE TABLE here (id int, doc jsonb)")
            target.define("raw.declared", "", kind="EXTERNAL", header=", columns (z int)")
            for name, definition in {**right, **wrong}.items():
                target.define(name, **definition)
            target.run("apply")
        restart_with(old, installation)
        with old.connect("deployed") as target.db:
            target.db.execute(UPDATE)
            assert target.plan() == {**dict.fromkeys(wrong, ("breaking", "build")),
                                     "sales.granted": ("metadata", "reuse")}
            assert sum("TABLE" in statement and "CREATE" in statement for statement in target.run("apply")) == 2
            assert target.view("SALES.GRANTED").grants == {"ANALYST"}
            target.assert_settled()


def test_the_example_of_the_readme_runs_after_an_update(old, installation):
    old.create_database("updated").close()
    restart_with(old, installation, shared_preload_libraries="managed_models")
    example = (ROOT / "README.md").read_text().split("```sql\n")[1].split("```")[0]
    assert "CREATE EXTENSION managed_models" in example
    old.run("psql", "-X", "--set=ON_ERROR_STOP=1", database="updated",
            input=example.replace("CREATE EXTENSION managed_models", UPDATE))
    with old.connect("updated") as db:
        db.wait_until("SELECT revenue = 24.90 FROM sales.by_customer")
