"""The models that stand for SQLMesh's managed tables, as one connection sees them."""
from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlglot import exp
from sqlmesh.core.console import get_console
from sqlmesh.core.engine_adapter.base import EngineAdapter
from sqlmesh.utils.errors import SQLMeshError

PROJECT = "sqlmesh"
EXPIRED = "expired"  # tags a table that SQLMesh has dropped, while another still reads it


@dataclass(frozen=True)
class Table:
    name: str  # as the extension writes it
    parts: tuple[str, ...]
    parents: list[str]
    expired: bool
    state: str
    origin: str  # the digest of the snapshot's query and parents that it was built from


class ManagedTables:
    def __init__(self, adapter: EngineAdapter) -> None:
        self._adapter = adapter

    def _rows(self, sql: str, *values: object) -> list[tuple[Any, ...]]:
        with self._adapter.transaction():
            self._adapter.execute(sql, vars=values or None)
            return list(self._adapter.cursor.fetchall()) if self._adapter.cursor.description else []

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """SQLMesh works in several threads.  One that took locks before its turn to deploy could deadlock."""
        with self._adapter.transaction():
            self._rows("SELECT pg_advisory_xact_lock(hashtext('managed_models'))")
            yield

    def _missing_setup(self) -> str | None:
        [(installed, permitted, role)] = self._rows("""
            SELECT (SELECT extversion FROM pg_extension WHERE extname = 'managed_models'),
                   has_schema_privilege(to_regnamespace('managed'), 'USAGE'), quote_ident(current_user)""")
        if installed is None:
            return "CREATE EXTENSION managed_models"
        if installed == "0.1.0":
            return "ALTER EXTENSION managed_models UPDATE"
        return None if permitted else f"GRANT managed_models_user TO {role}"

    def _require_setup(self) -> None:
        if command := self._missing_setup():
            raise SQLMeshError("Kind MANAGED needs the extension managed_models. "
                               f"Have a superuser run this in the project's database: {command}")
        if not self._rows("SELECT preloaded FROM managed_internal.worker_state()")[0][0]:
            get_console().log_warning("MANAGED models will not refresh by themselves. Add managed_models to "
                                      "shared_preload_libraries, and restart the server.")

    def all(self) -> list[Table]:
        """Empty where the extension is not set up, since a project without MANAGED models needs none."""
        if self._adapter.dialect != "postgres" or self._missing_setup():
            return []
        rows = self._rows("""
            SELECT m.name, parse_ident(m.name), coalesce(m.depends_on, '{}'), coalesce(%s = ANY (m.tags), false),
                   s.state, m.owner
            FROM managed.models m JOIN managed.status s ON (s.model, s.environment) = (m.name, 'prod')
            WHERE m.project = %s AND pg_has_role(m.role, 'MEMBER') ORDER BY m.name""", EXPIRED, PROJECT)
        return [Table(name, tuple(parts), *rest) for name, parts, *rest in rows]

    def named(self, names: Iterable[str | exp.Table]) -> list[Table]:
        wanted = {(table.db, table.name) for table in map(exp.to_table, names)}
        return [table for table in self.all() if table.parts in wanted]

    def _with_ancestors(self, names: Iterable[str | exp.Table]) -> list[Table]:
        """Parents come first."""
        by_name = {table.name: table for table in self.all()}
        found: list[Table] = []

        def visit(name: str) -> None:
            if table := by_name.pop(name, None):
                for parent in table.parents:
                    visit(parent)
                found.append(table)

        for table in self.named(names):
            visit(table.name)
        return found

    def _tag(self, table: Table, tags: list[str] | None) -> None:
        self._rows("UPDATE managed.models SET tags = %s WHERE name = %s", tags, table.name)
        self._rows("SELECT managed.apply(select_models => ARRAY[%s])", table.name)

    def _drop_old_versions(self, name: str) -> None:
        """The extension would keep them a week, for a rollback of its own that SQLMesh never asks for."""
        self._rows("SELECT managed.janitor(ignore_ttl => true, model => %s)", name)

    def deploy(self, definition: str) -> None:
        """Builds nothing if the model is deployed as it stands."""
        self._require_setup()
        with self._in_turn():
            for (name,) in reversed(self._rows("SELECT model FROM managed.deploy(%s)", definition)):
                self._drop_old_versions(name)

    def catch_up(self, name: str) -> None:
        """One with initialize = ON_SCHEDULE is left to the worker until its first refresh."""
        for table in self.named([name]):
            if table.state != "uninitialized":
                self._rows("SELECT managed.refresh(%s)", table.name)

    def drop(self, name: str | exp.Table) -> None:
        """A table that another still reads goes with the last of its readers."""
        with self._in_turn():
            for table in self.named([name]):
                self._tag(table, [EXPIRED])
            while unread := self._expired_and_unread():
                for table in unread:
                    self._rows(f"DROP VIEW IF EXISTS {table.name} CASCADE")
                    self._rows("SELECT managed.drop_model(%s)", table.name)
                    self._rows("SELECT managed.apply(select_models => ARRAY[%s])", table.name)
                    self._drop_old_versions(table.name)

    def _expired_and_unread(self) -> list[Table]:
        tables = self.all()
        read = {parent for table in tables for parent in table.parents}
        return [table for table in tables if table.expired and table.name not in read]

    def wake(self, names: Collection[str]) -> None:
        """Has these tables refresh again, with all that they read, and catches them up."""
        with self._in_turn():
            wanted = self._with_ancestors(names)
            asleep = [table for table in self.all() if table.state == "suspended"]
            for table in wanted:
                if table.expired:
                    self._tag(table, None)
                if table in asleep:
                    self._rows("SELECT managed.resume(%s)", table.name)
            # Resuming has reached their children too.
            for table in asleep:
                if table not in wanted:
                    self._rows("SELECT managed.suspend(%s)", table.name)
        for table in wanted:
            if table in asleep:
                self._rows("SELECT managed.refresh(%s)", table.name)

    def put_to_sleep(self, names: Collection[str], in_use: Collection[str]) -> None:
        """Suspends those that no table in use is, or reads."""
        with self._in_turn():
            needed = self._with_ancestors(in_use)
            for table in self.named(names):
                if table not in needed and table.state != "suspended":
                    self._rows("SELECT managed.suspend(%s)", table.name)
