"""The offered items in order of popularity: all together, and by category."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from corate.core.csr import Pattern
from corate.core.measures import RESOLUTION
from corate.core.packing import INDEX, Array

# Two groups come before the categories: all items, and those that the cap does not count.
EVERYTHING, UNCAPPED, FIRST_CATEGORY = range(3)


@dataclass(frozen=True)
class Popular:
    order: Array  # the offered items, most popular first
    shares: Array  # each item's popularity, as a share of the highest
    places: Pattern  # each group's places in `order`
    capped: Pattern  # each item's groups that the cap counts

    @staticmethod
    def of(
        popularity: Array, offered: Array, categories: Pattern, count: int, capped: range
    ) -> Popular:
        """`categories` has each item's groups, of `count` in all. The cap counts the `capped`."""
        shares = np.round(popularity / (popularity.max() or 1.0) * RESOLUTION) / RESOLUTION
        order = np.argsort(-shares, kind="stable").astype(INDEX)
        order = order[offered[order]]
        place_of = np.zeros(len(offered), INDEX)
        place_of[order] = np.arange(len(order))

        groups = categories.indices
        counted = categories.where((groups >= capped.start) & (groups < capped.stop))
        loose = np.flatnonzero(counted.lengths == 0) if capped else np.empty(0, int)
        items = np.r_[order, loose, categories.per_entry(categories.ids)].astype(INDEX)
        groups = np.r_[np.full(len(order), EVERYTHING), np.full(len(loose), UNCAPPED), groups]
        kept = offered[items]
        places = Pattern.from_pairs(
            np.arange(count, dtype=INDEX), groups[kept], place_of[items[kept]]
        )
        return Popular(order, shares, places, counted)
