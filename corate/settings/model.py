"""Settings of the neighbourhood model and of the engine that computes it."""

from typing import Literal

from pydantic import Field, field_validator

from corate.core.measures import MEASURES, Values
from corate.settings.section import Section


class NeighbourSettings(Section):
    measure: str = Field("cosine", description=f"Similarity: {', '.join(MEASURES)}.")
    values: Literal["preferences", "ratings"] | None = Field(
        None, description="What similarities are computed on. Each measure has its own default."
    )
    k: int = Field(300, ge=1, le=10_000, description="Neighbours kept for each user or item.")
    min_overlap: int = Field(1, ge=1, description="Least number of shared ratings.")
    shrinkage: float = Field(20, ge=0, description="Damping of similarities on thin evidence.")
    weights: Literal["similarity", "learned"] = Field(
        "learned", description="A neighbour's vote: its similarity, or a ridge regression weight."
    )
    regularisation: float = Field(50, gt=0, description="The ridge penalty of learned weights.")
    relative_regularisation: float | None = Field(
        None,
        ge=0,
        description="Adds this many times a neighbour's squared norm to its penalty. By default 1, "
        "or more for user neighbours in a dense table.",
    )
    solver_steps: int = Field(
        3, ge=1, le=1000, description="Conjugate gradient steps for learned weights."
    )
    max_raters: int = Field(
        25_000,
        ge=0,
        description="Raters through which one item proposes neighbours (for item neighbours, "
        "ratings through which one user does). 0 lifts the cap.",
    )

    @field_validator("measure")
    @classmethod
    def _known_measure(cls, name: str) -> str:
        if name not in MEASURES:
            raise ValueError(f"should be one of {', '.join(MEASURES)}")
        return name

    @property
    def compared_values(self) -> Values:
        return self.values or MEASURES[self.measure].values


class PredictionSettings(Section):
    formula: Literal["baseline", "weighted_mean", "offset"] = Field(
        "baseline", description="How neighbours' ratings become a predicted rating."
    )
    damping: float = Field(
        1, ge=0, description="λ of the baseline formula: pulls thin evidence to the baseline."
    )
    user_bias_damping: float = Field(3, ge=0, description="Pulls user biases towards 0.")
    item_bias_damping: float = Field(3, ge=0, description="Pulls item biases towards 0.")
    bias_passes: int = Field(
        1, ge=1, le=50, description="Passes that refit user and item biases in turn."
    )


class RecommendSettings(Section):
    n: int = Field(10, ge=1, le=10_000, description="List length.")
    rank_by: Literal["learned", "affinity", "rating"] = Field(
        "learned",
        description="What orders a list: the ranker that a backtest fits, the neighbours' "
        "affinity, or the predicted rating.",
    )
    fill: bool = Field(True, description="Complete short lists from content and popularity.")
    popularity_exponent: float = Field(
        0,
        ge=-2,
        le=2,
        description="A score is multiplied by the item's number of raters to this power; "
        "below 0 favours the long tail.",
    )
    diversity: float = Field(
        0, ge=0, le=1, description="How far a list avoids items like those above them."
    )


class RankerSettings(Section):
    backtest: Literal["time", "last", "random"] | None = Field(
        None,
        description="What the backtest holds out: the latest days, each user's last visit, or a "
        "random tenth. By default the first of these that the log supports.",
    )
    horizon_days: float | None = Field(
        None,
        gt=0,
        description="The days that the backtest `time` holds out. By default as many as have a "
        "tenth of the rows.",
    )


class OutputSettings(Section):
    item_neighbours: bool = Field(False, description="Publish similar items whatever the method.")
    neighbours: bool = Field(True, description="Publish the tables of neighbours.")
    history: bool = Field(True, description="Publish what was learned from.")
    lists: bool = Field(
        True,
        description="Publish the further lists: for product pages, to buy again, and what "
        "`corate.load` needs to make one on demand.",
    )
    audiences: str | None = Field(
        None, description="A file of items for which to find the best users."
    )
    audience_size: int = Field(
        500, ge=1, le=1_000_000, description="Users for each of those items."
    )


class EngineSettings(Section):
    name: Literal["local", "spark"] | None = Field(
        None,
        description="`local` runs on this machine's threads, without Java. By default `spark` "
        "under `spark-submit` or where a path or a setting needs it, and otherwise `local`.",
    )
    block_ratings: int = Field(
        8_000_000,
        ge=1,
        description="Most ratings, or neighbours, in one block. It bounds a task's memory and "
        "never changes results.",
    )
