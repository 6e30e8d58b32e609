"""The cases in test/cases: shapes known to be hard, and the faults that the differential tester has found."""
import pytest

from differential.cases import read_cases, run_case
from harness import ROOT

CASES = [case for name in ("refresh.sql", "regressions.sql") for case in read_cases(ROOT / "test" / "cases" / name)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_case(cluster, case):
    failure = run_case(cluster, case)
    assert not failure, f"{failure.kind}\n{failure.detail}"
