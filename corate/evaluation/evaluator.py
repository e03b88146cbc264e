"""Outcomes become metrics, block by block. Only sums leave a task.

A user who is asked after several cuts is still one sample, so their figures are added up first.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from corate.core.entries import find_keys, pair_keys, ranks_within
from corate.core.packing import Array
from corate.engine import Blocks, Broadcast
from corate.evaluation.holdout import Fold
from corate.evaluation.metrics import (
    Mean,
    Paired,
    catalogue_metrics,
    exact,
    novelty,
    ranking_metrics,
)
from corate.evaluation.outcomes import Criteria, Outcome
from corate.evaluation.truth import Truth

GROUPS = ("all", "warm_users", "cold_users", "cold_items")
MODEL = "model"
_Sums = dict[tuple[Any, ...], Any]


@dataclass(frozen=True)
class Round:
    """A fold, and each contender's answers to it."""

    fold: Fold
    criteria: Broadcast[Criteria]
    outcomes: dict[str, Blocks[Outcome]]

    def joined_by(self, name: str, outcomes: Blocks[Outcome]) -> Round:
        return replace(self, outcomes=self.outcomes | {name: outcomes})


class _Block(NamedTuple):
    """One partition of a round."""

    truth: Truth
    criteria: Criteria
    outcomes: dict[str, Outcome]


class _Figure(NamedTuple):
    """A metric's numerator and denominator, for each user."""

    totals: Array
    counts: Array


def score(rounds: Sequence[Round], groups: Sequence[str] = GROUPS) -> dict[str, Any]:
    """For each group of the held-out pairs: each contender's metrics, and the model's lead."""
    sums = _summed(rounds, lambda blocks: _group_sums(blocks, groups) | _list_sums(blocks))
    names = list(rounds[0].outcomes)
    found: dict[str, Any] = {
        group: {"users": sums[group, MODEL, "ndcg"].users, "ratings": sums[group, "pairs"]}
        | {name: {} for name in names}
        | {"differences": {name: {} for name in names if name != MODEL}}
        for group in groups
    }
    for key, value in sums.items():
        if isinstance(value, Mean) and value.count:
            found[key[0]][key[1]][key[2]] = value.estimate(key[2])
        elif isinstance(value, Paired) and value.gaps.count:
            found[key[0]]["differences"][key[1]][key[2]] = value.difference(key[2])
    for name in names:
        by_round: dict[str, list[Any]] = defaultdict(list)
        for at, each in enumerate(rounds):
            listings = sums["listings", at, name][each.criteria.value.offered]
            for metric, estimate in catalogue_metrics(listings).items():
                by_round[metric].append(estimate["value"])
        found["all"][name] |= {metric: exact(fmean(v)) for metric, v in by_round.items()}
    return found


def compare(rounds: Sequence[Round], metric: str, rival: str) -> Paired:
    return _summed(rounds, lambda blocks: _group_sums(blocks, ["all"]))["all", rival, metric, MODEL]


def ndcg_of(rounds: Sequence[Round]) -> dict[str, float]:
    """Of each contender, over all users. It is empty if none of them has a possible hit."""
    sums = _summed(rounds, lambda blocks: _group_sums(blocks, ["all"]))
    means = {name: sums["all", name, "ndcg"] for name in rounds[0].outcomes}
    return {name: mean.estimate("ndcg")["value"] for name, mean in means.items() if mean.count}


def _summed(rounds: Sequence[Round], work: Callable[[list[_Block]], _Sums]) -> _Sums:
    shared, names = [each.criteria for each in rounds], list(rounds[0].outcomes)
    sides: list[Blocks[Any]] = []
    for each in rounds:
        sides += [each.fold.truth, *each.outcomes.values()]
    zipped = sides[0].map(lambda first: [first])
    for side in sides[1:]:
        zipped = zipped.zip(side, lambda others, last: [*others, last])

    def unpacked(values: list[Any]) -> Iterator[_Block]:
        rest = iter(values)
        for criteria in shared:
            yield _Block(next(rest), criteria.value, {name: next(rest) for name in names})

    sums = zipped.map(lambda values: work(list(unpacked(values))))
    return sums.reduce(lambda a, b: {key: a[key] + b[key] for key in a})


def _group_sums(blocks: list[_Block], groups: Sequence[str]) -> _Sums:
    sums: _Sums = {}
    for group in groups:
        masks = [_members(group, block) for block in blocks]
        sums[group, "pairs"] = sum(int(mask.sum()) for mask in masks)
        ours: dict[str, _Figure] = {}
        for name in blocks[0].outcomes:
            by_round = [_figures(*pair, name) for pair in zip(blocks, masks, strict=True)]
            for metric in by_round[0]:
                figure = _Figure(*np.sum([figures[metric] for figures in by_round], axis=0))
                sums[group, name, metric] = mean = Mean.of(*figure)
                if name == MODEL:
                    ours[metric] = figure
                elif metric in ours and metric != "novelty":  # which is neither good nor bad
                    gaps = Mean.of(ours[metric].totals - figure.totals, figure.counts)
                    sums[group, name, metric, MODEL] = Paired(
                        sums[group, MODEL, metric], mean, gaps
                    )
    return sums


def _list_sums(blocks: list[_Block]) -> _Sums:
    sums: _Sums = {}
    for name in blocks[0].outcomes:
        full = []
        for at, (truth, criteria, outcomes) in enumerate(blocks):
            users, items = outcomes[name].users, outcomes[name].items
            full.append(np.bincount(users, minlength=len(truth.due))[truth.due] == criteria.n)
            listings = np.bincount(items[items >= 0], minlength=len(criteria.raters))
            sums["listings", at, name] = listings
        sums["all", name, "full_lists"] = Mean.of(np.concatenate(full))
    return sums


def _members(group: str, block: _Block) -> Array:
    truth = block.truth
    if group == "cold_items":
        return block.criteria.raters[truth.items] == 0
    warm = truth.has_history[truth.users]
    return {"all": np.ones(len(warm), bool), "warm_users": warm, "cold_users": ~warm}[group]


def _figures(block: _Block, members: Array, name: str) -> dict[str, _Figure]:
    """Lists count for the users with something to find, whether or not they have a list."""
    truth, criteria, outcome, size = *block[:2], block.outcomes[name], len(block.truth.due)
    # What may not be offered is no possible hit.
    wanted = members & ~find_keys(truth.barred, truth.keys)[0] & ~criteria.barred[truth.items]
    if criteria.relevant_from is not None:
        wanted &= truth.ratings >= criteria.relevant_from
    relevant = np.bincount(truth.users[wanted], minlength=size)
    asked = relevant > 0
    users, items = outcome.users[asked[outcome.users]], outcome.items[asked[outcome.users]]

    found, _ = find_keys(truth.keys[wanted], pair_keys(users, items))
    hits = np.zeros((asked.sum(), criteria.n), bool)
    hits[np.cumsum(asked)[users[found]] - 1, ranks_within(users)[found] - 1] = True
    figures = {
        metric: _Figure(np.bincount(np.flatnonzero(asked), values, size), asked)
        for metric, values in ranking_metrics(hits, relevant[asked], criteria.n).items()
    }
    bits = novelty(np.where(items < 0, 0, criteria.raters[items]), criteria.user_count)
    figures["novelty"] = _Figure(np.bincount(users, bits, size), np.bincount(users, minlength=size))
    if outcome.errors is not None:
        raters, errors = truth.users[members], outcome.errors[members]
        counts = np.bincount(raters, minlength=size)
        for metric, losses in (("rmse", errors**2), ("mae", np.abs(errors))):
            figures[metric] = _Figure(np.bincount(raters, losses, size), counts)
    return figures
