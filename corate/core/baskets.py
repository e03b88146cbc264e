"""What is bought with an item: how much likelier another is in its baskets than in any basket.

score = (P(other | item) - P(other)) × (1 - 1 / baskets with both) × √(the other's trend)

The difference takes out best sellers, and the second factor what was seen only once or twice.
A basket counts for less the larger and the older it is.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from corate.core.candidates import Candidates
from corate.core.compiled import kernel
from corate.core.csr import Pattern
from corate.core.events import Events
from corate.core.follows import LARGEST_VISIT
from corate.core.heaps import drain, floor_of, offer
from corate.core.measures import RESOLUTION
from corate.core.packing import INDEX, Array
from corate.core.ranked import plain
from corate.core.repeats import decay
from corate.core.reshaping import exact, invert

_HALF_LIFE, _TREND_HALF_LIFE = 90.0, 14.0  # days
_LASTING = 0.05  # what a basket still counts for, however old
_BOUND = 2.0  # of the trend's factor, and so of a score, whereas heaps hold values up to 1


@dataclass(frozen=True)
class Totals:
    """The weights of each item's baskets, and last that of all baskets. It adds up exactly."""

    weights: Array
    lately: Array  # with the trend's half-life
    work: Array  # the entries of each item's baskets

    def __add__(self, other: Totals) -> Totals:
        return Totals(
            self.weights + other.weights, self.lately + other.lately, self.work + other.work
        )

    @property
    def trends(self) -> Array:
        """The root of each item's share of the latest baskets, over its share of all."""
        scale = self.weights[-1] / self.lately[-1] if self.lately[-1] else 0.0
        trends = (self.lately * scale + 1) / (self.weights + 1)
        return np.sqrt(trends[:-1]).clip(max=_BOUND)


@dataclass(frozen=True)
class Baskets(Pattern):
    """A row of items for each basket of two or more. The ids mean nothing."""

    weights: Array  # the basket's, for each entry

    @staticmethod
    def of(rows: Events, now: float, item_count: int) -> tuple[Baskets, Totals]:
        """`rows` are purchases, with all those of their baskets."""
        rows = rows.take(rows.filled("baskets") > 0)
        coded = pa.array(rows.baskets).dictionary_encode()
        numbers, ids = coded.indices.to_numpy(), np.arange(len(coded.dictionary), dtype=INDEX)
        items, times = Pattern.from_pairs(ids, numbers, rows.items), np.full(len(ids), -np.inf)
        np.maximum.at(times, numbers, rows.filled("times"))
        sizes = items.lengths
        shares = (sizes <= LARGEST_VISIT) / np.sqrt(sizes)
        weights = exact(shares * (decay(times, now, _HALF_LIFE) + _LASTING))
        lately = exact(shares * decay(times, now, _TREND_HALF_LIFE))
        paired = (sizes > 1) & (weights > 0)

        def by_item(terms: Array) -> Array:
            sums = np.bincount(items.indices, items.per_entry(terms), item_count)
            return np.append(sums, terms.sum())

        own = Baskets(ids, items.indptr, items.indices, items.per_entry(weights.astype(np.float32)))
        totals = Totals(by_item(weights), by_item(lately), by_item(sizes * paired)[:-1])
        return own.only(paired), totals

    def holding(self, items: range) -> Baskets:
        """Those with any of the items."""
        own = (self.indices >= items.start) & (self.indices < items.stop)
        return self.only(self.where(own).lengths > 0)


def companions(
    baskets: Baskets, items: range, totals: Totals, offered: Array, depth: int
) -> Candidates:
    """Each of the items' best, with the baskets that have both as their support."""
    own = baskets.where((baskets.indices >= items.start) & (baskets.indices < items.stop))
    columns, numbers = own.indices - INDEX(items.start), np.arange(len(own.ids), dtype=INDEX)
    by_item = invert(own.indptr, columns, numbers, own.weights, len(items))
    heaps = np.zeros((len(items), min(depth, len(offered)), 2), np.int64)
    factors, by_basket = totals.trends * offered / _BOUND, (baskets.indptr, baskets.indices)
    _count(by_item, by_basket, items.start, totals.weights, factors, heaps)
    indptr, others, ticks, counts = drain(heaps)
    owners = np.arange(items.start, items.stop).repeat(np.diff(indptr))
    return plain(owners, others, ticks * (_BOUND / RESOLUTION), counts)


@kernel
def _count(
    by_item: tuple, by_basket: tuple, first: int, totals: Array, factors: Array, heaps: Array
) -> None:
    """Item `first + q` has row q of `by_item`, with its baskets' weights, and fills heap q."""
    item_indptr, baskets, weights = by_item
    indptr, items = by_basket
    sums, touched = np.zeros((len(factors), 2)), np.empty(len(factors) + 1, INDEX)
    for query in range(len(heaps)):
        met = 0
        for entry in range(item_indptr[query], item_indptr[query + 1]):
            for other in items[indptr[baskets[entry]] : indptr[baskets[entry] + 1]]:
                touched[met] = other
                met += sums[other, 0] == 0
                sums[other, 0] += 1
                sums[other, 1] += weights[entry]
        for other in touched[:met]:
            count = sums[other, 0]
            if count > 1 and other != first + query:
                gain = sums[other, 1] / totals[first + query] - totals[other] / totals[-1]
                score = gain * (1 - 1 / count) * factors[other]
                if score > floor_of(heaps, query):
                    offer(heaps, query, other, score, int(count))
            sums[other] = 0.0
