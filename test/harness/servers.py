"""Clusters joined by logical replication: a primary with its subscriber, and shards with their hub."""
from .database import wait_until

REPLICATING = {"wal_level": "logical", "wal_retrieve_retry_interval": "50ms", "max_worker_processes": 24,
               "max_logical_replication_workers": 12, "max_replication_slots": 16}
FAST = "100 ms"

# The models of a shard, each with the columns of the table that takes it to the hub.
PARTIALS = {
    "region_totals": (
        """SELECT region, count(*) AS orders, count(amount) AS priced, sum(amount) AS total,
                  min(amount) AS least, max(amount) AS most
           FROM orders GROUP BY region""",
        "region text, orders bigint, priced bigint, total numeric, least numeric, most numeric, "
        "PRIMARY KEY (shard, region)"),
    "customer_totals": (
        "SELECT region, customer, sum(amount) AS total FROM orders GROUP BY region, customer",
        "region text, customer int, total numeric, PRIMARY KEY (shard, region, customer)"),
}

# The models of the hub, each with the query that gives the same over the orders of all shards.
MERGES = {
    "hub.regions": (
        """SELECT region, sum(orders)::bigint AS orders, sum(total) AS total,
                  round(sum(total) / nullif(sum(priced), 0), 2) AS mean, min(least) AS least, max(most) AS most
           FROM region_totals GROUP BY region""",
        """SELECT region, count(*), sum(amount), round(avg(amount), 2), min(amount), max(amount)
           FROM orders GROUP BY region"""),
    "hub.buyers": (
        "SELECT region, count(DISTINCT customer) AS buyers FROM customer_totals GROUP BY region",
        "SELECT region, count(DISTINCT customer) FROM orders GROUP BY region"),
    "hub.top_customers": (
        """SELECT customer, sum(total) AS total FROM customer_totals GROUP BY customer
           ORDER BY total DESC NULLS LAST, customer LIMIT 5""",
        "SELECT customer, sum(amount) FROM orders GROUP BY customer ORDER BY 2 DESC NULLS LAST, 1 LIMIT 5"),
}


def subscribe(subscriber, publisher, name, publication):
    cluster = publisher.cluster
    subscriber.execute(f"""CREATE SUBSCRIPTION {name} CONNECTION
        'host={cluster.host} port={cluster.port} dbname={publisher.name} user=postgres' PUBLICATION {publication}""")


def create_partial_tables(db, shard_default=""):
    for name, (_, columns) in PARTIALS.items():
        db.execute(f"CREATE TABLE {name} (shard int {shard_default}, {columns})")


def create_hub(cluster, lag=FAST):
    db = cluster.create_database("hub")
    create_partial_tables(db)
    for name, (query, _) in MERGES.items():
        db.define(name, query, target_lag=lag)
    db.apply()
    return db


def create_shard(cluster, number, hub, rows=None, lag=FAST):
    """Every shard has the same models; only the default of the column "shard" tells it from the others."""
    db = cluster.create_database(f"shard_{number}")
    db.execute("CREATE TABLE orders (id int PRIMARY KEY, region text NOT NULL, customer int NOT NULL, amount numeric)")
    if rows:
        db.execute(f"INSERT INTO orders {rows}")
    create_partial_tables(db, f"DEFAULT {number}")
    for name, (query, _) in PARTIALS.items():
        db.deploy(f"shard.{name}", query, target_lag=lag)
        db.execute("SELECT managed.create_feed(%s, %s, destination => %s::regclass)", name, f"shard.{name}", name)
    db.execute(f"CREATE PUBLICATION partials FOR TABLE {', '.join(PARTIALS)}")
    subscribe(hub, db, f"shard_{number}", "partials")
    return db


def wait_for_hub(hub, shards):
    """Until each model of the hub equals its query over a copy of all the shards' orders, as they are now."""
    hub.execute("""DROP TABLE IF EXISTS pg_temp.orders;
                   CREATE TEMP TABLE orders (id int, region text, customer int, amount numeric)""")
    for shard in shards:
        with shard.connection.cursor().copy("COPY orders TO STDOUT") as source, \
                hub.connection.cursor().copy("COPY orders FROM STDIN") as destination:
            destination.write(b"".join(source))
    expected = {name: hub.bag(direct) for name, (_, direct) in MERGES.items()}
    wait_until(lambda: all(hub.bag(f"TABLE {name}") == rows for name, rows in expected.items()), "the hub to catch up")
