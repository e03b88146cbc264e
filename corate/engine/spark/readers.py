"""What only Spark's JVM can read: files on Hadoop's file systems."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, cast
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from corate.engine.interface import Blocks, Engine
from corate.engine.spark.blocks import SparkBlocks, SparkEngine
from corate.engine.spark.frames import arrow_tables

# So that Spark hands over what the file holds, as Arrow would read it.
_PARQUET_AS_IT_IS = {
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.caseSensitive": "true",
}
# No file is passed over, and no column comes from a folder's name.
_EVERY_FILE = {
    "ignoreCorruptFiles": "false",
    "recursiveFileLookup": "true",
    "ignoreMissingFiles": "false",
}
_PLACE = ("_metadata.file_path", "_metadata.file_block_start")
_UNKNOWN_TO_SPARK = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20),
    pa.float16(): pa.binary(),
    pa.null(): pa.int32(),
    pa.date64(): pa.date32(),
    pa.string_view(): pa.string(),
}


class Batch(NamedTuple):
    """Rows of one split of a file. A split's batches follow one another in a partition."""

    url: str
    start: int  # the split's first byte
    table: pa.Table


def whole_files(engine: Engine, urls: Sequence[str]) -> Blocks[tuple[str, bytes]]:
    if not urls:
        return engine.parallelize([])
    spark = cast(SparkEngine, engine)
    return SparkBlocks(spark, spark.sc.binaryFiles(",".join(map(_literal, urls))))


def lines(engine: Engine, urls: Sequence[str]) -> Blocks[Batch]:
    """As binary, so that bytes which are not UTF-8 arrive unchanged, to be refused."""
    text = _session(engine).read.options(**_EVERY_FILE).text([*map(_literal, urls)])
    return _batches(engine, text.selectExpr(*_PLACE, "cast(value as binary)"))


def parquet(engine: Engine, urls: Sequence[str], columns: pa.Schema) -> Blocks[Batch]:
    """Those columns of the files, in the types that Arrow gives them."""
    session = _session(engine).newSession()  # the caller's keeps its settings
    for key, value in _PARQUET_AS_IT_IS.items():
        session.conf.set(key, value)
    stored = pa.schema(field.with_type(_converted(field.type, _for_spark)) for field in columns)
    reader = session.read.schema(from_arrow_schema(stored)).options(**_EVERY_FILE)
    frame = reader.parquet(*map(_literal, urls)).selectExpr(*_PLACE, "*")

    def as_arrow_reads(batch: Batch) -> Batch:
        restored = map(_restored, batch.table.columns, columns.types)
        return batch._replace(table=pa.table(list(restored), columns.names))

    return _batches(engine, frame).map(as_arrow_reads)


def _batches(engine: Engine, frame: DataFrame) -> Blocks[Batch]:
    """`frame` begins with the columns of _PLACE."""

    def by_split(table: pa.Table) -> Iterator[Batch]:
        files, starts = (table.column(at).combine_chunks() for at in (0, 1))
        ends = {
            end for each in (files, starts) for end in pc.run_end_encode(each).run_ends.tolist()
        }
        for first, end in pairwise([0, *sorted(ends)]):
            rows = table[first:end].select(range(2, table.num_columns))
            yield Batch(unquote(files[first].as_py()), starts[first].as_py(), rows)

    return arrow_tables(engine, frame, range(len(frame.columns))).flat_map(by_split)


def _converted(kind: pa.DataType, convert: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """With the types inside structs and lists converted."""
    if pa.types.is_struct(kind):
        return pa.struct([each.with_type(_converted(each.type, convert)) for each in kind])
    if pa.types.is_dictionary(kind):
        return _converted(kind.value_type, convert)
    if isinstance(kind, pa.BaseExtensionType):
        return _converted(kind.storage_type, convert)
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        if pa.types.is_map(kind):
            return kind
        return pa.list_(_converted(kind.value_type, convert))
    return convert(kind)


def _for_spark(kind: pa.DataType) -> pa.DataType:
    """A type in which Spark can read the values that Arrow reads as `kind`."""
    if pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    nanoseconds = pa.types.is_timestamp(kind) and kind.unit == "ns"
    if nanoseconds or pa.types.is_time(kind) or pa.types.is_duration(kind):
        return pa.int64() if kind.bit_width == 64 else pa.int32()
    return _UNKNOWN_TO_SPARK.get(kind, kind)


def _restored(column: pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    values = column.combine_chunks()
    if pa.types.is_null(kind):
        return pa.nulls(len(values))
    # Casting bytes to a number would parse them.
    bits = _converted(kind, lambda leaf: pa.binary(2) if leaf == pa.float16() else leaf)
    return values.cast(bits).view(_converted(kind, lambda leaf: leaf)).cast(kind)


def _session(engine: Engine) -> SparkSession:
    return cast(SparkEngine, engine).session


def _literal(url: str) -> str:
    """Hadoop takes a path for a glob, and a comma for the end of one."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", url).replace(",", "{\\,}")
