"""One Parquet file of a run's table, read on the caller's thread alone.

Arrow's threads would free the bytes of a Python file after a read has returned. That takes the
interpreter's lock, and asking for it while the interpreter shuts down aborts the process.
"""

from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq


class KeyRange(NamedTuple):
    """Of one column in a row group, with text as bytes. None where the file does not say."""

    lowest: Any = None
    highest: Any = None

    def may_hold(self, key: str) -> bool:
        return self.lowest is None or self.lowest <= key.encode(errors="replace") <= self.highest


class TableFile:
    def __init__(self, file: BinaryIO, footer: pq.FileMetaData | None = None) -> None:
        """A `footer` from an earlier opening is not parsed again."""
        self._parquet = pq.ParquetFile(file, metadata=footer, pre_buffer=False)
        self.footer = self._parquet.metadata
        self.rows: int = self.footer.num_rows
        self.groups = range(self.footer.num_row_groups)

    def rows_in(self, group: int) -> int:
        return int(self.footer.row_group(group).num_rows)

    def key_range(self, group: int, column: str) -> KeyRange:
        described = self.footer.row_group(group)
        chunks = map(described.column, range(described.num_columns))
        known = next(chunk.statistics for chunk in chunks if chunk.path_in_schema == column)
        if known is None or not known.has_min_max:
            return KeyRange()
        return KeyRange(known.min_raw, known.max_raw)

    def read(self, groups: Iterable[int], columns: list[str] | None) -> pa.Table:
        return self._parquet.read_row_groups(list(groups), columns, use_threads=False)

    def batches(
        self, groups: Iterable[int], columns: list[str] | None, rows: int
    ) -> Iterator[pa.RecordBatch]:
        yield from self._parquet.iter_batches(rows, list(groups), columns, use_threads=False)
