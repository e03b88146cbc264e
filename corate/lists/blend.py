"""Content's matches as picks, alone or blended with the neighbours' votes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from corate.content.items import Vocabulary
from corate.content.kernels import settled
from corate.content.matching import Matches, matches
from corate.core.csr import CSR, Pattern, pair_keys, ranks_within
from corate.core.packing import INDEX, Array
from corate.core.scores import REASONS
from corate.lists.choice import Chooser
from corate.lists.picks import ATTRIBUTE, CONTENT, NEIGHBOURS, UNUSED, Picks

_MATCH_HELD_DOWN, _MATCH_OF_THE_CROWD, _VOTE_TO_BEAT = 3, 8, 10  # by rank
_LEAST_TO_BEAT = 1 / 3  # of the best affinity, where votes are few or fall off steeply
_JUST_ABOVE = 1.001


@dataclass(frozen=True)
class Blend:
    """score = affinity + the user's strength × the item's lean × cosine.

    Strength is `weight` times the best affinity, or times 1 for a user without votes. Where few
    attributes describe many items, all cosines are high and would crowd out the votes. So strength
    is lowered until the third-best match is worth at most `ceiling` times the tenth affinity.
    That would keep out a few new items that are alike, so the best of them may take place `n`.
    """

    weight: float
    ceiling: float
    lean: Array
    depth: int
    n: int

    def picks(
        self,
        profiles: CSR,
        seen: Pattern,
        votes: Picks,
        items: Iterable[CSR],
        vocabulary: Vocabulary,
        chooser: Chooser,
    ) -> Picks:
        """Each user's `depth` best. `votes` are from user neighbours."""
        keys, depth = pair_keys(votes.user, votes.item), max(self.depth, _MATCH_OF_THE_CROWD)
        found = matches(profiles, seen, items, vocabulary, self.lean, depth, keys)
        owners, lean = profiles.positions(found.user), self.lean[found.item]

        def blended(share: Array) -> Picks:
            return _best(_with_votes(_of_matches(found, share, chooser), votes, keys), self.depth)

        share = self._strength(profiles, votes, found, _MATCH_HELD_DOWN)[owners] * lean
        picks = blended(share)
        if not len(keys):
            return picks
        last_place = _at_rank(self.n, profiles, picks.user, picks.score)[owners]
        most = self._strength(profiles, votes, found, _MATCH_OF_THE_CROWD)[owners] * lean
        raised = np.minimum(_ratio(_JUST_ABOVE * last_place, found.cosine), most).clip(min=share)
        unvoted = ~np.isin(pair_keys(found.user, found.item), keys, assume_unique=True)
        return blended(np.where((ranks_within(found.user) == 1) & unvoted, raised, share))

    def _strength(self, users: Pattern, votes: Picks, found: Matches, held_down: int) -> Array:
        best, tenth = (_at_rank(at, users, votes.user, votes.score) for at in (1, _VOTE_TO_BEAT))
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


def _of_matches(found: Matches, share: Array, chooser: Chooser) -> Picks:
    """A match that is not positive takes nothing from a vote."""
    size, share = len(share), share * (found.cosine > 0)
    terms = settled((found.terms * share[:, None]).ravel()).reshape(size, REASONS)
    return Picks(
        found.user,
        found.item,
        settled(found.cosine * share),
        chooser.expected(found.user, found.item),
        np.zeros(size, INDEX),
        np.full(size, CONTENT, np.uint8),
        np.where(terms > 0, ATTRIBUTE, UNUSED).astype(np.uint8),
        found.attributes,
        terms,
    )


def _with_votes(content: Picks, votes: Picks, vote_keys: Array) -> Picks:
    if not len(vote_keys):
        return content
    keys = pair_keys(content.user, content.item)
    _, rows, entries = np.intersect1d(keys, vote_keys, assume_unique=True, return_indices=True)
    affinity, voted = np.zeros(len(keys)), votes.take(entries)
    affinity[rows] = voted.score
    content.predicted[rows], content.support[rows] = voted.predicted, voted.support

    terms = np.column_stack([affinity, content.weights])
    order = np.argsort(-terms, axis=1, kind="stable")
    reasons = {}
    for name in ("kinds", "values", "weights"):
        both = np.pad(getattr(content, name), ((0, 0), (1, 0)))
        both[rows, 0] = getattr(voted, name)[:, 0]
        reasons[name] = np.take_along_axis(both, order, axis=1)
    source = np.where(affinity >= content.score, NEIGHBOURS, CONTENT).astype(np.uint8)
    return replace(content, score=settled(affinity + content.score), source=source, **reasons)


def _best(picks: Picks, depth: int) -> Picks:
    picks = picks.take(np.lexsort([picks.item, -picks.score, picks.user]))
    return picks.take((picks.rank <= depth) & (picks.score > 0))
