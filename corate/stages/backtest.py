"""The past that the ranker learns on, and what users did after it.

The past is the log without the held-out rows, pivoted anew. So nothing of those rows reaches the
scale, the neighbours, the trends or the decay.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from corate.core.csr import Pattern
from corate.core.events import Events, net_of_refunds
from corate.core.packing import Array
from corate.core.reshaping import exact
from corate.core.scale import RatingScale
from corate.core.text_ids import hash_ids, mixed
from corate.core.visits import Visits, visits_of
from corate.data.matrix import EventBlock, Matrix, UserBlock
from corate.engine import Blocks, Cache
from corate.settings import Settings
from corate.stages.blocks import block_size, merged_into, neighbour_room
from corate.stages.partition import Summary
from corate.stages.pivot import pivot

Split = Literal["time", "last", "random"]
MOST_USERS = 5000
_SHARE = 0.1
_HIT = 0.64  # the least preference of a rating that is a hit: 4 of 5, or 8 of 10
_SPLIT_USERS = 4 * MOST_USERS  # about as many lose their last visit; the others keep it
_BEST_DCG = np.cumsum(1 / np.log2(np.arange(2, 12)))  # with 1 to 10 hits


@dataclass(frozen=True)
class Wanted:
    """The hits of some users. Each weighs what it would add to its user's nDCG in first place."""

    users: int
    gains: Array  # for each item

    @staticmethod
    def of(hits: Pattern, whose: Array, item_count: int) -> Wanted:
        gains = exact(whose / _BEST_DCG[hits.lengths.clip(1, len(_BEST_DCG)) - 1])
        users = int(np.count_nonzero(hits.lengths[whose]))
        return Wanted(users, np.bincount(hits.indices, hits.per_entry(gains), item_count))

    def __add__(self, other: Wanted) -> Wanted:
        return Wanted(self.users + other.users, self.gains + other.gains)

    @property
    def shares(self) -> Array:
        return self.gains / (self.gains.sum() or 1.0)


@dataclass(frozen=True)
class HeldOut:
    """What users did in the held-out rows."""

    by_newcomers: Wanted  # the users who have no past
    by_all: Wanted
    draws: Array  # the lowest hashes of the users who have a past and a hit

    def __add__(self, other: HeldOut) -> HeldOut:
        draws = np.sort(np.r_[self.draws, other.draws])[:MOST_USERS]
        return HeldOut(self.by_newcomers + other.by_newcomers, self.by_all + other.by_all, draws)


@dataclass(frozen=True)
class Backtest:
    split: Split
    cut: float | None
    days: float | None
    past: Matrix
    offered: Array  # the items that existed in the past
    outcome: HeldOut
    users: Blocks[UserBlock]  # a sample of those who have a past and a hit
    hits: Blocks[Pattern]
    drawn: Blocks[Pattern]  # the same users, cut as the past's are

    def of_sample(self, visits: Blocks[Visits], cache: Cache) -> Blocks[Visits]:
        """The sample's part of the past's visits, cut as `users` is."""
        own = visits.zip(self.drawn, Visits.like)
        return cache.compute(merged_into(self.users.num_partitions, own, Visits.stacked))


def hold_out(
    matrix: Matrix,
    split: Split,
    catalogued: Array,
    most_users: int,
    settings: Settings,
    cache: Cache,
) -> Backtest | None:
    """None if no past is left. The `catalogued` items exist in it even without rows."""
    source, cut, days = matrix.logged, None, None
    if split == "time":
        if not matrix.has_times:
            return None
        cut, days = source.timeline.cut(_SHARE, settings.ranker.horizon_days)
    held_out = _splitter(matrix, split, cut)

    def before(numbered: tuple[int, EventBlock]) -> tuple[list[EventBlock], Summary]:
        index, block = numbered
        kept = replace(block, events=block.events.take(~held_out(block)))
        return [kept], Summary.of(index, kept)

    rows, summary = cache.compute_and_reduce(
        source.blocks.keyed_by_partition().map(before), Summary.__add__
    )
    if not summary.values.counts.sum():
        return None
    guests = source.guests
    if guests and cut is not None:
        guests = guests.map(lambda events: events.take(events.filled("times") < cut))
    earlier = replace(
        source, blocks=rows, guests=guests, values=summary.values, timeline=summary.timeline
    )
    # Whether the ratings are counts has been settled on the whole log.
    told = settings.input.model_copy(update={"rating": source.rating_column})
    if (past := pivot(earlier, settings.model_copy(update={"input": told}), cache)) is None:
        return None
    offered, scale = (past.items.counts > 0) | catalogued, past.scale

    def hits_of(block: EventBlock, users: UserBlock) -> _Judged:
        later = block.events.take(held_out(block))
        if isinstance(scale, RatingScale):
            later = later.take(scale.preference(later.values) >= _HIT - 1e-9)
        else:
            later = net_of_refunds(later)
        later, seen = later.learned(), users.seen
        owners = users.ratings.ids[later.users]
        new = ~seen.holds(owners, later.items)
        wanted = new & offered[later.items]
        return _Judged(users, Pattern.from_pairs(seen.ids, owners[wanted], later.items[wanted]))

    judged = source.blocks.zip(past.blocks, hits_of)
    judged, outcome = cache.compute_and_reduce(
        judged.map(lambda own: ([own], own.outcome(len(offered)))), HeldOut.__add__
    )
    outcome = replace(outcome, draws=outcome.draws[:most_users])
    highest = outcome.draws.max(initial=0)
    drawn = judged.map(lambda own: own.sample(highest))
    drawn, size = cache.compute_and_reduce(drawn.map(lambda own: ([own], own.size)), int.__add__)
    # Whole tables stream past each block of users, so the sample goes in as few as it can.
    size += len(outcome.draws) * neighbour_room(settings, "user", past.users.total)
    count = max(cache.engine.cores, -(-size // block_size(cache.engine, settings)))
    sample = cache.compute(merged_into(count, drawn, _Judged.stacked))
    users, hits = cache.compute(sample.map(lambda own: own.users)), sample.map(lambda own: own.hits)
    return Backtest(
        split, cut, days, past, offered, outcome, users, hits, drawn.map(lambda own: own.hits)
    )


@dataclass(frozen=True)
class _Judged:
    users: UserBlock
    hits: Pattern

    @staticmethod
    def stacked(parts: Sequence[_Judged]) -> _Judged:
        users = UserBlock.stacked([part.users for part in parts])
        return _Judged(users, Pattern.stacked([part.hits for part in parts]))

    @property
    def size(self) -> int:
        return self.users.ratings.size

    @property
    def eligible(self) -> Array:
        return (self.hits.lengths > 0) & (self.users.ratings.lengths > 0)

    def outcome(self, item_count: int) -> HeldOut:
        lengths = self.users.ratings.lengths
        draws = np.sort(hash_ids(self.users.user_ids)[self.eligible])[:MOST_USERS]
        by_newcomers, by_all = (
            Wanted.of(self.hits, whose, item_count) for whose in (lengths == 0, lengths >= 0)
        )
        return HeldOut(by_newcomers, by_all, draws)

    def sample(self, highest: int) -> _Judged:
        drawn = self.eligible & (hash_ids(self.users.user_ids) <= highest)
        return _Judged(self.users.only(drawn), self.hits.only(drawn))


def _splitter(matrix: Matrix, split: Split, cut: float | None) -> Callable[[EventBlock], Array]:
    """Which of a block's rows are held out."""
    item_ids, share = matrix.items.ids, min(_SPLIT_USERS / matrix.users.lengths.filled, 1.0)

    def after_cut(block: EventBlock) -> Array:
        return block.events.filled("times") >= cut

    def at_random(block: EventBlock) -> Array:
        events = block.events
        pairs = (
            hash_ids(block.user_ids)[events.users] ^ mixed(hash_ids(item_ids.value))[events.items]
        )
        return mixed(pairs) < _SHARE * 2.0**64

    def in_last_visit(block: EventBlock) -> Array:
        return _last_visits(block.events, hash_ids(block.user_ids) <= share * 2.0**64)

    return {"time": after_cut, "random": at_random, "last": in_last_visit}[split]


def _last_visits(events: Events, drawn: Array) -> Array:
    """The rows from the start of the last visit on, of each drawn user who had an earlier one."""
    rows = events.learned()
    _, owners, starts = visits_of(rows.users, rows.filled("times"), rows.baskets)
    first, last = np.full(len(drawn), np.inf), np.full(len(drawn), -np.inf)
    np.minimum.at(first, owners, starts)
    np.maximum.at(last, owners, starts)
    return events.filled("times") >= np.where(drawn & (first < last), last, np.inf)[events.users]
