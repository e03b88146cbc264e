"""Content's score for given pairs: the cosine of the user's profile and the item's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from corate.core.content import user_profiles
from corate.core.content_kernels import take_apart
from corate.core.csr import CSR, Pattern
from corate.core.measures import settle
from corate.core.packing import Array
from corate.core.scores import Scores
from corate.data.matrix import Matrix, UserBlock
from corate.engine import Blocks, Cache
from corate.settings import Settings
from corate.stages.gather import Rows, gather
from corate.stages.predictions import PairScorer
from corate.stages.profiles import ItemProfiles

_PROFILES_HELD = 10_000


@dataclass(frozen=True)
class _Query:
    preferences: CSR
    asked: Pattern

    @property
    def ids(self) -> Array:
        return self.asked.ids

    @property
    def named(self) -> Array:
        return np.concatenate([self.preferences.indices, self.asked.indices])

    def between(self, first: int, last: int) -> _Query:
        return _Query(self.preferences.between(first, last), self.asked.between(first, last))


def content_scorer(
    by_neighbours: PairScorer | None,
    items: ItemProfiles,
    matrix: Matrix,
    settings: Settings,
    cache: Cache,
) -> PairScorer:
    """The cosine, added to the affinity where there are neighbours."""
    vocabulary, scale, most = items.vocabulary, matrix.scale, settings.content.max_features
    profiles = Rows(items.blocks, int(items.lengths.sum()))

    def query_of(block: UserBlock, asked: Pattern) -> _Query:
        own = block.ratings.only(asked.lengths > 0)
        return _Query(own.mapped(scale.preference), asked.only(asked.lengths > 0))

    def cosines(query: _Query, rows: CSR) -> Scores:
        parts, values = [Scores.empty()], rows.values
        for first in range(0, len(query.ids), _PROFILES_HELD):
            part = query.between(first, first + _PROFILES_HELD)
            own, asked = (
                user_profiles(part.preferences, [rows], vocabulary.value, most)[0],
                part.asked,
            )
            sides = (own.indptr, own.indices, own.values), (rows.indptr, rows.indices, values)
            places = asked.per_entry(own.positions(own.ids)), rows.positions(asked.indices)
            found = take_apart(*sides, *places, vocabulary.value.attribute)[0]
            scores = settle(found.clip(min=0))
            parts.append(Scores.plain(asked.per_entry(asked.ids), asked.indices, scores))
        return Scores.joined(parts)

    def added(own: Scores, affinities: Scores) -> Scores:
        (found, places), scores = affinities.find(own.user, own.item), own.score.copy()
        scores[found] += affinities.score[places].clip(min=0)
        return Scores.plain(own.user, own.item, scores)

    def score(pairs: Blocks[Pattern]) -> Blocks[Scores]:
        queries = matrix.blocks.zip(pairs, query_of)
        found = gather(queries, profiles, cosines, Scores.joined, settings)
        return found.zip(by_neighbours(pairs), added) if by_neighbours else found

    return score
