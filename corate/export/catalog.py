"""Exports to tables of Spark's catalog.

Overwriting a Parquet table empties it first. So the rows go to a new folder, and one change in
the metastore points the table there.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import chain, islice
from typing import cast

import pyarrow as pa
import pyarrow.parquet as pq

from corate.engine.choose import started
from corate.engine.failures import cause
from corate.engine.spark.blocks import SparkEngine
from corate.engine.spark.catalog import Catalog
from corate.errors import CorateError, InputError
from corate.export.lists import RUN_COLUMN, ListTable
from corate.export.rows import Delivery
from corate.export.target import PLACEHOLDER, Target
from corate.runs import store
from corate.storage.folder import Folder
from corate.storage.locations import S3_SCHEMES, scheme_of

_BATCHES_IN_A_FILE = 25


class CatalogTables(Target):
    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"(\w+\.)?\w+", name.replace(PLACEHOLDER, "_")):
            raise InputError(f'"{name}" is not a table\'s name. Write table:DATABASE.NAME.')
        pattern = name.lower() if "." in name else f"default.{name.lower()}"
        super().__init__(pattern, ["--to", f"table:{pattern}"])

    def describe(self, place: str) -> str:
        return f"table {place}"

    @contextmanager
    def session(self) -> Iterator[Catalog]:
        """The catalog of the running session, or of a new one."""
        with started("spark") as engine:
            try:
                yield Catalog(cast(SparkEngine, engine))
            except Exception as error:
                if explained := cause(error):
                    places = ", ".join(map(self.describe, self.places.values()))
                    raise CorateError(f"Cannot export to {places}: {explained}") from None
                raise

    def held(self, table: ListTable, place: str) -> str | None:
        with self.session() as catalog:
            if not (columns := catalog.columns(place)):
                return None
            self.require_own(table, place, columns)
            return catalog.first(place, RUN_COLUMN)

    def replace(self, deliveries: Sequence[Delivery]) -> None:
        """All tables are written before the first is pointed to its new copy."""
        copy = store.id_at(datetime.now(UTC))
        with self.session() as catalog:
            folders = {rows.place: _copies(catalog, rows.place) for rows in deliveries}
            with ExitStack() as on_failure:
                for rows in deliveries:
                    on_failure.callback(folders[rows.place].remove, copy)
                    _write(catalog, rows, folders[rows.place], copy)
                on_failure.pop_all()
            for place, copies in folders.items():
                served = catalog.location(place) if catalog.columns(place) else copy
                catalog.point(place, copies.url(copy))
                # The copy served until now stays, for sessions that have listed its files.
                for older in store.ids_in(copies, ""):
                    if older < min(served.rpartition("/")[2], copy):
                        copies.remove(older)


def _copies(catalog: Catalog, place: str) -> Folder:
    database, name = place.split(".")
    return store.job_folder(catalog.engine, f"{catalog.home(database)}/{name}.corate")


def _write(catalog: Catalog, rows: Delivery, copies: Folder, copy: str) -> None:
    run, table = rows.run, rows.table
    source = run.url(table.name)
    if run.edition == run.id and scheme_of(source) not in S3_SCHEMES:
        columns = table.source_schema.names
        rows.count = catalog.copy(source, copies.url(copy), columns, {RUN_COLUMN: run.id})
        run.expect_rows(table.name, rows.count)
        return
    # Spark does not know the newer rules, and may lack a connector for S3. So the rows stream.
    batches = chain([table.schema.empty_table()], rows.stamped())
    for number, first in enumerate(batches):
        content = pa.BufferOutputStream()
        pq.write_table(pa.concat_tables([first, *islice(batches, _BATCHES_IN_A_FILE)]), content)
        copies.create(f"{copy}/part-{number:05}.parquet", content.getvalue().to_pybytes())
