"""Long rows sorted by value, so that loops can take their entries in groups of one value."""

from typing import NamedTuple

import numpy as np

from corate.core.compiled import inlined, kernel, signed, unsigned
from corate.core.csr import CSR
from corate.core.packing import INDEX, Array

GROUP = 8
_GROUPED_FROM = 12  # entries for each level, from which the padding is repaid


class GroupedRows(NamedTuple):
    """Rows as in `CSR`. In those of at least `long` entries, each `GROUP` has one code.

    Groups are padded with the spare indices `width` to `width + GROUP`.
    """

    indptr: Array
    indices: Array
    codes: Array
    levels: Array
    long: int
    width: int


def group_by_value(rows: CSR, places: Array) -> GroupedRows:
    """Column c becomes `places[c]`."""
    codes, levels = rows.codes, rows.levels
    if codes.dtype == np.uint8:  # the order of sums must not depend on how a block was coded
        levels, ranks = np.unique(levels, return_inverse=True)
        codes = ranks.astype(np.uint8).take(codes)
    long = _GROUPED_FROM * len(levels)
    arrays = _group(rows.indptr, rows.indices, codes, places, len(levels), long)
    return GroupedRows(*arrays, levels, long, len(places))


@inlined
def sort_by_code(
    rows: tuple, row: int, places: Array, free: Array, group: int, first: int, sorted_rows: tuple
) -> int:
    """Write a row from `first` on, with each code's entries padded to whole groups.

    Returns its end. `free` is scratch space, with a place for each code.
    """
    indptr, indices, codes = rows
    new_indices, new_codes = sorted_rows
    entries = range(unsigned(indptr[row]), unsigned(indptr[row + 1]))
    for code in range(len(free)):
        free[code] = 0
    for at in entries:
        free[codes[at]] += 1
    for code in range(len(free)):
        count, free[code] = signed(free[code]), first
        first += count
        for spare in range(-count % group):
            new_indices[first], new_codes[first] = len(places) + spare, code
            first += 1
    for at in entries:
        place = free[codes[at]]
        free[codes[at]] = place + 1
        new_indices[place], new_codes[place] = places[indices[at]], codes[at]
    return first


@kernel
def _group(
    indptr: Array, indices: Array, codes: Array, places: Array, levels: int, long: int
) -> tuple[Array, Array, Array]:
    room = len(codes) + len(codes) * GROUP // _GROUPED_FROM
    new_indices, new_codes = np.empty(room, INDEX), np.empty(room, codes.dtype)
    new_indptr, free, end = np.zeros(len(indptr), INDEX), np.empty(levels, INDEX), 0
    rows, sorted_rows = (indptr, indices, codes), (new_indices, new_codes)
    for row in range(len(indptr) - 1):
        if indptr[row + 1] - indptr[row] < long:
            for at in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
                new_indices[end], new_codes[end] = places[indices[at]], codes[at]
                end += 1
        else:
            end = sort_by_code(rows, row, places, free, GROUP, end, sorted_rows)
        new_indptr[row + 1] = end
    return new_indptr, new_indices[:end], new_codes[:end]


@inlined
def add_row(dense: Array, rows: GroupedRows, row: int, factor: float) -> None:
    """Call `clear_spares` before `dense` is read."""
    indptr, indices, codes, levels, long, _ = rows
    first, end = signed(indptr[row]), signed(indptr[row + 1])
    if end - first < long:
        for at in range(unsigned(first), unsigned(end)):
            dense[indices[at]] += factor * levels[codes[at]]
        return
    for group in range(first, end, GROUP):
        term = factor * levels[codes[unsigned(group)]]
        for member in range(GROUP):
            dense[indices[unsigned(group + member)]] += term


@inlined
def clear_spares(dense: Array, rows: GroupedRows) -> None:
    for spare in range(GROUP):
        dense[rows.width + spare] = 0.0


@inlined
def dot_row(dense: Array, rows: GroupedRows, row: int) -> float:
    indptr, indices, codes, levels, long, _ = rows
    first, end, total = signed(indptr[row]), signed(indptr[row + 1]), 0.0
    if end - first < long:
        for at in range(unsigned(first), unsigned(end)):
            total += dense[indices[at]] * levels[codes[at]]
        return total
    for group in range(first, end, GROUP):
        shared = dense[indices[unsigned(group)]]
        for member in range(1, GROUP):
            shared += dense[indices[unsigned(group + member)]]
        total += shared * levels[codes[unsigned(group)]]
    return total


@inlined
def square_row(rows: GroupedRows, row: int) -> float:
    """Of a row without padding."""
    total = 0.0
    for at in range(unsigned(rows.indptr[row]), unsigned(rows.indptr[row + 1])):
        total += rows.levels[rows.codes[at]] ** 2
    return total


@inlined
def keep_shared(
    rows: GroupedRows, chosen: Array, first: int, marks: Array, slots: Array, shared: GroupedRows
) -> int:
    """Write row j of `shared`, from `first` on: the entries of row `chosen[j]` in the columns that
    several of these rows have. Those are numbered anew, and their number is returned.

    `marks` and `slots` are scratch space: two clear bits for each column, spare ones included,
    for "met" and "met again"; and any number for each.
    """
    indptr, indices, codes, _, _, width = rows
    six, last, one = unsigned(6), unsigned(63), unsigned(1)
    for j in range(first, len(chosen)):
        for at in range(unsigned(indptr[chosen[j]]), unsigned(indptr[chosen[j] + 1])):
            word, bit = indices[at] >> six, one << (indices[at] & last)
            marks[word, 1] |= marks[word, 0] & bit
            marks[word, 0] |= bit
    for spare in range(width, width + GROUP):
        marks[spare >> 6, 1] &= ~(one << unsigned(spare & 63))
    size = unsigned(0)
    for j in range(first, len(chosen)):
        for at in range(unsigned(indptr[chosen[j]]), unsigned(indptr[chosen[j] + 1])):
            column = indices[at]
            shared.indices[size], shared.codes[size] = column, codes[at]
            marks[column >> six, 0] = 0
            size += marks[column >> six, 1] >> (column & last) & one
        shared.indptr[j + 1] = size
    count = 0
    for at in range(size):
        column = shared.indices[at]
        new = marks[column >> six, 1] >> (column & last) & one
        marks[column >> six, 1] &= ~(one << (column & last))
        slots[column] = shared.indices[at] = count if new else slots[column]
        count += signed(new)
    return count
