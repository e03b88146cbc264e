"""What only Spark's JVM can read: files on Hadoop's file systems."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import cast

import pyarrow as pa
from pyspark.sql import SparkSession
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
_EVERY_FILE = {"ignoreCorruptFiles": "false", "ignoreMissingFiles": "false"}


def whole_files(engine: Engine, urls: Sequence[str]) -> Blocks[tuple[str, bytes]]:
    if not urls:
        return engine.parallelize([])
    spark = cast(SparkEngine, engine)
    return SparkBlocks(spark, spark.sc.binaryFiles(",".join(map(_literal, urls))))


def lines(engine: Engine, url: str) -> Blocks[pa.Table]:
    """As binary, so that bytes which are not UTF-8 arrive unchanged, to be refused."""
    text = _session(engine).read.options(**_EVERY_FILE).text(_literal(url))
    return arrow_tables(engine, text.selectExpr("cast(value as binary)"), [0])


def parquet(engine: Engine, url: str, fields: Sequence[pa.Field]) -> Blocks[pa.Table]:
    """Those columns of a file, in the types that Arrow gives them."""
    session = _session(engine).newSession()  # the caller's keeps its settings
    for key, value in _PARQUET_AS_IT_IS.items():
        session.conf.set(key, value)
    stored = {field.name: _stored(field.type) for field in fields}
    schema = from_arrow_schema(pa.schema(stored), prefer_timestamp_ntz=False)
    frame = session.read.schema(schema).options(**_EVERY_FILE).parquet(_literal(url))
    tables = arrow_tables(engine, frame, [list(stored).index(field.name) for field in fields])
    types = [field.type for field in fields]
    return tables.map(
        lambda table: pa.table(
            [*map(pa.ChunkedArray.cast, table.columns, types)], table.column_names
        )
    )


def _stored(kind: pa.DataType) -> pa.DataType:
    """A type in which Spark can read a column that Arrow reads as `kind`."""
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return pa.int64()
    return kind


def _session(engine: Engine) -> SparkSession:
    return cast(SparkEngine, engine).session


def _literal(url: str) -> str:
    """Hadoop takes a path for a glob, and a comma for the end of one."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", url).replace(",", "{\\,}")
