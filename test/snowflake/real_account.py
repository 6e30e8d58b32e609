"""Tests against a real account.  Only `make test-snowflake` collects this file; docs/snowflake.md has the variables."""
import os
from pathlib import Path

import pytest

from dialect import TRANSLATED, ZONES
from rehearsal import Login, Rehearsal, run_lifecycle, run_names, run_safeguards

REQUIRED = ["ACCOUNT", "DATABASE", "WAREHOUSE", "USER", "PRIVATE_KEY_FILE"]
MISSING = [f"SNOWFLAKE_{name}" for name in REQUIRED if not os.environ.get(f"SNOWFLAKE_{name}")]

if MISSING:
    pytestmark = pytest.mark.skip(f"no account: set {', '.join(MISSING)}")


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


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("query", TRANSLATED, ids=lambda query: query[7:60])
def test_translation_gives_the_same_rows(sf, query, zone):
    sf.db.execute(f"SET TimeZone = '{zone}'")
    sf.deploy("result", query, kind="FULL")
    sf.assert_same_rows(f"{sf.schema}.result", query)
