"""The bank of chaos.py in a shared database: other roles build on it, migrate what they read, and the disk fills."""
import itertools
import time

from .chaos import KILLS, Bank
from .worker import FAST, problems, scheduled, wait_until_current

# Each leaves a schema that the models fit, whichever of the others were cut short.
MIGRATIONS = [
    "ALTER TABLE tariffs ALTER rate TYPE bigint",
    "ALTER TABLE tariffs ADD IF NOT EXISTS note text; UPDATE tariffs SET rate = (rate + 1) % 7",
    "ALTER TABLE accounts ALTER balance SET DEFAULT 0",
    "ALTER TABLE tariffs ALTER rate TYPE int USING (rate + 1) % 7",
    "CREATE TABLE next AS SELECT branch, rate FROM tariffs; GRANT ALL ON next TO PUBLIC;"
    " DROP TABLE tariffs; ALTER TABLE next RENAME TO tariffs",
]


class SharedBank(Bank):
    """Needs a CrampedCluster."""

    TEAM_MODELS = {
        "risk.overdrawn": "SELECT region, count(*) FROM ledger WHERE balance < 0 GROUP BY region",
        "retail.fees": "SELECT branch, sum(abs(balance) * rate) FROM accounts JOIN tariffs USING (branch) GROUP BY 1",
        "retail.rates": "SELECT branch, rate FROM tariffs",
    }
    # A full disk, and a migration that gives way
    EXPECTED_ERRORS = Bank.EXPECTED_ERRORS + ("53100", "55P03", "40P01")

    def __init__(self, db, pause: float = 0.005):
        super().__init__(db, pause)
        self.migrations = itertools.cycle(MIGRATIONS)
        self.next_migration_at = 0.0
        self.steps.append(self.migrate)
        self.kills = KILLS + [(self.fill_disk, 0.3)]
        db.execute("CREATE TABLE tariffs AS SELECT id AS branch, 1 AS rate FROM branches")
        for role in "risk", "retail":
            db.execute(f"CREATE ROLE {role} LOGIN IN ROLE managed_models_user; CREATE SCHEMA AUTHORIZATION {role};"
                       f"GRANT ALL ON accounts, tariffs TO {role}; GRANT SELECT ON ledger TO {role}")
        for name, query in self.TEAM_MODELS.items():
            with self.cluster.connect(self.name, name.split(".")[0]) as team:
                team.deploy(name, query, target_lag=FAST)

    def migrate(self, db) -> None:
        if time.monotonic() > self.next_migration_at:
            self.next_migration_at = time.monotonic() + 1
            db.execute(f"SET LOCAL lock_timeout = '200ms'; {next(self.migrations)}")

    def fill_disk(self, db, seconds: float) -> None:
        """Most rows find room on a page that is there already, so the change is made a large one."""
        db.execute("UPDATE branches SET region = (region + 1) % 5")
        with self.cluster.full_disk():
            time.sleep(seconds)

    def check(self) -> None:
        """A refresh may have failed for want of space, and those that read tariffs may have started over."""
        assert self.faults == []
        queries = {name: query for name, (_, query) in self.MODELS.items()} | self.TEAM_MODELS
        with self.connect() as db:
            wait_until_current(db, *queries)
            for name, query in queries.items():
                db.assert_equal(name, query)
                actions = set(scheduled(db, name)) - {None}
                assert "tariffs" in query or actions <= {"INCREMENTAL"}, (name, actions)
            assert set(problems(db)) <= {"lag"}, problems(db)
