import pytest

from harness.shop import SOURCES, Shop


@pytest.fixture
def shop(db):
    db.execute(SOURCES)
    return Shop(db)


@pytest.fixture
def live_shop(live_db):
    live_db.execute(SOURCES)
    return Shop(live_db)
