"""A lifecycle that needs only an account's public API, so that it runs on the stand-in and on a real one alike."""
import datetime
import json
import re
import ssl
import time
import urllib.error
import urllib.request
import uuid
from dataclasses import dataclass
from decimal import Decimal

import jwt
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from psycopg import sql

from dialect import SOURCES, comparable
from standin.keys import fingerprint
from standin.target import Deployer, options

EPOCH = datetime.datetime(1970, 1, 1)
NUMBER = re.compile(r"numeric(\(.*\))")
TYPES = {"integer": "NUMBER(38,0)", "numeric": "NUMBER(38,12)", "double precision": "FLOAT", "price": "NUMBER(10,2)",
         "boolean": "BOOLEAN", "date": "DATE", "timestamp without time zone": "TIMESTAMP_NTZ(6)",
         "timestamp with time zone": "TIMESTAMP_LTZ(6)", "jsonb": "VARIANT", "integer[]": "ARRAY"}


def read_timestamp(text):
    return EPOCH + datetime.timedelta(microseconds=int(Decimal(text.split()[0]) * 10 ** 6))


# How the API writes a value of each type
CELLS = {"fixed": Decimal, "real": float, "boolean": lambda text: text == "true", "binary": bytes.fromhex,
         "date": lambda text: (EPOCH + datetime.timedelta(days=int(text))).date(),
         "time": lambda text: read_timestamp(text).time(), "timestamp_ntz": read_timestamp,
         **dict.fromkeys(["timestamp_ltz", "timestamp_tz"],
                         lambda text: read_timestamp(text).replace(tzinfo=datetime.timezone.utc)),
         **dict.fromkeys(["variant", "object", "array"], lambda text: json.loads(text.replace("undefined", "null")))}


def remote_column(name, kind):
    """Takes a column out of a row that is given as JSON."""
    value = f"STRIP_NULL_VALUE(GET(PARSE_JSON(column1), '{name}'))"
    value = f"RTRIM({value}::VARCHAR)" if kind.startswith("character(") else value
    kind = NUMBER.sub(r"NUMBER\1", kind) if NUMBER.match(kind) else TYPES.get(kind, "VARCHAR")
    return f'{value}::{kind} AS "{name.upper() if name.islower() else name}"'


class Rows(list):
    """Snowflake's rows, described by the cursor of the same query in PostgreSQL."""

    def __init__(self, rows, cursor):
        super().__init__(rows)
        self.description, self.adapters = cursor.description, cursor.adapters


@dataclass
class Login:
    account: str
    database: str
    warehouse: str
    user: str
    private_key: str
    passphrase: str = None
    role: str = None
    url: str = None
    ca_file: str = None

    def _token(self):
        key = load_pem_private_key(self.private_key.encode(), self.passphrase and self.passphrase.encode())
        subject, now = f"{self.account.split('.')[0]}.{self.user}".upper(), int(time.time())
        claims = {"iss": f"{subject}.{fingerprint(key.public_key())}", "sub": subject, "iat": now, "exp": now + 60}
        return jwt.encode(claims, key, "RS256")

    def _call(self, path, body=None):
        url = self.url or f"https://{self.account.replace('_', '-')}.snowflakecomputing.com"
        request = urllib.request.Request(f"{url}/api/v2/statements{path}", body and json.dumps(body).encode(), {
            "Authorization": f"Bearer {self._token()}", "X-Snowflake-Authorization-Token-Type": "KEYPAIR_JWT",
            "Content-Type": "application/json", "Accept": "application/json", "User-Agent": "rehearsal/1"})
        handlers = [urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.ca_file))]
        handlers += [urllib.request.ProxyHandler({})] * url.startswith("https://127.")
        try:
            with urllib.request.build_opener(*handlers).open(request, timeout=120) as response:
                return response.status, json.load(response)
        except urllib.error.HTTPError as error:
            raise AssertionError(f"HTTP status {error.code}: {error.read()}") from None

    def rows(self, statement):
        """Runs a statement without the extension's help.  Its result must fit one partition."""
        context = {name: value for name in ("database", "warehouse", "role") if (value := getattr(self, name))}
        status, reply = self._call(f"?requestId={uuid.uuid4()}", {"statement": statement, **context})
        while status == 202:
            time.sleep(1)
            status, reply = self._call(f"/{reply['statementHandle']}")
        readers = [CELLS.get(column["type"].lower(), str) for column in reply["resultSetMetaData"]["rowType"]]
        return [tuple(cell if cell is None else read(cell) for read, cell in zip(readers, row))
                for row in reply["data"]]


class Rehearsal(Deployer):
    """A target "sf", and the tables of the dialect's cases both here and there, in a schema with a new name."""

    def __init__(self, db, login):
        self.db = db
        self.login = login
        self.schema = f"rehearsal_{uuid.uuid4().hex[:8]}"
        server = {name: getattr(login, name) for name in ("account", "database", "warehouse", "role", "url", "ca_file")}
        mapping = {name: getattr(login, name) for name in ("user", "private_key", "passphrase")}
        db.execute(sql.SQL("CREATE SERVER sf FOREIGN DATA WRAPPER managed_snowflake OPTIONS ({});"
                           "CREATE USER MAPPING FOR CURRENT_USER SERVER sf OPTIONS ({})")
                   .format(options(server), options(mapping)))

    def __enter__(self):
        self.db.execute(f"CREATE SCHEMA {self.schema}; SET search_path = {self.schema}; {SOURCES}")
        self.login.rows(f"CREATE SCHEMA IF NOT EXISTS {self.schema}")
        for table in self.db.column("SELECT tablename FROM pg_tables WHERE schemaname = %s", self.schema):
            columns = self.db.rows("SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
                                   " WHERE attrelid = %s::regclass AND attnum > 0 ORDER BY attnum", table)
            rows = self.db.column(f"SELECT to_jsonb(source)::text FROM {table} source")
            self.login.rows(f"CREATE TABLE {self.schema}.{table}"
                            f" AS SELECT {', '.join(remote_column(*column) for column in columns)}"
                            f" FROM (VALUES {', '.join(f'($${row}$$)' for row in rows)})")
        return self

    def __exit__(self, *_):
        for schema in (self.schema, f"{self.schema}__dev", f"managed__{self.schema}", f"{self.schema}_lake"):
            self.login.rows(f"DROP SCHEMA IF EXISTS {schema}")

    def push(self):
        self.db.execute("CALL managed.push('sf')")

    def assert_same_rows(self, model, query):
        here = self.db.execute(query)
        assert comparable(Rows(self.login.rows(f"SELECT * FROM {model}"), here)) == comparable(here)

    def assert_tables(self, *states):
        self.assert_settled()
        assert sorted(row["state"] for row in self.status()) == list(states)


def run_names(sf, check_rows):
    """Sources by a bare name, by `sources` and in lower case; IDENTIFIER; declared columns; a secure view."""
    schema, lake = sf.schema, f"{sf.schema}_lake"
    sf.login.rows(f"CREATE SCHEMA IF NOT EXISTS {lake}")
    for table in ('"events"', "raw_events"):
        sf.login.rows(f"CREATE TABLE {lake}.{table} AS SELECT id, a, b FROM {schema}.t")
    sf.set_option("schema", lake)
    sf.set_option("sources", f'app.events = {lake}."events"')
    sf.set_option("query_tag", schema)
    sf.define(f"{schema}.bare", "SELECT id FROM raw_events")
    sf.define(f"{schema}.native", "SELECT b, a FROM app.events", header=", dialect snowflake, columns (a int, b int)")
    sf.define(f"{schema}.quotients", f"SELECT a / b AS q FROM {schema}.native")
    sf.define(f"{schema}.quoted", f"SELECT id FROM IDENTIFIER('{schema}.bare')", header=", dialect snowflake")
    sf.define(f"{schema}.guarded", "SELECT id FROM t", kind="VIEW", header=", physical_properties (secure = true)")
    sf.define(f"{schema}.reader", f"SELECT id FROM {schema}.guarded", kind="FULL")
    assert set(sf.check().values()) == {None}
    sf.run("apply")
    for model, columns in dict(bare="id", native="a, b", quotients="a / b", quoted="id", reader="id").items():
        check_rows(f"{schema}.{model}", f"SELECT {columns} FROM t")

    sf.set_option("sources", f"app.events = {lake}.raw_events")
    assert sf.plan()[f"{schema}.native"] == ("breaking", "build")
    sf.run("apply")
    sf.assert_settled()

    sf.define(f"{schema}.lost", f"SELECT id FROM {lake}.nowhere")
    sf.define(f"{schema}.narrow", f'SELECT "nothing" FROM {lake}.raw_events', header=", dialect snowflake")
    assert "NOWHERE" in sf.check()[f"{schema}.lost"]
    assert "nothing" in sf.check()[f"{schema}.narrow"]


def run_safeguards(sf, check_rows, offend):
    """Audits, grants, loads of a FULL model, and repair.  offend(True) is called when an audit should find rows."""
    parent, report = f"{sf.schema}.parent", f"{sf.schema}.report"
    audits = """, audits (not_null(columns := (id)), unique_values(columns := (id)), number_of_rows(threshold := 1),
                          at_least_one(column := id), accepted_range(column := id, min_v := 0))"""
    sf.define(parent, "SELECT id FROM t", lag="DOWNSTREAM", header=audits)
    sf.define(f"{sf.schema}.native", f"SELECT id FROM {sf.schema}.t", header=", dialect snowflake" + audits)
    sf.deploy(report, f"SELECT id FROM {parent}", kind="FULL", header=f""", grants ('select' = ['public']),
        clustered_by (id), column_descriptions (id = 'Key'),
        physical_properties (warehouse = '{sf.login.warehouse}')""")
    sf.run("refresh", report)
    sf.define(report, f"SELECT id FROM {parent}", kind="FULL", header=", grants ('select' = ['no_such_role'])")
    sf.call("apply")
    assert "NO_SUCH_ROLE" in str(sf.push_error())
    sf.deploy(report, f"SELECT id FROM {parent}", kind="FULL", header=", grants ('select' = [])")

    offend(True)
    sf.define(parent, "SELECT g AS id FROM t", lag="DOWNSTREAM", header=audits)
    sf.call("apply")
    assert "audit not_null found 1 offending row" in str(sf.push_error())
    offend(False)
    check_rows(parent, "SELECT id FROM t")
    sf.deploy(parent, "SELECT id FROM t", lag="DOWNSTREAM", header=audits)

    tables = {row["model"]: row["physical_table"] for row in sf.status() if row["state"] == "active"}
    sf.login.rows(f"ALTER DYNAMIC TABLE {tables[parent]} SET TARGET_LAG = '1 hour'")
    sf.login.rows(f"ALTER DYNAMIC TABLE {tables[parent]} SUSPEND")
    sf.login.rows(f"DROP DYNAMIC TABLE {tables[f'{sf.schema}.native']}")
    assert len(sf.repair()) == 3
    sf.assert_settled()
    check_rows(f"{sf.schema}.native", "SELECT id FROM t")

    sf.deploy(parent, "SELECT id + 1 AS id FROM t", lag="DOWNSTREAM")
    sf.login.rows(f"DROP DYNAMIC TABLE {tables[parent]}")
    sf.run("rollback")
    check_rows(report, "SELECT id FROM t")


def run_stale_rollback(sf, check_rows):
    """No test can wait for the retention to pass, but a gap in change tracking also loses the changes."""
    model, source = f"{sf.schema}.ids", f"{sf.schema}.t"
    sf.deploy(model, "SELECT id FROM t", properties=", refresh_mode = incremental")
    sf.deploy(model, "SELECT id + 1 AS id FROM t", properties=", refresh_mode = incremental")
    for tracking in ("FALSE", "TRUE"):
        sf.login.rows(f"ALTER TABLE {source} SET CHANGE_TRACKING = {tracking}")
    builds = "SELECT count(*) FROM managed.push_log WHERE statement ~ '^CREATE.* DYNAMIC TABLE' AND state = 'succeeded'"
    sf.run("rollback")
    assert sf.db.value(builds) == 3
    assert sorted(row["state"] for row in sf.status()) == ["active", "suspended"]
    check_rows(model, "SELECT id FROM t")


def run_policy(sf, check_rows):
    """What a view's row access policy hides does not reach the model that reads it."""
    policy = f"{sf.schema}.only_odd"
    sf.login.rows(f"CREATE ROW ACCESS POLICY {policy} AS (id NUMBER) RETURNS BOOLEAN -> MOD(id, 2) = 1")
    sf.define(f"{sf.schema}.guarded", "SELECT id FROM t", kind="VIEW",
              header=f", physical_properties (row access policy {policy} on (id))")
    sf.deploy(f"{sf.schema}.reader", f"SELECT id FROM {sf.schema}.guarded", kind="FULL")
    check_rows(f"{sf.schema}.reader", "SELECT id FROM t WHERE mod(id, 2) = 1")


def run_second_database(sf, database):
    """Models in two databases are both seen, and both repaired."""
    try:
        sf.define(f"{sf.schema}.near", "SELECT id FROM t")
        sf.deploy(f"{database}.{sf.schema}.far", f"SELECT id FROM {sf.schema}.near")
        sf.assert_tables("active", "active")
        [far] = [row["physical_table"] for row in sf.status() if row["model"].endswith(".far")]
        assert far.upper().startswith(f'"{database.upper()}".')
        sf.login.rows(f"ALTER DYNAMIC TABLE {far} SUSPEND")
        assert [action for _, action in sf.repair()] == ["RESUME"]
        sf.assert_tables("active", "active")
    finally:
        for schema in (sf.schema, f"managed__{sf.schema}"):
            sf.login.rows(f"DROP SCHEMA IF EXISTS {database}.{schema}")


def run_second_role(sf, role):
    """The role has no right to the tables, so its SUSPEND must not count as done."""
    sf.deploy(f"{sf.schema}.ids", "SELECT id FROM t")
    [table] = [row["physical_table"] for row in sf.status()]
    sf.set_option("role", role)
    sf.call("suspend", f"{sf.schema}.ids")
    sf.push_error()
    assert "succeeded" not in sf.db.column("SELECT state FROM managed.push_log WHERE statement ~ 'SUSPEND$'")
    [shown] = sf.login.rows(f"SHOW DYNAMIC TABLES IN SCHEMA {table.rsplit('.', 1)[0]}")
    assert "SUSPENDED" not in shown


def run_lifecycle(sf, check_rows):
    """check_rows is given a view, and the query that it should now equal."""
    model = f"{sf.schema}.totals"
    first = "SELECT g, sum(n) AS total FROM t GROUP BY g"
    second = first.replace("sum", "max")

    sf.deploy(model, first, header=", description 'It''s a \\ test'")
    sf.assert_tables("active")
    check_rows(model, first)

    sf.deploy(model, first, lag="90 minutes", header=", clustered_by (g)",
              properties=", data_retention_time_in_days = 1")
    sf.assert_tables("active")

    sf.define(model, second)
    sf.run("apply", "dev", True)
    check_rows(f"{sf.schema}__dev.totals", second)
    sf.run("promote", "dev")
    sf.assert_tables("active", "suspended")
    check_rows(model, second)

    sf.run("rollback")
    check_rows(model, first)
    sf.run("suspend", model)
    assert {row["state"] for row in sf.status()} == {"suspended"}
    sf.run("resume", model)
    sf.run("refresh", model)

    sf.call("invalidate", "dev")
    sf.db.execute("SELECT managed.drop_model(%s)", model)
    sf.run("apply")
    sf.run("janitor", False, True)
    sf.assert_tables()
