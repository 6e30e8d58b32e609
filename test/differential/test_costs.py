"""A short search for refreshes in AUTO that do far more work than a full one."""
import pytest

from differential.cases import Session
from differential.costs import excess, run_costs


def test_generated_models_keep_to_their_budget(cluster):
    trials = run_costs(cluster, seed=1, size=30, depth=1)
    assert len(trials) > 5
    assert [(trial.case.query, trial.failure) for trial in trials if trial.failure] == []


@pytest.mark.parametrize("mode, is_found", [("INCREMENTAL", True), ("AUTO", False)])
def test_a_cliff_is_found_unless_it_is_abandoned(cluster, mode, is_found):
    """Neither the old rows nor the new join, but the old of one table join all the new of the other."""
    with Session(cluster) as session:
        session.run([f"CREATE TABLE {name} AS SELECT g, {k} AS k FROM generate_series(1, 2000) g"
                     for name, k in (("a", 1), ("b", 2))])
        session.db.deploy("pairs", "SELECT sum(a.g + b.g) FROM a JOIN b USING (k)", refresh_mode=mode)
        session.run(["UPDATE a SET k = 3", "UPDATE b SET k = 1"])
        assert bool(excess(session, "pairs")) == is_found
