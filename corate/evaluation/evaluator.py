"""Lists and predictions meet the held-out ratings, block by block. Only sums leave a task."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from corate.core.csr import Sparse, pair_keys
from corate.core.packing import Array
from corate.evaluation.metrics import Mean, catalogue_metrics, novelty, ranking_metrics
from corate.spark.grid import meet, numbered, summed
from corate.spark.tables import Table
from corate.stages.blocks import route
from corate.stages.matrix import Matrix, numbers_of

if TYPE_CHECKING:
    from pyspark import RDD

GROUPS = ("all", "warm_users", "cold_users", "cold_items")
CONTENDERS = ("model", "popular")
# By (group, contender, metric) a Mean; by (contender,) how many lists each item is in.
_Sums = dict[tuple[str, ...], Any]


class _Cells(NamedTuple):
    """A value for each pair. Users count from their block's first; -1 is an unknown item."""

    users: Array
    items: Array
    values: Array

    @property
    def keys(self) -> Array:
        return pair_keys(self.users, self.items + 1)

    @staticmethod
    def joined(parts: list[_Cells]) -> _Cells:
        nothing = _Cells(np.empty(0, int), np.empty(0, int), np.empty(0))
        return _Cells(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def judge(
    tables: dict[str, Table],
    truth: RDD[pa.Table],
    matrix: Matrix,
    offered: Array,
    n: int,
    relevant_from: float | None,
) -> dict[str, Any]:
    """For each group of the held-out pairs, the metrics of the model and of "most popular"."""
    items = matrix.items
    by_popularity = np.argsort(-items.counts, kind="stable")
    referee = _Referee(
        n,
        relevant_from,
        items.counts,
        np.where(items.counts > 0, items.means, matrix.baseline.mean),
        matrix.baseline.mean,
        offered,
        by_popularity[offered[by_popularity]],
        int(np.count_nonzero(matrix.users.counts)),
    )
    sides = [
        numbered(matrix.blocks.map(lambda block: (block.seen, block.ratings.lengths))),
        _routed(truth, "rating", matrix),
        _routed(tables["recommendations"].parts, "rank", matrix),
    ]
    if "predictions" in tables:
        sides.append(_routed(tables["predictions"].parts, "predicted_rating", matrix))
    met = meet(matrix.block_count, *sides)
    sums = summed(
        met.map(lambda met: referee(*met[1][0], *map(_Cells.joined, met[2:]))),
        lambda a, b: {key: a[key] + b[key] for key in a},
    )

    groups = {group: _finished(group, sums) for group in GROUPS}
    for contender in CONTENDERS:
        groups["all"][contender] |= catalogue_metrics(sums[contender,][offered])
    return groups


def _routed(tables: RDD[pa.Table], column: str, matrix: Matrix) -> RDD[tuple[int, _Cells]]:
    user_ids, item_ids, cuts = matrix.users.ids, matrix.items.ids, matrix.cuts

    def split(table: pa.Table) -> Iterator[tuple[int, _Cells]]:
        users = numbers_of(table["user"], user_ids.value)
        items, values = numbers_of(table["item"], item_ids.value), table[column].to_numpy()
        for block, rows in route(users, cuts):
            yield block, _Cells(users[rows] - cuts[block], items[rows], values[rows])

    return tables.filter(bool).flatMap(split)


def _finished(group: str, sums: _Sums) -> dict[str, Any]:
    found: dict[str, Any] = {
        "users": sums[group, "model", "ndcg"].count,
        "ratings": sums[group, "pairs"],
    }
    for contender in CONTENDERS:
        found[contender] = {
            key[2]: mean.estimate(key[2])
            for key, mean in sums.items()
            if key[:2] == (group, contender) and mean.count
        }
    return found


@dataclass(frozen=True)
class _Referee:
    n: int
    relevant_from: float | None
    raters: Array
    item_means: Array
    mean: float
    offered: Array
    most_popular: Array
    user_count: int

    def __call__(
        self,
        seen: Sparse,
        history: Array,
        truth: _Cells,
        listed: _Cells,
        predicted: _Cells | None = None,
    ) -> _Sums:
        size, cold_user = len(history), history[truth.users] == 0
        cold_item = (truth.items < 0) | (self.raters[truth.items] == 0)
        masks = (np.ones(len(cold_user), bool), ~cold_user, cold_user, cold_item)
        groups = dict(zip(GROUPS, masks, strict=True))
        sums: _Sums = {(group, "pairs"): int(mask.sum()) for group, mask in groups.items()}

        barred = pair_keys(seen.per_entry(np.arange(size)), seen.columns + 1)
        relevant = ~np.isin(truth.keys, barred)  # what may not be offered is no possible hit
        relevant &= (truth.items < 0) | self.offered[truth.items]
        if self.relevant_from is not None:
            relevant &= truth.values >= self.relevant_from
        for contender, lists in (("model", listed), ("popular", self._popular(seen, barred))):
            sums[contender,] = np.bincount(lists.items, minlength=len(self.raters))
            full = np.bincount(lists.users, minlength=size) == self.n
            sums["all", contender, "full_lists"] = Mean.of(full)
            for group, mask in groups.items():
                wanted = _Cells(*(column[mask & relevant] for column in truth))
                for metric, mean in self._ranking(lists, wanted, size).items():
                    sums[group, contender, metric] = mean

        if predicted is not None:
            for contender, errors in self._errors(truth, predicted).items():
                for group, mask in groups.items():
                    users = truth.users[mask]
                    for metric, losses in (("rmse", errors**2), ("mae", np.abs(errors))):
                        totals = np.bincount(users, losses[mask])
                        sums[group, contender, metric] = Mean.of(totals, np.bincount(users))
        return sums

    def _popular(self, seen: Sparse, barred: Array) -> _Cells:
        """For each user, the n items with the most raters among those not seen."""
        depths = np.minimum(seen.lengths + self.n, len(self.most_popular))
        users = np.repeat(np.arange(len(depths)), depths)
        items = self.most_popular[_places_in(users)]
        unseen = ~np.isin(pair_keys(users, items + 1), barred)
        users, items = users[unseen], items[unseen]
        ranks = _places_in(users) + 1
        return _Cells(*(column[ranks <= self.n] for column in (users, items, ranks)))

    def _ranking(self, lists: _Cells, wanted: _Cells, size: int) -> dict[str, Mean]:
        """Over the users with something to find, whether or not they have a list."""
        relevant = np.bincount(wanted.users, minlength=size)
        judged = relevant > 0
        found = np.isin(lists.keys, wanted.keys)
        hits = np.zeros((judged.sum(), self.n), bool)
        hits[np.cumsum(judged)[lists.users[found]] - 1, lists.values[found].astype(int) - 1] = True
        figures = ranking_metrics(hits, relevant[judged], self.n)
        bits = np.bincount(lists.users, novelty(self.raters[lists.items], self.user_count), size)
        lengths = np.bincount(lists.users, minlength=size)
        means = {metric: Mean.of(values) for metric, values in figures.items()}
        return means | {"novelty": Mean.of(bits[judged], lengths[judged])}

    def _errors(self, truth: _Cells, predicted: _Cells) -> dict[str, Array]:
        # A user's unknown items share a key, and a prediction too.
        order = np.argsort(predicted.keys)
        ours = predicted.values[order[np.searchsorted(predicted.keys[order], truth.keys)]]
        item_means = np.where(truth.items < 0, self.mean, self.item_means[truth.items])
        return {"model": ours - truth.values, "popular": item_means - truth.values}


def _places_in(sorted_users: Array) -> Array:
    return np.arange(len(sorted_users)) - np.searchsorted(sorted_users, sorted_users)
