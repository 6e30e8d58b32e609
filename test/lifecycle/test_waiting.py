"""How a deployment that waits for one long reader treats the others."""
import threading
from collections import Counter

from harness import wait_until

QUEUED = """SELECT waitstart FROM pg_locks
            WHERE pid = %s AND mode = 'AccessExclusiveLock' AND NOT granted AND waitstart IS NOT NULL"""


def test_it_asks_in_short_rounds_and_mostly_stays_out_of_the_queue(db):
    """Readers are held up just while its request is queued.  Samples are counted, so a slow machine changes little."""
    db.execute("CREATE TABLE t AS SELECT 1 AS id")
    db.deploy("m", "TABLE t")
    db.define("m", "SELECT id + 1 AS id FROM t")
    report, deployer = db.connect(), db.connect()
    pid = deployer.value("SELECT pg_backend_pid()")
    report.execute("BEGIN; TABLE m")
    deployer.execute("SET managed_models.swap_timeout = '10min'")
    deployment = threading.Thread(target=deployer.apply)
    deployment.start()
    samples = []

    def has_seen_five_rounds():
        samples.append(db.value(QUEUED, pid))
        return len(set(samples) - {None}) >= 5 and samples[-1] is None

    try:
        db.wait_until(QUEUED, pid)
        wait_until(has_seen_five_rounds)
    finally:
        report.execute("COMMIT")
        deployment.join()
    rounds = Counter(filter(None, samples))

    # Samples are at least 20 ms apart.
    assert max(rounds.values()) < 50
    assert sum(rounds.values()) < len(samples) / 5
    assert db.value("TABLE m") == 2
