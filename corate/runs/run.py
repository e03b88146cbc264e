"""One finished run: its manifest and its tables."""

from __future__ import annotations

import hashlib
import json
from array import array
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corate.errors import CorateError, InputError
from corate.runs.table_file import TableFile
from corate.runs.withheld import LIST_TABLES, Withheld, list_owner
from corate.storage.folder import Folder

FORMAT_VERSION = 1
BATCH_ROWS = 20_000

Manifest = dict[str, Any]
# A column, and the ids wanted in it.
Where = tuple[str, Collection[str]]


@dataclass(frozen=True)
class Run:
    """Its tables are read without the users, items and pairs that newer rules bar."""

    folder: Folder
    id: str
    manifest: Manifest
    follows_newest_rules: bool = True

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

    @cached_property
    def withheld(self) -> Withheld:
        return Withheld.load(self.folder, self.id) if self.follows_newest_rules else Withheld()

    def as_written(self) -> Run:
        return replace(self, follows_newest_rules=False)

    @cached_property
    def edition(self) -> str:
        """Names the lists that are served: the id, and a suffix if newer rules change them."""
        withheld = self.withheld
        if not withheld or not any(map(self._is_changed, filter(self.has, LIST_TABLES))):
            return self.id
        barred = json.dumps(
            [sorted(ids) for ids in (withheld.users, withheld.items, withheld.pairs)]
        )
        return f"{self.id}+{hashlib.sha256(barred.encode()).hexdigest()[:8]}"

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
        if self.withheld.needs(table):
            written = self.as_written().batches(table, self.columns_to_read(table, columns))
            for batch in filter(len, self.withheld.applied(table, written)):
                yield batch.select(columns or batch.column_names)
            return
        rows = 0
        for file in self.files(table):
            rows += file.rows
            yield from file.batches(file.groups, columns, BATCH_ROWS)
        self.expect_rows(table, rows)

    def columns_to_read(self, table: str, wanted: list[str] | None) -> list[str] | None:
        return wanted and list(dict.fromkeys([*wanted, *self.withheld.needs(table)]))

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
        if self.withheld.needs(table):
            return self._read_served(table, columns, where)
        found = []
        for file in self.files(table):
            if where is None:
                found.append(file.read(file.groups, columns))
                continue
            found.append(file.read([], columns))
            key, wanted = where[0], _strings(where[1])
            for group in file.groups:
                if any(map(file.key_range(group, key).may_hold, where[1])):
                    matches = pc.is_in(file.read([group], [key])[key], wanted)
                    if pc.any(matches).as_py():
                        found.append(file.read([group], columns).filter(matches))
        return pa.concat_tables(found)

    def _read_served(self, table: str, columns: list[str] | None, where: Where | None) -> pa.Table:
        # Ranks can be closed up only in whole lists.
        early = where if where and where[0] == list_owner(table) else None
        needed = self.columns_to_read(table, columns and [*columns, *(where or ())[:1]])
        rows = self.as_written().read(table, needed, early)
        rows = pa.Table.from_batches(self.withheld.applied(table, rows.to_batches()), rows.schema)
        if where and not early:
            rows = rows.filter(pc.is_in(rows[where[0]], _strings(where[1])))
        return rows.select(columns or rows.column_names)

    def _is_changed(self, table: str) -> bool:
        # Until the first change, no batch carries anything over to the next.
        written = self.as_written().batches(table)
        return any([batch] != list(self.withheld.applied(table, [batch])) for batch in written)

    def _damaged(self, table: str, problem: str) -> CorateError:
        return CorateError(
            f"{self.folder}: run {self.id} is damaged: its table {table} {problem}. "
            "Compute it again with corate recommend, or use corate rollback."
        )


def rows_learned(manifest: Manifest) -> int:
    """Before repeats were merged and refunds cancelled."""
    dropped = manifest["rows"]["dropped"]
    return int(manifest["rows"]["used"] + dropped.get("repeats", 0) + dropped.get("cancelled", 0))


def _strings(texts: Collection[str]) -> pa.Array:
    """What pa.array does, without the import of pandas that would treble a look-up's time."""
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = array("i", accumulate(map(len, encoded), initial=0))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)
