"""Branches of one folder of models, each deployed from an archive to an environment of its own."""
import base64
import io
import subprocess
import tarfile

import pytest

from harness.clients import manual_blocks, write_files

MAIN = {"paid": "SELECT id, v FROM t WHERE v > 0", "total": "SELECT sum(v) AS v FROM shop.paid",
        "n": "SELECT count(*) AS n FROM t"}
EDITED = "SELECT id, v FROM t WHERE v > 1"
DEFINITIONS = "SELECT split_part(name, '.', 2), query FROM managed.models"


def archive(**queries):
    """MAIN with these queries in the place of its own; None removes a model."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, query in {**MAIN, **queries}.items():
            if query is not None:
                text = f"MODEL (name shop.{name}, kind MANAGED, physical_properties (target_lag = '1h'));\n{query}"
                entry = tarfile.TarInfo(f"models/{name}.sql")
                entry.size = len(text)
                tar.addfile(entry, io.BytesIO(text.encode()))
    return base64.b64encode(buffer.getvalue()).decode()


def push(db, environment, **queries):
    return dict(db.rows("SELECT model, action FROM managed.apply(%s, archive => %s)", environment, archive(**queries)))


def merge(db, source, destination="prod"):
    return dict(db.rows("SELECT model, action FROM managed.promote(%s, %s, only_changes => true)", source, destination))


def assert_prod_is(db, **queries):
    wanted = {name: query for name, query in {**MAIN, **queries}.items() if query}
    assert dict(db.rows(DEFINITIONS)) == wanted
    assert db.rows("SELECT * FROM managed.plan()") == []
    for name, query in wanted.items():
        db.assert_equal(f"shop.{name}", query)


@pytest.fixture
def team(db):
    db.execute("CREATE TABLE t (id int, v int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)")
    push(db, "prod")
    return db


def test_a_branch_under_review_leaves_the_definitions_alone(team):
    team.execute("BEGIN READ ONLY")
    plan = team.dicts("SELECT * FROM managed.plan('pr', archive => %s)", archive(paid=EDITED, n=None))
    team.execute("COMMIT")
    assert [step["change"] for step in plan] == ["breaking", "indirect_breaking", "removed"]
    team.execute("SELECT managed.apply('pr', plan_id => %s, archive => %s)", plan[0]["plan_id"],
                 archive(paid=EDITED, n=None))
    assert_prod_is(team)
    team.execute("SET TimeZone = 'Asia/Tokyo'; SELECT managed.promote('pr')")
    assert_prod_is(team, paid=EDITED, n=None)


def test_an_archive_keeps_roles_and_settings_and_spares_other_teams(team):
    role = team.create_role()
    team.execute(f"GRANT SELECT, TRIGGER ON t TO {role}; GRANT CREATE, USAGE ON SCHEMA shop TO {role}")
    own = {**dict.fromkeys(MAIN), "mine": "TABLE t"}
    assert push(team.connect(role), "prod", **own) == {"shop.mine": "build"}
    assert_prod_is(team, mine="TABLE t")
    team.execute("SET TimeZone = 'Asia/Tokyo'")
    assert push(team, "prod", mine="TABLE t") == {}


def test_two_branches_are_merged(team):
    total = "SELECT sum(v) AS v, count(*) AS n FROM shop.paid"
    push(team, "one", total=total, extra="TABLE t", n=None)
    push(team, "two", paid=EDITED)
    assert set(merge(team, "one").values()) == {"reuse", "drop"}
    push(team, "two", paid=EDITED)
    assert merge(team, "two") == {"shop.paid": "reuse", "shop.total": "build"}
    assert merge(team, "one") == merge(team, "two") == {}
    assert_prod_is(team, paid=EDITED, total=total, extra="TABLE t", n=None)


def test_a_conflict_is_refused_until_it_is_resolved(team):
    push(team, "one", paid=EDITED)
    push(team, "two", paid=f"{MAIN['paid']} AND id < 3")
    merge(team, "one")
    push(team, "two", paid=f"{MAIN['paid']} AND id < 3")
    error = team.error("SELECT managed.promote('two', only_changes => true)")
    assert error.sqlstate == "55000" and "has changed shop.paid since" in str(error)
    push(team, "two", paid=f"{EDITED} AND id < 3")
    merge(team, "two")
    assert_prod_is(team, paid=f"{EDITED} AND id < 3")


def test_a_withdrawn_change_is_none_and_one_rolled_back_is_one_again(team):
    push(team, "one", paid=EDITED)
    push(team, "two", paid="TABLE t")
    merge(team, "one")
    push(team, "two")
    assert merge(team, "two") == {}
    team.execute("SELECT managed.rollback()")
    assert merge(team, "one") == {"shop.paid": "reuse", "shop.total": "reuse"}


def test_an_archive_reaches_prod_through_staging(team):
    push(team, "staging", extra="TABLE t")
    push(team, "pr", paid=EDITED)
    merge(team, "pr", "staging")
    assert_prod_is(team)
    merge(team, "staging")
    assert_prod_is(team, paid=EDITED, extra="TABLE t")


def test_promoting_everything_warns_of_the_work_it_undoes(team):
    push(team, "one", extra="TABLE t", n="SELECT 0 AS n")
    push(team, "two", paid=EDITED)
    team.execute("SELECT managed.promote('one')")
    assert not any("undoes" in notice for notice in team.notices)
    team.execute("SELECT managed.promote('two')")
    assert any('undoes later changes in "prod" to shop.n, shop.extra\n' in notice for notice in team.notices)


def test_every_broken_model_is_reported_at_once(team):
    unreadable = archive(paid="SELECT FROM WHERE", n="SELECT @macro", extra="SELECT \0")
    for call in ("plan(archive => %s)", "load_models(%s)"):
        report = str(team.error(f"SELECT managed.{call}", unreadable))
        assert "2 other models" in report and all(f"models/{name}.sql" in report for name in ("paid", "n", "extra"))
    error = team.error("SELECT managed.plan(archive => %s)", archive(paid="SELECT w FROM t", n="TABLE absent"))
    assert error.sqlstate == "42P01" and error.diag.message_detail.startswith("1 other model is broken too:")
    assert 'model "shop.paid", line 1, column 8: column "w" does not exist' in error.diag.message_detail


def test_cycles_and_lost_parents_are_reported_with_the_rest(team):
    reads = dict(a="b", b="a", below="a", c="d", d="e", e="c", orphan="n", other="n", further="orphan")
    for name, parent in reads.items():
        team.define(f"shop.{name}", f"TABLE shop.{parent}")
    team.define("shop.typo", "SELECT w FROM t")
    team.execute("SELECT managed.drop_model('shop.n')")
    report = str(team.error("SELECT managed.plan()"))
    assert "4 other models" in report and 'column "w" does not exist' in report
    assert "cycle: shop.a reads shop.b reads shop.a" in report and "shop.c reads shop.d reads shop.e" in report
    assert all(f'model "shop.{name}" reads it' in report for name in ("orphan", "other"))


def test_deploy_applies_its_model_and_no_draft(team):
    team.define("shop.n", "SELECT 0 AS n")
    team.define("shop.draft", "TABLE shop.big")
    query = "SELECT id FROM shop.paid WHERE v > 1"
    assert team.rows("SELECT model, action FROM managed.deploy('shop.big', %s, '1 hour', 'INCREMENTAL')", query) == [
        ("shop.big", "build")]
    assert team.column("SELECT model FROM managed.deploy('MODEL (name \"a*\"); TABLE shop.big')") == ['public."a*"']
    team.execute("INSERT INTO t VALUES (4, 4)")
    team.assert_refresh("shop.big", query)
    assert team.error("SELECT managed.deploy('shop.bad', 'TABLE absent', '1 hour')").sqlstate == "42P01"
    assert team.column("SELECT model FROM managed.plan()") == ["shop.n", "shop.draft"]


def test_the_path_in_the_manual(team, tmp_path):
    [(_, script)] = manual_blocks("A pull request")
    push(team, "prod", revenue="TABLE t")
    with tarfile.open(fileobj=io.BytesIO(base64.b64decode(archive(revenue=EDITED)))) as tar:
        write_files(tmp_path, {entry.name: tar.extractfile(entry).read().decode() for entry in tar})
    result = subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=team.cluster.environment(team.name), text=True,
                            capture_output=True)
    assert result.returncode == 0 and "rows only in destination" in result.stdout, result.stderr
    assert_prod_is(team, revenue=EDITED)
    assert team.column("SELECT environment FROM managed.environments") == ["prod"]


def test_a_table_in_the_place_of_a_view_holds_up_no_other_model(team):
    team.execute("DROP VIEW shop.n; CREATE TABLE shop.n ()")
    assert team.column("SELECT model FROM managed.deploy('shop.more', 'TABLE t', '1 hour')") == ["shop.more"]
    assert any('"shop.n" has lost its view' in notice for notice in team.notices)


def test_the_janitor_can_be_kept_to_one_model(team):
    push(team, "prod", total="SELECT 1 AS v", n="SELECT 1 AS n")
    assert team.column("SELECT name FROM managed.janitor(ignore_ttl => true, model => 'Shop.N')") == ["shop.n"]
    assert "shop.total" in team.column("SELECT name FROM managed.janitor(ignore_ttl => true)")
