"""Nested queries that have one right answer, and whose refresh mode is known by construction.

One answer: whatever picks among rows (LIMIT, DISTINCT ON, row_number) does so
under an order in which ties look alike, and whatever merges equal values shows
only types whose equal values look alike.

Known mode: everything here must be incremental, except a stage that has no key
(LIMIT, a window without PARTITION BY, an aggregate without GROUP BY that is not
a running total) and does not stand on a grouped result.  The generator mostly
supplies the grouping; where it does not, it says so.  Those of orders.py need none.
"""
from typing import NamedTuple

from .choices import part
from .clock import Clock
from .expressions import Expressions, Term, converted
from .orders import Orders
from .schemas import CANONICAL, COMPARABLE, TYPES

FEATURES = ("join", "outer_join", "union_all", "function", "aggregate", "grouping_sets", "distinct", "distinct_on",
            "window", "limit", "set_operation", "subquery", "lateral", "cte", "recursion", "view", "model", "keyless",
            "clock", "now", "order")

# (template, argument's type, the columns' types)
SET_FUNCTIONS = [
    ("unnest({})", "array", ["int"]), ("unnest({}) WITH ORDINALITY", "array", ["int", "int"]),
    ("generate_series(1, ({} % 3)::int)", "int", ["int"]), ("jsonb_each_text({})", "jsonb", ["text", "text"]),
    ("jsonb_array_elements_text({} -> 'b')", "jsonb", ["text"]), ("jsonb_object_keys({})", "jsonb", ["text"]),
]
FRAMES = ("ROWS 1 PRECEDING", "ROWS BETWEEN CURRENT ROW AND 2 FOLLOWING", "GROUPS 1 PRECEDING EXCLUDE TIES",
          "RANGE BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW")
LIMITS = ("LIMIT 1", "LIMIT 3", "LIMIT 2 OFFSET 1", "FETCH FIRST 2 ROWS WITH TIES")
MAX_REFERENCES = 7  # past this many tables, a query stops growing


class Relation(NamedTuple):
    """Anything that FROM can name."""
    name: str
    columns: dict  # name: type


class Select(NamedTuple):
    sql: str
    types: list

    def named(self, name):
        return Relation(name, {f"c{number}": kind for number, kind in enumerate(self.types, 1)})


class Rows(NamedTuple):
    """Part of FROM, or all the clauses from FROM to HAVING, and what a select list may use."""
    sql: str
    scope: list
    tied: bool = False  # to the row of an outer query


def select_list(terms):
    return ", ".join(f"{term.sql} AS c{number}" for number, term in enumerate(terms, 1))


def columns_of(scope):
    """What a subquery may refer to: not an aggregate, nor a grouped expression."""
    return [term for term in scope if term.is_column]


class Generator(Clock, Orders, Expressions):
    """Makes one query.  Afterwards self.incremental says whether it must be maintained incrementally."""

    def __init__(self, choices, relations, features=FEATURES):
        self.choices = choices
        self.relations = list(relations)
        self.features = features
        self.incremental = True
        self.used = set()
        self._aliases = 0
        self._references = 0

    def weight(self, feature, weight):
        return weight if feature in self.features and self._references < MAX_REFERENCES else 0

    def pick_feature(self, default_weight, **weights):
        """A feature's name, or None."""
        feature = self.choices.weighted((default_weight, None),
                                        *((self.weight(name, weight), name) for name, weight in weights.items()))
        self.used.add(feature)
        return feature

    def alias(self, prefix):
        self._aliases += 1
        return f"{prefix}{self._aliases}"

    def aliased(self, sql, relation):
        scope = [Term(f"{relation.name}.{name}", kind, True) for name, kind in relation.columns.items()]
        return Rows(f"{sql} {relation.name}", scope)

    def derived(self, select, prefix=""):
        return self.aliased(f"{prefix}({select.sql})", select.named(self.alias("s")))

    # FROM

    @part
    def item(self, depth):
        if self.choices.chance(0.45 if depth > 0 and self._references < MAX_REFERENCES else 0):
            return self.derived(self.query(depth - 1))
        if self._references and self.choices.chance(0.04):
            self.used.add("generated rows")
            return self.derived(Select("SELECT * FROM (VALUES (1), (2), (2), (NULL)) v(c1)", ["int"]))
        if self.choices.chance(self.weight("clock", 0.06)):
            return self.derived(Select(*self.calendar()))
        self._references += 1
        relation = self.choices.pick(self.relations)
        return self.aliased(relation.name, Relation(self.alias("r"), relation.columns))

    @part
    def joins(self, depth):
        rows = self.item(depth)
        for _ in range(self.choices.count(30, 24, 7, 2, 1)):
            rows = self.join(rows, depth)
        return rows

    @part
    def join(self, left, depth):
        feature = self.pick_feature(0.01, join=5, outer_join=6, function=1, lateral=depth > 0 and 1.5)
        if feature is None:
            return left
        if feature in ("function", "lateral"):
            right = self.set_function(left.scope) if feature == "function" else self.lateral(left.scope, depth)
            outer = self.choices.chance(self.weight("outer_join", 0.4))
            sql = f"LEFT JOIN {right.sql} ON true" if outer else f"CROSS JOIN {right.sql}"
            return Rows(f"{left.sql} {sql}", left.scope + right.scope)
        kind = self.choices.pick(("LEFT JOIN", "RIGHT JOIN", "FULL JOIN"), (4, 1, 2))
        kind = "JOIN" if feature == "join" else kind
        right = self.item(depth)
        if self.choices.chance(0.1) and (nested := self.join(right, depth)) is not right:
            right = Rows(f"({nested.sql})", nested.scope)
        scope = left.scope + right.scope
        if self.choices.chance(0.25) and (shared := self.shared_column(left, right)):
            merged = self.alias("u")
            return Rows(f"{left.sql} {kind} {right.sql} USING ({shared}) AS {merged}",
                        [Term(f"{merged}.{shared}", "int", True), *scope])
        # PostgreSQL itself needs an equality for FULL JOIN.
        on = self.match(left.scope, right.scope, equality=kind == "FULL JOIN")
        if self.choices.chance(0.2):
            on += f" AND {self.condition(scope, depth if self.choices.chance(0.3) else 0, 1)}"
        return Rows(f"{left.sql} {kind} {right.sql} ON {on}", scope)

    def shared_column(self, *sides):
        """The name of a whole-number column that each side has exactly once, or None."""
        for name in ("k", "c1"):
            found = [[term.type for term in side.scope if term.sql.endswith(f".{name}")] for side in sides]
            if found == [["int"]] * len(sides):
                return name
        return None

    @part
    def set_function(self, scope):
        template, kind, types = self.choices.pick(SET_FUNCTIONS)
        relation = Select("", types).named(self.alias("f"))
        rows = self.aliased(f"LATERAL {template.format(self.term(kind, scope).sql)}", relation)
        return Rows(f"{rows.sql}({', '.join(relation.columns)})", rows.scope)

    @part
    def lateral(self, outer, depth):
        rows = self.correlated(outer, depth, always=True)
        form = self.choices.pick(("rows", "aggregate", "top"))
        if form == "aggregate":
            terms = [self.aggregate(rows.scope) for _ in range(1 + self.choices.count(2, 1))]
        else:
            terms = self.outputs(rows.scope + outer if self.choices.chance(0.3) else rows.scope, 0)
        tail = f" ORDER BY {self.total_order(terms)} LIMIT {self.choices.pick((1, 2))}" if form == "top" else ""
        select = Select(f"SELECT {select_list(terms)} {rows.sql}{tail}", [term.type for term in terms])
        return self.derived(select, "LATERAL ")

    @part
    def filtered(self, depth):
        rows = self.joins(depth)
        where = f" WHERE {self.condition(rows.scope, depth)}" if self.choices.chance(0.4) else ""
        return Rows(f"FROM {rows.sql}{where}", rows.scope)

    # Subqueries in expressions

    def weight_of_subqueries(self, depth):
        return self.weight("subquery", 1) if depth > 0 else 0

    @part
    def correlated(self, outer, depth, always=False):
        """The rows of a subquery, which usually depend on the outer row."""
        outer = columns_of(outer)
        rows = self.joins(depth - 1) if self.choices.chance(0.25) else self.item(depth - 1)
        tied = bool(outer) and (always or self.choices.chance(0.7))
        conditions = [self.match(rows.scope, outer)] if tied else []
        if self.choices.chance(0.35):
            conditions.append(self.condition(rows.scope + (outer if tied else []), depth - 1, 1))
        where = f" WHERE {' AND '.join(conditions)}" if conditions else ""
        return Rows(f"FROM {rows.sql}{where}", rows.scope, tied)

    @part
    def scalar_subquery(self, kind, scope, depth):
        self.used.add("subquery")
        rows = self.correlated(scope, depth)
        form = self.choices.weighted((6, "aggregate"), (rows.tied and 2, "first"), (rows.tied and 1, "array"))
        if form == "aggregate":
            return f"(SELECT {converted(self.aggregate(rows.scope, running=not rows.tied), kind)} {rows.sql})"
        if form == "array":
            array = f"ARRAY(SELECT ({self.term('int', rows.scope).sql})::int {rows.sql} ORDER BY 1)"
            return converted(Term(array, "array"), kind)
        term = self.term(kind, rows.scope)
        return f"(SELECT {term.sql} {rows.sql} ORDER BY {self.total_order([term])} LIMIT 1)"

    @part
    def subquery_condition(self, scope, depth):
        self.used.add("subquery")
        form = self.choices.pick(("EXISTS", "NOT EXISTS", "IN", "NOT IN", "> ANY", "<= ALL"), (4, 4, 4, 4, 1, 1))
        if "EXISTS" in form:
            return f"({form} (SELECT {self.correlated(scope, depth).sql}))"
        types = [self.some_type(scope, ("int", "text", "money", "numeric", "date"))
                 for _ in range(2 if "IN" in form and self.choices.chance(0.15) else 1)]
        tested = ", ".join(self.expression(kind, scope, 0, 1).sql for kind in types)
        if self.choices.chance(0.5):
            return f"(({tested}) {form} ({self.query(depth - 1, types).sql}))"
        rows = self.correlated(scope, depth)
        return f"(({tested}) {form} (SELECT {', '.join(self.term(kind, rows.scope).sql for kind in types)} {rows.sql}))"

    # Grouping

    @part
    def keys(self, scope):
        """Over different columns: before PostgreSQL 18, ROLLUP (a, a + 1) is open to interpretation."""
        remaining = [term for term in dict.fromkeys(scope) if term.type in COMPARABLE] or [self.term("int", scope)]
        keys = []
        for _ in range(min(len(remaining), 1 + self.choices.count(6, 3, 1))):
            base = self.choices.pick(remaining)
            remaining = [term for term in remaining if term != base]
            keys.append(self.expression(base.type, [base], 0, 1))
        return keys

    @part
    def grouped(self, depth, keyed=False):
        """With keyed, under a plain GROUP BY."""
        form = self.choices.weighted((7, "keys"), (not keyed and 2, "whole"),
                                     (not keyed and self.weight("grouping_sets", 1.5), "sets"))
        running = form != "keys" and self.choices.chance(0.7)
        rows = self.filtered(depth) if form == "keys" or running else self.under_keyless_stage(depth)
        nested = depth if form == "keys" else 0
        keys = [] if form == "whole" else self.keys(rows.scope)
        scope = [Term(f"round({key.sql}, 2)", "money") if key.type == "numeric" else key for key in keys]
        scope += [self.aggregate(rows.scope, nested, running) for _ in range(1 + self.choices.count(4, 3, 2))]
        listed = ", ".join(key.sql for key in keys)
        if form == "sets":
            self.used.add("grouping_sets")
            scope.append(Term(f"GROUPING({listed})", "int"))
            first, last = keys[0].sql, keys[-1].sql
            listed = self.choices.pick((f"ROLLUP ({listed})", f"CUBE ({listed})", f"{first}, ROLLUP ({listed})",
                                        f"GROUPING SETS (({listed}), ({last}), (), ({last}))"))
        group_by = f" GROUP BY {listed}" if keys else ""
        having = f" HAVING {self.condition(scope, nested, 1)}" if self.choices.chance(0.25) else ""
        return Rows(f"{rows.sql}{group_by}{having}", scope)

    @part
    def under_keyless_stage(self, depth, may_group=False):
        """Rows for a stage that is computed whole.  With may_group they can be this SELECT's own groups."""
        if self.pick_feature(8, keyless=1):
            self.incremental = False
            return self.filtered(depth)
        self.used.add("aggregate")
        rows = self.grouped(depth, keyed=True)
        if may_group and self.choices.chance(0.5):
            return rows
        rows = self.derived(Select(f"SELECT {select_list(rows.scope)} {rows.sql}", [term.type for term in rows.scope]))
        return Rows(f"FROM {rows.sql}", rows.scope)

    def rows(self, depth):
        return self.grouped(depth) if self.pick_feature(5, aggregate=4) else self.filtered(depth)

    # Select lists

    @part
    def outputs(self, scope, depth, types=None, allowed=(*TYPES, "opaque")):
        if types:
            return [self.expression(kind, scope, depth) for kind in types]
        terms = []
        for _ in range(1 + self.choices.count(1, 3, 4, 2)):
            unused = [term for term in scope if term.type in allowed and term not in terms]
            base = self.choices.pick(unused or [self.term("int", scope)])
            computed = self.choices.chance(0.4) and base.type != "opaque"
            terms.append(self.expression(base.type, scope, depth) if computed else base)
        return terms

    def total_order(self, terms):
        """For the ORDER BY of the SELECT whose outputs these are."""
        keys = [str(number) if term.type in CANONICAL else term.sort_key() for number, term in enumerate(terms, 1)]
        start = self.choices.pick(range(len(keys)))
        return self.ordering(keys[start:] + keys[:start])

    @part
    def window_function(self, terms, partition, order):
        """One that treats peers alike, or, given a total order, one that tells them apart."""
        argument = self.choices.pick(terms)
        if order:
            value = self.choices.pick((
                Term("row_number()", "int"), Term("ntile(2)", "int"), Term(f"lag({argument.sql})", argument.type),
                Term(f"lead({argument.sql}, 2)", argument.type), Term(f"first_value({argument.sql})", argument.type),
                self.aggregate(terms, plain=True)))
            return Term(f"{value.sql} OVER ({partition}ORDER BY {order} {self.choices.pick(FRAMES)})", value.type)
        value = self.choices.pick((Term("rank()", "int"), Term("dense_rank()", "int"), Term("cume_dist()", "opaque"),
                                   self.aggregate(terms, plain=True)), (2, 1, 1, 5))
        order = f"ORDER BY {self.ordering([argument.sort_key()])}" if self.choices.chance(0.7) else ""
        return Term(f"{value.sql} OVER ({partition}{order})", value.type)

    @part
    def windowed(self, depth):
        whole = self.choices.chance(0.2)
        rows = self.under_keyless_stage(depth, may_group=True) if whole else self.rows(depth)
        terms = self.outputs(rows.scope, 0)
        partitions = ["" if whole else f"PARTITION BY {', '.join(key.sql for key in self.keys(terms)[:2])} "
                      for _ in range(1 + self.choices.count(3, 1))]
        # Only one window may tell equal rows apart: two could pair their numbers either way.
        order = self.ordering([term.sort_key() for term in terms]) if self.choices.chance(0.5) else None
        values = [self.window_function(terms, partition, order if number == 0 else None)
                  for number, partition in enumerate(partitions)]
        return rows, values + terms[self.choices.count(4, 1):]

    @part
    def ordered(self, depth):
        """Needs no grouping under it, key or no key."""
        form = self.choices.pick(("sliding", "ranked", "limit", "percentile"), (4, 2, 1, 2))
        rows = self.filtered(depth) if form == "percentile" else self.rows(depth)
        tail = ""
        if form == "percentile":
            keys = [key for key in self.keys(rows.scope) if key.type in CANONICAL][:self.choices.count(2, 3, 1)]
            terms = keys + [self.percentile(rows.scope) for _ in range(1 + self.choices.count(3, 1))]
            terms += [Term(f"count({self.choices.pick(rows.scope).sql})", "int")] * self.choices.count(1, 1)
            tail = f" GROUP BY {', '.join(key.sql for key in keys)}" if keys else ""
        else:
            terms = {"sliding": self.sliding, "ranked": self.ranked, "limit": self.sortable}[form](rows.scope)
        if form == "limit":
            tail = f" ORDER BY {self.total_order(terms)} {self.choices.pick(LIMITS)}"
        result = self.derived(Select(f"SELECT {select_list(terms)} {rows.sql}{tail}", [term.type for term in terms]))
        bound = self.choices.pick(("<= 2", "= 1", "< 4", "IN (1, 3)"))
        where = f" WHERE {result.scope[0].sql} {bound}" if form == "ranked" else ""
        if self.choices.chance(0.3):
            result = self.join(result, 0)
        return Rows(f"FROM {result.sql}{where}", result.scope), result.scope

    @part
    def select(self, depth, types=None):
        feature = self.pick_feature(12, distinct=1.5, distinct_on=1.5, window=3, limit=1.5, function=0.3,
                                    order=4)
        head = tail = ""
        if feature in ("window", "order"):
            rows, terms = self.windowed(depth) if feature == "window" else self.ordered(depth)
            terms = self.outputs(terms, 0, types) if types else terms
        elif feature == "limit":
            rows = self.under_keyless_stage(depth, may_group=True)
            terms = self.outputs(rows.scope, 0, types)
            tail = f" ORDER BY {self.total_order(terms)} {self.choices.pick(LIMITS)}"
        else:
            rows = self.rows(depth)
            allowed = CANONICAL if feature == "distinct" else (*TYPES, "opaque")
            terms = self.outputs(rows.scope, depth, types, allowed)
        if feature == "distinct" and all(term.type in CANONICAL for term in terms):
            head = "DISTINCT "
        elif feature == "distinct_on":
            keys = ", ".join(key.sql for key in self.keys(rows.scope))
            head, tail = f"DISTINCT ON ({keys}) ", f" ORDER BY {keys}, {self.total_order(terms)}"
        elif feature == "function" and not types:
            terms.append(Term(f"unnest({self.term('array', rows.scope).sql})", "int"))
        return Select(f"SELECT {head}{select_list(terms)} {rows.sql}{tail}", [term.type for term in terms])

    # Whole queries

    @part
    def query(self, depth, types=None):
        """Its columns are c1, c2 ..., of the types asked for, if any."""
        merges = not types or all(kind in CANONICAL for kind in types)
        feature = self.pick_feature(16, union_all=1.5, set_operation=merges and 2.5, cte=depth > 0 and 2,
                                    recursion=depth > 0 and 2)
        if feature is None:
            return self.select(depth, types)
        if feature in ("cte", "recursion"):
            return self.with_query(depth, types, feature == "recursion")
        if not types:
            present = [kind for relation in self.relations for kind in relation.columns.values()
                       if kind in (TYPES if feature == "union_all" else CANONICAL)]
            types = [self.choices.pick(["int", *present]) for _ in range(1 + self.choices.count(3, 3, 1))]
        operator = self.choices.pick(("UNION", "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL"))
        left, right = (self.query(max(depth - 1, 0), types).sql for _ in range(2))
        return Select(f"({left}) {'UNION ALL' if feature == 'union_all' else operator} ({right})", types)

    @part
    def recursion(self, name, depth):
        """It ends because it counts its rounds, stops at a cycle, or has UNION over few values."""
        def cast(terms):
            return [Term(f"({term.sql})::{TYPES[term.type][0]}" + ' COLLATE "C"' * (term.type == "text"), term.type)
                    for term in terms]

        ending = self.choices.pick(("UNION", "UNION ALL", "counted UNION", "CYCLE"), (4, 4, 1, 1))
        anchor = self.rows(depth - 1)
        types = ["int", *(self.some_type(anchor.scope, CANONICAL) for _ in range(self.choices.count(2, 2, 1)))]
        first = cast(self.outputs(anchor.scope, 0, types))
        last = self.aliased(name, Select("", types).named(self.alias("r")))
        joined = self.joins(depth - 1) if self.choices.chance(0.3) else self.item(depth - 1)
        scope = last.scope + joined.scope
        conditions = [self.match(last.scope[:1], joined.scope)]
        if self.choices.chance(0.3):
            conditions.append(self.condition(*self.choices.pick(((scope, 0), (joined.scope, depth - 1))), 1))
        if ending == "UNION":
            rest = [self.choices.pick((old, self.term(old.type, joined.scope))) for old in last.scope[1:]]
        else:
            rest = [self.expression(kind, scope, 0, 1) for kind in types[1:]]
        node = self.expression("int", joined.scope + last.scope[:1])
        following = cast([Term(f"{node.sql} % {2 if ending == 'CYCLE' else 7}", "int"), *rest])
        if ending in ("UNION ALL", "counted UNION"):
            types.append("int")
            counter = f"{last.sql.split()[1]}.c{len(types)}"
            first, following = [*first, Term("0", "int")], [*following, Term(f"{counter} + 1", "int")]
            conditions.append(f"{counter} < {2 if ending == 'UNION ALL' else 4}")
        sql = (f"(SELECT {select_list(first)} {anchor.sql} {'UNION' if ending.endswith('UNION') else 'UNION ALL'} "
               f"SELECT {select_list(following)} FROM {last.sql}, {joined.sql} WHERE {' AND '.join(conditions)})")
        if ending == "CYCLE":
            return Select(f"{sql} CYCLE c1 SET c{len(types) + 1} USING path", [*types, "bool"])
        return Select(sql, types)

    @part
    def walk(self, name, depth):
        """From one node, along edges either way, so that a node which loses its shortest path often has another."""
        last = self.aliased(name, Select("", ["int"]).named(self.alias("r")))
        edges = self.item(depth - 1)
        node, one, other = last.scope[0].sql, self.term("int", edges.scope).sql, self.term("int", edges.scope).sql
        return Select(f"(SELECT {self.choices.pick((0, 1, 2))} AS c1 UNION "
                      f"SELECT (CASE WHEN {node} = {one} THEN {other} ELSE {one} END % 7)::int "
                      f"FROM {last.sql}, {edges.sql} WHERE {node} IN ({one}, {other}))", ["int"])

    def with_query(self, depth, types, recursive):
        name = self.alias("w")
        if recursive:
            definition = self.choices.pick((self.recursion, self.walk), (2, 1))(name, depth)
        else:
            definition = self.query(depth - 1)
        relations = self.relations
        self.relations = [definition.named(name)] * len(relations) + relations
        body = self.select(depth, types)
        self.relations = relations
        if recursive:
            return Select(f"WITH RECURSIVE {name} AS {definition.sql} {body.sql}", body.types)
        materialized = self.choices.pick(("", "MATERIALIZED "), (4, 1))
        return Select(f"WITH {name} AS {materialized}({definition.sql}) {body.sql}", body.types)
