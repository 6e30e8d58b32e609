"""A function in SQL that is one expression of its arguments is judged by that expression."""
import pytest

SETUP = """
    CREATE TABLE t (k int, v int, word text COLLATE "C"); INSERT INTO t VALUES (1, 2, 'a'), (1, NULL, 'B');
    CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 2'
"""
CHANGE = "INSERT INTO t VALUES (2, 5, 'C'), (NULL, NULL, NULL)"


@pytest.mark.parametrize("function, call", [
    ("f(int) RETURNS int LANGUAGE sql AS 'SELECT $1 + 1'", "f(v)"),
    ("f(int) RETURNS int STABLE RETURN $1 + 1", "f(f(v))"),
    ("f(a int) RETURNS numeric BEGIN ATOMIC SELECT twice(a); END", "f(v)"),
    ("f(a int) RETURNS int STRICT LANGUAGE sql AS 'SELECT coalesce(a, 0)'", "f(v)"),
    ("f(a int, b int = 3) RETURNS text LANGUAGE sql AS 'SELECT a - b'", "f(v) || f(b => k, a => v)"),
    ("f(anyelement) RETURNS anyelement LANGUAGE sql AS 'SELECT $1 + $1'", "f(v)"),
    ("f(VARIADIC int[]) RETURNS int LANGUAGE sql AS 'SELECT $1[2]'", "f(k, v)"),
    ("f(t) RETURNS int LANGUAGE sql AS 'SELECT $1.k + $1.v'", "f(t)"),
    ("f(int) RETURNS t LANGUAGE sql AS 'SELECT ROW($1, 1, NULL)::t'", "f(v)"),
    ("f(a text, b text) RETURNS bool LANGUAGE sql AS 'SELECT a < b'", "f(word, 'b')"),
    ("f(int, int) RETURNS int RETURN $1 * $2; CREATE OPERATOR ### (function = f, leftarg = int, rightarg = int)",
     "k ### v"),
    ("f(bigint) RETURNS bigint RETURN $1 * $1", "f((SELECT sum(twice(v)) FROM t))")])
def test_one_expression_is_incremental(db, function, call):
    query = f"SELECT k, {call} AS result FROM t"
    db.execute(f"{SETUP}; CREATE FUNCTION {function}")
    db.deploy("m", query)
    db.execute(CHANGE)
    db.assert_refresh("m", query, "INCREMENTAL")
    db.assert_refresh("m", query, "NO_DATA")


@pytest.mark.parametrize("body, culprit", [
    ("LANGUAGE sql AS 'SELECT $1 + floor(random())'", "random()"),
    ("LANGUAGE sql AS 'SELECT $1 + count(*) FROM t'", "f() is volatile; declare it IMMUTABLE"),
    ("RETURN $1 + (SELECT count(*) FROM t)", "f()"),
    ("RETURN $1 + length(current_user)", "session"),
    ("SECURITY DEFINER RETURN $1", "f()"),
    ("SET TimeZone = 'UTC' RETURN $1", "f()"),
    ("LANGUAGE plpgsql AS 'BEGIN RETURN $1; END'", "f()")])
def test_anything_else_is_full(db, body, culprit):
    query = "SELECT f(v) FROM t"
    db.execute(f"{SETUP}; CREATE FUNCTION f(int) RETURNS int {body}")
    db.deploy("m", query, refresh_mode="AUTO")
    assert culprit in db.value("SELECT refresh_mode_reason FROM managed.status")
    db.execute(CHANGE)
    db.assert_refresh("m", query, "FULL")


@pytest.mark.parametrize("mode, action", [("INCREMENTAL", "REINITIALIZE"), ("FULL", "FULL")])
def test_replacing_a_function_that_it_calls_is_noticed(db, mode, action):
    query = "SELECT f(v) FROM t"
    db.execute(f"{SETUP}; CREATE FUNCTION f(int) RETURNS int LANGUAGE sql AS 'SELECT twice($1)'")
    db.deploy("m", query, refresh_mode=mode)
    db.execute("CREATE OR REPLACE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 3'")
    db.assert_refresh("m", query, action)


def test_it_takes_the_right_to_call_the_function(db):
    role = db.create_role()
    db.execute(f"{SETUP}; GRANT ALL ON t TO {role}; GRANT CREATE ON SCHEMA public TO {role}")
    db.execute("REVOKE ALL ON FUNCTION twice FROM PUBLIC")
    other = db.connect(role)
    other.define("m", "SELECT twice(v) FROM t")
    assert other.error("SELECT managed.apply()").sqlstate == "42501"
