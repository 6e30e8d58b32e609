"""Imports managed_models.sqlmesh whenever SQLMesh's command line starts.

"sqlmesh janitor", "destroy", "invalidate" and the janitor of "run" do not load the project, and so never
see its macros, yet they drop managed tables.  SQLMesh has no hook for that, so managed_models.pth has
Python import this module as it starts.  It imports nothing else until it is needed.
"""
import sys


class _CommandLineWatcher:
    """An import finder that finds nothing."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == "sqlmesh.cli.main":
            __import__("managed_models.sqlmesh")


sys.meta_path.insert(0, _CommandLineWatcher())
