"""Everyone's top n, in five MapReduce steps: the three of similarity.py, a join and a merge.

    python mr/recommend.py [-r inline|local|hadoop] [--config FILE] [--set KEY=VALUE]... FILE...

Prints user, item, rank and score. The join has tiles too: the neighbours of a block of rows meet
the ratings in a block of columns, so all the terms of a score lie in one tile.
"""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
from similarity import Similarity

from corate.mapreduce import MRStep
from corate.mapreduce.records import Records, block_of, by_block
from corate.mapreduce.scores import best_items, gathered
from corate.mapreduce.stripes import best_of_all


class Recommend(Similarity):
    SORT_VALUES = True  # so that a tile's neighbours come before its ratings

    def steps(self) -> list[MRStep]:
        return [
            self.reading_step(reducer=self.merge_repeats),
            MRStep(mapper=self.deal_to_tiles, reducer=self.compare_rows_and_pass_ratings),
            MRStep(reducer=self.keep_nearest_and_pass_ratings),
            MRStep(mapper=self.deal_to_join, reducer=self.score_items),
            MRStep(reducer=self.keep_top_n),
        ]

    def compare_rows_and_pass_ratings(self, tile: list[int], pieces: Iterable[pa.Table]) -> Records:
        """A step reads only the one before it, so the ratings travel along, under a number."""
        held = list(pieces)
        yield from self.compare_rows(tile, held)
        if tile[0] == tile[1]:
            yield from ((tile[0], piece) for piece in held)

    def keep_nearest_and_pass_ratings(self, key: str | int, values: Iterable[Any]) -> Records:
        if isinstance(key, str):
            yield key, best_of_all(values, self.plan.settings.neighbours.k)
        else:
            yield from ((key, piece) for piece in values)

    def deal_to_join(self, key: str | int, value: Any) -> Records:
        """neighbours or ratings -> (block of rows, block of columns), the same"""
        blocks, column_blocks = self.plan.blocks, self.plan.column_blocks
        if isinstance(key, str):
            for columns in range(column_blocks):
                yield (block_of(key, blocks), columns), [key, value]
        else:
            for columns, piece in by_block(value, "column", column_blocks):
                for rows in range(blocks):
                    yield (rows, columns), piece

    def score_items(self, _: list[int], values: Iterable[Any]) -> Records:
        """tile, its neighbours and ratings -> user, their best items in the tile"""
        yield from best_items(*gathered(values), self.plan)

    def keep_top_n(self, user: str, lists: Iterable[list[Any]]) -> Records:
        """user, their best in each tile -> user, (item, rank, score)"""
        for rank, (item, score) in enumerate(best_of_all(lists, self.plan.settings.recommend.n), 1):
            yield user, (item, rank, score)


if __name__ == "__main__":
    Recommend.run()
