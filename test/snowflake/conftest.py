"""Fixtures for targets.  Every server that these tests create has the url of a stand-in on loopback."""
import pytest

from harness.installation import temporary_directory
from standin import Keys, StandIn, Target


@pytest.fixture(scope="session")
def keys():
    return Keys(temporary_directory())


@pytest.fixture
def account(keys):
    with StandIn(keys) as stand_in:
        yield stand_in
    assert stand_in.violations == []
    assert stand_in.catalog.broken_views == []


@pytest.fixture
def sf(db, account):
    return Target(db, account)


@pytest.fixture
def queued(sf):
    """A target with one model applied, and nothing sent."""
    sf.define()
    sf.call("apply")
    return sf
