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

    def peek(self):
        return self.tokens[self.position] if self.position < len(self.tokens) else Token("end", "<EOF>")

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


def read_relation_names(reader):
    """The names after FROM and JOIN in the rest of the statement, less those of its CTEs."""
    names, local, openers = [], set(), []
    tokens = reader.tokens
    while (token := reader.peek()).kind != "end":
        previous = tokens[reader.position - 1]
        in_call = openers and openers[-1] in ("EXTRACT", "TRIM", "SUBSTRING")
        reader.position += 1
        if token == Token("symbol", "("):
            openers.append(previous.value)
        elif token == Token("symbol", ")"):
            if not openers:
                raise SqlError("syntax error: unexpected ')'")
            openers.pop()
        elif previous in (Token("word", "WITH"), Token("word", "RECURSIVE"), Token("symbol", ",")):
            if reader.peek() in (Token("word", "AS"), Token("symbol", "(")):
                local.add((token.value,))
        elif token in (Token("word", "FROM"), Token("word", "JOIN")) and not in_call and previous.value != "DISTINCT":
            if reader.peek().kind in ("word", "quoted") and reader.peek().value not in ("LATERAL", "TABLE", "VALUES"):
                names.append(reader.name())
    if openers:
        raise reader.unexpected()
    return [name for name in names if name not in local]
