"""An evaluation: split, learn from one side, and judge on the other."""

import json
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any

from corate import pipeline
from corate.core.scale import RatingScale
from corate.errors import InputError
from corate.evaluation.evaluator import judge
from corate.evaluation.holdout import Holdout, hold_out
from corate.input import Sources
from corate.lists import offered_items
from corate.progress import Progress
from corate.settings import Settings, override
from corate.spark.cache import Cache
from corate.storage.passwords import without_passwords

FORMAT_VERSION = 1
_RELEVANT_PLACE = 0.8  # on the scale
_LISTS_ONLY = {"output.item_neighbours": False}

Evaluation = dict[str, Any]  # the content of evaluation.json


def evaluate(sources: Sources, settings: Settings, progress: Progress) -> Evaluation:
    with ExitStack() as cleanup:
        return evaluate_on(split(sources, settings, progress, cleanup), settings, progress)


def split(sources: Sources, settings: Settings, progress: Progress, cleanup: ExitStack) -> Holdout:
    cache = Cache(sources.interactions.chunks.context)
    cleanup.callback(cache.release)
    with progress.stage("split"):
        return hold_out(sources, settings, cache)


def evaluate_on(holdout: Holdout, settings: Settings, progress: Progress) -> Evaluation:
    model = fit(holdout, settings, progress)
    try:
        return measure(model, holdout, settings, progress)
    finally:
        model.release()


def fit(holdout: Holdout, settings: Settings, progress: Progress) -> pipeline.Model:
    return pipeline.fit(holdout.train, override(settings, _LISTS_ONLY), progress)


def measure(
    model: pipeline.Model, holdout: Holdout, settings: Settings, progress: Progress
) -> Evaluation:
    matrix, n = model.matrix, settings.recommend.n
    least = settings.evaluate.relevant_from
    if least is None and isinstance(matrix.scale, RatingScale):
        bottom = min(matrix.scale.low, 0)
        least = float(f"{bottom + _RELEVANT_PLACE * (matrix.scale.high - bottom):.12g}")

    result = pipeline.apply(model, override(settings, _LISTS_ONLY), progress)
    try:
        with progress.stage("metrics"):
            offered = offered_items(matrix, holdout.train, settings)
            groups = judge(result.tables, holdout.truth, matrix, offered, n, least)
    finally:
        result.release()
    if not groups["all"]["users"]:
        liked = "" if least is None else f" and rated {least:g} or more (evaluate.relevant_from)"
        raise InputError(
            f"none of the {groups['all']['ratings']:,} held-out items is new to its user{liked}, "
            "so no list can have a hit. Hold out more, or choose another split."
        )
    return {
        "format_version": FORMAT_VERSION,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "n": n,
        "split": holdout.description,
        "relevant_from": least,
        "groups": groups,
        "facts": model.facts,
        "settings": json.loads(without_passwords(settings.model_dump_json())),
    }
