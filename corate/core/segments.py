"""A segment's popular items: what is in demand overall, tilted to what the segment takes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corate.core.candidates import POPULAR, Candidates, Kind
from corate.core.csr import CSR, Pattern
from corate.core.entries import indptr_of, leading, pair_keys, split_keys
from corate.core.links import Links
from corate.core.measures import RESOLUTION
from corate.core.packing import INDEX, Array
from corate.core.popular import Popular
from corate.core.ranked import plain
from corate.core.repeats import decay, merge_repeats
from corate.core.reshaping import exact
from corate.core.scale import RatingScale, Scale
from corate.core.visits import Visits

_PRIOR_USERS = 4.0  # every segment is taken to have this many more users of the commonest item


def weighed(
    ratings: CSR, scale: Scale, visits: Visits | None, now: float, half_life_days: float
) -> Links:
    """What each user counts for among each of their items' users: less, the longer ago."""
    weights = np.ones(ratings.size)
    if isinstance(scale, RatingScale):
        weights = scale.preference(ratings.values)
    if visits:
        keys = pair_keys(visits.per_entry(visits.ids), visits.indices)
        _, _, latest = merge_repeats(keys, np.zeros(len(keys)), visits.times, add_up=True)
        weights = weights * decay(latest, now, half_life_days)
    return Links(ratings.ids, ratings.indptr, ratings.indices, exact(weights).astype(np.float32))


@dataclass(frozen=True)
class Counts:
    """The users whom an item has in a segment, by the key of that pair."""

    keys: Array
    users: Array

    @staticmethod
    def of(keys: Array, users: Array) -> Counts:
        keys, pairs = np.unique(keys, return_inverse=True)
        return Counts(keys, np.bincount(pairs, users, len(keys)))

    @staticmethod
    def summed(parts: Sequence[Counts]) -> Counts:
        keys = np.concatenate([np.empty(0, np.int64), *(part.keys for part in parts)])
        return Counts.of(keys, np.concatenate([np.empty(0), *(part.users for part in parts)]))

    def take(self, entries: Array) -> Counts:
        return Counts(self.keys[entries], self.users[entries])


@dataclass(frozen=True)
class Tilt:
    """An item scores its popularity × (the segment's share of its users + a prior)."""

    popular: Popular
    totals: Array  # each item's users, in any segment or none
    depth: int

    def best(self, counts: Counts) -> Counts:
        """Each segment's `depth` best offered items, best first."""
        counts = counts.take(np.isin(split_keys(counts.keys)[1], self.popular.order))
        return counts.take(leading(*split_keys(counts.keys), self._scores(counts), self.depth))

    def lists(self, counts: Counts, segment_count: int) -> Links:
        """Rows of one length, scored as shares of their first. `counts` has at least the best."""
        ids, leaders = np.arange(segment_count, dtype=INDEX), self.popular.order[: self.depth]
        keys = pair_keys(ids[:, None], leaders).ravel()
        found = self.best(Counts.summed([counts, Counts(keys, np.zeros(len(keys)))]))
        scores = self._scores(found).reshape(segment_count, len(leaders))
        shares = (scores / scores[:, :1].clip(min=1 / RESOLUTION)).astype(np.float32)
        indptr = indptr_of(np.full(segment_count, len(leaders)))
        return Links(ids, indptr, split_keys(found.keys)[1], shares.ravel())

    def _scores(self, counts: Counts) -> Array:
        items, prior = split_keys(counts.keys)[1], _PRIOR_USERS / (self.totals.max() + 1)
        return self.popular.shares[items] * (1 + counts.users / (self.totals[items] + 1) / prior)


def offers(lists: Links, segments: Array, seen: Pattern) -> Candidates:
    """The unseen items of each user's segment, or none for -1. Their reason is its number."""
    members, segments = seen.only(segments >= 0), segments[segments >= 0]
    depth = int(lists.lengths.max(initial=0))  # the same for all
    entries = (segments[:, None].astype(np.int64) * depth + np.arange(depth)).ravel()
    users, items = members.ids.repeat(depth), lists.indices[entries]
    scores = lists.values[entries].astype(float).round(6)
    found = replace(
        plain(users, items, scores),
        source=np.full(len(users), POPULAR, np.uint8),
        kinds=np.full((len(users), 1), Kind.POPULAR, np.uint8),
        values=segments.repeat(depth).astype(INDEX)[:, None],
        weights=scores[:, None],
    )
    own = pair_keys(members.per_entry(members.ids), members.indices)
    return found.take(~np.isin(pair_keys(users, items), own))
