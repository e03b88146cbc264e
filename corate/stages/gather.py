"""Bringing a block together with the rows that it names in another table."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from corate.core.csr import Pattern
from corate.core.lookup import distinct, places_in
from corate.core.packing import Array
from corate.engine import Blocks
from corate.engine.spill import Spilled
from corate.settings import Settings

BLOCKS_HELD = 4  # a task holds named rows up to the size of this many blocks


class Query(Protocol):
    @property
    def ids(self) -> Array: ...

    @property
    def named(self) -> Array:
        """The rows that it needs, in any order and with repeats."""

    def between(self, first: int, last: int) -> Self: ...


Q = TypeVar("Q", bound=Query)
R = TypeVar("R", bound=Pattern)
V = TypeVar("V")


@dataclass(frozen=True)
class Rows(Generic[R]):
    """A persisted table in ranges of rows, with its number of entries."""

    blocks: Blocks[R]
    size: int


def gather(
    queries: Blocks[Q],
    rows: Rows[R],
    work: Callable[[Q, R], V],
    join: Callable[[Sequence[V]], V],
    settings: Settings,
) -> Blocks[V]:
    """`work(query, at least its named rows)`, in the query's partition.

    Where the table would not fit a task, the named rows wait on the task's disk. The query then
    goes in batches whose rows do fit, and `join` gets their results in order.
    """
    engine, budget = queries.engine, BLOCKS_HELD * settings.engine.block_ratings
    if engine.shares_memory:
        whole = _stacked(rows.blocks.collect())
        return queries.map(lambda query: work(query, whole))
    if rows.size <= budget:
        return queries.cross(rows.blocks, lambda query, blocks: work(query, _stacked([*blocks])))

    def in_batches(query: Q, blocks: Iterator[R]) -> V:
        named = distinct(query.named)
        # Spark tells its workers where the executor has room.
        folder = os.environ.get("SPARK_LOCAL_DIRS", "").partition(",")[0] or None
        pieces, lengths = Spilled[R](folder=folder), np.zeros(len(named), np.int64)
        for block in blocks:
            pieces.append(piece := _among(block, named))
            span = _span_of(piece, named)
            lengths[span][places_in(named[span], piece.ids)] = piece.lengths
        return join(
            [
                work(batch, _stacked([_among(piece, own) for piece in pieces]))
                for batch, own in _batches(query, named, lengths, budget)
            ]
        )

    return queries.cross(rows.blocks, in_batches)


def _stacked(blocks: Sequence[R]) -> R:
    return type(blocks[0]).stacked(blocks)


def _among(block: R, ids: Array) -> R:
    return block.only(places_in(ids[_span_of(block, ids)], block.ids) >= 0)


def _span_of(block: Pattern, ids: Array) -> slice:
    """Those of the ascending `ids` that the block may have, so that it does not pay for all."""
    if not len(block.ids):
        return slice(0)
    first, last = block.ids[[0, -1]].astype(ids.dtype)
    return slice(np.searchsorted(ids, first), np.searchsorted(ids, last, "right"))


def _batches(query: Q, named: Array, lengths: Array, budget: int) -> Iterator[tuple[Q, Array]]:
    """Parts of the query, each with its named rows, which fit unless it is a single row."""
    count, size = len(query.ids), int(lengths.sum())
    if count <= 1 or size <= budget:
        yield query, named
        return
    parts = min(size // budget + 1, count)
    for span in pairwise(count * at // parts for at in range(parts + 1)):
        part = query.between(*span)
        own = distinct(part.named)
        yield from _batches(part, own, lengths[places_in(named, own)], budget)
