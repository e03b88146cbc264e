"""A catalogue's short columns, lined up with the numbered ids, and the categories in them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.csr import Pattern
from corate.core.packing import INDEX, Array
from corate.data.cells import CURRENCY, stated
from corate.data.interactions import Catalogue
from corate.errors import InputError

ANY_SEPARATOR = "|｜、;；,，"


def by_number(catalogue: Catalogue, names: Sequence[str], ids: pa.Array) -> pa.Table:
    """The id column and `names`, with a row for each of `ids`: all null for one not listed."""
    wanted = list(dict.fromkeys([catalogue.columns[0], *names]))
    parts = catalogue.table.map(lambda part: part.select(wanted)).collect()
    empty = pa.schema(dict.fromkeys(wanted, pa.string())).empty_table()
    table = pa.concat_tables([empty, *parts])
    return table.take(pc.index_in(ids, table.column(0))).combine_chunks()


def column_named(catalogue: Catalogue, name: str, setting: str) -> str:
    if (column := name.strip().lower()) not in catalogue.columns[1:]:
        raise InputError(
            f'{setting} names the column "{name}", but besides ids {catalogue.name} has '
            f"{', '.join(catalogue.columns[1:]) or 'nothing'}."
        )
    return column


def without_currency(cells: pa.Array) -> pa.Array:
    """A spreadsheet saves prices as it shows them: $19.99, or 19,99 €."""
    return pc.replace_substring_regex(cells, f"^{CURRENCY}(\\d)|(\\d){CURRENCY}$", r"\1\2")


def split_cells(cells: pa.Array, separators: str) -> tuple[Array, pa.Array]:
    """Every value that the cells hold, with the row that it is from."""
    lists = pc.split_pattern_regex(cells, f"[{separators}]")
    values = stated(pc.list_flatten(lists))
    present = values.is_valid()
    return np.array(pc.list_parent_indices(lists).filter(present)), values.filter(present)


@dataclass(frozen=True)
class Categories:
    """Those of one column, whatever their letter case."""

    names: pa.Array  # as the first item of each spells it
    of_items: Pattern

    @staticmethod
    def of(cells: pa.Array, separators: str) -> Categories:
        """`cells` has a row for every item."""
        items, values = split_cells(cells, separators)
        keys = _keys(values)
        distinct = keys.unique().sort()
        numbers = pc.index_in(keys, distinct).to_numpy()
        of_items = Pattern.from_pairs(np.arange(len(cells), dtype=INDEX), items, numbers)
        return Categories(values.take(pc.index_in(distinct, keys)), of_items)

    def named_in(self, cells: pa.Array) -> tuple[Array, Array]:
        """The (row, category) pairs in cells that users typed, with any separator."""
        splits = [split_cells(cells, marks) for marks in ("|", ANY_SEPARATOR)]
        rows = np.concatenate([rows for rows, _ in splits])
        values = pa.chunked_array([values for _, values in splits], pa.string())
        numbers = pc.index_in(_keys(values), _keys(self.names)).fill_null(-1).to_numpy()
        return rows[numbers >= 0], numbers[numbers >= 0]


def _keys(values: pa.Array) -> pa.Array:
    return pc.utf8_lower(pc.utf8_normalize(values, "NFKC"))
