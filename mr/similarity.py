"""Everyone's nearest neighbours, in three MapReduce steps.

    python mr/similarity.py [-r inline|local|hadoop] [--config FILE] [--set KEY=VALUE]... FILE...

Prints user, neighbour, similarity and overlap. Below, a row is a user and a column is an item;
method=item swaps the two.

Rows are hashed into blocks, and each pair of blocks is a tile with a reducer call to itself. The
co-ratings of a pair of rows all lie in one tile, so their sums are combined there and only the
best k leave it. An item that everyone rated is spread over all the tiles.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from corate.core.measures import MEASURES
from corate.mapreduce import MRStep
from corate.mapreduce.command import Command
from corate.mapreduce.records import Records, batches, by_block
from corate.mapreduce.stripes import best, best_of_all, contenders, stripes
from corate.mapreduce.values import as_pairs, merged_ratings, tile_of


class Similarity(Command):
    def steps(self) -> list[MRStep]:
        return [
            self.reading_step(reducer=self.merge_repeats),
            MRStep(mapper=self.deal_to_tiles, reducer=self.compare_rows),
            MRStep(reducer=self.keep_nearest),
        ]

    def merge_repeats(self, block: int, pieces: Iterable[pa.Table]) -> Records:
        """block of users, their lines -> block, their ratings"""
        log = pa.concat_tables(pieces)
        ratings = merged_ratings(log, self.plan)
        self.count("rows dropped: repeats", len(log) - len(ratings))
        for batch in batches(ratings):
            yield block, batch

    def deal_to_tiles(self, _: int, ratings: pa.Table) -> Records:
        """ratings -> (block, other block), ratings: for each tile in which their block is"""
        for block, piece in by_block(ratings, "row", self.plan.blocks):
            for other in range(self.plan.blocks):
                for tile in {(block, other), (other, block)}:
                    yield tile, piece

    def compare_rows(self, tile: list[int], pieces: Iterable[pa.Table]) -> Records:
        """tile, its ratings -> row of the first block, its nearest rows in the second"""
        chosen = self.plan.settings.neighbours
        measure, shrinkage = MEASURES[chosen.measure], float(chosen.shrinkage)
        ids, norms, counts, ours, theirs = tile_of(tile, pa.concat_tables(pieces), self.plan)

        # Pivot by column. A stripe is one row's co-ratings with all the rows of the other block.
        for stripe in stripes(ours.rows, ours.columns, theirs.rows, theirs.columns):
            row, others = stripe.row, stripe.others

            # Combine: add the co-ratings up into the sums of each pair.
            x, y = ours.values[stripe.left], theirs.values[stripe.right]
            overlaps, zeros = stripe.sum(), np.zeros(len(others))
            offsets, moments = zeros, [zeros] * 4
            if measure.needs_moments:
                moments = [stripe.sum(terms) for terms in (x, y, x * x, y * y)]
            if self.plan.settings.prediction.formula == "offset":
                differences = ours.ratings[stripe.left] - theirs.ratings[stripe.right]
                offsets = stripe.sum(differences) / overlaps
            wholes = [norms[row], norms[others], counts[row], counts[others], self.plan.columns]
            pairs = as_pairs(overlaps, stripe.sum(x * y), *moments, *wholes)

            # Reduce each pair's sums to its similarity, and keep the best.
            scores = np.minimum([measure.finish(pair, shrinkage) for pair in pairs], 1.0)
            eligible = (scores > 0) & (overlaps >= chosen.min_overlap) & (others != row)
            nearest = [
                (ids[others[at]], similarity, int(overlaps[at]), offsets[at])
                for at, similarity in contenders(scores, eligible, chosen.k)
                if similarity > 0
            ]
            if nearest:
                yield ids[row], best(nearest, chosen.k)

    def keep_nearest(self, row: str, lists: Iterable[list[Any]]) -> Records:
        """row, its nearest in each tile -> row, (neighbour, similarity, overlap)"""
        for neighbour, similarity, overlap, _ in best_of_all(
            lists, self.plan.settings.neighbours.k
        ):
            yield row, (neighbour, similarity, overlap)


if __name__ == "__main__":
    Similarity.run()
