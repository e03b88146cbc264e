"""Rows of files that only Spark's JVM can reach."""

from __future__ import annotations

import io
from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corate.engine import Blocks, Engine
from corate.input import limits
from corate.input.files import Files, file_errors
from corate.input.formats import Split, read_bytes, read_split
from corate.input.frames import table_readings
from corate.input.schema import Reading, SourceSchema

FETCHED_WHOLE_BYTES = 32 * limits.MIB


def hadoop_readings(
    engine: Engine, found: Files, schemas: list[SourceSchema], whole: Sequence[bool]
) -> list[Blocks[Reading]]:
    """Small files arrive as they are, and large ones in the splits that Spark makes of them."""
    from corate.engine.spark import readers

    fetched: dict[str, tuple[int, SourceSchema]] = {}
    parts = []
    for index, (file, schema) in enumerate(zip(found.files, schemas, strict=True)):
        if whole[index] or file.size <= FETCHED_WHOLE_BYTES:
            fetched[file.url] = index, schema
        elif schema.format == "parquet":
            with file_errors(file.url), found.top.open(found.path_of(file)) as stream:
                types = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us").schema_arrow
            fields = [types.field(schema.names[at]) for at in schema.columns.values()]
            parts.append(table_readings(readers.parquet(engine, file.url, fields), index, schema))
        else:
            lines = readers.lines(engine, file.url)
            parts.append(lines.map_partitions(partial(_line_reading, index, schema)))
    if fetched or not parts:
        contents = readers.whole_files(engine, list(fetched))
        parts.append(contents.map(lambda pair: _fetched_reading(*fetched[pair[0]], pair[1])))
    return parts


def _fetched_reading(index: int, schema: SourceSchema, content: bytes) -> Reading:
    return (index, 0), schema, read_split(schema, io.BytesIO(content), Split(index))


def _line_reading(
    index: int, schema: SourceSchema, part: int, tables: Iterator[pa.Table]
) -> list[Reading]:
    rows = read_bytes(schema, map(_joined, tables), not part, ends_file=False)
    return [((index, part), schema, rows)]


def _joined(lines: pa.Table) -> bytes:
    cells = lines.column(0).combine_chunks().cast(pa.binary())
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), b"\n")
    return bytes(text[0].as_py() + b"\n")
