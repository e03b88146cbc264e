"""Settings that say how input files are read."""

import codecs
import math
from datetime import UTC, date, datetime, time
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from corate.settings.event_names import DEFAULT_WEIGHTS, REFUNDS, REMOVALS, event_key
from corate.settings.section import Section

DAY = 86_400


class InputSettings(Section):
    user: str | None = Field(None, description="The user column: its name, or its number from 1.")
    item: str | None = Field(None, description="The item column.")
    rating: str | None = Field(None, description="The rating column, or `none`.")
    time: str | None = Field(None, description="The time column, or `none`.")
    event: str | None = Field(None, description="The column with the kind of event, or `none`.")
    count: str | None = Field(None, description="The column of counts, such as plays, or `none`.")
    basket: str | None = Field(None, description="The column of orders or sessions, or `none`.")
    title: str | None = Field(None, description="The ratings' column of item titles, or `none`.")
    segment: str | None = Field(
        None,
        description="The column that groups users, such as a country, in the ratings or `--users`.",
    )
    where: str | None = Field(
        None, description="An SQL condition on the columns of the ratings. Other rows are dropped."
    )
    guest_ids: list[str] | None = Field(
        None,
        description="User ids that stand for guests, such as `NULL`. `[]` says that none does.",
    )
    ids_as_typed: bool = Field(
        False, description="Keep ids such as `17850.0` and `9.78E+12` as they are written."
    )
    items_id: str | None = Field(None, description="The id column of `--items`, if it differs.")
    items_title: str | None = Field(
        None, description="The column of titles in `--items`, if it is not `title` or `name`."
    )
    users_id: str | None = Field(None, description="The id column of `--users`, if it differs.")
    format: Literal["long", "wide", "csv", "tsv", "parquet", "orc", "json", "jsonl"] | None = Field(
        None,
        description="The ratings' format, by default told from their first bytes. "
        "`wide` is a user × item table.",
    )
    separator: str | None = Field(None, description="What separates cells, such as `;` or `tab`.")
    quote: Literal['"', "'", "none"] = Field('"', description="What encloses a cell.")
    escape: Literal["quote", "backslash"] = Field(
        "quote", description="What comes before a quote inside quotes. Spark writes `backslash`."
    )
    header: bool | None = Field(None, description="Whether the ratings have a header row.")
    encoding: str = Field("utf-8", description="Encoding of text without a byte-order mark.")
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, for numbers such as 1,234 that read two ways."
    )
    time_format: str | None = Field(
        None,
        pattern="%|^(epoch|spreadsheet)$",
        description="For times that read two ways: a `strptime` pattern such as `%d/%m/%Y`, "
        "`epoch`, or `spreadsheet` for day numbers.",
    )
    scale: tuple[float, float] | None = Field(
        None, description="Lowest and highest rating. By default those seen, strays aside."
    )
    max_bad_share: float = Field(
        0, ge=0, lt=1, description="Share of bad rows that is set aside without stopping the run."
    )
    min_id_match: float = Field(
        0.1,
        ge=0,
        le=1,
        description="Least share of ids that `--items` or `--users` shares with the ratings.",
    )
    window_days: int | None = Field(
        None, ge=1, description="Learn only from this many days, ending with `input.until`."
    )
    until: date | None = Field(
        None, description="The last day to learn from, in UTC. For a window, today by default."
    )

    @field_validator("separator")
    @classmethod
    def _usable_separator(cls, separator: str | None) -> str | None:
        if separator is not None and (not separator or set(separator) & set('"\r\n')):
            raise ValueError("should be one or more characters, without quotes or line breaks")
        return "\t" if separator in ("tab", "\\t") else separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError("should be an encoding such as utf-8, latin-1 or gb18030") from None

    @field_validator("scale")
    @classmethod
    def _rising_scale(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("should be the lowest rating and then the highest, as in [1, 5]")
        return scale

    def window(self) -> tuple[float, float] | None:
        """The epoch seconds to learn from, the end excluded."""
        if not self.window_days and not self.until:
            return None
        last_day = self.until or datetime.now(UTC).date()
        end = datetime.combine(last_day, time(), UTC).timestamp() + DAY
        return (end - self.window_days * DAY if self.window_days else -math.inf), end


class EventSettings(Section):
    weights: dict[str, float] = Field(
        DEFAULT_WEIGHTS,
        description="The weight of each kind of event. 0 leaves a kind out of the model, and a "
        "negative weight cancels as much of the user's other events on the item.",
    )
    seen: list[str] | None = Field(
        None,
        description="The kinds of event that keep an item out of the user's list. "
        "By default, all that have a weight above 0.",
    )
    damping: Literal["log", "sqrt", "none"] = Field(
        "log", description="Transform of the summed weights or counts of a user and an item."
    )
    half_life_days: float | None = Field(
        None, gt=0, description="An event counts half as much when it is this much older."
    )

    @model_validator(mode="after")
    def _seen_kinds_exist(self) -> Self:
        kinds = {*map(event_key, self.weights), *DEFAULT_WEIGHTS, *REFUNDS, *REMOVALS}
        for kind in self.seen or []:
            if event_key(kind) not in kinds:
                raise ValueError(f'events.seen names "{kind}", which is not in events.weights')
        return self
