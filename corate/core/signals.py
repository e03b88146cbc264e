"""The personal signals of a user and an item, and what each is computed from."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from corate.core.candidates import Candidates
from corate.core.csr import CSR, Pattern
from corate.core.entries import indptr_in, pair_keys
from corate.core.links import Link, Links
from corate.core.packing import Array
from corate.core.timeline import DAY
from corate.core.visits import Visits

LANES = 8  # signals that are summed as one vector


class Signal(IntEnum):
    """The first `LANES` are sums over links, and the others are given for some items outright."""

    ITEM, SIMILAR, RECENT, NEXT, NEXT_LATEST, TWO_HOP, SIMILAR_LATEST = range(7)
    RECENT_AND_HOT = 7  # only finds candidates
    USER, CONTENT, AGAIN, AGAIN_LATELY, AGAIN_LATEST, REPEAT_RATE = range(LANES, LANES + 6)


LINK_OF = {
    Signal.ITEM: Link.WEIGHT,
    Signal.SIMILAR: Link.SIMILARITY,
    Signal.RECENT: Link.WEIGHT,
    Signal.NEXT: Link.FOLLOWS,
    Signal.NEXT_LATEST: Link.FOLLOWS,
    Signal.TWO_HOP: Link.WEIGHT,
    Signal.SIMILAR_LATEST: Link.SIMILARITY,
}
_AGAIN_HALF_LIFE = 60 * DAY


class LaneRows(NamedTuple):
    """Each user's items, with a row of `LANES` values for each."""

    indptr: Array
    items: Array
    values: Array


@dataclass(frozen=True)
class Evidence:
    """All that the ranker knows of some users. Each pattern has a row for each of them."""

    preferences: CSR
    seen: Pattern
    by_user: Candidates  # the best items by user neighbours, and those by content
    by_content: Candidates
    visits: Visits | None = None
    seeds: Links | None = None  # the best items by item neighbours, to go a second hop from
    asked: Pattern | None = None  # further items, whose scores are wanted or which are hits

    @property
    def ids(self) -> Array:
        return self.seen.ids

    def between(self, first: int, last: int) -> Evidence:
        ids = self.ids[first:last]
        users = (int(ids[0]), int(ids[-1]) + 1) if len(ids) else (0, 0)

        def part(whole: Pattern | Candidates | None) -> Any:
            if isinstance(whole, Candidates):
                return whole.of_users(*users)
            return whole and whole.between(first, last)

        return replace(self, **{f.name: part(getattr(self, f.name)) for f in fields(self)})

    def link_rows(self, offsets: Array) -> Array:
        """The rows of `Links` that these users need, of the kinds that start at `offsets`."""
        items = np.concatenate([each.indices for each in (self.preferences, self.seeds) if each])
        return (offsets[:, None] + items).ravel()

    def user_features(self, now: float | None) -> Array:
        """A row for each user: the history's length; given visits, how much of it is repeats;
        and given `now`, the days since its end."""
        pairs = self.preferences.lengths
        columns = [np.log(0.1 + pairs)]
        if self.visits:
            columns.append(np.log((1 + self.visits.lengths) / (1 + pairs)))
        if now is not None and self.visits:
            latest = np.r_[now, self.visits.times][self.visits.indptr[1:]]
            columns.append(np.log(0.1 + ((now - latest) / DAY).clip(0, 10_000)))
        return np.column_stack(columns)

    def expanded(self, now: float | None, repeats: Array) -> tuple[LaneRows, LaneRows, LaneRows]:
        """The factors by which the user's own items, and then the seeds, are expanded along their
        links; and the signals of the own items themselves, given each item's `repeats`."""
        own, p = self.preferences, self.preferences.values
        factors, again = np.zeros((2, own.size, LANES), np.float32)
        factors[:, Signal.ITEM] = factors[:, Signal.SIMILAR] = again[:, Signal.AGAIN - LANES] = p
        again[:, Signal.REPEAT_RATE - LANES] = repeats[own.indices] * (p > 0)
        if visits := self.visits:
            keys = pair_keys(own.per_entry(own.ids), own.indices)
            pairs = np.searchsorted(keys, pair_keys(visits.per_entry(visits.ids), visits.indices))

            def summed(decay: Array | float) -> Array:
                return np.bincount(pairs, visits.preferences * decay, own.size)

            back = np.full(own.size, 1 << 30, visits.back.dtype)
            np.minimum.at(back, pairs, visits.back)
            recent, latest = (p * rate ** back.clip(max=60) for rate in (0.8, 0.3))
            factors[:, Signal.RECENT] = factors[:, Signal.NEXT] = recent
            factors[:, Signal.NEXT_LATEST] = factors[:, Signal.SIMILAR_LATEST] = latest
            again[:, Signal.AGAIN - LANES] = summed(1.0)
            again[:, Signal.AGAIN_LATEST - LANES] = latest
            if now is not None:
                halvings = ((now - visits.times) / _AGAIN_HALF_LIFE).clip(0, 60)
                again[:, Signal.AGAIN_LATELY - LANES] = summed(0.5**halvings)
        factors[factors < 1e-12] = 0  # or products would be denormal, and slow
        seeds = self.seeds or Links(own.ids, np.zeros_like(own.indptr), own.indices[:0], p[:0])
        return (
            LaneRows(own.indptr, own.indices, factors),
            LaneRows(seeds.indptr, seeds.indices, _in_lane(Signal.TWO_HOP, seeds.values)),
            LaneRows(own.indptr, own.indices, again),
        )

    def given(self) -> tuple[LaneRows, ...]:
        return tuple(
            LaneRows(indptr_in(self.ids, found.user), found.item, _in_lane(signal, found.score))
            for signal, found in ((Signal.USER, self.by_user), (Signal.CONTENT, self.by_content))
        )


def _in_lane(signal: Signal, values: Array) -> Array:
    lanes = np.zeros((len(values), LANES), np.float32)
    lanes[:, signal % LANES] = values
    return lanes
