"""Which backtest a log supports, and the weights that are learned from it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from corate.core import softmax
from corate.core.candidates import KINDS
from corate.core.packing import Array
from corate.core.ranker import Examples, Ranker
from corate.core.signals import Signal
from corate.core.trends import ItemFeatures
from corate.data.matrix import Matrix
from corate.engine import Cache
from corate.settings import Settings
from corate.stages.backtest import MOST_USERS, Backtest, Split, hold_out

LEAST_USERS = 30  # with fewer, a backtest teaches less than affinity knows
_ENOUGH_USERS = 100  # with fewer, the next kind of backtest is tried
_NEWCOMER_PRIOR = 30.0  # everyone's hits count as those of this many newcomers
_NAMES = {"item": "item neighbours", "similar_users": "user neighbours", "attribute": "content"}


@dataclass(frozen=True)
class Learned:
    split: Split
    signals: tuple[Signal, ...]
    weights: softmax.Weights
    facts: dict[str, Any]


def backtests(
    matrix: Matrix, catalogued: Array, settings: Settings, cache: Cache
) -> list[Backtest]:
    """Those that were tried, with the one to learn from first, if it has `LEAST_USERS`."""
    asked, tried = settings.ranker.backtest, []
    splits: list[Split] = ["time", "last", "random"] if matrix.has_times else ["random"]
    if matrix.users.lengths.filled < LEAST_USERS:
        return []
    for split in sorted(splits, key=lambda split: split != asked):
        if (backtest := hold_out(matrix, split, catalogued, settings, cache)) is None:
            continue
        if len(backtest.outcome.draws) >= (LEAST_USERS if split == asked else _ENOUGH_USERS):
            return [backtest, *tried]
        tried.append(backtest)
    return sorted(tried, key=lambda backtest: len(backtest.outcome.draws) < LEAST_USERS)


def signals_for(matrix: Matrix, split: Split, settings: Settings) -> tuple[Signal, ...]:
    by_item, timed = settings.method != "user", matrix.has_times
    again = matrix.offers_own_items
    wanted = {
        Signal.ITEM: by_item,
        Signal.SIMILAR: by_item,
        Signal.RECENT: by_item and timed,
        Signal.NEXT: timed,
        Signal.NEXT_LATEST: timed,
        Signal.TWO_HOP: by_item and split == "random",
        Signal.USER: settings.method != "item",
        Signal.CONTENT: settings.method == "hybrid",
        Signal.AGAIN: again,
        Signal.AGAIN_LATELY: again and split == "time",
        Signal.AGAIN_LATEST: again and timed,
    }
    return tuple(signal for signal, used in wanted.items() if used)


def learn(backtest: Backtest, ranker: Ranker, examples: Examples) -> Learned | None:
    """None if too few users have a hit among their candidates."""
    if len(examples.users) < LEAST_USERS // 3:
        return None
    choices = ranker.choices(examples)
    weights = softmax.fit(choices)
    # How far each kind of signal moves the scores of a user with usual features.
    terms, kinds = weights.standard[:, 0] / weights.spreads, ranker.feature_kinds
    spreads = {
        _NAMES.get(str(KINDS[kind]), KINDS[kind]): (
            choices.features @ np.float32(terms * (kinds == kind))
        ).std(dtype=float)
        for kind in np.unique(kinds)
    }
    total = sum(spreads.values()) or 1.0
    facts = {
        "backtest": backtest.split,
        "users": len(backtest.outcome.draws),
        "cut": backtest.cut and datetime.fromtimestamp(backtest.cut, UTC).isoformat(),
        "days": backtest.days,
        "weights": dict(zip(ranker.feature_names, weights.standard[:, 0].tolist(), strict=True)),
        "importance": {name: round(float(each / total), 3) for name, each in spreads.items()},
    }
    return Learned(backtest.split, ranker.signals, weights, facts)


def demand(backtest: Backtest, then: ItemFeatures, now: ItemFeatures) -> Array | None:
    """Each item's chance of being what someone without a history wants next, up to a factor."""
    outcome, existed = backtest.outcome, backtest.past.items.counts > 0
    everyone = outcome.by_all[existed]
    if everyone.sum() < LEAST_USERS:
        return None
    hits = outcome.by_newcomers[existed] + _NEWCOMER_PRIOR * everyone / everyone.sum()
    hits *= min(everyone.sum(), MOST_USERS) / hits.sum()
    nobody = np.empty((1, 0))
    choices = softmax.Choices(np.array([0, len(hits)]), then.values[existed], hits, nobody)
    logits = (now.values * softmax.fit(choices).of(nobody)).sum(axis=1, dtype=float)
    return np.exp(logits - logits.max())


def describe_ranker(facts: dict[str, Any] | None) -> str:
    if facts is None:
        return "      The log is too small for a backtest, so lists are ranked by affinity."
    held = {
        "time": f"the last {facts['days'] or 0:g} days",
        "last": "each user's last visit",
        "random": "a random tenth",
    }[facts["backtest"]]
    shares = sorted(facts["importance"].items(), key=lambda pair: -pair[1])
    weights = ", ".join(f"{name} {share:.0%}" for name, share in shares)
    return f"      Backtest {facts['backtest']}, on {held} of {facts['users']:,} users. Weights: {weights}."
