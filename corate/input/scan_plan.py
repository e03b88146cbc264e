"""How rows reach a task: Arrow reads local files itself, and the JVM fetches the rest."""

from __future__ import annotations

import io
import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from corate.errors import InputError, Unreadable
from corate.input import formats, limits
from corate.input.files import TABLE, InputFile, catalog_table, file_errors, list_files, open_file
from corate.input.formats import Split, cut, describe, read_split
from corate.input.frames import arrow_tables, frame_readings, plan_frame_scan
from corate.input.schema import Kind, RawRows, Reading, ScanPlan, SourceSchema

if TYPE_CHECKING:
    from pyspark import RDD, SparkContext

    from corate.settings.input import InputSettings

LEAST_TASK_BYTES = 4 * limits.MIB
MOST_TASK_BYTES = 128 * limits.MIB
FETCHED_WHOLE_BYTES = 32 * limits.MIB


def plan_scan(sc: SparkContext, source: Any, kind: Kind, settings: InputSettings) -> ScanPlan:
    """`source` is a path, or a Spark or pandas DataFrame."""
    if not isinstance(source, str | Path):
        return plan_frame_scan(sc, source, f"the {kind} DataFrame", kind, settings)
    path = str(source)
    if path.startswith(TABLE):
        return plan_frame_scan(sc, catalog_table(sc, path), path, kind, settings)
    files, schemas = [], []
    found = list_files(sc, path)
    for file in found:
        name = path if len(found) == 1 and Path(path).name == Path(file.url).name else file.url
        with file_errors(name), open_file(sc, file) as stream:
            schema = describe(name, stream, kind, settings, file.folders_below(path))
        if schema.columns:
            files.append(file)
            schemas.append(schema)
    return ScanPlan(path, schemas, partial(_file_readings, sc, files, schemas))


def _file_readings(
    sc: SparkContext, files: list[InputFile], schemas: list[SourceSchema], unsplit: Collection[int]
) -> list[RDD[Reading]]:
    total = sum(file.size for file in files)
    rounds = -(-total // (MOST_TASK_BYTES * sc.defaultParallelism)) or 1
    task_bytes = max(LEAST_TASK_BYTES, -(-total // (rounds * sc.defaultParallelism)))
    tasks: list[list[tuple[str, SourceSchema, Split]]] = [[]]
    load = 0.0
    fetched: dict[str, tuple[int, SourceSchema]] = {}
    parts = []
    for index, (file, schema) in enumerate(zip(files, schemas, strict=True)):
        whole = index in unsplit or not schema.splittable
        if whole:
            _refuse_large(file, schema)
        if file.is_local:
            splits = [Split(index)] if whole else cut(index, schema, *file[:2], task_bytes)
            for split in splits:
                size = file.size / len(splits)
                if tasks[-1] and load + size / 2 > task_bytes:
                    tasks.append([])
                    load = 0
                tasks[-1].append((file.url, schema, split))
                load += size
        elif whole or file.size <= FETCHED_WHOLE_BYTES:
            fetched[file.url] = index, schema
        else:
            parts.append(_streamed(sc, index, file.url, schema))
    if fetched:
        contents = sc.binaryFiles(",".join(map(_literal, fetched)))
        parts.append(contents.map(lambda pair: _fetched_reading(*fetched[pair[0]], pair[1])))
    if tasks[0] or not parts:
        parts.append(sc.parallelize(tasks, len(tasks)).flatMap(_local_readings))
    return parts


def _refuse_large(file: InputFile, schema: SourceSchema) -> None:
    most = limits.UNSPLIT_BYTES if file.is_local else limits.UNSPLIT_HADOOP_BYTES
    if file.size > most:
        cause = "gzip or an encoding other than UTF-8"
        if schema.splittable:
            cause = "a line break in quotes, or an unclosed quote,"
        raise InputError(
            f"{schema.name}: a file with {cause} cannot be split, and is limited to "
            f"{most // limits.MIB:,} MiB. Write it in several parts, or as Parquet."
        )


def _literal(url: str) -> str:
    """Hadoop takes a path for a glob, and a comma for the end of one."""
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", url).replace(",", "{\\,}")


def _local_readings(task: list[tuple[str, SourceSchema, Split]]) -> Iterator[Reading]:
    def rows(path: str, schema: SourceSchema, split: Split) -> Iterator[RawRows]:
        try:
            with pa.OSFile(path) if schema.format == "parquet" else Path(path).open("rb") as file:
                yield from read_split(schema, file, split)
        except OSError as error:
            raise Unreadable(
                f"a task cannot read it ({error.strerror}). On a cluster, a local path must be "
                "on every node; or use hdfs://."
            ) from None

    for path, schema, split in task:
        yield (split.file, split.start), schema, rows(path, schema, split)


def _fetched_reading(index: int, schema: SourceSchema, content: bytes) -> Reading:
    return (index, 0), schema, read_split(schema, io.BytesIO(content), Split(index))


def _streamed(sc: SparkContext, index: int, url: str, schema: SourceSchema) -> RDD[Reading]:
    """A large file on a Hadoop file system, in the splits that Spark makes of it."""
    from corate.engine.spark.session import sql

    if schema.format == "parquet":
        return frame_readings(sql(sc).read.parquet(_literal(url)), index, schema)
    # As binary, so that bytes which are not UTF-8 arrive unchanged, to be refused.
    lines = sql(sc).read.text(_literal(url)).selectExpr("cast(value as binary)")

    def joined(table: pa.Table) -> bytes:
        cells = table.column(0).combine_chunks().cast(pa.binary())
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), b"\n")
        return text[0].as_py() + b"\n"

    def reading(part: int, tables: Iterable[pa.Table]) -> list[Reading]:
        rows = formats.read_bytes(schema, map(joined, tables), not part, ends_file=False)
        return [((index, part), schema, rows)]

    return arrow_tables(lines).mapPartitionsWithIndex(reading)
