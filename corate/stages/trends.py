"""Each item's popularity, now and overall. Guests count towards the trends."""

from __future__ import annotations

import numpy as np

from corate.core.events import Events
from corate.core.reshaping import exact
from corate.core.trends import ItemFeatures, Trends
from corate.core.visits import Visits
from corate.data.matrix import Matrix, UserBlock
from corate.engine import Blocks


def item_features(matrix: Matrix, visits: Blocks[Visits] | None) -> ItemFeatures:
    """Without `visits`, there are no features that count days."""
    count, scale, now = len(matrix.items), matrix.scale, matrix.source.timeline.now
    has_ratings = matrix.has_ratings

    def preferences(block: UserBlock) -> np.ndarray:
        rows = block.ratings
        return np.bincount(rows.indices, exact(scale.preference(rows.levels))[rows.codes], count)

    def of_users(own: Visits) -> Trends:
        return Trends.of(own, now, count)

    def of_guests(events: Events) -> Trends:
        rows = events.learned()
        rows = rows if has_ratings else rows.take(rows.values > 0)
        return Trends.of_guests(
            rows.items, rows.filled("times"), scale.preference(rows.values), now, count
        )

    trends = None
    if visits is not None:
        guests = matrix.source.guests
        parts = [visits.map(of_users), *([guests.map(of_guests)] if guests else [])]
        trends = matrix.engine.union(parts).reduce(Trends.__add__)
    sums = matrix.blocks.map(preferences).reduce(np.add)
    return ItemFeatures.of(matrix.items.counts, sums, trends, now)
