"""One finished run: its manifest and its tables."""

from __future__ import annotations

import json
from array import array
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corate.errors import CorateError, InputError
from corate.runs.table_file import TableFile
from corate.storage.folder import Folder

FORMAT_VERSION = 1
BATCH_ROWS = 20_000

# A column, and the ids wanted in it.
Where = tuple[str, Collection[str]]


@dataclass(frozen=True)
class Run:
    folder: Folder
    id: str
    manifest: dict[str, Any]

    @classmethod
    def find(cls, folder: Folder, run_id: str | None) -> Run | None:
        """The run of that id; None if it is gone, or is not a run of corate's."""
        if not run_id:
            return None
        try:
            manifest = json.loads(folder.read(f"runs/{run_id}/manifest.json") or "{}")
        except ValueError:
            return None
        if not isinstance(manifest, dict) or manifest.get("product") != "corate":
            return None
        if manifest["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder}: run {run_id} has format version {manifest['format_version']}, and "
                f"this corate reads up to {FORMAT_VERSION}. Upgrade corate."
            )
        return cls(folder, run_id, manifest)

    @property
    def edition(self) -> str:
        """Names what is served."""
        return self.id

    def previous(self) -> Run | None:
        """The run that was published until this one was, unless it has been pruned."""
        return Run.find(self.folder, self.manifest["previous"])

    def has(self, table: str) -> bool:
        return table in self.manifest["tables"]

    def url(self, table: str) -> str:
        return self.folder.url(f"runs/{self.id}/{table}")

    def files(self, table: str) -> Iterator[TableFile]:
        """The table's files in order, each open until the next is asked for."""
        path = f"runs/{self.id}/{table}"
        names = [name for name in self.folder.names(path) if name.endswith(".parquet")]
        if not names:
            raise self._damaged(table, "has no files")
        for name in names:
            with self.folder.open(f"{path}/{name}") as file:
                try:
                    yield TableFile(file)
                except pa.ArrowInvalid:
                    raise self._damaged(table, f"has an unreadable file, {name}") from None

    def batches(self, table: str, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Stream a whole table. It fails at the end if rows have gone missing."""
        rows = 0
        for file in self.files(table):
            rows += file.rows
            yield from file.batches(file.groups, columns, BATCH_ROWS)
        self.expect_rows(table, rows)

    def expect_rows(self, table: str, rows: int) -> None:
        if rows != (written := self.manifest["tables"][table]):
            raise self._damaged(table, f"has {rows:,} of its {written:,} rows")

    def expect_whole(self) -> None:
        for table in self.manifest["tables"]:
            self.expect_rows(table, sum(file.rows for file in self.files(table)))

    def read(
        self, table: str, columns: list[str] | None = None, where: Where | None = None
    ) -> pa.Table:
        """Read a table, or with `where` only the row groups that can hold the ids."""
        found = []
        for file in self.files(table):
            if where is None:
                found.append(file.read(file.groups, columns))
                continue
            found.append(file.read([], columns))
            key, wanted = where[0], _strings(where[1])
            for group in file.groups:
                if file.may_hold(group, *where):
                    matches = pc.is_in(file.read([group], [key])[key], wanted)
                    if pc.any(matches).as_py():
                        found.append(file.read([group], columns).filter(matches))
        return pa.concat_tables(found)

    def _damaged(self, table: str, problem: str) -> CorateError:
        return CorateError(
            f"{self.folder}: run {self.id} is damaged: its table {table} {problem}. "
            "Compute it again with corate recommend, or use corate rollback."
        )


def _strings(texts: Collection[str]) -> pa.Array:
    """What pa.array does, without the import of pandas that would treble a look-up's time."""
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = array("i", accumulate(map(len, encoded), initial=0))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)
