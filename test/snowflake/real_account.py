"""Tests against a real account.  Only `make test-snowflake` collects this file; docs/snowflake.md has the variables."""
import os
from pathlib import Path

import pytest

from dialect import TRANSLATED, ZONES
from rehearsal import (Login, Rehearsal, run_lifecycle, run_names, run_policy, run_safeguards, run_second_database,
                       run_second_role, run_stale_rollback)

REQUIRED = ["ACCOUNT", "DATABASE", "WAREHOUSE", "USER", "PRIVATE_KEY_FILE"]
MISSING = [f"SNOWFLAKE_{name}" for name in REQUIRED if not os.environ.get(f"SNOWFLAKE_{name}")]

if MISSING:
    pytestmark = pytest.mark.skip(f"no account: set {', '.join(MISSING)}")


def optional(name):
    return os.environ.get(f"SNOWFLAKE_{name}") or pytest.skip(f"set SNOWFLAKE_{name}")


@pytest.fixture
def sf(db):
    given = {name.lower(): os.environ.get(f"SNOWFLAKE_{name}") for name in [*REQUIRED, "PASSPHRASE", "ROLE", "URL"]}
    with Rehearsal(db, Login(private_key=Path(given.pop("private_key_file")).read_text(), **given)) as rehearsal:
        yield rehearsal


def test_lifecycle(sf):
    run_lifecycle(sf, sf.assert_same_rows)


def test_names(sf):
    run_names(sf, sf.assert_same_rows)


def test_safeguards(sf):
    run_safeguards(sf, sf.assert_same_rows, offend=lambda _: None)


def test_stale_rollback(sf):
    run_stale_rollback(sf, sf.assert_same_rows)


def test_policy(sf):
    optional("ENTERPRISE")
    run_policy(sf, sf.assert_same_rows)


def test_second_database(sf):
    run_second_database(sf, optional("SECOND_DATABASE"))


def test_second_role(sf):
    run_second_role(sf, optional("SECOND_ROLE"))


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("query", TRANSLATED, ids=lambda query: query[7:60])
def test_translation_gives_the_same_rows(sf, query, zone):
    sf.db.execute(f"SET TimeZone = '{zone}'")
    sf.deploy("result", query, kind="FULL")
    sf.assert_same_rows(f"{sf.schema}.result", query)
