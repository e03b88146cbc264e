"""The end of the pipeline: from ranked candidates, and the stages behind them, to every table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pyarrow as pa

from corate.core.packing import Array
from corate.core.top_n import TopN
from corate.data.interactions import Sources
from corate.data.matrix import Matrix
from corate.data.tables import BOUGHT_TOGETHER, SIMILAR_ITEMS
from corate.engine import Broadcast, Cache, Table
from corate.errors import InputError
from corate.progress import Progress
from corate.settings import Settings
from corate.stages import content_scores, segments, tables
from corate.stages.audiences import audience_table
from corate.stages.bought_together import bought_together
from corate.stages.buy_again import buy_again_table, may_repeat
from corate.stages.further_lists import has_sales, item_list_table
from corate.stages.learning import Learned
from corate.stages.lists import listings, popular_table, recommendation_table, top_n_for
from corate.stages.model_tables import model_tables
from corate.stages.popular import category_groups
from corate.stages.profiles import ItemProfiles, item_profiles
from corate.stages.rank import RankStage
from corate.stages.rules import Listable, listed_among
from corate.stages.similar_items import similar_items

if TYPE_CHECKING:
    from corate.pipeline import Ranked, Stages


def profiles_of(
    sources: Sources, matrix: Matrix, settings: Settings, progress: Progress, cache: Cache
) -> ItemProfiles:
    assert sources.items is not None
    with progress.stage("item profiles"):
        profiles = item_profiles(sources.items, matrix.items.ids, settings, cache)
    described = ", ".join(f"{field.name!r} ({field.kind})" for field in profiles.fields)
    progress.say(f"      Items are compared by {described}.")
    return profiles


def rules_and_fill(
    today: Stages, ranked: Ranked, popularity: Array, sources: Sources, facts: dict[str, Any]
) -> dict[str, Table]:
    """Rules and fill. If profiles are used, `facts` gains a note of them."""
    matrix, settings, progress, cache = today.matrix, today.settings, today.progress, today.cache
    groups = category_groups(matrix, sources, settings)
    if sources.users and sources.users.columns[1:] and not groups.declared_columns:
        progress.say(
            f"      No preferences are taken from {sources.users.name}: that needs a column named "
            "as a category column of --items, with its categories."
        )
    top_n = cache.broadcast(
        top_n_for(popularity, today.offered, groups, matrix.scale.low, settings)
    )
    lists = listings(matrix, ranked.candidates, groups, sources.users)
    profiles, matched = today.profiles, ranked.matched
    fills_by_content = sources.items and not profiles and settings.recommend.fill
    if fills_by_content and (short := content_scores.short_lists(lists, top_n, cache)):
        try:
            profiles = profiles_of(sources, matrix, settings, progress, cache)
        except InputError as error:  # or a run would fail only on nights when a list is short
            progress.say(f"Short lists are filled from popularity alone. {error}")
        else:
            blend = content_scores.blend_for_fill(top_n.value, today.offered, settings.list_depth)
            with progress.stage("content"):
                matched = content_scores.match_users(
                    short, None, profiles, matrix, blend, settings, cache
                )
            lists = content_scores.followed_by(lists, matched.candidates, top_n.value.least_score)
    found, names = _further_lists(today, top_n, sources), groups.names
    if sources.segments or settings.input.segment:
        rows = sources.segments or matrix.engine.parallelize([])
        with progress.stage("segments"):
            own = segments.find_segments(rows, matrix, today.visits, top_n, settings, cache)
        found["popular_by_segment"] = segments.segment_table(own, top_n, matrix)
        if settings.recommend.fill:
            lists = segments.filled_by_segment(lists, own, top_n, len(names))
            names = pa.concat_arrays([names, own.names])
    if profiles and matched:
        facts["content"] = content_scores.facts_of(profiles, matched)
    blocked = listed_among(matrix, sources.blocked_items)
    attributes = profiles.attributes if profiles else None
    return found | {
        "recommendations": recommendation_table(lists, matrix, top_n, names, attributes, blocked),
        "popular": popular_table(top_n, matrix.items.ids, matrix.engine),
        **model_tables(matrix, ranked.stage, top_n, blocked, settings, facts, cache),
    }


def _further_lists(today: Stages, top_n: Broadcast[TopN], sources: Sources) -> dict[str, Table]:
    """For product pages, and to buy again."""
    matrix, settings, progress, cache = today.matrix, today.settings, today.progress, today.cache
    found: dict[str, Table] = {}
    if not settings.output.lists:
        return found
    listable, ids = cache.broadcast(Listable.of(matrix, sources, today.offered)), matrix.items.ids
    if any(kinds := (today.similar_by_users, today.similar_by_content)):
        alike = similar_items(*kinds, matrix.items.counts, listable, settings.list_depth, cache)
        found["similar_items"] = item_list_table(alike, top_n, ids, SIMILAR_ITEMS)
    has_basket = sources.interactions.has_basket
    sales_only = (has_basket or may_repeat(matrix)) and has_sales(matrix)
    if has_basket:
        with progress.stage("bought together"):
            together = bought_together(matrix, sales_only, listable, settings, cache)
        found["bought_together"] = item_list_table(together, top_n, ids, BOUGHT_TOGETHER)
    if may_repeat(matrix):
        with progress.stage("buy again"):
            given = sales_only, listable, top_n, settings, cache
            if again := buy_again_table(matrix, today.visits, *given):
                found["buy_again"] = again
    return found


def audiences(
    today: Stages, stage: RankStage | None, learned: Learned | None, sources: Sources
) -> Table:
    """The ranker's shares are of all that a user may want, on offer today or not."""
    matrix, asked = today.matrix, sources.audience_items
    wanted = listed_among(matrix, asked) & Listable.of(matrix, sources, today.offered).owners
    if asked is not None and (missed := len(asked.unique()) - int(wanted.sum())):
        today.progress.say(f"      output.audiences: {missed:,} unknown or blocked items get none.")
    everything = today.offered | wanted | (matrix.items.counts > 0)
    if learned and (everything != today.offered).any():
        opened = today.offering(everything)
        stage, _ = opened.candidates(learned.signals, learned.split == "time", learned)
    scorer = today.pair_scorer(stage) or today.predictor
    assert scorer is not None
    with today.progress.stage("audiences"):
        return audience_table(wanted, matrix, scorer, today.visits, today.settings)


def descriptions(today: Stages, ranked: Ranked, sources: Sources) -> dict[str, Table]:
    """The tables that say what the lists were made from."""
    matrix, output, cache = today.matrix, today.settings.output, today.cache
    items = tables.item_table(matrix, sources, today.settings.input.items_title)
    found = {"items": items, "users": tables.user_table(matrix)}
    if output.history:
        found["history"] = tables.history_table(matrix)
    neighbours = {axis: table.blocks for axis, table in today.weights.items()}
    if today.profiles and ranked.matched:
        found["item_profiles"] = content_scores.item_profile_table(today.profiles, matrix)
        found["user_profiles"] = ranked.matched.user_profiles
        if today.settings.method == "content" and today.similar_by_content:
            neighbours["item"] = today.similar_by_content
    if output.neighbours and "user" in neighbours:
        found["user_neighbours"] = tables.user_neighbour_table(neighbours["user"], matrix, cache)
    if output.neighbours and "item" in neighbours:
        found["item_neighbours"] = tables.item_neighbour_table(neighbours["item"], matrix)
    return found
