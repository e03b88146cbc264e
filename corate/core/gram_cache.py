"""Dot products that are worked out once: those of long rows that are many rows' neighbours."""

from typing import NamedTuple

import numpy as np

from corate.core.compiled import kernel, unsigned
from corate.core.csr import CSR
from corate.core.packing import INDEX, Array
from corate.core.reshaping import invert

_LOOK_UP = 6  # the cost of using one stored product, in visits of an entry
_STORE = 3  # the cost of one term of such a product
_FEWEST_HUBS = 64  # with room for fewer, finding them costs more than they save


class GramCache(NamedTuple):
    numbers: Array  # each row's number as a hub, or -1
    products: Array  # of each row with each hub


def gram_cache(rows: CSR, links: Array, k: float, visits: int, room: int) -> GramCache:
    """`links` are rows that are each visited `visits` times, in the company of k others.

    Hubs are those for which that costs more than a column of a table of `room` products.
    """
    column_counts = np.bincount(rows.indices)
    saved = np.bincount(links, minlength=len(rows.ids)) * (visits * rows.lengths - _LOOK_UP * k)
    if room // len(saved) < _FEWEST_HUBS < len(saved):
        saved[:] = 0
    if saved.max(initial=0) > 0:
        saved -= _STORE * (rows.row_sums(column_counts.take(rows.indices)) + len(rows.ids))
    paying = np.flatnonzero(saved > 0)
    best = paying[np.argsort(-saved[paying], kind="stable")[: room // len(saved)]]
    numbers = np.full(len(saved), -1, np.int32)
    numbers[best] = np.arange(len(best))
    products = np.zeros((len(saved), len(best)))
    if len(best):
        hubs, labels = rows.only(numbers >= 0), numbers[numbers >= 0].astype(INDEX)
        indptr, owners, codes = invert(
            hubs.indptr, hubs.indices, labels, hubs.codes, len(column_counts)
        )
        by_row = rows.indptr, rows.indices, rows.codes, rows.levels
        _multiply(by_row, (indptr, owners, codes, hubs.levels), products)
    return GramCache(numbers, products)


@kernel
def _multiply(rows: tuple, hubs_by_column: tuple, products: Array) -> None:
    indptr, indices, codes, levels = rows
    hub_indptr, owners, hub_codes, hub_levels = hubs_by_column
    for row in range(len(products)):
        for entry in range(indptr[row], indptr[row + 1]):
            column, x = indices[entry], levels[codes[entry]]
            for at in range(unsigned(hub_indptr[column]), unsigned(hub_indptr[column + 1])):
                products[row, owners[at]] += x * hub_levels[hub_codes[at]]
