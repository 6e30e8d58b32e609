import pytest

from harness.roles import join


@pytest.fixture
def ana(db):
    """A member with a table of her own."""
    session = join(db, "ana")
    session.execute("""CREATE TABLE ana.people (email text PRIMARY KEY, team int, salary int);
                       INSERT INTO ana.people VALUES ('a@example.com', 1, 100), ('b@example.com', 2, 200)""")
    return session


@pytest.fixture
def ben(db):
    return join(db, "ben")
