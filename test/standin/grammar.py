"""Snowflake's tokens, and the grammar of the properties of its tables."""
import re
from typing import NamedTuple

TOKEN = re.compile(r"""
    (?P<space>  \s+ | --[^\n]* | //[^\n]* | /\*.*?\*/ )
  | (?P<string> '(?:[^'\\]|\\.|'')*' | \$\$.*?\$\$ )
  | (?P<quoted> "(?:[^"]|"")+" )
  | (?P<word>   [A-Za-z_][A-Za-z0-9_$]* )
  | (?P<number> \d+(?:\.\d*)?(?:[eE][-+]?\d+)? )
  | (?P<symbol> => | :: | [-+*/%=<>!|(),.;:\[\]{}$?^] )
""", re.VERBOSE | re.DOTALL)
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "0": "\0"}
LAG_UNITS = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}


class SqlError(Exception):
    def __init__(self, message, code="001003", state="42000"):
        super().__init__(message)
        self.body = {"code": code, "sqlState": state, "message": f"SQL compilation error:\n{message}"}


class Token(NamedTuple):
    kind: str
    value: str


CLAUSES = "SELECT VALUES WHERE GROUP HAVING QUALIFY ORDER LIMIT UNION EXCEPT INTERSECT MINUS CONNECT".split()
NO_RELATIONS = {Token("word", word) for word in ("LATERAL", "TABLE", "VALUES", "SELECT", "WITH", "DUAL")}


def _unescape(literal):
    if literal.startswith("$$"):
        return literal[2:-2]
    return re.sub(r"''|\\(.)", lambda match: ESCAPES.get(match[1], match[1] or "'"), literal[1:-1], flags=re.DOTALL)


def tokenize(sql):
    tokens, position = [], 0
    while position < len(sql):
        match = TOKEN.match(sql, position)
        if not match:
            raise SqlError(f"parse error at position {position} near {sql[position:position + 20]!r}")
        position, kind, text = match.end(), match.lastgroup, match[0]
        if kind == "string":
            tokens.append(Token(kind, _unescape(text)))
        elif kind == "quoted":
            tokens.append(Token(kind, text[1:-1].replace('""', '"')))
        elif kind != "space":
            tokens.append(Token(kind, text.upper()))
    if Token("symbol", ";") in tokens[:-1]:
        raise SqlError("Actual statement count did not match the desired statement count 1.", "000008", "0A000")
    return tokens


class Reader:
    def __init__(self, tokens):
        self.tokens = tokens
        self.position = 0

    def peek(self, ahead=0):
        position = self.position + ahead
        return self.tokens[position] if position < len(self.tokens) else Token("end", "<EOF>")

    def unexpected(self):
        return SqlError(f"syntax error: unexpected {self.peek().value!r}")

    def accept(self, words):
        """Consumes these keywords or symbols, if they come next."""
        words = words.split()
        ahead = self.tokens[self.position:self.position + len(words)]
        found = [token.value for token in ahead if token.kind in ("word", "symbol")] == words
        self.position += len(words) * found
        return found

    def choose(self, *choices):
        for choice in choices:
            if self.accept(choice):
                return choice
        raise self.unexpected()

    def take(self, *kinds):
        token = self.peek()
        if token.kind not in kinds:
            raise self.unexpected()
        self.position += 1
        return token.value

    def end(self):
        self.take("end")

    def identifier(self):
        name = self.take("word", "quoted")
        if len(name) > 255:
            raise SqlError("identifier is longer than 255 characters")
        return name

    def name(self):
        parts = [self.identifier()]
        while self.accept("."):
            parts.append(self.identifier())
        return tuple(parts)

    def parenthesized(self):
        """The values of the tokens between a pair of parentheses."""
        self.choose("(")
        start, depth = self.position, 1
        while depth:
            depth += {Token("symbol", "("): 1, Token("symbol", ")"): -1}.get(self.peek(), 0)
            self.take("word", "quoted", "string", "number", "symbol")
        return [token.value for token in self.tokens[start:self.position - 1]]


def read_lag(reader):
    """In seconds, or "DOWNSTREAM"."""
    text = "DOWNSTREAM" if reader.accept("DOWNSTREAM") else reader.take("string")
    if text.upper() == "DOWNSTREAM":
        return "DOWNSTREAM"
    match = re.fullmatch(r"(\d+) (second|minute|hour|day)s?", text.lower())
    if not match:
        raise SqlError(f"invalid value {text!r} for property 'TARGET_LAG'", "001422", "22023")
    seconds = int(match[1]) * LAG_UNITS[match[2]]
    if seconds < 60:
        raise SqlError("Dynamic Tables do not support lag values under 60 second(s).", "002755", "22023")
    return seconds


def _read_days(reader):
    days = reader.take("number")
    if not days.isdigit() or int(days) > 90:
        raise SqlError(f"invalid number of days: {days}", "001008", "22023")
    return int(days)


def _one_of(*values):
    def read(reader):
        if reader.peek().value.upper() not in values:
            raise reader.unexpected()
        return reader.take("word", "string").upper()
    return read


def _read_string(reader):
    return reader.take("string")


VIEW_PROPERTIES = {"COMMENT": _read_string}
TABLE_PROPERTIES = {
    **VIEW_PROPERTIES, "DATA_RETENTION_TIME_IN_DAYS": _read_days, "MAX_DATA_EXTENSION_TIME_IN_DAYS": _read_days}
ALTERABLE_PROPERTIES = {
    **TABLE_PROPERTIES, "TARGET_LAG": read_lag, "WAREHOUSE": Reader.identifier,
    "INITIALIZATION_WAREHOUSE": Reader.identifier}
DYNAMIC_TABLE_PROPERTIES = {
    **ALTERABLE_PROPERTIES, "REFRESH_MODE": _one_of("AUTO", "FULL", "INCREMENTAL", "ADAPTIVE"),
    "INITIALIZE": _one_of("ON_CREATE", "ON_SCHEDULE"),
    "EXTERNAL_VOLUME": _read_string, "CATALOG": _read_string, "BASE_LOCATION": _read_string}


def read_property(reader, known, into):
    name = reader.take("word")
    if name not in known or name in into:
        raise SqlError(f"invalid or repeated property '{name}'", "001420", "22023")
    reader.choose("=")
    into[name] = known[name](reader)


def _read_relation(reader):
    """The name that comes next in FROM, or None for anything else."""
    if reader.accept("IDENTIFIER (") or (reader.peek(2).kind == "string" and reader.accept("TABLE (")):
        name = _read_relation(Reader(tokenize(reader.take("string"))))
        reader.choose(")")
        return name
    if reader.peek().kind not in ("word", "quoted") or reader.peek() in NO_RELATIONS:
        return None
    if reader.peek(1) == reader.peek(2) == Token("symbol", "."):
        database = reader.identifier()
        reader.choose(". .")
        return database, "PUBLIC", reader.identifier()
    return reader.name()


def _read_cte_name(reader):
    name = reader.identifier()
    if reader.peek() == Token("symbol", "("):
        reader.parenthesized()
    reader.choose("AS")
    return (name,)


def read_relation_names(reader, ctes=frozenset(), clause=None):
    """The relations that are read up to the end of the statement, or of the parentheses that the reader is in."""
    names, wanted, selects = [], clause == "FROM", False
    while reader.peek().kind != "end" and reader.peek() != Token("symbol", ")"):
        if wanted and (name := _read_relation(reader)):
            names += [name] * (name not in ctes)
        elif reader.accept("("):
            names += read_relation_names(reader, ctes, "FROM" if wanted else None)
            reader.choose(")")
        elif reader.accept("WITH RECURSIVE") or reader.accept("WITH") or (clause == "WITH" and reader.accept(",")):
            ctes, clause = ctes | {_read_cte_name(reader)}, "WITH"
        elif (selects and reader.accept("FROM")) or (clause == "FROM" and any(map(reader.accept, ("JOIN", ",")))):
            clause, wanted = "FROM", True
            continue
        elif not reader.accept("DISTINCT FROM"):
            token = reader.peek()
            reader.position += 1
            selects |= token == Token("word", "SELECT")
            clause = token.value if token.kind == "word" and token.value in CLAUSES else clause
        wanted = False
    return names
