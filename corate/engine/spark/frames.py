"""Between Spark's DataFrames and Arrow tables, which cross the JVM as a few large cells."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from corate.engine.interface import Blocks, Engine
from corate.engine.spark.blocks import SparkBlocks, SparkEngine, rdd_of
from corate.engine.table import Table

_CELL_BYTES = 8 << 20
_CELL_ROWS = 1 << 16
_ROW_GROUP_BYTES = 8 << 20  # `corate show` reads one row group


def arrow_tables(engine: Engine, frame: DataFrame, positions: Sequence[int]) -> Blocks[pa.Table]:
    """The columns at those positions."""

    def packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (pa.record_batch({"table": [_to_bytes(table)]}) for table in _gathered(batches))

    numbered = frame.toDF(*(f"c{at}" for at in range(len(frame.columns))))
    chosen = [_plain(numbered, f"c{at}").alias(f"n{n}") for n, at in enumerate(positions)]
    cells = numbered.select(*chosen).mapInArrow(packed, "table binary")
    return SparkBlocks(cast(SparkEngine, engine), cells.rdd.map(lambda row: _from_bytes(row[0])))


def to_dataframe(table: Table) -> DataFrame:
    schema = table.schema

    def pack(part: pa.Table) -> Iterator[tuple[bytes]]:
        batches = part.cast(schema).to_batches(_CELL_ROWS)
        return ((_to_bytes(batch),) for batch in batches)

    def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for cell in batch.column(0):
                yield from _from_bytes(cell.as_py()).to_batches()

    session = cast(SparkEngine, table.parts.engine).session
    cells = session.createDataFrame(rdd_of(table.parts.flat_map(pack)), "part binary")
    return cells.mapInArrow(unpack, from_arrow_schema(schema))


def write_parquet(table: Table, url: str) -> None:
    """Write a new folder on a Hadoop file system."""
    to_dataframe(table).write.option("parquet.block.size", _ROW_GROUP_BYTES).parquet(url)


def _plain(frame: DataFrame, name: str) -> Column:
    if frame.schema[name].dataType.simpleString() != "vector":
        return frame[name]
    from pyspark.ml.functions import vector_to_array

    return vector_to_array(frame[name])


def _gathered(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        if (size := size + batch.nbytes) >= _CELL_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def _to_bytes(rows: pa.Table | pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as stream:
        stream.write(rows)
    return bytes(sink.getvalue().to_pybytes())


def _from_bytes(cell: bytes) -> pa.Table:
    return pa.ipc.open_stream(cell).read_all()
