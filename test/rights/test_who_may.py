"""The table of who may do what in docs/operations.md, tried for all that the catalog has and every kind of role."""
import re

import pytest

from harness import ROOT
from harness.roles import DENIED, define, join, outcome

FILE = "'MODEL (name app.m); SELECT 2 AS n'"
ARCHIVE = "current_setting('test.archive')"
REMOTE = "'account'"

# The arguments of each routine, all about the model app.m and its role's other things.
ARGUMENTS = {
    "create_model": FILE, "deploy": FILE, "load_models": ARCHIVE, "adopt": "'app.plain'",
    **dict.fromkeys(["drop_model", "export_model", "refresh", "verify", "explain", "audit", "suspend", "resume",
                     "snowflake_ddl"], "'app.m'"),
    **dict.fromkeys(["plan", "apply", "rollback", "janitor", "health", "lineage"], ""),
    "promote": "'dev'", "invalidate": "'dev'", "at": "NULL::app.m, now()", "changes": "'app.m', now()",
    "table_diff": "'app.m', 'prod'", "wait_for": "'app.m', '2000-01-01'",
    "create_feed": "'new', 'app.m'", "read_feed": "'old'", "drop_feed": "'old'",
    **dict.fromkeys(["push", "remote_status", "resume_target", "check_target", "repair"], REMOTE),
}


def documented():
    """For each name, the kinds of role that may use it."""
    text = (ROOT / "docs/operations.md").read_text().split("## Rights")[1]
    header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")]
                        for line in re.search(r"(^\|.*\n)+", text, re.M)[0].splitlines())
    return {name: {kind.strip("`") for kind, cell in zip(header[1:], row[1:]) if cell == "yes"}
            for row in rows for name in re.findall(r"`(\w+)`", row[0])}


def statements(db):
    routines = db.rows("SELECT proname, prokind FROM pg_proc WHERE pronamespace = 'managed'::regnamespace")
    views = db.column("SELECT relname FROM pg_class WHERE relnamespace = 'managed'::regnamespace AND relkind ~ '[rv]'")
    return {**{name: f"{'CALL' if kind == 'p' else 'SELECT * FROM'} managed.{name}({ARGUMENTS[name]})"
               for name, kind in routines}, **{name: f"TABLE managed.{name}" for name in views}}


@pytest.fixture
def roles(db):
    owner = join(db, "app")
    owner.execute("CREATE VIEW app.plain AS SELECT 1 AS n")
    for number, environment in enumerate(["prod", "prod", "dev"]):
        define(owner, "app.m", f"SELECT {number} AS n")
        owner.apply(environment)
    owner.execute("SELECT managed.create_feed('old', 'app.m')")
    names = {kind: db.create_role(member=kind in ("Member", "Reader"))
             for kind in ("Anyone", "pg_monitor", "Member", "Reader", "Its role")}
    db.execute(f"""GRANT pg_monitor TO {names["pg_monitor"]}; GRANT SELECT ON app.m TO {names["Reader"]};
                   GRANT {owner.user} TO {names["Its role"]};
                   CREATE SERVER account FOREIGN DATA WRAPPER managed_snowflake
                       OPTIONS (account 'a', database 'd', warehouse 'w', url 'https://127.0.0.1:1')""")
    return names


def archive():
    header = b"m.sql".ljust(124, b"\0") + b"%011o\0" % (len(FILE) - 2)
    header = header.ljust(148, b"\0") + b" " * 8 + b"0"
    header = header[:148] + b"%06o\0 " % sum(header) + b"0"
    return header.ljust(512, b"\0") + FILE.strip("'").encode().ljust(1536, b"\0")


def test_the_table_has_a_row_for_everything(db):
    assert set(documented()) == set(statements(db))


def test_each_kind_of_role_may_do_just_what_the_table_says(db, roles):
    allowed = {name: set() for name in statements(db)}
    for kind, role in roles.items():
        session = db.connect(role)
        session.execute("SELECT set_config('test.archive', encode(%s, 'base64'), false)", archive())
        for name, sql in statements(db).items():
            # A procedure commits, and so cannot be tried in a transaction.
            session.execute("SELECT" if sql.startswith("CALL") else "BEGIN")
            result = outcome(session, sql)
            session.execute("ROLLBACK")
            assert result in (None, DENIED), (kind, sql)
            allowed[name] |= {kind} if result is None else set()
    assert allowed == documented()
