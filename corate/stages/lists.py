"""From candidates to everyone's list: the category cap, the cut to n, the fill, and the ids."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import pyarrow as pa

from corate.core.candidates import ITEM_KINDS, KINDS, SOURCES, UNUSED, Candidates, Kind
from corate.core.csr import Pattern
from corate.core.entries import indptr_of
from corate.core.packing import INDEX, Array
from corate.core.top_n import TopN
from corate.data.ids import decode_ids
from corate.data.interactions import Catalogue
from corate.data.matrix import Matrix, UserBlock
from corate.data.tables import PART_ROWS, POPULAR, REASON, RECOMMENDATIONS
from corate.engine import Blocks, Broadcast, Engine, Table
from corate.settings import Settings
from corate.stages.blocks import by_user_block
from corate.stages.popular import Groups


@dataclass(frozen=True)
class Listing:
    """A block of users, with all that their lists are made from."""

    users: UserBlock
    candidates: Candidates
    declared: Pattern  # each user's groups of popular items


def top_n_for(
    popularity: Array, offered: Array, groups: Groups, low: float, settings: Settings
) -> TopN:
    chosen, cap = settings.recommend, settings.rules.max_per_category
    least_score = float(low) if chosen.rank_by == "rating" else 0.0
    return TopN(groups.popular(popularity, offered), chosen.n, cap, chosen.fill, least_score)


def listings(
    matrix: Matrix, candidates: Blocks[Candidates], groups: Groups, users: Catalogue | None
) -> Blocks[Listing]:
    own = matrix.blocks.zip(
        candidates, lambda block, found: Listing(block, found, Pattern.empty(block.ratings.ids))
    )
    if not (users and groups.declared_columns):
        return own
    rows = users.table.map(lambda table: table.select(["user", *groups.declared_columns]))
    return own.zip(
        by_user_block(rows, matrix.source),
        lambda listing, table: replace(listing, declared=groups.declared(listing.users, table)),
    )


def recommendation_table(
    blocks: Blocks[Listing],
    matrix: Matrix,
    top_n: Broadcast[TopN],
    group_names: pa.Array,
    attributes: Broadcast[pa.Array] | None,
    blocked: Array,
) -> Table:
    """The `blocked` items are not named as reasons."""
    item_ids, has_ratings, baseline = matrix.items.ids, matrix.has_ratings, matrix.baseline

    def decode(listing: Listing) -> Iterator[pa.Table]:
        block, seen = listing.users, listing.users.seen
        names = ReasonNames(item_ids.value, group_names, attributes.value if attributes else None)
        biases = baseline.user_biases(block.ratings)
        step = max(PART_ROWS // min(top_n.value.n, len(item_ids.value)), 1)
        for first in range(0, len(seen.ids), step):
            users = seen.between(first, first + step)
            own = listing.candidates.of_users(users.ids[0], users.ids[-1] + 1)
            rows = top_n.value.lists(users, own, listing.declared.like(users))
            places = rows.user - seen.ids[0]
            predicted = pa.nulls(len(places), pa.float64())
            if has_ratings:
                expected = baseline.of(biases[places], rows.item).clip(baseline.low, baseline.high)
                predicted = np.where(np.isnan(rows.predicted), expected, rows.predicted)
            columns = [
                decode_ids(places, block.user_ids),
                decode_ids(rows.item, item_ids.value),
                rows.rank,
                rows.score,
                predicted,
                rows.support.view(np.int32),
                pa.DictionaryArray.from_arrays(rows.source.view(np.int8), SOURCES, safe=False),
                names.reasons(rows, blocked),
            ]
            yield pa.table(columns, RECOMMENDATIONS.names)

    return Table(blocks.flat_map(decode), RECOMMENDATIONS)


class ReasonNames:
    """What the values of each kind of reason stand for."""

    def __init__(self, items: pa.Array, groups: pa.Array, attributes: pa.Array | None) -> None:
        parts = [pa.nulls(1, pa.string()), items, groups, *([attributes] if attributes else [])]
        self._names, self._firsts = pa.concat_arrays(parts), np.zeros(len(KINDS), np.int64)
        self._firsts[list(ITEM_KINDS)] = 1
        self._firsts[Kind.POPULAR] = 1 + len(items)
        self._firsts[Kind.ATTRIBUTE] = 1 + len(items) + len(groups)

    def reasons(self, rows: Candidates, blocked: Array) -> pa.Array:
        used = rows.kinds != UNUSED
        if blocked.any():
            own = np.isin(rows.kinds, ITEM_KINDS)
            used[own] = ~blocked[rows.values[own]]
        cells = np.flatnonzero(used)
        kinds, values, weights = (
            each.take(cells) for each in (rows.kinds, rows.values, rows.weights)
        )
        columns = [
            pa.array(KINDS).take(kinds),
            self._names.take(self._firsts.take(kinds) + values),
            weights,
        ]
        offsets = indptr_of(reduce(np.add, used.T.view(np.uint8))).view(np.int32)
        return pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(columns, fields=REASON))


def popular_table(top_n: Broadcast[TopN], item_ids: Broadcast[pa.Array], engine: Engine) -> Table:
    """The list of someone of whom nothing is known."""

    def decode(_: int) -> pa.Table:
        nothing, chosen = Pattern.empty(np.zeros(1, INDEX)), replace(top_n.value, fill=True)
        rows = chosen.lists(nothing, Candidates.merged([]), nothing)
        columns = [item_ids.value.take(rows.item), rows.rank, chosen.popular.shares[rows.item]]
        return pa.table(columns, POPULAR.names)

    return Table(engine.parallelize([0]).map(decode), POPULAR)
