"""Which engine a command runs on."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from corate.engine.interface import Engine
from corate.engine.local import LocalEngine

_NEEDS_SPARK = re.compile(r"table:|(?!file:|s3:)[a-zA-Z][\w+.-]+:/")


def engine_name(chosen: str | None, paths: Iterable[object], needs_spark: bool = False) -> str:
    """`paths` are all that the command reads or writes."""
    remote = any(_NEEDS_SPARK.match(str(path)) for path in paths if path)
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    return chosen or ("spark" if submitted or remote or needs_spark else "local")


@contextmanager
def started(name: str, verbose: bool = False) -> Iterator[Engine]:
    if name == "local":
        yield LocalEngine()
        return
    from corate.engine.spark import session
    from corate.engine.spark.blocks import SparkEngine

    with session.started(verbose) as sc:
        yield SparkEngine(sc)
