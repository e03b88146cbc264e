"""The users' visits, and what follows each item in them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from corate.core import follows
from corate.core.events import net_of_refunds
from corate.core.links import Links
from corate.core.visits import Visits
from corate.data.matrix import EventBlock, Matrix, UserBlock
from corate.engine import Blocks, Cache
from corate.settings import Settings
from corate.stages.blocks import block_size, cut
from corate.stages.gather import BLOCKS_HELD

_ROOM_FOR_AN_ITEM = 200  # its heap of followers, in ratings


def user_visits(matrix: Matrix, cache: Cache) -> Blocks[Visits]:
    """Cut as the users are."""
    scale, has_ratings = matrix.scale, matrix.has_ratings

    def visits(rows: EventBlock, users: UserBlock) -> Visits:
        events = rows.events if has_ratings else net_of_refunds(rows.events)
        return Visits.of(users.ratings.ids, events.learned(), scale)

    return cache.compute(matrix.source.blocks.zip(matrix.blocks, visits))


def what_follows(
    visits: Blocks[Visits], item_count: int, settings: Settings, cache: Cache
) -> Blocks[Links]:
    """The visits stream past each range of items, which keeps what lies around its own."""
    engine, size = cache.engine, block_size(cache.engine, settings)

    def valued(block: Visits) -> tuple[list[Visits], np.ndarray]:
        values = follows.visit_values(block)
        return [values], follows.item_totals(values, item_count)

    scratch = Cache(engine)
    values, (squares, around) = scratch.compute_and_reduce(visits.map(valued), np.add)
    norms = scratch.broadcast(np.sqrt(squares))
    held = 0.0 if engine.shares_memory else around / BLOCKS_HELD
    sizes = np.maximum(held, np.full(item_count, _ROOM_FOR_AN_ITEM))
    cuts = cut(sizes, around.sum(), size, engine.cores)
    ranges = engine.parallelize([range(*span) for span in pairwise(cuts.tolist())])

    def followers(items: range, blocks: Iterator[Visits]) -> Links:
        nearby = Visits.stacked([follows.around(block, items) for block in blocks])
        return follows.followers(nearby, items, norms.value)

    if engine.shares_memory:
        whole = Visits.stacked(values.collect())
        found = ranges.map(lambda items: follows.followers(whole, items, norms.value))
    else:
        found = ranges.cross(values, followers)
    found = cache.compute(found)
    scratch.release()
    return found
