"""Parquet tables in Spark's catalog, and the folders that they point to."""

from pyspark.sql import functions as F

from corate.engine.spark.blocks import SparkEngine
from corate.errors import InputError


class Catalog:
    """Tables are named DATABASE.NAME, in letters, digits and underscores."""

    def __init__(self, engine: SparkEngine) -> None:
        self.engine, self._spark = engine, engine.session
        if self._spark.conf.get("spark.sql.catalogImplementation") != "hive":
            raise InputError(
                "Spark's catalog lives in memory, so a table would vanish with this command. "
                "Set spark.sql.catalogImplementation=hive in spark-defaults.conf."
            )

    def home(self, database: str) -> str:
        """The URL of the database's folder."""
        if not self._spark.catalog.databaseExists(database):
            raise InputError(f'Spark\'s catalog has no database "{database}".')
        return self._spark.catalog.getDatabase(database).locationUri

    def columns(self, table: str) -> list[str]:
        """Empty if there is no such table."""
        self.home(table.partition(".")[0])
        if not self._spark.catalog.tableExists(_quoted(table)):
            return []
        return self._spark.table(_quoted(table)).columns

    def first(self, table: str, column: str) -> str | None:
        row = self._spark.table(_quoted(table)).select(column).first()
        return str(row[0]) if row else None

    def location(self, table: str) -> str:
        facts = self._spark.sql(f"DESCRIBE TABLE EXTENDED {_quoted(table)}").collect()
        return next(str(row[1]) for row in facts if row[0] == "Location")

    def copy(self, url: str, new_url: str, columns: list[str], constants: dict[str, str]) -> int:
        """Copy Parquet files on the executors, with more columns. Returns the number of rows."""
        added = [F.lit(value).alias(name) for name, value in constants.items()]
        self._spark.read.parquet(url).select(*columns, *added).write.parquet(new_url)
        return self._spark.read.parquet(new_url).count()

    def point(self, table: str, url: str) -> None:
        """Serve the table from the folder, by one change in the metastore."""
        if self.columns(table):
            location = url.replace("\\", "\\\\").replace("'", "\\'")
            self._spark.sql(f"ALTER TABLE {_quoted(table)} SET LOCATION '{location}'")
        else:
            schema = self._spark.read.parquet(url).schema
            self._spark.catalog.createTable(_quoted(table), url, "parquet", schema)


def _quoted(table: str) -> str:
    return ".".join(f"`{name}`" for name in table.split("."))
