"""A result table on its way to a folder of Parquet files."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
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

    def account(part: pa.Table) -> Written:
        return Written(len(part), summarise(part) if summarise else None)

    def total(one: Written, other: Written) -> Written:
        both = [each.summary for each in (one, other) if each.summary is not None]
        summary = add(*both) if add and len(both) == 2 else next(iter(both), None)
        return Written(one.rows + other.rows, summary)

    def write_file(index: int, parts: Iterator[pa.Table]) -> list[Written]:
        written, writer = Written(), None
        with folder.writing(f"{path}/part-{index:05}.parquet") as file, ExitStack() as stack:
            for part in parts:
                written = total(written, account(part))
                if len(part):
                    writer = writer or stack.enter_context(_writer(file, schema, part))
                    writer.write_table(part.cast(writer.schema), PART_ROWS)
        return [written]

    if not folder.portable:
        from corate.engine.spark.frames import write_parquet

        return write_parquet(table, folder.url(path), account, total, Written())
    if isinstance(folder, LocalFolder):
        (folder.path / path).mkdir(parents=True)
    written = table.parts.map_partitions(write_file).reduce(total)
    if not written.rows:
        with folder.writing(f"{path}/part-00000.parquet") as file:
            pq.write_table(schema.empty_table(), file)
    return written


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
