"""Each kind of kill once; "make soak" repeats them."""
import re

from harness.chaos import KILLS, Bank, kill_under_load


def test_models_survive_kills_under_load(new_cluster):
    cluster = new_cluster(preload=True)
    kill_under_load(Bank(cluster.create_database()), len(KILLS))
    assert set(re.findall(r"terminated by signal (\d+)", cluster.log())) == {"9"}
