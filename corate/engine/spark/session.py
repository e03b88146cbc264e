"""A Spark context with this package on its executors: the caller's, or one of our own."""

from __future__ import annotations

import atexit
import io
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.sql import SparkSession

from corate.engine.cores import usable_cores, usable_memory
from corate.engine.spark import private, submitted
from corate.engine.spark.java import ensure_java, require_supported
from corate.errors import CorateError
from corate.package import ARCHIVE, zip_package

_DAEMON_KEY, _DAEMON = "spark.python.daemon.module", "corate.engine.spark.daemon"
_LIGHT_KEY = "spark.corate.compilesLightly"
_DEFAULTS = {
    "spark.buffer.size": "1048576",
    "spark.python.worker.memory": "64m",  # what a shuffle gathers into one message to the JVM
    # One allocator, with huge pages: faults on small ones cost a worker more than its copying.
    "spark.executorEnv.GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    "spark.executorEnv.ARROW_DEFAULT_MEMORY_POOL": "system",
}
_LOCAL_DEFAULTS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.shuffle.compress": "false",
    "spark.rdd.compress": "false",
    "spark.broadcast.compress": "false",
    "spark.locality.wait": "0",
}


@contextmanager
def started(verbose: bool = False) -> Iterator[SparkContext]:
    """A running context is used as it is, and left running.

    A new one has spark-submit's configuration or, when run directly, all local cores.
    """
    if running := private.running_context():
        yield prepared(running)
        return
    if not submitted() and not private.has_jvm():
        _launch(verbose)
    _require_java()
    conf = _configuration()
    is_local = _is_local(conf)
    if not verbose:
        warnings.filterwarnings("ignore", module="pyspark")
        private.set_log_level_early("OFF" if is_local else "WARN")
    if is_local:
        # While the JVM only copies blocks, its optimising compiler takes a tenth of the processor.
        directives = _scratch() / "directives.json"
        directives.write_text('[{match: "*.*", c2: {Exclude: true}}]')
        conf.set(_LIGHT_KEY, str(private.compile_lightly(directives)))
    sc = SparkContext(conf=conf)
    try:
        yield prepared(sc)
    finally:
        private.stop(sc)


def prepared(sc: SparkContext) -> SparkContext:
    """Make this package importable in tasks, whether or not executors have it installed."""
    _require_java()
    shipped = any(url.endswith(f"/{ARCHIVE}") for url in sc.listFiles)
    if not shipped and sc.getConf().get(_DAEMON_KEY) != _DAEMON:
        sc.addPyFile(str(zip_package(_scratch())))
    return sc


def sql(sc: SparkContext) -> SparkSession:
    """The SQL session, which takes seconds to start and so is not started until needed."""
    if sc.getConf().get(_LIGHT_KEY) == "True":  # SQL and ML do their work in the JVM
        private.compile_lightly(None)
    return SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()


@cache
def _scratch() -> Path:
    """Kept until the process ends, as the JVM is, and as executors may join at any time."""
    folder = tempfile.mkdtemp(prefix="corate-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _is_local(conf: SparkConf) -> bool:
    return str(conf.get("spark.master", "local")).partition("[")[0] == "local"


def _require_java() -> None:
    version = private.jvm().System.getProperty("java.specification.version")
    require_supported(int(version.removeprefix("1.")), pyspark.__version__)


def _launch(verbose: bool) -> None:
    """Start the JVM as spark-submit would."""
    ensure_java(_scratch(), pyspark.__version__)
    heap = min(max(1024, 384 * usable_cores()), max(512, (usable_memory() >> 20) // 4))
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{heap}m")
    if verbose:
        return
    log = _scratch() / "spark.log"
    with log.open("wb") as stream:
        try:
            private.launch_jvm(stream)
        except RuntimeError as error:
            raise CorateError(f"Spark did not start.\n{log.read_text(errors='replace')}") from error


def _configuration() -> SparkConf:
    conf = SparkConf()
    one_machine = str(conf.get("spark.master", "local")).startswith("local")
    conf.set("spark.ui.showConsoleProgress", "false")
    for key, value in (_DEFAULTS | (_LOCAL_DEFAULTS if one_machine else {})).items():
        conf.setIfMissing(key, value)
    package = Path(__file__).resolve().parents[2]
    if _is_local(conf) and package.is_dir() and not conf.contains(_DAEMON_KEY):
        paths = [str(package.parent), conf.get("spark.executorEnv.PYTHONPATH", "")]
        conf.setExecutorEnv("PYTHONPATH", os.pathsep.join(filter(None, paths)))
        conf.set(_DAEMON_KEY, _DAEMON)
    if not submitted():
        conf.setAppName("corate")
    return conf


class SubmitterErrors(io.TextIOBase):
    """spark-submit's own standard error. It merges its script's into standard output."""

    encoding = "utf-8"

    def __init__(self) -> None:
        system = private.jvm().java.lang.System
        self._stream, self._terminal = system.err, system.console() is not None

    def write(self, text: str) -> int:
        data = text.encode(errors="backslashreplace")
        self._stream.write(bytearray(data), 0, len(data))
        return len(text)

    def isatty(self) -> bool:
        return self._terminal
