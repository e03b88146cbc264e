"""From the log's rows to packed blocks of users, with repeats merged."""

from __future__ import annotations

import time
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from corate.core.csr import CSR, Pattern, encode, indptr_in, pair_keys, split_keys
from corate.core.formulas import Baseline
from corate.core.packing import INDEX, Array, Packed
from corate.core.repeats import decay, merge_repeats
from corate.core.scale import EventScale, Extremes, RatingScale, Scale
from corate.data.interactions import Interactions
from corate.errors import InputError
from corate.input.scale import rating_scale
from corate.settings import Settings
from corate.spark.cache import Cache
from corate.spark.grid import meet, summed
from corate.stages.blocks import co_ratings, cut_to_fit, neighbour_room, route
from corate.stages.census import coded_values, take_census
from corate.stages.matrix import Axis, Matrix, UserBlock, numbers_of

if TYPE_CHECKING:
    from pyspark import SparkContext

    from corate.input import Catalogue, Sources

_LASTING_POPULARITY = 0.05  # what a rating still counts for, however old


@dataclass(frozen=True)
class _Piece(Packed):
    """The rows of one chunk that belong to one block. Columns that the log lacks are empty."""

    users: Array
    items: Array
    codes: Array
    levels: Array
    times: Array
    learn: Array
    seen: Array


@dataclass(frozen=True)
class _Totals:
    """What the driver learns from packing: sums by item, and lists of figures by user."""

    item_counts: Array
    item_sums: Array
    popularity: Array
    by_user: list[tuple[int, Array, Array]]
    extremes: Extremes
    log_sum: float
    repeats: int
    barring_blocks: int

    def __add__(self, other: _Totals) -> _Totals:
        return _Totals(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True)
class _Packer:
    cuts: Array
    item_count: int
    scale: RatingScale | None
    newest: float
    settings: Settings

    def __call__(self, index: int, pieces: list[_Piece]) -> tuple[UserBlock, _Totals]:
        ids = np.arange(self.cuts[index], self.cuts[index + 1], dtype=INDEX)
        keys = _joined([pair_keys(piece.users, piece.items) for piece in pieces], np.int64)
        values = _joined([piece.levels[piece.codes] for piece in pieces], float)
        times = np.nan_to_num(_column(pieces, "times", -np.inf), False, -np.inf, np.inf, -np.inf)
        learn, seen = _column(pieces, "learn", True), _column(pieces, "seen", True)
        pieces.clear()
        barred = None
        if not (learn.all() and seen.all()):
            barred = Pattern.from_pairs(ids, *split_keys(keys[seen]))
            keys, values, times = keys[learn], values[learn], times[learn]
        if not self.scale and self.settings.events.half_life_days:
            values *= decay(times, self.newest, self.settings.events.half_life_days)

        row_count = len(keys)
        keys, values, times = merge_repeats(keys, values, times, add_up=not self.scale)
        users, items = split_keys(keys)
        ratings = CSR(ids, indptr_in(ids, users), items, *encode(values))
        block = UserBlock(ratings, barred)
        return block, self._totals(block, times, row_count - len(keys))

    def _totals(self, block: UserBlock, times: Array, repeats: int) -> _Totals:
        ratings = block.ratings
        levels, scale = ratings.levels, self.scale
        values = (scale.clip(levels) if scale else levels)[ratings.codes]
        appeal = (
            decay(times, self.newest, self.settings.popular.half_life_days) + _LASTING_POPULARITY
        )
        if scale:
            appeal *= scale.preference(levels)[ratings.codes]
        return _Totals(
            np.bincount(ratings.columns, minlength=self.item_count),
            np.bincount(ratings.columns, values, self.item_count),
            np.bincount(ratings.columns, appeal, self.item_count),
            [(int(ratings.ids[0]), ratings.lengths, ratings.row_sums(values))],
            Extremes.of(np.empty(0) if scale else values),
            0.0 if scale else float(np.log(values).sum()),
            repeats,
            int(block.barred is not None),
        )


def pivot(sources: Sources, settings: Settings, cache: Cache) -> Matrix:
    """The matrix has rows and columns for the listed users and items too."""
    log, sc = sources.interactions, cache.sc
    census = take_census(log)
    if not census.values.counts.sum():
        raise InputError("there are no ratings to learn from.")
    users, items = (
        census.users.numbered(_listed(sources.users)),
        census.items.numbered(_listed(sources.items)),
    )
    user_ids, item_ids = cache.share(users.ids), cache.share(items.ids)
    cuts = _cut_users(users.counts, items.counts, settings, sc)
    scale = None
    if log.feedback == "ratings":
        scale = rating_scale(census.values, settings.input, log.columns.get("rating", "rating"))

    packer = _Packer(cuts, len(items.ids), scale, min(census.newest, time.time()), settings)
    chunks = log.chunks.map(_as_unseen) if settings.rules.offer_seen else log.chunks
    if sources.blocked_pairs is not None:
        chunks = chunks.union(sources.blocked_pairs.map(_as_seen_only))
    pieces = chunks.flatMap(lambda chunk: _split(chunk, user_ids.value, item_ids.value, cuts))
    packed = cache.keep(meet(len(cuts) - 1, pieces).map(lambda met: packer(*met)))
    totals = summed(packed.map(lambda pair: pair[1]), _Totals.__add__)
    blocks = cache.compute(packed.map(lambda pair: pair[0]))

    _, counts, sums = zip(*sorted(totals.by_user, key=lambda part: part[0]), strict=True)
    user_counts, user_sums = np.concatenate(counts), np.concatenate(sums)
    user_axis = Axis(user_ids, user_counts, user_sums / user_counts.clip(min=1))
    item_axis = Axis(
        item_ids, totals.item_counts, totals.item_sums / totals.item_counts.clip(min=1)
    )
    baseline = Baseline(0.0, np.zeros(len(user_axis)), np.zeros(len(item_axis)))
    return Matrix(
        blocks,
        cuts,
        user_axis,
        item_axis,
        log.feedback,
        scale or _event_scale(log, totals, settings),
        baseline,
        totals.popularity,
        totals.repeats,
        bars_the_rated=not totals.barring_blocks,
    )


def _listed(catalogue: Catalogue | None) -> pa.Array | None:
    if catalogue is None:
        return None
    parts = catalogue.table.map(lambda part: pa.concat_arrays(part.column(0).chunks)).collect()
    return pa.chunked_array(parts, pa.string()).combine_chunks()


def _as_unseen(chunk: pa.Table) -> pa.Table:
    others = chunk.select([name for name in chunk.column_names if name != "seen"])
    return others.append_column("seen", pa.repeat(False, len(chunk)))


def _as_seen_only(pairs: pa.Table) -> pa.Table:
    return pairs.append_column("learn", pa.repeat(False, len(pairs)))


def _cut_users(
    user_counts: Array, item_counts: Array, settings: Settings, sc: SparkContext
) -> Array:
    # A block's results have to fit a task as well as its ratings.
    results = 4 * min(settings.vote_depth, len(item_counts))
    work = float(user_counts.sum()) * settings.neighbours.k
    if settings.method != "item":
        results = max(results, neighbour_room(settings, len(user_counts)))
        work += co_ratings(item_counts, settings.neighbours.max_raters)
    return cut_to_fit(np.maximum(user_counts, results), work, sc, settings)


def _split(
    chunk: pa.Table, user_ids: pa.Array, item_ids: pa.Array, cuts: Array
) -> Iterator[tuple[int, _Piece]]:
    if not len(chunk):
        return
    users = numbers_of(chunk["user"], user_ids)
    items = numbers_of(chunk["item"], item_ids)
    known = (users >= 0) & (items >= 0)
    if not known.all():  # a blocked pair may name anyone
        chunk, users, items = chunk.filter(known), users[known], items[known]
    users, items = users.view(INDEX), items.view(INDEX)
    codes, levels = coded_values(chunk)
    names = chunk.column_names
    times = chunk["time"].to_numpy() if "time" in names else np.empty(0)
    flags = [
        chunk[name].to_numpy() if name in names else np.empty(0, bool) for name in ("learn", "seen")
    ]
    for block, rows in route(users, cuts):
        values = (codes[rows], levels) if codes.dtype == np.uint8 else encode(levels[codes[rows]])
        optional = (column[rows] if len(column) else column for column in (times, *flags))
        yield block, _Piece(users[rows], items[rows], *values, *optional)


def _joined(arrays: list[Array], kind: type) -> Array:
    return np.concatenate([np.empty(0, kind), *arrays])


def _column(pieces: list[_Piece], name: str, default: float | bool) -> Array:
    columns = ((getattr(piece, name), len(piece.users)) for piece in pieces)
    filled = [column if len(column) else np.full(size, default) for column, size in columns]
    return _joined(filled, type(default))


def _event_scale(log: Interactions, totals: _Totals, settings: Settings) -> Scale:
    if log.feedback == "presence" and not settings.events.half_life_days:
        return EventScale()
    typical = float(np.exp(totals.log_sum / totals.item_counts.sum()))
    return EventScale(0.0, totals.extremes.span()[1], typical, settings.events.damping)
