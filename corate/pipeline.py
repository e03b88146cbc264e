"""The stages, in order: pivot, neighbours, weights and scores, lists."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from corate.core.neighbours import Neighbours
from corate.errors import InputError
from corate.lists import make_lists, offered_items
from corate.progress import Progress
from corate.settings import Settings
from corate.spark.cache import Cache
from corate.spark.tables import Table
from corate.stages.baseline import fit_baseline
from corate.stages.matrix import AxisName, Matrix
from corate.stages.neighbours import find_neighbours, item_rows
from corate.stages.pivot import pivot
from corate.stages.plan import axes_needed, describe_plan, facts_of
from corate.stages.predictions import predict_pairs
from corate.stages.scores import Weigher, poll_items, poll_users, scoring_for, weigh
from corate.stages.tables import history_table, neighbour_table, user_table

if TYPE_CHECKING:
    from pyspark import RDD

    from corate.input import Sources


@dataclass(frozen=True)
class Model:
    """The costly part of a run, which lists under other settings can share."""

    sources: Sources
    matrix: Matrix
    rows: dict[AxisName, RDD[Any]]
    neighbours: dict[AxisName, RDD[Neighbours]]
    k: int
    facts: dict[str, Any]
    release: Callable[[], None]


@dataclass(frozen=True)
class Result:
    tables: dict[str, Table]
    facts: dict[str, Any]
    release: Callable[[], None]


def run(sources: Sources, settings: Settings, progress: Progress) -> Result:
    model = fit(sources, settings, progress)
    result = apply(model, settings, progress)

    def release() -> None:
        result.release()
        model.release()

    return replace(result, release=release)


def fit(sources: Sources, settings: Settings, progress: Progress) -> Model:
    _check(sources, settings)
    cache = Cache(sources.interactions.chunks.context)
    with progress.stage("pivot"):
        matrix = pivot(sources, settings, cache)
        matrix = replace(matrix, baseline=fit_baseline(matrix, settings.prediction))
    facts = facts_of(matrix, settings) | {"columns": sources.interactions.columns}
    progress.say(describe_plan(facts, settings))

    rows: dict[AxisName, RDD[Any]] = {"user": matrix.blocks}
    neighbours = {}
    for axis in axes_needed(settings):
        with progress.stage(f"{axis} neighbours"):
            if axis == "item":
                rows[axis] = cache.compute(item_rows(matrix, settings))
            neighbours[axis] = cache.compute(find_neighbours(rows[axis], matrix, axis, settings))
    return Model(sources, matrix, rows, neighbours, settings.neighbours.k, facts, cache.release)


def apply(model: Model, settings: Settings, progress: Progress) -> Result:
    """Make the tables. Against `fit`, the settings may have a smaller k, and other weights,
    formula, ranking and blend. The method's axis has to be one that was fitted."""
    matrix, sources, k = model.matrix, model.sources, settings.neighbours.k
    cache = Cache(matrix.blocks.context)
    neighbours = {axis: model.neighbours[axis] for axis in axes_needed(settings)}
    if k < model.k:
        neighbours = {
            axis: table.map(lambda block: block.nearest(k)) for axis, table in neighbours.items()
        }
    offered = offered_items(matrix, sources, settings)
    scoring = cache.share(scoring_for(matrix, offered, settings))

    if "item" in neighbours and Weigher(matrix.scale, settings).needs_rows:
        with progress.stage("item weights"):
            rows = model.rows["item"]
            neighbours["item"] = weigh(neighbours["item"], rows, matrix, "item", settings, cache)

    voting = None
    if settings.method == "item":
        with progress.stage("scores"):
            voting = poll_items(neighbours["item"], matrix, scoring, settings, cache)
    elif "user" in neighbours:
        with progress.stage("scores"):
            voting = poll_users(neighbours["user"], matrix, scoring, settings, cache)
        neighbours["user"] = voting.neighbours

    facts, votes = dict(model.facts), voting.votes if voting else None
    tables = make_lists(matrix, votes, offered, sources, settings, progress, cache, facts)
    tables |= {
        f"{axis}_neighbours": neighbour_table(table, matrix, axis)
        for axis, table in neighbours.items()
    }
    tables |= {"history": history_table(matrix), "users": user_table(matrix)}
    if sources.pairs is not None:
        with progress.stage("predictions"):
            answer = voting.answer if voting else None
            tables["predictions"] = predict_pairs(sources.pairs, matrix, answer, scoring, cache)
    return Result(tables, facts, cache.release)


def _check(sources: Sources, settings: Settings) -> None:
    if settings.recommend.rank_by == "rating" and sources.interactions.feedback != "ratings":
        raise InputError(
            "recommend.rank_by is rating, but the input has no ratings. "
            "Set recommend.rank_by=affinity, or name the rating column with input.rating."
        )
    if settings.method in ("content", "hybrid") and settings.recommend.rank_by == "rating":
        raise InputError(
            f"method={settings.method} cannot rank by rating. Set recommend.rank_by=affinity."
        )
    if settings.method in ("content", "hybrid") and sources.items is None:
        raise InputError(f"method={settings.method} needs the items' attributes. Give --items.")
