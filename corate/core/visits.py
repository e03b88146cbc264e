"""Each user's rows in the order of time. A visit is those that share a basket or else a time."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from corate.core.csr import Pattern
from corate.core.entries import indptr_in, pair_keys, split_keys
from corate.core.events import SALE, Events
from corate.core.packing import Array
from corate.core.repeats import merge_repeats
from corate.core.scale import RatingScale, Scale


@dataclass(frozen=True)
class Visits(Pattern):
    """An entry for each item of each visit: by user, from the earliest visit on, and by item."""

    back: Array  # how many of the user's visits came later
    times: Array  # when the visit began; -inf where unknown
    preferences: Array
    sales: Array  # whether the item was bought, and not just looked at

    @staticmethod
    def of(ids: Array, events: Events, scale: Scale) -> Visits:
        """`events` are the rows to learn from, of the users `ids`, net of refunds."""
        users, items, values, times = (
            events.users,
            events.items,
            events.values,
            events.filled("times"),
        )
        sales = events.flagged(SALE)
        if rated := isinstance(scale, RatingScale):  # a rating that was corrected is no visit
            keys, values, times = merge_repeats(events.keys, values, times, add_up=False)
            (users, items), sales = split_keys(keys), sales[: len(keys)]
        visits, owners, starts = visits_of(users, times, events.baskets[: 0 if rated else None])
        keys, entries = np.unique(pair_keys(visits, items), return_inverse=True)
        visits, items = split_keys(keys)
        ends = indptr_in(np.arange(len(ids)), owners)
        return Visits(
            ids,
            indptr_in(np.arange(len(ids)), owners[visits]),
            items,
            ends[1:][owners[visits]] - 1 - visits,
            starts[visits],
            scale.preference(np.bincount(entries, values)).astype(np.float32),
            np.bincount(entries, sales) > 0,
        )

    @property
    def steps(self) -> Array:
        """Rises by 1 from a visit to the user's next, and by far more from user to user."""
        return (self.per_entry(np.arange(len(self.ids))) << 32) - self.back

    @property
    def sizes(self) -> Array:
        """For each entry, the number of items in its visit."""
        steps = self.steps
        visits = np.cumsum(np.diff(steps, prepend=steps[:1]) > 0)
        return np.bincount(visits)[visits]


def visits_of(users: Array, times: Array, baskets: Array) -> tuple[Array, Array, Array]:
    """Each row's visit, numbered by user and time; then each visit's user, and its first time."""
    moments, order = np.unique(times, return_inverse=True)
    if len(baskets):
        basket = np.unique(baskets, return_inverse=True)[1]
        own = np.unique(pair_keys(users, basket), return_inverse=True)[1]
        first = np.full(len(own), len(moments))
        np.minimum.at(first, own, order)
        keys = pair_keys(np.where(baskets > 0, first[own], order), basket)
        keys, order = np.unique(keys, return_inverse=True)
        moments = moments[keys >> 32]
    keys, visits = np.unique(pair_keys(users, order), return_inverse=True)
    owners, order = split_keys(keys)
    return visits, owners, moments[order]
