"""What is popular in each segment of users, which is also what fills their short lists."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core import segments
from corate.core.candidates import Candidates
from corate.core.csr import Pattern
from corate.core.entries import pair_keys, route, split_keys
from corate.core.links import Links
from corate.core.packing import INDEX, Array
from corate.core.segments import Counts, Tilt
from corate.core.top_n import TopN
from corate.core.visits import Visits
from corate.data.ids import encode_ids
from corate.data.matrix import Matrix, UserBlock
from corate.data.tables import POPULAR_BY_SEGMENT
from corate.engine import Blocks, Broadcast, Cache, Table
from corate.errors import InputError
from corate.settings import Settings
from corate.stages.blocks import block_size, by_user_block
from corate.stages.further_lists import parts_of
from corate.stages.lists import Listing

MOST_SEGMENTS = 50_000


@dataclass(frozen=True)
class Segments:
    names: pa.Array  # sorted
    of_users: Blocks[Array]  # each user's segment, or -1
    lists: Broadcast[Links]  # a row for each segment


def find_segments(
    rows: Blocks[pa.Table],
    matrix: Matrix,
    visits: Blocks[Visits] | None,
    top_n: Broadcast[TopN],
    settings: Settings,
    cache: Cache,
) -> Segments:
    """`rows` say how many rows a user has in a segment. They belong to the one with the most."""
    names = _names(rows, settings)
    engine, item_count, scale = cache.engine, len(matrix.items), matrix.scale
    now, half_life = matrix.source.timeline.now, settings.popular.half_life_days
    depth = max(2 * settings.recommend.n, settings.list_depth)
    most = min(matrix.size, matrix.blocks.num_partitions * len(names) * item_count)
    tasks = most // block_size(engine, settings) + 1

    def weighed(block: UserBlock, own: Visits | None = None) -> Links:
        return segments.weighed(block.ratings, scale, own, now, half_life)

    def by_item(own: Links, members: Array) -> list[tuple[int, Counts]]:
        own, members = own.only(members >= 0), members[members >= 0]
        counts = Counts.of(pair_keys(own.per_entry(members), own.indices), own.values)
        return [(key, counts.take(rows)) for key, rows in route(split_keys(counts.keys)[1] % tasks)]

    def best(*parts: Counts) -> Counts:
        return tilt.value.best(Counts.summed(parts))

    own_rows = by_user_block(rows, matrix.source)
    members = cache.compute(matrix.blocks.zip(own_rows, partial(_members, names=names)))
    weights = matrix.blocks.zip(visits, weighed) if visits else matrix.blocks.map(weighed)
    totals = weights.map(lambda own: np.bincount(own.indices, own.values, item_count))
    tilt = cache.broadcast(Tilt(top_n.value.popular, totals.reduce(np.add), depth))
    counted = weights.zip(members, by_item).flat_map(iter)
    found = engine.cogroup(tasks, lambda _, parts: best(*parts), counted).reduce(best)
    return Segments(names, members, cache.broadcast(tilt.value.lists(found, len(names))))


def filled_by_segment(
    listings: Blocks[Listing], found: Segments, top_n: Broadcast[TopN], first_name: int
) -> Blocks[Listing]:
    """A user who declared categories is left to those. Reasons count segments from `first_name`."""
    lists = found.lists

    def extend(listing: Listing, members: Array) -> Listing:
        seen, chosen = listing.users.seen, top_n.value
        short = chosen.short(seen, listing.candidates) & (listing.declared.lengths == 0)
        fill = segments.offers(lists.value, np.where(short, members, -1), seen)
        scores = np.full(len(fill.user), chosen.least_score)
        fill = replace(fill, score=scores, values=fill.values + INDEX(first_name))
        return replace(listing, candidates=Candidates.merged([listing.candidates, fill]))

    return listings.zip(found.of_users, extend)


def segment_table(found: Segments, top_n: Broadcast[TopN], matrix: Matrix) -> Table:
    """For each segment, the list of someone of whom nothing else is known."""
    lists, names, item_ids = found.lists, found.names, matrix.items.ids

    def decode(_: int) -> Iterator[pa.Table]:
        if len(names):
            nothing = Pattern.empty(lists.value.ids)
            offers = segments.offers(lists.value, np.arange(len(names)), nothing)
            rows = replace(top_n.value, fill=True, least_score=0.0).lists(nothing, offers, nothing)
            yield from parts_of(rows, names, item_ids.value, POPULAR_BY_SEGMENT)

    return Table(matrix.engine.parallelize([0]).flat_map(decode), POPULAR_BY_SEGMENT)


def _members(block: UserBlock, rows: pa.Table | None, names: pa.Array) -> Array:
    members = np.full(len(block.user_ids), -1, np.int64)
    if rows is not None:
        sums = rows.group_by(["user", "segment"], use_threads=False).aggregate([("rows", "sum")])
        ranked = sums.sort_by([("rows_sum", "descending"), ("segment", "ascending")])
        firsts = pc.index_in(block.user_ids, ranked["user"].combine_chunks()).fill_null(-1)
        members = np.append(encode_ids(ranked["segment"], names), -1)[firsts.to_numpy()]
    return members


def _names(rows: Blocks[pa.Table], settings: Settings) -> pa.Array:
    def among(*parts: pa.Array) -> pa.Array:
        return pa.concat_arrays(parts).unique()[: MOST_SEGMENTS + 1]

    nothing = rows.engine.parallelize([pa.array([], pa.string())])
    own = rows.map(lambda table: among(table["segment"].unique().cast(pa.string())))
    names = rows.engine.union([nothing, own]).reduce(among)
    if len(names) > MOST_SEGMENTS:
        raise InputError(
            f"input.segment={settings.input.segment} has more than {MOST_SEGMENTS:,} values. "
            "Choose a column that many users share, such as a country."
        )
    return names.sort()
