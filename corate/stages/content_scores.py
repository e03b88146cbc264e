"""Users go in batches, whose profiles fit a task, against all item profiles."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from corate.core.blend import Blend
from corate.core.candidates import Candidates
from corate.core.content import similar_items, user_profiles
from corate.core.csr import CSR, Pattern
from corate.core.neighbours import Neighbours
from corate.core.packing import Array
from corate.core.top_n import TopN
from corate.data.ids import decode_ids
from corate.data.matrix import Matrix, UserBlock
from corate.data.tables import Axis, profiles_schema
from corate.engine import Blocks, Broadcast, Cache, Table
from corate.settings import Settings
from corate.stages.blocks import block_size, cut
from corate.stages.lists import Listing
from corate.stages.profiles import ItemProfiles
from corate.stages.tables import in_parts

_RATINGS_PER_CANDIDATE = 16  # the room that a pair takes, with its reasons
_LEAST_POPULARITY = 1e-3


@dataclass(frozen=True)
class _Batch:
    block: int
    user_ids: pa.Array
    rows: CSR  # preferences at first, and then profiles
    seen: Pattern
    affinities: Candidates
    dropped: int = 0


@dataclass(frozen=True)
class Matched:
    candidates: Blocks[Candidates]  # cut as the users are
    user_profiles: Table
    dropped: int  # features that the cap took out of profiles


def blend_for(matrix: Matrix, offered: Array, depth: int, settings: Settings) -> Blend:
    """For the methods content and hybrid."""
    chosen, n = settings.content, settings.recommend.n
    if settings.method == "content":
        return Blend(1.0, chosen.ceiling, offered * 1.0, min(depth, len(offered)), n)
    lean = chosen.few_ratings / (chosen.few_ratings + matrix.items.counts)
    return Blend(chosen.blend, chosen.ceiling, offered * lean, min(depth, len(offered)), n)


def match_users(
    users: Blocks[UserBlock],
    affinities: Blocks[Candidates] | None,
    items: ItemProfiles,
    matrix: Matrix,
    blend: Blend,
    settings: Settings,
    cache: Cache,
) -> Matched:
    vocabulary, names, most = items.vocabulary, items.names, settings.content.max_features
    shared, scale = cache.broadcast(blend), matrix.scale

    def whole(block: UserBlock, found: Candidates) -> _Batch:
        preferences = block.ratings.mapped(scale.preference)
        return _Batch(0, block.user_ids, preferences, block.seen, found)

    def profile(batch: _Batch, blocks: Iterator[CSR]) -> _Batch:
        profiles, dropped = user_profiles(batch.rows, blocks, vocabulary.value, most)
        return replace(batch, rows=profiles, dropped=dropped)

    def match(batch: _Batch, blocks: Iterator[CSR]) -> tuple[int, Candidates]:
        given = batch.rows, batch.seen, batch.affinities, blocks, vocabulary.value
        return batch.block, shared.value.candidates(*given)

    def decode(batch: _Batch) -> Iterator[pa.Table]:
        for part in in_parts(batch.rows):
            owners = part.per_entry(batch.rows.positions(part.ids))
            yield _profile_part("user", decode_ids(owners, batch.user_ids), part, names.value)

    if affinities is None:
        blocks, pairs = users.map(lambda block: whole(block, Candidates.merged([]))), blend.depth
    else:
        blocks, pairs = users.zip(affinities, whole), blend.depth + settings.candidate_depth
    batches = _batches(blocks, _cutter(items, pairs, users, settings), cache)
    profiled = cache.compute(batches.cross(items.blocks, profile))
    dropped = profiled.map(lambda batch: batch.dropped).collect()
    matches = profiled.cross(items.blocks, match)
    found = cache.engine.cogroup(
        users.num_partitions, lambda _, own: Candidates.merged(own), matches
    )
    table = Table(profiled.flat_map(decode), profiles_schema("user"))
    return Matched(cache.compute(found), table, sum(dropped))


def short_lists(
    listings: Blocks[Listing], top_n: Broadcast[TopN], cache: Cache
) -> Blocks[UserBlock] | None:
    """The users who have a history and room in their list, if there are any."""

    def short(listing: Listing) -> tuple[list[UserBlock], int]:
        block = listing.users
        wanted = top_n.value.short(block.seen, listing.candidates) & (block.ratings.lengths > 0)
        return [block.only(wanted)], int(wanted.sum())

    users, count = cache.compute_and_reduce(listings.map(short), int.__add__)
    return users if count else None


def blend_for_fill(top_n: TopN, offered: Array, depth: int) -> Blend:
    """An obscure match does far worse than the popular item that it displaces."""
    lean = offered * top_n.popular.shares.clip(min=_LEAST_POPULARITY)
    return Blend(1.0, 1.0, lean, min(depth, len(offered)), top_n.n)


def followed_by(
    listings: Blocks[Listing], fill: Blocks[Candidates], score: float
) -> Blocks[Listing]:
    def extend(listing: Listing, extra: Candidates) -> Listing:
        scored = replace(extra, score=np.full(len(extra.user), score))
        return replace(listing, candidates=Candidates.merged([listing.candidates, scored]))

    return listings.zip(fill, extend)


def facts_of(items: ItemProfiles, matched: Matched) -> dict[str, object]:
    return {
        "fields": {field.name: field.kind for field in items.fields},
        "features": len(items.names.value),
        "user_features_dropped": matched.dropped,
    }


def content_neighbours(items: ItemProfiles, k: int, cache: Cache) -> Blocks[Neighbours]:
    vocabulary, size = items.vocabulary, len(items.lengths)

    def nearest(queries: CSR, blocks: Iterator[CSR]) -> Neighbours:
        return similar_items(queries, blocks, vocabulary.value.counts, k, size)

    return cache.persist(items.blocks.cross(items.blocks, nearest))


def item_profile_table(items: ItemProfiles, matrix: Matrix) -> Table:
    ids, names = matrix.items.ids, items.names

    def decode(part: CSR) -> pa.Table:
        owners = decode_ids(part.per_entry(part.ids), ids.value)
        return _profile_part("item", owners, part, names.value)

    return Table(items.blocks.flat_map(in_parts).map(decode), profiles_schema("item"))


def _profile_part(axis: Axis, owners: pa.Array, part: CSR, names: pa.Array) -> pa.Table:
    return pa.table([owners, names.take(part.indices), part.values], profiles_schema(axis).names)


def _cutter(
    items: ItemProfiles, pairs: int, users: Blocks[UserBlock], settings: Settings
) -> Callable[[CSR], Array]:
    lengths, size = items.lengths, block_size(users.engine, settings)
    room = _RATINGS_PER_CANDIDATE * min(pairs, len(lengths))
    cores = max(users.engine.cores // users.num_partitions, 1)

    def cuts(ratings: CSR) -> Array:
        if not len(ratings.ids):
            return np.zeros(1, int)
        sizes = ratings.row_sums(lengths[ratings.indices]) + room
        return cut(sizes, len(sizes) * len(lengths), size, cores)

    return cuts


def _batches(blocks: Blocks[_Batch], cuts: Callable[[CSR], Array], cache: Cache) -> Blocks[_Batch]:
    """One batch in each partition, in the order of their users."""
    counts = blocks.map(lambda whole: len(cuts(whole.rows)) - 1).collect()
    first_keys = np.cumsum([0, *counts]).tolist()

    def split(numbered: tuple[int, _Batch]) -> Iterator[tuple[int, _Batch]]:
        index, whole = numbered
        for key, (first, last) in enumerate(pairwise(cuts(whole.rows)), first_keys[index]):
            rows, ids = whole.rows.between(first, last), whole.user_ids.take(np.arange(first, last))
            own = whole.affinities.of_users(rows.ids[0], rows.ids[-1] + 1)
            yield key, _Batch(index, ids, rows, whole.seen.between(first, last), own)

    pieces = blocks.keyed_by_partition().flat_map(split)
    return cache.compute(cache.engine.cogroup(first_keys[-1], lambda _, one: one[0], pieces))
