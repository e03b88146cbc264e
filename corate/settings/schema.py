"""All settings, as one typed tree."""

from typing import Literal, Self

from pydantic import Field, model_validator

from corate.settings.catalogue import ContentSettings, PopularSettings, RuleSettings
from corate.settings.evaluation import EvaluateSettings, TuneSettings
from corate.settings.input import EventSettings, InputSettings
from corate.settings.model import (
    EngineSettings,
    NeighbourSettings,
    OutputSettings,
    PredictionSettings,
    RankerSettings,
    RecommendSettings,
)
from corate.settings.operations import CheckSettings, NightlySettings
from corate.settings.section import Section

Axis = Literal["user", "item"]


class Settings(Section):
    method: Literal["both", "user", "item", "content", "hybrid"] = Field(
        "both",
        description="What lists are made from: user and item neighbours, either, content, or "
        "`both` with content. Unless lists are ranked by `learned`, `both` means `user`.",
    )
    input: InputSettings = InputSettings()
    events: EventSettings = EventSettings()
    neighbours: NeighbourSettings = NeighbourSettings()
    prediction: PredictionSettings = PredictionSettings()
    recommend: RecommendSettings = RecommendSettings()
    ranker: RankerSettings = RankerSettings()
    content: ContentSettings = ContentSettings()
    popular: PopularSettings = PopularSettings()
    rules: RuleSettings = RuleSettings()
    output: OutputSettings = OutputSettings()
    engine: EngineSettings = EngineSettings()
    checks: CheckSettings = CheckSettings()
    nightly: NightlySettings = NightlySettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    tune: TuneSettings = TuneSettings()

    @model_validator(mode="after")
    def _one_axis_without_a_ranker(self) -> Self:
        if self.method == "both" and not self.learns:
            vars(self)["method"] = "user"  # not as if it were set, so a later override undoes it
        return self

    @property
    def learns(self) -> bool:
        """Whether lists are to be ordered by the ranker."""
        return self.recommend.rank_by == "learned" and self.method != "content"

    @property
    def scoring_axes(self) -> list[Axis]:
        """Those whose neighbours make the lists."""
        both = self.method in ("both", "hybrid")
        used: dict[Axis, bool] = {
            "user": both or self.method == "user",
            "item": (both and self.learns) or self.method == "item",
        }
        return [axis for axis in used if used[axis]]

    @property
    def axes(self) -> list[Axis]:
        """Those on which the run finds neighbours."""
        wanted = self.output.item_neighbours or self.recommend.diversity
        similar_items = wanted and self.method != "content"
        return list(dict.fromkeys([*self.scoring_axes, *(["item"] if similar_items else [])]))  # type: ignore[list-item]

    def k_of(self, axis: Axis) -> int:
        """Beside user neighbours, two thirds as many item neighbours do as well."""
        beside = axis == "item" and len(self.scoring_axes) == 2
        return -(-2 * self.neighbours.k // 3) if beside else self.neighbours.k

    def users_vote_lightly(self, has_times: bool) -> bool:
        """Beside item neighbours and times, the nearest third of a user's neighbours, weighed by
        similarity, tell the ranker as much as all of them with learned weights."""
        return has_times and self.ranker.backtest in (None, "time") and len(self.scoring_axes) == 2

    def learns_weights(self, axis: Axis, has_times: bool) -> bool:
        light = axis == "user" and self.users_vote_lightly(has_times)
        return self.neighbours.weights == "learned" and not light

    @property
    def files(self) -> dict[str, str | None]:
        """The inputs that settings name, by their roles."""
        rules = ("allowed_items", "blocked_items", "blocked_pairs", "excluded_users")
        named = {rule: getattr(self.rules, rule) for rule in rules}
        return named | {"audiences": self.output.audiences}

    @property
    def needs_spark(self) -> bool:
        return self.content.text == "word2vec"

    @property
    def list_depth(self) -> int:
        """Candidates that a list is chosen from: more than n where some are passed over."""
        if self.rules.max_per_category:
            return self._deep
        return self.recommend.n * (5 if self.recommend.diversity else 1)

    @property
    def candidate_depth(self) -> int:
        """Scores that are kept for each user."""
        return self._deep if self.method == "hybrid" else self.list_depth

    @property
    def _deep(self) -> int:
        return max(5 * self.recommend.n, 100)
