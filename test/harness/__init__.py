"""Throwaway PostgreSQL clusters running the extension as built from this checkout.

See test/README.md for a tour.
"""
from .cluster import Cluster
from .database import Database, wait_until
from .installation import ROOT, Installation, project_files

__all__ = ["ROOT", "Cluster", "Database", "Installation", "project_files", "wait_until"]
