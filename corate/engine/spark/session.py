"""Starting Spark quietly, with this package on its executors."""

from __future__ import annotations

import io
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from corate.engine.spark.java import ensure_java
from corate.errors import CorateError
from corate.package import ARCHIVE, zip_package

if TYPE_CHECKING:
    from pyspark import SparkConf, SparkContext
    from pyspark.sql import SparkSession

_DAEMON_KEY, _DAEMON = "spark.python.daemon.module", "corate.engine.spark.daemon"
_LIGHT_KEY = "spark.corate.compilesLightly"
_DEFAULTS = {
    "spark.buffer.size": "1048576",
    "spark.python.worker.memory": "64m",  # what a shuffle gathers into one message to the JVM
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
    """A context under spark-submit's configuration, or on all local cores when run directly."""
    from pyspark import SparkConf, SparkContext

    from corate.engine.spark.compiler import compile_lightly

    with tempfile.TemporaryDirectory(prefix="corate-") as scratch:
        if not submitted() and SparkContext._gateway is None:
            _launch(Path(scratch), verbose)
        SparkContext._ensure_initialized()
        if not verbose:
            _silence(SparkContext._jvm)
        conf = SparkConf()
        _configure(conf)
        if _is_local(str(conf.get("spark.master", "local"))):
            conf.set(_LIGHT_KEY, str(compile_lightly(SparkContext._gateway, Path(scratch))))
        with SparkContext(conf=conf) as sc:
            ship_package(sc)
            yield sc


def submitted() -> bool:
    """Whether spark-submit started this process."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def sql(sc: SparkContext) -> SparkSession:
    """The SQL session, which takes seconds to start and so is not started until needed."""
    from pyspark.sql import SparkSession

    from corate.engine.spark.compiler import compile_fully

    if sc.getConf().get(_LIGHT_KEY) == "True":  # SQL and ML do their work in the JVM
        compile_fully(sc._gateway)
    return SparkSession.builder.getOrCreate()


def heap_per_task(sc: SparkContext) -> int:
    """Bytes of the JVM's heap for each running task."""
    jvm: Any = sc._jvm
    if _is_local(str(sc.master)):
        return jvm.java.lang.Runtime.getRuntime().maxMemory() // sc.defaultParallelism
    # Unless told otherwise, a standalone executor takes all the cores of its worker.
    executors = sc._jsc.sc().statusStore().executorList(True)
    cores = [executors.apply(at).totalCores() for at in range(executors.size())]
    told = int(sc.getConf().get("spark.executor.cores") or 1)
    return (sc._jsc.sc().executorMemory() << 20) // max([told, *cores])


def local_path(sc: SparkContext, url: str) -> Path | None:
    """The path that `url` names, if it is on the local file system."""
    scheme = urlsplit(url).scheme
    default = sc._jsc.hadoopConfiguration().get("fs.defaultFS", "file:///")
    if (scheme or urlsplit(default).scheme) != "file":
        return None
    return Path(url.removeprefix("file:").removeprefix("//") if scheme else url).absolute()


def ship_package(sc: SparkContext) -> None:
    """Make this package importable in tasks, whether or not executors have it installed."""
    if ARCHIVE in (sc._python_includes or ()) or sc.getConf().get(_DAEMON_KEY) == _DAEMON:
        return
    sc.addPyFile(str(zip_package(Path(sc._temp_dir))))


def _is_local(master: str) -> bool:
    return master.partition("[")[0] == "local"


def _launch(scratch: Path, verbose: bool) -> None:
    """Start the JVM as spark-submit would, but with its chatter in a file."""
    from pyspark import SparkContext
    from pyspark.java_gateway import launch_gateway

    ensure_java(scratch)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_DRIVER_MEMORY", f"{max(1024, 384 * (os.cpu_count() or 1))}m")
    log = scratch / "spark.log"
    with log.open("wb") as stream:
        try:
            gateway = launch_gateway(
                popen_kwargs={} if verbose else {"stdout": stream, "stderr": stream}
            )
        except RuntimeError as error:
            raise CorateError(f"Spark did not start.\n{log.read_text(errors='replace')}") from error
    SparkContext._ensure_initialized(gateway=gateway)


def _silence(jvm: Any) -> None:
    warnings.filterwarnings("ignore", module="pyspark")
    utils = getattr(getattr(jvm.org.apache.spark.util, "Utils$"), "MODULE$")
    utils.initializeLogIfNecessary(False, True)  # done on first use, it would undo the next line
    utils.setLogLevel(jvm.org.apache.logging.log4j.Level.OFF)


def _configure(conf: SparkConf) -> None:
    master = conf.get("spark.master", "local")
    conf.set("spark.ui.showConsoleProgress", "false")
    for key, value in (_DEFAULTS | (_LOCAL_DEFAULTS if master.startswith("local") else {})).items():
        conf.setIfMissing(key, value)
    package = Path(__file__).resolve().parents[2]
    if _is_local(master) and package.is_dir() and not conf.contains(_DAEMON_KEY):
        paths = [str(package.parent), conf.get("spark.executorEnv.PYTHONPATH", "")]
        conf.setExecutorEnv("PYTHONPATH", os.pathsep.join(filter(None, paths)))
        conf.set(_DAEMON_KEY, _DAEMON)
    if not submitted():
        conf.setAppName("corate")


class SubmitterErrors(io.TextIOBase):
    """spark-submit's own standard error. It merges its script's into standard output."""

    encoding = "utf-8"

    def __init__(self) -> None:
        from pyspark import SparkContext

        SparkContext._ensure_initialized()
        system = SparkContext._jvm.java.lang.System  # type: ignore[union-attr]
        self._stream, self._terminal = system.err, system.console() is not None

    def write(self, text: str) -> int:
        data = text.encode(errors="backslashreplace")
        self._stream.write(bytearray(data), 0, len(data))
        return len(text)

    def isatty(self) -> bool:
        return self._terminal
