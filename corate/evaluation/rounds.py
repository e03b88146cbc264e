"""Running the pipeline on a fold's past, and keeping what the evaluator needs of its lists."""

from dataclasses import dataclass, replace
from typing import Any

from corate import pipeline
from corate.engine import Cache
from corate.errors import InputError
from corate.evaluation.evaluator import MODEL, Round
from corate.evaluation.holdout import Fold
from corate.evaluation.outcomes import criteria_for, outcome_of_lists
from corate.evaluation.partitions import among
from corate.progress import Progress
from corate.settings import Settings, override

_LISTS_ONLY = {
    "output.item_neighbours": False,
    "output.neighbours": False,
    "output.history": False,
    "output.lists": False,
    "output.audiences": None,
}


@dataclass(frozen=True)
class Played:
    rounds: list[Round]
    facts: dict[str, Any]  # of the last fold's run


def play(folds: list[Fold], settings: Settings, progress: Progress, cache: Cache) -> Played:
    """One model at a time."""
    rounds = []
    for fold in folds:
        if fold.chosen.cut:
            progress.say(f"Cut at {fold.chosen.cut:%Y-%m-%d %H:%M %Z}:")
        model = fit(fold, settings, progress)
        try:
            played = apply(model, fold, settings, progress, cache)
        finally:
            model.release()
        rounds += played.rounds
    return Played(rounds, played.facts)


def fit(
    fold: Fold, settings: Settings, progress: Progress, predicts: bool = True
) -> pipeline.Model:
    train = fold.train if predicts else replace(fold.train, pairs=None)
    return pipeline.fit(train, for_fold(settings, fold), progress)


def apply(
    model: pipeline.Model, fold: Fold, settings: Settings, progress: Progress, cache: Cache
) -> Played:
    result = pipeline.apply(model, for_fold(settings, fold), progress)
    try:
        offered = among(fold.past.items.value, result.offered)
        criteria = cache.broadcast(criteria_for(fold, offered, result.facts, settings))
        lists, predictions = result.tables["recommendations"], result.tables.get("predictions")
        with progress.stage("hits"):
            outcome = outcome_of_lists(
                fold, criteria, lists.parts, predictions.parts if predictions else None
            )
            return Played([Round(fold, criteria, {MODEL: cache.compute(outcome)})], result.facts)
    finally:
        result.release()


def for_fold(settings: Settings, fold: Fold) -> Settings:
    """The ranker's backtest asks what the split asks, unless the user has chosen one."""
    changes: dict[str, Any] = dict(_LISTS_ONLY)
    ranker, split = settings.ranker, fold.chosen.split
    if settings.learns and split != "items":
        backtest = ranker.backtest or ("time" if ranker.horizon_days else split)
        changes["ranker.backtest"] = backtest
        if backtest == "time":
            changes["ranker.horizon_days"] = ranker.horizon_days or fold.chosen.horizon_days
    return override(settings, changes)


def no_possible_hit(rounds: list[Round]) -> InputError:
    least = rounds[-1].criteria.value.relevant_from
    liked = "" if least is None else f" and rated {least:g} or more (evaluate.relevant_from)"
    return InputError(
        f"none of the {sum(each.fold.counts.test_rows for each in rounds):,} held-out rows has an "
        f"item that is new to its user{liked}, so no list can have a hit. "
        "Hold out more, or choose another split."
    )
