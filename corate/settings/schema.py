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
    def vote_depth(self) -> int:
        """Candidates kept for each user: more than n where a blend or a cap passes some over."""
        deeper = self.method == "hybrid" or self.rules.max_per_category
        return max(5 * self.recommend.n, 100) if deeper else self.recommend.n
