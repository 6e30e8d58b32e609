"""A primary without the extension publishes its tables, and a subscriber runs the models."""
import re

import pytest

from harness import ROOT, wait_until
from harness.servers import FAST, REPLICATING, subscribe
from harness.worker import problems, scheduled, status, wait_until_current

TABLES = """CREATE TABLE t (id int PRIMARY KEY, k int, v int); CREATE TABLE u (k int PRIMARY KEY, name text);
            CREATE TABLE heartbeat (beat bigint PRIMARY KEY)"""
FILL = "INSERT INTO t SELECT i, i % 5, i FROM generate_series(1, 200) i"
MODELS = {"public.totals": "SELECT k, sum(v) FROM t GROUP BY k",
          "public.named": "SELECT name, count(*) FROM t LEFT JOIN u USING (k) GROUP BY name"}


class Pair:
    def __init__(self, new_cluster):
        self.primary = new_cluster(settings=REPLICATING).create_database("app", extension=False)
        self.replica = new_cluster(preload=True, settings=REPLICATING).create_database("app")
        self.primary.execute(f"""{TABLES}; {FILL}; INSERT INTO u VALUES (1, 'one'); INSERT INTO heartbeat VALUES (0);
                                 CREATE PUBLICATION app FOR TABLE t, heartbeat""")
        self.replica.execute(TABLES)
        for name, query in MODELS.items():
            self.replica.deploy(name, query, target_lag=FAST)
        subscribe(self.replica, self.primary, "app", "app")

    def wait_for(self, *models):
        for model in models or MODELS:
            wait_until(lambda: self.replica.bag(f"TABLE {model}") == self.primary.bag(MODELS[model]), model)

    def restart(self, side, mode):
        db = getattr(self, side)
        db.close()
        setattr(self, side, db.cluster.restart(mode).connect("app"))

    def wait_for_problem(self, words):
        return wait_until(lambda: words in problems(self.replica).get("replication", ""), words)

    def wait_for_no_problem(self):
        wait_until(lambda: "replication" not in problems(self.replica), "the check to pass")


@pytest.fixture
def pair(new_cluster):
    pair = Pair(new_cluster)
    pair.wait_for("public.totals")
    return pair


def test_models_follow_through_syncs_truncates_and_kills(pair):
    pair.primary.execute("ALTER PUBLICATION app ADD TABLE u")
    pair.replica.execute("ALTER SUBSCRIPTION app REFRESH PUBLICATION")
    pair.wait_for()
    for side, mode in (("primary", "fast"), ("replica", "fast"), ("primary", "immediate"), ("replica", "immediate")):
        pair.primary.execute("UPDATE t SET v = v + 1, k = (k + 1) % 5 WHERE id % 3 = 0")
        pair.restart(side, mode)
        pair.primary.execute("DELETE FROM t WHERE id = (SELECT min(id) FROM t)")
        pair.wait_for()
    assert {action for model in MODELS for action in scheduled(pair.replica, model)} == {"INCREMENTAL"}

    pair.primary.execute(f"TRUNCATE t; {FILL}")
    pair.wait_for()
    assert scheduled(pair.replica, "public.totals")[-1] == "REINITIALIZE"


def test_a_stalled_subscription_does_not_look_fresh(pair):
    replica = pair.replica
    replica.deploy("child", "TABLE totals", target_lag=FAST)
    replica.execute("SELECT managed.create_model('MODEL (name public.shown, kind VIEW); TABLE t')")
    replica.deploy("local", "TABLE u", target_lag=FAST)
    pair.wait_for_no_problem()
    assert replica.column("SELECT model FROM managed.status WHERE source_lag IS NULL") == ["public.local"]

    replica.execute("ALTER SUBSCRIPTION app DISABLE")
    pair.wait_for_problem("subscription app, which fills a source of public.child, is disabled")
    replica.wait_until("SELECT pid IS NULL FROM pg_stat_subscription")
    stopped = replica.value("SELECT clock_timestamp()")
    wait_until_current(replica, "public.child")
    assert replica.value("SELECT clock_timestamp() - source_lag < %s FROM managed.status WHERE model = 'public.totals'",
                         stopped)
    monitor = replica.create_role(member=False)
    replica.execute(f"GRANT pg_monitor TO {monitor}; ALTER SUBSCRIPTION app ENABLE")
    pair.wait_for_no_problem()
    assert status(replica.connect(monitor), "public.child", "source_lag >= lag")

    replica.execute("INSERT INTO t VALUES (1000, 1, 1)")
    pair.primary.execute("INSERT INTO t VALUES (1000, 2, 2)")
    replica.wait_until("SELECT apply_error_count > 0 FROM pg_stat_subscription_stats")
    for _ in range(10):
        assert "is failing" in problems(replica)["replication"]
    replica.execute("DELETE FROM t WHERE id = 1000")
    pair.wait_for("public.totals")
    pair.wait_for_no_problem()

    with replica.connect() as holder:
        holder.execute("BEGIN; LOCK heartbeat")
        pair.primary.execute("UPDATE heartbeat SET beat = beat + 1")
        replica.cluster.configure({"wal_receiver_timeout": "1s"})
        replica.execute("SELECT pg_reload_conf()")
        pair.wait_for_problem("has been silent")


def test_the_manual_s_client_reads_its_own_write(pair):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/servers.md").read_text(), re.DOTALL)[1]
    names = {}
    exec(code, names)
    pair.replica.deploy("slow", "SELECT max(v) FROM t", target_lag="1 hour")
    for value in range(1000, 1010):
        pair.primary.execute("UPDATE t SET v = %s WHERE id = 1", value)
        names["catch_up"](pair.primary.connection, pair.replica.connection, "public.slow")
        assert pair.replica.value("TABLE slow") == value


@pytest.mark.parametrize("via_root", [False, True])
def test_a_partitioned_source_is_followed(new_cluster, via_root):
    primary = new_cluster(settings=REPLICATING).create_database("app", extension=False)
    replica = new_cluster(settings=REPLICATING).create_database("app")
    query = MODELS["public.totals"]
    for db in (primary, replica):
        db.execute("""CREATE TABLE t (id int PRIMARY KEY, k int, v int) PARTITION BY RANGE (id);
                      CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (100);
                      CREATE TABLE high PARTITION OF t DEFAULT""")
    primary.execute(f"{FILL}; CREATE PUBLICATION app FOR TABLE t WITH (publish_via_partition_root = {via_root})")
    replica.deploy("totals", query)
    subscribe(replica, primary, "app", "app")
    for change, action in [("UPDATE t SET v = v + 1 WHERE id % 50 = 0", "INCREMENTAL"),
                           ("UPDATE t SET id = id + 1000, k = 7 WHERE id < 10", "INCREMENTAL"),
                           ("DELETE FROM t WHERE k = 2", "INCREMENTAL"), ("TRUNCATE t", "REINITIALIZE")]:
        primary.execute(change)
        wait_until(lambda: replica.bag("TABLE t") == primary.bag("TABLE t"), change)
        replica.assert_refresh("totals", query, action)
    replica.execute("ALTER SUBSCRIPTION app DISABLE")
    assert "is disabled" in problems(replica)["replication"]
