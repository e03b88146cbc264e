"""Result tables: Arrow parts in an RDD, on their way to Parquet or to a DataFrame."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from corate.core.packing import Array
from corate.engine.spark.session import local_path, sql

if TYPE_CHECKING:
    from pyspark import RDD, SparkContext
    from pyspark.sql import DataFrame

PART_ROWS = 1 << 19
_ROW_GROUP_BYTES = 8 << 20  # `corate show` reads one row group


@dataclass(frozen=True)
class Table:
    parts: RDD[pa.Table]
    schema: pa.Schema

    @staticmethod
    def of(sc: SparkContext, table: pa.Table) -> Table:
        """From a table on the driver."""
        cells = [_to_bytes(batch) for batch in table.to_batches(PART_ROWS)]
        parts = sc.parallelize(cells, max(len(cells), 1)).map(_from_bytes)
        return Table(parts, table.schema)

    def collect(self) -> pa.Table:
        parts = [part.cast(self.schema) for part in self.parts.collect()]
        return pa.concat_tables([self.schema.empty_table(), *parts])

    def to_dataframe(self) -> DataFrame:
        from pyspark.sql.pandas.types import from_arrow_schema

        schema = self.schema

        def pack(part: pa.Table) -> Iterator[tuple[bytes]]:
            return ((_to_bytes(batch),) for batch in part.cast(schema).to_batches(1 << 16))

        def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                for cell in batch.column(0):
                    yield from _from_bytes(cell.as_py()).to_batches()

        cells = sql(self.parts.context).createDataFrame(self.parts.flatMap(pack), "part binary")
        return cells.mapInArrow(unpack, from_arrow_schema(schema))

    def write(self, url: str) -> int:
        """Write a new Parquet folder, and return its number of rows."""
        folder, schema = local_path(self.parts.context, url), self.schema
        if folder is None:  # only the JVM reaches Hadoop's file systems
            self.to_dataframe().write.option("parquet.block.size", _ROW_GROUP_BYTES).parquet(url)
            return sql(self.parts.context).read.parquet(url).count()
        folder.mkdir(parents=True)
        counts = self.parts.mapPartitionsWithIndex(
            lambda index, parts: [_write_file(folder / f"part-{index:05}.parquet", parts, schema)]
        ).collect()
        if not any(counts):
            pq.write_table(schema.empty_table(), folder / "part-00000.parquet")
        return sum(counts)


def id_column(ids: pa.Array, codes: Array) -> pa.Array:
    """The ids that `codes` stand for, as a dictionary array where that saves work."""
    first, last = (int(codes.min()), int(codes.max())) if len(codes) else (0, -1)
    if 4 * (last - first) >= len(codes):
        return ids.take(codes)
    used = pa.concat_arrays([ids[first : last + 1]])  # a copy: a slice would pickle all the ids
    return pa.DictionaryArray.from_arrays((codes - first).astype(np.int32), used, safe=False)


def _write_file(path: Path, parts: Iterable[pa.Table], schema: pa.Schema) -> int:
    # Readers pass over names with a leading dot, and a retried task replaces its own file.
    draft, rows = path.with_name(f".{path.name}.{uuid4().hex}"), 0
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path.parent} is not on this executor: write to a shared path")
    try:
        with _Writer(draft, schema) as writer:
            for part in parts:
                writer.write(part)
                rows += len(part)
        if rows:
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    return rows


class _Writer:
    """Writes parts in the encoding of the first, so that dictionaries are not spelt out."""

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        self._path, self._schema = path, schema
        self._writer: pq.ParquetWriter | None = None

    def __enter__(self) -> _Writer:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer:
            self._writer.close()

    def write(self, part: pa.Table) -> None:
        if not len(part):
            return
        if self._writer is None:
            coded = [f.name for f in part.schema if pa.types.is_dictionary(f.type)]
            fields = [part.field(f.name) if f.name in coded else f for f in self._schema]
            self._writer = pq.ParquetWriter(
                self._path,
                pa.schema(fields),
                store_schema=False,
                use_dictionary=[*coded, "reasons.list.element.kind"],
                write_statistics=self._schema.names[:1],
            )
        self._writer.write_table(part.cast(self._writer.schema), PART_ROWS)


def _to_bytes(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    return sink.getvalue().to_pybytes()


def _from_bytes(cell: bytes) -> pa.Table:
    return pa.ipc.open_stream(cell).read_all()
