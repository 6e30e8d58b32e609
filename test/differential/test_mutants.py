"""The differential tester catches a rule broken on purpose.

One copy of the source has all the mutants, and a setting chooses among them.
"""
import re
import shutil

import pytest

from differential.cases import run_case
from differential.rounds import Round
from differential.shrinking import Shrinker
from harness import ROOT, Cluster, Installation
from harness.installation import mirror_sources

# The file in src/delta, the right code, the wrong code, and the features that the queries need.  The code is an
# expression or a statement; where that alone is not unique, it stands in braces amid what surrounds it.
MUTANTS = {
    "linear: rows that changed on both sides of a join count twice":
        ("emit/linear.c", "list_length(changes) % 2 == 0", "false", ("join",)),
    "sets: the row that keeps a grand total alive is counted":
        ("translate/sets.c", "list_member_ptr(sets, NIL)", "false", ("aggregate", "grouping_sets")),
    "keyed: a key that is NULL is looked up by equality":
        ("emit/keyed.c", "bms_is_member(part, null_keys)", "false", ("window", "distinct_on")),
    "totals: a sum of nothing but NULLs is zero":
        ("cut/totals.c", "return mm_when(mm_is_positive(count), result);", "return result;", ("aggregate",)),
    "leading: rows that tie for the last rank are left out":
        ("cut/leading.c", "rank->winfnoid != F_ROW_NUMBER", "false", ("order",)),
    "extremes: a max that leaves is replaced by the min":
        ("emit/ordered.c", ".backward = {is_greatest}", "false", ("aggregate", "outer_join")),
    "sliding: a function looks one row less far":
        ("../refresh/apply/slide.c", "groups <= reach->groups", "groups < reach->groups", ("order",)),
    "sliding: running totals are not carried on":
        ("../refresh/apply/slide.c", "!mm_running_agree(walker->totals, walker->group)", "false", ("order",)),
    "percentiles: the values read below the bookmark count twice":
        ("emit/bookmark.c", "mm_coalesce(passed, mm_int8_constant(0))", "mm_int8_constant(0)", ("order",)),
    "recursion: a change stops at its own round":
        ("../refresh/apply/rounds.c", "run_step(rounds);",
         "rounds->consumer ? run_step(rounds) : mm_rows_clear(rounds->last_change);", ("recursion",)),
    "recursion: with UNION, a row that is no longer made still leads on":
        ("../refresh/apply/derivations.c", "ways_of(other) > 0", "true", ("recursion",)),
    "recursion: with UNION, no later round takes over a row":
        ("../refresh/apply/derivations.c", "make_due(derivations, other);",
         "if (after != NULL) make_due(derivations, other);", ("recursion",)),
    "clock: a row that lies on the new bound is missed":
        ("lookup/threshold.c", 'mm_apply("<=", operand, high)', 'mm_apply("<", operand, high)', ("clock", "now")),
    "clock: time stands still inside outer joins and subqueries":
        ("cut/tick.c", "add_tick(stage, prefix, expressions);", "", ("clock", "outer_join", "subquery")),
    "clock: a calendar stands still":
        ("cut/tick.c", "shown, {all_expressions(term->atoms)})", "NIL", ("clock",)),
    "spine: the days that have facts are padded, and not the others":
        ("translate/spine.c", "make_notclause((Expr *) exists)", "(Expr *) exists", ("clock", "outer_join")),
    "floats: a removed value is added":
        ("../refresh/rows/float_tally.c", "i == 2 ? -1 : 1", "1", ("aggregate",)),
    "buckets: the values never reach the tree":
        ("cut/buckets.c", "as_text ? convert(value, exprType(argument)) : value", "mm_null_like(argument)",
         ("aggregate",)),
    "keys: money and bits hash differently each time":
        ("../refresh/rows/image.c", "hash_text(OutputFunctionCall(&hasher->function, value))", "random()",
         ("aggregate", "distinct", "set_operation")),
    "functions: STRICT is lost when one is inlined":
        ("../query/sql_function.c", "func_strict(call->funcid)", "false", ("union_all",)),
}

# Where the search starts, if not at 1.  This only saves time: a passing test prints the seed at which it ended.
FIRST_SEEDS = {
    "sets: the row that keeps a grand total alive is counted": 2,
    "leading: rows that tie for the last rank are left out": 2,
    "extremes: a max that leaves is replaced by the min": 6,
    "sliding: a function looks one row less far": 3,
    "sliding: running totals are not carried on": 5,
    "percentiles: the values read below the bookmark count twice": 5,
    "recursion: a change stops at its own round": 3,
    "recursion: with UNION, a row that is no longer made still leads on": 15,
    "recursion: with UNION, no later round takes over a row": 15,
    "clock: a row that lies on the new bound is missed": 8,
    "clock: time stands still inside outer joins and subqueries": 3,
    "spine: the days that have facts are padded, and not the others": 2,
    "floats: a removed value is added": 10,
    "functions: STRICT is lost when one is inlined": 5,
}
SEEDS = range(1, 40)
SHRINKING_ATTEMPTS = 8

# No fault, but planted like one: few generated joins have the four changed inputs that make them go in steps.
ALWAYS_IN_STEPS = len(MUTANTS) + 1

PRELUDE = """#pragma GCC optimize("O0")
#include "postgres.h"
#include "utils/guc.h"
#define IS_MUTANT(number) (atoi(GetConfigOption("mutant.number", false, false)) == (number))
"""


def plant(path, number, place, wrong):
    before, right, after = re.split("[{}]", place) if "{" in place else ("", place, "")
    text = path.read_text()
    assert text.count(before + right + after) == 1, f"{path.name} has changed: give {place} another place"
    either = (f"{{ if (IS_MUTANT({number})) {{ {wrong} }} else {{ {right} }} }}" if right.endswith(";")
              else f"(IS_MUTANT({number}) ? ({wrong}) : ({right}))")
    path.write_text(PRELUDE * (PRELUDE not in text) + text.replace(before + right + after, before + either + after))


@pytest.fixture(scope="module")
def mutable(tmp_path_factory):
    directory = tmp_path_factory.mktemp("mutants")
    built = Installation().build(ROOT)
    shutil.copytree(built, directory / built.relative_to(ROOT))  # so that only the mutated files are compiled
    mirror_sources(ROOT, directory)
    for number, (name, place, wrong, _) in enumerate(MUTANTS.values(), 1):
        plant(directory / "src" / "delta" / name, number, place, wrong)
    plant(directory / "src/delta/emit/linear.c", ALWAYS_IN_STEPS, "<= {MAX_INPUTS_EXPANDED}", "1")
    with Cluster(Installation.from_source(directory), settings={"mutant.number": 0, "jit": "off"}) as cluster:
        yield cluster


def choose(cluster, number):
    with cluster.connect() as admin:
        admin.execute(f"ALTER ROLE ALL SET mutant.number = {number}")


def shrink_a_little(cluster, trial):
    shrinker = Shrinker(cluster, trial, attempts=0)
    while shrinker.case is trial.case and shrinker.attempts < SHRINKING_ATTEMPTS:
        shrinker.attempts += 1
        shrinker.shrink()
    return shrinker.case, shrinker.failure


@pytest.mark.parametrize("mutant", MUTANTS)
def test_wrong_rows_are_found_and_shrunk(mutable, mutant):
    choose(mutable, list(MUTANTS).index(mutant) + 1)
    seeds = sorted(SEEDS, key=lambda seed: seed != FIRST_SEEDS.get(mutant))
    trials = (trial for seed in seeds for trial in Round(seed, 30, 1, MUTANTS[mutant][-1]).run(mutable))
    caught = next((trial for trial in trials if trial.failure and trial.failure.kind == "wrong rows"), None)
    assert caught, "the tester missed it"
    print(f"{mutant}: caught by {caught.case.title}")
    case, failure = shrink_a_little(mutable, caught)
    assert failure.kind == "wrong rows" and len(str(case)) < len(str(caught.case))
    choose(mutable, 0)
    assert not run_case(mutable, case), "it fails without the mutant too"


@pytest.mark.parametrize("features", ["aggregate,outer_join,subquery", "window,distinct_on", "order,clock"])
def test_joins_in_steps_give_the_same_rows(mutable, features):
    choose(mutable, ALWAYS_IN_STEPS)
    trials = Round(4, 40, 1, ("join", *features.split(","))).run(mutable)
    assert len(trials) > 10
    assert [f"{trial.case}\n{trial.failure}" for trial in trials if trial.failure] == []
