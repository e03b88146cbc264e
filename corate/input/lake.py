"""Delta and Iceberg tables, through Spark's connector or else the format's Python library."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa

from corate.engine import Blocks, Engine
from corate.engine.snapshot import Snapshot
from corate.errors import CorateError, InputError, Unreadable, listed, missing_extra
from corate.input.formats import BATCH_ROWS
from corate.input.listing import ICEBERG_METADATA, LakeTable
from corate.storage.folder import Folder, LocalFolder
from corate.storage.passwords import without_passwords

_VERSION = re.compile(r"v?(\d+)[-.]")
_TASKS_PER_CORE = 4


def current_snapshot(engine: Engine, top: Folder, table: LakeTable) -> Snapshot:
    name = without_passwords(top.location(table.path))
    if table.format == "Hudi":
        raise InputError(
            f"{name} is a Hudi table, whose files also hold deleted and replaced rows. Read it as "
            "table:NAME on Spark."
        )
    path = _current_metadata(top, table.path) if table.format == "Iceberg" else table.path
    if engine.name == "spark":
        from corate.engine.spark.lake import snapshot_at

        if snapshot := snapshot_at(engine, table.format, top.url(path)):
            return snapshot
    if not isinstance(top, LocalFolder) and top.root.startswith(("hdfs:", "webhdfs:", "swebhdfs:")):
        raise InputError(
            f"{name}: on HDFS, a {table.format} table needs Spark with its connector. "
            "docs/storage.md has the options for spark-submit."
        )
    try:
        with _refusals(table.format):
            return (_delta if table.format == "Delta" else _iceberg)(engine, top, path)
    except Unreadable as error:
        raise error.located(name) from None


@contextmanager
def _refusals(format: str) -> Iterator[None]:
    """The libraries have no common class for what they cannot read, but they name it."""
    try:
        yield
    except CorateError:
        raise
    except ModuleNotFoundError:
        raise missing_extra(f"Reading {format} tables", format.lower()) from None
    except Exception as error:
        said = without_passwords(" ".join(str(error).split())).rstrip(".")
        raise Unreadable(f"the {format} table cannot be read: {said}.") from None


def _delta(engine: Engine, top: Folder, path: str) -> Snapshot:
    from deltalake import DeltaTable

    access = top.s3_access()
    load = partial(
        DeltaTable, top.location(path), storage_options=access.for_deltalake() if access else None
    )
    table = load()
    version, columns = table.version(), [field.name for field in table.schema().fields]
    committed = next(iter(table.history(1)), {}).get("timestamp") or table.metadata().created_time

    def whole(_: object, names: list[str]) -> Any:
        return pa.RecordBatchReader.from_stream(load(version=version).scan(names))

    if engine.shares_memory or table.protocol().min_reader_version > 1:
        # Only this reader knows deletion vectors and renamed columns. It has threads of its own.
        rows = partial(_spread, engine, "Delta", columns, [None], whole)
    else:
        files = table.to_pyarrow_dataset()
        schema = files.schema

        def one_file(file: Any, names: list[str]) -> Any:
            return file.to_batches(schema, names, use_threads=False)

        rows = partial(_spread, engine, "Delta", columns, list(files.get_fragments()), one_file)
    return Snapshot("Delta", str(table.metadata().id), version, committed / 1000, columns, rows)


def _iceberg(engine: Engine, top: Folder, path: str) -> Snapshot:
    from pyiceberg.expressions import AlwaysTrue
    from pyiceberg.io.pyarrow import ArrowScan, PyArrowFileIO
    from pyiceberg.serializers import FromInputFile
    from pyiceberg.table import DataScan

    access = top.s3_access()
    properties = access.for_pyiceberg() if access else {}
    io = PyArrowFileIO(properties)
    metadata = FromInputFile.table_metadata(io.new_input(top.url(path)))
    if not access and metadata.location.startswith("s3"):
        raise Unreadable(f"the table's files are at {metadata.location}. Give that path.")
    files = list(DataScan(metadata, io).plan_files())
    current, columns = metadata.current_snapshot(), [each.name for each in metadata.schema().fields]
    committed = (current.timestamp_ms if current else metadata.last_updated_ms) / 1000
    metadata = metadata.model_copy(update={"snapshots": [], "snapshot_log": []})  # goes to tasks

    def one_file(file: Any, names: list[str]) -> Any:
        wanted = metadata.schema().select(*names)
        scan = ArrowScan(metadata, PyArrowFileIO(properties), wanted, AlwaysTrue())
        return scan.to_record_batches([file])

    rows = partial(_spread, engine, "Iceberg", columns, files, one_file)
    return Snapshot(
        "Iceberg", str(metadata.table_uuid), metadata.current_snapshot_id, committed, columns, rows
    )


def _spread(
    engine: Engine,
    format: str,
    columns: list[str],
    files: Sequence[Any],
    batches_of: Callable[[Any, list[str]], Any],
    positions: Sequence[int],
) -> Blocks[pa.Table]:
    names = [columns[at] for at in positions]

    def tables(task: Sequence[Any]) -> Iterator[pa.Table]:
        with _refusals(format):
            for file in task:
                held, rows = [], 0
                for batch in batches_of(file, list(dict.fromkeys(names))):
                    held.append(pa.table(batch))
                    if (rows := rows + len(batch)) >= BATCH_ROWS:
                        yield _plain(held, names)
                        held, rows = [], 0
                if rows:
                    yield _plain(held, names)

    count = min(len(files), _TASKS_PER_CORE * engine.cores)
    return engine.parallelize([files[at::count] for at in range(count)]).flat_map(tables)


def _plain(tables: list[pa.Table], names: list[str]) -> pa.Table:
    table = pa.concat_tables(tables, promote_options="permissive")
    return pa.table([table[name] for name in names], names)


def _current_metadata(top: Folder, path: str) -> str:
    """Only a catalog knows for sure. Without one, it is the hinted file, or the last in number."""
    if ICEBERG_METADATA.search(path):
        return path
    names = list(filter(ICEBERG_METADATA.search, top.names(f"{path}/metadata")))
    hint = (top.read(f"{path}/metadata/version-hint.text") or b"").decode(errors="replace").strip()
    numbers = {name: int(number[1]) for name in names if (number := _VERSION.match(name))}
    rivals = [name for name in names if name in (hint, f"{hint}.metadata.json")]
    if not rivals and numbers:
        first, last = min(numbers.values()), max(numbers.values())
        rivals = [name for name in numbers if numbers[name] == last]
        if len(firsts := [name for name in numbers if numbers[name] == first]) > 1:
            rivals = firsts  # a dropped table's files lie here too
    if len(rivals) != 1:
        raise InputError(
            f"{without_passwords(top.location(path))}: only its catalog knows which of "
            f"{listed(rivals or names)} belongs to the current Iceberg table. Give the path of the "
            "current metadata file, or read it as table:NAME on Spark."
        )
    return f"{path}/metadata/{rivals[0]}"
