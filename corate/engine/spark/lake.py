"""Catalog tables, and Delta and Iceberg tables through the session's connectors."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import cast
from urllib.parse import unquote

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from corate.engine.interface import Engine
from corate.engine.snapshot import Snapshot
from corate.engine.spark import private
from corate.engine.spark.blocks import SparkEngine
from corate.engine.spark.frames import arrow_tables
from corate.errors import InputError
from corate.storage.passwords import without_passwords

_ICEBERG = "org/apache/iceberg/spark/source/IcebergSource.class"


@dataclass(frozen=True)
class CatalogTable:
    frame: DataFrame
    files: list[str]  # none, where they would not show a change
    is_view: bool  # whose rows may change while its files do not


def snapshot_at(engine: Engine, format: str, url: str) -> Snapshot | None:
    """Of a Delta folder or an Iceberg metadata file; None without the format's connector."""
    spark = cast(SparkEngine, engine)
    with _refusals(url):
        if format == "Delta":
            extensions = spark.sc.getConf().get("spark.sql.extensions", "")
            if "Delta" not in str(extensions) and "DATABRICKS_RUNTIME_VERSION" not in os.environ:
                return None
            return _delta(spark, "delta.`" + url.replace("`", "``") + "`")
        if not private.hadoop_configuration(spark.sc).getClassLoader().getResource(_ICEBERG):
            return None
        load = spark.session.read.format("iceberg").load
        # A metadata file never changes, so the frame is fixed to its snapshot.
        frame = load(url)
        current, committed = _iceberg_current(load(f"{url}#history"))
        return _snapshot(
            engine, "Iceberg", url.rpartition("/metadata/")[0], current, committed, frame
        )


def catalog_table(engine: Engine, name: str) -> CatalogTable | Snapshot:
    spark = cast(SparkEngine, engine)
    session = spark.session
    with _refusals(f"table:{name}"):
        frame = session.table(name)
        facts = _described(session, name)
        provider = facts.get("Provider", "").lower()
        is_view = not facts or "VIEW" in facts.get("Type", "")
        if provider == "delta" and not is_view:
            return _delta(spark, name)
        if provider == "iceberg" and not is_view:
            current, committed = _iceberg_current(session.table(f"{name}.history"))
            if current is not None:
                frame = session.read.option("versionAsOf", current).table(name)
            return _snapshot(engine, "Iceberg", facts["Location"], current, committed, frame)
        files = [] if provider == "hudi" else frame.inputFiles()
        return CatalogTable(frame, sorted(map(unquote, files)), is_view)


def _described(session: SparkSession, name: str) -> dict[str, str]:
    """What the catalog says below the columns; nothing for a temporary view."""
    rows = [(row[0], row[1]) for row in session.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()]
    starts = [at for at, (key, _) in enumerate(rows) if key.startswith("# Detailed")]
    return dict(rows[starts[0] :]) if starts else {}


def _delta(spark: SparkEngine, name: str) -> Snapshot:
    session = spark.session
    table = session.sql(f"DESCRIBE DETAIL {name}").collect()[0]["id"]
    last = session.sql(f"DESCRIBE HISTORY {name} LIMIT 1")
    version, committed = last.selectExpr("version", "cast(timestamp as double)").collect()[0]
    frame = session.sql(f"SELECT * FROM {name} VERSION AS OF {version}")
    return _snapshot(spark, "Delta", table, version, committed, frame)


def _iceberg_current(history: DataFrame) -> tuple[int | None, float]:
    made = history.selectExpr("snapshot_id", "cast(made_current_at as double) as at")
    last = made.orderBy("at", ascending=False).first()
    return (last[0], last[1]) if last else (None, 0)


def _snapshot(
    engine: Engine, format: str, table: str, id: int | None, committed: float, frame: DataFrame
) -> Snapshot:
    rows = partial(arrow_tables, engine, frame)
    return Snapshot(format, table, id, committed, frame.columns, rows)


@contextmanager
def _refusals(name: str) -> Iterator[None]:
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        said = error.java_exception.toString() if isinstance(error, Py4JJavaError) else str(error)
        raise InputError(without_passwords(f"{name}: {said.strip().splitlines()[0]}")) from None
