"""Exports to a table of Spark's catalog.

Overwriting a Parquet table empties it first. So the rows go to a new folder, and one change in
the metastore points the table there.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from datetime import UTC, datetime

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from corate.engine.spark.files import job_folder
from corate.engine.spark.session import sql, started
from corate.errors import CorateError, InputError
from corate.export.target import LIST_COLUMNS, RUN_COLUMN, TABLE, Target
from corate.runs import Run, store
from corate.runs.attempt import cause


class CatalogTable(Target):
    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"(\w+\.)?\w+", name):
            raise InputError(f'"{name}" is not a table\'s name. Write table:DATABASE.NAME.')
        database, _, self._table = name.lower().rpartition(".")
        self._database = database or "default"
        self._quoted = f"`{self._database}`.`{self._table}`"
        self.options = ["--to", f"table:{self._database}.{self._table}"]
        self.name = f"table {self._database}.{self._table}"

    def held_run(self) -> str | None:
        with self._session() as spark:
            if not self._exists(spark):
                return None
            row = spark.table(self._quoted).select(RUN_COLUMN).first()
            return str(row[0]) if row else None

    def replace(self, run: Run) -> None:
        with self._session() as spark:
            served = self._served_copy(spark) if self._exists(spark) else None
            home = spark.catalog.getDatabase(self._database).locationUri
            copies = job_folder(spark.sparkContext, f"{home}/{self._table}.corate")
            copy = store.id_at(datetime.now(UTC))
            lists = spark.read.parquet(run.url(TABLE)).select(*LIST_COLUMNS)
            run.expect_rows(TABLE, lists.count())
            lists = lists.withColumn(RUN_COLUMN, F.lit(run.id))
            try:
                lists.write.parquet(copies.url(copy))
            except Exception:
                copies.remove(copy)
                raise
            if served:
                location = copies.url(copy).replace("\\", "\\\\").replace("'", "\\'")
                spark.sql(f"ALTER TABLE {self._quoted} SET LOCATION '{location}'")
            else:
                spark.catalog.createTable(self._quoted, copies.url(copy), "parquet", lists.schema)
            # The copy served until now stays, for sessions that have already listed its files.
            for name in store.ids_in(copies, ""):
                if name < min(served or copy, copy):
                    copies.remove(name)

    def _served_copy(self, spark: SparkSession) -> str:
        facts = spark.sql(f"DESCRIBE TABLE EXTENDED {self._quoted}").collect()
        return next(str(row[1]).rpartition("/")[2] for row in facts if row[0] == "Location")

    def _exists(self, spark: SparkSession) -> bool:
        if spark.conf.get("spark.sql.catalogImplementation") != "hive":
            raise InputError(
                f"Spark's catalog lives in memory, so {self.name} would vanish with this command. "
                "Set spark.sql.catalogImplementation=hive in spark-defaults.conf."
            )
        if not spark.catalog.databaseExists(self._database):
            raise InputError(f'Spark\'s catalog has no database "{self._database}".')
        exists = spark.catalog.tableExists(self._quoted)
        if exists:
            self.require_own(spark.table(self._quoted).columns)
        return bool(exists)

    @contextmanager
    def _session(self) -> Iterator[SparkSession]:
        running = SparkContext._active_spark_context
        with nullcontext(running) if running else started() as sc:
            try:
                yield sql(sc)
            except (PySparkException, Py4JJavaError) as error:
                raise CorateError(f"Cannot export to {self.name}: {cause(error)}") from None
