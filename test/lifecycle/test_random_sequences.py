"""Random sequences of edits, deployments and writes, against a model of the lifecycle kept here.

LIFECYCLE_SEEDS=100 runs more of them.
"""
import os
import random
from collections import namedtuple

import pytest

SEEDS = range(int(os.environ.get("LIFECYCLE_SEEDS", 3)))
STEPS = 40
NAMES = [f"m{i}" for i in range(5)]
ENVIRONMENTS = ["prod", "dev", "test"]

# Each reads and returns k and v, so that any of them can stand on any other.
SHAPES = [
    "SELECT k, v FROM {0} a WHERE v % {n} <> 1",
    "SELECT k, v, v + {n} AS w FROM {0} a",
    "SELECT v - {n} AS v, k FROM {0} a",
    "SELECT k % {n} AS k, sum(v)::int AS v FROM {0} a GROUP BY 1",
    "SELECT a.k, a.v + b.v AS v FROM {0} a JOIN {1} b ON a.k = b.k AND a.v <= b.v AND b.v < a.v + {n}",
    "SELECT k, v FROM {0} a UNION ALL SELECT k, {n} FROM {1} b",
]

Definition = namedtuple("Definition", "kind shape n inputs tag")


def query(definition, relation):
    return SHAPES[definition.shape].format(*map(relation, definition.inputs), n=definition.n)


def expand(name, definitions):
    """A model's query over the sources alone."""
    return query(definitions[name], lambda read: f"({expand(read, definitions)})" if read in NAMES else read)


class Run:
    def __init__(self, db, seed):
        self.db = db
        self.random = random.Random(seed)
        self.defined = {}
        self.deployed = {}  # by environment
        self.history = {}  # by deployment: the environment, and its definitions

    def edit(self):
        name = self.random.choice(NAMES)
        readable = ["s0", "s1"] + [other for other in self.defined if other < name] * 2
        definition = Definition(self.random.choice(["MANAGED"] * 3 + ["VIEW", "FULL"]),
                                self.random.randrange(len(SHAPES)), self.random.randint(2, 4),
                                self.random.choices(readable, k=2), "a")
        if name in self.defined and self.random.random() < 0.2:
            definition = self.defined[name]._replace(tag=self.random.choice("bc"))
        self.defined[name] = definition
        self.db.model(f"app.{name}", query(definition, lambda read: f"app.{read}" if read in NAMES else read),
                      definition.kind, f"tags ({definition.tag})")

    def remove(self):
        read = {name for definition in self.defined.values() for name in definition.inputs}
        if leaves := sorted(set(self.defined) - read):
            name = self.random.choice(leaves)
            del self.defined[name]
            self.db.execute("SELECT managed.drop_model(%s)", f"app.{name}")

    def record(self, environment, definitions):
        latest = self.db.value("SELECT max(id) FROM managed.deployments WHERE environment = %s", environment)
        if latest:
            self.deployed[environment] = dict(definitions)
            self.history.setdefault(latest, (environment, dict(definitions)))

    def apply(self):
        arguments = self.random.choice(ENVIRONMENTS), self.random.random() < 0.3
        planned = self.db.steps("plan(%s, %s)", *arguments)
        assert self.db.steps("apply(%s, %s)", *arguments) == planned
        assert self.db.steps("plan(%s, %s)", *arguments) == []
        self.record(arguments[0], self.defined)

    def promote(self):
        if self.deployed:
            source, destination = self.random.choice(sorted(self.deployed)), self.random.choice(ENVIRONMENTS)
            self.db.execute("SELECT managed.promote(%s, %s)", source, destination)
            self.record(destination, self.deployed[source])

    def rollback(self):
        if candidates := [key for key, (environment, _) in self.history.items() if environment in self.deployed]:
            deployment = self.random.choice(candidates)
            environment, definitions = self.history[deployment]
            if self.db.value("""SELECT snapshots <@ ARRAY(SELECT id FROM managed_internal.snapshots)
                                FROM managed_internal.deployments WHERE id = %s""", deployment):
                self.db.execute("SELECT managed.rollback(%s, %s)", environment, deployment)
                self.record(environment, definitions)
            else:
                assert self.db.error("SELECT managed.rollback(%s, %s)", environment, deployment).sqlstate == "55000"

    def janitor(self):
        environment = self.random.choice(ENVIRONMENTS[1:] + [None])
        if self.deployed.pop(environment, None) is not None:
            self.db.execute("SELECT managed.invalidate(%s)", environment)
        ignore_ttl = self.random.random() < 0.5
        assert "skipped" not in self.db.column("SELECT action FROM managed.janitor(false, %s)", ignore_ttl)

    def write(self):
        source, k, v = self.random.choice(["s0", "s1"]), self.random.randrange(6), self.random.randrange(9)
        self.db.execute(self.random.choice([f"INSERT INTO {source} VALUES ({k}, {v}), ({v}, {k})",
                                            f"UPDATE {source} SET v = {v} WHERE k = {k}",
                                            f"DELETE FROM {source} WHERE k = {k}"]))
        # Only what environments point at is refreshed; the rest is for deployments to catch up.
        for environment, definitions in self.deployed.items():
            for name in sorted(definitions):
                if definitions[name].kind != "VIEW":
                    self.db.refresh(f"app.{name}", environment)

    def check(self):
        expected = {}
        for environment, definitions in self.deployed.items():
            schema = "app" if environment == "prod" else f"app__{environment}"
            expected.update({f"{schema}.{name}": expand(name, definitions) for name in definitions})
        views = self.db.column("SELECT schemaname || '.' || viewname FROM pg_views WHERE schemaname ~ '^app'")
        assert sorted(views) == sorted(expected)
        for view, definition in expected.items():
            self.db.assert_equal(view, definition)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_environment_equals_its_definitions(shop, seed):
    shop.execute("CREATE TABLE s0 AS SELECT i % 6 AS k, i AS v FROM generate_series(1, 9) i;"
                 "CREATE TABLE s1 AS TABLE s0")
    run = Run(shop, seed)
    operations = {run.edit: 6, run.remove: 1, run.apply: 5, run.promote: 2, run.rollback: 2, run.janitor: 2,
                  run.write: 3}
    for operation in [run.edit] * 5 + run.random.choices(list(operations), list(operations.values()), k=STEPS):
        print(operation.__name__)
        operation()
        run.check()
