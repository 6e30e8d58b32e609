"""Each kind of kill once; "make soak" repeats them."""
import re

from harness.chaos import KILLS, Bank, crash_process, kill_under_load
from harness.worker import FAST, Gate, scheduled, wait_until_current


def test_models_survive_kills_under_load(new_cluster):
    cluster = new_cluster(preload=True)
    kill_under_load(Bank(cluster.create_database()), len(KILLS))
    assert set(re.findall(r"terminated by signal (\d+)", cluster.log())) == {"9"}


def test_a_refresh_that_keeps_crashing_the_server_is_put_off(new_cluster):
    cluster = new_cluster(preload=True)
    db = cluster.create_database()
    gate = Gate(db)
    db.execute("CREATE TABLE t (v int)")
    model = db.deploy("slow", "SELECT gated(v) FROM t", target_lag=FAST, refresh_mode="AUTO")
    gate.shut()
    db.execute("INSERT INTO t VALUES (1)")
    for _ in range(3):
        crash_process(db, *gate.wait_for())
        db = gate.db = cluster.connect(db.name)
    gate.open()
    wait_until_current(db, model)
    assert scheduled(db, model, "error") == ["the server crashed during each of the last 3 refreshes", None]
    assert db.rows("TABLE slow") == [(1,)]
