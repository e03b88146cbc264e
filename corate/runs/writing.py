"""A result table on its way to a folder of Parquet files."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from corate.data.tables import PART_ROWS
from corate.engine import Table
from corate.storage.folder import Folder, LocalFolder

# Columns of a few words, which a dictionary makes both smaller and quicker to write.
_FEW_VALUES = ["source", "reasons.list.element.kind"]


class Written(NamedTuple):
    rows: int
    summary: Any  # None without parts


@dataclass
class _Account:
    """The rows and the summary of the parts that have passed."""

    rows: int = 0
    summary: Any = None


def write_table(
    table: Table,
    folder: Folder,
    path: str,
    summarise: Callable[[pa.Table], Any] | None = None,
    add: Callable[[Any, Any], Any] | None = None,
) -> Written:
    """`summarise` sees each part once, as a second pass would make them all again."""
    schema = table.schema

    def merge(account: _Account, other: _Account) -> _Account:
        both = [each.summary for each in (account, other) if each.summary is not None]
        account.rows += other.rows
        account.summary = reduce(add, both) if add and both else None
        return account

    def passing(parts: Iterator[pa.Table], account: _Account) -> Iterator[pa.Table]:
        for part in parts:
            merge(account, _Account(len(part), summarise(part) if summarise else None))
            yield part

    def accounted(_: int, parts: Iterator[pa.Table]) -> list[tuple[Iterable[pa.Table], _Account]]:
        return [(passing(parts, account := _Account()), account)]

    def written(index: int, parts: Iterator[pa.Table]) -> list[_Account]:
        account = _Account()
        _write_file(folder, f"{path}/part-{index:05}.parquet", schema, passing(parts, account))
        return [account]

    if not folder.portable:
        from corate.engine.spark.frames import write_parquet

        kept, total = table.parts.map_partitions(accounted).compute_and_reduce(merge)
        try:
            write_parquet(Table(kept, schema), folder.url(path))
        finally:
            kept.unpersist()
        return Written(total.rows, total.summary)
    if isinstance(folder, LocalFolder):
        (folder.path / path).mkdir(parents=True)
    total = table.parts.map_partitions(written).reduce(merge)
    if not total.rows:
        with folder.writing(f"{path}/part-00000.parquet") as file:
            pq.write_table(schema.empty_table(), file)
    return Written(total.rows, total.summary)


def _write_file(folder: Folder, path: str, schema: pa.Schema, parts: Iterator[pa.Table]) -> None:
    """No file is left where there are no rows."""
    writer = None
    with folder.writing(path) as file, ExitStack() as stack:
        for part in filter(len, parts):
            writer = writer or stack.enter_context(_writer(file, schema, part))
            writer.write_table(part.cast(writer.schema), PART_ROWS)


def _writer(file: Path, schema: pa.Schema, first: pa.Table) -> pq.ParquetWriter:
    """Parts are written in the encoding of the first, so that dictionaries are not spelt out."""
    leaves = dict(pair for field in schema for pair in _leaves(first.field(field.name)))
    coded = [path for path, kind in leaves.items() if pa.types.is_dictionary(kind)]
    fields = [
        first.field(field.name)
        if any(path.split(".")[0] == field.name for path in coded)
        else field
        for field in schema
    ]
    return pq.ParquetWriter(
        file,
        pa.schema(fields),
        store_schema=False,
        use_dictionary=[*coded, *_FEW_VALUES],
        write_statistics=schema.names[:1],  # by which a look-up finds its row group
    )


def _leaves(field: pa.Field) -> Iterator[tuple[str, pa.DataType]]:
    """The columns that Parquet makes of a field, by their paths."""
    if pa.types.is_list(field.type):
        yield from _leaves(field.type.value_field.with_name(f"{field.name}.list.element"))
    elif pa.types.is_struct(field.type):
        for child in field.flatten():
            yield from _leaves(child)
    else:
        yield field.name, field.type
