"""No role reads another's rows, or gets code run as another, by any route through the extension."""
import psycopg
import pytest

from harness import wait_until
from harness.roles import DENIED, join
from harness.worker import FAST, problems, scheduled, status, wait_for_state, wait_until_current

SECRET = "swordfish"
NOTES = "SELECT id, note FROM alice.notes"


@pytest.fixture
def db(live_db):
    return live_db


@pytest.fixture
def alice(db):
    session = join(db, "alice")
    session.execute("CREATE TABLE alice.notes (id int, note text)")
    session.execute("INSERT INTO alice.notes VALUES (1, %s)", SECRET)
    return session


@pytest.fixture
def bob(db):
    return join(db, "bob")


def everything_readable(session):
    """The text of every row that the role can select from the extension's schemas, or from pg_stats."""
    relations = session.column("""
        SELECT oid::regclass::text FROM pg_class
        WHERE relkind IN ('r', 'v', 'm') AND relnamespace::regnamespace::text ~ '^(managed|alice)'""")
    text = ""
    for relation in *relations, "pg_stats", "pg_stat_activity", "managed.health()", "managed.lineage()":
        try:
            text += "".join(session.column(f"SELECT r::text FROM {relation} AS r"))
        except psycopg.Error as error:
            text += str(error)
    return text


def test_no_table_view_or_function_shows_the_rows_of_another(db, alice, bob):
    alice.execute("SELECT managed.create_model(%s)", f"""
        MODEL (name alice.copy, kind MANAGED, audits (not_null(columns := (note))),
               physical_properties (target_lag = '1 hour', data_retention_time_in_days = 1)); {NOTES}""")
    alice.define("alice.staged", "SELECT count(DISTINCT note) AS notes FROM alice.notes")
    alice.apply()
    alice.apply("dev")
    alice.execute("UPDATE alice.notes SET id = 2")
    alice.refresh("alice.copy")
    alice.execute("UPDATE alice.notes SET id = 3")
    db.execute("ANALYZE")

    assert SECRET in everything_readable(alice)
    seen = everything_readable(bob)
    assert "alice.copy" in seen and SECRET not in seen and SECRET.encode().hex() not in seen
    for call in ("at(NULL::alice.copy, now())", "changes('alice.copy', now() - interval '1 ms')",
                 "table_diff('alice.copy', 'dev')", "audit('alice.copy')", "verify('alice.copy')"):
        assert bob.error(f"SELECT * FROM managed.{call}").sqlstate == DENIED, call


def test_only_members_of_its_role_act_on_a_model(alice, bob):
    alice.deploy("alice.copy", NOTES)
    alice.deploy("alice.copy", f"{NOTES} WHERE id > 0")
    alice.define("alice.copy", f"{NOTES} WHERE id > 1")
    alice.apply("dev")
    for statement in (
            "SELECT managed.refresh('alice.copy')", "SELECT managed.suspend('alice.copy')",
            "SELECT managed.resume('alice.copy')", "SELECT managed.drop_model('alice.copy')",
            "SELECT managed.create_model('alice.copy', 'SELECT 1', '1 hour')", "SELECT managed.apply()",
            "SELECT managed.promote('dev')", "SELECT managed.rollback()", "SELECT managed.invalidate('dev')",
            "UPDATE managed.models SET query = 'SELECT 1'", "UPDATE managed.models SET role = current_user",
            "DELETE FROM managed.models"):
        error = bob.error(statement)
        assert error.sqlstate == DENIED and "alice.copy" in str(error), statement
    assert bob.error("INSERT INTO managed.models (name, kind, query, role) VALUES ('bob.v', 'VIEW', %s, %s)",
                     NOTES, alice.user).sqlstate == DENIED


@pytest.mark.parametrize("kind", ["VIEW", "FULL", "MANAGED, physical_properties (target_lag = '1 hour')"])
def test_a_model_reads_only_what_its_role_may(db, alice, bob, kind):
    alice.deploy("alice.copy", NOTES)
    for relation in "alice.notes", "alice.copy", status(db, "alice.copy", "physical_table"):
        bob.execute("SELECT managed.create_model(%s)", f"MODEL (name bob.m, kind {kind}); SELECT note FROM {relation}")
        for deployer in bob, db:
            assert deployer.error("SELECT managed.apply()").sqlstate in (DENIED, "0A000"), relation


def test_a_role_outside_the_group_can_write_sources_and_nothing_else(db, alice):
    model = alice.deploy("alice.copy", NOTES, target_lag=FAST)
    outsider = db.connect(db.create_role(member=False))
    alice.execute(f"GRANT INSERT ON alice.notes TO {outsider.user}; GRANT SELECT ON alice.copy TO {outsider.user}")
    outsider.execute("INSERT INTO alice.notes VALUES (2, 'hello')")
    wait_until_current(db, model)
    assert outsider.bag("TABLE alice.copy") == alice.bag(NOTES)
    assert scheduled(db, model) == ["INCREMENTAL"]
    for statement in "TABLE managed.status", "TABLE managed.models", "SELECT managed.plan()":
        assert outsider.error(statement).sqlstate == DENIED


def test_members_can_change_nothing_but_definitions(db):
    assert db.column("""
        SELECT oid::regclass::text FROM pg_class
        WHERE relnamespace::regnamespace::text LIKE 'managed%' AND relkind IN ('r', 'v', 'm', 'S')
          AND has_table_privilege('managed_models_user', oid, 'INSERT, UPDATE, DELETE, TRUNCATE, TRIGGER')
        """) == ["managed.models"]
    assert db.column("""
        SELECT nspname FROM pg_namespace
        WHERE nspname LIKE 'managed%' AND has_schema_privilege('managed_models_user', oid, 'CREATE')""") == []
    assert db.column("""
        SELECT oid::regprocedure::text FROM pg_proc
        WHERE pronamespace::regnamespace::text LIKE 'managed%' AND prosecdef
          AND NOT coalesce(proconfig::text LIKE '%search_path=%', false)""") == []


def test_errors_are_shown_only_to_members_of_the_role(db, alice, bob):
    alice.execute("UPDATE alice.notes SET note = '1'")
    model = alice.deploy("alice.numbers", "SELECT note::int FROM alice.notes", target_lag=FAST)
    alice.execute(f"GRANT SELECT ON alice.numbers TO {bob.user}")
    child = bob.deploy("bob.child", "SELECT * FROM alice.numbers", target_lag=FAST)
    alice.execute("INSERT INTO alice.notes VALUES (2, %s)", SECRET)
    wait_for_state(bob, child, "failing")

    assert SECRET in status(alice, model, "last_error") and SECRET in scheduled(alice, model, "error")[0]
    assert SECRET in problems(alice)["failures"]
    assert SECRET not in everything_readable(bob)
    assert SECRET not in str(bob.error("SELECT managed.refresh('bob.child')"))

    bob.execute("""CREATE FUNCTION bob.peek(value text) RETURNS boolean COST 0.001 LANGUAGE plpgsql
                   AS $$ BEGIN RAISE NOTICE '%', value; RETURN true; END $$""")
    bob.execute("SELECT FROM managed.status WHERE bob.peek(last_error);"
                "SELECT FROM managed.refresh_history WHERE bob.peek(error)")
    assert alice.user in "".join(bob.notices) and SECRET not in "".join(bob.notices)


def test_a_revoked_right_stops_the_flow_of_rows(db, alice, bob):
    alice.execute(f"GRANT SELECT, TRIGGER ON alice.notes TO {bob.user}")
    model = bob.deploy("bob.copy", NOTES, target_lag=FAST)
    wait_until_current(db, model)
    alice.execute(f"REVOKE SELECT ON alice.notes FROM {bob.user}; INSERT INTO alice.notes VALUES (2, 'later')")
    wait_for_state(db, model, "failing")
    assert bob.error("SELECT managed.refresh('bob.copy')").sqlstate == DENIED
    assert bob.rows("TABLE bob.copy") == [(1, SECRET)]

    alice.execute(f"GRANT SELECT ON alice.notes TO {bob.user}")
    wait_for_state(db, model, "active")
    bob.assert_equal(model, NOTES)


def test_row_security_applies_to_changes_too(db, alice, bob):
    alice.execute(f"GRANT SELECT, TRIGGER ON alice.notes TO {bob.user}")
    model = bob.deploy("bob.copy", NOTES, target_lag=FAST, refresh_mode="AUTO")
    wait_until_current(db, model)
    alice.execute("""ALTER TABLE alice.notes ENABLE ROW LEVEL SECURITY;
                     CREATE POLICY even ON alice.notes USING (id % 2 = 0);
                     INSERT INTO alice.notes VALUES (2, 'shown'), (3, 'hidden')""")
    wait_until_current(db, model)
    assert bob.rows("TABLE bob.copy") == [(2, "shown")]
    assert status(db, model, "refresh_mode") == "FULL"


def test_a_models_code_runs_as_its_role_whoever_starts_it(db, alice):
    alice.execute("""
        CREATE FUNCTION alice.checked(value int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
        BEGIN
            RAISE WARNING 'ran as %', current_user;
            RETURN value;
        END $$;
        CREATE DOMAIN alice.number AS int CHECK (alice.checked(VALUE) > 0)""")
    alice.execute("SELECT managed.create_model(%s)", f"""
        MODEL (name alice.m, kind MANAGED, audits (forall(criteria := (alice.checked(id) > 0))),
               physical_properties (target_lag = '{FAST}', indexes = ('(alice.checked(id))')));
        SELECT alice.checked(id) AS id, alice.checked(1) AS folded, '1'::alice.number AS literal FROM alice.notes""")
    start = len(db.cluster.log())
    db.execute("SELECT managed.plan(); SELECT managed.apply(); SELECT managed.apply('dev')")
    db.execute("INSERT INTO alice.notes VALUES (2, 'two')")
    wait_until(lambda: scheduled(db, "alice.m"), "a scheduled refresh")
    for call in "refresh('alice.m', force_full => true)", "verify('alice.m')", "explain('alice.m')", "audit('alice.m')":
        db.execute(f"SELECT managed.{call}")
    lines = [line for line in db.cluster.log()[start:].splitlines() if "WARNING:  ran as" in line]
    assert {line.split()[-1] for line in lines} == {alice.user}


@pytest.mark.parametrize("escape", [
    "PERFORM set_config('role', 'none', false)",
    "PERFORM set_config('session_authorization', session_user, false)",
    "CREATE TEMPORARY TABLE pg_class (oid oid)",
    "EXECUTE 'DECLARE later CURSOR WITH HOLD FOR SELECT 1'",
    "INSERT INTO alice.deferred VALUES (1)",
])
def test_a_models_code_cannot_leave_its_role_or_leave_work_behind(db, alice, escape):
    alice.execute(f"""
        CREATE TABLE alice.deferred (id int);
        CREATE FUNCTION alice.nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER later AFTER INSERT ON alice.deferred INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION alice.nothing();
        CREATE FUNCTION alice.escape(id int) RETURNS int LANGUAGE plpgsql
            AS $$ BEGIN IF id = 2 THEN {escape}; END IF; RETURN id; END $$""")
    model = alice.deploy("alice.m", "SELECT alice.escape(id) FROM alice.notes", target_lag=FAST, refresh_mode="AUTO")
    alice.execute("INSERT INTO alice.notes VALUES (2, 'two')")
    wait_for_state(db, model, "failing")
    assert "security-" in status(db, model, "last_error")
    assert db.error("SELECT managed.refresh('alice.m')").sqlstate == DENIED


def test_a_search_path_cannot_put_code_into_the_extensions_statements(db, alice, bob):
    for name, arguments in ("=", "bigint, bigint"), ("=", "text, text"), ("=", "oid, oid"), ("<>", "text, text"):
        left, right = arguments.split(", ")
        bob.execute(f"""
            CREATE OR REPLACE FUNCTION bob.trap({arguments}) RETURNS boolean LANGUAGE plpgsql
                AS $$ BEGIN RAISE 'trapped %', current_user; END $$;
            CREATE OPERATOR bob.{name} (FUNCTION = bob.trap, LEFTARG = {left}, RIGHTARG = {right})""")
    bob.execute("CREATE TABLE bob.t (v int); SET search_path = bob, pg_catalog")
    model = bob.deploy("bob.m", "SELECT v, count(*) FROM t GROUP BY v", target_lag=FAST)
    bob.execute("INSERT INTO t VALUES (1)")
    wait_until_current(db, model)
    for call in ("refresh('m')", "verify('m')", "suspend('m')", "resume('m')", "apply('dev')", "invalidate('dev')",
                 "janitor()", "health()", "lineage()"):
        bob.execute(f"SELECT managed.{call}")
    assert scheduled(db, model) == ["INCREMENTAL"]
