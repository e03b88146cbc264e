"""What follows an item: the top k of each row of N = Vᵀ·A·V, over the product of the norms.

V is visits × items, with preference / √(size of the visit). A links a visit to the same user's
visits up to `REACH` away. A·V would be several times the size of the log, so it is never formed:
each occurrence of an item is expanded to the entries around it.
"""

import numpy as np

from corate.core.compiled import kernel, signed
from corate.core.heaps import drain, floor_of, offer
from corate.core.links import Links
from corate.core.measures import RESOLUTION
from corate.core.packing import INDEX, Array
from corate.core.reshaping import exact, invert
from corate.core.visits import Visits

REACH = 5
LARGEST_VISIT = 2000  # a larger one is an import or a crawler, and costs its square
_K, _SHRINKAGE = 100, 5.0
_LATER = 0.6 ** np.arange(REACH)
_BY_GAP = np.r_[_LATER[::-1] / 2, 1.0, _LATER]
_BOUND = _BY_GAP.sum()  # of any value of N, whereas heaps hold values up to 1


def visit_values(visits: Visits) -> Visits:
    """V, in place of the preferences, and without the entries that are 0."""
    sizes = visits.sizes
    values = (visits.preferences / np.sqrt(sizes)).astype(np.float32)
    nothing = np.empty(0)
    scaled = Visits(
        visits.ids, visits.indptr, visits.indices, visits.back, nothing, values, nothing
    )
    return scaled.where((values > 0) & (sizes <= LARGEST_VISIT))


def item_totals(values: Visits, item_count: int) -> Array:
    """For each item: its squared norm in V, and the entries around all its occurrences."""
    first, end = _windows(values.steps)
    terms = exact(values.preferences.astype(float) ** 2), end - first
    return np.array([np.bincount(values.indices, each, item_count) for each in terms])


def around(values: Visits, items: range) -> Visits:
    """Only the entries within reach of one of the items."""
    first, end = _windows(values.steps)
    own = (values.indices >= items.start) & (values.indices < items.stop)
    size = values.size + 1
    inside = np.cumsum(np.bincount(first[own], None, size) - np.bincount(end[own], None, size))
    kept = values.where(inside[:-1] > 0)
    return kept.only(kept.lengths > 0)


def followers(values: Visits, items: range, norms: Array) -> Links:
    """For each of the items, those that follow it most. `values` holds all that is around them."""
    own = np.flatnonzero((values.indices >= items.start) & (values.indices < items.stop))
    one_row, columns = np.array([0, len(own)], INDEX), values.indices[own] - INDEX(items.start)
    indptr, _, entries = invert(one_row, columns, one_row, own.astype(INDEX), len(items))
    heaps = np.zeros((len(items), min(_K, len(norms)), 2), np.int64)
    log = values.steps, values.indices, values.preferences
    _follow(indptr, entries, log, items.start, norms, _BY_GAP, heaps)
    indptr, others, ticks, _ = drain(heaps)
    strengths = (ticks * (_BOUND / RESOLUTION)).astype(np.float32)
    return Links(np.arange(items.start, items.stop, dtype=INDEX), indptr, others, strengths)


@kernel
def _windows(steps: Array) -> tuple[Array, Array]:
    """For each entry, the first within reach of it, and the first after those."""
    firsts, ends = np.empty_like(steps), np.empty_like(steps)
    first = end = 0
    for at, step in enumerate(steps):
        while steps[first] < step - REACH:
            first += 1
        while end < len(steps) and steps[end] <= step + REACH:
            end += 1
        firsts[at], ends[at] = first, end
    return firsts, ends


@kernel
def _follow(
    indptr: Array, entries: Array, log: tuple, first: int, norms: Array, by_gap: Array, heaps: Array
) -> None:
    """Item `first + q` occurs at `entries[indptr[q]:indptr[q + 1]]` of the log. It has heap q."""
    steps, items, values = log
    sums, touched = np.zeros(len(norms)), np.empty(len(norms) + 1, INDEX)
    for query in range(len(heaps)):
        met = 0
        for entry in entries[indptr[query] : indptr[query + 1]]:
            at, step, value = signed(entry), steps[entry], float(values[entry])
            while at and step - steps[at - 1] <= REACH:
                at -= 1
            while at < len(steps) and steps[at] - step <= REACH:
                touched[met] = items[at]
                met += sums[items[at]] == 0
                sums[items[at]] += value * by_gap[steps[at] - step + REACH] * values[at]
                at += 1
        for other in touched[:met]:
            strength = sums[other] / (norms[first + query] * norms[other] + _SHRINKAGE) / _BOUND
            if strength > floor_of(heaps, query) and other != first + query:
                offer(heaps, query, other, strength, 0)
            sums[other] = 0.0
