"""Bringing a block together with the rows that it names in another table."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, Protocol, Self, TypeVar

import numpy as np

from corate.core.csr import Pattern, distinct, places_in
from corate.core.packing import Array
from corate.engine import Blocks, Cache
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
    cache: Cache,
) -> Blocks[V]:
    """`work(query, at least its named rows)`, in the query's partition.

    A query whose rows would not fit a task goes in batches, whose results `join` gets in order.
    """
    engine, budget = cache.engine, BLOCKS_HELD * settings.engine.block_ratings
    if engine.shares_memory:
        whole = _stacked(rows.blocks.collect())
        return queries.map(lambda query: work(query, whole))
    if rows.size <= budget:
        return queries.cross(rows.blocks, lambda query, blocks: work(query, _stacked([*blocks])))

    lengths = cache.compute(rows.blocks.map(lambda block: _Lengths(block.ids, block.lengths)))
    queries = cache.compute(queries)
    cuts = queries.cross(lengths, lambda query, table: _plan(query, table, budget)).collect()
    first_keys = np.cumsum([0, *(len(each) - 1 for each in cuts)]).tolist()

    def split(numbered: tuple[int, Q]) -> Iterator[tuple[int, Q]]:
        index, query = numbered
        for key, span in enumerate(pairwise(cuts[index]), first_keys[index]):
            yield key, query.between(*span)

    def work_on_named(query: Q, blocks: Iterator[R]) -> V:
        named = distinct(query.named)
        return work(
            query, _stacked([each.only(places_in(named, each.ids) >= 0) for each in blocks])
        )

    def home(numbered: tuple[int, V]) -> tuple[int, tuple[int, V]]:
        return int(np.searchsorted(first_keys, numbered[0], "right")) - 1, numbered

    def in_order(_: int, results: list[tuple[int, V]]) -> V:
        return join([result for _, result in sorted(results, key=lambda pair: pair[0])])

    pieces = queries.keyed_by_partition().flat_map(split)
    batches = cache.compute(engine.cogroup(first_keys[-1], lambda _, one: one[0], pieces))
    results = batches.cross(rows.blocks, work_on_named).keyed_by_partition()
    return engine.cogroup(len(cuts), in_order, results.map(home))


@dataclass(frozen=True)
class _Lengths:
    ids: Array
    lengths: Array


def _stacked(blocks: Sequence[R]) -> R:
    return type(blocks[0]).stacked(blocks)


def _plan(query: Query, table: Iterator[_Lengths], budget: int) -> list[int]:
    """Halve the query until each part's named rows fit, or it is a single row."""
    named = distinct(query.named)
    lengths = np.zeros(len(named), np.int64)
    for block in table:
        places = places_in(named, block.ids)
        lengths[places[places >= 0]] = block.lengths[places >= 0]

    def cuts(first: int, last: int) -> list[int]:
        own = places_in(named, distinct(query.between(first, last).named))
        if last - first <= 1 or lengths[own].sum() <= budget:
            return [first]
        return cuts(first, (first + last) // 2) + cuts((first + last) // 2, last)

    return [*cuts(0, len(query.ids)), len(query.ids)]
