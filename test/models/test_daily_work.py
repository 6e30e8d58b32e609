"""table_diff, lineage, and loading a folder."""
import re
import subprocess

import pytest

from harness import ROOT
from harness.shop import ORDERS, PAID

DIFF = "SELECT finding, subject, rows, source, destination FROM managed.table_diff(%s)"


def counts(findings):
    return {finding: rows for finding, subject, rows, _, _ in findings if subject is None and rows is not None}


def test_table_diff_by_grain(shop):
    shop.model("shop.m", "SELECT id, customer_id, amount, status FROM raw.orders WHERE id < 20", header="grain id")
    shop.apply()
    shop.model("shop.m", "SELECT id::bigint, nullif(customer_id, 1) AS customer_id, amount, '{}'::json AS extra "
                         "FROM raw.orders WHERE id > 2", header="grain id")
    shop.apply("dev")
    shop.execute("SET search_path = shop")
    assert shop.rows(DIFF % "'m', 'dev', samples => 1") == [
        ("data timestamp", None, None, *(shop.status("data_timestamp", side)["shop.m"] for side in ("dev", "prod"))),
        ("column retyped", "id", None, "bigint", "integer"),
        ("column added", "extra", None, "json", None),
        ("column removed", "status", None, None, "text"),
        ("rows in source", None, 18, None, None),
        ("rows in destination", None, 19, None, None),
        ("rows equal", None, 14, None, None),
        ("rows changed", None, 3, None, None),
        ("rows only in source", None, 1, None, None),
        ("rows only in destination", None, 2, None, None),
        ("values changed", "customer_id", 3, None, None),
        ("sample changed", '{"id": 6}', None, '{"customer_id": null}', '{"customer_id": 1}'),
        ("sample only in source", '{"id": 20}', None, '{"id": 20, "amount": 200.00, "customer_id": 0}', None),
        ("sample only in destination", '{"id": 1}', None, None, '{"id": 1, "amount": 10.00, "customer_id": 1}')]


def test_table_diff_with_repeated_null_or_no_keys(shop):
    for environment, rows in (("prod", "(1, 'a'), (1, 'a'), (1, 'b'), (NULL, 'c')"), ("dev", "(1, 'a'), (NULL, 'd')")):
        shop.model("shop.m", f"SELECT k, r FROM (VALUES {rows}) v (k, r)", kind="VIEW")
        shop.apply(environment)
    totals = {"rows in source": 2, "rows in destination": 4, "rows equal": 1}
    assert counts(shop.rows(DIFF % "'shop.m', 'dev', key => '{k}'")) == {
        **totals, "rows changed": 1, "rows only in source": 0, "rows only in destination": 2, "keys repeated": 1}
    assert counts(shop.rows(DIFF % "'shop.m', 'dev'")) == {
        **totals, "rows changed": 0, "rows only in source": 1, "rows only in destination": 3}
    assert "comparing whole rows" in shop.notices[-1]

    assert '"nope"' in str(shop.error(DIFF % "'shop.m', 'dev', key => '{nope}'"))
    assert '"nope"' in str(shop.error(DIFF % "'shop.m', 'nope'"))
    assert shop.error(DIFF % "NULL, 'dev'").sqlstate == "22004"
    assert shop.connect(shop.create_role()).error(DIFF % "'shop.m', 'dev'").sqlstate == "42501"


def test_lineage(shop):
    assert shop.column("SELECT managed.lineage()") == []
    shop.execute("SET search_path = raw")
    shop.model("shop.orders", "SELECT * FROM orders")
    shop.model("raw.customers", "", kind="EXTERNAL")
    shop.model("shop.names", "SELECT o.id, name FROM shop.orders o JOIN customers c ON c.id = customer_id", kind="VIEW")
    shop.model('shop."a ""b"""', "TABLE shop.names", kind="FULL")
    shop.apply()
    shop.execute("SELECT managed.suspend('shop.orders')")

    def lines(call):
        return [re.sub(r"lag [\d.]+ s", "lag", line) for line in shop.column(f"SELECT managed.{call}")]
    assert lines("lineage()") == [
        "raw.customers (EXTERNAL)",
        "`- shop.names (VIEW, suspended)",
        '   `- shop."a ""b""" (FULL, suspended, lag)',
        "raw.orders (source)",
        "`- shop.orders (MANAGED, suspended, lag, target 1 hour)",
        "   `- shop.names (see above)"]
    assert lines("lineage(format => 'mermaid')") == [
        "flowchart LR",
        '    n1[("raw.customers<br>EXTERNAL")]',
        '    n2[("raw.orders<br>source")]',
        '    n3["shop.#34;a #34;#34;b#34;#34;#34;<br>FULL, suspended, lag"]',
        '    n4["shop.names<br>VIEW, suspended"]',
        '    n5["shop.orders<br>MANAGED, suspended, lag, target 1 hour"]',
        "    n1 --> n4", "    n2 --> n5", "    n4 --> n3", "    n5 --> n4"]
    shop.execute("DROP TABLE raw.orders")
    assert "raw.orders (source, missing)" in lines("lineage()")
    assert [shop.error(f"SELECT managed.lineage({arguments})").sqlstate
            for arguments in ("'nope'", "'prod', 'dot'")] == ["42704", "22023"]


class Folder:
    """A folder of model files, loaded with the very line that the manual gives."""

    def __init__(self, db, path):
        self.db, self.path = db, path
        self.command = re.search(r"^echo .*load_models.*", (ROOT / "docs/daily-work.md").read_text(), re.MULTILINE)[0]

    def write(self, name, contents):
        file = self.path / "models" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return file

    def load(self, old="", new=""):
        return subprocess.run(["sh", "-c", self.command.replace(old, new) + " -XAt"], cwd=self.path, text=True,
                              env=self.db.cluster.environment(self.db.name), capture_output=True)

    def models(self):
        return self.db.column("SELECT name FROM managed.models ORDER BY name")


@pytest.fixture
def folder(shop, tmp_path):
    return Folder(shop, tmp_path)


def test_loading_a_folder(shop, folder):
    folder.write("a.sql", f"\ufeffMODEL (name shop.a, audits (positive(column := id)));\r\n{ORDERS} -- it's \\. :x $$")
    gone = folder.write("it's a mart/b.SQL", "MODEL (name shop.b); TABLE shop.a")
    folder.write("audits/all.sql", "AUDIT (name positive); SELECT * FROM @this_model WHERE @column <= 0;"
                                   "AUDIT (name never_called); SELECT 1")
    folder.write("._a.sql", b"\0\5")
    folder.write("README.md", "Not a model.")
    assert folder.load().stdout.splitlines() == [
        "shop.a|added|models/a.sql", "shop.b|added|models/it's a mart/b.SQL"]
    shop.apply()
    assert shop.column("SELECT audit FROM managed.audit('shop.a')") == ["positive"]

    gone.unlink()
    assert folder.load("prune => true", "prune => false").stdout == "shop.a|unchanged|models/a.sql\n"
    assert shop.steps("plan()") == []
    folder.write("a.sql", f"MODEL (name shop.a); {PAID}")
    assert folder.load().stdout.splitlines() == ["shop.a|changed|models/a.sql", "shop.b|dropped|"]
    assert folder.models() == ["shop.a"]


def test_long_paths_in_each_format_of_tar(folder):
    name = "d" * 80 + "/" + "é" * 40 + ".sql"
    folder.write(name, "MODEL (name shop.a); SELECT 1")
    for kind in ("gnu", "pax", "ustar"):
        assert folder.load("tar ch", f"tar -c --format={kind}").stdout.endswith(f"|models/{name}\n")


def test_a_bad_folder_changes_nothing_and_names_the_file(shop, folder):
    shop.model("shop.old", ORDERS)
    folder.write("a.sql", "MODEL (name shop.a); SELECT 1")
    for contents, words in [
            ("MODEL (name shop.z);\nSELECT 1 +", 'file "models/z.sql", model "shop.z", line 2, column 11'),
            ("MODEL (name SHOP.A); SELECT 2", 'files "models/a.sql" and "models/z.sql"'),
            ("AUDIT (nam x); SELECT 1", 'file "models/z.sql", line 1, column 8'),
            ("MODEL (name shop.z); SELECT 1".encode("utf-16"), 'file "models/z.sql": it is not text in UTF-8'),
            ("MODEL (name shop.z); SELECT 'é'".encode("latin-1"), 'file "models/z.sql", line 1, column 30: invalid'),
            (b"MODEL (name shop.z);\r\n\r\nSELECT 1 -- \xc3\xa9\xe9", '"models/z.sql", line 3, column 14: invalid')]:
        file = folder.write("z.sql", contents)
        result = folder.load()
        assert result.returncode != 0 and words in result.stderr
    file.unlink()
    assert "no model files" in folder.load("ch models", "ch mistyped").stderr
    assert "cut short" in folder.load("| base64", "| head -c 1200 | base64").stderr
    assert folder.models() == ["shop.old"]


def test_hidden_folders_are_skipped_unless_tar_was_given_them(folder):
    folder.write("a.sql", "MODEL (name shop.a); SELECT 1")
    folder.write(".history/deep/b.sql", "MODEL (name shop.b); SELECT 1")
    for given, wanted in ("models", "a"), ("./models/", "a"), ("-C models .", "a"), ("models/.history", "b"):
        assert folder.load("ch models", f"-ch {given}").returncode == 0
        assert folder.models() == [f"shop.{wanted}"], given


@pytest.mark.parametrize("contents", ["", "\ufeff \r\n", "-- to do\n/* MODEL (name shop.b); */"])
def test_an_empty_file_is_skipped_and_prunes_nothing(shop, folder, contents):
    shop.model("shop.b", ORDERS)
    folder.write("a.sql", "MODEL (name shop.a); SELECT 1")
    empty = folder.write("other.sql", contents)
    result = folder.load()
    assert result.stdout == "shop.a|added|models/a.sql\n" and '"models/other.sql" is empty' in result.stderr
    assert folder.models() == ["shop.a", "shop.b"]
    empty.unlink()
    assert folder.load().stdout.endswith("shop.b|dropped|\n")


def test_a_damaged_archive_prunes_nothing(shop, folder):
    for name in "abc":
        folder.write(f"{name}.sql", f"MODEL (name shop.{name}); SELECT 1")
    whole = subprocess.check_output(["tar", "c", "a.sql", "b.sql", "c.sql"], cwd=folder.path / "models")
    load = "SELECT managed.load_models(encode(%s, 'base64'), prune => true)"
    shop.execute(load, whole)
    for damaged in (whole[:1024] + bytes(512), whole[:1024] + bytes(1024) + whole[2048:], whole[:2048],
                    whole[:1024] + b"\0" + whole[1025:], whole[:1024] + bytes(1024) + whole):
        assert "damaged or cut short" in str(shop.error(load, damaged))
    (folder.path / "models/mart").symlink_to(folder.path)
    assert 'file "models/mart": it is a link' in folder.load("tar ch", "tar c").stderr
    assert folder.models() == ["shop.a", "shop.b", "shop.c"]


def test_pruning_leaves_other_roles_models(shop, folder):
    ana = shop.create_role()
    shop.model("shop.theirs", ORDERS)
    shop.as_role(ana).model("shop.mine", ORDERS)
    folder.write("a.sql", "MODEL (name shop.a); SELECT 1")
    assert folder.load("psql", f"psql -U {ana}").returncode == 0
    assert folder.models() == ["shop.a", "shop.theirs"]
