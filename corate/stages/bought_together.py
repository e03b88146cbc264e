"""For each item's page: what else its baskets hold. Guests' baskets count, and refunds do not."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from corate.core.baskets import Baskets, Totals, companions
from corate.core.candidates import Candidates
from corate.core.entries import route
from corate.core.events import SALE, Events, net_of_refunds
from corate.core.packing import INDEX
from corate.data.matrix import Matrix
from corate.engine import Blocks, Broadcast, Cache
from corate.settings import Settings
from corate.stages.blocks import block_size, cut
from corate.stages.gather import BLOCKS_HELD
from corate.stages.rules import Listable


def bought_together(
    matrix: Matrix,
    sales_only: bool,
    listable: Broadcast[Listable],
    settings: Settings,
    cache: Cache,
) -> Blocks[Candidates]:
    """The baskets stream past each range of items, which keeps those that hold its own."""
    engine, source, has_ratings = cache.engine, matrix.source, matrix.has_ratings
    now, item_count, depth = source.timeline.now, len(matrix.items), settings.list_depth
    size, scratch = block_size(engine, settings), Cache(engine)

    def filled(events: Events) -> tuple[list[Baskets], Totals]:
        rows = (events if has_ratings else net_of_refunds(events)).learned()
        own, sums = Baskets.of(
            rows.take(rows.flagged(SALE)) if sales_only else rows, now, item_count
        )
        return [own], sums

    parts = [source.blocks.map(lambda block: block.events)]
    if source.guests:
        parts.append(_by_basket(source.guests, size))
    baskets, sums = scratch.compute_and_reduce(engine.union(parts).map(filled), Totals.__add__)
    totals, held = cache.broadcast(sums), sums.work * (not engine.shares_memory) / BLOCKS_HELD
    cuts = cut(np.maximum(held, 2 * min(depth, item_count)), sums.work.sum(), size, engine.cores)
    ranges = engine.parallelize([range(*span) for span in pairwise(cuts.tolist())])

    def best(items: range, blocks: Iterator[Baskets]) -> Candidates:
        own = Baskets.stacked([block.holding(items) for block in blocks])
        found = companions(own, items, totals.value, listable.value.offered, depth)
        return found.take(listable.value.owners[found.user])

    found = cache.compute(ranges.cross(baskets, best))
    scratch.release()
    return found


def _by_basket(guests: Blocks[Events], size: int) -> Blocks[Events]:
    """Whole baskets, each as a user of its own, so that a refund finds what it undoes."""
    engine = guests.engine
    count = engine.union([engine.parallelize([0]), guests.map(len)]).reduce(int.__add__) // size + 1
    nothing = np.empty(0, INDEX)
    empty = Events(nothing, nothing, np.empty(0, np.uint8), np.ones(1), *[np.empty(0)] * 3)

    def split(events: Events) -> Iterator[tuple[int, Events]]:
        events = events.take(events.filled("baskets") > 0)
        for key, rows in route(events.baskets % np.uint64(count)):
            yield key, events.take(rows)

    def joined(_: int, parts: list[Events]) -> Events:
        events = Events.joined(parts or [empty])
        return replace(
            events, users=np.unique(events.baskets, return_inverse=True)[1].astype(INDEX)
        )

    return engine.cogroup(count, joined, guests.flat_map(split))
