"""Fixtures for every suite; test/README.md describes them."""
import os
import re
import signal
import threading
from contextlib import ExitStack, contextmanager

import pytest

from harness import Cluster, Installation
from harness.shop import SOURCES, Shop

HANG_SECONDS = 600
CRASH = re.compile(r"terminated by signal|^TRAP:|AddressSanitizer|runtime error:", re.MULTILINE)


def pytest_addoption(parser):
    parser.addoption("--accept", action="store_true",
                     help="make the output of pg_regress and isolation tests their expected output")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """More than there are cores, since tests of the worker mostly wait."""
    return min(os.cpu_count() + 1, 8)


@pytest.fixture(autouse=True)
def watchdog():
    """Fails a test that hangs.  It fires again and again, since leaving a block may wait too."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"still running after {HANG_SECONDS} s"))
    signal.setitimer(signal.ITIMER_REAL, HANG_SECONDS, 10)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)


@pytest.fixture(scope="session")
def installation():
    return Installation.from_source()


@pytest.fixture(scope="session")
def cluster(installation):
    """Shared, and without the preload: nothing refreshes unless a test asks."""
    with Cluster(installation) as shared:
        yield shared


@pytest.fixture(scope="session")
def live_cluster(installation):
    """Shared, with the background worker."""
    with Cluster(installation, preload=True) as shared:
        yield shared


@pytest.fixture
def new_cluster(installation):
    """Starts clusters of the test's own, to crash, restart or configure; takes Cluster's arguments."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(Cluster(installation, **options))


@contextmanager
def fresh_database(cluster):
    start = len(cluster.log())
    with cluster.create_database() as database:
        yield database
    log = cluster.log()[start:]
    print(log[-8000:])  # pytest shows it if the test failed
    cluster.wait_until_ready()
    cluster.drop_database(database.name)
    assert not CRASH.search(log), "a server process crashed"


@pytest.fixture
def db(cluster):
    with fresh_database(cluster) as database:
        yield database


@pytest.fixture
def live_db(live_cluster):
    with fresh_database(live_cluster) as database:
        yield database


@pytest.fixture
def shop(db):
    db.execute(SOURCES)
    return Shop(db)


@pytest.fixture
def live_shop(live_db):
    live_db.execute(SOURCES)
    return Shop(live_db)
