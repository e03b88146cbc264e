"""Settings of evaluation and tuning."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import Field, field_validator

from corate.settings.section import Section


class EvaluateSettings(Section):
    split: Literal["time", "random", "last", "items"] | None = Field(
        None,
        description="What is held out: the days after each of several cuts, a random share of "
        "each user's items, each user's last few, or whole items. By default `time` where the log "
        "has times, and otherwise `random`.",
    )
    horizon_days: float | None = Field(
        None,
        gt=0,
        description="The days that are asked for after each cut in time. By default up to a week, "
        "or longer where a week has few rows.",
    )
    cuts: int | None = Field(
        None,
        ge=1,
        le=100,
        description="The number of cuts in time, a horizon apart. By default 3, or 1 with "
        "`evaluate.cut`, `evaluate.share`, `--against` or `--write-split`.",
    )
    cut: datetime | None = Field(
        None,
        description="The first cut in time, in UTC unless it says. Without a horizon, everything "
        "from then on is held out.",
    )
    share: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The share that `random` and `items` hold out, by default 0.2. Under `time`, "
        "it puts the first cut where this share of the rows is left.",
    )
    last: int = Field(1, ge=1, description="Rows held out of each user by the split `last`.")
    seed: int = Field(0, description="Picks the random split, and breaks ties in time.")
    relevant_from: float | None = Field(
        None,
        description="The least held-out rating that is a hit. By default four fifths of the "
        "way up the scale: 4 of 5, or 8 of 10.",
    )

    @property
    def held_share(self) -> float:
        return self.share or 0.2

    @field_validator("cut")
    @classmethod
    def _with_time_zone(cls, cut: datetime | None) -> datetime | None:
        return cut and cut.replace(tzinfo=cut.tzinfo or UTC)


class TuneSettings(Section):
    minutes: float = Field(10, gt=0, description="The time budget, final test included.")
    metric: Literal[
        "ndcg", "precision", "recall", "map", "hit_rate", "r_precision", "rmse", "mae"
    ] = Field("ndcg", description="What tuning improves.")
