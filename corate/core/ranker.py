"""The learned ranker: candidates from a few signals, ordered by a linear score."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from corate.core import softmax
from corate.core.candidates import Candidates, Kind
from corate.core.entries import indptr_of
from corate.core.features import FORMS, Scored, best_rows, features_of, score
from corate.core.links import Link, Links
from corate.core.packing import INDEX, Array
from corate.core.reasons import KIND_OF, Listed, explained
from corate.core.retrieval import LinkIndex, Retrieved, Sourcing, Workspace, retrieve
from corate.core.signals import LANES, LINK_OF, Evidence, LaneRows, Signal
from corate.core.trends import ItemFeatures

QUOTA = 20  # candidates from each signal
_SEEDS = 50
_POPULAR_DEPTH = 2000  # how far down a popular list a user's unseen items are sought
_BATCH_CANDIDATES = 20_000  # as quota × users: their features stay in the cache


@dataclass(frozen=True)
class Examples:
    """Candidates to learn from, of the users who have a hit among theirs."""

    found: Retrieved
    hits: Array  # each user's add up to 1
    users: Array  # their features

    @staticmethod
    def joined(parts: Sequence[Examples]) -> Examples:
        indptr = np.cumsum(np.concatenate([[0], *(np.diff(each.found.indptr) for each in parts)]))
        rows = ((each.found.items, each.found.signals, each.hits, each.users) for each in parts)
        items, signals, hits, users = map(np.concatenate, zip(*rows, strict=True))
        return Examples(Retrieved(indptr, indptr[1:].copy(), items, signals), hits, users)


@dataclass(frozen=True)
class Ranker:
    signals: tuple[Signal, ...]
    items: ItemFeatures
    offered: Array
    now: float | None  # None drops the features that count days
    bonus: Array  # added to each item's logit
    quota: int = QUOTA
    weights: softmax.Weights | None = None
    on_demand_weights: softmax.Weights | None = None  # without user neighbours and content

    @property
    def feature_names(self) -> list[str]:
        signals = (signal.name.lower().replace("_", " ") for signal in self.signals)
        return [*(f"{signal}, {form}" for signal in signals for form in FORMS), *self.items.names]

    @property
    def feature_kinds(self) -> Array:
        general = Kind.POPULAR if self.now is None else Kind.TRENDING
        personal = np.repeat([KIND_OF[signal] for signal in self.signals], len(FORMS))
        return np.r_[personal, [general] * len(self.items.names)].astype(int)

    @cached_property
    def sourcing(self) -> Sourcing:
        quotas = np.zeros(2 * LANES, np.int64)
        quotas[list(self.signals)] = self.quota
        heated = [each for each in (Signal.RECENT, Signal.NEXT) if each in self.signals]
        quotas[Signal.RECENT_AND_HOT] = self.quota if heated else 0
        popular = self.items.most_popular(self.offered, _POPULAR_DEPTH + self.quota)
        return Sourcing(
            quotas, popular, self.quota, self.offered, self.items.heat, int([*heated, 0][0])
        )

    @property
    def link_offsets(self) -> Array:
        """The first row in `Links` of each kind that the signals follow."""
        kinds = {LINK_OF.get(signal, Link.WEIGHT) for signal in self.signals}
        return np.array([kind * len(self.offered) for kind in kinds], INDEX)

    def choices(self, examples: Examples) -> softmax.Choices:
        features = self.features(examples.found, np.arange(len(examples.hits)))
        return softmax.Choices(examples.found.indptr, features, examples.hits, examples.users)

    def features(self, found: Retrieved, rows: Array) -> Array:
        return features_of(found, np.array(self.signals, int), self.items.values, rows)


class Ranking:
    """A ranker at work on one thread, with at least the links that its users need."""

    def __init__(self, ranker: Ranker, links: LinkIndex) -> None:
        self._ranker, count = ranker, len(ranker.offered)
        self._links, self._space = links, Workspace.for_items(count)
        self._marks = np.zeros(count, np.uint16)

    def seeds(self, evidence: Evidence) -> Links:
        """Each user's best items by item neighbours, offered or not."""
        quotas, usual = np.zeros(2 * LANES, np.int64), self._ranker.sourcing
        quotas[Signal.ITEM] = _SEEDS
        only = usual._replace(
            quotas=quotas, popular=usual.popular[:0], offered=np.ones_like(usual.offered)
        )
        return Links.stacked(
            [
                Links(
                    part.ids,
                    found.indptr.astype(INDEX),
                    found.items.copy(),
                    found.signals[:, Signal.ITEM].copy(),
                )
                for part, _, found in self._batches(replace(evidence, asked=None), only)
            ]
        )

    def examples(self, evidence: Evidence) -> Examples:
        """The hits are the evidence's `asked`."""
        assert evidence.asked is not None
        parts = []
        for part, _, found in self._batches(replace(evidence, asked=None)):
            lengths = np.diff(found.indptr)
            owners = np.repeat(np.arange(len(lengths)), lengths)
            hit = evidence.asked.like(part.seen).holds(part.ids[owners], found.items)
            counts = np.bincount(owners, hit, len(lengths))
            rows, indptr = counts[owners] > 0, indptr_of(lengths[counts > 0]).astype(np.int64)
            kept = Retrieved(indptr, indptr[1:], found.items[rows], found.signals[rows])
            users = part.user_features(self._ranker.now)[counts > 0]
            parts.append(Examples(kept, hit[rows] / counts[owners[rows]], users))
        return Examples.joined(parts)

    def asked_scores(self, evidence: Evidence) -> Array:
        """A score for each of the evidence's `asked`, on the scale of its user's list."""
        scores = []
        for part, _, found in self._batches(evidence):
            shares = self._scored(part, found)[1].shares
            scores.append(
                shares[np.arange(len(shares)) >= np.repeat(found.ends, np.diff(found.indptr))]
            )
        return np.concatenate(scores)

    def lists(self, evidence: Evidence, depth: int, personal_only: bool = False) -> Candidates:
        """The best items of each user for whom any signal speaks. The fill serves the others."""
        parts, kinds = [], self._ranker.feature_kinds
        personal, signals = len(FORMS) * len(self._ranker.signals), list(self._ranker.signals)
        for part, own, found in self._batches(replace(evidence, asked=None)):
            weights, (logits, shares, signalled, usual) = self._scored(part, found)
            lengths = np.diff(found.indptr)
            if not personal_only:
                signalled = np.repeat(np.diff(indptr_of(signalled)[found.indptr]) > 0, lengths)
            logits[~signalled] = -np.inf
            rows = best_rows(found.indptr, found.ends, found.items, logits, depth)
            users = np.searchsorted(found.indptr, rows, "right") - 1
            chosen = self._ranker.features(found, rows)
            chosen[:, personal:] -= usual[users]
            chosen *= weights[users]
            terms = np.column_stack(
                [chosen[:, kinds == kind].sum(axis=1, dtype=float) for kind in range(len(Kind) + 1)]
            )
            active = np.zeros((len(rows), 2 * LANES), np.float32)
            active[:, signals] = found.signals[rows][:, signals]
            listed = Listed(part.ids[users], found.items[rows], shares[rows], active, terms)
            parts.append(explained(listed, part, own, self._links, self._marks))
        return Candidates.joined(parts)

    def _scored(self, part: Evidence, found: Retrieved) -> tuple[Array, Scored]:
        """With each user's weights."""
        ranker = self._ranker
        assert ranker.weights is not None
        weights = ranker.weights.of(part.user_features(ranker.now))
        signals = np.array(ranker.signals, int)
        return weights, score(found, signals, ranker.items.values, weights, ranker.bonus)

    def _batches(
        self, evidence: Evidence, sourcing: Sourcing | None = None
    ) -> Iterator[tuple[Evidence, LaneRows, Retrieved]]:
        """At least one, even for no users."""
        sourcing, step = (
            sourcing or self._ranker.sourcing,
            max(_BATCH_CANDIDATES // self._ranker.quota, 1),
        )
        for first in range(0, max(len(evidence.ids), 1), step):
            part = evidence.between(first, first + step) if step < len(evidence.ids) else evidence
            own, seeds, again = part.expanded(self._ranker.now, self._ranker.items.repeats)
            given = (*part.given(), again)
            found = retrieve(
                (own, seeds), given, part.seen, part.asked, self._links, sourcing, self._space
            )
            yield part, own, found
