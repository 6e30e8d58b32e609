"""Whatever goes by the order of rows and is maintained with or without a key, straight over any rows."""
from .choices import part
from .expressions import Term
from .schemas import COMPARABLE

# An index has room for three sort keys of these types.
INDEXABLE = ("int", "text", "money", "float", "bool", "date", "time")

ROW_FRAMES = ("ROWS 2 PRECEDING", "ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING", "ROWS UNBOUNDED PRECEDING",
              "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING", "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING")
PEER_FRAMES = ("", "GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE GROUP", "RANGE CURRENT ROW",
               "GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING")
RANGES = ("RANGE {0} PRECEDING", "RANGE BETWEEN {0} PRECEDING AND {0} FOLLOWING",
          "RANGE BETWEEN UNBOUNDED PRECEDING AND {0} PRECEDING")
OFFSETS = {"int": "1", "money": "1.5", "date": "'1 month'", "time": "'1 day'"}

# (template, argument's type, result's type)
CONTINUED = [("sum({})", "int", "int"), ("count(*)", "int", "int"), ("count({})", "text", "int"),
             ("sum({})", "numeric", "numeric"), ("sum({})", "float", "float"), ("avg({})", "int", "numeric"),
             ("max({})", "text", "text"), ("min({})", "date", "date"), ("bool_or({})", "bool", "bool")]
PERCENTILES = [("percentile_cont({})", "float", "opaque"), ("percentile_cont({})", "int", "opaque"),
               *(("percentile_disc({})", kind, kind) for kind in ("int", "text", "money", "date"))]


class Orders:
    """A part of the Generator."""

    def sortable(self, scope):
        return [self.expression(self.some_type(scope, INDEXABLE), scope, 0, 1)
                for _ in range(1 + self.choices.count(2, 3, 2))]

    def partition(self, terms):
        keys = [term for term in terms if term.type in COMPARABLE][:self.choices.count(3, 3, 1)]
        return f"PARTITION BY {', '.join(key.sql for key in keys)} " if keys else ""

    @part
    def continued(self, terms):
        template, kind, result = self.choices.pick(CONTINUED)
        return Term(template.format(self.term(kind, terms).sql), result)

    @part
    def over_rows(self, terms, partition, order):
        """The order has all the terms, so rows that tie look alike."""
        shown = self.choices.pick(terms)
        calls = [Term("row_number()", "int"), self.continued(terms), *(
            Term(template.format(shown.sql), shown.type)
            for template in ("lag({})", "lead({}, 2)", "first_value({})", "last_value({})"))]
        call = self.choices.pick(calls, (2, 4, 2, 2, 1, 1))
        frames = ROW_FRAMES[:3] if "_value" in call.sql else ROW_FRAMES
        return Term(f"{call.sql} OVER ({partition}ORDER BY {order} {self.choices.pick(frames)})", call.type)

    @part
    def over_peers(self, terms, partition):
        key = self.choices.pick(terms)
        call = self.choices.pick((Term("rank()", "int"), Term("dense_rank()", "int"), self.continued(terms)), (1, 1, 3))
        ranges = [frame.format(OFFSETS[key.type]) for frame in RANGES] if key.type in OFFSETS else []
        frame = self.choices.pick([*PEER_FRAMES, *ranges])
        return Term(f"{call.sql} OVER ({partition}ORDER BY {self.ordering([key.sql])} {frame})", call.type)

    @part
    def sliding(self, scope):
        """The window functions, and then the terms that they are over."""
        terms = self.sortable(scope)
        partition, order = self.partition(terms), self.ordering([term.sql for term in terms])
        calls = [self.over_rows(terms, partition, order) for _ in range(self.choices.count(2, 3, 1))]
        calls += [self.over_peers(terms, partition) for _ in range(self.choices.count(3, 2, 1) or not calls)]
        return calls + terms

    @part
    def ranked(self, scope):
        """A rank, and then the terms that it is over."""
        terms = self.sortable(scope)
        rank = self.choices.pick(("row_number()", "rank()", "dense_rank()"))
        keys = terms if rank == "row_number()" else terms[-1:]
        window = f"({self.partition(terms)}ORDER BY {self.ordering([key.sql for key in keys])})"
        shifted = self.choices.pick(("", "lag", "lead")) if keys == terms else ""
        return [Term(f"{rank} OVER {window}", "int"), *terms,
                *([Term(f"{shifted}({terms[0].sql}) OVER {window}", terms[0].type)] if shifted else [])]

    @part
    def percentile(self, scope):
        template, kind, result = self.choices.pick(PERCENTILES)
        fraction = self.choices.pick(("0.5", "0", "1", "0.3", "ARRAY[0.25, 0.9]"))
        value = self.expression(kind, scope, 0, 1).sql
        sql = f"{template.format(fraction)} WITHIN GROUP (ORDER BY {self.ordering([value])})"
        if self.choices.chance(0.15):
            sql += f" FILTER (WHERE {self.condition(scope, 0, 1)})"
        return Term(sql, "opaque" if "ARRAY" in fraction else result)
