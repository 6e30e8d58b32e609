"""Shards keep partial totals, and a hub merges them."""
import re
import subprocess
import sys

import pytest

from harness import ROOT, wait_until
from harness.servers import MERGES, PARTIALS, REPLICATING, create_hub, create_shard, subscribe, wait_for_hub
from harness.worker import problems, scheduled


def orders(seed):
    return f"""SELECT i, 'region ' || i % 4, (i * {seed}) % 23, nullif(i * {seed} % 50, 7)
               FROM generate_series(1, 100) i"""


def write(shard):
    shard.execute("""UPDATE orders SET amount = amount + 30, customer = customer + 1 WHERE id % 7 = 0;
                     DELETE FROM orders WHERE amount = (SELECT max(amount) FROM orders)""")


def test_the_hub_follows_deployments_crashes_and_a_new_shard(new_cluster):
    def start():
        return new_cluster(preload=True, settings=REPLICATING)

    hub = create_hub(start())
    shards = [create_shard(start(), 1, hub, orders(3))]
    wait_for_hub(hub, shards)
    shards.append(create_shard(start(), 2, hub, orders(7)))
    write(shards[0])
    wait_for_hub(hub, shards)

    for name, (query, _) in PARTIALS.items():
        shards[0].define(f"shard.{name}", query.replace("FROM orders", "FROM orders WHERE id > 0"), target_lag="100 ms")
    shards[0].apply()
    write(shards[0])
    wait_for_hub(hub, shards)
    shards[0].execute("SELECT managed.rollback()")

    for number, shard in enumerate(shards):
        write(shard)
        shard.close()
        shards[number] = shard.cluster.restart("immediate").connect(shard.name)
        write(shards[number])
    hub.close()
    hub = hub.cluster.restart("immediate").connect("hub")
    shards[1].execute("DELETE FROM orders WHERE region = 'region 1'")
    wait_for_hub(hub, shards)
    assert {action for model in MERGES for action in scheduled(hub, model)} == {"INCREMENTAL"}

    # Groups travel as updates, and only those that changed.
    updated = "SELECT xmin::text FROM region_totals ORDER BY shard, region"
    before = hub.column(updated)
    shards[0].execute("UPDATE orders SET amount = amount + 1 WHERE region = 'region 2'")
    wait_for_hub(hub, shards)
    wait_until(lambda: hub.column(updated) != before, "the change to arrive")
    assert sum(old != new for old, new in zip(before, hub.column(updated))) == 1


def test_health_says_what_to_publish_instead(new_cluster):
    db = new_cluster(preload=True, settings=REPLICATING).create_database()
    subscriber = new_cluster(settings=REPLICATING).create_database(extension=False)
    for each in (db, subscriber):
        each.execute('CREATE SCHEMA "Raw"; CREATE TABLE "Raw".t (k int PRIMARY KEY); CREATE TABLE u (k int)')
    db.deploy("copied", 'TABLE "Raw".t')
    table = db.value("SELECT physical_table::text FROM managed.status")

    for published in (f"TABLE {table}", "TABLES IN SCHEMA managed_data"):
        db.execute(f"CREATE PUBLICATION p FOR {published}")
        problem = problems(db)["replication"]
        assert published in problem and "feed with a destination" in problem
        db.execute(re.search(r"Run (.*)\. To", problem)[1])
        assert "replication" not in problems(db)
        db.execute("DROP PUBLICATION p")

    db.execute("CREATE PUBLICATION p FOR ALL TABLES")
    db.execute(problems(db)["replication"].split("Replace it: ")[1])
    assert "replication" not in problems(db)
    subscribe(subscriber, db, "s", "p")
    db.execute('INSERT INTO "Raw".t VALUES (1); INSERT INTO u VALUES (2)')
    subscriber.wait_until('SELECT count(*) = 1 FROM "Raw".t, u')


def test_the_demo_shows_a_total_that_follows_both_shards():
    shown = subprocess.run([sys.executable, ROOT / "test/tools/demo-shards"], stdin=subprocess.DEVNULL,
                           stdout=subprocess.PIPE, text=True, check=True).stdout
    assert re.findall(r"total (\d+)", shown) == ["10", "35", "42", "17"]


@pytest.mark.parametrize("partitioned", [False, True])
def test_the_manual_s_shard_and_hub(new_cluster, partitioned):
    shard, hub = (new_cluster(preload=True, settings=REPLICATING).create_database("app") for _ in range(2))
    on_shard, on_hub = re.search(r"-- On shard 1(.*?)-- On the hub.*?\n(.*?)```",
                                 (ROOT / "docs/servers.md").read_text(), re.DOTALL).groups()
    on_hub = on_hub.replace("host=shard1", f"host={shard.cluster.host} port={shard.cluster.port} user=postgres")
    if partitioned:
        on_hub = on_hub.replace("region));", """region)) PARTITION BY LIST (shard);
                                                CREATE TABLE first PARTITION OF partials FOR VALUES IN (1);""")
    shard.execute("""CREATE TABLE orders (region text NOT NULL, amount numeric) PARTITION BY LIST (region);
                     CREATE TABLE north PARTITION OF orders FOR VALUES IN ('north');
                     CREATE TABLE rest PARTITION OF orders DEFAULT;
                     INSERT INTO orders VALUES ('north', 1), ('east', 2)""")
    for db, script in ((shard, on_shard), (hub, on_hub)):
        for statement in script.split(";")[:-1]:
            db.execute(statement)

    for change in ("INSERT INTO orders VALUES ('north', 3), ('west', 4)",
                   "UPDATE orders SET region = 'north' WHERE amount = 2"):
        shard.execute(change)
        totals = shard.bag("SELECT region, count(*)::numeric, sum(amount) FROM orders GROUP BY region")
        wait_until(lambda: hub.bag("TABLE hub.totals") == totals, "the hub to catch up")
    assert set(scheduled(hub, "hub.totals")) == {"INCREMENTAL"}
    hub.execute("ALTER SUBSCRIPTION shard_1 DISABLE")
    assert "shard_1, which fills a source of hub.totals" in problems(hub)["replication"]
