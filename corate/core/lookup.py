"""Sets of numbers as ascending arrays, without a place for every user where there are many."""

import numpy as np

from corate.core.compiled import kernel, signed
from corate.core.packing import INDEX, Array

SMALL_SPAN = 1 << 21  # of numbers, for which a table with a place for each is no burden


def distinct(numbers: Array) -> Array:
    """Sorted, as `np.unique` has them, but several times as fast."""
    if numbers.max(initial=0) <= min(SMALL_SPAN, 16 * len(numbers)):
        present = np.zeros(int(numbers.max(initial=0)) + 1, bool)
        present[numbers] = True
        return np.flatnonzero(present).astype(numbers.dtype)
    ordered = np.sort(numbers)
    return ordered[np.r_[True, ordered[1:] != ordered[:-1]]]


def places_in(ids: Array, sought: Array) -> Array:
    """The place of each of `sought` among the ascending `ids`, or -1."""
    first, span = (int(ids[0]), int(ids[-1]) - int(ids[0]) + 1) if len(ids) else (0, 0)
    if span > max(SMALL_SPAN, len(ids)):
        return _searched(np.array(ids), np.array(sought, ids.dtype))
    places = (sought.astype(INDEX, copy=False) - INDEX(first)).clip(max=span).view(np.int32)
    if span == len(ids):
        places[places == span] = -1
        return places
    table = np.full(span + 1, -1, np.int32)
    table[ids - first] = np.arange(len(ids))
    return table.take(places)


@kernel
def _searched(ids: Array, sought: Array) -> Array:
    """The span is cut into about as many equal ranges as there are ids, so a search is short."""
    first, span, shift = signed(ids[0]), signed(ids[-1]) - signed(ids[0]), 0
    while span >> shift >= len(ids):
        shift += 1
    starts = np.zeros((span >> shift) + 2, INDEX)
    for number in ids:
        starts[((signed(number) - first) >> shift) + 1] += 1
    for at in range(1, len(starts)):
        starts[at] += starts[at - 1]
    places = np.full(len(sought), -1, np.int32)
    for at, number in enumerate(sought):
        offset = signed(number) - first
        if 0 <= offset <= span:
            low, high = signed(starts[offset >> shift]), signed(starts[(offset >> shift) + 1])
            while high - low > 1:
                middle = (low + high) >> 1
                low, high = (middle, high) if ids[middle] <= number else (low, middle)
            places[at] = low if ids[low] == number else -1
    return places
