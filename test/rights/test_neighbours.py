"""One role cannot stop another."""
import pytest

from harness.roles import DENIED, define, outcome

PAY = "SELECT team, salary FROM ana.people"


@pytest.fixture
def pay(ana, ben):
    define(ana, "ana.pay", PAY)
    ana.apply()
    ana.execute(f"GRANT SELECT ON ana.pay TO {ben.user}")


def changed(session, call):
    return session.column(f"SELECT model FROM managed.{call}")


@pytest.mark.parametrize("name, query", [("ana.draft", "TABLE nowhere"), ("ana.people", "SELECT 1 AS n"),
                                         ("ben.child", "SELECT nothing FROM ana.pay"), ("ben.loop", "TABLE ben.loop")])
def test_a_strangers_draft_is_left_out(ana, ben, name, query):
    define(ben, name, query)
    define(ana, "ana.pay", PAY)
    assert changed(ana, "plan(select_models => '{ana.*}')") == changed(ana, "apply()") == ["ana.pay"]
    assert any("leaving out" in notice and name in notice for notice in ana.notices)
    assert changed(ana, "apply()") == []
    ana.assert_equal("ana.pay", PAY)


def test_an_environment_follows_prod_in_the_models_of_others(ana, ben, pay):
    ana.apply("dev")
    for query in "SELECT 1 AS n", "SELECT 2 AS n":
        define(ben, "ben.one", query)
        ben.apply()
        assert changed(ana, "apply('dev')") == ["ben.one"]
    define(ana, "ana.pay", f"{PAY} WHERE team = 1")
    ana.apply("dev")
    assert changed(ben, "apply('dev')") == []
    assert changed(ana, "promote('dev')") == ["ana.pay"]
    assert ben.rows("TABLE ben.one") == [(2,)]


def test_an_environment_is_not_for_a_guest_to_invalidate(db, ana, ben, pay):
    ana.apply("dev")
    define(ben, "ben.one", "SELECT 1 AS n")
    ben.apply("dev")
    assert outcome(ben, "SELECT managed.invalidate('dev')") == DENIED
    assert db.rows("SELECT * FROM managed.janitor()") == []


def test_a_suspension_holds_against_a_readers_models_and_environments(ana, ben, pay):
    define(ben, "ben.total", "SELECT sum(salary) FROM ana.pay")
    ben.apply()
    ben.apply("side")
    ana.execute("SELECT managed.suspend('ana.pay'); DELETE FROM ana.people")
    assert ana.column("SELECT state FROM managed.status WHERE model = 'ana.pay'") == ["suspended"] * 2
    assert changed(ben, "refresh('ben.total')") == ["ben.total"]
    define(ben, "ben.count", "SELECT count(*) FROM ana.pay")
    ben.apply()
    assert ben.rows("SELECT * FROM ben.total, ben.count") == [(300, 2)]
    ana.assert_refresh("ana.pay", PAY, ("INCREMENTAL", "FULL"))


def test_a_strangers_janitor_holds_nothing(ana, ben):
    define(ana, "ana.pay", PAY)
    ana.execute("BEGIN; SELECT managed.apply(); ROLLBACK")
    define(ana, "ana.pay", "SELECT 1 AS n")
    ana.apply("dev")
    ana.execute("SELECT managed.invalidate('dev')")
    ben.execute("BEGIN")
    assert ben.rows("SELECT * FROM managed.janitor(ignore_ttl => true)") == []
    ana.execute("SET lock_timeout = '5s'; DELETE FROM ana.people; TABLE ana__dev.pay")
    assert ana.column("SELECT type FROM managed.janitor()")[0] == "environment"
