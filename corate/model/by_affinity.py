"""One user's candidates by item affinity, for a run without a ranker over items."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from corate.core import item_knn
from corate.core.baseline import Baseline
from corate.core.candidates import Candidates
from corate.core.csr import Pattern
from corate.core.entries import indptr_in
from corate.core.links import Links
from corate.core.measures import RESOLUTION
from corate.core.neighbours import Neighbours
from corate.core.packing import INDEX, Array
from corate.core.reshaping import invert
from corate.core.scale import Scale
from corate.core.scoring import Scoring
from corate.data.ids import encode_ids
from corate.model.catalogue import RunItems
from corate.model.history import History
from corate.runs import Run


class ByAffinity:
    """It holds all of `item_neighbours`, where the links to an item may lie anywhere."""

    def __init__(self, run: Run, catalogue: RunItems, scale: Scale) -> None:
        columns = ["item", "neighbour", "weight", "similarity"]
        table = run.as_written().read("item_neighbours", columns)
        items, neighbours = (encode_ids(ids, catalogue.ids) for ids in table.columns[:2])
        order, numbers = np.argsort(items, kind="stable"), np.arange(len(catalogue), dtype=INDEX)
        rows = indptr_in(numbers, items[order]), neighbours[order].astype(INDEX)
        weights = table["weight"].to_numpy()[order]
        self._indptr, self._targets, self._weights = invert(*rows, numbers, weights, len(numbers))
        self._similar = Links(
            numbers, *rows, table["similarity"].to_numpy()[order].astype(np.float32)
        )
        exponent = run.manifest["settings"]["recommend"]["popularity_exponent"]
        self._boost = catalogue.offered * catalogue.raters.clip(min=1) ** float(exponent)
        self._scale = scale

    def similar(self, items: Array) -> Links:
        return Links.stacked([self._similar.between(item, item + 1) for item in items.tolist()])

    def candidates(self, history: History, n: int, depth: int, personal_only: bool) -> Candidates:
        """The kernels see only the items within reach, numbered anew."""
        own, seen = history.ratings, history.seen
        spans = [np.arange(*self._indptr[item : item + 2], dtype=int) for item in own.indices]
        sources, links = np.repeat(own.indices, list(map(len, spans))), np.concatenate(spans)
        if not len(links):
            return Candidates.merged([])
        targets = self._targets[links]
        near = np.unique(np.concatenate([own.indices, seen.indices, targets]))

        def local(items: Array) -> Array:
            return np.searchsorted(near, items).astype(INDEX)

        order, ids = np.argsort(targets, kind="stable"), np.arange(len(near), dtype=INDEX)
        ones = np.full(len(links), RESOLUTION, INDEX)  # similarities would only predict ratings
        rows = ids, indptr_in(ids, local(targets[order])), local(sources[order])
        block = Neighbours(*rows, ones, ones, self._weights[links[order]], np.empty(0))
        baseline = Baseline(0.0, np.zeros(len(near)), 0.0, 0.0, 0.0)
        scoring = Scoring(
            depth, False, "weighted_mean", 0, self._scale, baseline, self._boost[near]
        )
        own, barred = replace(own, indices=local(own.indices)), local(seen.indices)
        inverse = item_knn.inverted(block, np.ones(len(near)), by_rating=False)
        best = item_knn.rank(scoring, own, Pattern(seen.ids, seen.indptr, barred), inverse)
        found = item_knn.explain(scoring, own, best, [block])
        return Candidates.of(replace(found, item=near[found.item], because=near[found.because]))
