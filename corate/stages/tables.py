"""The tables that describe the model: neighbours, history, users and items, with their ids."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.csr import Pattern
from corate.core.lookup import distinct, places_in
from corate.core.neighbours import Neighbours
from corate.core.packing import INDEX, Array
from corate.data.attributes import by_number
from corate.data.ids import decode_ids
from corate.data.interactions import Sources
from corate.data.matrix import Matrix, UserBlock
from corate.data.tables import HISTORY, ITEMS, PART_ROWS, USERS, Axis, neighbours_schema
from corate.engine import Blocks, Cache, Table
from corate.stages.fields import title_column

Block = TypeVar("Block", bound=Pattern)


@dataclass(frozen=True)
class _Ids:
    numbers: Array  # ascending
    texts: pa.Array


def item_neighbour_table(neighbours: Blocks[Neighbours], matrix: Matrix) -> Table:
    ids = matrix.items.ids
    parts = neighbours.flat_map(in_parts).map(lambda part: _neighbour_part("item", part, ids.value))
    return Table(parts, neighbours_schema("item"))


def user_neighbour_table(neighbours: Blocks[Neighbours], matrix: Matrix, cache: Cache) -> Table:
    """The users' ids stream past, and each block keeps those that it names."""

    def with_ids(block: Neighbours, table: Iterator[_Ids]) -> tuple[Neighbours, _Ids]:
        named = distinct(block.named)
        kept = {}
        for own in table:
            span = np.searchsorted(named, np.array([own.numbers[0], own.numbers[-1] + 1], INDEX))
            kept[int(own.numbers[0])] = own.texts.take(named[slice(*span)] - own.numbers[0])
        return block, _Ids(named, pa.concat_arrays([kept[first] for first in sorted(kept)]))

    def decode(pair: tuple[Neighbours, _Ids]) -> Iterator[pa.Table]:
        block, ids = pair
        own, others = (places_in(ids.numbers, each) for each in (block.ids, block.indices))
        for part in in_parts(replace(block, ids=own, indices=others)):
            yield _neighbour_part("user", part, ids.texts)

    table = cache.compute(matrix.blocks.map(lambda block: _Ids(block.ratings.ids, block.user_ids)))
    return Table(neighbours.cross(table, with_ids).flat_map(decode), neighbours_schema("user"))


def _neighbour_part(axis: Axis, part: Neighbours, ids: pa.Array) -> pa.Table:
    figures = [part.rank, part.similarity, part.overlap.view(np.int32), part.weight]
    columns = [decode_ids(part.per_entry(part.ids), ids), decode_ids(part.indices, ids), *figures]
    return pa.table(columns, neighbours_schema(axis).names)


def history_table(matrix: Matrix) -> Table:
    item_ids, has_ratings = matrix.items.ids, matrix.has_ratings

    def decode(block: UserBlock) -> Iterator[pa.Table]:
        for part in in_parts(block.ratings):
            ids = block.ids_of(part.per_entry(part.ids)), decode_ids(part.indices, item_ids.value)
            ratings = part.values if has_ratings else pa.nulls(part.size, pa.float64())
            yield pa.table([*ids, ratings], HISTORY.names)

    return Table(matrix.blocks.flat_map(decode), HISTORY)


def user_table(matrix: Matrix) -> Table:
    has_ratings, low, high = matrix.has_ratings, matrix.scale.low, matrix.scale.high

    def decode(block: UserBlock) -> pa.Table:
        ratings, counts = block.ratings, block.ratings.lengths
        sums = ratings.row_sums(ratings.levels.clip(low, high).take(ratings.codes))
        means = pa.array(sums / counts.clip(min=1), mask=(counts == 0) | (not has_ratings))
        return pa.table([block.user_ids, counts, means], USERS.names)

    return Table(matrix.blocks.map(decode), USERS)


def item_table(matrix: Matrix, sources: Sources, title: str | None) -> Table:
    items, ids = matrix.items, matrix.items.ids.value
    titles = pa.nulls(len(ids), pa.string())
    if sources.titles is not None:
        titles = sources.titles["title"].take(pc.index_in(ids, sources.titles["item"]))
    if sources.items and (column := title_column(sources.items, title)):
        titles = pc.coalesce(by_number(sources.items, [column], ids)[column], titles)
    means = pa.array(items.means, mask=(items.counts == 0) | (not matrix.has_ratings))
    table = pa.table([ids, titles, items.counts.astype(np.int64), means], ITEMS.names)
    return Table.of(matrix.engine, table)


def in_parts(block: Block, entries: int = PART_ROWS) -> Iterator[Block]:
    cuts = np.searchsorted(block.indptr, np.arange(0, block.size or 1, entries))
    for first, last in pairwise(np.unique(np.r_[cuts, len(block.ids)])):
        yield block.between(first, last)
