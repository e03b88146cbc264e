"""From rows as read to valid rows, with an account of all the others."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from corate.data.cells import as_numbers, as_text, distinct, with_points
from corate.input.schema import RawRows, SourceSchema
from corate.input.times import as_seconds
from corate.input.validation import Validation, spread, validate_ids

if TYPE_CHECKING:
    from corate.settings import Settings
    from corate.settings.input import EventSettings, InputSettings

_TIME_ADVICE = (
    "cannot be read as a time in just one way. Set input.time_format to a pattern such as "
    "%d/%m/%Y, to epoch, or to spreadsheet for day numbers; or set input.time=none."
)


@dataclass(frozen=True)
class TextCheck:
    """Checks the ids of pairs, items or users, and makes text of every column."""

    ids: list[str]
    columns: list[str]
    decimal: str | None = None
    excluded_users: pa.Array | None = None

    def __call__(self, schema: SourceSchema, rows: RawRows) -> Validation:
        validation = Validation(schema, rows)
        ids = validate_ids(validation, self.ids, self.excluded_users)
        decimal = self.decimal or ("," if schema.separator == ";" else ".")
        columns = {}
        for name in self.columns:
            if name in ids:
                columns[name] = ids[name].dictionary_decode()
            elif name not in schema.columns:
                columns[name] = pa.nulls(len(rows.table), pa.string())
            else:
                text = as_text(validation.column(name), trim=True)
                columns[name] = with_points(text, decimal) if schema.format == "csv" else text
        return validation.finish(columns)


@dataclass(frozen=True)
class RatingsCheck:
    """Gives the columns that `Interactions` describes."""

    input: InputSettings
    events: EventSettings
    window: tuple[float, float] | None = None
    has_time: bool = False
    excluded_users: pa.Array | None = field(default=None, repr=False)
    unrated_are_seen: bool = False

    @classmethod
    def of(
        cls, settings: Settings, has_time: bool, excluded_users: pa.Array | None = None
    ) -> RatingsCheck:
        window = settings.input.window()
        return cls(settings.input, settings.events, window, has_time, excluded_users)

    def __call__(self, schema: SourceSchema, rows: RawRows) -> Validation:
        validation = Validation(schema, _long_rows(schema, rows))
        columns = validate_ids(validation, ["user", "item"], self.excluded_users)
        unlearned: dict[str, np.ndarray] = {}
        if schema.feedback == "ratings":
            columns["value"], unrated = self._ratings(validation)
            if self.unrated_are_seen:
                unlearned["not rated"] = unrated
            else:
                validation.drop(unrated, "not rated")
        elif schema.feedback == "events":
            weights, seen = self._events(validation)
            columns |= {"value": pa.array(weights), "seen": pa.array(seen)}
            unlearned["event without weight"] = weights == 0
        if self.has_time:
            seconds = self._times(validation)
            columns["time"] = pa.array(seconds)
            if self.window:
                unlearned["before the window"] = seconds < self.window[0]
                unlearned["after the window"] = seconds >= self.window[1]
                unlearned["no time for the window"] = np.isnan(seconds)
        if unlearned:
            learn = validation.alive.copy()
            for reason, mask in unlearned.items():
                validation.dropped[reason] += int((mask & learn).sum())
                learn &= ~mask
            columns["learn"] = pa.array(learn)
        return validation.finish(columns)

    def _numbers(
        self, validation: Validation, name: str
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's code; and for each code, its number and whether it is empty, which gives 1."""
        codes, values = distinct(validation.column(name))
        # Semicolons go with decimal commas, and there only counts run into thousands.
        marks = "," if validation.schema.separator != ";" else ",." if name == "count" else ""
        numbers, empty, doubtful = as_numbers(values, self.input.decimal, marks)
        numbers = np.where(empty, 1.0, numbers)
        finite = np.isfinite(numbers)
        validation.refuse(
            spread(~finite, codes), name, "is not a number. Correct it or leave it empty."
        )
        validation.refuse(
            spread(doubtful, codes), name, 'reads in two ways. Set input.decimal to "." or ",".'
        )
        return codes, np.where(finite, numbers, 0), empty

    def _ratings(self, validation: Validation) -> tuple[pa.Array, np.ndarray]:
        """The ratings, and the rows that have none."""
        codes, numbers, empty = self._numbers(validation, "rating")
        if self.input.scale:
            low, high = self.input.scale
            outside = spread(((numbers < low) | (numbers > high)) & ~empty, codes)
            validation.refuse(outside, "rating", f"is outside input.scale, {low:g} to {high:g}.")
        if len(numbers) > np.iinfo(np.int8).max:
            ratings = pa.array(numbers[codes])
        else:
            ratings = pa.DictionaryArray.from_arrays(codes.astype(np.int8), numbers, safe=False)
        return ratings, spread(empty, codes)

    def _events(self, validation: Validation) -> tuple[np.ndarray, np.ndarray]:
        weights, seen = np.ones(len(validation.alive)), np.ones(len(validation.alive), bool)
        if validation.schema.has("count"):
            codes, counts, empty = self._numbers(validation, "count")
            if not validation.schema.has("event"):  # a view has no quantity
                validation.drop(spread(empty, codes), "no count")
            weights = counts[codes]
            validation.refuse(
                weights < 0, "count", "is negative. Leave returns out, or make them 0."
            )
            validation.drop(weights == 0, "nothing happened")
        if validation.schema.has("event"):
            codes, values = distinct(validation.column("event"))
            kinds = [(kind or "").lower() for kind in as_text(values, trim=True).to_pylist()]
            known = {kind.lower(): weight for kind, weight in self.events.weights.items()}
            hiding = [kind for kind, weight in known.items() if weight]
            if self.events.seen is not None:
                hiding = [kind.lower() for kind in self.events.seen]
            weights = weights * np.array([known.get(kind, np.nan) for kind in kinds])[codes]
            seen = np.array([kind in hiding for kind in kinds], bool)[codes]
            advice = "has no weight. Give it one, as in --set events.weights.cart=1.5."
            validation.refuse(np.isnan(weights), "event", advice)
            validation.drop((weights == 0) & ~seen, "event without weight")
        return weights, seen

    def _times(self, validation: Validation) -> np.ndarray:
        if not validation.schema.has("time"):
            return np.full(len(validation.alive), np.nan)
        seconds, unreadable = as_seconds(validation.column("time"), self.input.time_format)
        validation.refuse(unreadable, "time", _TIME_ADVICE)
        return seconds


def _long_rows(schema: SourceSchema, rows: RawRows) -> RawRows:
    """One row for each cell of a wide table, and a column for each folder named key=value."""
    table, lines = rows.table, rows.lines
    if schema.wide:
        items = pa.array([schema.names[at].strip() for at in schema.columns.values()][1:], "string")
        row = np.tile(np.arange(len(table)), len(items))
        item = np.repeat(np.arange(len(items), dtype=np.int32), len(table))
        cells = [as_text(column.combine_chunks()) for column in table.columns[1:]]
        table = pa.table(
            {
                "user": table["user"].take(row),
                "item": pa.DictionaryArray.from_arrays(item, items),
                "rating": pa.chunked_array(cells, pa.string()),
            }
        )
        lines = np.asarray(lines)[row]  # type: ignore[assignment]
    for role, value in schema.constants.items():
        table = table.append_column(role, pa.repeat(value, len(table)))
    return replace(rows, table=table, lines=lines)
