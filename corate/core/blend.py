"""Content's matches as candidates, alone or blended with the neighbours' affinities."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from corate.core.candidates import CONTENT, NEIGHBOURS, UNUSED, Candidates, Kind
from corate.core.content import Matches, Vocabulary, matches
from corate.core.csr import CSR, Pattern
from corate.core.entries import leading, pair_keys, ranks_within
from corate.core.measures import settle
from corate.core.packing import INDEX, Array

_MATCH_HELD_DOWN, _MATCH_OF_THE_CROWD, _AFFINITY_TO_BEAT = 3, 8, 10  # by rank
_LEAST_TO_BEAT = 1 / 3  # of the best affinity, where affinities are few or fall off steeply
_JUST_ABOVE = 1.001


@dataclass(frozen=True)
class Blend:
    """score = affinity + the user's strength × the item's lean × cosine.

    Strength is `weight` times the best affinity, or times 1 for a user without any. Where few
    attributes describe many items, all cosines are high and would crowd out the neighbours. So it
    is lowered until the third-best match is worth at most `ceiling` times the tenth affinity.
    That would keep out a few new items that are alike, so the best of them may take place `n`.
    """

    weight: float
    ceiling: float
    lean: Array
    depth: int
    n: int

    def candidates(
        self,
        profiles: CSR,
        seen: Pattern,
        affinities: Candidates,
        items: Iterable[CSR],
        vocabulary: Vocabulary,
    ) -> Candidates:
        """Each user's `depth` best. `affinities` are from user neighbours."""
        keys, depth = (
            pair_keys(affinities.user, affinities.item),
            max(self.depth, _MATCH_OF_THE_CROWD),
        )
        found = matches(profiles, seen, items, vocabulary, self.lean, depth, keys)
        owners, lean = profiles.positions(found.user), self.lean[found.item]

        def blended(share: Array) -> Candidates:
            return _best(_with_affinities(_of_matches(found, share), affinities, keys), self.depth)

        share = self._strength(profiles, affinities, found, _MATCH_HELD_DOWN)[owners] * lean
        candidates = blended(share)
        if not len(keys):
            return candidates
        last_place = _at_rank(self.n, profiles, candidates.user, candidates.score)[owners]
        most = self._strength(profiles, affinities, found, _MATCH_OF_THE_CROWD)[owners] * lean
        raised = np.minimum(_ratio(_JUST_ABOVE * last_place, found.cosine), most).clip(min=share)
        unknown = ~np.isin(pair_keys(found.user, found.item), keys, assume_unique=True)
        return blended(np.where((ranks_within(found.user) == 1) & unknown, raised, share))

    def _strength(
        self, users: Pattern, affinities: Candidates, found: Matches, held_down: int
    ) -> Array:
        best, tenth = (
            _at_rank(at, users, affinities.user, affinities.score) for at in (1, _AFFINITY_TO_BEAT)
        )
        match = _at_rank(held_down, users, found.user, found.cosine * self.lean[found.item])
        most = _ratio(self.ceiling * np.maximum(tenth, _LEAST_TO_BEAT * best), match)
        return np.where(best > 0, np.minimum(self.weight * best, most), self.weight)


def _at_rank(rank: int, users: Pattern, owners: Array, values: Array) -> Array:
    """Each user's value of that rank, or 0."""
    there, by_user = ranks_within(owners) == rank, np.zeros(len(users.ids))
    by_user[users.positions(owners[there])] = values[there]
    return by_user


def _ratio(above: Array, below: Array) -> Array:
    return np.divide(above, below, np.full(len(above), np.inf), where=below > 0)


def _of_matches(found: Matches, share: Array) -> Candidates:
    """A match that is not positive takes nothing from an affinity."""
    size, share = len(share), share * (found.cosine > 0)
    terms = settle(found.terms * share[:, None])
    return Candidates(
        found.user,
        found.item,
        settle(found.cosine * share),
        np.full(size, np.nan),
        np.zeros(size, INDEX),
        np.full(size, CONTENT, np.uint8),
        np.where(terms > 0, Kind.ATTRIBUTE, UNUSED).astype(np.uint8),
        found.attributes,
        terms,
    )


def _with_affinities(content: Candidates, affinities: Candidates, known_keys: Array) -> Candidates:
    if not len(known_keys):
        return content
    keys = pair_keys(content.user, content.item)
    _, rows, entries = np.intersect1d(keys, known_keys, assume_unique=True, return_indices=True)
    affinity, known = np.zeros(len(keys)), affinities.take(entries)
    affinity[rows] = known.score
    content.predicted[rows], content.support[rows] = known.predicted, known.support

    terms = np.column_stack([affinity, content.weights])
    order = np.argsort(-terms, axis=1, kind="stable")
    reasons = {}
    for name in ("kinds", "values", "weights"):
        both = np.pad(getattr(content, name), ((0, 0), (1, 0)))
        both[rows, 0] = getattr(known, name)[:, 0]
        reasons[name] = np.take_along_axis(both, order, axis=1)
    source = np.where(affinity >= content.score, NEIGHBOURS, CONTENT).astype(np.uint8)
    return replace(content, score=settle(affinity + content.score), source=source, **reasons)


def _best(candidates: Candidates, depth: int) -> Candidates:
    rows = leading(candidates.user, candidates.item, candidates.score, depth)
    return candidates.take(rows[candidates.score[rows] > 0])
