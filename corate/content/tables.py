"""What a run saves of content: both kinds of profile, and each item's similar items."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from corate.content.matching import similar_items
from corate.core.csr import CSR
from corate.core.neighbours import Neighbours
from corate.spark.grid import against_all
from corate.spark.tables import Table, id_column
from corate.stages.tables import in_parts, neighbour_table

if TYPE_CHECKING:
    from pyspark import RDD, Broadcast

    from corate.content.items import ItemProfiles
    from corate.stages.matrix import AxisName, Matrix


def profile_table(
    profiles: RDD[CSR], matrix: Matrix, axis: AxisName, names: Broadcast[pa.Array]
) -> Table:
    ids = matrix.axes(axis)[0].ids
    schema = pa.schema({axis: pa.string(), "feature": pa.string(), "weight": pa.float64()})

    def spell(part: CSR) -> pa.Table:
        owners = id_column(ids.value, part.per_entry(part.ids))
        return pa.table([owners, names.value.take(part.indices), part.values], schema.names)

    return Table(profiles.flatMap(in_parts).map(spell), schema)


def similar_item_table(items: ItemProfiles, matrix: Matrix, k: int) -> Table:
    vocabulary, size = items.vocabulary, len(matrix.items)

    def nearest(queries: CSR, blocks: Iterator[CSR]) -> Neighbours:
        return similar_items(queries, blocks, vocabulary.value.counts, k, size)

    return neighbour_table(against_all(items.blocks, items.blocks, nearest), matrix, "item")
