"""A short run of the differential tester, and the checks that make its verdicts worth having."""
import pytest

from differential.cases import Session
from differential.queries import FEATURES
from differential.rounds import Round, is_practical
from differential.shrinking import Shrinker

SEEDS = range(1, 9)


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_models_equal_their_queries(cluster, seed):
    round_ = Round(seed, size=40)
    trials = round_.run(cluster)
    if failed := [trial for trial in trials if trial.failure]:
        case, failure = Shrinker(cluster, failed[0], attempts=100).shrink()
        pytest.fail(f"{len(failed)} failed, such as:\n{case}\n{failure.kind}\n{failure.detail}", pytrace=False)
    assert len(trials) > len(round_.trials) / 3


def test_those_seeds_reach_every_feature():
    used = set().union(*(trial.used for seed in SEEDS for trial in Round(seed, size=40).trials))
    assert used >= set(FEATURES) - {"view", "model"}  # every round has these


def test_a_recording_gives_the_same_query():
    for trial in Round(1).trials:
        assert trial.regenerated(trial.record)[:2] == (trial.case.query, trial.case.incremental)


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_generated_queries_have_one_answer(cluster, seed):
    """Neither the order of the rows nor the plan changes it."""
    round_ = Round(seed, features=tuple(name for name in FEATURES if name != "model"))
    with Session(cluster) as session:
        session.run(["SET jit = off", *round_.tables, *round_.views])
        queries = [trial.case.query for trial in round_.trials if is_practical(session, trial)]
        answers = [session.db.bag(query) for query in queries]
        for table in session.db.column("SELECT tablename FROM pg_tables WHERE tablename ~ '^t[0-9]$'"):
            session.run([f"CREATE TEMP TABLE reversed AS SELECT * FROM {table} ORDER BY ctid DESC",
                         f"TRUNCATE {table}", f"INSERT INTO {table} TABLE reversed", "DROP TABLE reversed"])
        session.run(["SET enable_hashagg = off", "SET enable_hashjoin = off"])
        assert [query for query, answer in zip(queries, answers) if session.db.bag(query) != answer] == []
        assert sum(map(bool, answers)) > len(answers) / 2
