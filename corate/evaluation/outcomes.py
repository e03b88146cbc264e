"""Where a contender's lists put the held-out items, and how far off its predictions are."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from corate.core.entries import find_keys, pair_keys, ranks_within, split_keys
from corate.core.packing import Array
from corate.core.scale import RatingScale
from corate.data.ids import encode_ids
from corate.engine import Blocks, Broadcast
from corate.evaluation.holdout import Fold
from corate.evaluation.partitions import by_user, keys_of
from corate.evaluation.truth import Truth
from corate.settings import Settings

_RELEVANT_PLACE = 0.8  # on the scale


@dataclass(frozen=True)
class Criteria:
    """What counts in one fold. The arrays are by item."""

    n: int
    scale: RatingScale | None
    relevant_from: float | None
    offered: Array
    barred: Array  # by a rule; an item that the run has never met is neither offered nor barred
    raters: Array
    user_count: int


@dataclass(frozen=True)
class Outcome:
    """A contender's answers to one block of `Truth`."""

    users: Array  # with `items`, the lists: by user, and then in order
    items: Array
    errors: Array | None = None  # for each held-out pair
    rows: int = 0  # that were given for users who are due a list
    dropped: int = 0  # of those, the repeated or not on offer


def criteria_for(fold: Fold, offered: Array, facts: dict[str, Any], settings: Settings) -> Criteria:
    """`facts` are those of the run whose lists are scored."""
    least, counts = settings.evaluate.relevant_from, fold.counts
    scale = RatingScale(*facts["scale"]) if facts["scale"] else None
    if least is None and scale:
        bottom = min(scale.low, 0)
        least = float(f"{bottom + _RELEVANT_PLACE * (scale.high - bottom):.12g}")
    barred = ((counts.rows > 0) | fold.past.listed_items) & ~offered
    return Criteria(
        settings.recommend.n, scale, least, offered, barred, counts.raters, counts.users
    )


def outcome_of_lists(
    fold: Fold,
    criteria: Broadcast[Criteria],
    lists: Blocks[pa.Table],
    predictions: Blocks[pa.Table] | None = None,
) -> Blocks[Outcome]:
    """`lists` has user, item and rank; `predictions` a predicted_rating for each held-out pair."""
    engine, count, items = fold.truth.engine, fold.truth.num_partitions, fold.past.items
    predicts = predictions is not None

    def work(_: int, truths: list[Truth], given: list[pa.Table], rated: list[pa.Table]) -> Outcome:
        truth = truths[0]
        errors = _errors(truth, rated, items.value) if predicts else None
        if not given:
            return Outcome(np.empty(0, int), np.empty(0, int), errors)
        return _cleaned(pa.concat_tables(given), truth, items.value, criteria.value, errors)

    ranked = lists.map(lambda part: part.select(["user", "item", "rank"]))
    rated = (predictions or engine.parallelize([])).map(
        lambda part: part.select(["user", "item", "predicted_rating"])
    )
    sides = fold.truth.keyed_by_partition(), by_user(ranked, count), by_user(rated, count)
    return engine.cogroup(count, work, *sides)


def same_for_all(truth: Truth, wanted: Array, ranking: Array, criteria: Criteria) -> Outcome:
    """For each `wanted` user, the first n items of `ranking` that they may be offered."""
    n, places = criteria.n, np.full(len(criteria.offered), np.iinfo(np.int32).max)
    places[ranking] = np.arange(len(ranking))
    barred = truth.barred[wanted[truth.barred >> 32]]
    for _ in range(2):  # few of a user's items rank high enough to be in the way
        users, items = split_keys(barred)
        barred = barred[places[items] < n + np.bincount(users, minlength=len(wanted))[users]]
    depths = np.minimum(np.bincount(barred >> 32, minlength=len(wanted)) + n, len(ranking))
    users = np.repeat(np.arange(len(wanted), dtype=np.int32), depths * wanted)
    items = ranking[ranks_within(users) - 1]
    return Outcome(*_first(n, users, items, ~find_keys(barred, pair_keys(users, items))[0]))


def _cleaned(
    lists: pa.Table, truth: Truth, item_ids: pa.Array, criteria: Criteria, errors: Array | None
) -> Outcome:
    """An item that may not be offered takes no place. One that the log lacks does: it is -1."""
    users, items = encode_ids(lists["user"], truth.ids), encode_ids(lists["item"], item_ids)
    ranks, order = lists["rank"].to_numpy(), np.argsort(users, kind="stable")
    if ((np.diff(users[order]) == 0) & (np.diff(ranks[order]) <= 0)).any():
        order = np.lexsort([items, ranks, users])
    order = order[np.r_[truth.due, False][users[order]]]
    users, items = users[order], items[order]
    keys = pair_keys(users, items)
    allowed = np.zeros(len(keys), bool)
    allowed[np.unique(keys, return_index=True)[1]] = True
    barred = find_keys(truth.barred, keys)[0] | criteria.barred[items]
    allowed = (items < 0) | (allowed & ~barred)
    return Outcome(
        *_first(criteria.n, users, items, allowed), errors, len(keys), int((~allowed).sum())
    )


def _first(n: int, users: Array, items: Array, allowed: Array) -> tuple[Array, Array]:
    users, items = users[allowed], items[allowed]
    early = ranks_within(users) <= n
    return users[early], items[early]


def _errors(truth: Truth, parts: list[pa.Table], item_ids: pa.Array) -> Array:
    predicted = np.full(len(truth.keys), np.nan)
    for part in parts:
        places = np.searchsorted(truth.keys, keys_of(part, truth.ids, item_ids))
        predicted[places] = part["predicted_rating"].to_numpy()
    return predicted - truth.ratings
