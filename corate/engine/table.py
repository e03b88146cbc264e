"""A result table, in Arrow parts that are made as they are read."""

from __future__ import annotations

from dataclasses import dataclass

import pyarrow as pa

from corate.data.tables import PART_ROWS
from corate.engine.interface import Blocks, Engine


@dataclass(frozen=True)
class Table:
    """A part may hold a column of the schema as a dictionary."""

    parts: Blocks[pa.Table]
    schema: pa.Schema

    @staticmethod
    def of(engine: Engine, table: pa.Table) -> Table:
        # Copies, as a slice would be pickled with all the rows.
        batches = [pa.concat_batches([batch]) for batch in table.to_batches(PART_ROWS)]
        return Table(engine.parallelize(batches).map(pa.table), table.schema)

    def collect(self) -> pa.Table:
        parts = [part.cast(self.schema) for part in self.parts.collect()]
        return pa.concat_tables([self.schema.empty_table(), *parts])
