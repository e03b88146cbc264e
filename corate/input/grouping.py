"""Bringing the rows of each id together, without holding all ids in one place."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import pyarrow as pa

from corate.engine import Blocks

T = TypeVar("T")


def by_id(
    work: Callable[..., T],
    *sides: Blocks[pa.Table],
    key: Callable[[pa.Array], pa.Array] = lambda ids: ids,
) -> Blocks[T]:
    """`work(a list of tables for each side)`, for groups of the ids in the first column."""
    parts = max(side.num_partitions for side in sides)

    def pieces(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        if parts == 1:
            yield 0, table
            return
        from corate.core.text_ids import hash_ids  # numba, which MapReduce's tasks lack

        homes = (hash_ids(key(table.column(0).combine_chunks())) % np.uint64(parts)).astype(int)
        order = np.argsort(homes, kind="stable")
        for part, rows in enumerate(np.split(order, np.cumsum(np.bincount(homes))[:-1])):
            if len(rows):
                yield part, table.take(rows)

    cut = [side.flat_map(pieces) for side in sides]
    return sides[0].engine.cogroup(parts, lambda _, *held: work(*held), *cut)


def added_up(tables: list[pa.Table]) -> pa.Table:
    """Rows that are equal but for their last column, `rows`, as one."""
    table = pa.concat_tables(tables)
    *keys, _ = names = table.column_names
    totals = table.group_by(keys, use_threads=False).aggregate([("rows", "sum")])
    return totals.select([*keys, "rows_sum"]).rename_columns(names)
