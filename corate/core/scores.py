"""What neighbours have to say about (user, item) pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from corate.core.entries import find_keys, pair_keys
from corate.core.packing import INDEX, Array, Packed, rows_of

REASONS = 3  # own items named for each pair


@dataclass(frozen=True)
class Scores(Packed):
    """One entry for each pair, by user and then from best to worst."""

    user: Array
    item: Array
    score: Array
    predicted: Array  # meaningless where the input has no ratings
    support: Array
    liked: Array  # how many of the similar users liked the item; 0 under item neighbours
    # Under item neighbours, REASONS columns: the user's own items with the largest terms of the
    # score, and those terms, of which 0 marks an unused place. Under user neighbours, no columns.
    because: Array
    terms: Array

    @staticmethod
    def empty() -> "Scores":
        return Scores.plain(np.empty(0, INDEX), np.empty(0, INDEX), np.empty(0))

    @staticmethod
    def plain(users: Array, items: Array, scores: Array) -> "Scores":
        """Without predicted ratings, support or reasons."""
        size = len(users)
        zeros, reasons = np.zeros(size, INDEX), (np.empty((size, 0), INDEX), np.empty((size, 0)))
        return Scores(users, items, scores, np.full(size, np.nan), zeros, zeros, *reasons)

    @staticmethod
    def joined(parts: Sequence["Scores"]) -> "Scores":
        names = [field.name for field in fields(Scores)]
        return Scores(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def find(self, users: Array, items: Array) -> tuple[Array, Array]:
        """Which of the pairs are here, and where those are. Entries have to be in order of item."""
        found, places = find_keys(pair_keys(self.user, self.item), pair_keys(users, items))
        return found, places[found]

    def supported(self) -> "Scores":
        return self if self.support.all() else self.take(self.support > 0)

    def take(self, entries: Array) -> "Scores":
        return Scores(*rows_of(self, entries))
