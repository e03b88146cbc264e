"""What is known about a file before it is read, and the rows that reading gives."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np
import pyarrow as pa

from corate.data.interactions import Feedback
from corate.input.problems import BadRow

if TYPE_CHECKING:
    from corate.engine import Blocks

Kind = Literal["ratings", "pairs", "lists", "items", "users", "item_ids", "user_ids"]
PAIRED = ("ratings", "pairs", "lists")  # the kinds with a user and an item in each row
Format = Literal["csv", "jsonl", "json", "parquet", "orc", "frame"]
Compression = Literal["gzip", "bz2", "zstd", "excel"]  # a workbook is unpacked to delimited text
WHERE = "where:"  # begins our name for a column that `input.where` reads


@dataclass(frozen=True)
class SourceSchema:
    name: str
    format: Format
    names: tuple[str, ...] = ()  # as in the file; "1", "2" and so on where it has no header
    columns: dict[str, int] = field(default_factory=dict)  # those to read: our name -> position
    fields: dict[str, tuple[str, ...]] = field(default_factory=dict)  # paths into nested columns
    constants: dict[str, str] = field(default_factory=dict)  # from folders named key=value
    folder_keys: dict[str, str] = field(default_factory=dict)  # the key of each constant
    wide: bool = False
    encoding: str = "utf-8"
    compression: Compression | None = None
    separator: str = ","
    quote: str | None = '"'
    backslashes: bool = False  # whether they escape quotes
    has_header: bool = True
    skip_lines: int = 0  # the header and whatever is above it
    json_types: pa.Schema | None = None  # what Arrow should try to read JSON Lines as
    counts_rows: bool = True  # false where rows have no order, and so no number

    def has(self, role: str) -> bool:
        return role in self.columns or role in self.constants

    def name_of(self, role: str) -> str:
        """The file's name for one of the columns that are read."""
        if role in self.constants:
            return self.folder_keys[role]
        return ".".join(self.path_of(role)).strip()

    def path_of(self, role: str) -> tuple[str, ...]:
        return self.names[self.columns[role]], *self.fields.get(role, ())

    @property
    def is_paired(self) -> bool:
        return self.has("user") and self.has("item")

    @property
    def is_json(self) -> bool:
        return self.format in ("json", "jsonl")

    @property
    def feedback(self) -> Feedback:
        if self.wide or self.has("rating"):
            return "ratings"
        return "events" if self.has("event") or self.has("count") else "presence"

    @property
    def has_lines(self) -> bool:
        return self.format in ("csv", "jsonl")

    @property
    def splittable(self) -> bool:
        plain_text = self.has_lines and self.encoding == "utf-8" and not self.compression
        return plain_text or self.format == "parquet"


@dataclass(frozen=True)
class RawRows:
    """Cells as the file has them, under our column names, not yet checked."""

    table: pa.Table
    lines: (
        Sequence[int] | np.ndarray
    )  # of each row, from 1 at the start of the split that is being read
    last_line: int
    source: Callable[[int], str] | None = None  # a line's text
    malformed: Sequence[BadRow] = ()
    itemless: np.ndarray | None = None  # the rows whose list of items is empty

    def bad_row(self, index: int, reason: str) -> BadRow:
        line = int(self.lines[index])
        if self.source:
            return BadRow(line, self.source(line), reason)
        cells = (column[index].as_py() for column in self.table.columns)
        return BadRow(line, ",".join("" if cell is None else str(cell) for cell in cells), reason)


def with_row_numbers(table: pa.Table, lines_before: int = 0) -> RawRows:
    last_line = lines_before + len(table)
    return RawRows(table, range(lines_before + 1, last_line + 1), last_line)


# A split's place in the input (file, start), its file's schema, and its rows, not yet read.
Reading = tuple[tuple[int, int], SourceSchema, Iterator[RawRows]]


@dataclass(frozen=True)
class ScanPlan:
    """An input's files, and the way that their rows take to tasks."""

    name: str
    schemas: list[SourceSchema]
    # Given the files not to split. Readings are lazy, so they cannot pass through a union.
    readings: Callable[[Collection[int]], list[Blocks[Reading]]]
    require_unchanged: Callable[[], None] = lambda: None  # raises if a file has changed
