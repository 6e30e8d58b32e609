"""The account's objects, and the documented rules by which statements change them."""
import time
from dataclasses import dataclass, field

from . import grammar
from .grammar import Reader, SqlError, Token

CREATE_PROPERTIES = {"DYNAMIC TABLE": grammar.DYNAMIC_TABLE_PROPERTIES, "TABLE": grammar.TABLE_PROPERTIES,
                     "VIEW": grammar.VIEW_PROPERTIES}
SHOW_COLUMNS = ["created_on", "name", "database_name", "schema_name", "rows", "target_lag", "refresh_mode",
                "refresh_mode_reason", "warehouse", "scheduling_state", "data_timestamp", "cluster_by"]
HISTORY_COLUMNS = ["NAME", "SCHEMA_NAME", "DATABASE_NAME", "STATE", "STATE_CODE", "STATE_MESSAGE", "DATA_TIMESTAMP"]
SUCCESS = ["status"], [["Statement executed successfully."]]


def missing(kind, name):
    return SqlError(f"{kind} '{'.'.join(name)}' does not exist or not authorized.", "002003", "02000")


def spell_lag(lag):
    """Normalized, as in "1 hour 30 minutes"."""
    if lag == "DOWNSTREAM":
        return lag
    parts = []
    for unit, seconds in reversed(grammar.LAG_UNITS.items()):
        count, lag = divmod(lag, seconds)
        parts += [f"{count} {unit}{'s' * (count > 1)}"] * (count > 0)
    return " ".join(parts)


def spell_clustering(keys):
    return f"LINEAR({''.join(keys)})" if keys else ""


@dataclass
class Relation:
    kind: str
    properties: dict = field(default_factory=dict)
    reads: list = field(default_factory=list)
    grants: set = field(default_factory=set)
    columns: set = None         # if a test gives them, queries are held to them
    warehouse: str = None       # on which it was last filled
    user_suspended: bool = False
    stale: bool = False         # its sources no longer have the changes that it needs
    loads: int = 1
    data_timestamp: float = field(default_factory=time.time)
    errors: list = field(default_factory=list)  # of (data timestamp, message)


class Catalog:
    """Names are tuples of database, schema and relation."""

    def __init__(self):
        self.warehouses = ["ETL", "DATALAKE"]
        self.default_warehouse = "DATALAKE"
        self.databases = {"ANALYTICS"}
        self.schemas = {("ANALYTICS", "PUBLIC")}
        self.roles = {"PUBLIC", "ANALYST", "AUDITOR"}
        self.outsiders = set()  # roles to which nothing has been granted
        self.offending_rows = 0  # what every audit counts
        self.relations = {}
        self.broken_views = []  # those whose table was dropped, which Snowflake allows
        self.context = {}

    def add_table(self, name, columns=None):
        name = tuple(name.split("."))
        self.databases.add(name[0])
        self.schemas.add(name[:2])
        self.relations[name] = Relation("TABLE", columns=columns)

    def of_kind(self, kind):
        return {name: relation for name, relation in self.relations.items() if relation.kind == kind}

    def is_suspended(self, name):
        """Suspension spreads downstream."""
        relation = self.relations.get(name)
        return bool(relation) and relation.kind == "DYNAMIC TABLE" and (
            relation.user_suspended or any(map(self.is_suspended, relation.reads)))

    def execute(self, sql, context):
        """Returns the names of the result's columns and its rows, or raises SqlError."""
        self.context = context
        reader = Reader(grammar.tokenize(sql))
        if reader.peek() == Token("word", "WITH"):
            return self._audit(reader)
        verb = reader.choose("CREATE", "ALTER", "DROP", "INSERT", "SHOW", "SELECT", "EXPLAIN", "GRANT", "REVOKE")
        return getattr(self, f"_{verb.lower()}")(reader) or SUCCESS

    def _qualify(self, name, parts=3):
        defaults = (self.context.get("database"), self.context.get("schema", "PUBLIC"))
        name = defaults[:parts - len(name)] + name
        if None in name or len(name) != parts:
            raise SqlError("This session does not have a current database.", "090105", "22000")
        return name

    def _is_outsider(self):
        return self.context.get("role") in self.outsiders

    def _find(self, reader, kind):
        """The name that comes next, and its relation; None for one that IF EXISTS excuses."""
        optional = reader.accept("IF EXISTS")
        name = self._qualify(reader.name())
        relation = None if self._is_outsider() else self.relations.get(name)
        if not relation and not optional:
            raise missing(kind.capitalize(), name)
        if relation and relation.kind != kind:
            raise SqlError(f"Object found is of type '{relation.kind}', not specified type '{kind}'.", "002203")
        return name, relation

    def _resolve(self, name, home):
        """A view or a dynamic table looks in its own schema, "home"; any other query along the search path."""
        if home:
            candidates = [home[:3 - len(name)] + name]
        elif len(name) == 1:
            candidates = [self._qualify(name), self._qualify(("PUBLIC", *name))]
        else:
            candidates = [self._qualify(name)]
        for candidate in candidates:
            if candidate in self.relations:
                return candidate
        raise missing("Object", candidates[0])

    def _read_query(self, reader, home=None):
        if reader.peek().value not in ("SELECT", "WITH", "("):
            raise reader.unexpected()
        tokens = reader.tokens[reader.position:]
        names = [self._resolve(name, home) for name in grammar.read_relation_names(reader)]
        reader.end()
        if names and all(self.relations[name].columns for name in names):
            self._check_columns(tokens, names)
        return names

    def _check_columns(self, tokens, names):
        """Each quoted name must be a column's, a relation's or an alias."""
        known = {token.value for previous, token in zip(tokens, tokens[1:]) if previous == Token("word", "AS")}
        known = known.union(*names, *(self.relations[name].columns for name in names))
        for token in tokens:
            if token.kind == "quoted" and token.value not in known:
                raise SqlError(f"invalid identifier '{token.value}'", "000904")

    def _create(self, reader):
        if reader.accept("SCHEMA IF NOT EXISTS"):
            schema = self._qualify(reader.name(), 2)
            reader.end()
            if schema[0] not in self.databases:
                raise missing("Database", schema[:1])
            return self.schemas.add(schema)
        if reader.accept("ROW ACCESS POLICY"):
            return self._create_policy(reader)
        replace = reader.accept("OR REPLACE")
        transient = reader.accept("TRANSIENT")
        kind = reader.choose("DYNAMIC TABLE", "DYNAMIC ICEBERG TABLE", "TABLE", "VIEW", "SECURE VIEW")
        kind = kind.replace(" ICEBERG", "").replace("SECURE ", "")
        name = self._qualify(reader.name())
        relation = Relation(kind, self._read_create_properties(reader, kind))
        query = reader.tokens[reader.position:]
        relation.reads = self._read_query(reader, None if kind == "TABLE" else name[:2])
        if kind == "TABLE":
            self._fill(relation)
            relation.columns = self._plain_columns(query)
        if transient and relation.properties.get("DATA_RETENTION_TIME_IN_DAYS", 0) > 1:
            raise SqlError("invalid value for parameter 'DATA_RETENTION_TIME_IN_DAYS'", "001008", "22023")
        if name[:2] not in self.schemas:
            raise missing("Schema", name[:2])
        if old := self.relations.get(name):
            if not replace or old.kind != kind:
                raise SqlError(f"Object '{name[2]}' already exists as {old.kind}.", "002002", "42710")
            relation.grants = old.grants if "COPY GRANTS" in relation.properties else set()
        if kind == "DYNAMIC TABLE":
            self._check_dynamic_table(name, relation)
        self.relations[name] = relation

    def _create_policy(self, reader):
        """No query is run here, so its condition is of no use."""
        reader.name()
        reader.choose("AS")
        reader.parenthesized()
        reader.choose("RETURNS BOOLEAN - >")

    def _plain_columns(self, query):
        """Those of SELECT a, b FROM ..., and None for any other query."""
        items = query[1:query.index(Token("word", "FROM"))] if Token("word", "FROM") in query else []
        is_plain = all(token.kind == "word" for token in items[::2]) and set(items[1::2]) == {Token("symbol", ",")}
        return {token.value for token in items[::2]} if is_plain else None

    def _read_create_properties(self, reader, kind):
        properties = {}
        if reader.peek().value == "(":
            properties["COLUMNS"] = reader.parenthesized()
        while not reader.accept("AS"):
            if reader.accept("COPY GRANTS"):
                properties["COPY GRANTS"] = True
            elif reader.accept("ROW ACCESS POLICY"):
                properties["ROW ACCESS POLICY"] = reader.name(), reader.choose("ON"), reader.parenthesized()
            elif kind != "VIEW" and reader.accept("CLUSTER BY"):
                properties["CLUSTER BY"] = reader.parenthesized()
            elif kind == "DYNAMIC TABLE" and (reader.accept("FROZEN WHERE") or reader.accept("IMMUTABLE WHERE")):
                properties["FROZEN WHERE"] = reader.parenthesized()
            else:
                grammar.read_property(reader, CREATE_PROPERTIES[kind], properties)
        return properties

    def _upstream(self, relation, through_view=False):
        """The dynamic tables that it reads."""
        for parent in filter(None, map(self.relations.get, relation.reads)):
            if parent.kind == "VIEW":
                yield from self._upstream(parent, True)
            elif parent.kind == "DYNAMIC TABLE":
                if through_view:
                    raise SqlError("A dynamic table cannot read a view over a dynamic table.", "002712", "0A000")
                yield parent

    def _check_dynamic_table(self, name, table):
        for required in ("TARGET_LAG", "WAREHOUSE"):
            if required not in table.properties:
                raise SqlError(f"Missing option(s): [{required}]", "002029", "42601")
        if table.properties["WAREHOUSE"] not in self.warehouses:
            raise missing("Warehouse", (table.properties["WAREHOUSE"],))
        children = [child for child in self.of_kind("DYNAMIC TABLE").values() if name in child.reads]
        for pair in [(parent, table) for parent in self._upstream(table)] + [(table, child) for child in children]:
            above, below = (relation.properties["TARGET_LAG"] for relation in pair)
            if "DOWNSTREAM" not in (above, below) and below < above:
                raise SqlError("A dynamic table's lag must be at least that of those it reads.", "002715", "22023")

    def _alter(self, reader):
        kind = reader.choose("DYNAMIC TABLE", "TABLE", "VIEW")
        name, old = self._find(reader, kind)
        if not old:
            return
        if kind == "TABLE" and reader.accept("SET CHANGE_TRACKING ="):
            return self._track_changes(name, reader.choose("TRUE", "FALSE") == "TRUE")
        new = Relation(**{**vars(old), "properties": dict(old.properties)})
        dynamic = kind == "DYNAMIC TABLE"
        known = grammar.ALTERABLE_PROPERTIES if dynamic else CREATE_PROPERTIES[kind]
        action = reader.choose("SET", "UNSET", "ALTER COLUMN",
                               *["CLUSTER BY", "DROP CLUSTERING KEY"] * (kind != "VIEW"),
                               *["SUSPEND", "RESUME", "REFRESH"] * dynamic)
        self._change(new, action, reader, known)
        reader.end()
        if dynamic:
            self._check_dynamic_table(name, new)
        if action == "REFRESH":
            self._refresh(new)
        self.relations[name] = new

    def _track_changes(self, name, enabled):
        for table in self.of_kind("DYNAMIC TABLE").values():
            table.stale |= name in table.reads and not enabled

    def _change(self, relation, action, reader, known):
        if action == "SET":
            changes = {}
            while not changes or reader.accept(",") or reader.peek().kind != "end":
                grammar.read_property(reader, known, changes)
            relation.properties.update(changes)
        elif action == "UNSET":
            relation.properties.pop(reader.choose(*known), None)
            while reader.accept(","):
                relation.properties.pop(reader.choose(*known), None)
        elif action == "ALTER COLUMN":
            column = reader.identifier()
            unset = reader.choose("COMMENT", "UNSET COMMENT") == "UNSET COMMENT"
            relation.properties[f"COMMENT ON {column}"] = None if unset else reader.take("string")
        elif action == "CLUSTER BY":
            relation.properties[action] = reader.parenthesized()
        elif action == "DROP CLUSTERING KEY":
            relation.properties.pop("CLUSTER BY", None)
        elif action != "REFRESH":
            relation.user_suspended = action == "SUSPEND"

    def _refresh(self, table):
        if table.stale:
            raise SqlError("Change tracking is not enabled or has been missing for the time range requested.", "091930")
        for name in table.reads:
            if name not in self.relations:
                raise missing("Object", name)
        for parent in self._upstream(table):
            self._refresh(parent)
        table.loads += 1
        table.data_timestamp = time.time()

    def _drop(self, reader):
        if reader.accept("SCHEMA IF EXISTS"):
            schema = self._qualify(reader.name(), 2)
            reader.end()
            self.relations = {name: relation for name, relation in self.relations.items() if name[:2] != schema}
            return self.schemas.discard(schema)
        kind = reader.choose("DYNAMIC TABLE", "TABLE", "VIEW")
        name, _ = self._find(reader, kind)
        reader.end()
        self.relations.pop(name, None)
        self.broken_views += [view for view, relation in self.of_kind("VIEW").items() if name in relation.reads]

    def _insert(self, reader):
        reader.choose("OVERWRITE INTO")
        _, table = self._find(reader, "TABLE")
        self._read_query(reader)
        self._fill(table)
        table.loads += 1

    def _fill(self, table):
        table.warehouse = self.context.get("warehouse", self.default_warehouse)
        if table.warehouse not in self.warehouses:
            raise SqlError("No active warehouse selected in the current session.", "000606", "57P03")

    def _explain(self, reader):
        self._read_query(reader)
        return ["step", "operation"], [["1", "Result"]]

    def _audit(self, reader):
        self._read_query(reader)
        return ["COUNT"], [[str(self.offending_rows)]]

    def _privilege(self, reader, preposition):
        reader.choose("SELECT ON VIEW")
        _, view = self._find(reader, "VIEW")
        reader.choose(f"{preposition} ROLE")
        role = reader.identifier()
        reader.end()
        if role not in self.roles:
            raise missing("Role", (role,))
        return view.grants, role

    def _grant(self, reader):
        set.add(*self._privilege(reader, "TO"))

    def _revoke(self, reader):
        set.discard(*self._privilege(reader, "FROM"))

    def _show(self, reader):
        if reader.choose("WAREHOUSES", "DYNAMIC TABLES IN SCHEMA") == "WAREHOUSES":
            reader.end()
            return ["name", "state"], [[name, "STARTED"] for name in self.warehouses]
        schema = self._qualify(reader.name(), 2)
        reader.end()
        if schema not in self.schemas or self._is_outsider():
            raise SqlError("Object does not exist, or operation cannot be performed.", "002043", "02000")
        return SHOW_COLUMNS, [
            ["0.000000000", name[2], *schema, "0", spell_lag(table.properties["TARGET_LAG"]), "INCREMENTAL", None,
             table.properties["WAREHOUSE"], "SUSPENDED" if self.is_suspended(name) else "RUNNING",
             f"{table.data_timestamp:.9f}", spell_clustering(table.properties.get("CLUSTER BY"))]
            for name, table in sorted(self.of_kind("DYNAMIC TABLE").items()) if name[:2] == schema]

    def _select(self, reader):
        if reader.accept("CURRENT_WAREHOUSE ( )"):
            reader.end()
            return ["CURRENT_WAREHOUSE()"], [[self.context.get("warehouse", self.default_warehouse)]]
        reader.choose("* FROM TABLE (")
        _, *function = self._qualify(reader.name())
        if function != ["INFORMATION_SCHEMA", "DYNAMIC_TABLE_REFRESH_HISTORY"]:
            raise missing("Function", function)
        reader.choose("( ERROR_ONLY => TRUE , RESULT_LIMIT =>")
        if not 0 < int(reader.take("number")) <= 10000:
            raise SqlError("RESULT_LIMIT is out of range")
        reader.choose(") )")
        reader.end()
        return HISTORY_COLUMNS, [
            [name[2], name[1], name[0], "FAILED", "100051", message, f"{when:.9f}"]
            for name, table in self.relations.items() for when, message in table.errors]
