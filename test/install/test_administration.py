"""What an administrator does to a database goes on working once it has models."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wait_until
from harness.roles import DENIED, define, join, outcome

TOTAL = "SELECT sum(v) AS total FROM app.t"
OBJECTS = """SELECT pg_describe_object(classid, objid, 0) FROM pg_depend WHERE objid >= 16384
             UNION SELECT nspname FROM pg_namespace"""


def populate(db):
    app = join(db, "app")
    app.execute("CREATE TABLE app.t (v int); INSERT INTO app.t VALUES (1), (2)")
    app.define("app.total", TOTAL, target_lag="100 ms")
    define(app, "app.report", "TABLE app.total", "VIEW")
    app.apply()
    return app


def test_the_databases_owner_can_dump_it(db):
    app = populate(db)
    db.execute(f"ALTER DATABASE {db.name} OWNER TO {app.user}; REVOKE managed_models_user FROM {app.user}")
    dumps = [[line for line in db.cluster.run("pg_dump", f"--role={role}", database=db.name).stdout.splitlines()
              if "restrict " not in line] for role in (app.user, db.user)]
    assert dumps[0] == dumps[1]
    assert outcome(app, "TABLE managed_internal.batches") == DENIED


@pytest.mark.parametrize("steps", [[["--no-owner"]], [["--schema-only"], ["--data-only"]],
                                   [["--schema-only"], ["--data-only", "--disable-triggers"]]])
def test_a_restore_goes_on_by_itself(live_db, steps):
    role = populate(live_db).user
    with live_db.cluster.create_database(extension=False) as db:
        for options in steps:
            script = db.cluster.run("pg_dump", *options, database=live_db.name).stdout
            db.cluster.run("psql", "-X", "--set=ON_ERROR_STOP=1", input=script, database=db.name)
        db.execute(f"GRANT ALL ON app.t TO {role}; INSERT INTO app.t VALUES (4)")
        app = db.connect(role)
        wait_until(lambda: outcome(app, "TABLE app.report") is None and app.value("TABLE app.report") == 7, timeout=25)
        db.execute("SELECT managed.janitor()")
        table = db.value("SELECT physical_table FROM managed.status WHERE model = 'app.total'")
        assert outcome(db, f"INSERT INTO {table} VALUES (1)") == "42809"
    db.cluster.drop_database(db.name)


def test_a_renamed_role_keeps_its_models_and_its_old_name_has_none(db):
    app = populate(db)
    app.execute("SELECT managed.create_feed('totals', 'app.total')")
    db.execute(f"""ALTER ROLE {app.user} RENAME TO {app.user}_new;
                   CREATE ROLE {app.user} LOGIN IN ROLE managed_models_user""")
    namesake = db.connect(app.user)
    for call in "refresh('app.total')", "drop_model('app.total')", "read_feed('totals')":
        assert outcome(namesake, f"SELECT managed.{call}") == DENIED
    app.execute("INSERT INTO app.t VALUES (4); SELECT managed.read_feed('totals')")
    app.assert_refresh("app.total", TOTAL)
    assert app.rows("SELECT * FROM managed.plan()") == []

    namesake.define("other.one", "SELECT 1 AS n")
    assert dict(db.rows("SELECT name, role FROM managed.models")) == {
        "app.total": f"{app.user}_new", "app.report": f"{app.user}_new", "other.one": app.user}
    assert app.apply() == []
    app.execute("INSERT INTO app.t VALUES (8); SELECT managed.read_feed('totals')")
    app.assert_refresh("app.total", TOTAL)


def test_default_tablespace_is_used_only_with_the_right_to_it(new_cluster):
    with new_cluster(settings={"allow_in_place_tablespaces": "on"}).create_database(extension=False) as db:
        db.execute("CREATE TABLESPACE fast LOCATION ''")
        db.execute("SET default_tablespace = fast; CREATE EXTENSION managed_models")
        app = populate(db)
        placed = "SELECT count(*) FROM pg_class JOIN pg_tablespace t ON t.oid = reltablespace AND spcname = 'fast'"
        for number, tablespace in enumerate(["pg_global", "fast"]):
            app.execute(f"SET default_tablespace = {tablespace}")
            define(app, "app.total", f"{TOTAL} WHERE v > {number}")
            app.apply()
        assert db.value(placed) == 0
        db.execute(f"GRANT CREATE ON TABLESPACE fast TO {app.user}")
        app.deploy("app.total", TOTAL + " WHERE v > 5")
        assert db.value(placed) > 0


def test_two_databases_create_the_extension_at_once(new_cluster):
    cluster = new_cluster()
    with cluster.create_database(extension=False) as one, cluster.create_database(extension=False) as other:
        one.execute("BEGIN; CREATE EXTENSION managed_models")
        with ThreadPoolExecutor() as pool:
            second = pool.submit(other.execute, "CREATE EXTENSION managed_models")
            one.wait_until("SELECT count(*) > 0 FROM pg_locks WHERE NOT granted")
            one.execute("COMMIT")
            second.result()
        assert other.deploy("one", "SELECT 1 AS n") == "public.one"


def test_dropping_the_extension_leaves_only_what_users_made(db):
    db.execute("DROP EXTENSION managed_models; CREATE TABLE t (v int)")
    before = set(db.column(OBJECTS))
    db.execute("CREATE EXTENSION managed_models")
    for schema in "made", "used":
        define(db, f"{schema}.total", "SELECT count(DISTINCT v) FROM public.t")
    db.apply()
    db.apply("dev")
    db.execute("CREATE SEQUENCE used.mine; DROP EXTENSION managed_models CASCADE")
    assert set(db.column(OBJECTS)) ^ before == {"used", "sequence used.mine"}
