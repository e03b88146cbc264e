"""A run folder on any Hadoop file system, reached through the job's JVM."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException

from corate.errors import InputError
from corate.storage.folder import Folder, LocalFolder
from corate.storage.passwords import without_passwords

if TYPE_CHECKING:
    from pyspark import SparkContext


def job_folder(sc: SparkContext, location: str) -> Folder:
    """As everywhere in Spark, a path without a scheme is on the default file system."""
    if not location.strip():
        raise InputError("--out is empty. Name the folder that runs are published in.")
    try:
        folder = HadoopFolder(sc, location)
    except OSError as error:
        raise InputError(f"--out {without_passwords(location)}: {error}") from None
    if not folder.root.startswith("file:"):
        return folder
    local = LocalFolder(location if location.startswith("~") else folder.root.removeprefix("file:"))
    if local.path.is_file():
        raise InputError(f"--out {location} is a file. Name a folder to publish runs in.")
    return local


def checksum(sc: SparkContext, url: str) -> str | None:
    """What the file system knows of a file's content without reading it."""
    with _as_os_error():
        path = _package(sc).Path(url)
        found = path.getFileSystem(_configuration(sc)).getFileChecksum(path)
        return None if found is None else str(found.toString())


class HadoopFolder(Folder):
    def __init__(self, sc: SparkContext, location: str) -> None:
        self._sc: Any = sc
        self._hadoop = _package(sc)
        with _as_os_error():
            path = self._hadoop.Path(location)
            self._fs = path.getFileSystem(_configuration(sc))
            self.root = self._fs.makeQualified(path).toString()

    def _path(self, path: str) -> Any:
        return self._hadoop.Path(self.url(path))

    def read(self, path: str) -> bytes | None:
        with _as_os_error():
            if not self._fs.exists(self._path(path)):
                return None
        with self.open(path) as file:
            return bytes(file.read())

    def names(self, path: str) -> list[str]:
        with _as_os_error():
            if not self._fs.exists(self._path(path)):
                return []
            return sorted(
                each.getPath().getName() for each in self._fs.listStatus(self._path(path))
            )

    def open(self, path: str) -> AbstractContextManager[Any]:
        with _as_os_error():
            size = self._fs.getFileStatus(self._path(path)).getLen()
            return _JavaFile(self._sc, self._fs.open(self._path(path)), size)

    def create(self, path: str, content: bytes) -> None:
        with _as_os_error():
            stream = self._fs.create(self._path(path), True)
            try:
                stream.write(content)
            finally:
                stream.close()

    def rename(self, path: str, new_path: str) -> None:
        source, target = self._path(path), self._path(new_path)
        with _as_os_error():
            self._fs.mkdirs(target.getParent())
            # FileSystem.rename does not overwrite; FileContext's does, in one step.
            context = self._hadoop.FileContext.getFileContext(
                self._fs.getUri(), _configuration(self._sc)
            )
            options = self._sc._gateway.new_array(self._hadoop.Options.Rename, 1)
            options[0] = self._hadoop.Options.Rename.OVERWRITE
            context.rename(source, target, options)

    def remove(self, path: str) -> None:
        with _as_os_error():
            self._fs.delete(self._path(path), True)


class _JavaFile(io.RawIOBase):
    def __init__(self, sc: Any, stream: Any, size: int) -> None:
        self._utilities = sc._jvm.org.apache.commons.io.IOUtils
        self._stream, self._size, self._position = stream, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        left = self._size - self._position
        size = left if size < 0 else min(size, left)
        if size <= 0:
            return b""
        with _as_os_error():
            self._stream.seek(self._position)
            self._position += size
            return bytes(self._utilities.toByteArray(self._stream, size))

    def close(self) -> None:
        if not self.closed:
            self._stream.close()
        super().close()


def _package(sc: Any) -> Any:
    return sc._jvm.org.apache.hadoop.fs


def _configuration(sc: Any) -> Any:
    return sc._jsc.hadoopConfiguration()


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise OSError(without_passwords(str(cause)).partition("\n")[0]) from None
