"""From a block's rows to its part of the user × item matrix, with repeats merged."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from corate.core.csr import CSR, Histogram, Pattern, encode
from corate.core.entries import indptr_in, split_keys
from corate.core.events import BARRED, LEARN, SEEN, net_of_refunds
from corate.core.packing import INDEX, Array
from corate.core.repeats import decay, merge_repeats
from corate.core.scale import EventScale, Extremes, RatingScale, Scale
from corate.data.matrix import EventBlock, Items, Matrix, Partitioned, UserBlock, Users
from corate.data.scale import rating_scale
from corate.engine import Cache
from corate.settings import Settings
from corate.stages.baseline import fit_baseline
from corate.stages.units import in_like_units

_LASTING_POPULARITY = 0.05  # what a rating still counts for, however old


@dataclass(frozen=True)
class _Totals:
    """What the driver learns from the blocks."""

    item_counts: Array
    item_sums: Array
    popularity: Array
    user_lengths: Histogram
    crowded: list[tuple[int, int]]  # users and their counts
    extremes: Extremes
    log_sum: float
    repeats: int
    cancelled: int
    unbarred: int  # pairs that are learned from, and may be offered to their own user

    def __add__(self, other: _Totals) -> _Totals:
        return _Totals(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True)
class _Packer:
    offsets: Array
    item_count: int
    scale: RatingScale | None
    now: float
    settings: Settings

    def __call__(self, numbered: tuple[int, EventBlock]) -> tuple[list[UserBlock], _Totals]:
        index, block = numbered
        first = INDEX(self.offsets[index])
        ids = first + np.arange(len(block.user_ids), dtype=INDEX)
        events = block.events if self.scale else net_of_refunds(block.events)
        barred, offer_seen = None, self.settings.rules.offer_seen
        if len(events.flags) or offer_seen:
            kept_out = events.flagged(BARRED if offer_seen else BARRED | SEEN)
            barred = Pattern.from_pairs(ids, events.users[kept_out] + first, events.items[kept_out])
        rows = events.learned()
        values, times = rows.values, rows.filled("times")
        if half_life := self.settings.events.half_life_days:
            values *= decay(times, self.now, half_life)

        keys, values, times = merge_repeats(rows.keys, values, times, add_up=not self.scale)
        users, items = split_keys(keys)
        ratings = CSR(ids, indptr_in(ids - first, users), items, *encode(values))
        cancelled = int(block.events.flagged(LEARN).sum()) - len(rows)
        totals = self._totals(ratings, times, len(rows) - len(keys), cancelled)
        if barred:
            own = barred.holds(ratings.per_entry(ids), ratings.indices)
            totals = replace(totals, unbarred=int(np.sum(~own)))
        return [UserBlock(block.user_ids, ratings, barred)], totals

    def _totals(self, ratings: CSR, times: Array, repeats: int, cancelled: int) -> _Totals:
        levels, scale, lengths = ratings.levels, self.scale, ratings.lengths
        values = (scale.clip(levels) if scale else levels).take(ratings.codes)
        appeal = decay(times, self.now, self.settings.popular.half_life_days) + _LASTING_POPULARITY
        if scale:
            appeal *= scale.preference(levels).take(ratings.codes)
        crowded = lengths > (self.settings.neighbours.max_raters or np.inf)
        items = ratings.indices.astype(np.intp)
        return _Totals(
            np.bincount(items, minlength=self.item_count),
            np.bincount(items, values, self.item_count),
            np.bincount(items, appeal, self.item_count),
            Histogram.of(lengths),
            list(zip(ratings.ids[crowded].tolist(), lengths[crowded].tolist(), strict=True)),
            Extremes.of(np.empty(0) if scale else values),
            0.0 if scale else float(np.log(values).sum()),
            repeats,
            cancelled,
            0,
        )


def pivot(logged: Partitioned, settings: Settings, cache: Cache) -> Matrix | None:
    """None if refunds leave nothing to learn from."""
    source, ratings = in_like_units(logged, cache), None
    if source.feedback == "ratings":
        ratings = rating_scale(source.values, settings.input, source.rating_column)
    item_count = len(source.item_ids.value)
    packer = _Packer(source.offsets, item_count, ratings, source.timeline.now, settings)
    packed = source.blocks.keyed_by_partition().map(packer)
    blocks, totals = cache.compute_and_reduce(packed, _Totals.__add__)
    counts = totals.item_counts
    if not counts.any():
        return None

    scale = ratings or _event_scale(source, totals, settings)
    items = Items(source.item_ids, counts, totals.item_sums / counts.clip(min=1), totals.popularity)
    crowded = np.array(sorted(totals.crowded), np.int64).reshape(-1, 2).T
    users = Users(int(source.offsets[-1]), totals.user_lengths, *crowded)
    span = (scale.low, scale.high) if ratings else (0.0, 0.0)
    rows = blocks.map(lambda block: block.ratings)
    baseline = fit_baseline(rows, counts, totals.item_sums, span, settings.prediction)
    counted = totals.repeats, totals.cancelled, totals.unbarred > 0
    return Matrix(logged, source, blocks, users, items, scale, baseline, *counted)


def _event_scale(source: Partitioned, totals: _Totals, settings: Settings) -> Scale:
    if source.feedback == "presence" and not settings.events.half_life_days:
        return EventScale()
    # Rounded, since the sum's last bits depend on the blocks.
    typical = float(f"{np.exp(totals.log_sum / totals.item_counts.sum()):.11g}")
    return EventScale(0.0, totals.extremes.span()[1], typical, settings.events.damping)
