"""The stages, in order.

interactions → pivot → neighbours → weights → scores ─┐
               pivot → what follows, trends ──────────┼→ candidates → rank → rules and fill
items, users → profiles → content scores ─────────────┘                ↑
                               backtest: the same stages, on the past ─┘
"""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from corate import outputs
from corate.core.candidates import Candidates
from corate.core.links import Links
from corate.core.neighbours import Neighbours
from corate.core.packing import Array
from corate.core.ranker import QUOTA, Ranker
from corate.core.signals import Signal
from corate.core.trends import ItemFeatures
from corate.core.visits import Visits
from corate.data.interactions import Sources
from corate.data.matrix import Matrix, UserBlock
from corate.data.tables import Axis
from corate.engine import Blocks, Cache, Table
from corate.errors import InputError
from corate.progress import Progress
from corate.settings import Settings, override
from corate.stages import content_scores, learning
from corate.stages.backtest import Backtest
from corate.stages.content_pairs import content_scorer
from corate.stages.content_scores import Matched
from corate.stages.demand import DEMAND_WINDOWS, learn_demand
from corate.stages.diversity import diversify
from corate.stages.follows import user_visits, what_follows
from corate.stages.learning import Learned
from corate.stages.neighbours import NeighbourTable, find_neighbours
from corate.stages.partition import partition
from corate.stages.pivot import pivot
from corate.stages.plan import check_settings, describe_catalogue, describe_plan, facts_of
from corate.stages.predictions import PairScorer, predict_pairs
from corate.stages.profiles import ItemProfiles
from corate.stages.rank import RankStage, evidence_of, item_links, with_predictions
from corate.stages.rules import catalogued_items, offered_items
from corate.stages.scores import ItemScorer, Scorer, UserScorer, scoring_for
from corate.stages.trends import item_features
from corate.stages.weights import weigh

_SIGNAL_DEPTH = 3  # times the quota: the best items for which a user's scores are known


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
    if matrix is None:
        raise InputError("there is nothing to learn from: refunds and removals undo every row.")
    facts = sources.facts | facts_of(matrix, settings) | {"columns": sources.interactions.columns}
    progress.say(describe_plan(facts, sources.notes, settings))
    for note in describe_catalogue(matrix, sources, settings):
        progress.say(f"      {note}")
    neighbours = {}
    for axis in settings.axes:
        with progress.stage(f"{axis} neighbours"):
            neighbours[axis] = find_neighbours(axis, matrix, matrix.blocks, settings, cache)
    return Model(sources, matrix, neighbours, facts, cache.release)


def apply(model: Model, settings: Settings, progress: Progress) -> Result:
    """Make the tables. Against `fit`, the settings may have a smaller k, and other weights,
    formula, ranking and rules. The method's axes have to be among those that were fitted."""
    matrix, sources, cache = model.matrix, model.sources, Cache(model.matrix.engine)
    offered = offered_items(matrix, sources, settings.rules)
    uses_content = settings.method in ("content", "hybrid")
    profiles = (
        outputs.profiles_of(sources, matrix, settings, progress, cache) if uses_content else None
    )
    given = model.neighbours, profiles, offered, settings, progress, cache
    today = Stages(matrix, matrix.blocks, *given)

    learned, demand = _backtest(today, sources) if settings.learns else (None, None)
    if settings.learns and learned is None:
        changes = {
            "recommend.rank_by": "affinity",
            "output.item_neighbours": "item" in settings.axes,
        }
        today = replace(today, settings=override(settings, changes))
    ranked = today.diversified(today.rank(learned) if learned else today.by_affinity())

    facts = model.facts | {"ranker": learned and learned.facts}
    popularity = matrix.items.popularity if demand is None else demand
    found = outputs.rules_and_fill(today, ranked, popularity, sources, facts)
    found |= outputs.descriptions(today, ranked, sources)
    if sources.pairs is not None:
        with progress.stage("predictions"):
            predictor, scorer = today.predictor, today.pair_scorer(ranked.stage)
            found["predictions"] = predict_pairs(sources.pairs, matrix, predictor, scorer, cache)
    if sources.audience_items is not None:
        found["audiences"] = outputs.audiences(today, ranked.stage, learned, sources)
    return Result(found, facts, matrix.items.ids.value.filter(offered), cache.release)


@dataclass(frozen=True)
class Ranked:
    candidates: Blocks[Candidates]
    matched: Matched | None  # by content
    stage: RankStage | None = None


@dataclass(frozen=True)
class Stages:
    """From neighbours to ranked candidates: for everyone today, or for a sample in the past.

    Each step is computed when it is first needed.
    """

    matrix: Matrix
    users: Blocks[UserBlock]
    neighbours: dict[Axis, NeighbourTable]
    profiles: ItemProfiles | None
    offered: Array
    settings: Settings
    progress: Progress
    cache: Cache
    backtest: Backtest | None = None  # whose sample the users are

    @cached_property
    def weights(self) -> dict[Axis, NeighbourTable]:
        weighed = {}
        for axis in (axis for axis in self.settings.axes if axis in self.neighbours):
            with self.progress.stage(f"{axis} weights"):
                weighed[axis] = weigh(
                    axis, self.neighbours[axis], self.matrix, self.settings, self.cache
                )
        return weighed

    @cached_property
    def similar_by_users(self) -> Blocks[Neighbours] | None:
        if "item" not in self.settings.axes or "item" not in self.neighbours:
            return None
        k = self.settings.k_of("item")
        return self.neighbours["item"].blocks.map(lambda block: block.nearest(k))

    @cached_property
    def similar_by_content(self) -> Blocks[Neighbours] | None:
        if self.profiles is None:
            return None
        k = self.settings.neighbours.k
        return content_scores.content_neighbours(self.profiles, k, self.cache)

    @cached_property
    def visits(self) -> Blocks[Visits] | None:
        return user_visits(self.matrix, self.cache) if self.matrix.has_times else None

    @cached_property
    def follows(self) -> Blocks[Links] | None:
        if not self.matrix.has_times:
            return None
        with self.progress.stage("what follows"):
            assert self.visits is not None
            return what_follows(self.visits, len(self.offered), self.settings, self.cache)

    @cached_property
    def trends(self) -> ItemFeatures:
        return item_features(self.matrix, self.visits)

    @cached_property
    def scorer(self) -> Scorer | None:
        """The method's own: it gives affinities and predicted ratings."""
        if self.settings.method == "content":
            return None
        axis: Axis = "item" if self.settings.method == "item" else "user"
        return self._scorer(axis, self.offered * self._boost, self.settings.candidate_depth)

    def by_affinity(self) -> Ranked:
        scores = None
        if scorer := self.scorer:
            with self.progress.stage("scores"):
                scores = scorer.best().map(Candidates.of)
        if self.profiles is None:
            assert scores is not None
            return Ranked(scores, None)
        matched = self._content_scores(scores, self.settings.list_depth)
        return Ranked(matched.candidates, matched)

    def rank(self, learned: Learned) -> Ranked:
        stage, matched = self.candidates(learned.signals, learned.split == "time", learned)
        with self.progress.stage("rank"):
            lists = stage.lists()
            if self.matrix.has_ratings and Signal.ITEM in learned.signals:
                by_item = self._scorer("item", self.offered * 1.0, 0)
                # Only offsets need the table with weights, which is twice as large.
                if self.settings.prediction.formula != "offset":
                    by_item = replace(
                        by_item, table=self.neighbours["item"].nearest(by_item.table.k)
                    )
                lists = with_predictions(self.users, lists, by_item.of_pairs)
        return Ranked(lists, matched, stage)

    def diversified(self, ranked: Ranked) -> Ranked:
        if not self.settings.recommend.diversity:
            return ranked
        similar = self.similar_by_users or self.similar_by_content
        assert similar is not None
        with self.progress.stage("diversity"):
            spread = diversify(ranked.candidates, similar, self.settings, self.cache)
        return replace(ranked, candidates=spread)

    def candidates(
        self, signals: tuple[Signal, ...], counts_days: bool, learned: Learned | None = None
    ) -> tuple[RankStage, Matched | None]:
        matrix, settings, cache = self.matrix, self.settings, self.cache
        quota = max(QUOTA, settings.recommend.n, settings.list_depth // 2) if learned else QUOTA
        by_user = matched = None
        if Signal.USER in signals:
            scorer = self._scorer("user", self.offered * 1.0, _SIGNAL_DEPTH * quota)
            if settings.users_vote_lightly(matrix.has_times):
                scorer = replace(scorer, table=scorer.table.nearest(-(-scorer.table.k // 3)))
            with self.progress.stage("scores"):
                by_user = scorer.best().map(Candidates.of)
        if Signal.CONTENT in signals:
            matched = self._content_scores(None, _SIGNAL_DEPTH * quota)
        by_item = self.weights["item"].blocks if Signal.ITEM in signals else None
        links = item_links(by_item, self.follows, len(self.offered), settings, cache)
        visits = self.visits
        if visits and self.backtest:
            visits = self.backtest.of_sample(visits, cache)
        evidence = evidence_of(
            self.users, matrix.scale, visits, by_user, matched.candidates if matched else None
        )
        items = self.trends if counts_days else item_features(matrix, None)
        now = matrix.source.timeline.now if counts_days else None
        weights = (learned.weights, learned.on_demand_weights) if learned else ()
        ranker = Ranker(signals, items, self.offered, now, np.log(self._boost), quota, *weights)
        return RankStage(ranker, evidence, links, settings, cache), matched

    @property
    def predictor(self) -> PairScorer | None:
        return self.scorer.of_pairs if self.scorer else None

    def pair_scorer(self, stage: RankStage | None) -> PairScorer | None:
        """None where a pair's score is the predictor's affinity."""
        if stage or not self.profiles:
            return stage.of_pairs if stage else None
        return content_scorer(self.predictor, self.profiles, self.matrix, self.settings, self.cache)

    def offering(self, offered: Array) -> Stages:
        """With the steps that are computed already, of which only `scorer` minds the rules."""
        other = copy(self)
        vars(other).update(offered=offered)
        vars(other).pop("scorer", None)
        return other

    @property
    def _boost(self) -> Array:
        exponent = float(self.settings.recommend.popularity_exponent)
        return self.matrix.items.counts.clip(min=1) ** exponent

    def _scorer(self, axis: Axis, boost: Array, depth: int) -> Scorer:
        scoring = self.cache.broadcast(scoring_for(self.matrix, boost, depth, self.settings))
        kind = UserScorer if axis == "user" else ItemScorer
        return kind(self.weights[axis], self.users, self.matrix, scoring, self.settings, self.cache)

    def _content_scores(self, affinities: Blocks[Candidates] | None, depth: int) -> Matched:
        assert self.profiles is not None
        blend = content_scores.blend_for(self.matrix, self.offered, depth, self.settings)
        with self.progress.stage("content"):
            given = self.profiles, self.matrix, blend, self.settings, self.cache
            return content_scores.match_users(self.users, affinities, *given)


def _backtest(today: Stages, sources: Sources) -> tuple[Learned | None, Array | None]:
    """The ranker's weights, and what is in demand, as far as the log can teach them."""
    matrix, settings, cache = today.matrix, today.settings, Cache(today.matrix.engine)
    catalogued = catalogued_items(matrix, sources) & (settings.method == "hybrid")
    learned = demand = None
    with today.progress.stage("backtest"):
        backtests = learning.plan_backtests(matrix, catalogued, settings, cache)
        windows, timed = backtests.for_ranker, backtests.for_demand
        pasts = [_past(window, today, cache, settings.scoring_axes) for window in windows]
        if windows:
            signals = learning.signals_for(matrix, split := windows[0].split, settings)
            stages = [past.candidates(signals, split == "time")[0] for past in pasts]
            choices = [
                stage.choices(each.hits) for stage, each in zip(stages, windows, strict=True)
            ]
            learned = learning.learn(windows, stages[0].ranker, choices)
        if timed and "half_life_days" not in settings.popular.model_fields_set:
            pasts = pasts if timed is windows else [_past(each, today, cache, []) for each in timed]
            then = [past.trends for past in pasts[:DEMAND_WINDOWS]]
            demand = learn_demand(timed[:DEMAND_WINDOWS], then, today.trends)
    today.progress.say(learning.describe_ranker(learned.facts if learned else None))
    cache.release()
    return learned, demand


def _past(backtest: Backtest, today: Stages, cache: Cache, axes: list[Axis]) -> Stages:
    past, users, settings = backtest.past, backtest.users, today.settings
    neighbours = {axis: find_neighbours(axis, past, users, settings, cache) for axis in axes}
    quiet = Progress(quiet=True)
    given = today.profiles, backtest.offered, settings, quiet, cache
    return Stages(past, users, neighbours, *given, backtest)
