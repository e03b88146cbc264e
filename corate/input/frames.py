"""Rows of Spark and pandas DataFrames."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from corate.errors import InputError
from corate.input import limits
from corate.input.formats import BATCH_ROWS, describe_frame, read_tables
from corate.input.schema import Kind, Reading, ScanPlan, SourceSchema

if TYPE_CHECKING:
    from pyspark import RDD, SparkContext
    from pyspark.sql import Column, DataFrame

    from corate.settings.input import InputSettings


def plan_frame_scan(
    sc: SparkContext, frame: Any, name: str, kind: Kind, settings: InputSettings
) -> ScanPlan:
    if hasattr(frame, "mapInArrow"):
        schema = describe_frame(name, frame.columns, kind, settings)
        schema = replace(schema, counts_rows=False)
        return ScanPlan(name, [schema], lambda _: [frame_readings(frame, 0, schema)])
    if not hasattr(frame, "iloc"):
        raise InputError(f"{kind}: give a Spark or pandas DataFrame, not {type(frame).__name__}.")
    if any(frame.index.names) or (kind == "ratings" and settings.format == "wide"):
        frame = frame.reset_index(drop=_index_is_spare(frame), allow_duplicates=True)
    schema = describe_frame(name, list(map(str, frame.columns)), kind, settings)
    slices = [
        (start, _from_pandas(frame.iloc[start : start + BATCH_ROWS], schema))
        for start in range(0, len(frame) or 1, BATCH_ROWS)
    ]
    readings = sc.parallelize(slices, len(slices)).map(
        lambda part: ((0, part[0]), schema, read_tables(schema, [part[1]]))
    )
    return ScanPlan(name, [schema] if schema.columns else [], lambda _: [readings])


def _index_is_spare(frame: Any) -> bool:
    """Whether a pandas index only numbers the rows, or repeats columns."""
    numbering = type(frame.index).__name__ == "RangeIndex" and not frame.index.name
    return numbering or set(frame.index.names) <= set(frame.columns)


def _from_pandas(frame: Any, schema: SourceSchema) -> pa.Table:
    columns = {}
    for name, at in schema.columns.items():
        series = frame.iloc[:, at]
        try:
            columns[name] = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # mixed types, such as 7 and "a7"
            columns[name] = pa.array(series.astype("string"))
    return pa.table(columns)


def frame_readings(frame: DataFrame, index: int, schema: SourceSchema) -> RDD[Reading]:
    by_position = frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))
    chosen = by_position.select(*(_plain(by_position, f"c{at}") for at in schema.columns.values()))
    return arrow_tables(chosen).mapPartitionsWithIndex(
        lambda part, tables: [((index, part), schema, read_tables(schema, tables))]
    )


def _plain(frame: DataFrame, name: str) -> Column:
    if frame.schema[name].dataType.simpleString() != "vector":
        return frame[name]
    from pyspark.ml.functions import vector_to_array

    return vector_to_array(frame[name]).alias(name)


def arrow_tables(frame: DataFrame) -> RDD[pa.Table]:
    """A DataFrame's rows, which cross the JVM as a few large cells."""

    def packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in _gathered(batches):
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table)
            yield pa.record_batch({"table": [sink.getvalue().to_pybytes()]})

    cells = frame.mapInArrow(packed, "table binary")
    return cells.rdd.map(lambda row: pa.ipc.open_stream(row[0]).read_all())


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes) >= 8 * limits.MIB:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if size:
        yield pa.Table.from_batches(held)
