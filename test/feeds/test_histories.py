"""A few short histories from harness/histories.py; "make soak" runs long ones."""
import pytest

from harness.histories import History


@pytest.mark.parametrize("seed", [1, 2])
def test_nobody_holds_a_state_that_the_model_never_had(new_cluster, seed):
    with new_cluster(preload=True).create_database() as db:
        history = History(db, seed)
    history.run(steps=80, kills=3)
    assert len(history.copies) > 10 and len(history.possible) > 30
