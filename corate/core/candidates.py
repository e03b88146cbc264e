"""Items found for users, each with where it came from and why."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np

from corate.core.entries import ranks_within
from corate.core.packing import INDEX, Array, Packed, rows_of
from corate.core.scores import Scores

SOURCES = ("neighbours", "content", "popular")
NEIGHBOURS, CONTENT, POPULAR = range(3)


class Kind(IntEnum):
    """Of a reason."""

    ITEM, SIMILAR_USERS, ATTRIBUTE, POPULAR, FOLLOWS, TRENDING, AGAIN = range(1, 8)


UNUSED = 0
KINDS = (None, *(kind.name.lower() for kind in Kind))
ITEM_KINDS = Kind.ITEM, Kind.FOLLOWS  # whose value is one of the user's own items


@dataclass(frozen=True)
class Candidates(Packed):
    """One entry for each pair, by user and then from best to worst."""

    user: Array
    item: Array
    score: Array
    predicted: Array  # NaN stands for the baseline
    support: Array
    source: Array
    # A column for each reason, strongest first. A value numbers an item, a feature or a group.
    kinds: Array
    values: Array
    weights: Array

    @staticmethod
    def of(scores: Scores) -> Candidates:
        size = len(scores.user)
        if scores.because.shape[1]:
            kinds = np.where(scores.terms > 0, Kind.ITEM, UNUSED).astype(np.uint8)
            reasons = kinds, scores.because, scores.terms
        else:
            kinds = np.full((size, 1), Kind.SIMILAR_USERS, np.uint8)
            reasons = kinds, np.zeros((size, 1), INDEX), scores.liked[:, None].astype(float)
        source = np.full(size, NEIGHBOURS, np.uint8)
        return Candidates(
            scores.user,
            scores.item,
            scores.score,
            scores.predicted,
            scores.support,
            source,
            *reasons,
        )

    @staticmethod
    def merged(parts: Sequence[Candidates]) -> Candidates:
        """By user and, for one user, in the order of the parts."""
        parts = [part for part in parts if len(part.user)] or [Candidates.of(Scores.empty())]
        if len(parts) == 1:
            return parts[0]
        joined = Candidates.joined(parts)
        return joined.take(np.argsort(joined.user, kind="stable"))

    @staticmethod
    def joined(parts: Sequence[Candidates]) -> Candidates:
        """One after another."""
        width = max(part.kinds.shape[1] for part in parts)
        columns = zip(*(part._arrays(width) for part in parts), strict=True)
        return Candidates(*map(np.concatenate, columns))

    @staticmethod
    def blank(size: int, width: int) -> Candidates:
        """Entries without a score, a predicted rating or reasons."""
        index, shape = np.zeros(size, INDEX), (size, width)
        figures = np.zeros(size), np.full(size, np.nan), index, np.zeros(size, np.uint8)
        reasons = (np.zeros(shape, kind) for kind in (np.uint8, INDEX, float))
        return Candidates(index, index, *figures, *reasons)

    def take(self, entries: Array | slice) -> Candidates:
        return Candidates(*rows_of(self, entries))

    def of_users(self, first: int, last: int) -> Candidates:
        return self.take(slice(*np.searchsorted(self.user, np.array([first, last], INDEX))))

    @property
    def rank(self) -> Array:
        return ranks_within(self.user)

    def _arrays(self, width: int) -> list[Array]:
        arrays = (getattr(self, field.name) for field in fields(self))
        spare = ((0, 0), (0, width - self.kinds.shape[1]))
        return [
            np.pad(array, spare) if array.ndim == 2 and spare[1][1] else array for array in arrays
        ]
