"""The files behind a path, local or on a Hadoop file system."""

from __future__ import annotations

import glob
import io
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, cast
from urllib.parse import unquote

from corate.errors import InputError

if TYPE_CHECKING:
    from pyspark import SparkContext
    from pyspark.sql import DataFrame

TABLE = "table:"
_SCHEME = re.compile(r"[a-zA-Z][\w+.-]+:/")
_FILE_SCHEME = re.compile(r"^file:(//)?")


class InputFile(NamedTuple):
    url: str  # an absolute path, if the file is local
    size: int
    modified: float  # epoch seconds

    @property
    def is_local(self) -> bool:
        return not _SCHEME.match(self.url)

    def folders_below(self, path: str) -> dict[str, str]:
        """The folders named key=value that hold the file, as Hive and Spark partition tables."""
        given = Path(path).absolute().parts
        parts = PurePosixPath(self.url).parts[:-1]
        pairs = (part.split("=", 1) for part in parts if "=" in part and part not in given)
        return {k: unquote(v).replace("__HIVE_DEFAULT_PARTITION__", "") for k, v in pairs}


def list_files(sc: SparkContext, path: str | Path) -> list[InputFile]:
    """The data files of a file, folder, glob or `table:NAME`, sorted, without reading them."""
    path = str(path)
    if path.startswith(TABLE):
        urls = catalog_table(sc, path).inputFiles()
        files = [file for url in urls for file in list_files(sc, unquote(url))]
        # Without files there is no telling whether a table changed, so it counts as new.
        return sorted(files) or [InputFile(path, 0, time.time())]
    with file_errors(path):
        local = path.startswith("file:") or not (_SCHEME.match(path) or _defaults_to_cluster(sc))
        files = list(local_files(_FILE_SCHEME.sub("", path)) if local else _hadoop_files(sc, path))
    if not files:
        raise InputError(f"{path}: no such file, or no data files there. Check the path.")
    return sorted(set(files))


def catalog_table(sc: SparkContext, path: str) -> DataFrame:
    from pyspark.errors import AnalysisException

    from corate.engine.spark.session import sql

    try:
        return sql(sc).table(path.removeprefix(TABLE))
    except AnalysisException as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}") from None


def open_file(sc: SparkContext, file: InputFile) -> BinaryIO:
    """Open a file on the driver."""
    if file.is_local:
        return Path(file.url).open("rb")
    return cast(BinaryIO, io.BufferedReader(_HadoopFile(sc, file)))


@contextmanager
def file_errors(path: str) -> Iterator[None]:
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import IllegalArgumentException

    try:
        yield
    except OSError as error:
        raise InputError(f"{error.filename or path}: {error.strerror or error}.") from None
    except Py4JJavaError as error:
        raise InputError(f"{path}: {error.java_exception.getMessage()}") from None
    except IllegalArgumentException as error:
        raise InputError(f"{path}: {error}") from None


def is_data(name: str) -> bool:
    """Markers, checksums, lock files and copies under way are not."""
    return not name.startswith((".", "_", "~$")) and not name.endswith(("._COPYING_", ".tmp"))


def local_files(pattern: str) -> Iterator[InputFile]:
    def walk(path: Path) -> Iterator[InputFile]:
        if path.is_dir():
            for child in path.iterdir():
                if is_data(child.name):
                    yield from walk(child)
            return
        status = path.stat()
        if not path.is_file():
            raise InputError(f"{path}: a pipe or device cannot be read in parts. Save it first.")
        yield InputFile(str(path.absolute()), status.st_size, status.st_mtime)

    given = Path(pattern).expanduser()
    if pattern and given.exists():
        yield from walk(given)
    elif pattern:
        for match in map(Path, glob.glob(str(given), recursive=True)):  # noqa: PTH207
            if is_data(match.name):
                yield from walk(match)


def _configuration(sc: SparkContext) -> Any:
    return sc._jsc.hadoopConfiguration()


def _defaults_to_cluster(sc: SparkContext) -> bool:
    return not _configuration(sc).get("fs.defaultFS", "file:").startswith("file:")


def _hadoop_path(sc: SparkContext, url: str) -> tuple[Any, Any]:
    path = cast(Any, sc._jvm).org.apache.hadoop.fs.Path(url)
    return path.getFileSystem(_configuration(sc)), path


def _hadoop_files(sc: SparkContext, pattern: str) -> Iterator[InputFile]:
    system, path = _hadoop_path(sc, pattern)

    def walk(statuses: Any) -> Iterator[InputFile]:
        for status in statuses or []:
            found = status.getPath()
            named = status.isDirectory() and found.getName() == path.getName()
            if not is_data(found.getName()) and not named:
                continue
            if status.isDirectory():
                yield from walk(system.listStatus(found))
            else:
                modified = status.getModificationTime() / 1000
                yield InputFile(found.toString(), status.getLen(), modified)

    return walk(system.globStatus(path))


class _HadoopFile(io.RawIOBase):
    """Slow, since the bytes pass through Py4J: for a file's first lines or its footer."""

    def __init__(self, sc: SparkContext, file: InputFile) -> None:
        system, path = _hadoop_path(sc, file.url)
        self._stream, self._size, self._at = system.open(path), file.size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        if self._at >= self._size:
            return 0
        self._stream.seek(self._at)
        data = self._stream.readNBytes(len(buffer))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)

    def close(self) -> None:
        if not self.closed and hasattr(self, "_stream"):
            self._stream.close()
        super().close()
