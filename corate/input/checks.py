"""The check of the ratings or events, which gives the columns that `Interactions` describes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa

from corate.data.cells import flags, is_text
from corate.data.interactions import Feedback
from corate.input import values
from corate.input.by_products import baskets, count_pairs
from corate.input.condition import Condition, parsed
from corate.input.id_checks import Check, refuse_empty
from corate.input.ids import Ids
from corate.input.schema import WHERE, RawRows, SourceSchema
from corate.input.survey import Survey
from corate.input.suspects import count_placeholders
from corate.input.time_parts import joined_times
from corate.input.times import DateFormat, DateOrder, Times, as_seconds
from corate.input.validation import Validation, spread

if TYPE_CHECKING:
    from corate.settings import Settings
    from corate.settings.input import EventSettings

GUEST, UNWANTED = "guest", "input.where"
_TIME_ADVICE = (
    "cannot be read as a time in just one way. Set input.time_format to a pattern such as "
    "%d/%m/%Y, to epoch, or to spreadsheet for day numbers; or set input.time=none."
)


@dataclass(frozen=True)
class RatingsCheck(Check):
    events: EventSettings
    window: tuple[float, float] | None = None
    where: Condition | None = None
    has_time: bool = False
    has_basket: bool = False
    date_order: DateOrder | None = None
    mostly_unrated: bool = False

    @classmethod
    def of(
        cls,
        settings: Settings,
        has_time: bool,
        excluded_users: pa.Array | None = None,
        has_basket: bool = False,
    ) -> RatingsCheck:
        given = settings.input
        where = parsed(given.where, "input.where") if given.where else None
        window = given.window()
        return cls(
            given,
            settings.events,
            window,
            where,
            has_time,
            has_basket,
            excluded_users=excluded_users,
        )

    def feedback(self, schema: SourceSchema) -> Feedback:
        return "events" if self.mostly_unrated else schema.feedback

    def revised(self, survey: Survey) -> Self:
        check = super().revised(survey)
        order = next(iter(survey.orders_shown)) if len(survey.orders_shown) == 1 else "unknown"
        if not self.date_order and survey.orders_assumed - {order}:
            check = replace(check, date_order=order)
        if survey.unrated_events > survey.rated and self.input.rating is None:
            check = replace(check, mostly_unrated=True)
        return check

    def __call__(self, schema: SourceSchema, rows: RawRows) -> Validation:
        validation, ids = self._start(schema, rows, ["user", "item"])
        user, item = ids["user"], ids["item"]
        if self.where:
            validation.drop(~self._meeting(validation, ids, self.where), UNWANTED)
        times = self._times(validation) if self.has_time else None
        if times and self.window:  # for this run, they have not happened yet
            validation.drop(times.seconds >= self.window[1], "after the window")
        columns = {"user": user.encoded(), "item": item.encoded()}
        unlearned: dict[str, np.ndarray] = {}
        if self.feedback(schema) == "events":
            no_item = spread(flags(item.names.is_null()), item.codes)
            weighed = values.events(validation, self.events, self.input.decimal, no_item)
            columns |= {name: pa.array(column) for name, column in weighed.items()}
            unlearned[values.WEIGHTLESS] = weighed["value"] == 0
        elif schema.feedback == "ratings":
            columns["value"], unrated = values.ratings(validation, self.input)
            validation.survey.rated = int(np.count_nonzero(validation.alive & ~unrated))
            if schema.has("event") or schema.has("count"):  # the user has the item all the same
                validation.survey.unrated_events = int(np.count_nonzero(validation.alive & unrated))
                unlearned["not rated"] = unrated
            else:
                validation.drop(unrated, "not rated")
        refuse_empty(validation, "item", item)
        if schema.wide:
            refuse_empty(validation, "user", user)
        if times:
            validation.refuse(times.unreadable, "time", _TIME_ADVICE)
            columns["time"] = pa.array(times.seconds)
            if self.window:
                unlearned["before the window"] = times.seconds < self.window[0]
                unlearned["no time for the window"] = np.isnan(times.seconds)
        if self.has_basket:
            columns["basket"] = pa.array(baskets(validation, user))
        return self._sorted_out(validation, ids, columns, unlearned)

    def _nobody(self) -> list[str]:
        return self.input.guest_ids or []

    def _sorted_out(
        self,
        validation: Validation,
        ids: dict[str, Ids],
        columns: dict[str, pa.Array],
        unlearned: dict[str, np.ndarray],
    ) -> Validation:
        """Set guests apart, and mark the rows that only say what a user has seen."""
        user = ids["user"]
        if validation.schema.has("title"):
            count_pairs(validation, "item", ids["item"], "title", validation.alive)
        guest = spread(flags(user.names.is_null()), user.codes) & validation.alive
        learn = validation.alive.copy()
        for reason, mask in unlearned.items():
            validation.dropped[reason] += int(np.count_nonzero(mask & learn & ~guest))
            learn &= ~mask
        if (guest & learn).any():
            guests = pa.table(columns).drop_columns("user").filter(guest & learn)
            validation.by_products["guests"] = guests
        validation.drop(guest, GUEST)
        if validation.schema.has("segment"):
            count_pairs(validation, "user", user, "segment", learn & ~guest)
        if self.input.guest_ids is None:
            count_placeholders(validation, user)
        return validation.finish(columns | ({"learn": pa.array(learn)} if unlearned else {}))

    def _meeting(self, validation: Validation, ids: dict[str, Ids], where: Condition) -> np.ndarray:
        """A date whose order is not yet settled passes, for the check of times to deal with."""
        schema = validation.schema
        roles = {schema.name_of(role): role for role in (*ids, "time") if schema.has(role)}
        cells, met = {}, np.zeros(len(validation.alive), bool)
        for path, uses in where.columns.items():
            name = WHERE + ".".join(path)
            role = roles.get(schema.name_of(name)) if schema.has(name) else path[0]
            if role is not None and role in ids:
                cells[path] = ids[role].encoded()
            elif schema.has(name) and is_text(validation.column(name).type):
                cells[path] = self._text(validation, name)
                if role == "time" and "text" not in uses:
                    times = as_seconds(cells[path], self.input.time_format, self.date_order)
                    met |= times.unreadable & ("unknown" in times.orders_assumed)
            elif schema.has(name):
                cells[path] = validation.column(name)
        asked = validation.alive & ~met
        cells = {path: column.filter(asked) for path, column in cells.items()}
        dates = DateFormat(self.input.time_format, self.date_order)
        met[asked] = where.met(cells, int(asked.sum()), schema.names, dates)
        return met

    def _times(self, validation: Validation) -> Times:
        schema, size = validation.schema, len(validation.alive)
        if not schema.has("time"):
            return Times(np.full(size, np.nan), np.zeros(size, bool))
        roles = filter(schema.has, ("time", "clock", "year", "month", "day", "hour"))
        parts = {role: validation.column(role) for role in roles}
        times = joined_times(parts, self.input.time_format, self.date_order)
        validation.survey.orders_shown |= times.orders_shown
        validation.survey.orders_assumed |= times.orders_assumed
        return times
