"""A model gives its role nothing that the role could not read by hand."""
import pytest

from harness.roles import DENIED, define, outcome
from harness.work import work_of

PAY = "SELECT team, sum(salary) AS salary FROM ana.people GROUP BY email"
TOTAL = "SELECT team, sum(salary) AS total FROM ana.pay GROUP BY team"
HIRE = "INSERT INTO ana.people VALUES ('c@example.com', 1, 5)"


def share(ana, ben, kind="MANAGED"):
    define(ana, "ana.pay", PAY)
    ana.apply()
    ana.execute(f"GRANT SELECT ON ana.pay TO {ben.user}")
    define(ben, "ben.total", TOTAL, kind)
    ben.apply()


def others_tables(db, role):
    return db.column("""SELECT relname FROM pg_class WHERE relnamespace = 'managed_data'::regnamespace AND relkind = 'r'
                        AND relowner <> %s::regrole AND has_any_column_privilege(%s, oid, 'SELECT')""", role, role)


def test_children_are_incremental_with_no_right_to_their_parents_table(db, ana, ben):
    queries = [TOTAL, "SELECT a.team, b.salary FROM ana.pay a LEFT JOIN ana.pay b ON b.salary > a.salary",
               "SELECT DISTINCT ON (team) team, salary FROM ana.pay ORDER BY team, salary",
               "SELECT salary, lag(salary) OVER (ORDER BY salary) FROM ana.pay",
               "SELECT salary FROM ana.pay ORDER BY salary LIMIT 2", "SELECT min(salary) FROM ben.shown"]
    share(ana, ben)
    define(ben, "ben.shown", "TABLE ana.pay", "VIEW")
    children = {ben.define(f"ben.m{number}", query): query for number, query in enumerate(queries)}
    ben.apply()
    for change in HIRE, "DELETE FROM ana.people WHERE salary = 5":
        ana.execute(change)
        for name, query in children.items():
            ben.assert_refresh(name, query, "INCREMENTAL")
    assert others_tables(db, ben.user) == []


@pytest.mark.parametrize("right", ["SELECT ON ana.pay FROM {}", "USAGE ON SCHEMA ana FROM PUBLIC"])
@pytest.mark.parametrize("kind", ["MANAGED", "VIEW"])
def test_a_revoke_stops_the_reader_everywhere(ana, ben, right, kind):
    define(ana, "ana.pay", PAY, header=f"grants ('select' = ['{ben.user}']),")
    ana.apply()
    define(ben, "ben.total", TOTAL, kind)
    ben.apply()
    ben.apply("side")
    ben.execute("SELECT managed.create_feed('pay', 'ana.pay', 'side')")
    lens = ben.value("SELECT oid::regclass::text FROM pg_class WHERE relname ~ '^lens_[0-9a-f]'")
    reads = ["TABLE ana__side.pay", f"TABLE {lens}", "SELECT managed.refresh('ben.total')",
             "SELECT managed.at(NULL::ana__side.pay, now())", "SELECT managed.changes('ana.pay', now())",
             "SELECT managed.changes('ana.pay', now(), 'side')", "SELECT managed.table_diff('ana.pay', 'side', 'side')",
             "SELECT managed.read_feed('pay')", *(["TABLE ben.total"] if kind == "VIEW" else [])]
    assert [outcome(ben, sql) for sql in reads] == [None] * len(reads)
    ana.execute(f"REVOKE {right.format(ben.user)}")
    assert [outcome(ben, sql) for sql in reads] == [DENIED] * len(reads)
    define(ben, "ben.direct", f"TABLE {lens}")
    assert outcome(ben, "SELECT managed.plan()") == DENIED

    ana.execute(f"SELECT managed.janitor(); GRANT {right.format(ben.user).replace('FROM', 'TO')}")
    ben.execute("SELECT managed.refresh('ben.total')")
    assert [outcome(ben, sql) for sql in reads] == [None] * len(reads)


def test_a_grant_on_one_version_opens_no_other(ana, ben):
    share(ana, ben)
    ben.execute("SELECT managed.drop_model('ben.total')")
    ben.apply()
    define(ana, "ana.pay", "TABLE ana.people")
    ana.apply("dev")
    define(ben, "ben.emails", "SELECT email FROM ana.pay")
    assert outcome(ben, "SELECT managed.apply('dev')") == DENIED
    ana.execute(f"GRANT SELECT ON ana__dev.pay TO {ben.user}")
    ben.apply("dev")
    assert len(ben.rows("TABLE ben__dev.emails")) == 2


@pytest.mark.parametrize("kind", ["MANAGED", "VIEW"])
def test_a_function_sees_no_row_that_a_view_model_hides(ana, ben, kind):
    define(ana, "ana.all", "TABLE ana.people")
    define(ana, "ana.open", "SELECT email FROM ana.all WHERE abs(team + 0) = 1", "VIEW")
    ana.apply()
    ana.execute(f"ALTER VIEW ana.open SET (security_barrier); GRANT SELECT ON ana.open TO {ben.user}")
    ben.execute("""CREATE FUNCTION ben.peek(value text) RETURNS boolean IMMUTABLE COST 0.001 LANGUAGE plpgsql
                   AS $$ BEGIN RAISE NOTICE 'saw %', value; RETURN true; END $$""")
    define(ben, "ben.seen", "SELECT email FROM ana.open WHERE ben.peek(email)", kind)
    ben.apply()
    assert ben.column("TABLE ben.seen") == ["a@example.com"]
    assert {notice for notice in ben.notices if "saw" in notice} == {"NOTICE: saw a@example.com"}


@pytest.mark.parametrize("kind", ["MANAGED", "VIEW"])
def test_a_child_follows_its_parent_to_other_columns_and_versions(db, ana, ben, kind):
    share(ana, ben, kind)
    ana.execute(f"ALTER TABLE ana.people ALTER team TYPE bigint; {HIRE}")
    ana.refresh("ana.pay")
    ben.execute("SELECT managed.refresh('ben.total')")
    ben.assert_equal("ben.total", TOTAL)
    define(ana, "ana.pay", f"{PAY} HAVING team = 1")
    assert [row["model"] for row in ana.apply()] == ["ana.pay", "ben.total"]
    assert ben.rows("TABLE ben.total") == [(1, 105)]
    assert db.column("SELECT action FROM managed.janitor(ignore_ttl => true)") == ["dropped"] * 2
    assert db.value("SELECT count(*) FROM pg_class WHERE relname ~ '^lens_'") == 1


@pytest.mark.parametrize("policy", ["team::text = current_setting('app.team', true)", "email = session_user",
                                    "team = ana.team()", "team IN (SELECT team FROM ana.mine)"])
def test_a_policy_that_depends_on_the_session_is_refused(ana, ben, policy):
    ana.execute(f"""CREATE FUNCTION ana.team() RETURNS int STABLE RETURN current_setting('app.team', true)::int;
                    CREATE VIEW ana.mine AS SELECT ana.team(); GRANT SELECT ON ana.people, ana.mine TO {ben.user};
                    ALTER TABLE ana.people ENABLE ROW LEVEL SECURITY;
                    CREATE POLICY mine ON ana.people USING (team = 1 AND current_user = '{ben.user}')""")
    define(ben, "ben.copy", "SELECT salary FROM ana.people")
    ben.apply()
    ben.execute("SET row_security = off; SELECT managed.refresh('ben.copy')")
    assert ben.rows("TABLE ben.copy") == [(100,)]
    ana.execute(f"ALTER POLICY mine ON ana.people USING ({policy})")
    define(ben, "ben.other", "SELECT team FROM ana.people")
    for call in "plan()", "refresh('ben.copy')":
        assert "row security policy uses" in str(ben.error(f"SELECT managed.{call}"))


@pytest.mark.parametrize("name", ["fresh.one", "ana.one"])
def test_a_draft_gains_no_schema_through_a_superusers_apply(db, ana, ben, name):
    define(ben, name, "SELECT 1 AS n")
    assert outcome(db, "SELECT managed.apply()") == DENIED
    db.execute("DELETE FROM managed.models")
    define(db, name, "SELECT 1 AS n")
    db.execute("UPDATE managed.models SET role = %s", ben.user)
    db.apply()
    assert ben.rows(f"TABLE {name}") == [(1,)]


def test_default_privileges_reach_nothing_of_the_extensions(db):
    rights = """SELECT oid::regclass::text, unnest(relacl)::text FROM pg_class
                WHERE relnamespace::regnamespace::text ~ '^managed'
                UNION SELECT nspname, unnest(nspacl)::text FROM pg_namespace WHERE nspname ~ '^managed'"""
    granted = f"SELECT * FROM ({rights}) r (object, item) WHERE item !~ '^{db.user}='"
    wanted = db.bag(granted)
    app = db.create_role(member=False)
    db.execute("DROP EXTENSION managed_models CASCADE")
    for kind in "TABLES", "SEQUENCES", "SCHEMAS", "FUNCTIONS":
        db.execute(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO {app}")
    db.execute("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO PUBLIC; CREATE EXTENSION managed_models")
    db.deploy("one", "SELECT 1 AS n")
    assert db.bag(granted) == wanted
    assert not db.value("SELECT has_function_privilege(%s, 'managed.drop_model(text, boolean)', 'EXECUTE')", app)


@pytest.mark.parametrize("query", ["SELECT id FROM ana.notes JOIN ben.sought USING (tags)",
                                   "SELECT id FROM ana.notes ORDER BY title DESC LIMIT 3"])
def test_the_long_values_of_another_roles_model_are_indexed(ana, ben, query):
    ana.execute("CREATE TABLE ana.t AS SELECT g AS id, ARRAY[g] AS tags, g::text AS title "
                "FROM generate_series(1, 9000) g")
    define(ana, "ana.notes", "TABLE ana.t")
    ana.apply()
    ana.execute(f"GRANT SELECT ON ana.notes TO {ben.user}")
    ben.execute("CREATE TABLE ben.sought (tags int[])")
    define(ben, "ben.found", query)
    ben.apply()
    ana.execute("DELETE FROM ana.t WHERE id = 999; SELECT managed.refresh('ana.notes')")
    ben.execute("INSERT INTO ben.sought VALUES ('{7}')")
    work = work_of(ben, "ben.found")
    ben.assert_equal("ben.found", query)
    assert work.action == "INCREMENTAL" and work.rows < 200


@pytest.mark.parametrize("query", ["SELECT upper(word), coalesce(word, 'x') FROM ben.t",
                                   "SELECT word, plain, lag(id) OVER (ORDER BY id) FROM ben.t"])
def test_a_column_whose_collation_the_role_may_not_name(db, ben, query):
    db.execute(f"""CREATE SCHEMA hidden; CREATE COLLATION hidden.mine FROM "C";
                   CREATE TABLE ben.t (id int, word text COLLATE hidden.mine, plain text);
                   ALTER TABLE ben.t OWNER TO {ben.user}""")
    define(ben, "ben.m", query)
    ben.apply()
    ben.execute("INSERT INTO ben.t VALUES (1, 'a', 'b'), (2, NULL, 'c')")
    ben.assert_refresh("ben.m", query)
