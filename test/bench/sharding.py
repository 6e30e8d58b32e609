"""What crosses the wire from shards to their hub, and what the hub does with it."""
from contextlib import ExitStack

from harness import wait_until
from harness.servers import MERGES, PARTIALS, REPLICATING, create_hub, create_shard, wait_for_hub

from .measuring import cpu_seconds, print_table

CHANGES = 1_000_000
ROUNDS = 10
CUSTOMERS = 1000  # in 20 regions, and on every shard
MANUAL = "1 hour"
ARRIVED = "SELECT sum(orders) = %(rows)s AND sum(total) = %(rows)s AND" \
          " (SELECT sum(total) FROM customer_totals) = %(rows)s FROM region_totals"


def _round(hub, shards, first, count):
    """Adds that many orders to each shard, and refreshes everything once."""
    for shard in shards:
        shard.execute(f"""INSERT INTO orders SELECT i, 'region ' || i % 20, i % {CUSTOMERS}, 1
                          FROM generate_series({first}, {first + count - 1}) i""")
        for name in PARTIALS:
            shard.refresh(f"shard.{name}")
    rows = (first + count) * len(shards)
    wait_until(lambda: hub.connection.execute(ARRIVED, {"rows": rows}).fetchone()[0], "the totals to arrive")
    results = [hub.refresh(model) for model in MERGES]
    assert {result["action"] for result in results} == {"INCREMENTAL"}, results
    return 1000 * sum(result["duration"].total_seconds() for result in results)


def _rows_sent(shard):
    """The changes that a second slot on the same publication has been offered."""
    return shard.value("""SELECT count(*) FROM pg_logical_slot_get_binary_changes(
                              'counted', NULL, NULL, 'proto_version', '1', 'publication_names', 'partials')
                          WHERE chr(get_byte(data, 0)) IN ('I', 'U', 'D')""")


def _measure(bench, count, changes):
    with ExitStack() as stack:
        clusters = [stack.enter_context(bench.cluster(preload=True, **REPLICATING, shared_buffers="128MB",
                                                      synchronous_commit="on")) for _ in range(count + 1)]
        hub = create_hub(clusters[0], MANUAL)
        shards = [create_shard(clusters[number], number, hub, lag=MANUAL) for number in range(1, count + 1)]
        for shard in shards:
            shard.execute("SELECT pg_create_logical_replication_slot('counted', 'pgoutput')")
        each = max(changes // ROUNDS // count, 1)
        before = cpu_seconds(hub.cluster.postmaster.pid, but=hub.value("SELECT pg_backend_pid()"))
        refreshing = sum(_round(hub, shards, number * each, each) for number in range(ROUNDS))
        applying = cpu_seconds(hub.cluster.postmaster.pid, but=hub.value("SELECT pg_backend_pid()")) - before
        wait_for_hub(hub, shards)
        return [count, each * ROUNDS * count, sum(map(_rows_sent, shards)), 1000 * applying, refreshing]


def shards(bench):
    """a million orders added to 1, 2 and 4 shards, in ten rounds of refreshes"""
    changes = bench.scaled(CHANGES)
    rows = [_measure(bench, 1, changes // 4), *(_measure(bench, count, changes) for count in (1, 2, 4))]
    print_table(["Shards", "Source changes", "Rows on the wire", "Hub applying, CPU ms", "Hub refreshing, ms"], rows)
    bench.print_goals(("hub's refreshes at four times the changes, relative", rows[1][4] / rows[0][4], "<=", 1.5))
