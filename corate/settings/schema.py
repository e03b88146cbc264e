"""All settings, as one typed tree."""

from typing import Literal

from pydantic import Field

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


class Settings(Section):
    method: Literal["user", "item", "content", "hybrid"] = Field(
        "user", description="What lists are made from."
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

    @property
    def axes(self) -> list[Literal["user", "item"]]:
        """Those on which the run finds neighbours."""
        axes: list[Literal["user", "item"]] = ["user"] if self.method in ("user", "hybrid") else []
        similar_items = self.output.item_neighbours and self.method != "content"
        return [*axes, "item"] if self.method == "item" or similar_items else axes

    def k_of(self, axis: Literal["user", "item"]) -> int:
        return self.neighbours.k

    @property
    def needs_spark(self) -> bool:
        return self.content.text == "word2vec"

    @property
    def list_depth(self) -> int:
        """Candidates that a list is chosen from: more than n where a cap passes some over."""
        return self._deep if self.rules.max_per_category else self.recommend.n

    @property
    def candidate_depth(self) -> int:
        """Scores that are kept for each user."""
        return self._deep if self.method == "hybrid" else self.list_depth

    @property
    def _deep(self) -> int:
        return max(5 * self.recommend.n, 100)
