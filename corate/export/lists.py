"""The tables of a run that hold ranked lists, which are what can be exported."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa

from corate.data import tables
from corate.runs.withheld import list_owner

# The run's id on every row marks a table or file as an export, and says which run it holds.
RUN_COLUMN = "corate_run"


@dataclass(frozen=True)
class ListTable:
    name: str
    source_schema: pa.Schema
    needs: str = ""  # what a run that lacks the table is missing

    @property
    def key(self) -> str | None:
        """The column that says whose list a row is in."""
        return list_owner(self.name)

    @property
    def schema(self) -> pa.Schema:
        return self.source_schema.append(pa.field(RUN_COLUMN, pa.string()))

    @property
    def columns(self) -> list[str]:
        return list(self.schema.names)

    @property
    def texts(self) -> list[str]:
        """The columns of ids and other text."""
        return [field.name for field in self.source_schema if field.type == pa.string()]

    @property
    def primary_key(self) -> str:
        return f'PRIMARY KEY ("{self.key}", "rank")' if self.key else 'PRIMARY KEY ("rank")'

    def types(self, names: Mapping[str, str]) -> dict[str, str]:
        """Each column's type, from a database's names for text, integer, float and json."""
        return {field.name: names[_KINDS.get(field.type, "json")] for field in self.schema}

    def definitions(self, names: Mapping[str, str]) -> str:
        """The columns of a CREATE TABLE."""
        return ", ".join(
            f'"{column}" {kind}' + " NOT NULL" * (column in _REQUIRED)
            for column, kind in self.types(names).items()
        )


_KINDS = {pa.string(): "text", pa.int32(): "integer", pa.float64(): "float"}
_REQUIRED = {"user", "item", "other", "segment", "rank", RUN_COLUMN}

RECOMMENDATIONS = ListTable("recommendations", tables.RECOMMENDATIONS)
LIST_TABLES = {
    table.name: table
    for table in (
        RECOMMENDATIONS,
        ListTable("popular", tables.POPULAR),
        ListTable("similar_items", tables.SIMILAR_ITEMS, "item neighbours or content"),
        ListTable("bought_together", tables.BOUGHT_TOGETHER, "a basket column"),
        ListTable("buy_again", tables.BUY_AGAIN, "users who repeat items"),
        ListTable("popular_by_segment", tables.POPULAR_BY_SEGMENT, "input.segment"),
        ListTable("audiences", tables.AUDIENCES, "output.audiences"),
    )
}
