"""Which backtest a log supports, and the weights that are learned from it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from corate.core import softmax
from corate.core.candidates import KINDS, Kind
from corate.core.packing import Array
from corate.core.ranker import Ranker
from corate.core.signals import Signal
from corate.data.matrix import Matrix
from corate.engine import Cache
from corate.settings import Settings
from corate.stages.backtest import MOST_USERS, Backtest, Split, hold_out

LEAST_USERS = 30  # with fewer, a backtest teaches less than affinity knows
_ENOUGH_USERS = 100  # with fewer, the next kind of backtest is tried
_MOST_WINDOWS = 3
_OF_BATCH_ONLY = Kind.SIMILAR_USERS, Kind.ATTRIBUTE  # a list on demand lacks these signals
_NAMES = {"item": "item neighbours", "similar_users": "user neighbours", "attribute": "content"}


@dataclass(frozen=True)
class Learned:
    split: Split
    signals: tuple[Signal, ...]
    weights: softmax.Weights
    on_demand_weights: softmax.Weights
    facts: dict[str, Any]


@dataclass(frozen=True)
class Backtests:
    for_ranker: list[Backtest]  # windows of one kind, the latest first
    for_demand: list[Backtest]  # the windows in time, however few users returned in them


def plan_backtests(
    matrix: Matrix, catalogued: Array, settings: Settings, cache: Cache
) -> Backtests:
    """The first kind with enough users, or else the first with any to speak of."""
    if matrix.users.lengths.filled < LEAST_USERS:
        return Backtests([], [])
    asked, tried = settings.ranker.backtest, dict[Split, list[Backtest]]()
    splits: list[Split] = ["time", "last", "random"] if matrix.has_times else ["random"]
    for split in sorted(splits, key=lambda split: split != asked):
        tried[split] = _windows(matrix, split, catalogued, settings, cache)
        if _users(tried[split]) >= (LEAST_USERS if split == asked else _ENOUGH_USERS):
            return Backtests(tried[split], tried.get("time", []))
    usable = (windows for windows in tried.values() if _users(windows) >= LEAST_USERS)
    return Backtests(next(usable, []), tried.get("time", []))


def _windows(
    matrix: Matrix, split: Split, catalogued: Array, settings: Settings, cache: Cache
) -> list[Backtest]:
    """One window in time has one set of best sellers, whose quirks the weights would take for a
    rule. So where it has few users, the windows before it are added."""
    windows: list[Backtest] = []
    while len(windows) < (_MOST_WINDOWS if split == "time" else 1) and _users(windows) < MOST_USERS:
        room = MOST_USERS - _users(windows)
        if (window := hold_out(matrix, split, catalogued, room, settings, cache)) is None:
            break
        windows.append(window)
        matrix = window.past
    return windows


def _users(windows: list[Backtest]) -> int:
    return sum(len(window.outcome.draws) for window in windows)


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
        Signal.SIMILAR_LATEST: by_item and timed,
        Signal.USER: settings.method != "item",
        Signal.CONTENT: settings.method == "hybrid",
        Signal.AGAIN: again,
        Signal.AGAIN_LATELY: again and split == "time",
        Signal.AGAIN_LATEST: again and timed,
        Signal.REPEAT_RATE: again and split == "time",
    }
    return tuple(signal for signal, used in wanted.items() if used)


def learn(windows: list[Backtest], ranker: Ranker, parts: list[softmax.Choices]) -> Learned | None:
    """`parts` has each window's candidates. None if too few users have a hit among theirs."""
    latest, choices = windows[0], softmax.Choices.joined(parts)
    if len(choices.choosers) < LEAST_USERS // 3:
        return None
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
        "backtest": latest.split,
        "users": _users(windows),
        "windows": len(windows),
        "cut": latest.cut and datetime.fromtimestamp(latest.cut, UTC).isoformat(),
        "days": latest.days,
        "weights": dict(zip(ranker.feature_names, weights.standard[:, 0].tolist(), strict=True)),
        "importance": {name: round(float(each / total), 3) for name, each in spreads.items()},
    }
    on_demand = softmax.without(choices, weights, np.isin(kinds, _OF_BATCH_ONLY))
    return Learned(latest.split, ranker.signals, weights, on_demand, facts)


def describe_ranker(facts: dict[str, Any] | None) -> str:
    if facts is None:
        return "      Too few users and likes for a backtest, so lists are ranked by affinity."
    earlier = f" and {facts['windows'] - 1} such windows before" * (facts["windows"] > 1)
    held = {
        "time": f"the last {facts['days'] or 0:g} days{earlier}",
        "last": "each user's last visit",
        "random": "a random tenth",
    }[facts["backtest"]]
    shares = sorted(facts["importance"].items(), key=lambda pair: -pair[1])
    weights = ", ".join(f"{name} {share:.0%}" for name, share in shares)
    users = f"{facts['users']:,} users" + " (once for each window)" * (facts["windows"] > 1)
    return (
        f"      Backtest {facts['backtest']}, with {users}, held out {held}.\n"
        f"      Weights: {weights}."
    )
