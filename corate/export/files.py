"""Exports to JSON Lines, for programs, and to CSV, for spreadsheets."""

import csv
import fcntl
import glob
import json
import re
import secrets
import shutil
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from corate.errors import CorateError
from corate.export.target import COLUMNS, RUN_COLUMN, Target, as_json, rows
from corate.runs import Run
from corate.storage.folder import LocalFolder

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")


class ExportFile(Target):
    encoding: str

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.options = ["--to", str(path.absolute())]
        self.path = path.resolve()  # through a link, so that the link stays

    @abstractmethod
    def first_row(self, file: TextIO) -> dict[str, Any]: ...

    @abstractmethod
    def write(self, run: Run, file: TextIO) -> None: ...

    def held_run(self) -> str | None:
        if not self.path.exists() or not self.path.stat().st_size:
            return None
        row = {}
        with (
            suppress(ValueError, TypeError, IsADirectoryError, csv.Error),
            self.path.open(encoding=self.encoding, newline="") as file,
        ):
            row = self.first_row(file)
        self.require_own(row)
        return row[RUN_COLUMN]

    def replace(self, run: Run) -> None:
        folder, prefix = LocalFolder(self.path.parent), f".{self.path.name}.corate-"
        draft = folder.path / f"{prefix}{secrets.token_hex(4)}"
        try:
            self.held_run()
            folder.path.mkdir(parents=True, exist_ok=True)
            for left in folder.path.glob(f"{glob.escape(prefix)}????????"):
                if folder.abandoned(left.name, since=0):
                    folder.remove(left.name)
            with draft.open("x", encoding=self.encoding, newline="") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                if self.path.exists():
                    shutil.copymode(self.path, draft)
                self.write(run, file)
                file.flush()
                folder.rename(draft.name, self.path.name)
        except OSError as error:
            raise CorateError(f"{self.name}: {error}. It is as it was.") from None
        finally:
            with suppress(OSError):
                draft.unlink()


class JsonLinesFile(ExportFile):
    encoding = "utf-8"

    def first_row(self, file: TextIO) -> dict[str, Any]:
        return dict(json.loads(file.readline()))

    def write(self, run: Run, file: TextIO) -> None:
        for row in rows(run, reasons_as_text=False):
            file.write(as_json(dict(zip(COLUMNS, row, strict=True))) + "\n")


class CsvFile(ExportFile):
    encoding = "utf-8-sig"  # Excel takes a file without the mark for the local code page

    def first_row(self, file: TextIO) -> dict[str, Any]:
        reader = csv.DictReader(file)
        return next(reader, None) or dict.fromkeys(reader.fieldnames or ())

    def write(self, run: Run, file: TextIO) -> None:
        csv.writer(file).writerow(COLUMNS)
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(
            (_as_text(user), _as_text(item), *rest) for user, item, *rest in rows(run)
        )


def _as_text(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) else cell


FORMATS: dict[str, type[ExportFile]] = {
    ".jsonl": JsonLinesFile,
    ".ndjson": JsonLinesFile,
    ".csv": CsvFile,
}
