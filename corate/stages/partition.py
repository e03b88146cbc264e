"""From the chunks that were read to blocks of users, with items and users numbered."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.csr import Histogram, encode
from corate.core.entries import route
from corate.core.events import BARRED, FLAG_COLUMNS, Events
from corate.core.packing import INDEX, Array
from corate.core.scale import Extremes
from corate.core.text_ids import ranges_of
from corate.core.timeline import Timeline, credible
from corate.data.ids import IdCounts, dictionary_of, encode_ids
from corate.data.interactions import Sources
from corate.data.matrix import EventBlock, Partitioned
from corate.engine import Cache
from corate.errors import InputError
from corate.settings import Settings
from corate.stages.blocks import cut_to_fit, neighbour_room
from corate.stages.gather import BLOCKS_HELD

_PARTS_HELD = 8


@dataclass(frozen=True)
class _Ids:
    users: IdCounts  # a sample
    items: IdCounts

    @staticmethod
    def merged(*parts: _Ids) -> _Ids:
        users = IdCounts.merged([part.users for part in parts]).sample()
        return _Ids(users, IdCounts.merged([part.items for part in parts]))


@dataclass(frozen=True)
class Summary:
    """Of the rows that are learned from."""

    values: Extremes
    timeline: Timeline
    user_counts: dict[int, int]  # by block

    @staticmethod
    def of(index: int, block: EventBlock) -> Summary:
        rows = block.events.learned()
        values = Extremes.of(rows.levels, np.bincount(rows.codes, minlength=len(rows.levels)))
        return Summary(values, Timeline.of(rows.times), {index: len(block.user_ids)})

    def __add__(self, other: Summary) -> Summary:
        counts = self.user_counts | other.user_counts
        return Summary(self.values + other.values, self.timeline + other.timeline, counts)


def partition(sources: Sources, settings: Settings, cache: Cache) -> Partitioned:
    """The listed users and items get numbers too."""
    log, engine = sources.interactions, cache.engine
    listed = [
        each.table.map(lambda t: t.select([0])) for each in (sources.users, sources.items) if each
    ]
    named = engine.union([log.chunks, *listed, *filter(None, [log.guests])])
    ids = named.map_partitions(_count_ids).reduce(_Ids.merged)
    if not len(ids.users.ids) or not len(ids.items.ids):
        raise InputError("there are no ratings to learn from.")
    if bulky := ids.items.counts.sum() > BLOCKS_HELD * settings.engine.block_ratings:
        log.chunks.spill()
    items = ids.items.sorted()
    item_ids = cache.broadcast(items.ids)
    bounds = _bounds(ids.users, items.counts, log.has_time, settings, cache)

    def split(chunk: pa.Table) -> Iterator[tuple[int, EventBlock]]:
        return _split(chunk, item_ids.value, bounds)

    sides = [engine.union([log.chunks, *(listed[:1] if sources.users else ())]).flat_map(split)]
    if sources.blocked_pairs is not None:
        sides.append(sources.blocked_pairs.flat_map(split))
    packed = engine.cogroup(len(bounds) + 1, _pack, *sides)
    blocks, summary = cache.compute_and_reduce(packed, Summary.__add__)
    if not summary.values.counts.sum():
        raise InputError("there are no ratings to learn from.")

    if bulky:
        blocks.spill()
    guests = log.guests and log.guests.filter(len).map(lambda t: _events(t, item_ids.value))
    if (until := summary.timeline.credible_until) < np.inf:
        blocks = blocks.map(lambda block: replace(block, events=_until(block.events, until)))
        guests = guests and guests.map(lambda events: _until(events, until))
    offsets = np.cumsum([0, *(count for _, count in sorted(summary.user_counts.items()))])
    has_quantities = "count" in log.columns and "event" not in log.columns
    about = log.feedback, log.columns.get("rating", "rating"), has_quantities
    return Partitioned(
        blocks, guests, bounds, offsets, item_ids, *about, summary.values, summary.timeline
    )


def _count_ids(_: int, chunks: Iterator[pa.Table]) -> list[_Ids]:
    nobody, parts = IdCounts.merged([]), list[_Ids]()
    for chunk in filter(len, chunks):
        users, items = (
            IdCounts.of(chunk[role]) if role in chunk.column_names else nobody
            for role in ("user", "item")
        )
        parts.append(_Ids(users.sample(), items))
        if len(parts) > _PARTS_HELD:
            parts = [_Ids.merged(*parts)]
    return [_Ids.merged(*parts)]


def _bounds(
    sample: IdCounts, item_counts: Array, timed: bool, settings: Settings, cache: Cache
) -> pa.Array:
    sample, share = sample.sorted(), sample.sampled_share()
    # A block's results have to fit a task as well as its ratings.
    stored = settings.learns or settings.method != "item"
    results = (4 if stored else 3) * min(settings.candidate_depth, len(item_counts))
    work = float(item_counts.sum()) * settings.neighbours.k
    if "user" in settings.axes:
        users = int(len(sample.ids) / share)
        results = max(results, neighbour_room(settings, "user", users, timed))
        work += Histogram.of(item_counts).pairs(settings.neighbours.max_raters)
    cuts = cut_to_fit(np.maximum(sample.counts, results) / share, work, cache.engine, settings)
    return sample.ids.take(cuts[1:-1])


def _events(chunk: pa.Table, item_ids: pa.Array) -> Events:
    """All as of one user. A chunk without values counts 1 for each row."""
    names, size = chunk.column_names, len(chunk)
    codes, levels = np.zeros(size, np.uint8), np.ones(1)
    if "value" in names:
        values = chunk["value"].combine_chunks()
        if pa.types.is_dictionary(values.type) and len(values.dictionary) <= 256:
            codes, levels = values.indices.to_numpy().astype(np.uint8), np.array(values.dictionary)
        else:
            codes, levels = encode(values.cast(pa.float64()).to_numpy())
    flags = np.empty(0, np.uint8)
    if FLAG_COLUMNS.keys() & set(names):
        columns = (
            bit * chunk[n].to_numpy() if n in names else bit for n, bit in FLAG_COLUMNS.items()
        )
        flags = np.asarray(sum(columns), np.uint8)
    times = chunk["time"].to_numpy() if "time" in names else np.empty(0)
    return Events(
        np.zeros(size, INDEX),
        encode_ids(chunk["item"], item_ids).view(INDEX),
        codes,
        levels,
        credible(times, np.inf) if np.isnan(times).any() else times,
        chunk["basket"].to_numpy() if "basket" in names else np.empty(0, np.uint64),
        flags,
    )


def _split(
    chunk: pa.Table, item_ids: pa.Array, bounds: pa.Array
) -> Iterator[tuple[int, EventBlock]]:
    """The chunk's rows and users of each block. Its ids are not yet sorted."""
    if not len(chunk):
        return
    users = dictionary_of(chunk["user"])
    codes = users.indices.to_numpy()
    used = np.flatnonzero(np.bincount(codes))
    blocks, places = ranges_of(users.dictionary, bounds), np.zeros(len(users.dictionary), INDEX)
    if "item" not in chunk.column_names:  # a list of users
        chunk, codes = chunk[:0].append_column("item", pa.array([], pa.string())), codes[:0]
    events = _events(chunk, item_ids)
    rows_by_block = dict(route(blocks[codes]))
    for block, members in route(blocks[used]):
        places[used[members]] = np.arange(len(members))
        rows = rows_by_block.get(block, codes[:0])
        part = events if len(rows) == len(codes) else events.take(rows)
        own_ids = users.dictionary.take(used[members]).cast(pa.string())
        yield block, EventBlock(own_ids, replace(part, users=places[codes[rows]]))


def _pack(
    index: int, parts: list[EventBlock], blocked: list[EventBlock] | None = None
) -> tuple[list[EventBlock], Summary]:
    coded = pa.concat_arrays([part.user_ids for part in parts]).dictionary_encode()
    order = pc.sort_indices(coded.dictionary).to_numpy()
    user_ids, places = coded.dictionary.take(order), np.empty(len(order), INDEX)
    places[order] = np.arange(len(order))
    ends = np.cumsum([len(part.user_ids) for part in parts])
    tables = np.split(places[coded.indices.to_numpy()], ends[:-1])
    rows = [
        replace(part.events, users=table[part.events.users])
        for part, table in zip(parts, tables, strict=True)
    ]
    parts.clear()
    for part in blocked or ():  # a blocked pair may name anyone and anything
        users = encode_ids(part.user_ids, user_ids)[part.events.users]
        pairs = replace(
            part.events, users=users.view(INDEX), flags=np.full(len(users), BARRED, "u1")
        )
        rows.append(pairs.take((users >= 0) & (pairs.items.view(np.int32) >= 0)))
    block = EventBlock(user_ids, Events.joined(rows))
    return [block], Summary.of(index, block)


def _until(events: Events, until: float) -> Events:
    return replace(events, times=credible(events.times, until))
