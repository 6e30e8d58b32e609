"""The manual is true: its examples run, its links lead somewhere, and the catalog describes the interface."""
import re

import pytest

from harness import ROOT

PAGES = sorted(str(path.relative_to(ROOT)) for path in (*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")))
SQL_BLOCK = re.compile(r"^( *)```sql\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
SENDS = re.compile(r"managed\.(push|remote_status)\(")


def examples(page):
    """The page with all but its SQL blanked, so that psql's line numbers are the page's."""
    text, script = (ROOT / page).read_text(), ""
    for block in SQL_BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(2)) - script.count("\n")) + block[2]
    return script


@pytest.mark.parametrize("page", filter(examples, PAGES))
def test_examples_run(page, new_cluster):
    script = examples(page)
    # Neither an example nor the worker may call the account that an example names.
    assert not SENDS.search(script), "an example that calls Snowflake belongs in a pgsql block"
    cluster = new_cluster(preload="managed_snowflake" not in script)
    with cluster.create_database(extension="CREATE EXTENSION managed_models" not in script) as db:
        result = cluster.run("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", "-", database=db.name, input=script,
                             check=False)
    assert result.returncode == 0, result.stderr.replace("psql:<stdin>", page)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", (ROOT / page).read_text())
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []


def test_every_page_for_users_has_a_script_for_installcheck():
    pages = {path.stem for path in ROOT.glob("docs/*.md")} - {"architecture"}
    assert pages and pages - {path.stem for path in ROOT.glob("sql/*.sql")} == set()


def test_everything_in_the_interface_has_a_comment(db):
    comments = dict(db.rows("""
        SELECT oid::regprocedure::text, obj_description(oid, 'pg_proc')
        FROM pg_proc WHERE pronamespace = 'managed'::regnamespace
        UNION ALL
        SELECT oid::regclass::text, obj_description(oid, 'pg_class')
        FROM pg_class WHERE relnamespace = 'managed'::regnamespace AND relkind IN ('r', 'v')
        UNION ALL
        SELECT c.oid::regclass || '.' || attname, col_description(c.oid, attnum)
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        WHERE relnamespace = 'managed'::regnamespace AND relkind IN ('r', 'v', 'c')"""))
    assert {"managed.health()", "managed.status", "managed.status.lag"} <= set(comments)
    assert [name for name, comment in comments.items() if not comment] == []


def test_every_function_in_the_interface_is_in_the_manual(db):
    manual = "".join((ROOT / page).read_text() for page in PAGES)
    names = db.column("SELECT DISTINCT proname FROM pg_proc WHERE pronamespace = 'managed'::regnamespace")
    assert names and [name for name in names if not re.search(rf"\b{name}[(`]", manual)] == []


def test_the_overview_fits_a_terminal(cluster, db):
    db.execute("CREATE TABLE t (k int)")
    db.deploy("sales.by_customer", "TABLE t", target_lag="5 seconds")
    lines = cluster.run("psql", "-X", "-c", "TABLE managed.overview", database=db.name).stdout.splitlines()
    assert "sales.by_customer" in lines[2] and max(map(len, lines)) <= 80
