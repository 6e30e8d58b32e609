"""Earlier releases, built from their commits."""
import fcntl
import subprocess

import pytest

from .installation import ROOT, Installation

RELEASES = {"0.1.0": "0e511700ddfc1c102effb9d4f909c9b6bbde98cd"}


def install_release(version):
    """Skips the test where the commit is absent.  The source is kept in .build, so it is compiled once."""
    commit, source = RELEASES[version], ROOT / ".build" / f"release-{version}"
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
    if archive.returncode != 0:
        pytest.skip(f"release {version} is built from commit {commit[:12]}, which this copy of the source lacks")
    source.mkdir(parents=True, exist_ok=True)
    with open(source / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run(["tar", "-x", "-C", source, "src", "Makefile", "managed_models.control"],
                       input=archive.stdout, check=True)
        return Installation.from_source(source)


def restart_with(cluster, installation, **settings):
    """As after upgrading the package: the same data, and another library."""
    cluster.stop()
    cluster.installation = installation
    cluster.configure(settings)
    cluster.start()
