"""How rows reach a task: it opens files itself, unless only Spark's JVM can reach them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from corate.engine import Blocks, Engine
from corate.engine.snapshot import Snapshot
from corate.errors import InputError, Unreadable
from corate.input import limits
from corate.input.files import Files, InputFile, file_errors, require_unchanged
from corate.input.formats import Split, describe, read_split
from corate.input.frames import plan_frame_scan, plan_table_scan
from corate.input.hadoop import hadoop_readings
from corate.input.located import Located, locate
from corate.input.schema import Kind, RawRows, Reading, ScanPlan, SourceSchema
from corate.storage.calls import in_parallel
from corate.storage.folder import Folder, LocalFolder
from corate.storage.passwords import without_passwords

if TYPE_CHECKING:
    from corate.settings.input import InputSettings

LEAST_TASK_BYTES = 4 * limits.MIB
MOST_TASK_BYTES = 128 * limits.MIB
# Opening a remote file takes about as long as fetching this much of it.
_REQUEST_BYTES = limits.MIB


class _FileSplit(NamedTuple):
    file: InputFile
    schema: SourceSchema
    split: Split


def plan_scan(engine: Engine, source: Any, kind: Kind, settings: InputSettings) -> ScanPlan:
    """`source` is a path, `table:NAME`, or a pandas, Polars, Arrow or Spark frame."""
    source = locate(engine, source)
    if not isinstance(source, Located):
        return plan_frame_scan(engine, source, f"the {kind} DataFrame", kind, settings)
    found = source.found
    if isinstance(found, Files):
        return _plan_file_scan(engine, source.path, found, kind, settings)
    if isinstance(found, Snapshot):
        return plan_table_scan(str(source), found.columns, found.rows, kind, settings)
    return plan_frame_scan(engine, found.frame, str(source), kind, settings)


def _plan_file_scan(
    engine: Engine, path: str, found: Files, kind: Kind, settings: InputSettings
) -> ScanPlan:
    def described(file: InputFile) -> SourceSchema:
        as_given = len(found.files) == 1 and Path(path).name == Path(file.url).name
        name = without_passwords(path if as_given else file.url)
        with file_errors(name), found.open(file, _REQUEST_BYTES // 2) as head:
            return describe(name, head, kind, settings, file.folders_below(path))

    schemas = in_parallel(described, found.files)
    files = [file for file, schema in zip(found.files, schemas, strict=True) if schema.columns]
    schemas = [schema for schema in schemas if schema.columns]
    readings = partial(_readings, engine, Files(found.top, files), schemas)
    unchanged = partial(require_unchanged, engine, path, found.files)
    return ScanPlan(without_passwords(path), schemas, readings, unchanged)


def _readings(
    engine: Engine, found: Files, schemas: list[SourceSchema], unsplit: Collection[int]
) -> list[Blocks[Reading]]:
    whole = [at in unsplit or not schema.splittable for at, schema in enumerate(schemas)]
    most = limits.UNSPLIT_BYTES if found.top.portable else limits.UNSPLIT_HADOOP_BYTES
    for file, schema, is_whole in zip(found.files, schemas, whole, strict=True):
        if is_whole and file.size > most:
            raise _too_large(schema, most)
    if not found.top.portable:
        return hadoop_readings(engine, found, schemas, whole)
    tasks = _tasks(found, schemas, whole, engine.cores)
    return [engine.parallelize(tasks).flat_map(partial(_task_readings, found.top))]


def _too_large(schema: SourceSchema, most: int) -> InputError:
    cause = "this format, compression or encoding"
    if schema.splittable:
        cause = "a line break in quotes, or an unclosed quote,"
    return InputError(
        f"{schema.name}: a file with {cause} cannot be split, and is limited to "
        f"{most // limits.MIB:,} MiB. Write it in several parts, or as Parquet."
    )


def _tasks(
    found: Files, schemas: list[SourceSchema], whole: Sequence[bool], cores: int
) -> list[list[_FileSplit]]:
    """Splits in the order of the input, gathered into whole rounds of tasks of equal weight."""
    opening = 0 if isinstance(found.top, LocalFolder) else _REQUEST_BYTES
    total = sum(file.size + opening for file in found.files)
    rounds = -(-total // (MOST_TASK_BYTES * cores)) or 1
    task_bytes = max(LEAST_TASK_BYTES, -(-total // (rounds * cores)))

    def cut(index: int) -> list[Split]:
        file = found.files[index]
        count, extent = -(-file.size // task_bytes), file.size
        if whole[index] or count <= 1:
            return [Split(index)]
        if schemas[index].format == "parquet":
            with file_errors(file.url), found.open(file) as stream:
                extent = pq.read_metadata(stream).num_row_groups
        starts = sorted({extent * part // count for part in range(count)})
        return [Split(index, *span) for span in zip(starts, [*starts[1:], None], strict=True)]

    tasks: list[list[_FileSplit]] = [[]]
    load = 0.0
    for index, splits in enumerate(in_parallel(cut, range(len(schemas)))):
        file = found.files[index]
        size = (file.size + opening) / len(splits)
        for split in splits:
            if tasks[-1] and load + size / 2 > task_bytes:
                tasks.append([])
                load = 0
            tasks[-1].append(_FileSplit(file, schemas[index], split))
            load += size
    return tasks


def _task_readings(top: Folder, task: list[_FileSplit]) -> Iterator[Reading]:
    for each in task:
        yield (each.split.file, each.split.start), each.schema, _rows(top, each)


def _rows(top: Folder, part: _FileSplit) -> Iterator[RawRows]:
    local = isinstance(top, LocalFolder)
    try:
        if local and part.schema.format == "parquet":
            file = pa.OSFile(part.file.url)  # read without the GIL
        else:  # for Parquet, Arrow has its own buffer for each column
            read_ahead = 0 if part.schema.format == "parquet" else 8 * _REQUEST_BYTES
            file = Files(top, [part.file]).open(part.file, read_ahead)
        with file:
            yield from read_split(part.schema, file, part.split)
    except OSError as error:
        advice = " On a cluster, a local path must be on every node; or use hdfs://." * local
        raise Unreadable(f"a task cannot read it ({error.strerror or error}).{advice}") from None
