"""Short columns of a catalogue, brought to the driver and lined up with the numbered ids."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.packing import Array
from corate.data.cells import CURRENCY
from corate.errors import InputError

if TYPE_CHECKING:
    from corate.input import Catalogue

_NO_VALUE = ["", "(no genres listed)", "n/a", "na", "nan", "null", "none", "-", "\\n"]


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


def stated(cells: pa.Array) -> pa.Array:
    """The cells trimmed, with null for the usual ways to write that there is no value."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(_NO_VALUE)), None, cells)


def without_currency(cells: pa.Array) -> pa.Array:
    """A spreadsheet saves prices as it shows them: $19.99, or 19,99 €."""
    return pc.replace_substring_regex(cells, f"^{CURRENCY}(\\d)|(\\d){CURRENCY}$", r"\1\2")


def split_cells(cells: pa.Array, separators: str) -> tuple[Array, pa.Array]:
    """Every value that the cells hold, with the row that it is from."""
    lists = pc.split_pattern_regex(cells, f"[{separators}]")
    values = stated(pc.list_flatten(lists))
    present = values.is_valid()
    return np.array(pc.list_parent_indices(lists).filter(present)), values.filter(present)
