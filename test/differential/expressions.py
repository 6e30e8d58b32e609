"""Scalar expressions, conditions and aggregates that never raise an error and have one right answer.

"int" stands for any whole number, whichever SQL type holds it.  "opaque" is for
values that may be passed on or shown but not computed with, such as a rounded float.
"""
from typing import NamedTuple

from .choices import part
from .schemas import CANONICAL, COMPARABLE, TYPES


class Term(NamedTuple):
    sql: str
    type: str
    is_column: bool = False

    def sort_key(self):
        """An expression whose ties are indistinguishable."""
        return self.sql if self.type in CANONICAL else f"({self.sql})::text"


# For each type: (template, types of the arguments).
OPERATIONS = {
    "int": [("({} + {})", "int", "int"), ("({} - {})", "int", "int"), ("({} % 3)", "int"), ("abs({})", "int"),
            ("({} * 2)", "int"), ("nullif({}, 1)", "int"), ("greatest({}, {})", "int", "int"),
            ("length({})", "text"), ("cardinality({})", "array"), ("({} ->> 'a')::int", "jsonb"),
            ("or_zero(({})::bigint)", "int"), ("least_of(({})::bigint, ({})::bigint)", "int", "int")],
    "text": [("({} || {})", "text", "text"), ("upper({})", "text"), ("left({}, 1)", "text"), ("({})::text", "int"),
             ("({})::text", "numeric"), ("({} ->> 'a')", "json"), ("to_char({}, 'YYYY-MM')", "time")],
    "money": [("({} + {})", "money", "money"), ("({} * {})", "money", "int"), ("round({}, 2)", "numeric")],
    "numeric": [("({} * {})", "numeric", "money"), ("({} + {})", "numeric", "numeric"), ("({} / 4.0)", "int")],
    "float": [("({} + {})", "float", "float"), ("({} * 2)", "float")],
    "date": [("({} + ({})::int)", "date", "int"), ("({})::date", "time")],
    "time": [("date_trunc('day', {})", "time"), ("date_trunc('month', {})", "time"),
             ("({} + interval '1 day')", "time")],
    "span": [("({} + {})", "span", "span"), ("(- {})", "span")],
    "cash": [("({} - {})", "cash", "cash")],
    "bits": [("(~ {})", "bits"), ("({} # {})", "bits", "bits")],
    "array": [("({} || ({})::int)", "array", "int")],
    "jsonb": [("({} - 'a')", "jsonb")],
    "json": [("json_build_object('a', {})", "text")],
}
FROM_INT = {
    "int": "{}", "text": "({})::text", "money": "({} * 0.50)", "numeric": "({} / 2.0)", "float": "({})::float8",
    "bool": "({} > 1)", "date": "(date '2024-01-30' + ({})::int)", "array": "ARRAY[({})::int]",
    "time": "(timestamptz '2024-01-31 12:00+00' + ({})::int * interval '9 hours')",
    "span": "(({})::int * interval '20 minutes')", "cash": "({})::int::money", "bits": "({})::int::bit(3)",
    "jsonb": "jsonb_build_object('a', ({})::int)", "json": "json_build_object('a', {})",
}
EXTREME_TYPES = ("int", "text", "money", "float", "date", "time")

# (template, argument's type, result's type).  Running totals come first.
RUNNING_AGGREGATES = [
    ("count(*)", "int", "int"), ("sum({0})", "int", "int"), ("count({0})", "int", "int"),
    ("count({0})", "json", "int"), ("sum({0})", "money", "money"), ("sum({0})", "numeric", "numeric"),
    *(("avg({0})", kind, "numeric") for kind in ("int", "money", "numeric")),
    *((f"{extreme}({{0}})", kind, kind) for extreme in ("min", "max") for kind in EXTREME_TYPES),
    *(("count(DISTINCT {0})", kind, "int") for kind in ("int", "text", "numeric")),
    ("stddev({0})", "int", "numeric"), ("stddev_pop({0})", "numeric", "numeric"), ("variance({0})", "money", "numeric"),
    *(("sum({0})", kind, kind) for kind in ("float", "span", "cash")),
    *(("avg({0})", kind, "opaque") for kind in ("float", "span")),
    ("stddev({0})", "float", "rounded"), ("var_pop({0})", "float", "rounded"), ("sum(DISTINCT {0})", "float", "float"),
    ("bit_or(({0})::int)", "int", "int"), ("bit_and({0})", "bits", "bits"),
    ("range_agg(int8range(({0})::bigint, ({0})::bigint + 1, '[]'))", "int", "opaque"),
]
OTHER_AGGREGATES = [
    ("bool_and({0})", "bool", "bool"), ("bool_or({0})", "bool", "bool"), ("bit_xor(({0})::int)", "int", "int"),
    ("sum(DISTINCT {0})", "int", "int"), ("string_agg({0}, ',' ORDER BY {0})", "text", "text"),
    ("string_agg(DISTINCT {0}, ',' ORDER BY {0})", "text", "text"),
    ("array_agg(({0})::int ORDER BY {0} DESC)", "int", "array"), ("jsonb_agg({0} ORDER BY {0})", "int", "opaque"),
    ("percentile_disc(0.5) WITHIN GROUP (ORDER BY {0})", "int", "int"),
]


class Expressions:
    """A scope is a list of the terms that an expression may use.  Subclasses supply the subqueries."""

    choices = None

    def weight_of_subqueries(self, depth):
        raise NotImplementedError

    def weight(self, feature, weight):
        raise NotImplementedError

    def scalar_subquery(self, kind, scope, depth):
        raise NotImplementedError

    def subquery_condition(self, scope, depth):
        raise NotImplementedError

    def some_type(self, scope, allowed=TYPES):
        """Mostly one that the scope has."""
        return self.choices.pick(["int", *(term.type for term in scope if term.type in allowed)])

    def literal(self, kind):
        sql_type, values = TYPES[kind]
        value = self.choices.pick(values)
        return value if kind in ("int", "bool") else f"({value})::{sql_type}"

    def term(self, kind, scope):
        """An expression of that type that depends on the scope."""
        matching = [term for term in scope if term.type == kind]
        if matching:
            return self.choices.pick(matching)
        if kind == "int":
            return Term(f"length(({self.choices.pick(scope).sql})::text)", kind)
        return Term(FROM_INT[kind].format(self.term("int", scope).sql), kind)

    @part
    def expression(self, kind, scope, depth=0, size=2):
        """Like term(), but may compute; depth is how deep its subqueries may nest."""
        form = self.choices.weighted((12, "term"), (size and 4, "operation"), (size and 1, "coalesce"),
                                     (size and 1, "case"), (self.weight_of_subqueries(depth), "subquery"),
                                     (size and kind in ("int", "date") and self.weight("clock", 0.3), "clock"))
        if form == "clock":
            return self.clock_value(kind, scope)
        if form == "term":
            return self.term(kind, scope)
        if form == "subquery":
            return Term(self.scalar_subquery(kind, scope, depth), kind)
        if kind == "bool":
            return Term(self.condition(scope, depth, size - 1), kind)

        def operand(operand_type=kind):
            return self.expression(operand_type, scope, depth, size - 1).sql

        if form == "coalesce":
            return Term(f"coalesce({operand()}, {self.literal(kind)})", kind)
        if form == "case":
            otherwise = self.choices.pick(("", f" ELSE {self.literal(kind)}"))
            return Term(f"CASE WHEN {self.condition(scope, depth, size - 1)} THEN {operand()}{otherwise} END", kind)
        template, *operand_types = self.choices.pick(OPERATIONS[kind])
        return Term(template.format(*map(operand, operand_types)), kind)

    @part
    def condition(self, scope, depth=0, size=2):
        form = self.choices.weighted((6, "constant"), (3, "comparison"), (2, "null"), (size and 3, "connective"),
                                     (size and 1, "not"), (6 * self.weight_of_subqueries(depth), "subquery"),
                                     (self.weight("clock", 4), "clock"))
        if form == "clock":
            return self.clock_condition(scope)
        if form == "subquery":
            return self.subquery_condition(scope, depth)
        if form == "not":
            return f"({self.condition(scope, depth, size - 1)} {self.choices.pick(('IS NOT TRUE', '= false'))})"
        if form == "connective":
            left, right = (self.condition(scope, depth, size - 1) for _ in range(2))
            return f"({left} {self.choices.pick(('OR', 'AND'), (2, 1))} {right})"
        if form == "null":
            return f"({self.choices.pick(scope).sql} {self.choices.pick(('IS NOT NULL', 'IS NULL'), (3, 1))})"
        kind = self.some_type(scope, COMPARABLE)
        left = self.expression(kind, scope, depth, min(size, 1)).sql
        right = self.literal(kind) if form == "constant" else self.expression(kind, scope, depth, 0).sql
        operator = self.choices.pick(("<>", "=", "<", ">=", "<=", ">", "IS DISTINCT FROM"))
        return f"({left} {operator} {right})"

    @part
    def match(self, left, right, equality=False):
        """A condition that ties two scopes together."""
        shared = [term.type for term in left
                  if term.type in COMPARABLE and any(other.type == term.type for other in right)]
        kind = self.choices.pick(["int", *shared])
        one, other = (self.expression(kind, scope, 0, int(self.choices.chance(0.2))).sql for scope in (left, right))
        form = self.choices.weighted((16, "="), (2, "and"), (not equality and 1, "or"),
                                     *((not equality and 1, name) for name in ("<", ">=", "IS NOT DISTINCT FROM")))
        if form in ("and", "or"):
            return f"({one} = {other} {form.upper()} {self.match(left, right)})"
        return f"{one} {form} {other}"

    @part
    def aggregate(self, scope, depth=0, running=False, plain=False):
        """With plain, one that a window can use."""
        options = RUNNING_AGGREGATES if running or not self.choices.chance(0.3) else OTHER_AGGREGATES
        if plain:
            options = [option for option in options if "DISTINCT" not in option[0] and "ORDER" not in option[0]
                       and option[2] != "rounded"]
        present = {term.type for term in scope}
        weights = [(4 if kind in present else 0.3) for _, kind, _ in options]
        template, kind, result = self.choices.pick(options, weights)
        # A subquery written twice would be two different expressions to DISTINCT.
        sql = template.format(self.expression(kind, scope, depth if template.count("{0}") == 1 else 0, 1).sql)
        testable = [term for term in scope if term.is_column or not plain]  # FILTER may not hold an aggregate
        if self.choices.chance(0.15) and testable:
            sql += f" FILTER (WHERE {self.condition(testable, depth, 1)})"
        if result == "rounded":  # the server's own last digits depend on the order of the rows
            return Term(f"({sql})::float4", "opaque")
        return Term(sql, result)

    @part
    def ordering(self, terms):
        directions = ("", " DESC", " NULLS FIRST", " DESC NULLS LAST")
        return ", ".join(term + self.choices.pick(directions, (6, 2, 1, 1)) for term in terms)


def converted(term, kind):
    """The term as a value of the given type."""
    if term.type == kind:
        return term.sql
    return FROM_INT[kind].format(term.sql if term.type == "int" else f"length(({term.sql})::text)")
