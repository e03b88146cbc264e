"""The categories in one column of the catalogue, whatever their letter case."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.content.fields import ANY_SEPARATOR
from corate.content.indices import split_cells
from corate.core.csr import Pattern
from corate.core.packing import INDEX, Array


@dataclass(frozen=True)
class Categories:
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
