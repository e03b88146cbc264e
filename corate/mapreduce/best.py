"""The best few entries of each row. Ties go to the id that sorts first."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from corate.core.entries import leading
from corate.core.packing import Array
from corate.mapreduce.records import encode_sorted, joined


def best(rows: Array, others: Array, scores: Array, eligible: Array, count: int) -> Array:
    """The places of each row's `count` highest eligible scores, by row and then from the top."""
    places = np.flatnonzero(eligible)
    if len(places):
        places = places.compress(_contenders(rows.take(places), scores.take(places), count))
    return places[leading(rows[places], others[places], scores[places], count)]


def _contenders(rows: Array, scores: Array, count: int) -> Array:
    """Row and score in one number sort fast. Its rounding can only let a few more through."""
    rows, top = rows - rows.min(), scores.max()
    keys = rows + (top - scores) / (2 * (top - scores.min()) or 1)
    lengths = np.bincount(rows)
    last = np.sort(keys)[lengths.cumsum() - lengths + lengths.clip(1, count) - 1]
    return keys <= last.take(rows)


def best_of_all(tables: Iterable[pa.Table], count: int) -> pa.Table:
    """Of tables that begin with two ids and a score. Only the best so far are held."""
    kept: list[pa.Table] = []
    for more in joined(tables):
        table = pa.concat_tables([*kept, more])
        (_, (rows,)), (_, (others,)) = encode_sorted(table[0]), encode_sorted(table[1])
        kept = [
            table.take(best(rows, others, table[2].to_numpy(), np.ones(len(rows), bool), count))
        ]
    return kept[0]
