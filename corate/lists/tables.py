"""The lists, the items and the popular list, with ids as they were typed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from corate.content.columns import by_number
from corate.content.fields import title_column
from corate.core.csr import Pattern
from corate.core.packing import INDEX
from corate.lists.choice import Chooser
from corate.lists.picks import KINDS, SOURCES, UNUSED, Picks
from corate.spark.tables import PART_ROWS, Table, id_column

if TYPE_CHECKING:
    from pyspark import RDD, Broadcast

    from corate.input import Catalogue
    from corate.stages.matrix import Matrix

REASON = pa.struct({"kind": pa.string(), "value": pa.string(), "weight": pa.float64()})
RECOMMENDATIONS = pa.schema(
    {
        "user": pa.string(),
        "item": pa.string(),
        "rank": pa.int32(),
        "score": pa.float64(),
        "predicted_rating": pa.float64(),
        "support": pa.int32(),
        "source": pa.string(),
        "reasons": pa.list_(REASON),
    }
)
POPULAR_ITEMS = pa.schema({"item": pa.string(), "rank": pa.int32(), "score": pa.float64()})


def recommendation_table(
    candidates: RDD[tuple[Any, ...]],
    matrix: Matrix,
    chooser: Broadcast[Chooser],
    attributes: Broadcast[pa.Array] | None,
) -> Table:
    """Each element of `candidates` is a block of users with their picks."""
    user_ids, item_ids, has_ratings = matrix.users.ids, matrix.items.ids, matrix.has_ratings

    def spell(pair: tuple[Any, ...]) -> Iterator[pa.Table]:
        seen, picks = pair[0].seen, pair[1]
        no_value = pa.nulls(1, pa.string())
        named = attributes.value if attributes else no_value
        values = [no_value, item_ids.value, no_value, named, chooser.value.shelves.names]
        step = max(PART_ROWS // min(chooser.value.n, len(item_ids.value)), 1)
        for first in range(0, len(seen.ids), step):
            users = seen.between(first, first + step)
            rows = chooser.value.lists(users, picks.of_users(users.ids[0], users.ids[-1] + 1))
            columns = [
                id_column(user_ids.value, rows.user),
                id_column(item_ids.value, rows.item),
                rows.rank,
                rows.score,
                rows.predicted if has_ratings else pa.nulls(len(rows.user), pa.float64()),
                rows.support.view(np.int32),
                pa.DictionaryArray.from_arrays(rows.source.view(np.int8), SOURCES, safe=False),
                _reasons(rows, values),
            ]
            yield pa.table(columns, RECOMMENDATIONS.names)

    return Table(candidates.flatMap(spell), RECOMMENDATIONS)


def _reasons(picks: Picks, values_by_kind: list[pa.Array]) -> pa.Array:
    used = picks.kinds != UNUSED
    kinds = picks.kinds[used]
    firsts = np.cumsum([0, *map(len, values_by_kind)])
    values = pa.concat_arrays(values_by_kind).take(firsts[kinds] + picks.values[used])
    columns = [pa.array(KINDS).take(kinds), values, pa.array(picks.weights[used])]
    indptr = np.r_[0, np.cumsum(used.sum(axis=1))].astype(np.int32)
    return pa.ListArray.from_arrays(indptr, pa.StructArray.from_arrays(columns, fields=REASON))


def item_table(matrix: Matrix, catalogue: Catalogue | None) -> Table:
    items, ids = matrix.items, matrix.items.ids.value
    titles = pa.nulls(len(ids), pa.string())
    if catalogue and (column := title_column(catalogue)):
        titles = by_number(catalogue, [column], ids)[column]
    columns = {
        "item": ids,
        "title": titles,
        "ratings": items.counts.astype(np.int64),
        "mean_rating": pa.array(items.means, mask=(items.counts == 0) | (not matrix.has_ratings)),
    }
    return Table.of(matrix.blocks.context, pa.table(columns))


def popular_table(matrix: Matrix, chooser: Broadcast[Chooser]) -> Table:
    """The list of someone of whom nothing is known."""
    item_ids = matrix.items.ids

    def spell(_: int) -> pa.Table:
        nothing = Pattern(np.zeros(1, INDEX), np.zeros(2, INDEX), np.empty(0, INDEX))
        shelves = replace(chooser.value.shelves, declared=nothing)
        rows = replace(chooser.value, shelves=shelves, fill=True).lists(nothing, Picks.merged([]))
        columns = [item_ids.value.take(rows.item), rows.rank, shelves.popularity[rows.item]]
        return pa.table(columns, POPULAR_ITEMS.names)

    return Table(matrix.blocks.context.parallelize([0], 1).map(spell), POPULAR_ITEMS)
