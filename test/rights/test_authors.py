"""A superuser may give a model to a role that could not create its view, by any way of defining one."""
import subprocess

import pytest


@pytest.fixture
def role(db):
    role = db.create_role()
    db.execute(f"CREATE SCHEMA app; CREATE TABLE app.t AS SELECT 1 AS n;"
               f"GRANT USAGE ON SCHEMA app TO {role}; GRANT SELECT, TRIGGER ON app.t TO {role}")
    return role


def test_by_adopting_its_view(db, role):
    db.execute(f"CREATE MATERIALIZED VIEW app.m AS TABLE app.t; ALTER TABLE app.m OWNER TO {role}")
    db.execute("SELECT managed.adopt('app.m', '1 hour'); INSERT INTO app.t VALUES (2)")
    assert db.value("SELECT role FROM managed.models") == role
    db.assert_refresh("app.m", "TABLE app.t")
    db.execute("DROP VIEW app.m; SELECT managed.apply()")
    db.assert_equal("app.m", "TABLE app.t")


def test_and_go_on_deploying_it_from_archives(db, role, tmp_path):
    db.define("app.m", "TABLE app.t")
    db.execute("UPDATE managed.models SET role = %s", role)
    for n in 1, 2:
        query = f"SELECT n + {n} AS n FROM app.t"
        (tmp_path / "m.sql").write_text(f"MODEL (name app.m, kind FULL); {query}")
        archive = subprocess.check_output(["tar", "c", "m.sql"], cwd=tmp_path)
        db.execute("SELECT managed.apply(archive => encode(%s, 'base64'))", archive)
        db.assert_equal("app.m", query)
        db.execute("DROP VIEW app.m")
    assert db.value("SELECT role FROM managed.models") == role
