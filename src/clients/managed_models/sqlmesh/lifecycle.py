"""Where SQLMesh's lifecycle would leave a managed table stale, wrong, or refreshing for nobody."""
from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlglot import exp
from sqlmesh.core.constants import PROD
from sqlmesh.core.context import GenericContext
from sqlmesh.core.engine_adapter.base import EngineAdapter
from sqlmesh.core.macros import RuntimeStage
from sqlmesh.core.model.meta import GrantsTargetLayer
from sqlmesh.core.plan.definition import EvaluatablePlan
from sqlmesh.core.plan.evaluator import BuiltInPlanEvaluator
from sqlmesh.core.snapshot import evaluator
from sqlmesh.core.snapshot.definition import DeployabilityIndex, Snapshot, SnapshotTableInfo
from sqlmesh.core.snapshot.evaluator import EngineManagedStrategy, EvaluationStrategy, SnapshotEvaluator
from sqlmesh.core.state_sync.base import StateReader
from sqlmesh.utils.date import now
from sqlmesh.utils.errors import MigrationNotSupportedError

from .adapter import ORIGIN
from .tables import ManagedTables

DEPENDENT_OBJECTS_STILL_EXIST = "2BP01"

_choose_strategy = evaluator._evaluation_strategy
_evaluate_plan = BuiltInPlanEvaluator.evaluate
_invalidate_environment = GenericContext.invalidate_environment
_cleanup_environments = GenericContext._cleanup_environments


def _origin(snapshot: Snapshot) -> str:
    return snapshot.fingerprint.to_version()


def _with_origin(arguments: dict[str, Any]) -> dict[str, Any]:
    origin = exp.Literal.string(_origin(arguments["snapshot"]))
    return {**arguments, "physical_properties": {**arguments["physical_properties"], ORIGIN: origin}}


class PostgresManagedStrategy(EngineManagedStrategy):
    """A forward-only change, or a non-breaking one upstream, gives a new snapshot the table of an old one.

    SQLMesh would leave that table running the old query, over parents that its janitor is going to drop.
    """

    def create(self, *args: Any, **kwargs: Any) -> None:
        super().create(*args, **_with_origin(kwargs))

    def _redeploy(self, snapshot: Snapshot, snapshots: dict[Any, Snapshot]) -> None:
        deployed = ManagedTables(self.adapter).named([snapshot.table_name()])
        if deployed and deployed[0].origin == _origin(snapshot):
            return
        rendering = {"snapshots": {other.name: other for other in snapshots.values()},
                     "engine_adapter": self.adapter, "runtime_stage": RuntimeStage.CREATING,
                     "deployability_index": DeployabilityIndex.all_deployable(),
                     "start": snapshot.model.start, "end": now(), "execution_time": now()}
        self.create(snapshot.table_name(), snapshot.model, is_table_deployable=True, render_kwargs=rendering,
                    skip_grants=True, is_snapshot_deployable=True, snapshot=snapshot,
                    physical_properties=snapshot.model.render_physical_properties(**rendering))

    def migrate(self, target_table_name: str, source_table_name: str, snapshot: Snapshot, **kwargs: Any) -> None:
        try:
            self._redeploy(snapshot, kwargs["snapshots"])
        except Exception as error:
            if getattr(error, "pgcode", None) != DEPENDENT_OBJECTS_STILL_EXIST:
                raise
            raise MigrationNotSupportedError(
                f"A forward-only change to the managed model {snapshot.name} can only add columns at the end. "
                "Change its stamp, and plan without --forward-only.") from error
        self._apply_grants(snapshot.model, target_table_name, GrantsTargetLayer.PHYSICAL, True)

    def promote(self, table_name: str, view_name: str, model: Any, environment: str, **kwargs: Any) -> None:
        """A snapshot that returns to prod is not migrated again."""
        if environment == PROD and kwargs["snapshots"]:
            self._redeploy(kwargs["snapshot"], kwargs["snapshots"])
        super().promote(table_name, view_name, model, environment, **kwargs)

    def insert(self, table_name: str, *args: Any, **kwargs: Any) -> None:
        """Audits and children come next, and must see what the parents have just loaded."""
        super().insert(table_name, *args, **_with_origin(kwargs))
        ManagedTables(self.adapter).catch_up(table_name)


def _evaluation_strategy(snapshot: Any, adapter: EngineAdapter) -> EvaluationStrategy:
    if snapshot.is_managed and adapter.dialect == "postgres":
        return PostgresManagedStrategy(adapter)
    return _choose_strategy(snapshot, adapter)


def _tables(snapshots: Iterable[SnapshotTableInfo]) -> defaultdict[str | None, set[str]]:
    """The names of the managed tables, by gateway."""
    names: defaultdict[str | None, set[str]] = defaultdict(set)
    for snapshot in snapshots:
        if snapshot.is_managed:
            names[snapshot.model_gateway].add(snapshot.table_name())
    return names


def _in_environments(state: StateReader, expired_too: bool = False) -> list[SnapshotTableInfo]:
    """Until a plan has finished, some views still show the snapshots of the one before."""
    return [snapshot for environment in state.get_environments() if expired_too or not environment.expired
            for snapshot in (*environment.snapshots, *environment.finalized_or_current_snapshots)]


def _on_postgres(snapshots: SnapshotEvaluator, gateway: str | None) -> Iterator[ManagedTables]:
    adapter = snapshots.adapters.get(gateway) if gateway else snapshots.adapter
    if adapter is not None and adapter.dialect == "postgres":
        yield ManagedTables(adapter)


@contextmanager
def _suspending_what_is_left(state: StateReader, snapshots: SnapshotEvaluator,
                             planned: Iterable[SnapshotTableInfo] = ()) -> Iterator[None]:
    """Only tables that this project's state has named, since other projects may share the database."""
    known = _tables([*planned, *_in_environments(state, expired_too=True)])
    try:
        yield
    finally:
        in_use = _tables(_in_environments(state) if known else [])
        for gateway, names in known.items():
            for tables in _on_postgres(snapshots, gateway):
                tables.put_to_sleep(names, set().union(*in_use.values()))


def evaluate(self: BuiltInPlanEvaluator, plan: EvaluatablePlan, *args: Any, **kwargs: Any) -> None:
    in_use = _tables(_in_environments(self.state_sync))
    with _suspending_what_is_left(self.state_sync, self.snapshot_evaluator, plan.environment.snapshots):
        for gateway, names in _tables(plan.environment.snapshots).items():
            for tables in _on_postgres(self.snapshot_evaluator, gateway):
                tables.wake(names - in_use[gateway])
        _evaluate_plan(self, plan, *args, **kwargs)


def invalidate_environment(self: GenericContext[Any], *args: Any, **kwargs: Any) -> None:
    with _suspending_what_is_left(self.state_sync, self.snapshot_evaluator):
        _invalidate_environment(self, *args, **kwargs)


def cleanup_environments(self: GenericContext[Any], *args: Any, **kwargs: Any) -> Any:
    with _suspending_what_is_left(self.state_sync, self.snapshot_evaluator):
        return _cleanup_environments(self, *args, **kwargs)


def install() -> None:
    setattr(evaluator, "_evaluation_strategy", _evaluation_strategy)
    setattr(BuiltInPlanEvaluator, "evaluate", evaluate)
    setattr(GenericContext, "invalidate_environment", invalidate_environment)
    setattr(GenericContext, "_cleanup_environments", cleanup_environments)
