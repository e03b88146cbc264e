"""Random sparse rows, and the same as plain dictionaries."""

import numpy as np

from corate.core.csr import CSR, Histogram, encode
from corate.core.entries import indptr_of
from corate.core.measures import MEASURES
from corate.core.packing import INDEX
from corate.core.topk import Search

LEVELS = [[1.0], [0.5, 1, 2.5, 4, 5], [0, 1, 2], [-2.2, 0.1, 3.3], np.linspace(0.1, 9, 999)]


def random_rows(rng, count, width, density, levels):
    present = rng.random((count, width)) < density * 2 * rng.random(width)
    values = rng.choice(levels, present.sum())
    ids, columns = np.arange(count, dtype=INDEX), present.nonzero()[1].astype(INDEX)
    return CSR(ids, indptr_of(present.sum(axis=1)), columns, *encode(values))


def as_table(rows, values=None):
    table = {int(row): {} for row in rows.ids}
    values = rows.values if values is None else values
    for row, column, value in zip(rows.per_entry(rows.ids), rows.indices, values, strict=True):
        table[int(row)][int(column)] = value
    return table


def search_for(rows, measure, k, **more):
    counts = np.bincount(rows.indices)
    return Search(MEASURES[measure], k, counts, Histogram.of(counts), len(rows.ids), **more)
