"""The content stage: users go in batches, whose profiles fit a task, against all item profiles."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from corate.content.items import ItemProfiles
from corate.content.matching import user_profiles
from corate.core.csr import CSR, Pattern
from corate.core.packing import Array
from corate.lists.blend import Blend
from corate.lists.choice import Chooser
from corate.lists.picks import Picks
from corate.spark.grid import against_all, meet, numbered
from corate.stages.blocks import block_size, cut

if TYPE_CHECKING:
    from pyspark import RDD, Broadcast

    from corate.settings import Settings
    from corate.spark.cache import Cache
    from corate.stages.matrix import Matrix

_RATINGS_PER_PICK = 16  # the room that a pair takes, with its reasons
_LEAST_POPULARITY = 1e-3


@dataclass(frozen=True)
class _Batch:
    block: int
    rows: CSR  # preferences at first, and then profiles
    seen: Pattern
    votes: Picks
    dropped: int = 0


@dataclass(frozen=True)
class Matched:
    picks: RDD[tuple[int, Picks]]  # keyed by user block, in parts
    profiles: RDD[CSR]
    dropped: int  # features that the cap took out of profiles


def match_users(
    candidates: RDD[tuple[Any, ...]],
    items: ItemProfiles,
    matrix: Matrix,
    offered: Array,
    chooser: Broadcast[Chooser],
    settings: Settings,
    cache: Cache,
) -> Matched:
    """`candidates` pairs each user block with the votes to blend in."""
    vocabulary, most = items.vocabulary, settings.content.max_features
    blend = cache.share(_blend(matrix, offered, chooser.value, settings))

    def profile(batch: _Batch, blocks: Iterator[CSR]) -> _Batch:
        profiles, dropped = user_profiles(batch.rows, blocks, vocabulary.value, most)
        return replace(batch, rows=profiles, dropped=dropped)

    def match(batch: _Batch, blocks: Iterator[CSR]) -> tuple[int, Picks]:
        given = batch.rows, batch.seen, batch.votes, blocks, vocabulary.value, chooser.value
        return batch.block, blend.value.picks(*given)

    batches = _batches(candidates, _cutter(items, matrix, blend.value, settings), matrix, cache)
    profiled = cache.keep(against_all(batches, items.blocks, profile))
    dropped = profiled.map(lambda batch: batch.dropped).sum()
    picks = cache.compute(against_all(profiled, items.blocks, match))
    return Matched(picks, profiled.map(lambda batch: batch.rows), int(dropped))


def _blend(matrix: Matrix, offered: Array, chooser: Chooser, settings: Settings) -> Blend:
    chosen, n = settings.content, settings.recommend.n
    depth = min(settings.vote_depth if settings.rules.max_per_category else n, len(offered))
    if settings.method == "hybrid":
        weight, lean = chosen.blend, chosen.few_ratings / (chosen.few_ratings + matrix.items.counts)
    elif settings.method == "content":
        weight, lean = 1.0, np.ones(len(offered))
    else:  # as fill, an obscure match does far worse than the popular item that it displaces
        weight, lean = 1.0, chooser.shelves.popularity.clip(min=_LEAST_POPULARITY)
    return Blend(weight, chosen.ceiling, offered * lean, depth, n)


def _cutter(
    items: ItemProfiles, matrix: Matrix, blend: Blend, settings: Settings
) -> Callable[[CSR], Array]:
    lengths, size = items.lengths, block_size(matrix.blocks.context, settings)
    pairs = blend.depth + min(settings.vote_depth, len(lengths)) * (settings.method == "hybrid")
    cores = max(matrix.blocks.context.defaultParallelism // matrix.block_count, 1)

    def cuts(ratings: CSR) -> Array:
        if not len(ratings.ids):
            return np.zeros(1, int)
        sizes = ratings.row_sums(lengths[ratings.columns]) + _RATINGS_PER_PICK * pairs
        return cut(sizes, len(sizes) * len(lengths), size, cores)

    return cuts


def _batches(
    candidates: RDD[tuple[Any, ...]], cuts: Callable[[CSR], Array], matrix: Matrix, cache: Cache
) -> RDD[_Batch]:
    """One batch in each partition, in the order of their users."""
    counts = candidates.map(lambda pair: len(cuts(pair[0].ratings)) - 1).collect()
    first_keys, scale = np.cumsum([0, *counts]).tolist(), matrix.scale

    def split(keyed: tuple[int, tuple[Any, ...]]) -> Iterator[tuple[int, _Batch]]:
        index, (block, votes) = keyed
        preferences = block.ratings.with_levels(scale.preference(block.ratings.levels))
        for key, span in enumerate(pairwise(cuts(preferences)), first_keys[index]):
            rows = preferences.between(*span)
            own_votes = votes.of_users(rows.ids[0], rows.ids[-1] + 1)
            yield key, _Batch(index, rows, block.seen.between(*span), own_votes)

    met = meet(first_keys[-1], numbered(candidates).flatMap(split))
    return cache.compute(met.map(lambda met: met[1][0]))
