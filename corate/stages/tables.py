"""The neighbour tables and the users' histories, with ids as they were typed."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import pyarrow as pa

from corate.core.csr import Pattern
from corate.core.neighbours import Neighbours
from corate.spark.tables import PART_ROWS, Table, id_column
from corate.stages.matrix import AxisName, Matrix, UserBlock

if TYPE_CHECKING:
    from pyspark import RDD

Block = TypeVar("Block", bound=Pattern)
HISTORY = pa.schema({"user": pa.string(), "item": pa.string(), "rating": pa.float64()})
USERS = pa.schema({"user": pa.string(), "ratings": pa.int64(), "mean_rating": pa.float64()})


def neighbour_schema(axis: AxisName) -> pa.Schema:
    return pa.schema(
        {
            axis: pa.string(),
            "neighbour": pa.string(),
            "rank": pa.int32(),
            "similarity": pa.float64(),
            "overlap": pa.int32(),
            "weight": pa.float64(),
        }
    )


def neighbour_table(neighbours: RDD[Neighbours], matrix: Matrix, axis: AxisName) -> Table:
    ids, schema = matrix.axes(axis)[0].ids, neighbour_schema(axis)

    def spell(part: Neighbours) -> pa.Table:
        own, other = (
            id_column(ids.value, part.per_entry(part.ids)),
            id_column(ids.value, part.columns),
        )
        overlap = part.overlap.view(np.int32)
        return pa.table(
            [own, other, part.rank, part.similarity, overlap, part.weight], schema.names
        )

    return Table(neighbours.flatMap(in_parts).map(spell), schema)


def history_table(matrix: Matrix) -> Table:
    user_ids, item_ids, has_ratings = matrix.users.ids, matrix.items.ids, matrix.has_ratings

    def spell(block: UserBlock) -> Iterator[pa.Table]:
        for part in in_parts(block.ratings):
            users = id_column(user_ids.value, part.per_entry(part.ids))
            ratings = part.values if has_ratings else pa.nulls(part.size, pa.float64())
            yield pa.table([users, id_column(item_ids.value, part.columns), ratings], HISTORY.names)

    return Table(matrix.blocks.flatMap(spell), HISTORY)


def user_table(matrix: Matrix) -> Table:
    user_ids, has_ratings = matrix.users.ids, matrix.has_ratings
    low, high = matrix.scale.low, matrix.scale.high

    def spell(block: UserBlock) -> pa.Table:
        ratings, counts = block.ratings, block.ratings.lengths
        means = ratings.row_sums(ratings.values.clip(low, high)) / counts.clip(min=1)
        known = pa.array(means, mask=(counts == 0) | (not has_ratings))
        return pa.table([user_ids.value.take(ratings.ids), counts, known], USERS.names)

    return Table(matrix.blocks.map(spell), USERS)


def in_parts(block: Block) -> Iterator[Block]:
    cuts = np.searchsorted(block.indptr, np.arange(0, block.size, PART_ROWS))
    for first, last in pairwise(np.unique(np.r_[cuts, len(block.ids)])):
        yield block.between(first, last)
