"""Runs Snowflake's SQL in PostgreSQL, with Snowflake's documented behaviour where the two differ.

This is a reading of Snowflake's manual, not Snowflake.  It catches a translation that is malformed, that calls a
function which is not listed here or in imitation.sql, or that walks into a known difference.
"""
import re
from pathlib import Path

from standin.grammar import TOKEN, Token, tokenize

FUNCTIONS = (Path(__file__).parent / "imitation.sql").read_text()
IMITATED = {name.upper() for name in re.findall(r"CREATE (?:FUNCTION|AGGREGATE) snow\.(\w+)", FUNCTIONS)}
ALIKE = set("""
    ABS ACOS ASIN ATAN ATAN2 CBRT CEIL CHR COALESCE CORR COS COVAR_POP COVAR_SAMP CUME_DIST CURRENT_TIMESTAMP
    DEGREES DENSE_RANK EXP FIRST_VALUE FLOOR GROUPING LAG LAST_VALUE LEAD LENGTH LN LOWER LPAD LTRIM MAX MD5 MIN MOD
    NTH_VALUE NTILE NULLIF PERCENT_RANK PERCENTILE_CONT PERCENTILE_DISC PI POWER RADIANS RANK REGEXP_COUNT REGEXP_INSTR
    REGR_INTERCEPT REGR_SLOPE REPEAT REPLACE REVERSE ROW_NUMBER RPAD RTRIM SIGN SIN SPLIT_PART SQRT STDDEV_POP
    STDDEV_SAMP SUM TAN TIME TO_DATE TRANSLATE TRUNC UPPER VAR_POP VAR_SAMP""".split())
RENAMED = {
    "BOOLAND_AGG": "bool_and", "BOOLOR_AGG": "bool_or", "GREATEST_IGNORE_NULLS": "greatest", "TRIM": "btrim",
    "LEAST_IGNORE_NULLS": "least", "STARTSWITH": "starts_with", "UNICODE": "ascii", "DATE_FROM_PARTS": "make_date",
    "TO_BINARY": "decode", "ARRAY_CONSTRUCT": "jsonb_build_array", "OBJECT_CONSTRUCT_KEEP_NULL": "jsonb_build_object",
    "NUMBER": "numeric", "TIMESTAMP_NTZ": "timestamp", "TIMESTAMP_LTZ": "timestamptz", "TO_VARIANT": "to_jsonb",
    "TO_TIMESTAMP_NTZ": "snow.to_timestamp_ntz", "BITAND": "int4and", "BITOR": "int4or", "BITXOR": "int4xor"}
TYPES = {"VARIANT": "jsonb", "ARRAY": "jsonb", "BINARY": "bytea"}
WITH_DATE_PART = {"DATE_PART", "DATEADD", "DATEDIFF"}
MISSING_SYNTAX = re.compile(r"\b(FILTER \(|DISTINCT ON|AT TIME ZONE|(INTERSECT|EXCEPT) ALL)")


def _nest(tokens):
    """Tokens, with a list for each pair of parentheses."""
    items = []
    for token in tokens:
        if token == Token("symbol", ")"):
            break
        items.append(_nest(tokens) if token == Token("symbol", "(") else token)
    return items


def _split(items):
    parts = [[]]
    for item in items:
        parts.append([]) if item == Token("symbol", ",") else parts[-1].append(item)
    return parts


def _word(value):
    return Token("word", value)


def _call(name, items):
    arguments = [_render(part) for part in _split(items)]
    if name == "IFF":
        return "CASE WHEN {} THEN {} ELSE {} END".format(*arguments)
    if name == "FLATTEN":
        arguments = [argument.split("=>", 1)[1] for argument in arguments]
        arguments[0] = f"to_jsonb({arguments[0]})"
    if name in WITH_DATE_PART:
        arguments[0] = f"'{arguments[0].lower()}'"
    if name == "COUNT" and arguments == ["*"]:
        return "count(*)"
    if name == "TO_VARIANT" and items[0].kind == "string":
        arguments[0] += "::text"
    assert name in IMITATED | ALIKE | set(RENAMED), f"{name} is not known to be one of Snowflake's functions"
    return f"{RENAMED.get(name, f'snow.{name}' if name in IMITATED else name)}({', '.join(arguments)})"


def _move_order(items):
    """LISTAGG(x) WITHIN GROUP (ORDER BY o) has its order inside the call here, or in the window."""
    for n, item in enumerate(items):
        if item == _word("WITHIN") and items[n - 2].value in ("LISTAGG", "ARRAY_AGG"):
            order = items[n + 2]
            if items[n + 3:n + 4] == [_word("OVER")]:
                items[n + 4] += order + tokenize("ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING")
            else:
                items[n - 1] += order
            del items[n:n + 3]


def _unqualify(items):
    """QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY o) = 1 keeps the first row for each k."""
    n, select = items.index(_word("QUALIFY")), items.index(_word("SELECT"))
    assert [items[n + 1].value, items[n + 5].value, items[n + 6].value] == ["ROW_NUMBER", "=", "1"]
    window = items[n + 4]
    keys, order = window[2:window.index(_word("ORDER"))], window[window.index(_word("ORDER")) + 2:]
    order = [] if order == [_word("NULL")] else [Token("symbol", ","), *order]
    inner = [*items[:select + 1], *tokenize("DISTINCT ON"), keys, *items[select + 1:n], *tokenize("ORDER BY"),
             *keys, *order]
    return [*tokenize("SELECT * FROM"), inner, _word("QUALIFIED"), *items[n + 7:]]


def _render(items):
    _move_order(items)
    if _word("QUALIFY") in items:
        items = _unqualify(items)
    out = []
    for previous, item in zip([None, *items], items):
        if isinstance(item, list):
            if isinstance(previous, Token) and previous.kind == "call":
                out[-1] = _render(item) if previous.value == "TABLE" else _call(previous.value, item)
            else:
                out.append(f"({_render(item)})")
        elif item.kind == "string":
            out.append("'" + item.value.replace("'", "''") + "'")
        elif item.kind == "quoted":
            name = item.value.lower() if re.fullmatch(r"[A-Z_][A-Z0-9_$]*", item.value) else item.value
            out.append('"' + name.replace('"', '""') + '"')
        elif item.kind == "symbol" and isinstance(previous, Token) and previous.value + item.value in (
                "<>", "<=", ">=", "||") and previous.kind == "symbol":
            out[-1] += item.value
        else:
            out.append(TYPES.get(item.value, item.value) if previous == Token("symbol", "::") else item.value)
    return " ".join(out)


def _tokens(sql):
    """A word that touches an opening parenthesis is a call."""
    matches = [match for match in TOKEN.finditer(sql) if match.lastgroup != "space"]
    for token, match in zip(tokenize(sql), matches):
        yield Token("call", token.value) if token.kind == "word" and sql.startswith("(", match.end()) else token


class Imitation:
    """A session with Snowflake's functions and operators, in a time zone that no model has."""

    def __init__(self, db):
        db.execute(FUNCTIONS)
        self.db = db.connect()
        self.db.execute("SET search_path = snow, pg_catalog, public; SET TimeZone = 'Pacific/Chatham'; SET jit = off")

    def run(self, sql):
        """The cursor of a query in Snowflake's dialect."""
        assert not MISSING_SYNTAX.search(sql)
        return self.db.execute(_render(_nest(_tokens(sql))))
