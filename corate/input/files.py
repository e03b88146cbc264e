"""The files behind a path, on any file system."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import unquote

from corate.engine import Engine, LocalEngine
from corate.engine.folders import folder_at
from corate.errors import InputError
from corate.input.listing import LakeTable, find, is_data
from corate.storage.calls import in_parallel
from corate.storage.folder import Entry, Folder, LocalFolder
from corate.storage.passwords import without_passwords

__all__ = ["TABLE", "Files", "InputFile", "is_data", "list_files", "local_files"]

TABLE = "table:"


class InputFile(NamedTuple):
    url: str  # an absolute path, if the file is local
    size: int
    modified: float  # epoch seconds
    etag: str | None = None

    def folders_below(self, path: str) -> dict[str, str]:
        """The folders named key=value that hold the file, as Hive and Spark partition tables."""
        given = Path(path).absolute().parts
        parts = PurePosixPath(self.url).parts[:-1]
        pairs = (part.split("=", 1) for part in parts if "=" in part and part not in given)
        return {
            unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
            for key, value in pairs
        }


@dataclass(frozen=True)
class Files:
    top: Folder  # of their file system
    files: list[InputFile]

    def path_of(self, file: InputFile) -> str:
        return file.url.removeprefix(self.top.root)

    def open(self, file: InputFile, read_ahead: int = 0) -> Any:
        stream = self.top.open(self.path_of(file), file.size)
        remote = not isinstance(self.top, LocalFolder)
        return io.BufferedReader(stream, read_ahead) if remote and read_ahead else stream


@dataclass(frozen=True)
class Lake:
    top: Folder
    table: LakeTable


def find_files(engine: Engine, path: str) -> Files | Lake:
    """The data files of a file, folder or glob, sorted and not yet read; or a lake table."""
    with file_errors(path):
        top, inner = folder_at(engine, path).from_top()
        found = find(top, inner) if path else {}
    if isinstance(found, LakeTable):
        return Lake(top, found)
    if not found:
        raise InputError(
            f"{without_passwords(path)}: no such file, or no data files there. Check the path."
        )
    return Files(top, [_input_file(top, *each) for each in sorted(found.items())])


def list_files(engine: Engine, path: str | Path) -> list[InputFile]:
    found = find_files(engine, str(path))
    if isinstance(found, Lake):
        raise InputError(
            f"{without_passwords(str(path))}: this {found.table.format} table is not read here, as "
            "its files also hold deleted and replaced rows. Use corate recommend."
        )
    return found.files


def local_files(pattern: str) -> list[InputFile]:
    return list_files(LocalEngine(), pattern)


def named_files(engine: Engine, urls: list[str]) -> list[Files]:
    """Files by their exact names, in whatever folder or table they lie."""

    def named(url: str) -> Files:
        with file_errors(url):
            top, path = folder_at(engine, url).from_top()
            entry = top.entry(path)
            if entry is None:
                raise FileNotFoundError("no such file")
        return Files(top, [_input_file(top, path, entry)])

    return in_parallel(named, urls)


def _input_file(top: Folder, path: str, entry: Entry) -> InputFile:
    return InputFile(top.location(path), entry.size, entry.modified, entry.etag)


def require_unchanged(engine: Engine, path: str, files: list[InputFile]) -> None:
    """Parts that have arrived since the listing do no harm: they were not read."""
    if changed := sorted(set(files) - set(list_files(engine, path))):
        raise InputError(
            f"{without_passwords(changed[0].url)} changed while it was read. Start the run once "
            "the file is complete, or write it under a name that begins with _ and rename it."
        )


@contextmanager
def file_errors(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"{error.filename or path}: {str(error.strerror or error).rstrip('.')}."
        raise InputError(without_passwords(message)) from None
