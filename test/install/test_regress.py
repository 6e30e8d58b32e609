"""Each pg_regress script and isolation spec by itself, in a new database."""
import difflib
import shutil

import pytest

from harness import ROOT


def run_driver(driver, directory, name, cluster, output, accept):
    expected = directory / "expected" / f"{name}.out"
    actual = output / "results" / f"{name}.out"
    if accept:
        expected.parent.mkdir(exist_ok=True)
        expected.touch()
    result = cluster.run(driver, f"--bindir={cluster.installation.bindir}", f"--inputdir={directory}",
                         f"--outputdir={output}", f"--dbname=regress_{name}", name, check=False)
    cluster.wait_until_ready()
    cluster.drop_database(f"regress_{name}")
    if accept:
        shutil.copy(actual, expected)
    elif result.returncode != 0:
        texts = [path.read_text().splitlines(True) if path.exists() else [] for path in (expected, actual)]
        diff = "".join(difflib.unified_diff(*texts, str(expected), str(actual)))
        pytest.fail(result.stdout + result.stderr + diff, pytrace=False)


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("sql/*.sql")))
def test_sql(name, cluster, tmp_path, pytestconfig):
    run_driver("pg_regress", ROOT, name, cluster, tmp_path, pytestconfig.getoption("accept"))


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("test/specs/*.spec")))
def test_spec(name, cluster, tmp_path, pytestconfig):
    run_driver("pg_isolation_regress", ROOT / "test", name, cluster, tmp_path, pytestconfig.getoption("accept"))
