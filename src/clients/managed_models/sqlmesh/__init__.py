"""Importing this makes SQLMesh's kind MANAGED work on a postgres connection.

The physical table of a managed snapshot becomes a model of the same name in the extension's environment prod.
All else, from environments to audits, stays SQLMesh's.  SQLMesh takes no adapters from outside, so its own
classes are extended in place, and only versions whose classes are known to fit are accepted.
"""
from importlib.metadata import PackageNotFoundError, version

OLDEST = (0, 233)
FIRST_UNKNOWN = (0, 237)


def _require_known_version() -> None:
    try:
        installed = version("sqlmesh")
        if OLDEST <= tuple(int(part) for part in installed.split(".")[:2]) < FIRST_UNKNOWN:
            return
        problem = f"does not support SQLMesh {installed}"
    except PackageNotFoundError:
        problem = "needs SQLMesh"
    raise ImportError(f"managed_models {problem}. "
                      "Run: pip install 'sqlmesh[postgres]>={}.{},<{}.{}'".format(*OLDEST, *FIRST_UNKNOWN))


_require_known_version()

from . import adapter, lifecycle  # noqa: E402

adapter.install()
lifecycle.install()
