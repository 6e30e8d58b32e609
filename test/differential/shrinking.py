"""Greedy reduction of a failed trial to a small case that fails in the same way."""
from dataclasses import replace

from .cases import run_case
from .schemas import Insert, Table


def _without(items, index):
    return items[:index] + items[index + 1:]


def _smaller_batches(statements):
    for index in reversed(range(len(statements))):
        yield _without(statements, index)
    for index, statement in enumerate(statements):
        smaller = []
        if isinstance(statement, Insert) and len(statement.rows) > 1:
            rows, half = statement.rows, len(statement.rows) // 2
            subsets = [rows[:half], rows[half:], *(_without(rows, row) for row in range(len(rows)))]
            smaller = [replace(statement, rows=subset) for subset in subsets]
        elif isinstance(statement, Table):
            plain = {"partitioned": False, "indexed": False, "key": "", "variants": {}}
            smaller = [replace(statement, **{option: value}) for option, value in plain.items()]
        for simpler in smaller:
            yield [*statements[:index], simpler, *statements[index + 1:]]


def _rewritten(case, rewrite):
    """The case with rewrite(statement) in place of each statement, or without it if that is None."""
    def batch(statements):
        return [statement for statement in map(rewrite, statements) if statement is not None]
    return replace(case, setup=batch(case.setup), steps=[batch(step) for step in case.steps])


def _without_table(case, table):
    return _rewritten(case, lambda statement: None if f" {table.name}" in str(statement) else statement)


def _without_column(case, table, column):
    def rewrite(statement):
        affected = statement == table or isinstance(statement, Insert) and statement.table == table.name
        return statement.without(column) if affected else statement
    return _rewritten(case, rewrite)


def _fewer_steps(case):
    for index in reversed(range(len(case.steps))):
        yield replace(case, steps=_without(case.steps, index))
    if case.steps:
        yield replace(case, setup=case.setup + case.steps[0], steps=case.steps[1:])


def _less_data(case):
    for table in case.setup:
        if isinstance(table, Table) and table.name not in case.query:
            yield _without_table(case, table)
    for setup in _smaller_batches(case.setup):
        yield replace(case, setup=setup)
    for index, step in enumerate(case.steps):
        for smaller in _smaller_batches(step):
            yield replace(case, steps=[*case.steps[:index], smaller, *case.steps[index + 1:]])


def _fewer_columns(case):
    for table in case.setup:
        for column in table.columns if isinstance(table, Table) else ():
            if f".{column}" not in case.query:
                yield _without_column(case, table, column)


class Shrinker:
    def __init__(self, cluster, trial, attempts):
        self.cluster = cluster
        self.trial = trial
        self.attempts = attempts
        self.case, self.record, self.failure = trial.case, trial.record, trial.failure
        self.tried = set()

    def accepts(self, case):
        """Adopts the case if it is shorter and fails as the trial did."""
        if len(self.tried) >= self.attempts:
            return False
        text = str(case)
        if len(text) >= len(str(self.case)) or text in self.tried:
            return False
        self.tried.add(text)
        failure = run_case(self.cluster, case)
        if failure and failure.kind == self.failure.kind:
            self.case, self.failure = case, failure
            return True
        return False

    def accepts_query(self, recording):
        if len(self.tried) >= self.attempts:
            return False
        query, incremental, record = self.trial.regenerated(recording)
        if len(query) < len(self.case.query) and self.accepts(replace(self.case, query=query, incremental=incremental)):
            self.record = record
            return True
        return False

    def shrink(self):
        """The smallest case found in so many attempts, and its failure."""
        passes = [(lambda: _fewer_steps(self.case), self.accepts),
                  (lambda: self.record.simplifications(), self.accepts_query),
                  (lambda: _less_data(self.case), self.accepts)]
        before = None
        while self.case is not before:
            before = self.case
            for candidates, accepts in passes:
                _exhaust(candidates, accepts)
        # Last, because other queries would miss the columns.
        _exhaust(lambda: _fewer_columns(self.case), self.accepts)
        return self.case, self.failure


def _exhaust(candidates, accepts):
    """One sweep: after each success it goes on from the same position among the new candidates."""
    position = 0
    while True:
        remaining = enumerate(list(candidates())[position:], position)
        position = next((index for index, candidate in remaining if accepts(candidate)), None)
        if position is None:
            return
