"""Everyone's nearest neighbours, in three MapReduce steps.

    python mr/similarity.py [-r inline|local|hadoop] [--config FILE] [--set KEY=VALUE]... FILE...

Prints user, neighbour, similarity and overlap. Below, a row is a user and a column is an item;
method=item swaps the two.

Rows are hashed into blocks, and each pair of blocks is a tile with a reducer call to itself. The
co-ratings of a pair of rows all lie in one tile, so their sums are combined there and only the
best k leave it. An item that everyone rated is spread over all the tiles.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from corate.core.measures import MEASURES, Pair, settle
from corate.mapreduce import MRStep
from corate.mapreduce.best import best, best_of_all
from corate.mapreduce.command import Command
from corate.mapreduce.records import LINKS, Records, batches, by_block
from corate.mapreduce.stripes import Coordinates, stripes
from corate.mapreduce.values import Tile, merged_ratings, tile_of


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
        for block, piece in by_block([ratings], "row", self.plan.blocks):
            for other in range(self.plan.blocks):
                for tile in {(block, other), (other, block)}:
                    yield tile, piece

    def compare_rows(self, tile: list[int], pieces: Iterable[pa.Table]) -> Records:
        """tile, its ratings -> block, links from its rows to their nearest in the tile"""
        links = self.nearest_in(tile_of(tile, pa.concat_tables(pieces), self.plan))
        return by_block(links, "row", self.plan.link_blocks)

    def nearest_in(self, tile: Tile) -> Iterator[pa.Table]:
        ids, norms, counts, ours, theirs = tile
        chosen = self.plan.settings.neighbours
        measure, everyone = MEASURES[chosen.measure], np.arange(len(ids))

        # Pivot by column. A stripe is one row's co-ratings with all the rows of the other block.
        for batch in stripes(ours.entries, theirs.entries, barred=Coordinates(everyone, everyone)):
            rows, others = batch.rows, batch.others

            # Combine: add the co-ratings up into the sums of each pair.
            x, y = batch.of_left(ours.values), batch.of_right(theirs.values)
            overlaps, zeros = batch.sum(), np.zeros(len(rows))
            offsets, moments = zeros, [zeros] * 4
            if measure.needs_moments:
                moments = [batch.sum(terms) for terms in (x, y, x * x, y * y)]
            if self.plan.settings.prediction.formula == "offset":
                differences = batch.of_left(ours.ratings) - batch.of_right(theirs.ratings)
                offsets = batch.sum(differences) / overlaps
            wholes = [norms[rows], norms[others], counts[rows], counts[others], self.plan.columns]
            pairs = Pair(overlaps, batch.sum(x * y), *moments, *wholes)

            # Reduce each pair's sums to its similarity, and keep the best.
            with np.errstate(all="ignore"):  # where a measure is undefined, it gives 0
                scores = settle(np.minimum(measure.finish(pairs, chosen.shrinkage), 1.0))
            eligible = (scores > 0) & (overlaps >= chosen.min_overlap)
            top = best(rows, others, scores, eligible, chosen.k)
            ends = [ids.take(rows[top]), ids.take(others[top])]
            yield pa.table([*ends, scores[top], overlaps[top], offsets[top]], LINKS)

    def keep_nearest(self, _: int, links: Iterable[pa.Table]) -> Records:
        """block, its rows' nearest in each tile -> row, neighbour, similarity, overlap"""
        nearest = best_of_all(links, self.plan.settings.neighbours.k)
        for batch in batches(nearest.drop_columns("offset")):
            yield None, batch


if __name__ == "__main__":
    Similarity.run()
