"""Look-ups in a run's table that read only the row groups that they need."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corate.errors import CorateError
from corate.runs import Run
from corate.runs.table_file import KeyRange, TableFile

_GROUPS_KEPT, _FILES_KEPT = 4, 64


class Group(NamedTuple):
    path: str
    number: int
    keys: KeyRange  # of the first column


class RowGroups:
    """A table as it was written. Unlike `Run.read`, this parses each file's footer only once."""

    def __init__(self, run: Run, table: str) -> None:
        self._run, self._table = run, table
        self._footers: dict[str, pq.FileMetaData] = {}
        self._files: dict[str, TableFile] = {}
        self._closing = ExitStack()
        weakref.finalize(self, self._closing.close)
        self.recent = lru_cache(_GROUPS_KEPT)(self.read)
        self.groups: list[Group] = []
        folder = f"runs/{run.id}/{table}"
        with self._reading():
            for name in run.folder.names(folder):
                if name.endswith(".parquet"):
                    self._list_groups(path := f"{folder}/{name}")
            if not self._footers:
                raise FileNotFoundError("it has no files")
        self._no_rows = self._footers[path].schema.to_arrow_schema().empty_table()
        run.expect_rows(table, sum(footer.num_rows for footer in self._footers.values()))

    def read(self, group: Group) -> pa.Table:
        with self._reading():
            return self._opened(group.path).read([group.number], None)

    def find(self, key: str) -> pa.Table:
        """The rows that have the key in the first column."""
        wanted = pa.scalar(key.encode(errors="replace")).cast(pa.string())
        parts = (self.recent(group) for group in self.groups if group.keys.may_hold(key))
        found = [part.take(pc.indices_nonzero(pc.equal(part[0], wanted))) for part in parts]
        return pa.concat_tables(found) if found else self._no_rows

    def _list_groups(self, path: str) -> None:
        file = self._opened(path)
        self._footers[path], key = file.footer, file.footer.schema.column(0).path
        filled = filter(file.rows_in, file.groups)
        self.groups += (Group(path, number, file.key_range(number, key)) for number in filled)

    def _opened(self, path: str) -> TableFile:
        """Opening a file takes as long as reading a small group, so files stay open."""
        if path not in self._files:
            if len(self._files) == _FILES_KEPT:
                self._files.clear()
                self._closing.close()
            file = self._closing.enter_context(self._run.folder.open(path))
            self._files[path] = TableFile(file, self._footers.get(path))
        return self._files[path]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowInvalid) as error:
            raise CorateError(
                f"{self._run.folder}: the table {self._table} of run {self._run.id} cannot be "
                f"read: {error}. If the run was pruned since it was loaded, load the folder again."
            ) from None
