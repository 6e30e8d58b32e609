"""Roles that share a database."""
import psycopg

DENIED = "42501"


def join(db, name):
    """A connection of a new member of managed_models_user, who has a schema of that name."""
    role = db.create_role(name)
    db.execute(f"CREATE SCHEMA {name} AUTHORIZATION {role}; GRANT USAGE ON SCHEMA {name} TO PUBLIC")
    return db.connect(role)


def define(session, name, query, kind="MANAGED", header=""):
    if kind == "MANAGED":
        header += " physical_properties (target_lag = '1 hour', data_retention_time_in_days = 1)"
    session.execute("SELECT managed.create_model(%s)", f"MODEL (name {name}, kind {kind}, {header}); {query}")


def outcome(session, sql):
    """The SQLSTATE that a statement raises, or None."""
    try:
        session.execute(sql)
    except psycopg.Error as error:
        return error.sqlstate
