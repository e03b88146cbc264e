"""Each block of users together with its picks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from corate.core.scores import Scores
from corate.lists.picks import Picks
from corate.spark.grid import beside, meet

if TYPE_CHECKING:
    from pyspark import RDD

    from corate.stages.matrix import Matrix


def with_votes(matrix: Matrix, votes: RDD[tuple[int, Scores]] | None) -> RDD[tuple[Any, ...]]:
    if votes is None:
        return matrix.blocks.map(lambda block: (block, Picks.merged([])))
    if votes.getNumPartitions() == matrix.block_count:  # no block's votes came in parts
        return beside(matrix.blocks, votes).map(lambda pair: (pair[0], Picks.of(pair[1][1])))
    both = beside(matrix.blocks, meet(matrix.block_count, votes))
    return both.map(lambda pair: (pair[0], Picks.of(Scores.stacked(pair[1][1]))))
