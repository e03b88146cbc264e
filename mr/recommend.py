"""Everyone's top n, in five MapReduce steps: the three of similarity.py, a join and a merge.

    python mr/recommend.py [-r inline|local|hadoop] [--config FILE] [--set KEY=VALUE]... FILE...

Prints user, item, rank and score. The join has tiles too: the neighbours of a block of rows meet
the ratings in a block of columns, so all the terms of a score lie in one tile.
"""

from collections.abc import Iterable

import pyarrow as pa
from similarity import Similarity

from corate.core.entries import ranks_within
from corate.mapreduce import MRStep
from corate.mapreduce.best import best_of_all
from corate.mapreduce.records import Records, batches, by_block, encode_sorted, is_links, joined
from corate.mapreduce.scores import best_items, gathered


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
        """A step reads only the one before it, so the ratings travel along, under their tile."""
        held = list(pieces)
        yield from self.compare_rows(tile, held)
        if tile[0] == tile[1]:
            yield from ((tile, piece) for piece in held)

    def keep_nearest_and_pass_ratings(
        self, key: int | list[int], tables: Iterable[pa.Table]
    ) -> Records:
        if isinstance(key, int):
            tables = [best_of_all(tables, self.plan.settings.neighbours.k)]
        for table in joined(tables):
            yield from ((key, batch) for batch in batches(table))

    def deal_to_join(self, key: int | list[int], table: pa.Table) -> Records:
        """links or ratings -> (block of links, block of columns), the same"""
        if is_links(table):
            for columns in range(self.plan.column_blocks):
                yield (key, columns), table
        else:
            for columns, piece in by_block([table], "column", self.plan.column_blocks):
                for links in range(self.plan.link_blocks):
                    yield (links, columns), piece

    def score_items(self, _: list[int], tables: Iterable[pa.Table]) -> Records:
        """tile, its links and ratings -> block of users, their best items in the tile"""
        links, ratings = gathered(tables)
        if ratings:
            scored = best_items(pa.concat_tables(links), pa.concat_tables(ratings), self.plan)
            yield from by_block(scored, "user", self.plan.list_blocks)

    def keep_top_n(self, _: int, scored: Iterable[pa.Table]) -> Records:
        """block of users, their best in each tile -> user, item, rank, score"""
        lists = best_of_all(scored, self.plan.settings.recommend.n)
        (users,) = encode_sorted(lists["user"])[1]
        for batch in batches(lists.add_column(2, "rank", [ranks_within(users)])):
            yield None, batch


if __name__ == "__main__":
    Recommend.run()
