"""Reordering a list so that it avoids items like those above them.

This is maximal marginal relevance (Carbonell and Goldstein, 1998), but that the penalty adds up
over all the items above, so that a third lunch bag costs more than a second. A similarity counts
as a share of the upper item's highest, to the fourth power: only close ones matter, on any scale.
"""

import numpy as np

from corate.core.candidates import Candidates
from corate.core.compiled import kernel, signed
from corate.core.entries import indptr_in
from corate.core.links import Links
from corate.core.lookup import distinct, places_in
from corate.core.packing import Array


def diversified(candidates: Candidates, similar: Links, diversity: float, depth: int) -> Candidates:
    """Up to `depth` of each user's candidates, in a new order and with their old scores.

    `similar` has a row for each item that has similar ones, nearest first.
    """
    if not len(candidates.user):
        return candidates
    users = indptr_in(distinct(candidates.user), candidates.user)
    rows = places_in(similar.ids, candidates.item)
    item_count = int(max(candidates.item.max(), similar.indices.max(initial=0))) + 1
    own = np.ascontiguousarray(candidates.item), rows, np.ascontiguousarray(candidates.score)
    links = similar.indptr, similar.indices, similar.values
    return candidates.take(_reorder(users, own, links, item_count, float(diversity), depth))


@kernel
def _reorder(
    users: Array, candidates: tuple, links: tuple, item_count: int, diversity: float, depth: int
) -> Array:
    """The entries to list, in order. `rows` has each entry's row of the links, or -1."""
    items, rows, scores = candidates
    indptr, others, similarities = links
    order, size = np.empty(len(items), np.int64), 0
    entry_of, worth = np.full(item_count, -1, np.int64), np.empty(len(items))
    for user in range(len(users) - 1):
        first, end = signed(users[user]), signed(users[user + 1])
        lowest = scores[first:end].min()
        span = max(scores[first:end].max() - lowest, 1e-12)
        for entry in range(first, end):
            entry_of[items[entry]] = entry
            worth[entry] = (1 - diversity) * (scores[entry] - lowest) / span
        for _ in range(min(depth, end - first)):
            best = first + np.argmax(worth[first:end])
            order[size], worth[best] = best, -np.inf
            size += 1
            row = rows[best]
            if row < 0:
                continue
            for link in range(indptr[row], indptr[row + 1]):
                other = entry_of[others[link]]
                if other >= first:
                    likeness = similarities[link] / similarities[indptr[row]]
                    worth[other] -= diversity * 0.5 * likeness**4
    return order[:size]
