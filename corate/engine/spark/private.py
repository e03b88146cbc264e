"""Every use of PySpark's and Spark's private names.

Where a release has moved one, a function gives a slower or more cautious answer. Only the way to
the JVM, which Hadoop's file systems need, has no substitute.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, repeat
from pathlib import Path
from threading import Thread
from typing import IO, Any

from py4j.protocol import Py4JError
from pyspark import RDD, SparkContext

_MOVED = (AttributeError, ImportError, TypeError, Py4JError)
_FEW_RECORDS = 3  # padding a block copies it three times


def jvm() -> Any:
    return _gateway().jvm


def java_array(kind: Any, *elements: Any) -> Any:
    array = _gateway().new_array(kind, len(elements))
    array[:] = elements
    return array


def hadoop_configuration(sc: SparkContext) -> Any:
    return sc._jsc.hadoopConfiguration()


def _gateway() -> Any:
    SparkContext._ensure_initialized()  # connects to spark-submit's JVM
    return SparkContext._gateway


def running_context() -> SparkContext | None:
    return getattr(SparkContext, "_active_spark_context", None)


def has_jvm() -> bool:
    return getattr(SparkContext, "_gateway", None) is not None


def launch_jvm(log: IO[bytes]) -> None:
    """Start the JVM with its output in a file. Otherwise the first context starts it, aloud."""
    with suppress(*_MOVED):
        from pyspark.java_gateway import launch_gateway

        gateway = launch_gateway(popen_kwargs={"stdout": log, "stderr": log})
        SparkContext._ensure_initialized(gateway=gateway)


def set_log_level_early(level: str) -> None:
    """`SparkContext.setLogLevel` comes too late for the dozens of lines that a start prints."""
    with suppress(*_MOVED):
        utils = getattr(getattr(jvm().org.apache.spark.util, "Utils$"), "MODULE$")
        utils.initializeLogIfNecessary(False, True)  # done on first use, it would undo the level
        utils.setLogLevel(getattr(jvm().org.apache.logging.log4j.Level, level))


def compile_lightly(directives: Path | None) -> bool:
    """Give the JVM's compiler a file of directives, or take them back. True if it took them."""
    with suppress(*_MOVED):
        java = jvm()
        given = [java_array(java.String, str(directives))] if directives else []
        call = java_array(
            java.Object,
            java.javax.management.ObjectName("com.sun.management:type=DiagnosticCommand"),
            "compilerDirectivesAdd" if directives else "compilerDirectivesClear",
            java_array(java.Object, *given),
            java_array(java.String, *["[Ljava.lang.String;"] * len(given)),
        )
        # Py4J cannot call the server itself, whose class is not exported.
        server = java.java.lang.management.ManagementFactory.getPlatformMBeanServer()
        methods = java.Class.forName("javax.management.MBeanServer").getMethods()
        invoke = next(method for method in methods if method.getName() == "invoke")
        return "added" in str(invoke.invoke(server, call))
    return False


def stop(sc: SparkContext) -> None:
    """Without waiting up to a second for the accumulators' server to notice."""
    server = vars(sc).pop("_accumulatorServer", None)
    sc.stop()
    if server:
        Thread(target=server.shutdown, daemon=True).start()


def heap_per_task(sc: SparkContext) -> int:
    """Bytes of an executor's heap for each running task."""
    with suppress(*_MOVED):
        if (master := str(sc.master)).partition("[")[0] == "local":
            runtime = jvm().java.lang.Runtime.getRuntime()
            threads = re.match(r"local\[(\d+)", master)
            usual = runtime.availableProcessors() if "*" in master else 1
            return runtime.maxMemory() // (int(threads[1]) if threads else usual)
        # Unless told otherwise, a standalone executor takes all the cores of its worker.
        executors = sc._jsc.sc().statusStore().executorList(True)
        cores = [executors.apply(at).totalCores() for at in range(executors.size())]
        told = int(sc.getConf().get("spark.executor.cores") or 1)
        return (sc._jsc.sc().executorMemory() << 20) // max([told, *cores])
    return 256 << 20


def count_records(rdd: RDD[Any]) -> int:
    """Compute `rdd`, and count its pickled batches without unpacking them."""
    try:
        records = rdd._jrdd
    except AttributeError:
        return rdd.count()
    return records.count()


def zipped(left: RDD[Any], right: RDD[Any]) -> RDD[tuple[Any, Any]]:
    """`RDD.zip` for one block in each partition, without first repacking both sides in Python."""
    with suppress(*_MOVED):
        from pyspark.serializers import PairDeserializer

        pairs = PairDeserializer(left._jrdd_deserializer, right._jrdd_deserializer)
        return RDD(left._jrdd.zip(right._jrdd), left.context, pairs)
    return left.zip(right)


def followed_by_all(own: RDD[Any], other: RDD[Any], records: int) -> RDD[Any]:
    """Each partition's one block, and after it all the blocks of `other`.

    `RDD.cartesian` sends the own block again with each of `other`'s records. So the own block is
    padded with empty batches to that many records, and zipped with a copy of `other`.
    """
    sc, whole = own.context, other.coalesce(1)
    with suppress(*_MOVED):
        from pyspark.serializers import NoOpSerializer

        # A step in the JVM hides coalesce's choice of one executor, which all tasks would wait for.
        whole = RDD(whole._jrdd.zipWithUniqueId().keys(), sc, whole._jrdd_deserializer)
        if records > _FEW_RECORDS:
            empty = sc.serializer.serializer.dumps([])  # type: ignore[attr-defined]
            padded: Any = RDD(own._jrdd, sc, NoOpSerializer()).mapPartitions(
                lambda batch: chain(batch, repeat(empty, records - 1))
            )
            padded._bypass_serializer = True
            marks = sc.parallelize(list(range(own.getNumPartitions())), own.getNumPartitions())
            copies = marks._jrdd.cartesian(whole._jrdd).values()
            return RDD(padded._jrdd.zip(copies), sc, sc.serializer)
    return own.cartesian(whole).mapPartitions(_first_and_seconds)


def _first_and_seconds(pairs: Iterable[tuple[Any, Any]]) -> Iterator[Any]:
    for at, pair in enumerate(pairs):
        yield from pair[at > 0 :]
