"""What SQLMesh asks of an engine that has managed tables."""
from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from sqlglot import exp
from sqlmesh.core.dialect import to_schema
from sqlmesh.core.engine_adapter.base import EngineAdapter
from sqlmesh.core.engine_adapter.postgres import PostgresEngineAdapter
from sqlmesh.core.engine_adapter.shared import DataObject, DataObjectType
from sqlmesh.utils import columns_to_types_all_known
from sqlmesh.utils.errors import SQLMeshError

from .tables import PROJECT, ManagedTables

ORIGIN = "origin"  # comes among the properties, as nothing else reaches the adapter, and is kept in the label owner

_list_objects = PostgresEngineAdapter._get_data_objects


def _sql(expression: exp.Expr) -> str:
    """The extension writes a list in parentheses."""
    if isinstance(expression, exp.Array):
        expression = exp.Tuple(expressions=expression.expressions)
    return expression.sql("postgres", identify=True, comments=False)


def _pairs(pairs: dict[str, exp.Expr]) -> list[str]:
    return [f"{_sql(exp.to_identifier(key))} = {_sql(value)}" for key, value in pairs.items()]


def _list(key: str, items: Iterable[str]) -> str | None:
    joined = ", ".join(items)
    return f"{key} ({joined})" if joined else None


def create_managed_table(
    self: EngineAdapter,
    table_name: str | exp.Table,
    query: exp.Query,
    target_columns_to_types: dict[str, exp.DataType] | None = None,
    partitioned_by: list[exp.Expr] | None = None,
    clustered_by: list[exp.Expr] | None = None,
    table_properties: dict[str, exp.Expr] | None = None,
    table_description: str | None = None,
    column_descriptions: dict[str, str] | None = None,
    **_: Any,
) -> None:
    table = exp.to_table(table_name)
    properties = {key.lower(): value for key, value in (table_properties or {}).items()}
    if not properties.keys() & {"target_lag", "lag"}:
        raise SQLMeshError("A MANAGED model needs a target_lag. "
                           "Add to its MODEL block: physical_properties (target_lag = '5 minutes')")
    if len(table.name.encode()) > 63:
        raise SQLMeshError(f"The name of table {table.name} is longer than 63 bytes. Shorten the model's name, "
                           "or set physical_table_naming_convention to table_only or hash_md5.")

    # The same casts as the table of a FULL model gets.
    if target_columns_to_types and columns_to_types_all_known(target_columns_to_types):
        query = self._order_projections_and_filter(query, target_columns_to_types, coerce_types=True)
    descriptions: dict[str, exp.Expr] = {
        column: exp.Literal.string(text) for column, text in (column_descriptions or {}).items()}
    header = [
        f"name {_sql(table)}",
        "kind MANAGED",
        f"project {PROJECT}",
        f"owner {_sql(properties.pop(ORIGIN))}" if ORIGIN in properties else None,
        table_description and f"description {_sql(exp.Literal.string(table_description))}",
        _list("column_descriptions", _pairs(descriptions)),
        _list("depends_on", sorted({_sql(exp.table_(read.name, read.db))
                                    for read in query.find_all(exp.Table) if read.db and read.name})),
        _list("clustered_by", map(_sql, clustered_by or [])),
        _list("physical_properties", _pairs(properties)),
    ]
    ManagedTables(self).deploy(f"MODEL ({', '.join(filter(None, header))});\n{self._to_sql(query)}")
    self._clear_data_object_cache(table)


def drop_managed_table(self: EngineAdapter, table_name: str | exp.Table, exists: bool = True) -> None:
    ManagedTables(self).drop(table_name)
    self._clear_data_object_cache(table_name)


def _get_data_objects(self: PostgresEngineAdapter, schema_name: str | exp.Table,
                      object_names: set[str] | None = None) -> list[DataObject]:
    """PostgreSQL lists a managed table as a view, which SQLMesh would replace."""
    objects = _list_objects(self, schema_name, object_names)
    managed = {table.parts for table in ManagedTables(self).all()}
    for found in objects:
        if found.type.is_view and (to_schema(schema_name).db, found.name) in managed:
            found.type = DataObjectType.MANAGED_TABLE
    return objects


def install() -> None:
    PostgresEngineAdapter.SUPPORTS_MANAGED_MODELS = True
    for method in (create_managed_table, drop_managed_table, _get_data_objects):
        setattr(PostgresEngineAdapter, method.__name__, method)
