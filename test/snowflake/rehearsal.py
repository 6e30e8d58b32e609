"""A lifecycle that needs only an account's public API, so that it runs on the stand-in and on a real one alike."""
import datetime
import json
import ssl
import time
import urllib.error
import urllib.request
import uuid
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal

import jwt
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from psycopg import sql

from standin.keys import fingerprint
from standin.target import Deployer, options

EPOCH = datetime.datetime(1970, 1, 1)
COLUMNS = {"id": "int", "customer": "int", "amount": "numeric(10,2)", "note": "varchar(40)", "placed": "timestamp"}
ROWS = """(1, 1, 10.50, 'a_b', '2024-02-29 23:59:59.5'), (2, 1, -7.25, 'Ab%', '2023-01-01 00:00:00'),
          (3, 2, 9999999, '', '2024-12-30 12:00:00'), (4, NULL, NULL, NULL, NULL)"""
CELLS = {"fixed": Decimal, "real": float, "boolean": lambda text: text == "true",
         "date": lambda text: (EPOCH + datetime.timedelta(days=int(text))).date(),
         "timestamp_ntz": lambda text: EPOCH + datetime.timedelta(microseconds=int(Decimal(text) * 10 ** 6))}

# Where the same text would give other rows on Snowflake, or none
EXPRESSIONS = [
    ["id / 2", "-id / 2", "-id % 3", "round(amount)", "trunc(amount, 1)", "amount * 3"],
    ["greatest(customer, 1)", "least(amount, 0)", "concat(note, customer)", "concat_ws('-', note, id)", "note || '!'"],
    [r"note LIKE 'a\_b'", "note ILIKE 'ab%'", "note ~ 'b'", "regexp_replace(note, '[ab]', '#')", "substr(note, 2)"],
    ["date_trunc('week', placed)", "placed + interval '1 month 2 days'", "placed::date",
     "to_char(placed, 'YYYY-MM-DD HH24:MI')"],
    ["extract(dow FROM placed)", "extract(week FROM placed)", "extract(second FROM placed)"],
    ["last_value(id) OVER (ORDER BY id)", "rank() OVER (ORDER BY customer DESC)"],
    ["count(*) FILTER (WHERE id > 9)", "bool_and(id > 0)", "string_agg(note, ',' ORDER BY id) FILTER (WHERE id > 9)"]]
QUERIES = ["SELECT DISTINCT ON (customer) customer, id FROM {} ORDER BY customer, id DESC"] + [
    f"SELECT {', '.join(f'{each} AS c{number}' for number, each in enumerate(group))} FROM {{}}"
    for group in EXPRESSIONS]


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
    """A target "sf", and a table "orders" with the same rows here and there, in a schema with a new name."""

    def __init__(self, db, login):
        self.db = db
        self.login = login
        self.schema = f"rehearsal_{uuid.uuid4().hex[:8]}"
        self.orders = f"{self.schema}.orders"
        server = {name: getattr(login, name) for name in ("account", "database", "warehouse", "role", "url", "ca_file")}
        mapping = {name: getattr(login, name) for name in ("user", "private_key", "passphrase")}
        db.execute(sql.SQL("CREATE SERVER sf FOREIGN DATA WRAPPER managed_snowflake OPTIONS ({});"
                           "CREATE USER MAPPING FOR CURRENT_USER SERVER sf OPTIONS ({})")
                   .format(options(server), options(mapping)))

    def __enter__(self):
        casts = ", ".join(f"column{number}::{kind} AS {name}" for number, (name, kind) in enumerate(COLUMNS.items(), 1))
        for run in (self.db.execute, self.login.rows):
            run(f"CREATE SCHEMA IF NOT EXISTS {self.schema}")
            run(f"CREATE TABLE {self.orders} AS SELECT {casts} FROM (VALUES {ROWS}) AS given")
        return self

    def __exit__(self, *_):
        for schema in (self.schema, f"{self.schema}__dev", f"managed__{self.schema}"):
            self.login.rows(f"DROP SCHEMA IF EXISTS {schema}")

    def push(self):
        self.db.execute("CALL managed.push('sf')")

    def assert_same_rows(self, model, query):
        assert Counter(self.login.rows(f"SELECT * FROM {model}")) == Counter(self.db.rows(query)), query

    def assert_tables(self, *states):
        self.assert_settled()
        assert sorted(row["state"] for row in self.status()) == list(states)


def run_lifecycle(sf, check_rows):
    """check_rows is given a view, and the query that it should now equal."""
    model = f"{sf.schema}.totals"
    first = f"SELECT customer, sum(amount) AS total FROM {sf.orders} GROUP BY customer"
    second = first.replace("sum", "max")

    sf.deploy(model, first, header=", description 'It''s a \\ test'")
    sf.assert_tables("active")
    check_rows(model, first)

    sf.deploy(model, first, lag="90 minutes", header=", clustered_by (customer)",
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
