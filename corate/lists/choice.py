"""From a block's candidates to its lists: the category cap, the cut to n, and the fill."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from corate.core.csr import Pattern, indptr_in
from corate.core.formulas import Baseline
from corate.core.packing import INDEX, Array
from corate.lists.picks import POPULAR, POPULARITY, Picks
from corate.lists.shelves import EVERYTHING, UNCAPPED, Shelves


@dataclass(frozen=True)
class Chooser:
    shelves: Shelves
    n: int
    cap: int
    fill: bool
    baseline: Baseline
    scale: tuple[float, float]
    least_score: float  # of filled rows: no row that neighbours or content ranked has a lower one

    def lists(self, seen: Pattern, candidates: Picks) -> Picks:
        """`seen` has a row for each of a range of users. No candidate is a seen item."""
        if not self.cap and self._all_served(seen, candidates):
            return candidates
        kept, _, positions, items, shelves = self._choose(seen, candidates, self.fill)
        users, size = seen.ids[positions], len(items)
        filled = Picks(
            users,
            items,
            np.full(size, self.least_score),
            self.expected(users, items),
            np.zeros(size, INDEX),
            np.full(size, POPULAR, np.uint8),
            np.full((size, 1), POPULARITY, np.uint8),
            shelves[:, None],
            self.shelves.popularity[items, None],
        )
        return Picks.merged([candidates if kept.all() else candidates.take(kept), filled])

    def short(self, seen: Pattern, candidates: Picks) -> Array:
        """Which users' candidates leave room in their lists that an unseen item could take."""
        lengths = self._choose(seen, candidates, fill=False)[1]
        offered = np.zeros(len(self.shelves.popularity), np.int64)
        offered[self.shelves.order] = 1
        unseen = len(self.shelves.order) - seen.row_sums(offered[seen.columns])
        return lengths < np.minimum(unseen, self.n)

    def expected(self, users: Array, items: Array) -> Array:
        return self.baseline.of(users, items).clip(*self.scale)

    def _all_served(self, seen: Pattern, candidates: Picks) -> bool:
        lengths = np.diff(indptr_in(seen.ids, candidates.user))
        plain = not candidates.source.any()  # rows from content may repeat the neighbours'
        return plain and lengths.max() <= self.n and (not self.fill or lengths.min() == self.n)

    def _choose(self, seen: Pattern, candidates: Picks, fill: bool) -> tuple[Array, ...]:
        from corate.lists.choice_kernel import choose

        shelves, declared = self.shelves, self.shelves.declared.like(seen)
        last_resort = np.union1d(shelves.capped.columns, [UNCAPPED]) if self.cap else [EVERYTHING]
        return choose(
            (indptr_in(seen.ids, candidates.user), np.ascontiguousarray(candidates.item)),
            (seen.indptr, seen.columns),
            (declared.indptr, declared.columns),
            (shelves.capped.indptr, shelves.capped.columns),
            (shelves.places.indptr, shelves.places.columns),
            shelves.order,
            np.array(last_resort, INDEX),
            min(self.n, len(shelves.order)),
            self.cap or self.n,
            fill,
        )
