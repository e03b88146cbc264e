"""Exports to a table of Spark's catalog.

Overwriting a Parquet table empties it first. So the rows go to a new folder, and one change in
the metastore points the table there.
"""

import re
from datetime import UTC, datetime

from corate.engine.spark.catalog import Catalog, opened
from corate.errors import InputError
from corate.export.target import LIST_COLUMNS, RUN_COLUMN, TABLE, Target
from corate.runs import Run, store


class CatalogTable(Target):
    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"(\w+\.)?\w+", name):
            raise InputError(f'"{name}" is not a table\'s name. Write table:DATABASE.NAME.')
        self._table = name.lower() if "." in name else f"default.{name.lower()}"
        self.options = ["--to", f"table:{self._table}"]
        self.name = f"table {self._table}"

    def held_run(self) -> str | None:
        with opened(f"Cannot export to {self.name}") as catalog:
            return catalog.first(self._table, RUN_COLUMN) if self._exists(catalog) else None

    def replace(self, run: Run) -> None:
        with opened(f"Cannot export to {self.name}") as catalog:
            copy = store.id_at(datetime.now(UTC))
            served = catalog.location(self._table) if self._exists(catalog) else copy
            database, name = self._table.split(".")
            copies = store.job_folder(catalog.engine, f"{catalog.home(database)}/{name}.corate")
            try:
                added = {RUN_COLUMN: run.id}
                rows = catalog.copy(run.url(TABLE), copies.url(copy), LIST_COLUMNS, added)
                run.expect_rows(TABLE, rows)
            except Exception:
                copies.remove(copy)
                raise
            catalog.point(self._table, copies.url(copy))
            # The copy served until now stays, for sessions that have already listed its files.
            for older in store.ids_in(copies, ""):
                if older < min(served.rpartition("/")[2], copy):
                    copies.remove(older)

    def _exists(self, catalog: Catalog) -> bool:
        if columns := catalog.columns(self._table):
            self.require_own(columns)
        return bool(columns)
