"""Which engine a command runs on."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Any

from corate.engine.interface import Engine
from corate.engine.local import LocalEngine
from corate.engine.spark import prefer_unzipped_pyspark, submitted
from corate.errors import InputError, missing_extra
from corate.imports import import_lightly

_NEEDS_SPARK = re.compile(r"table:|(?!file:|s3:)[a-zA-Z][\w+.-]+:/")
_NO_CONNECT = (
    "corate cannot run on Spark Connect, which has no RDDs. Use spark-submit or a classic "
    "session: without --remote and SPARK_REMOTE, and on Databricks with dedicated compute."
)
_in_session = ContextVar("in_session", default=False)


def engine_name(chosen: str | None, paths: Iterable[object], needs_spark: bool = False) -> str:
    """`paths` are all that the command reads or writes."""
    remote = any(_NEEDS_SPARK.match(str(path)) for path in paths if path)
    on_spark = submitted() or _in_session.get()
    return chosen or ("spark" if on_spark or remote or needs_spark else "local")


@contextmanager
def started(name: str, verbose: bool = False) -> Iterator[Engine]:
    if name == "local":
        yield LocalEngine()
        return
    _require_classic_spark()
    from corate.engine.spark import session
    from corate.engine.spark.blocks import SparkEngine

    with session.started(verbose) as sc:
        yield SparkEngine(sc)


def on_session(spark: Any, inputs: Iterable[Any] = ()) -> Engine:
    """The engine on the session of a DataFrame in `inputs`, or on `spark`, or on the active one."""
    sessions = (each.sparkSession for each in inputs if hasattr(type(each), "sparkSession"))
    spark = next(sessions, spark)
    if type(spark).__module__.startswith("pyspark.sql.connect"):
        raise InputError(_NO_CONNECT)
    if spark is None:
        _require_classic_spark()
    from corate.engine.spark import session
    from corate.engine.spark.blocks import SparkEngine

    if spark is not None:
        return SparkEngine(session.prepared(spark.sparkContext), spark)
    if running := _running_context():
        return SparkEngine(session.prepared(running))
    raise InputError(
        "there is no Spark session. Start one, or pass it as spark=. corate.fit needs none."
    )


@contextmanager
def spark_script() -> Iterator[None]:
    """Around a script in jobs/, which spark-submit or a program with a session has started."""
    token = _in_session.set(_wants_connect() or _running_context() is not None)
    try:
        if submitted() and not _in_session.get():
            prefer_unzipped_pyspark()
            import_lightly()
            from corate.engine.spark.session import SubmitterErrors

            with redirect_stderr(SubmitterErrors()):
                yield
        else:
            yield
    finally:
        _in_session.reset(token)


def _running_context() -> Any:
    if "pyspark" not in sys.modules:
        return None
    from corate.engine.spark.private import running_context

    return running_context()


def _wants_connect() -> bool:
    return bool({"SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED"} & os.environ.keys())


def _require_classic_spark() -> None:
    if find_spec("pyspark") is None:
        raise missing_extra("Spark", "spark")
    if _wants_connect() or find_spec("py4j") is None:  # pyspark-client comes without py4j
        raise InputError(_NO_CONNECT)
