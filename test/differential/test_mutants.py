"""The differential tester catches a rule broken on purpose, in a copy of the source."""
import shutil

import pytest

from differential.rounds import Round
from differential.shrinking import Shrinker
from harness import ROOT, Cluster, Installation
from harness.installation import mirror_sources

# The file in src/delta, the right code, the wrong code, and the features that the queries need.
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
        ("emit/ordered.c", ".backward = is_greatest", ".backward = false", ("aggregate", "outer_join")),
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
    "clock: a row that lies on the new bound is missed":
        ("lookup/threshold.c", 'mm_apply("<=", operand, high)', 'mm_apply("<", operand, high)', ("clock", "now")),
    "clock: time stands still inside outer joins and subqueries":
        ("cut/tick.c", "add_tick(stage, prefix, expressions);", "", ("clock", "outer_join", "subquery")),
    "clock: a calendar stands still":
        ("cut/tick.c", "shown, all_expressions(term->atoms))", "shown, NIL)", ("clock",)),
    "spine: the days that have facts are padded, and not the others":
        ("translate/spine.c", "make_notclause((Expr *) exists)", "exists", ("clock", "outer_join")),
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


def install_mutant(directory, name, right, wrong):
    built = Installation().build(ROOT)
    shutil.copytree(built, directory / built.relative_to(ROOT))  # so that one file is compiled
    mirror_sources(ROOT, directory)
    path = directory / "src" / "delta" / name
    assert path.read_text().count(right) == 1, f"{name} has changed: give this mutant another place"
    path.write_text(path.read_text().replace(right, wrong))
    return Installation.from_source(directory)


@pytest.mark.parametrize("mutant", MUTANTS)
def test_wrong_rows_are_found_and_shrunk(mutant, tmp_path):
    *edit, features = MUTANTS[mutant]
    with Cluster(install_mutant(tmp_path, *edit)) as cluster:
        trials = (trial for seed in range(1, 20) for trial in Round(seed, 30, 1, features).run(cluster))
        caught = next((trial for trial in trials if trial.failure and trial.failure.kind == "wrong rows"), None)
        assert caught, "the tester missed it"
        case, failure = Shrinker(cluster, caught, attempts=8).shrink()
    assert failure.kind == "wrong rows" and len(str(case)) < len(str(caught.case))
