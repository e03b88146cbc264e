"""For each item's page: the items that are most like it, among those that the rules allow."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from corate.core.candidates import Candidates
from corate.core.entries import pair_keys, route
from corate.core.lookup import distinct
from corate.core.neighbours import Neighbours
from corate.core.packing import Array
from corate.core.ranked import best_of, plain, summed
from corate.engine import Blocks, Broadcast, Cache
from corate.stages.rules import Listable
from corate.stages.tables import in_parts

_FEW_USERS = 5.0  # for an item with this many, content counts half
_BLENDED = 50  # of each kind of neighbours; a further one counts as not similar in that way


def similar_items(
    by_users: Blocks[Neighbours] | None,
    by_content: Blocks[Neighbours] | None,
    raters: Array,
    listable: Broadcast[Listable],
    depth: int,
    cache: Cache,
) -> Blocks[Candidates]:
    """By either kind of neighbours, or by a mean of both."""

    def allowed(block: Neighbours) -> Neighbours:
        offered, owners = listable.value.offered, listable.value.owners
        block = block if owners[block.ids].all() else block.only(owners[block.ids])
        return block if offered.all() else block.where(offered[block.indices])

    def nearest(block: Neighbours) -> Candidates:
        kept = allowed(block).nearest(depth)
        return plain(kept.per_entry(kept.ids), kept.indices, kept.similarity)

    if not (by_users and by_content):
        either = by_users or by_content
        assert either is not None
        return either.flat_map(in_parts).map(nearest)

    count, lean = by_users.num_partitions, cache.broadcast(_FEW_USERS / (_FEW_USERS + raters))

    def terms(block: Neighbours, of_content: bool) -> Iterator[tuple[int, Candidates]]:
        kept = allowed(block).nearest(max(depth, _BLENDED))
        owners = kept.per_entry(kept.ids)
        share = lean.value[owners] if of_content else 1 - lean.value[owners]
        found = plain(owners, kept.indices, share * kept.similarity)
        for key, rows in route(owners.astype(np.int64) * count // len(lean.value)):
            yield key, found.take(rows)

    def blended(_: int, parts: list[Candidates]) -> Candidates:
        both = Candidates.joined(parts or [Candidates.merged([])])
        keys = pair_keys(both.user, both.item)
        return best_of(*summed(distinct(both.user), keys, both.score), depth)

    sides = [
        by_users.flat_map(lambda block: terms(block, False)),
        by_content.flat_map(lambda block: terms(block, True)),
    ]
    return cache.engine.cogroup(count, blended, cache.engine.union(sides))
