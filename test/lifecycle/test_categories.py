"""What a plan says about each edit."""
import json
import subprocess

import pytest

from harness import ROOT
from harness.shop import ORDERS, PAID, SOURCES, TOTALS, WIDER, Shop

CASES = json.loads((ROOT / "test/cases/categories.json").read_text())["cases"]

QUERY_EDITS = [
    ("SELECT id, amount FROM raw.orders", "SELECT id, status, amount FROM raw.orders", "non_breaking"),
    ("SELECT id FROM raw.orders", "SELECT orders.id AS id FROM raw.orders", "metadata"),
    ("SELECT * FROM raw.customers", "SELECT id, name, region FROM raw.customers", "metadata"),
    ("SELECT name FROM raw.orders o JOIN raw.customers c ON c.id = customer_id",
     "SELECT c.name, o.amount FROM raw.orders o JOIN raw.customers c ON c.id = o.customer_id", "non_breaking"),
    ("SELECT o.id FROM raw.orders o, raw.customers c", "SELECT c.id FROM raw.orders o, raw.customers c", "breaking"),
    ("SELECT o.id FROM raw.orders o", "SELECT x.id FROM raw.orders x", "breaking"),
    ("SELECT id FROM raw.orders", "SELECT id, (SELECT max(id) FROM raw.customers) m FROM raw.orders", "non_breaking"),
    ("SELECT id FROM raw.orders", "SELECT id, count(*) OVER () FROM raw.orders", "non_breaking"),
    ("SELECT id FROM raw.orders ORDER BY amount LIMIT 3",
     "SELECT id, amount FROM raw.orders ORDER BY amount LIMIT 3", "non_breaking"),
    ("SELECT DISTINCT ON (id) id FROM raw.orders", "SELECT DISTINCT ON (id) id, status FROM raw.orders",
     "non_breaking"),
    ("SELECT id FROM raw.orders ORDER BY amount LIMIT 3",
     "SELECT id, -amount AS amount FROM raw.orders ORDER BY amount LIMIT 3", "breaking"),
    ("SELECT id FROM raw.orders ORDER BY 1 LIMIT 3", "SELECT status, id FROM raw.orders ORDER BY 1 LIMIT 3",
     "breaking"),
    ("SELECT 1 AS one FROM raw.orders", "SELECT 1 AS one, count(*) FROM raw.orders", "breaking"),
    ("SELECT id FROM raw.orders EXCEPT SELECT id FROM raw.customers",
     "SELECT id, status FROM raw.orders EXCEPT SELECT id, name FROM raw.customers", "breaking"),
    ("SELECT DISTINCT * FROM (SELECT status FROM raw.orders) o",
     "SELECT DISTINCT * FROM (SELECT status, id FROM raw.orders) o", "breaking"),
    ("SELECT name FROM (SELECT amount FROM raw.orders) o NATURAL JOIN raw.customers",
     "SELECT name FROM (SELECT amount, id FROM raw.orders) o NATURAL JOIN raw.customers", "breaking"),
    ("SELECT id FROM raw.orders", "SELECT id AS n FROM raw.orders", "breaking"),
]


@pytest.fixture(scope="module")
def shared(cluster):
    with cluster.create_database() as db:
        db.execute(SOURCES)
        yield Shop(db)
    cluster.drop_database(db.name)


@pytest.fixture
def scratch(shared):
    """One database for all of these cases, each in a transaction that is rolled back."""
    shared.execute("BEGIN; LOCK raw.orders, raw.customers")
    yield shared
    shared.execute("ROLLBACK")


def changes(db):
    return dict(db.rows("SELECT model, change FROM managed.plan()"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_recorded_case(scratch, case):
    for definition in case["before"]:
        scratch.execute("SELECT managed.create_model(%s::text)", definition)
    scratch.apply()
    names = [scratch.value("SELECT managed.create_model(%s::text)", definition) for definition in case["after"]]
    scratch.execute("DELETE FROM managed.models WHERE name <> ALL (%s)", names)

    planned = scratch.dicts("SELECT * FROM managed.plan()")
    assert {row["model"]: row["change"] for row in planned} == case["expect"]
    assert all(row["reason"] and "\n@@ " in row["diff"] for row in planned)
    assert scratch.apply() == planned
    assert changes(scratch) == {}


@pytest.mark.parametrize("before, after, change", QUERY_EDITS)
def test_query_edit(scratch, before, after, change):
    scratch.model("shop.x", before, "VIEW")
    scratch.apply()
    scratch.model("shop.x", after, "VIEW")
    assert changes(scratch) == {"shop.x": change}


def test_the_same_parse_tree_is_no_change(scratch):
    scratch.chain()
    tables = scratch.status("physical_table")
    respelled = 'SELECT ALL (id), "customer_id", amount FROM raw.orders'
    scratch.model("shop.orders", respelled)
    assert changes(scratch) == {}
    scratch.model("shop.orders", respelled, header="tags (a)")
    assert scratch.steps("apply('dev')") == scratch.steps("promote('dev')") == [("shop.orders", "metadata", "alter")]
    assert changes(scratch) == {} and scratch.status("physical_table") == tables


def test_qualifying_a_column_breaks_nothing_downstream(scratch):
    scratch.chain()
    scratch.model("shop.orders", ORDERS.replace("amount", "orders.amount"))
    scratch.apply("dev")
    assert changes(scratch) == {"shop.orders": "metadata", "shop.totals": "metadata"}


def test_reading_a_twin_is_breaking(scratch):
    query = "SELECT x.id FROM shop.%s x LEFT JOIN shop.%s y USING (id)"
    for name, text in (("a", ORDERS), ("b", PAID), ("x", query % ("a", "b"))):
        scratch.model(f"shop.{name}", text)
    scratch.apply()
    scratch.model("shop.x", query % ("b", "a"))
    assert changes(scratch) == {"shop.x": "breaking"}


def test_a_deployed_query_that_no_longer_parses_can_be_replaced(scratch):
    scratch.model("shop.x", "SELECT id AS word FROM raw.orders ORDER BY word")
    scratch.apply()
    # As if an upgrade had reserved the word
    scratch.execute("""UPDATE managed_internal.snapshots
                       SET definition = replace(definition::text, 'word', 'limit')::jsonb""")
    scratch.model("shop.x", "SELECT id FROM raw.orders")
    assert scratch.steps("apply()") == [("shop.x", "breaking", "build")]


def test_star_follows_a_parent_that_grows(scratch):
    scratch.model("shop.orders", ORDERS, "VIEW")
    scratch.model("shop.copy", "SELECT * FROM shop.orders", "VIEW")
    scratch.model("shop.once", "SELECT DISTINCT * FROM shop.orders", "VIEW")
    scratch.apply()
    scratch.model("shop.orders", WIDER, "VIEW")
    assert changes(scratch) == {"shop.orders": "non_breaking", "shop.copy": "non_breaking", "shop.once": "breaking"}


def test_stamp_builds_again(scratch):
    scratch.chain()
    scratch.model("shop.orders", ORDERS, header="stamp 'again'")
    assert scratch.rows("SELECT model, change, action, reason FROM managed.plan()") == [
        ("shop.orders", "non_breaking", "build", "stamp changed"),
        ("shop.totals", "indirect_non_breaking", "build", "it reads a new version of shop.orders")]


def test_metadata_is_named_and_altered_in_place(scratch):
    scratch.chain()
    tables = scratch.status("physical_table::oid")
    scratch.model("shop.orders", ORDERS, header="tags (a)", lag="'2 hours'")
    assert scratch.rows("SELECT change, action, refresh_mode, reason FROM managed.apply()") == [
        ("metadata", "alter", "INCREMENTAL", "tags, target_lag changed")]
    assert scratch.status("physical_table::oid") == tables
    assert scratch.status("target_lag")["shop.orders"] == "2 hours"


def test_declaring_a_source_changes_no_reader(scratch):
    scratch.chain()
    scratch.model("raw.orders", "", "EXTERNAL", "columns (id int)")
    assert scratch.steps("apply()") == [("raw.orders", "added", "reuse")]
    scratch.model("raw.orders", "", "EXTERNAL", "columns (id int, status text)")
    assert scratch.steps("apply()") == [("raw.orders", "metadata", "alter")]
    scratch.execute("SELECT managed.drop_model('raw.orders')")
    assert scratch.steps("apply()") == [("raw.orders", "removed", "drop")]
    assert scratch.value("SELECT count(*) FROM raw.orders") == 20


def test_plan_says_when_and_why_a_refresh_is_full(scratch):
    scratch.define("shop.lucky", "SELECT id, random() FROM raw.orders", refresh_mode="AUTO")
    (mode, reason), = scratch.rows("SELECT refresh_mode, reason FROM managed.plan()")
    assert mode == "FULL" and "in full" in reason and "random" in reason


def test_plan_mentions_a_column_that_only_the_header_has(scratch):
    scratch.model("shop.orders", ORDERS, "VIEW", "grain (id, day), column_descriptions (amout = 'In euros')")
    reason = scratch.value("SELECT reason FROM managed.plan()")
    assert '"day"' in reason and '"amout"' in reason and '"id"' not in reason


def test_diff_is_one_that_patch_applies(scratch, tmp_path):
    def query(changed):
        return "SELECT\n" + ",\n".join(f"{changed.get(i, i)} AS c{i}" for i in range(30) if changed.get(i) != "")

    file = tmp_path / "model.sql"
    scratch.model("shop.x", query({}), "VIEW")
    scratch.apply()
    file.write_text(scratch.value("SELECT managed.export_model('shop.x')").rstrip("\n") + "\n")
    scratch.model("shop.x", query({0: "7", 12: "", 14: "1 AS extra,\n14", 29: "8"}), "VIEW")
    diff = scratch.value("SELECT diff FROM managed.plan()")
    assert diff.count("\n@@ ") == 3
    subprocess.run(["git", "apply", "-p0", "-"], input="--- model.sql\n+++ model.sql\n" + diff.split("\n", 2)[2],
                   text=True, cwd=tmp_path, check=True)
    assert file.read_text().rstrip() == scratch.value("SELECT managed.export_model('shop.x')").rstrip()


def test_plan_is_read_only_and_leaves_nothing(shop):
    shop.model("shop.totals", TOTALS)
    shop.model("shop.orders", PAID)
    shop.execute("BEGIN READ ONLY")
    assert shop.steps("plan()") == [("shop.orders", "added", "build"), ("shop.totals", "added", "build")]
    assert shop.value("SELECT pg_current_xact_id_if_assigned()") is None
    assert shop.error("SELECT managed.apply()").sqlstate == "25006"
