"""The stages, in order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from corate.core.candidates import Candidates
from corate.data.interactions import Sources
from corate.data.matrix import Matrix
from corate.data.tables import Axis
from corate.engine import Cache, Table
from corate.errors import InputError
from corate.progress import Progress
from corate.settings import Settings
from corate.stages import content_scores as content
from corate.stages import tables as tabled
from corate.stages.fields import check_names
from corate.stages.lists import listings, popular_table, recommendation_table, top_n_for
from corate.stages.neighbours import NeighbourTable, item_neighbours, user_neighbours
from corate.stages.partition import partition
from corate.stages.pivot import pivot
from corate.stages.plan import check_settings, describe_plan, facts_of
from corate.stages.popular import category_groups
from corate.stages.predictions import predict_pairs
from corate.stages.profiles import item_profiles
from corate.stages.rules import offered_items
from corate.stages.scores import ItemScorer, Scorer, UserScorer, scoring_for
from corate.stages.weights import Weigher, weigh


@dataclass(frozen=True)
class Model:
    """The costly part of a run, which lists under other settings can share."""

    sources: Sources
    matrix: Matrix
    neighbours: dict[Axis, NeighbourTable]
    facts: dict[str, Any]
    release: Callable[[], None]


@dataclass(frozen=True)
class Result:
    tables: dict[str, Table]
    facts: dict[str, Any]
    offered: pa.Array  # the ids of the items that the rules allow
    release: Callable[[], None]


def run(sources: Sources, settings: Settings, progress: Progress) -> Result:
    model = fit(sources, settings, progress)
    result = apply(model, settings, progress)

    def release() -> None:
        result.release()
        model.release()

    return replace(result, release=release)


def fit(sources: Sources, settings: Settings, progress: Progress) -> Model:
    check_settings(sources, settings)
    cache = Cache(sources.interactions.chunks.engine)
    progress.task_counts = cache.engine.task_counts
    with progress.stage("pivot"):
        matrix = pivot(partition(sources, settings, cache), settings, cache)
    facts = sources.facts | facts_of(matrix, settings) | {"columns": sources.interactions.columns}
    progress.say(describe_plan(facts, sources.notes, settings))
    neighbours: dict[Axis, NeighbourTable] = {}
    if "user" in settings.axes:
        with progress.stage("user neighbours"):
            neighbours["user"] = user_neighbours(matrix, matrix.blocks, settings, cache)
    if "item" in settings.axes:
        with progress.stage("item neighbours"):
            neighbours["item"] = item_neighbours(matrix, settings, cache)
    return Model(sources, matrix, neighbours, facts, cache.release)


def apply(model: Model, settings: Settings, progress: Progress) -> Result:
    matrix, sources = model.matrix, model.sources
    cache, facts, tables = Cache(matrix.engine), model.facts | {"ranker": None}, {}
    near = {}
    for axis in settings.axes:
        table, k = model.neighbours[axis], settings.k_of(axis)
        table = replace(table, blocks=table.blocks.map(lambda b, k=k: b.nearest(k)))
        weigher = Weigher(matrix.scale, settings, matrix.density * (axis == "user"))
        near[axis] = weigh(table, weigher, cache)
    offered = offered_items(matrix, sources, settings.rules)
    boost = offered * matrix.items.counts.clip(min=1) ** float(
        settings.recommend.popularity_exponent
    )
    scoring = cache.broadcast(scoring_for(matrix, boost, settings.candidate_depth, settings))
    scorer: Scorer | None = None
    if settings.method == "item":
        scorer = ItemScorer(near["item"], matrix, scoring, settings, cache)
    elif "user" in near:
        scorer = UserScorer(near["user"], matrix.blocks, scoring, settings, cache)
    found = scorer and scorer.best().map(Candidates.of)
    groups = category_groups(matrix, sources, settings)
    top_n = cache.broadcast(
        top_n_for(matrix.items.popularity, offered, groups, matrix.scale.low, settings)
    )
    profiles = None
    if sources.items:
        check_names(sources.items, settings.content)
    if settings.method in ("content", "hybrid"):
        profiles = item_profiles(sources.items, matrix.items.ids, settings, cache)
        blend = content.blend_for(matrix, offered, settings.list_depth, settings)
        matched = content.match_users(
            matrix.blocks, found, profiles, matrix, blend, settings, cache
        )
        found = matched.candidates
        tables |= {
            "item_profiles": content.item_profile_table(profiles, matrix),
            "user_profiles": matched.user_profiles,
        }
        if settings.method == "content":
            tables["item_neighbours"] = tabled.item_neighbour_table(
                content.content_neighbours(profiles, settings.neighbours.k, cache), matrix
            )
    lists = listings(matrix, found, groups, sources.users)
    if (
        sources.items
        and not profiles
        and settings.recommend.fill
        and (short := content.short_lists(lists, top_n, cache))
    ):
        try:
            profiles = item_profiles(sources.items, matrix.items.ids, settings, cache)
        except InputError as error:
            progress.say(f"Short lists are filled from popularity alone. {error}")
        else:
            blend = content.blend_for_fill(top_n.value, offered, settings.list_depth)
            matched = content.match_users(short, None, profiles, matrix, blend, settings, cache)
            lists = content.followed_by(lists, matched.candidates, top_n.value.least_score)
    tables["recommendations"] = recommendation_table(
        lists, matrix, top_n, groups.names, profiles and profiles.attributes
    )
    tables |= {
        "items": tabled.item_table(matrix, sources),
        "users": tabled.user_table(matrix),
        "popular": popular_table(top_n, matrix.items.ids, matrix.engine),
    }
    if settings.output.history:
        tables["history"] = tabled.history_table(matrix)
    if settings.output.neighbours and "user" in near:
        tables["user_neighbours"] = tabled.user_neighbour_table(near["user"].blocks, matrix, cache)
    if settings.output.neighbours and "item" in near:
        tables["item_neighbours"] = tabled.item_neighbour_table(near["item"].blocks, matrix)
    if sources.pairs is not None:
        tables["predictions"] = predict_pairs(
            sources.pairs, matrix, scorer and scorer.of_pairs, None, cache
        )
    return Result(tables, facts, matrix.items.ids.value.filter(offered), cache.release)
