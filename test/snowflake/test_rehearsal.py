"""All that `make test-snowflake` does, except that the stand-in has no rows to compare."""
import pytest

from dialect import TRANSLATED
from rehearsal import (Login, Rehearsal, run_lifecycle, run_names, run_policy, run_safeguards, run_second_database,
                       run_second_role, run_stale_rollback)
from standin import private_pem


@pytest.fixture
def sf(db, account, keys):
    login = Login("org-account", "ANALYTICS", "ETL", "svc", private_pem(keys.user_key), url=account.url,
                  ca_file=str(keys.certificate_file))
    with Rehearsal(db, login) as rehearsal:
        yield rehearsal
    assert account.catalog.relations == {}


@pytest.fixture
def check_view(account):
    def check(name, _):
        view = account.catalog.relations[("ANALYTICS", *name.upper().split("."))]
        assert view.kind == "VIEW" and view.reads[0] in account.catalog.relations
    return check


def test_lifecycle(sf, account, check_view):
    run_lifecycle(sf, check_view)
    assert account.rejected == []


def test_names(sf, check_view):
    run_names(sf, check_view)


def test_safeguards(sf, account, check_view):
    run_safeguards(sf, check_view, offend=lambda now: setattr(account.catalog, "offending_rows", int(now)))
    account.catalog.broken_views.clear()  # it drops a table by hand


def test_stale_rollback(sf, check_view):
    run_stale_rollback(sf, check_view)


def test_policy(sf, check_view):
    run_policy(sf, check_view)


def test_second_database(sf, account):
    account.catalog.databases.add("EU")
    run_second_database(sf, "EU")


def test_second_role(sf, account):
    account.catalog.outsiders.add("ANALYST")
    run_second_role(sf, "ANALYST")


def test_translations(sf):
    for number, query in enumerate(TRANSLATED):
        sf.define(f"result{number}", query, kind="FULL")
    assert set(sf.check().values()) == {None}
