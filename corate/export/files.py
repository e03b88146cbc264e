"""Exports to JSON Lines, for programs, and to CSV, for spreadsheets."""

import csv
import json
import os
import shutil
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from corate.errors import CorateError
from corate.export.drafts import drafted
from corate.export.lists import RUN_COLUMN, ListTable
from corate.export.rows import Delivery, joined, json_object
from corate.export.target import Target
from corate.storage.folder import LocalFolder

# What a spreadsheet would run: a sign after any white space, or a leading tab or line break.
_FORMULA = r"^([\t\r\n]|[\t-\r\x1c-\x1f\x85\pZ]*[=+\-@＝＋－＠])"


class ExportFiles(Target):
    def __init__(self, path: Path) -> None:
        super().__init__(str(path), ["--to", str(path.absolute())])

    @abstractmethod
    def first_row(self, file: TextIO) -> dict[str, Any]: ...

    @abstractmethod
    def header(self, table: ListTable) -> str: ...

    @abstractmethod
    def line(self, table: ListTable) -> str:
        """SQL for a row's text, with the end of the line."""

    def held(self, table: ListTable, place: str) -> str | None:
        path, row = Path(place), {}
        if not path.exists() or not path.stat().st_size:
            return None
        with (
            suppress(ValueError, TypeError, IsADirectoryError, csv.Error),
            path.open(encoding="utf-8-sig", newline="") as file,
        ):
            row = self.first_row(file)
        self.require_own(table, place, row)
        return row[RUN_COLUMN]

    def replace(self, deliveries: Sequence[Delivery]) -> None:
        """All files are written before the first is renamed."""
        drafts = {}
        try:
            with ExitStack() as stack:
                for rows in deliveries:
                    path = Path(rows.place).resolve()  # through a link, so that the link stays
                    drafts[path] = stack.enter_context(drafted(path))
                    self._write(rows, drafts[path])
                for path, draft in drafts.items():
                    if path.exists():
                        shutil.copymode(path, draft)
                    LocalFolder(path.parent).rename(draft.name, path.name)
        except OSError as error:
            raise CorateError(f"{path}: {error}. It is as it was.") from None

    def _write(self, rows: Delivery, draft: Path) -> None:
        with draft.open("wb") as file:
            file.write(self.header(rows.table).encode())
            for batch in rows.select(self.line(rows.table)):
                start = file.tell()
                file.writelines(map(joined, batch.column(0).chunks))
                if hasattr(os, "posix_fadvise"):
                    # The disk starts on these bytes now, and not when the rename waits for them.
                    os.posix_fadvise(file.fileno(), start, 0, os.POSIX_FADV_DONTNEED)


class JsonLinesFiles(ExportFiles):
    def first_row(self, file: TextIO) -> dict[str, Any]:
        return dict(json.loads(file.readline()))

    def header(self, table: ListTable) -> str:
        return ""

    def line(self, table: ListTable) -> str:
        return f"{json_object(table.columns)} || chr(10)"


class CsvFiles(ExportFiles):
    def first_row(self, file: TextIO) -> dict[str, Any]:
        reader = csv.DictReader(file)
        return next(reader, None) or dict.fromkeys(reader.fieldnames or ())

    def header(self, table: ListTable) -> str:
        # Excel takes a file without the byte-order mark for the local code page.
        return "\ufeff" + ",".join(table.columns) + "\r\n"

    def line(self, table: ListTable) -> str:
        cells = ", ',', ".join(_cell(field, table) for field in table.schema)
        return f"concat({cells}, chr(13), chr(10))"


def _cell(field: pa.Field, table: ListTable) -> str:
    """SQL for a CSV cell. All but numbers are quoted."""
    value = f'"{field.name}"'
    if pa.types.is_primitive(field.type):
        return f"""coalesce({value}::VARCHAR, '""')"""
    if pa.types.is_nested(field.type):
        value = f"to_json({value})"
    guard = f"CASE WHEN regexp_matches({value}, '{_FORMULA}') THEN '\"''' ELSE '\"' END"
    opening = guard if field.name in table.texts else "'\"'"
    return f"""{opening}, replace({value}, '"', '""'), '"'"""


FORMATS: dict[str, type[ExportFiles]] = {
    ".jsonl": JsonLinesFiles,
    ".ndjson": JsonLinesFiles,
    ".csv": CsvFiles,
}
