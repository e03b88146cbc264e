"""Compiled loops that prepare rows for the kernels."""

import numpy as np

from corate.core.compiled import kernel, unsigned
from corate.core.csr import CSR
from corate.core.packing import INDEX, Array

EXACT_UNIT = 2.0**-22


def exact(terms: Array) -> Array:
    """Rounded so that up to a billion add up without error, and so to the same sum in any order."""
    return np.rint(terms / EXACT_UNIT) * EXACT_UNIT


@kernel
def invert(
    indptr: Array, indices: Array, labels: Array, cargo: Array, column_count: int
) -> tuple[Array, Array, Array]:
    """For each column in turn: where it starts, its rows' `labels`, and its entries' `cargo`."""
    ends = np.zeros(column_count + 2, INDEX)
    for column in indices:
        ends[column + 2] += 1
    for column in range(column_count):
        ends[column + 2] += ends[column + 1]
    rows, moved = np.empty(len(indices), INDEX), np.empty_like(cargo)
    for row in range(len(indptr) - 1):
        for entry in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
            place = ends[indices[entry] + 1]
            ends[indices[entry] + 1] = place + 1
            rows[place], moved[place] = labels[row], cargo[entry]
    return ends[:-1], rows, moved


def transposed(rows: CSR, column_count: int) -> CSR:
    inverse = invert(rows.indptr, rows.indices, rows.ids, rows.codes, int(column_count))
    return CSR(np.arange(column_count, dtype=INDEX), *inverse, rows.levels)


def square_sums(rows: CSR) -> Array:
    return _level_sums(rows.indptr, rows.codes, np.square(rows.levels))


@kernel
def _level_sums(indptr: Array, codes: Array, levels: Array) -> Array:
    sums = np.empty(len(indptr) - 1)
    for row in range(len(sums)):
        total = 0.0
        for at in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
            total += levels[codes[at]]
        sums[row] = total
    return sums
