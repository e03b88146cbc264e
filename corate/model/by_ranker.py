"""One user's candidates, by the ranker that the run learned."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

import numpy as np
import pyarrow as pa

from corate.core.candidates import Candidates
from corate.core.links import Link, Links
from corate.core.packing import Array
from corate.core.ranker import Ranker, Ranking
from corate.core.scale import Scale
from corate.core.signals import Evidence, Signal
from corate.core.softmax import Weights
from corate.core.trends import ItemFeatures
from corate.errors import InputError
from corate.model.catalogue import RunItems
from corate.model.history import History
from corate.model.links import StoredLinks
from corate.runs import Run

_SPREADS_BELOW = 1.0


class _TemperedWeights(Weights):
    """A backtest has hardly a user with as few items as a cart, or who was here a moment ago.
    The weights that a straight line gives them are far off, so they get those of nearer users."""

    def of(self, choosers: Array) -> Array:
        least = self.chooser_means - _SPREADS_BELOW * self.chooser_spreads
        return super().of(np.maximum(choosers, least))


class ByRanker:
    def __init__(self, run: Run, catalogue: RunItems, scale: Scale) -> None:
        stored, self._scale = run.manifest["facts"]["model"]["ranker"], scale
        self._timed = run.manifest["facts"]["newest"] is not None
        try:
            self._ranker = _restored(stored, catalogue.table, catalogue.offered)
            self._require_known(stored)
        except KeyError as unknown:
            raise InputError(
                f"{run.folder}: the ranker of run {run.id}, by corate {run.manifest['version']}, "
                f"differs from this release's in {unknown}. Load it with that release, or compute "
                "the run again."
            ) from None
        self._links = StoredLinks(run, len(catalogue))
        self._rankings: dict[int, Ranking] = {}

    def candidates(self, history: History, n: int, depth: int, personal_only: bool) -> Candidates:
        evidence, ranker, ranking = self._evidence(history), self._ranker, self._ranking(n, depth)
        self._links.fetch(evidence.link_rows(ranker.link_offsets))
        if Signal.TWO_HOP in ranker.signals:
            evidence = replace(evidence, seeds=ranking.seeds(evidence))
            self._links.fetch(evidence.link_rows(ranker.link_offsets))
        return ranking.lists(evidence, depth, personal_only)

    def similar(self, items: Array) -> Links:
        return self._links.of_kind(Link.SIMILARITY, items)

    def _evidence(self, history: History) -> Evidence:
        ratings, nothing = history.ratings, Candidates.merged([])
        preferences = ratings.mapped(self._scale.preference)
        visits = history.visits if self._timed else None
        return Evidence(preferences, history.seen, nothing, nothing, visits)

    def _ranking(self, n: int, depth: int) -> Ranking:
        """Longer lists need more candidates. Doubling keeps the rankings few."""
        quota = self._ranker.quota
        while quota < max(n, depth // 2):
            quota *= 2
        if quota not in self._rankings:
            self._rankings[quota] = Ranking(replace(self._ranker, quota=quota), self._links.index)
        return self._rankings[quota]

    def _require_known(self, stored: dict[str, Any]) -> None:
        ranker, kinds = self._ranker, [kind.name.lower() for kind in Link]
        for then, now in ((stored["features"], ranker.feature_names), (stored["links"], kinds)):
            if then != now:
                raise KeyError(", ".join(sorted({*then} ^ {*now})) or "the order of its features")
        of_user = self._evidence(History()).user_features(ranker.now).shape[1]
        if of_user != len(stored["weights"]["chooser_means"]):
            raise KeyError("the features of a user")


def _restored(stored: dict[str, Any], items: pa.Table, offered: Array) -> Ranker:
    """Raises KeyError for a name that only one of the run and this release knows."""
    known = {signal.name.lower(): signal for signal in Signal}
    given: dict[str, Any] = {
        name.removeprefix("feature_"): _array(items[name])
        for name in items.column_names
        if name.startswith("feature_")
    }
    given |= {
        "names": tuple(stored["item_features"]),
        "popularities": tuple(stored["popularities"]),
    }
    return Ranker(
        tuple(known[name] for name in stored["signals"]),
        ItemFeatures(**{each.name: given[each.name] for each in fields(ItemFeatures)}),
        offered,
        stored["now"],
        _array(items["bonus"]),
        stored["quota"],
        _TemperedWeights(*(np.array(stored["weights"][each.name]) for each in fields(Weights))),
    )


def _array(column: pa.ChunkedArray) -> Array:
    """A copy, as numba would compile its kernels again for a read-only array."""
    if pa.types.is_list(column.type):
        return column.combine_chunks().flatten().to_numpy().reshape(len(column), -1).copy()
    return column.to_numpy().copy()
