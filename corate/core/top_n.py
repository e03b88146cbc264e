"""From a block's candidates to its lists: the category cap, the cut to n, and the fill."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from corate.core.candidates import POPULAR, Candidates, Kind
from corate.core.csr import Pattern
from corate.core.entries import indptr_in
from corate.core.lookup import distinct
from corate.core.packing import INDEX, Array
from corate.core.popular import EVERYTHING, UNCAPPED, Popular
from corate.core.top_n_kernel import choose


@dataclass(frozen=True)
class TopN:
    popular: Popular
    n: int
    cap: int
    fill: bool
    least_score: float  # of filled rows: no row that neighbours or content ranked has a lower one

    def lists(self, seen: Pattern, candidates: Candidates, declared: Pattern) -> Candidates:
        """`seen` and the `declared` groups have a row for each user. No candidate is seen."""
        if not self.cap and self._all_served(seen, candidates):
            return candidates
        kept, _, positions, items, groups = self._choose(seen, candidates, declared, self.fill)
        users, size = seen.ids[positions], len(items)
        filled = Candidates(
            users,
            items,
            np.full(size, self.least_score),
            np.full(size, np.nan),
            np.zeros(size, INDEX),
            np.full(size, POPULAR, np.uint8),
            np.full((size, 1), Kind.POPULAR, np.uint8),
            groups[:, None],
            self.popular.shares[items, None],
        )
        return Candidates.merged([candidates if kept.all() else candidates.take(kept), filled])

    def cut(self, candidates: Candidates) -> Candidates:
        """Lists without fill, whether their owners are users or items."""
        if not len(candidates.user):
            return candidates
        nothing = Pattern.empty(distinct(candidates.user))
        return replace(self, fill=False).lists(nothing, candidates, nothing)

    def short(self, seen: Pattern, candidates: Candidates) -> Array:
        """Which users' candidates leave room in their lists that an unseen item could take."""
        lengths = self._choose(seen, candidates, Pattern.empty(seen.ids), fill=False)[1]
        offered = np.zeros(len(self.popular.shares), np.int64)
        offered[self.popular.order] = 1
        unseen = len(self.popular.order) - seen.row_sums(offered[seen.indices])
        return lengths < np.minimum(unseen, self.n)

    def _all_served(self, seen: Pattern, candidates: Candidates) -> bool:
        lengths = np.diff(indptr_in(seen.ids, candidates.user))
        plain = not candidates.source.any()  # rows from content may repeat the neighbours'
        return plain and lengths.max() <= self.n and (not self.fill or lengths.min() == self.n)

    def _choose(
        self, seen: Pattern, candidates: Candidates, declared: Pattern, fill: bool
    ) -> tuple[Array, ...]:
        popular = self.popular
        last_resort = np.union1d(popular.capped.indices, [UNCAPPED]) if self.cap else [EVERYTHING]
        return choose(
            (indptr_in(seen.ids, candidates.user), np.ascontiguousarray(candidates.item)),
            (seen.indptr, seen.indices),
            (declared.indptr, declared.indices),
            (popular.capped.indptr, popular.capped.indices),
            (popular.places.indptr, popular.places.indices),
            popular.order,
            np.array(last_resort, INDEX),
            min(self.n, len(popular.order)),
            self.cap or self.n,
            fill,
        )
