"""Rows of frames: pandas, Polars and Arrow on either engine, and Spark's on Spark."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from corate.engine import Blocks, Engine
from corate.errors import InputError
from corate.input import limits
from corate.input.formats import BATCH_ROWS, describe_frame, read_tables
from corate.input.schema import Kind, Reading, ScanPlan, SourceSchema

if TYPE_CHECKING:
    from corate.settings.input import InputSettings

# A slice travels inside its task's description, and spark.rpc.message.maxSize limits that.
MESSAGE_BYTES = 8 * limits.MIB


def plan_frame_scan(
    engine: Engine, frame: Any, name: str, kind: Kind, settings: InputSettings
) -> ScanPlan:
    if hasattr(type(frame), "mapInArrow"):
        require_spark(engine, name)
        from corate.engine.spark.frames import arrow_tables

        rows = partial(arrow_tables, engine, frame)
        return plan_table_scan(name, frame.columns, rows, kind, settings)
    if hasattr(type(frame), "iloc") and frame.ndim == 2:
        if any(frame.index.names) or (kind == "ratings" and settings.format == "wide"):
            frame = frame.reset_index(drop=_index_is_spare(frame), allow_duplicates=True)
        schema = describe_frame(name, list(map(str, frame.columns)), kind, settings)
        columns = [_from_pandas(frame.iloc[:, at]) for at in schema.columns.values()]
    else:
        table = _as_arrow(frame, kind)
        schema = describe_frame(name, table.column_names, kind, settings)
        columns = [table.column(at) for at in schema.columns.values()]
    slices = _slices(pa.table(columns, list(schema.columns)), engine)
    readings = _readings(engine.parallelize(slices).map(pa.table), 0, schema)
    return ScanPlan(name, [schema] if schema.columns else [], lambda _: [readings])


def plan_table_scan(
    name: str,
    columns: Sequence[str],
    rows: Callable[[Sequence[int]], Blocks[pa.Table]],
    kind: Kind,
    settings: InputSettings,
) -> ScanPlan:
    """For a table whose rows have no order. `rows` gives the columns at some positions."""
    schema = replace(describe_frame(name, columns, kind, settings), counts_rows=False)
    positions = list(schema.columns.values())
    return ScanPlan(name, [schema], lambda _: [_readings(rows(positions), 0, schema)])


def require_spark(engine: Engine, what: str) -> None:
    if engine.name != "spark":
        raise InputError(f"Only Spark can read {what}. Set engine.name=spark.")


def _readings(tables: Blocks[pa.Table], index: int, schema: SourceSchema) -> Blocks[Reading]:
    """`tables` have the schema's columns, in its order."""
    return tables.map_partitions(
        lambda part, own: [((index, part), schema, read_tables(schema, own))]
    )


def _as_arrow(frame: Any, kind: Kind) -> pa.Table:
    given = type(frame).__name__
    if given == "LazyFrame":
        frame = frame.collect()
    if hasattr(frame, "to_arrow"):  # Polars, whose stream has views for strings
        frame = frame.to_arrow()
    if given in ("Series", "ChunkedArray") or not hasattr(frame, "__arrow_c_stream__"):
        raise InputError(
            f"{kind}: give a path, or a pandas, Polars, Arrow or Spark table, not {given}."
        )
    return frame if isinstance(frame, pa.Table) else pa.table(frame)


def _index_is_spare(frame: Any) -> bool:
    """Whether a pandas index only numbers the rows, or repeats columns."""
    numbering = type(frame.index).__name__ == "RangeIndex" and not frame.index.name
    return numbering or set(frame.index.names) <= set(frame.columns)


def _from_pandas(series: Any) -> pa.Array:
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types, such as 7 and "a7"
        return pa.array(series.astype("string"))


def _slices(table: pa.Table, engine: Engine) -> list[pa.Table | pa.RecordBatch]:
    rows = min(BATCH_ROWS, max(BATCH_ROWS // 8, -(-len(table) // engine.cores)))
    slices = [table[start : start + rows] for start in range(0, len(table) or 1, rows)]
    if engine.shares_memory:
        return slices
    return [message for each in slices for message in _messages(_without_dictionaries(each))]


def _without_dictionaries(table: pa.Table) -> pa.Table:
    """Each slice would carry all the categories."""
    plain = [
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in table.schema
    ]
    return table.cast(pa.schema(plain))


def _messages(table: pa.Table) -> list[pa.Table | pa.RecordBatch]:
    if table.nbytes > MESSAGE_BYTES and len(table) > 1:
        half = len(table) // 2
        return [*_messages(table[:half]), *_messages(table[half:])]
    # A copy, as a slice would be pickled with all the rows.
    return [pa.concat_batches(table.to_batches()) if len(table) else table.schema.empty_table()]
