"""Queries that must give the same rows on Snowflake, and queries that must be refused.  Model-written."""
from collections import Counter
from datetime import datetime, timezone
from decimal import Decimal
from pathlib import Path
from uuid import UUID

ZONES = ("UTC", "America/New_York")


def _lines(name):
    lines = (Path(__file__).parent / name).read_text().splitlines()
    return [line for line in lines if line and not line.startswith("--")]


def _select(expressions):
    return f"SELECT id, {', '.join(f'{item} AS x{n}' for n, item in enumerate(expressions.split(' ; ')))} FROM t"


SOURCES = "\n".join(_lines("sources.sql"))
TRANSLATED = [*map(_select, _lines("expressions.txt")),
              *(" ".join(query.split()) for query in " ".join(_lines("queries.sql")).split(";")[:-1])]
REFUSED = [line.split(" | ", 1) for line in _lines("refused.txt")]


def _comparable(value):
    if isinstance(value, (int, float, Decimal)) and not isinstance(value, bool):
        return round(Decimal(f"{value:.14g}" if isinstance(value, float) else value), 9).normalize() + 0
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(timezone.utc)
    if isinstance(value, list):
        return tuple(map(_comparable, value))
    if isinstance(value, dict):
        return frozenset((key, _comparable(item)) for key, item in value.items())
    return str(value) if isinstance(value, UUID) else value


def comparable(cursor):
    """The rows as a bag, with numbers to nine decimal places and char(n) without its padding."""
    padded = [column.type_code == cursor.adapters.types["bpchar"].oid for column in cursor.description]
    return Counter(tuple(value.rstrip(" ") if pad and value else _comparable(value) for value, pad in zip(row, padded))
                   for row in cursor)
