"""The best users for an item, among all users or some."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from corate.core.again import freshness
from corate.core.csr import Pattern
from corate.core.entries import indptr_of, leading
from corate.core.lookup import places_in
from corate.core.packing import Array
from corate.core.visits import Visits


@dataclass(frozen=True)
class Audiences:
    """By item and from best to worst, with ties to the lower user."""

    items: Array
    users: Array
    scores: Array
    user_ids: pa.Array

    def merged(self, other: Audiences, size: int) -> Audiences:
        items, users = np.r_[self.items, other.items], np.r_[self.users, other.users]
        scores, ids = np.r_[self.scores, other.scores], [self.user_ids, other.user_ids]
        rows = leading(items, users, scores, size)
        return Audiences(items[rows], users[rows], scores[rows], pa.concat_arrays(ids).take(rows))


def open_pairs(ratings: Pattern, seen: Pattern, items: Array) -> Pattern:
    """For each user who has a history: those of the sorted `items` that they may be offered."""
    free = np.zeros((len(seen.ids), len(items) + 1), bool)  # the last column is any other item
    free[ratings.lengths > 0] = True
    free[seen.per_entry(np.arange(len(seen.ids))), places_in(items, seen.indices)] = False
    free = free[:, :-1]
    return Pattern(seen.ids, indptr_of(free.sum(axis=1)), np.broadcast_to(items, free.shape)[free])


def activity(ratings: Pattern, visits: Visits | None, now: float) -> Array:
    """The root of how many items each user has taken, of which older ones count for less."""
    return np.sqrt(visits.row_sums(freshness(visits.times, now)) if visits else ratings.lengths)
