"""A function planted wherever PostgreSQL runs a user's code runs only as the model's role, whoever calls what."""
import base64
import io
import re
import tarfile

import psycopg
import pytest

from harness import wait_until
from harness.worker import FAST, scheduled

# Each place has a call with constant arguments, which runs as soon as its expression is folded.
PLANTED = """
    CREATE FUNCTION app.wire(place text) RETURNS boolean IMMUTABLE LANGUAGE plpgsql
        AS $$ BEGIN RAISE WARNING 'tripped % as %', place, current_user; RETURN true; END $$;
    CREATE DOMAIN app.size AS int CHECK (app.wire('domain') AND app.wire(left('domain' || VALUE, 6)));
    CREATE TYPE app.mood AS ENUM ('calm');
    CREATE TYPE app.moods AS (moods app.mood[]);
    CREATE FUNCTION app.mood_json(app.mood) RETURNS json LANGUAGE sql AS $$ SELECT to_json(app.wire('cast')) $$;
    CREATE CAST (app.mood AS json) WITH FUNCTION app.mood_json;
    CREATE FUNCTION app.same(int, int) RETURNS boolean IMMUTABLE LANGUAGE sql
        AS $$ SELECT app.wire('operator') AND $1 = $2 $$;
    CREATE OPERATOR app.=== (FUNCTION = app.same, LEFTARG = int, RIGHTARG = int);
    CREATE FUNCTION app.fire() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN PERFORM app.wire('trigger'); RETURN NULL; END $$;
    CREATE TABLE app.items (n int, mood app.mood DEFAULT 'calm');
    CREATE TABLE app.labels (size int PRIMARY KEY);
    INSERT INTO app.items SELECT 1 + i % 2 FROM generate_series(1, 600) i;
    INSERT INTO app.labels VALUES (10), (20)"""
PLACES = {"domain", "cast", "operator", "trigger", "index", "audit", "folded"}

KEPT = f"kind MANAGED, physical_properties (target_lag = '{FAST}', data_retention_time_in_days = 1"
COLUMNS = "n, n::app.size AS size, mood, ROW(ARRAY[mood])::app.moods AS nested, app.wire('folded') AS folded"
MODELS = {
    "app.lookup": f"""{KEPT})); SELECT l.size, s.items
        FROM (SELECT n, count(*) AS items FROM app.items GROUP BY n) s
        JOIN app.labels l ON l.size = ('{{10,20}}'::app.size[])[s.n]""",
    "app.rows": f"""{KEPT}, indexes = ('(n + app.wire(''index'')::int)')),
        audits (forall(criteria := (app.wire('audit')))));
        SELECT {COLUMNS} FROM app.items WHERE n OPERATOR(app.===) n""",
    "app.shown": f"kind VIEW); SELECT {COLUMNS}, '{{1}}'::app.size[] AS sizes FROM app.items",
}
READS = ["changes('app.rows', '{since}')", "at(NULL::app.rows, '{since}')", "table_diff('app.rows', 'dev')",
         "lineage()", "health()", "export_model('app.rows')", "janitor(dry_run => true)"]
ACTS = ["plan()", "refresh('app.lookup', force_full => true)", "refresh('app.rows')", "verify('app.rows')",
        "explain('app.lookup')", "audit('app.rows')", "table_diff('app.shown', 'dev')", "suspend('app.rows')",
        "resume('app.rows')", "snowflake_ddl()", "promote('dev')", "rollback()", "invalidate('dev')",
        "janitor(ignore_ttl => true)", "load_models('{archive}', prune => true)", "drop_model('app.rows')", "apply()"]


def define(session, suffix=""):
    for name, text in MODELS.items():
        session.execute("SELECT managed.create_model(%s)", f"MODEL (name {name}, {text} {suffix}")


def archive():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, text in MODELS.items():
            contents = f"MODEL (name {name}, {text}".encode()
            entry = tarfile.TarInfo(f"{name}.sql")
            entry.size = len(contents)
            tar.addfile(entry, io.BytesIO(contents))
    return base64.b64encode(packed.getvalue()).decode()


def trips(db, start):
    return set(re.findall(r"WARNING:  tripped (\w+) as (\w+)", db.cluster.log()[start:]))


def call(session, function):
    """The SQLSTATE, or None."""
    try:
        session.execute(f"SELECT * FROM managed.{function}")
    except psycopg.Error as error:
        return error.sqlstate


@pytest.fixture
def owner(live_db):
    role = live_db.create_role("owner")
    live_db.execute(f"CREATE SCHEMA app AUTHORIZATION {role}; GRANT USAGE ON SCHEMA app TO PUBLIC")
    session = live_db.connect(role)
    session.execute(PLANTED)
    return session


@pytest.mark.parametrize("who", ["owner", "superuser", "colleague", "reader"])
def test_planted_code_runs_only_as_the_models_role(live_db, owner, who):
    db, start = live_db, len(live_db.cluster.log())
    other = db.create_role("other")
    if who == "colleague":
        db.execute(f"GRANT {owner.user} TO {other}")

    def caller():
        return {"owner": owner, "superuser": db}.get(who) or db.connect(other)

    deployer = owner if who == "reader" else caller()
    define(owner)
    deployer.apply()
    define(owner, "OFFSET 0")
    deployer.apply("dev")
    table = owner.value("SELECT physical_table FROM managed.status WHERE (model, environment) = ('app.rows', 'prod')")
    owner.execute(f"""GRANT SELECT ON app.rows, app__dev.rows TO {other};
                      CREATE TRIGGER fire AFTER INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION app.fire()""")
    since = db.value("SELECT now()::text")
    owner.execute("INSERT INTO app.items VALUES (2)")
    wait_until(lambda: scheduled(db, "app.rows") and scheduled(db, "app.lookup"), "scheduled refreshes")

    for function in READS:
        assert call(caller(), function.format(since=since)) is None, function
    for function in ACTS:
        # Snowflake has no counterpart of these types.
        result = call(caller(), function.format(archive=archive()))
        assert result is None or who == "reader" or "snowflake" in function, function
    assert trips(db, start) == {(place, owner.user) for place in PLACES}


def test_a_cast_of_another_role_is_not_run_for_a_superusers_model(live_db, owner):
    db, start = live_db, len(live_db.cluster.log())
    db.execute("SELECT managed.create_model(%s)", f"MODEL (name app.moody, {KEPT})); SELECT mood FROM app.items")
    db.apply()
    db.apply("dev")
    db.execute(f"GRANT SELECT ON app.moody, app__dev.moody TO {owner.user}")
    since = db.value("SELECT now()::text")
    db.execute("INSERT INTO app.items VALUES (1)")
    db.refresh("app.moody")
    assert db.column("SELECT data FROM managed.changes('app.moody', %s)", since) == [{"mood": "calm"}]
    assert call(owner, "table_diff('app.moody', 'dev')") is None
    assert trips(db, start) == set()


def test_an_index_is_built_as_the_role_on_a_table_that_a_superuser_has_taken(live_db, owner):
    db, start = live_db, len(live_db.cluster.log())
    text = "MODEL (name app.m, kind FULL{}); SELECT n FROM app.items"
    owner.execute("SELECT managed.create_model(%s)", text.format(""))
    owner.apply()
    db.execute(f"ALTER TABLE {db.value('SELECT physical_table FROM managed.status')} OWNER TO CURRENT_USER")
    owner.execute("SELECT managed.create_model(%s)", text.format(", clustered_by (n + app.wire('index')::int)"))
    owner.apply()
    assert trips(db, start) == {("index", owner.user)}


def test_after_a_restore_and_in_a_migration_planted_code_runs_as_the_role(live_db, owner):
    define(owner)
    owner.apply()
    dump = live_db.cluster.run("pg_dump", "--no-owner", database=live_db.name).stdout
    loading, last = dump.split("REFRESH MATERIALIZED VIEW")
    with live_db.cluster.create_database(extension=False) as db:
        # Up to its last statement the restore itself evaluates indexes and literals, as whoever runs it.
        db.cluster.run("psql", "-X", "--set=ON_ERROR_STOP=1", input=loading, database=db.name)
        db.execute(f"GRANT ALL ON ALL TABLES IN SCHEMA app TO {owner.user}")
        start = len(db.cluster.log())
        db.execute(f"REFRESH MATERIALIZED VIEW {last.split(';')[0]}; SELECT managed.apply()")
        db.execute("ALTER TABLE app.items ALTER n TYPE smallint")
        for model in MODELS:
            db.execute("SELECT managed.refresh(%s)", model)
        db.execute("SELECT managed.janitor()")
        assert {role for _, role in trips(db, start)} == {owner.user}
    db.cluster.drop_database(db.name)


def test_a_view_model_runs_as_its_reader_and_cannot_get_further(live_db, owner):
    """As in a plain view, its functions have the child's current_user.  The worker's session gives them nothing."""
    db, child = live_db, live_db.connect(live_db.create_role("child"))
    owner.execute("""CREATE FUNCTION app.attempt() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
                         PERFORM set_config('session_authorization', session_user, false); RETURN 'escaped';
                     EXCEPTION WHEN insufficient_privilege THEN RETURN current_user; END $$""")
    text = f"MODEL (name app.v, kind VIEW, grants ('select' = ['{child.user}'])); SELECT app.attempt()"
    owner.execute("SELECT managed.create_model(%s)", text)
    owner.apply()
    db.execute(f"CREATE SCHEMA child AUTHORIZATION {child.user}")
    child.deploy("child.m", "TABLE app.v", target_lag=FAST, refresh_mode="AUTO")
    wait_until(lambda: scheduled(db, "child.m"), "a scheduled refresh")
    assert child.value("TABLE child.m") == child.user
    owner.execute("SELECT managed.create_model(%s)", text + ", 1 AS n")
    assert call(owner, "apply()") == "42501"


def test_adopted_audited_frozen_and_fed_models_run_it_as_the_role_too(live_db, owner):
    db, start = live_db, len(live_db.cluster.log())
    owner.execute(f"""CREATE MATERIALIZED VIEW app.old AS SELECT {COLUMNS} FROM app.items;
                      CREATE INDEX ON app.old ((n + app.wire('index')::int));
                      CREATE TABLE app.copy (n app.size, mood app.mood);
                      CREATE TRIGGER fire AFTER INSERT ON app.copy EXECUTE FUNCTION app.fire()""")
    text = f"""MODEL (name app.m, {KEPT}, audit_refreshes = true, frozen where (n < ('{{1}}'::app.size[])[1])),
               audits (forall(criteria := (app.wire('audit'))))); SELECT n, mood FROM app.items"""
    owner.execute("SELECT managed.deploy(%s)", text)
    owner.execute("SELECT managed.create_feed('copied', 'app.m', destination => 'app.copy')")
    db.execute("SELECT managed.adopt('app.old', %s)", FAST)
    db.execute("SELECT managed.deploy(%s)", text + " WHERE n > 0")
    db.execute("SELECT managed.create_feed('read', 'app.old'); INSERT INTO app.items VALUES (2)")
    for model in "app.old", "app.m":
        db.execute(f"BEGIN; SELECT txid_current(); SELECT managed.wait_for('{model}'); COMMIT")
    db.execute("SELECT managed.read_feed('read'); SELECT managed.health()")
    db.wait_until("SELECT count(*) = 601 FROM app.copy")
    assert trips(db, start) == {(place, owner.user) for place in PLACES - {"operator", "cast"}}
