"""Small tables over few values, so that rows collide, and batches of changes to them."""
from dataclasses import dataclass, replace

# Too long for an index entry, even compressed.
WIDE = "(SELECT string_agg(md5(g::text), '') FROM generate_series({0}, {0} + 199) g)"

# The generator's types: their SQL type, and their values.  Floats are
# multiples of a quarter, so that their sums do not depend on the order.
TYPES = {
    "int": ("int", ["0", "1", "2", "3", "4"]),
    "text": ("text", ["'a'", "'b'", "'ab'", "'A'", "''", "'it''s'"]),
    "money": ("numeric(8,2)", ["0.00", "1.50", "2.00", "-1.50", "10.25", "'NaN'"]),
    "numeric": ("numeric", ["1", "1.0", "1.00", "2.5", "-2.500", "0", "3", "0.125", "'NaN'", "'Infinity'",
                            "'-Infinity'"]),
    "float": ("float8", ["0", "0.25", "1", "-1.5", "2", "1024", "'NaN'", "'Infinity'"]),
    "bool": ("bool", ["true", "false"]),
    "date": ("date", ["'2024-01-31'", "'2024-02-01'", "'2024-02-29'", "'2023-12-31'"]),
    "time": ("timestamptz", ["'2024-01-31 23:59:59+00'", "'2024-02-01 00:00+00'", "'2024-02-01 12:30+00'",
                             "'2024-03-31 01:30+00'", "'infinity'"]),
    "span": ("interval", ["'0'", "'1 hour'", "'-90 minutes'", "'0.000001 seconds'", "'30 hours'"]),
    "cash": ("money", ["'0'", "'1.50'", "'-2'", "'1000'"]),
    "bits": ("bit(3)", ["'000'", "'101'", "'110'", "'111'"]),
    "array": ("int[]", ["'{1}'", "'{}'", "'{1,1,2}'", "'{3,NULL}'"]),
    "jsonb": ("jsonb", ["""'{"a": 1}'""", "'{}'", """'{"a": 2, "b": [1, 1]}'""", """'{"a": null, "b": [3]}'"""]),
    "json": ("json", ["""'{"a":1}'""", """'{"a": 1}'""", "'{}'", """'{"a": "x", "a": "y"}'"""]),
}

# Equal values of these types look the same, so it does not matter which of them a query returns.
CANONICAL = ("int", "text", "money", "float", "bool", "date", "time", "span", "cash", "bits", "array", "jsonb")
COMPARABLE = (*CANONICAL, "numeric")

# Other SQL types that a column may have, and that take the same values.
VARIANTS = {"int": ["bigint", "smallint", "information_schema.cardinal_number"],  # the last is a domain
            "text": ["varchar", 'text COLLATE "C"'], "float": ["float4"], "time": ["timestamp"]}

# Their authors declared no volatility.
FUNCTIONS = ("CREATE FUNCTION or_zero(n bigint) RETURNS bigint LANGUAGE sql AS 'SELECT coalesce(n, 0)'",
             "CREATE FUNCTION least_of(bigint, bigint) RETURNS bigint STRICT RETURN least($1, $2)")

AWKWARD_NAMES = ['"Mixed Case"', '"order"', "weight", "xid", '"é"']


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict  # name: type
    variants: dict  # name: SQL type, where it is not the usual one
    key: str = ""  # the constraint on id
    partitioned: bool = False
    indexed: bool = False

    def without(self, column):
        return replace(self, columns={name: kind for name, kind in self.columns.items() if name != column})

    def __str__(self):
        columns = [f"{name} {self.variants.get(name, TYPES[kind][0])} {self.key if name == 'id' else ''}".strip()
                   for name, kind in self.columns.items()]
        sql = f"CREATE TABLE {self.name} ({', '.join(columns)})"
        if self.partitioned:
            sql += (f" PARTITION BY LIST (id); CREATE TABLE {self.name}_a PARTITION OF {self.name} FOR VALUES IN (0, 2)"
                    f"; CREATE TABLE {self.name}_b PARTITION OF {self.name} DEFAULT")
        return sql + (f"; CREATE INDEX ON {self.name} (k)" if self.indexed else "")


@dataclass(frozen=True)
class Insert:
    table: str
    rows: list  # of {column: literal}
    suffix: str = ""

    def without(self, column):
        return replace(self, rows=[{name: value for name, value in row.items() if name != column} for row in self.rows])

    def __str__(self):
        rows = ", ".join(f"({', '.join(row.values())})" for row in self.rows)
        return f"INSERT INTO {self.table} VALUES {rows}{self.suffix}"


class Schema:
    """Statements are tables, inserts, or plain text; str() gives the SQL of each."""

    def __init__(self, random):
        self.random = random
        self.tables = [self._table(f"t{number}") for number in range(1, random.randint(2, 4) + 1)]
        self.setup = [*FUNCTIONS, *self.tables]
        for table in self.tables:
            if random.random() < 0.95:
                self.setup.append(self._insert(table, random.randint(4, 10)))
            if random.random() < 0.7:
                self.setup.append(f"ANALYZE {table.name}")

    def _table(self, name):
        random = self.random
        columns = {"id": "int", "k": "int", "v": "int"}
        for kind in random.sample(list(TYPES)[1:], random.randint(2, 4)):
            columns[f"{kind}_1"] = kind
        if random.random() < 0.3:
            columns[random.choice(AWKWARD_NAMES)] = random.choice(("int", "text"))
        variants = {name: random.choice(VARIANTS[kind]) for name, kind in columns.items()
                    if kind in VARIANTS and random.random() < 0.2}
        key = random.choices(("", "PRIMARY KEY", "UNIQUE"), (5, 4, 1))[0]
        return Table(name, columns, variants, key, random.random() < 0.15, random.random() < 0.5)

    def _value(self, table, column):
        kind = table.columns[column]
        if column == "id" and table.key:
            return "NULL" if table.key == "UNIQUE" and self.random.random() < 0.3 else str(self.random.randrange(10))
        if self.random.random() < 0.15:
            return "NULL"
        if kind == "text" and self.random.random() < 0.08:
            return WIDE.format(self.random.randrange(2))
        return self.random.choice(TYPES[kind][1])

    def _insert(self, table, count):
        rows = []
        for _ in range(count):
            duplicate = rows and self.random.random() < 0.2
            rows.append(rows[-1] if duplicate else {column: self._value(table, column) for column in table.columns})
        return Insert(table.name, rows, " ON CONFLICT DO NOTHING" if table.key else "")

    def _condition(self):
        column, value = self.random.choice(("id", "k", "v")), self.random.randrange(5)
        return self.random.choices(
            (f"{column} = {value}", f"{column} IS NULL", f"{column} > {value}", "true"), (12, 2, 3, 1))[0]

    def _update(self, table):
        assignments = []
        for column in self.random.sample(list(table.columns)[bool(table.key):], self.random.randint(1, 2)):
            rotate = table.columns[column] == "int" and self.random.random() < 0.4
            assignments.append(f"{column} = {f'({column} + 1) % 5' if rotate else self._value(table, column)}")
        return f"UPDATE {table.name} SET {', '.join(assignments)} WHERE {self._condition()}"

    def _change(self, table):
        name, old, new = table.name, self.random.randrange(5), self.random.randrange(10)
        kinds = (
            (10, lambda: self._insert(table, self.random.randint(1, 3))),
            (10, lambda: self._update(table)),
            (5, lambda: f"DELETE FROM {name} WHERE {self._condition()}"),
            # One copy of a row that may have several.
            (2, lambda: f"DELETE FROM {name} WHERE (tableoid, ctid) = "
                        f"(SELECT tableoid, ctid FROM {name} WHERE {self._condition()} ORDER BY id, k, v LIMIT 1)"),
            (2, lambda: f"UPDATE {name} SET id = {new} WHERE id = {old} AND NOT EXISTS "
                        f"(SELECT FROM {name} WHERE id = {new})"),
            (1, lambda: f"UPDATE {name} SET k = k"),
            (1, lambda: f"BEGIN; SAVEPOINT s; DELETE FROM {name}; ROLLBACK TO s; {self._update(table)}; COMMIT"),
            (3 * table.partitioned, lambda: f"UPDATE {name}_b SET v = {old} WHERE {self._condition()}"),
        )
        weights, makers = zip(*kinds)
        return self.random.choices(makers, weights)[0]()

    def step(self):
        """A batch of changes: to one table, which hides less, or to all at once."""
        tables = self.tables if self.random.random() < 0.65 else [self.random.choice(self.tables)]
        return [self._change(table) for table in tables for _ in range(self.random.randint(1, 3))]
