"""Any Hadoop file system, reached through the job's JVM."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import SparkContext
from pyspark.errors import PySparkException

from corate.engine.interface import Engine
from corate.engine.spark import private
from corate.engine.spark.blocks import SparkEngine
from corate.storage.access import DEFAULT_REGION, S3Access
from corate.storage.calls import RangeFile, in_time
from corate.storage.folder import Changed, Entry, Folder
from corate.storage.locations import S3_SCHEMES, scheme_of
from corate.storage.passwords import without_passwords

P = ParamSpec("P")
T = TypeVar("T")

_RENAME_IN_ONE_STEP = {"file", "hdfs", "webhdfs", "swebhdfs", "viewfs", "abfs", "abfss", "ofs"}
_IF_ABSENT = "fs.option.create.conditional.overwrite"
_IF_MATCH = f"{_IF_ABSENT}.etag"


def hadoop_folder(engine: Engine, location: str) -> Folder | None:
    """None where Python has to reach the location: a local disk, or S3 without Hadoop's jars.

    As everywhere in Spark, a path without a scheme is on the default file system.
    """
    sc = cast(SparkEngine, engine).sc
    configuration = private.hadoop_configuration(sc)
    scheme = scheme_of(location) or scheme_of(configuration.get("fs.defaultFS", "file:/"))
    if scheme in (None, "file"):
        return None
    if scheme in S3_SCHEMES:
        try:
            private.jvm().org.apache.hadoop.fs.FileSystem.getFileSystemClass(scheme, configuration)
        except (Py4JError, PySparkException):
            return None
    return HadoopFolder(sc, location)


def _remote(
    method: Callable[Concatenate[HadoopFolder, P], T],
) -> Callable[Concatenate[HadoopFolder, P], T]:
    """Limit a method's time, and raise what Java throws as OSError."""

    @wraps(method)
    def call(self: HadoopFolder, /, *arguments: P.args, **options: P.kwargs) -> T:
        def work() -> T:
            # A thread that Py4J starts does not see the jars of --jars and --packages.
            self._jvm.Thread.currentThread().setContextClassLoader(self._loader)
            try:
                return method(self, *arguments, **options)
            except Py4JJavaError as error:
                thrown = error.java_exception
                name, message = thrown.getClass().getSimpleName(), thrown.getMessage()
            except PySparkException as error:
                name, message = "", str(error)
            if name == "RemoteFileChangedException":
                raise Changed(f"{self}/{arguments[0]}")
            kind = FileNotFoundError if name == "FileNotFoundException" else OSError
            raise kind(without_passwords(message or name).partition("\n")[0])

        return in_time(str(self), work)

    return call


class HadoopFolder(Folder):
    portable = False

    def __init__(self, sc: SparkContext, location: str) -> None:
        self.root = location
        self._jvm = private.jvm()
        self._configuration = private.hadoop_configuration(sc)
        self._loader = self._configuration.getClassLoader()
        self._hadoop = self._jvm.org.apache.hadoop.fs
        self._path_class = self._hadoop.Path  # each step of a Java name is a call
        self._connect()
        self.renames = scheme_of(self.root) in _RENAME_IN_ONE_STEP

    @_remote
    def _connect(self) -> None:
        path = self._path_class(self.root)
        self._fs = path.getFileSystem(self._configuration)
        self.root = self._fs.makeQualified(path).toString()
        self._has_etags = scheme_of(self.root) == "s3a"

    def _path(self, path: str) -> Any:
        return self._path_class(self.url(path))

    def _described(self, status: Any) -> Entry:
        name = status.getPath().getName()
        if status.isDirectory():
            return Entry(name, True)
        etag = status.getETag().strip('"') if self._has_etags else None
        modified = status.getModificationTime() / 1000
        return Entry(name, False, status.getLen(), int(modified) if etag else modified, etag)

    def s3_access(self) -> S3Access | None:
        if scheme_of(self.root) not in S3_SCHEMES:
            return None
        settings = self._fs.getConf()  # with the bucket's own settings applied
        names = ("endpoint", "endpoint.region", "access.key", "secret.key", "session.token")
        endpoint, region, *keys = (settings.get(f"fs.s3a.{name}") or None for name in names)
        if endpoint and "://" not in endpoint:
            secure = settings.getBoolean("fs.s3a.connection.ssl.enabled", True)
            endpoint = f"http{'s' * secure}://{endpoint}"
        return S3Access(endpoint, region or os.environ.get("AWS_REGION", DEFAULT_REGION), *keys)

    def read(self, path: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return self._fetch(path)
        return None

    def entry(self, path: str) -> Entry | None:
        with suppress(FileNotFoundError):
            return self._status(path)
        return None

    def entries(self, path: str) -> list[Entry]:
        with suppress(FileNotFoundError):
            return self._statuses(path)
        return []

    @_remote
    def _status(self, path: str) -> Entry:
        return self._described(self._fs.getFileStatus(self._path(path)))

    @_remote
    def _statuses(self, path: str) -> list[Entry]:
        return [*map(self._described, self._fs.listStatus(self._path(path)))]

    def open(self, path: str, size: int | None = None) -> Any:
        """Slow, since the bytes pass through Py4J: for a file's first lines or its footer."""
        size = self._status(path).size if size is None else size
        return RangeFile(size, lambda *span: self._fetch(path, *span))

    @_remote
    def _fetch(self, path: str, start: int = 0, stop: int = 2**31 - 16) -> bytes:
        stream = self._fs.open(self._path(path))
        try:
            if start:
                stream.seek(start)
            return bytes(stream.readNBytes(stop - start))
        finally:
            stream.close()

    @_remote
    def checksum(self, path: str) -> str | None:
        found = self._fs.getFileChecksum(self._path(path))
        return None if found is None else str(found.toString())

    @_remote
    def create(self, path: str, content: bytes) -> None:
        _write(self._fs.create(self._path(path), True), content)

    def replace_if(self, path: str, text: str, expected: bytes | None) -> None:
        if not self._has_etags or not self._writes_conditionally():
            return super().replace_if(path, text, expected)
        before = self.entry(path)
        if self.read(path) != expected:
            raise Changed(f"{self}/{path}")
        try:
            self._create_if(path, text.encode(), before.etag if before else None)
        except Changed:
            if self.read(path) != text.encode():  # or else a retry met its own first attempt
                raise

    @_remote
    def _writes_conditionally(self) -> bool:
        return bool(self._fs.hasPathCapability(self._path(""), _IF_MATCH))

    @_remote
    def _create_if(self, path: str, content: bytes, etag: str | None) -> None:
        builder = self._fs.createFile(self._path(path)).overwrite(True)
        builder.must(*((_IF_MATCH, f'"{etag}"') if etag else (_IF_ABSENT, "true")))
        _write(builder.build(), content)

    @_remote
    def rename(self, path: str, new_path: str) -> None:
        source, target = self._path(path), self._path(new_path)
        self._fs.mkdirs(target.getParent())
        # FileSystem.rename does not overwrite; FileContext's does, in one step.
        context = self._hadoop.FileContext.getFileContext(self._fs.getUri(), self._configuration)
        option = self._hadoop.Options.Rename
        context.rename(source, target, private.java_array(option, option.OVERWRITE))

    @_remote
    def remove(self, path: str) -> None:
        self._fs.delete(self._path(path), True)


def _write(stream: Any, content: bytes) -> None:
    try:
        stream.write(content)
    finally:
        stream.close()
