"""docs/reference.md lists what is installed, and nothing else."""
import re

from harness import ROOT

ROW = re.compile(r"^\| \[`(.*?)`\]\(.*?\) \| (.*?) \|", re.MULTILINE)


def test_the_reference_agrees_with_the_catalog(db):
    page = (ROOT / "docs/reference.md").read_text()
    page = page.replace("As `plan`", re.search(r"`plan\(.*\| (.*) \|", page)[1])
    listed = {entry: re.findall(r"`(\w+)`", cell) if cell[0] == "`" else [] for entry, cell in ROW.findall(page)}
    db.execute("LOAD 'managed_models'")
    installed = db.rows(r"""
        WITH relations AS (
            SELECT relname::text, relkind, reltype, array_agg(attname::text ORDER BY attnum) AS columns
            FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
            WHERE relnamespace = 'managed'::regnamespace GROUP BY 1, 2, 3)
        SELECT proname || '(' || replace(regexp_replace(pg_get_function_arguments(oid),
                   'IN |::[a-z[\]]+| text(?!\[)', '', 'g'), 'DEFAULT', '=') || ')',
               coalesce(columns, proargnames[pronargs + 1:], '{}')
        FROM pg_proc LEFT JOIN relations ON reltype = prorettype WHERE pronamespace = 'managed'::regnamespace
        UNION ALL
        SELECT relname, columns FROM relations WHERE relkind = 'v'
        UNION ALL
        SELECT split_part(name, '.', 2), ARRAY[current_setting(name)]
        FROM pg_settings WHERE starts_with(name, 'managed_models.')""")
    assert listed == {entry.replace("timestamp with time zone", "timestamptz"): cell for entry, cell in installed}

    columns = db.column("SELECT attname FROM pg_attribute WHERE attrelid = 'managed.models'::regclass AND attnum > 0")
    assert [column for column in columns if f"`{column}`" not in page.split("## Deploying")[0]] == []
