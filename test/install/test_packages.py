"""Each way to get the extension: installed outside the checkout, it does the main job."""
import json
import shutil
import subprocess
import zipfile

import pytest

from harness import ROOT, Cluster, Installation, project_files

META = json.loads((ROOT / "META.json").read_text())
QUICKLY = ["--jobs=2", "PG_CFLAGS=-O0"]


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """Of a repository that holds the checkout as it stands, committed or not."""
    if not (ROOT / ".git").exists():
        pytest.skip("not a git checkout")
    origin, clone = tmp_path_factory.mktemp("origin"), tmp_path_factory.mktemp("clone")
    for path in project_files():
        (origin / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / path, origin / path)
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "test"],
                      ["clone", "-q", origin.as_uri(), clone]):
        subprocess.run(["git", "-c", "user.name=test", "-c", "user.email=", *arguments], cwd=origin, check=True)
    return clone


def installed_from(tree):
    installation = Installation()
    installation.make(tree, *QUICKLY)
    installation.make(tree, *QUICKLY, "install", f"DESTDIR={installation.root}")
    installation.complete()
    return installation


def assert_does_the_main_job(installation):
    with Cluster(installation, preload=True) as cluster, cluster.create_database() as db:
        tour = subprocess.run(ROOT / "test" / "tools" / "demo", env=cluster.environment(db.name), text=True,
                              stdin=subprocess.DEVNULL, capture_output=True)
        assert tour.returncode == 0, tour.stderr
        assert "overseas" in tour.stdout.partition("Nobody asked")[2]
        followed = db.column("""SELECT DISTINCT model FROM managed.refresh_history
                                WHERE trigger = 'SCHEDULED' AND action = 'INCREMENTAL' ORDER BY model""")
        assert followed == ["sales.best_customers", "sales.by_customer", "sales.by_region"]
        db.assert_equal("sales.by_region", """SELECT region, count(*), sum(amount)
            FROM raw.orders o JOIN raw.customers c ON c.id = o.customer_id GROUP BY region""")


def test_clone(clone):
    assert_does_the_main_job(installed_from(clone))


def test_installcheck_in_the_clone(clone):
    """All scripts in one database, and with the worker, unlike test_regress.py."""
    installation = installed_from(clone)
    with Cluster(installation, preload=True) as cluster:
        try:
            installation.make(clone, *QUICKLY, "installcheck", env=cluster.environment())
        finally:
            print(*(path.read_text() for path in clone.rglob("regression.diffs")))
    assert subprocess.check_output(["git", "status", "--short"], cwd=clone, text=True) == ""


def test_pgxn_archive(clone, tmp_path):
    name = f"{META['name']}-{META['version']}"
    Installation().make(clone, "dist")
    with zipfile.ZipFile(clone / f"{name}.zip") as archive:
        archive.extractall(tmp_path)
    assert json.loads((tmp_path / name / "META.json").read_text()) == META
    assert_does_the_main_job(installed_from(tmp_path / name))


def test_debian_package(clone):
    installation = Installation()
    if not installation.config("pkglibdir").startswith("/usr/lib/postgresql/"):
        pytest.skip("not one of Debian's servers")
    installation.make(clone, *QUICKLY, "deb")
    package, = clone.glob(f"postgresql-{installation.major}-managed-models_{META['version']}_*.deb")
    depends = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    assert all(name in depends for name in (f"postgresql-{installation.major}", "libcurl", "libssl"))
    subprocess.run(["dpkg-deb", "--extract", package, installation.root], check=True)
    installation.complete()
    assert_does_the_main_job(installation)


def test_meta_json_has_the_extensions_version(db):
    provided = META["provides"]["managed_models"]
    version = db.value("SELECT extversion FROM pg_extension WHERE extname = 'managed_models'")
    assert META["version"] == provided["version"] == version
    assert (ROOT / provided["file"]).exists() and (ROOT / provided["docfile"]).exists()
