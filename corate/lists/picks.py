"""Items picked for users, each with where it came from and why."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from corate.core.csr import ranks_within
from corate.core.packing import INDEX, Array, Packed
from corate.core.scores import Scores

SOURCES = ("neighbours", "content", "popular")
NEIGHBOURS, CONTENT, POPULAR = range(3)
KINDS = (None, "item", "similar_users", "attribute", "popular")
UNUSED, OWN_ITEM, SIMILAR_USERS, ATTRIBUTE, POPULARITY = range(5)


@dataclass(frozen=True)
class Picks(Packed):
    """One entry for each pair, by user and then from best to worst."""

    user: Array
    item: Array
    score: Array
    predicted: Array
    support: Array
    source: Array
    # A column for each reason, strongest first. A value numbers an item, a feature or a shelf.
    kinds: Array
    values: Array
    weights: Array

    @staticmethod
    def of(votes: Scores) -> Picks:
        size = len(votes.user)
        if votes.because.shape[1]:
            kinds = np.where(votes.terms > 0, OWN_ITEM, UNUSED).astype(np.uint8)
            reasons = kinds, votes.because, votes.terms
        else:
            kinds = np.full((size, 1), SIMILAR_USERS, np.uint8)
            reasons = kinds, np.zeros((size, 1), INDEX), votes.liked[:, None].astype(float)
        source = np.full(size, NEIGHBOURS, np.uint8)
        return Picks(
            votes.user, votes.item, votes.score, votes.predicted, votes.support, source, *reasons
        )

    @staticmethod
    def merged(parts: Sequence[Picks]) -> Picks:
        """By user and, for one user, in the order of the parts."""
        parts = [part for part in parts if len(part.user)] or [Picks.of(Scores.empty())]
        if len(parts) == 1:
            return parts[0]
        width = max(part.kinds.shape[1] for part in parts)
        columns = zip(*(part._arrays(width) for part in parts), strict=True)
        joined = Picks(*map(np.concatenate, columns))
        return joined.take(np.argsort(joined.user, kind="stable"))

    def take(self, entries: Array | slice) -> Picks:
        return Picks(*(getattr(self, field.name)[entries] for field in fields(self)))

    def of_users(self, first: int, last: int) -> Picks:
        return self.take(slice(*np.searchsorted(self.user, np.array([first, last], INDEX))))

    @property
    def rank(self) -> Array:
        return ranks_within(self.user)

    def _arrays(self, width: int) -> list[Array]:
        arrays = (getattr(self, field.name) for field in fields(self))
        spare = ((0, 0), (0, width - self.kinds.shape[1]))
        return [np.pad(array, spare) if array.ndim == 2 else array for array in arrays]
