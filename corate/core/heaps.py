"""The best candidates so far, of each query.

Each query keeps a min-heap of (key, result) pairs. A key is the similarity in ticks above the
inverted candidate id, so that one comparison ranks and breaks ties, and 0 is an empty place.
A result is the exact similarity in ticks above the overlap.
"""

import numpy as np

from corate.core.compiled import inlined, kernel, unsigned
from corate.core.measures import RESOLUTION, steps_of
from corate.core.packing import INDEX, Array

LOW_BITS = 0xFFFFFFFF
_PERFECT = int(RESOLUTION) << 32
_ONE = unsigned(1)


@inlined
def to_ticks(similarity: float) -> int:
    return int(steps_of(min(similarity, 1.0), RESOLUTION)) if similarity > 0 else 0


@inlined
def floor_of(heaps: Array, query: int) -> float:
    """A similarity at or below this cannot enter the heap."""
    return max((heaps[query, 0, 0] >> 32) - 1, 0) * (1 / RESOLUTION)


@inlined
def is_open(heaps: Array, query: int, first_id: int) -> bool:
    """False once a heap is full of perfect matches that win the tie against later ids."""
    return heaps[query, 0, 0] < _PERFECT + LOW_BITS - first_id


@inlined
def _replace_least(heaps: Array, query: int, key: int, result: int, depth: int) -> None:
    place, child, last = unsigned(0), unsigned(1), unsigned(max(depth - 1, 0))
    while child <= last:
        child += unsigned(heaps[query, min(child + _ONE, last), 0] < heaps[query, child, 0])
        if heaps[query, child, 0] >= key:
            break
        heaps[query, place, 0] = heaps[query, child, 0]
        heaps[query, place, 1] = heaps[query, child, 1]
        place, child = child, child + child + _ONE
    heaps[query, place, 0], heaps[query, place, 1] = key, result


@kernel
def any_open(heaps: Array, first_id: int) -> bool:
    return heaps[:, 0, 0].min() < _PERFECT + LOW_BITS - first_id if len(heaps) else False


@inlined
def offer(heaps: Array, query: int, candidate: int, similarity: float, overlap: int) -> None:
    ticks = to_ticks(similarity) << 32
    key = ticks + LOW_BITS - candidate
    if ticks and key > heaps[query, 0, 0]:
        _replace_least(heaps, query, key, ticks + overlap, heaps.shape[1])


@kernel
def by_exact_results(heaps: Array, k: int) -> Array:
    """Heaps of the k best, where results have been corrected since their keys were made."""
    best = np.zeros((len(heaps), k, 2), np.int64)
    for query in range(len(heaps)):
        for place in range(heaps.shape[1]):
            result = heaps[query, place, 1]
            key = result & ~LOW_BITS | heaps[query, place, 0] & LOW_BITS
            if result > LOW_BITS and key > best[query, 0, 0]:
                _replace_least(best, query, key, result, k)
    return best


@kernel
def drain(heaps: Array) -> tuple[Array, Array, Array, Array]:
    """Empty the heaps into rows, best first: indptr, candidates, ticks and overlaps."""
    count, depth, _ = heaps.shape
    indptr = np.zeros(count + 1, INDEX)
    candidates, ticks = np.empty(count * depth, INDEX), np.empty(count * depth, INDEX)
    overlaps = np.empty(count * depth, INDEX)
    for query in range(count):
        indptr[query + 1] = indptr[query]
        for last in range(depth - 1, -1, -1):
            key, result, at = heaps[query, 0, 0], heaps[query, 0, 1], indptr[query] + last
            if key:
                candidates[at], ticks[at], overlaps[at] = ~key, key >> 32, result
                indptr[query + 1] += 1
            _replace_least(heaps, query, heaps[query, last, 0], heaps[query, last, 1], last)
    size = indptr[count]
    return indptr, candidates[:size], ticks[:size], overlaps[:size]
