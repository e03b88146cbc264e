"""The ranker over blocks of users: each gathers the links of its items, and is ranked in place."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from corate.core.candidates import Candidates
from corate.core.csr import Pattern, abreast
from corate.core.links import Link, Links, similarity_links, strongest, weight_links
from corate.core.neighbours import Neighbours
from corate.core.packing import Array
from corate.core.ranker import Examples, Ranker, Ranking
from corate.core.retrieval import LinkIndex
from corate.core.scale import Scale
from corate.core.scores import Scores
from corate.core.signals import Evidence, Signal
from corate.core.softmax import Choices
from corate.core.visits import Visits
from corate.data.matrix import UserBlock
from corate.engine import Blocks, Cache
from corate.settings import Settings
from corate.stages.blocks import block_size, cut
from corate.stages.gather import Rows, gather

V = TypeVar("V")


def item_links(
    neighbours: Blocks[Neighbours] | None,
    follows: Blocks[Links] | None,
    item_count: int,
    settings: Settings,
    cache: Cache,
) -> Rows[Links]:
    """All kinds in one table. It has a block even without either."""
    engine = cache.engine
    parts = [engine.parallelize([Links.of_nothing()])]
    if neighbours is not None:
        similar = neighbours.map(similarity_links)
        parts.append(_inverted(neighbours, item_count, settings))
        parts.append(similar.map(lambda block: block.of_kind(Link.SIMILARITY, item_count)))
    if follows is not None:
        parts.append(follows.map(lambda block: block.of_kind(Link.FOLLOWS, item_count)))
    counted = engine.union(parts).map(lambda block: ([block], block.size))
    return Rows(*cache.compute_and_reduce(counted, int.__add__))


def _inverted(neighbours: Blocks[Neighbours], item_count: int, settings: Settings) -> Blocks[Links]:
    engine = neighbours.engine
    sizes = neighbours.map(lambda block: np.bincount(block.indices, None, item_count)).reduce(
        np.add
    )
    cuts = cut(sizes + 1, 0, block_size(engine, settings), engine.cores)

    def split(block: Neighbours) -> Iterator[tuple[int, tuple[int, Links]]]:
        inverse = weight_links(block, item_count)
        for key, span in enumerate(pairwise(cuts)):
            yield key, (int(block.ids[0]), inverse.between(*span))

    return engine.cogroup(
        len(cuts) - 1, lambda _, own: strongest(abreast(own)), neighbours.flat_map(split)
    )


def evidence_of(
    users: Blocks[UserBlock],
    scale: Scale,
    visits: Blocks[Visits] | None,
    by_user: Blocks[Candidates] | None,
    by_content: Blocks[Candidates] | None,
) -> Blocks[Evidence]:
    def own(block: UserBlock) -> Evidence:
        preferences, nothing = (
            block.ratings.mapped(scale.preference),
            Candidates.merged([]),
        )
        return Evidence(preferences, block.seen, nothing, nothing)

    evidence = users.map(own)
    if visits is not None:
        evidence = evidence.zip(visits, lambda known, own: replace(known, visits=own))
    if by_user is not None:
        evidence = evidence.zip(by_user, lambda known, found: replace(known, by_user=found))
    if by_content is not None:
        evidence = evidence.zip(by_content, lambda known, found: replace(known, by_content=found))
    return evidence


@dataclass(frozen=True)
class _Query:
    evidence: Evidence
    link_offsets: Array  # not the ranker: a query may be shuffled, and a broadcast cannot

    @property
    def ids(self) -> Array:
        return self.evidence.ids

    @property
    def named(self) -> Array:
        return self.evidence.link_rows(self.link_offsets)

    def between(self, first: int, last: int) -> _Query:
        return _Query(self.evidence.between(first, last), self.link_offsets)


class RankStage:
    """All results are cut as the evidence is."""

    def __init__(
        self,
        ranker: Ranker,
        evidence: Blocks[Evidence],
        links: Rows[Links],
        settings: Settings,
        cache: Cache,
    ) -> None:
        self.ranker, self.links, self.evidence = ranker, links, evidence
        self._settings, self._cache = settings, cache
        assert ranker.sourcing  # worked out once, here
        self._shared = cache.broadcast(ranker)
        if Signal.TWO_HOP in ranker.signals:
            seeds = cache.compute(self._each(evidence, Ranking.seeds, Links.stacked))
            self.evidence = evidence.zip(seeds, lambda known, own: replace(known, seeds=own))

    def choices(self, hits: Blocks[Pattern]) -> Choices:
        found = self._each(self._asking(hits), Ranking.examples, Examples.joined)
        return self.ranker.choices(Examples.joined(found.collect()))

    def lists(self) -> Blocks[Candidates]:
        depth, personal_only = self._settings.list_depth, not self._settings.recommend.fill

        def best(ranking: Ranking, evidence: Evidence) -> Candidates:
            return ranking.lists(evidence, depth, personal_only)

        return self._cache.compute(self._each(self.evidence, best, Candidates.joined))

    def of_pairs(self, pairs: Blocks[Pattern]) -> Blocks[Scores]:
        """Each pair's score, which is comparable to those in its user's list."""

        def scores(ranking: Ranking, evidence: Evidence) -> Scores:
            asked = evidence.asked
            assert asked is not None
            return Scores.plain(
                asked.per_entry(asked.ids), asked.indices, ranking.asked_scores(evidence)
            )

        return self._cache.compute(self._each(self._asking(pairs), scores, Scores.joined))

    def _asking(self, pairs: Blocks[Pattern]) -> Blocks[Evidence]:
        return self.evidence.zip(pairs, lambda known, asked: replace(known, asked=asked))

    def _each(
        self,
        evidence: Blocks[Evidence],
        work: Callable[[Ranking, Evidence], V],
        join: Callable[[Sequence[V]], V],
    ) -> Blocks[V]:
        ranker, offsets = self._shared, self.ranker.link_offsets

        def run(query: _Query, links: Links) -> V:
            index = LinkIndex.of(links, len(ranker.value.offered))
            return work(Ranking(ranker.value, index), query.evidence)

        queries = evidence.map(lambda own: _Query(own, offsets))
        return gather(queries, self.links, run, join, self._settings)


def with_predictions(
    users: Blocks[UserBlock],
    lists: Blocks[Candidates],
    predictor: Callable[[Blocks[Pattern]], Blocks[Scores]],
) -> Blocks[Candidates]:
    """The predictor's ratings, where it has any, in place of those that the rows have."""

    def pairs(block: UserBlock, own: Candidates) -> Pattern:
        return Pattern.from_pairs(block.ratings.ids, own.user, own.item)

    def completed(own: Candidates, answers: Scores) -> Candidates:
        (found, places), predicted = answers.find(own.user, own.item), own.predicted.copy()
        predicted[found] = answers.predicted[places]
        return replace(own, predicted=predicted)

    return lists.zip(predictor(users.zip(lists, pairs)), completed)
