"""A round is one schema, one series of changes and many models, all decided by a seed."""
from dataclasses import dataclass
from random import Random

from .cases import MODEL, Case, Session, at_test_clock
from .choices import Choices, Node
from .clock import set_clock
from .queries import FEATURES, Generator, Relation
from .schemas import Schema

STEPS = 4
MAX_ROWS = 2000  # a query that returns more costs more than it tells


@dataclass
class Trial:
    """A model, and if it was generated, what it takes to generate it again."""
    name: str
    case: Case
    relations: list = None
    features: tuple = None
    depth: int = None
    record: Node = None
    used: set = None
    skips: bool = False  # is refreshed only after every other step
    rebuilds: bool = False  # is refreshed in full before the last step
    min_rows: int = 0  # to be worth trying: most queries that start empty stay so
    failure: tuple = None

    def regenerated(self, recording):
        """The query, whether it must be incremental, and the decisions actually taken."""
        choices = Choices(recording=recording)
        generator = Generator(choices, self.relations, self.features)
        return generator.query(self.depth).sql, generator.incremental, choices.record


def _full_refresh(name):
    return f"SELECT managed.refresh('{name}', force_full => true)"


class Round:
    def __init__(self, seed, size=50, depth=2, features=FEATURES):
        self.seed = seed
        self.features = features
        self.random = Random(seed)
        schema = Schema(self.random)
        self.tables = [set_clock(self.random), *schema.setup]
        self.steps = [[set_clock(self.random)] * (self.random.random() < 0.8) + schema.step() for _ in range(STEPS)]
        self.views = []
        self.inputs = []  # what a case needs, besides the tables, to stand alone
        self.relations = [Relation(table.name, table.columns) for table in schema.tables] * 4
        self.trials = []
        for feature in ("view", "model", "model"):
            if feature in features:
                self._add_input(feature)
        while len(self.trials) < size:
            trial, _ = self._generate(self.random.randint(min(depth, 1), depth), features)
            trial.skips = self.random.random() < 0.2
            trial.rebuilds = self.random.random() < 0.1
            trial.min_rows = int(self.random.random() < 0.7)
            trial.case.steps = self._steps_of(trial)
            self.trials.append(trial)

    def _generate(self, depth, features):
        choices = Choices(self.random)
        generator = Generator(choices, self.relations, features)
        select = generator.query(depth)
        name = f"m{len(self.trials)}"
        setup = self.tables + self.inputs
        case = Case(f"seed {self.seed}, {name}", generator.incremental, setup, select.sql, self.steps)
        return Trial(name, case, list(self.relations), features, depth, choices.record, generator.used), select

    def _add_input(self, feature):
        # Outside a model, a view reads the real clock.
        without = ("keyless", "now", "clock") if feature == "view" else ("keyless", "now")
        trial, select = self._generate(0, tuple(name for name in self.features if name not in without))
        if feature == "view":
            trial.name = "v1"
            self.views.append(f"CREATE VIEW v1 AS {select.sql}")
            self.inputs += self.views
        else:
            self.trials.append(trial)
            self.inputs.append(
                f"SELECT managed.create_model('{trial.name}', $${select.sql}$$, '1 hour', 'INCREMENTAL')")
        self.relations.append(select.named(trial.name))

    def _steps_of(self, trial):
        steps = [one + other for one, other in zip(self.steps[::2], self.steps[1::2])] if trial.skips else self.steps
        return [*steps[:-1], [_full_refresh(MODEL), *steps[-1]]] if trial.rebuilds else steps

    def run(self, cluster):
        """Sets the failure of each trial that has one; returns the trials that were run."""
        count = len(self.inputs) - len(self.views)
        parents, others = self.trials[:count], self.trials[count:]
        with Session(cluster) as session:
            session.run(self.tables + self.views)
            # Models that others read go first, since the others cannot even be tried without them.
            for number, parent in enumerate(parents, 1):
                if not isinstance(_count_rows(session, parent), int):
                    return []
                _deploy_some(session, [parent])
                if parent.failure:
                    return parents[:number]
            trials = parents + [trial for trial in others if is_practical(session, trial)]
            run_trials(session, trials, self.steps)
        return trials


def run_trials(session, trials, steps):
    """Deploys them together, takes them through the steps, and sets the failure of each that has one."""
    _deploy_some(session, trials)
    for trial in trials:
        trial.failure = trial.failure or session.attempt(session.compare, trial.name, trial.case)
    for number, step in enumerate(steps):
        for trial in trials:
            if trial.rebuilds and number == len(steps) - 1 - trial.skips and not trial.failure:
                trial.failure = session.attempt(session.run, [_full_refresh(trial.name)])
        session.run(step)
        for trial in trials:
            if not trial.failure and not (trial.skips and number % 2 == 0):
                trial.failure = session.attempt(session.refresh_and_compare, trial.name, trial.case)


def _count_rows(session, trial):
    """By PostgreSQL itself, with every column computed; a Failure if it cannot."""
    rows = f"SELECT ROW(q.*)::text AS whole FROM ({at_test_clock(trial.case.query)}) q LIMIT {MAX_ROWS}"
    return session.attempt(session.db.value, f"SELECT count(whole) FROM ({rows}) q")


def is_practical(session, trial):
    """Whether PostgreSQL itself can answer it, in a useful number of rows."""
    count = _count_rows(session, trial)
    return isinstance(count, int) and trial.min_rows <= count < MAX_ROWS


def _deploy_some(session, trials):
    """In one apply, or by halves to find those that cannot be deployed."""
    def deploy():
        session.db.execute("BEGIN")
        for trial in trials:
            session.define(trial.name, trial.case)
        session.db.apply()
        session.db.execute("COMMIT")

    failure = session.attempt(deploy)
    if failure and len(trials) == 1:
        trials[0].failure = failure
    elif failure:
        _deploy_some(session, trials[:len(trials) // 2])
        _deploy_some(session, trials[len(trials) // 2:])
