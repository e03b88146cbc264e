"""For each user: what they have bought and kept, by how likely they are to want it again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from corate.core.again import Repeats, habits
from corate.core.entries import pair_keys
from corate.core.events import BARRED, net_of_refunds
from corate.core.links import Links
from corate.core.ranked import best_of
from corate.core.top_n import TopN
from corate.core.visits import Visits
from corate.data.matrix import EventBlock, Matrix, UserBlock
from corate.data.tables import BUY_AGAIN
from corate.engine import Blocks, Broadcast, Cache, Table
from corate.settings import Settings
from corate.stages.further_lists import parts_of
from corate.stages.rules import Listable


def may_repeat(matrix: Matrix) -> bool:
    """A repeated rating is a correction."""
    return matrix.repeats > 0 and not matrix.has_ratings


def buy_again_table(
    matrix: Matrix,
    visits: Blocks[Visits] | None,
    sales_only: bool,
    listable: Broadcast[Listable],
    top_n: Broadcast[TopN],
    settings: Settings,
    cache: Cache,
) -> Table | None:
    """None unless someone has bought an item in two visits."""
    now, item_ids, item_count = matrix.source.timeline.now, matrix.items.ids, len(matrix.items)
    scale, depth = matrix.scale, settings.list_depth

    def untimed(rows: EventBlock, users: UserBlock) -> Visits:
        events = net_of_refunds(rows.events).learned()
        if not len(events.baskets):  # each row is a visit
            events = replace(events, baskets=np.arange(1, len(events) + 1, dtype=np.uint64))
        return Visits.of(users.ratings.ids, events, scale)

    def counted(own: Visits) -> tuple[list[Links], Repeats]:
        found, repeats = habits(own.where(own.sales) if sales_only else own, now, item_count)
        return [found], repeats

    visits = visits or matrix.source.blocks.zip(matrix.blocks, untimed)
    bought, repeats = cache.compute_and_reduce(visits.map(counted), Repeats.__add__)
    if not repeats.rate:
        bought.unpersist()
        return None
    factors = cache.broadcast(repeats.factors)

    def decode(rows: EventBlock, own: Links) -> Iterator[pa.Table]:
        own = replace(own, ids=own.positions(own.ids))
        allowed, events = listable.value.offered[own.indices], rows.events
        if (blocked := events.flagged(BARRED)).any():
            keys = pair_keys(own.per_entry(own.ids), own.indices)
            allowed &= ~np.isin(keys, events.keys[blocked])
        own = own.where(allowed)
        lists = top_n.value.cut(best_of(own, own.values * factors.value[own.indices], depth))
        return parts_of(lists, rows.user_ids, item_ids.value, BUY_AGAIN)

    parts = matrix.source.blocks.zip(bought, lambda *own: list(decode(*own)))
    return Table(parts.flat_map(iter), BUY_AGAIN)
