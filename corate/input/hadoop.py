"""Rows of files that only Spark's JVM can reach."""

from __future__ import annotations

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corate.engine import Blocks, Engine
from corate.input import limits
from corate.input.files import Files, InputFile, file_errors
from corate.input.formats import Split, read_bytes, read_split, read_tables
from corate.input.schema import Reading, SourceSchema
from corate.storage.calls import in_parallel

if TYPE_CHECKING:
    from corate.engine.spark.readers import Batch

FETCHED_WHOLE_BYTES = 32 * limits.MIB


class _Source(NamedTuple):
    file: int
    schema: SourceSchema


def hadoop_readings(
    engine: Engine, found: Files, schemas: list[SourceSchema], whole: Sequence[bool]
) -> list[Blocks[Reading]]:
    """Small files arrive as they are, and large ones in the splits that Spark makes of them."""
    from corate.engine.spark import readers

    sources = {
        file.url: _Source(index, schema)
        for index, (file, schema) in enumerate(zip(found.files, schemas, strict=True))
    }
    fetched: list[InputFile] = []
    text: list[InputFile] = []
    parquet: list[InputFile] = []
    for file, schema, is_whole in zip(found.files, schemas, whole, strict=True):
        small = is_whole or file.size <= FETCHED_WHOLE_BYTES
        (fetched if small else parquet if schema.format == "parquet" else text).append(file)

    def columns_of(file: InputFile) -> pa.Schema:
        schema = sources[file.url].schema
        with file_errors(file.url), found.open(file) as stream:
            types = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us").schema_arrow
        return pa.schema(map(types.field, dict.fromkeys(_names(schema))))

    alike = defaultdict(list)
    for file, columns in zip(parquet, in_parallel(columns_of, parquet), strict=True):
        alike[tuple(columns)].append(file.url)
    batches = [readers.parquet(engine, urls, pa.schema(fields)) for fields, urls in alike.items()]
    if text:
        batches.append(readers.lines(engine, [file.url for file in text]))
    parts = [each.map_partitions(lambda _, own: _split_readings(sources, own)) for each in batches]
    if fetched or not parts:
        contents = readers.whole_files(engine, [file.url for file in fetched])
        parts.append(contents.map(lambda pair: _whole_reading(sources[pair[0]], pair[1])))
    return parts


def _whole_reading(source: _Source, content: bytes) -> Reading:
    index, schema = source
    return (index, 0), schema, read_split(schema, io.BytesIO(content), Split(index))


def _split_readings(sources: dict[str, _Source], batches: Iterator[Batch]) -> Iterator[Reading]:
    for (url, start), own in groupby(batches, lambda batch: (batch.url, batch.start)):
        index, schema = sources[url]
        if schema.format == "parquet":
            rows = read_tables(schema, (batch.table.select(_names(schema)) for batch in own))
        else:
            blocks = (_joined(batch.table) for batch in own)
            rows = read_bytes(schema, blocks, starts_file=not start, ends_file=False)
        yield (index, start), schema, rows


def _names(schema: SourceSchema) -> list[str]:
    return [schema.names[at] for at in schema.columns.values()]


def _joined(lines: pa.Table) -> bytes:
    cells = lines.column(0).combine_chunks().cast(pa.binary())
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), b"\n")
    return bytes(text[0].as_py() + b"\n")
