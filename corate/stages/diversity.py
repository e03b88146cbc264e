"""Breaking up lists of look-alikes: each block of users gathers what its candidates are like."""

from __future__ import annotations

from dataclasses import dataclass

from corate.core.candidates import Candidates
from corate.core.diversity import diversified
from corate.core.links import Links, similarity_links
from corate.core.lookup import distinct
from corate.core.neighbours import Neighbours
from corate.core.packing import Array
from corate.engine import Blocks, Cache
from corate.settings import Settings
from corate.stages.gather import Rows, gather


@dataclass(frozen=True)
class _Query:
    ids: Array  # the users who have candidates
    candidates: Candidates

    @property
    def named(self) -> Array:
        return self.candidates.item

    def between(self, first: int, last: int) -> _Query:
        ids = self.ids[first:last]
        users = (int(ids[0]), int(ids[-1]) + 1) if len(ids) else (0, 0)
        return _Query(ids, self.candidates.of_users(*users))


def diversify(
    candidates: Blocks[Candidates], similar: Blocks[Neighbours], settings: Settings, cache: Cache
) -> Blocks[Candidates]:
    diversity = settings.recommend.diversity
    depth = settings.list_depth if settings.rules.max_per_category else settings.recommend.n

    def reorder(query: _Query, links: Links) -> Candidates:
        return diversified(query.candidates, links, diversity, depth)

    blocks = cache.compute(similar.map(similarity_links))
    links = Rows(blocks, blocks.map(lambda block: block.size).reduce(int.__add__))
    queries = candidates.map(lambda own: _Query(distinct(own.user), own))
    return cache.compute(gather(queries, links, reorder, Candidates.merged, settings))
