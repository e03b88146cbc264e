"""Stripes of sums: some rows of a sparse product at a time, without a record for each pair."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from corate.core.packing import Array

# What a batch of stripes may take, so that its arrays stay in the processor's cache.
_MATCHES = 1 << 16
_CELLS = 1 << 21


class Coordinates(NamedTuple):
    """The places of a sparse matrix that are filled."""

    rows: Array
    columns: Array


@dataclass(frozen=True)
class Stripes:
    """Some rows' matches with all others. A match joins a left entry with a right one."""

    rows: Array  # these two are by pair
    others: Array
    left: Array  # the left entries, each with a run of matches
    runs: Array
    right: Array  # these two are by match
    pairs: Array  # counted from 1, or 0 if the pair is barred

    def of_left(self, values: Array) -> Array:
        return np.repeat(values.take(self.left), self.runs)

    def of_right(self, values: Array) -> Array:
        return values.take(self.right)

    def sum(self, terms: Array | None = None) -> Array:
        """For each pair, the sum of its matches' terms, or else their number."""
        return np.bincount(self.pairs, terms, len(self.rows) + 1)[1:]


def stripes(left: Coordinates, right: Coordinates, barred: Coordinates) -> Iterator[Stripes]:
    """Match the left and right entries that share a column. `barred` has pairs to leave out."""
    # The pivot: for each left entry, the run of right entries in its column.
    by_row, by_column = np.argsort(left.rows), np.argsort(right.columns)
    lengths = np.bincount(right.columns, minlength=left.columns.max(initial=0) + 1)
    by_row = by_row[lengths[left.columns[by_row]] > 0]
    rows, columns = left.rows[by_row], left.columns[by_row]
    firsts, runs = (lengths.cumsum() - lengths)[columns], lengths[columns]
    others, barred_order = right.rows[by_column], np.argsort(barred.rows)
    barred_rows, barred_others = (each[barred_order] for each in barred)

    # A cell for each row of a batch and each other row. Only those that are met are touched.
    width = max(others.max(initial=0), barred_others.max(initial=0)) + 1
    height = max(_CELLS // width, 1)
    scratch = np.empty(height * width, np.int32)
    for batch in _batches(rows, runs, height):
        top, ends = rows[batch.start], runs[batch].cumsum()
        matches = np.arange(1, ends[-1] + 1)
        met = matches + np.repeat(firsts[batch] - ends + runs[batch] - 1, runs[batch])
        cells = np.repeat((rows[batch] - top) * width, runs[batch]) + others.take(met)
        # Finds the distinct pairs in linear time: of each one's matches, one stays in its cell.
        scratch[cells] = matches
        near = slice(*np.searchsorted(barred_rows, [top, rows[batch.stop - 1] + 1]))
        scratch[(barred_rows[near] - top) * width + barred_others[near]] = 0
        distinct = cells.compress(scratch.take(cells) == matches)
        scratch[distinct] = matches[: len(distinct)]
        lines = distinct // width
        pairs = top + lines, distinct - lines * width
        yield Stripes(*pairs, by_row[batch], runs[batch], by_column.take(met), scratch.take(cells))


def _batches(rows: Array, runs: Array, height: int) -> Iterator[slice]:
    """Cut sorted entries between rows."""
    start, ends = 0, runs.cumsum()
    while start < len(rows):
        full = min(np.searchsorted(ends, ends[start] + _MATCHES), len(rows) - 1)
        stop = int(np.searchsorted(rows, min(rows[full] + 1, rows[start] + height)))
        yield slice(start, stop)
        start = stop
