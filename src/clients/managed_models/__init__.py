"""Clients of the PostgreSQL extension managed_models.  See managed_models.sqlmesh."""
