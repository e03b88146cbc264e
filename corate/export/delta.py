"""Exports to Delta tables, each in one commit."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from deltalake.exceptions import DeltaError

from corate.errors import CorateError
from corate.export.lists import RUN_COLUMN, ListTable
from corate.export.rows import Delivery
from corate.export.target import Target
from corate.storage.locations import open_folder

# What a first export leaves if it is stopped before its commit.
_UNCOMMITTED = re.compile(r"_delta_log|part-\d+-[\da-f-]+-c000\.\w+\.parquet(#\d+)?")


class DeltaTables(Target):
    def __init__(self, location: str) -> None:
        root = open_folder(location).root
        super().__init__(root, ["--to", f"delta:{root}"])

    def describe(self, place: str) -> str:
        return f"Delta table {place}"

    def held(self, table: ListTable, place: str) -> str | None:
        with self._errors_explained(place):
            folder = open_folder(place)
            if not any(name.endswith(".json") for name in folder.names("_delta_log")):
                # A VACUUM of the new table would delete whatever else the folder holds.
                if not all(map(_UNCOMMITTED.fullmatch, folder.names(""))):
                    raise self.refusal(place, "does not exist, and its folder holds other files")
                return None
            found = DeltaTable(place, storage_options=_storage_options(place))
            self.require_own(table, place, (field.name for field in found.schema().fields))
            query = QueryBuilder().register("lists", found)
            first = pa.table(query.execute(f"SELECT {RUN_COLUMN} FROM lists LIMIT 1").read_all())
            return first[0][0].as_py() if len(first) else None

    def replace(self, deliveries: Sequence[Delivery]) -> None:
        for rows in deliveries[1:]:  # damage is found before the first table has changed
            deque(rows.source(), maxlen=0)
        for rows in deliveries:
            with self._errors_explained(rows.place):
                _overwrite(rows)

    @contextmanager
    def _errors_explained(self, place: str) -> Iterator[None]:
        try:
            yield
        except (DeltaError, OSError) as error:
            cause = " ".join(str(error).split()).rstrip(".")
            raise CorateError(f"Cannot export to {self.describe(place)}: {cause}.") from None


def _storage_options(place: str) -> dict[str, str] | None:
    access = open_folder(place).s3_access()
    return access.for_deltalake() if access else None


def _overwrite(rows: Delivery) -> None:
    failures: list[Exception] = []

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            for batch in rows.stamped():
                yield from batch.to_batches()
        except Exception as error:
            failures.append(error)
            raise

    try:
        reader = pa.RecordBatchReader.from_batches(rows.table.schema, batches())
        options = _storage_options(rows.place)
        write_deltalake(rows.place, reader, mode="overwrite", storage_options=options)
    finally:
        if failures:  # the writer reports ours as its own, with a stack trace for a message
            raise failures[0]
