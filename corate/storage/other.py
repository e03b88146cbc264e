"""A folder on any store that fsspec has a driver for, such as gs:// or abfs://."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import fsspec

from corate.errors import InputError
from corate.storage.calls import RangeFile, in_time
from corate.storage.folder import Entry, Folder
from corate.storage.passwords import without_passwords

# Each driver has its own word for when a file was written.
_TIMES = ("mtime", "updated", "last_modified", "LastModified", "created")


class FsspecFolder(Folder):
    renames = False

    def __init__(self, location: str) -> None:
        self.root = location.rstrip("/")
        try:
            self._fs = fsspec.url_to_fs(location, use_listings_cache=False)[0]
        except (ImportError, ValueError) as error:
            raise InputError(
                f"{without_passwords(location)}: {str(error).rstrip('.')}. Without Spark, a store "
                "other than S3 or HDFS needs its fsspec driver."
            ) from None

    def _inner(self, path: str) -> str:
        return self.location(path)

    def _call(self, method: Callable[..., Any], path: str, *more: Any, **options: Any) -> Any:
        return in_time(str(self), lambda: method(self._inner(path), *more, **options))

    def _described(self, info: dict[str, Any]) -> Entry:
        moment = next((info[key] for key in _TIMES if info.get(key)), 0)
        moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        seconds = moment.timestamp() if isinstance(moment, datetime) else moment
        name = info["name"].rstrip("/").rpartition("/")[2]
        return Entry(name, info["type"] == "directory", info["size"] or 0, seconds)

    def read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return bytes(self._call(self._fs.cat_file, path))
        return None

    def entry(self, path: str) -> Entry | None:
        with suppress(FileNotFoundError):
            return self._described(self._call(self._fs.info, path))
        return None

    def entries(self, path: str) -> list[Entry]:
        with suppress(FileNotFoundError):
            return [*map(self._described, self._call(self._fs.ls, path, detail=True))]
        return []

    def open(self, path: str, size: int | None = None) -> Any:
        size = self._call(self._fs.info, path)["size"] if size is None else size
        return RangeFile(size, lambda start, stop: self._fetch(path, start, stop))

    def _fetch(self, path: str, start: int, stop: int) -> bytes:
        return bytes(self._call(self._fs.cat_file, path, start=start, end=stop))

    def create(self, path: str, content: bytes) -> None:
        self._call(self._fs.pipe_file, path, content)

    def upload(self, file: Path, path: str) -> None:
        self._call(lambda inner: self._fs.put_file(str(file), inner), path)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._call(self._fs.rm, path, recursive=True)
