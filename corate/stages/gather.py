"""Bringing each block of the neighbour table together with its neighbours' rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from corate.core.csr import CSR, Pattern
from corate.core.neighbours import Neighbours
from corate.core.packing import Array
from corate.spark.grid import beside, meet, numbered
from corate.stages.blocks import block_size
from corate.stages.neighbours import rows_of

if TYPE_CHECKING:
    from pyspark import RDD

    from corate.settings import Settings
    from corate.spark.cache import Cache

BLOCKS_HELD = 4  # a task holds neighbours' rows up to the size of this many blocks
_WHOLE_BLOCKS = 2  # the most that passes through the JVM in one piece


@dataclass(frozen=True)
class Gathered:
    block: int
    neighbours: Neighbours  # the block's, or some of them where their rows would not fit
    rows: CSR  # at least those that `neighbours` has or names
    marks: Pattern | None  # the rows of `marks` for `neighbours.ids`


def gather(
    neighbours: RDD[Neighbours],
    blocks: RDD[Any],
    lengths: Array,
    settings: Settings,
    cache: Cache,
    marks: RDD[Pattern] | None = None,
) -> RDD[Gathered]:
    """`blocks` and `marks` are cut as `neighbours` is. A task is sent each row once."""
    if lengths.sum() <= _WHOLE_BLOCKS * block_size(blocks.context, settings):
        return _with_whole_matrix(neighbours, blocks, marks, cache)
    budget = BLOCKS_HELD * settings.engine.block_ratings
    batches, rows, first_keys = _on_request(neighbours, blocks, lengths, budget)

    def to_batches(pair: tuple[int, Pattern]) -> Iterator[tuple[int, Pattern]]:
        return ((key, pair[1]) for key in range(first_keys[pair[0]], first_keys[pair[0] + 1]))

    sides = [] if marks is None else [numbered(marks).flatMap(to_batches)]
    return meet(first_keys[-1], batches, rows, *sides).map(_assemble)


def _with_whole_matrix(
    neighbours: RDD[Neighbours], blocks: RDD[Any], marks: RDD[Pattern] | None, cache: Cache
) -> RDD[Gathered]:
    """Where the matrix fits a task, nothing has to be shuffled."""
    stacked = blocks.coalesce(1).mapPartitions(lambda part: [CSR.stacked([*map(rows_of, part)])])
    marked = marks is not None
    own: RDD[Any] = neighbours if marks is None else beside(neighbours, marks)

    def assemble(pair: tuple[int, tuple[Any, CSR]]) -> Gathered:
        block, (mine, rows) = pair
        return (
            Gathered(block, mine[0], rows, mine[1]) if marked else Gathered(block, mine, rows, None)
        )

    return numbered(own.cartesian(cache.compute(stacked))).map(assemble)


def _assemble(met: tuple[Any, ...]) -> Gathered:
    _, ((block, neighbours),), pieces, *marked = met
    rows = CSR.stacked(pieces)
    pieces.clear()
    return Gathered(block, neighbours, rows, marked[0][0].like(neighbours) if marked else None)


def _on_request(
    neighbours: RDD[Neighbours], blocks: RDD[Any], lengths: Array, budget: int
) -> tuple[RDD[Any], RDD[Any], list[int]]:
    plans = neighbours.map(
        lambda block: (block.ids[0], _batch_cuts(block, lengths, budget))
    ).collect()
    first_ids = [first for first, _ in plans]
    first_keys = np.cumsum([0, *(len(cuts) - 1 for _, cuts in plans)]).tolist()

    def split(pair: tuple[int, Neighbours]) -> Iterator[tuple[int, tuple[int, Neighbours]]]:
        index, block = pair
        cuts = plans[index][1]
        for batch in range(len(cuts) - 1):
            yield first_keys[index] + batch, (index, block.between(cuts[batch], cuts[batch + 1]))

    def ask(pair: tuple[int, tuple[int, Neighbours]]) -> Iterator[tuple[int, tuple[int, Array]]]:
        wanted = np.flatnonzero(_named(pair[1][1], len(lengths)))
        for owner, ids in enumerate(np.split(wanted, np.searchsorted(wanted, first_ids[1:]))):
            if len(ids):
                yield owner, (pair[0], ids)

    def answer(met: tuple[Any, ...]) -> Iterator[tuple[int, CSR]]:
        _, requests, (block,) = met
        rows = rows_of(block)
        return ((key, rows.only(np.isin(rows.ids, ids))) for key, ids in requests)

    batches = numbered(neighbours).flatMap(split)
    rows = meet(len(plans), batches.flatMap(ask), numbered(blocks)).flatMap(answer)
    return batches, rows, first_keys


def _named(block: Neighbours, row_count: int) -> Array:
    named = np.zeros(row_count, bool)
    named[block.columns] = named[block.ids] = True
    return named


def _batch_cuts(block: Neighbours, lengths: Array, budget: int) -> list[int]:
    """Halve the block until each part's named rows fit, or it is a single row."""
    size = len(block.ids)
    if size == 1 or lengths[_named(block, len(lengths))].sum() <= budget:
        return [0, size]
    half = size // 2
    later = _batch_cuts(block.between(half, size), lengths, budget)
    return _batch_cuts(block.between(0, half), lengths, budget) + [half + cut for cut in later[1:]]
