"""Which column of the ratings is the user, the item, the rating and so on."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

from corate.errors import Unreadable, listed, shown
from corate.input.names import ORDER_IDS, REVIEW_TEXTS, USUAL, plain, usual_column
from corate.input.schema import SourceSchema

if TYPE_CHECKING:
    from corate.settings.input import InputSettings

UNNAMED = re.compile(r"\s*(Unnamed: \d+|__index_level_\d+__|_c0)?\s*")
WIDE_ADVICE = "If it is a user × item table, set input.format=wide."
_VALUES = ("rating", "event", "count")
_SHARING = ("basket", "title")  # may be the user or the item as well
_DATE_CHARACTERS = len("20260131")


class Columns(NamedTuple):
    """A file's own columns, then the nested fields that settings name, then partition folders."""

    names: Sequence[str]
    own: int
    folders: dict[int, str]  # their values, by position
    has_header: bool

    def named(self, *names: str) -> int | None:
        return usual_column([{name} for name in names], self.names, None)


def rating_columns(columns: Columns, settings: InputSettings) -> dict[str, int]:
    names = columns.names
    chosen = {role: name for role in USUAL if (name := getattr(settings, role)) is not None}
    if "corate_run" in names and not chosen:
        raise Unreadable("these are lists that corate exported. Keep exports apart from the input.")
    found: dict[str, int] = {}
    for role, name in chosen.items():
        if plain(name) not in ("", "none"):
            at = chosen_column(role, name, names)
            if at in found.values() and role not in _SHARING:
                raise Unreadable(f"input.{role} and another setting name the same column.")
            found[role] = at
    events_chosen = bool(found.keys() & {"event", "count"})
    if "rating" in found and events_chosen:
        raise Unreadable("set input.rating for ratings, or input.event and input.count, not both.")

    for role in USUAL:
        if role not in chosen and not (role == "rating" and events_chosen):
            usual = _usual(role, columns, found)
            found |= {} if usual is None else {role: usual}
    for role in ("user", "item"):
        if role not in found:
            raise Unreadable(f"{missing(role, names[: columns.own], role)} {WIDE_ADVICE}")
    if "time" in found or "time" not in chosen:
        found |= _parts_of_time(columns, found.get("time"))
    if settings.segment and (segment := find_column(settings.segment, names)) is not None:
        found["segment"] = segment
    return found


def wide_columns(columns: Columns, settings: InputSettings) -> dict[str, int]:
    names = columns.names
    items = {str(at): at for at in range(1, columns.own) if names[at].strip()}
    folders = columns._replace(names=[""] * columns.own + list(names[columns.own :]))
    time = _usual("time", folders._replace(has_header=True), {})
    times = ({} if time is None else {"time": time}) | _parts_of_time(folders, time)
    return {"user": 0} | items | (times if settings.time is None else {})


def _usual(role: str, columns: Columns, found: dict[str, int]) -> int | None:
    """The file's own columns win over folders."""
    names, taken, groups = columns.names, set(found.values()), USUAL[role]
    plain_names = set(map(plain, names))
    if role == "item" and ORDER_IDS & plain_names:
        groups = [groups[0] | groups[1], *groups[2:]]  # item_id may number the lines
    if role == "title" and REVIEW_TEXTS & plain_names:
        groups = [group for group in groups if "title" not in group]  # it is the review's
    setting = None if role in _SHARING or (role in _VALUES and "rating" in found) else role
    if columns.has_header:
        own = usual_column(groups, names[: columns.own], setting, taken)
        if own is not None:
            return own
    short = {at for at, value in columns.folders.items() if len(value) < _DATE_CHARACTERS}
    others = {*taken, *range(columns.own), *(short if role == "time" else ())}
    folder = usual_column(groups, names, setting, others)
    if columns.has_header or role not in ("user", "item", "rating", "time"):
        return folder
    order = [folder, *(at for at in range(columns.own) if at not in taken)]
    order = [*order[1:], folder] if role == "time" else order
    return next((at for at in order if at is not None), None)


def _parts_of_time(columns: Columns, time: int | None) -> dict[str, int]:
    """The columns that may complete the time, as `time_parts.joined_times` takes them."""
    name = "" if time is None else plain(columns.names[time])
    year, month, day, hour = map(columns.named, ("year", "month", "day", "hour"))
    clock = None
    if name.endswith("time"):
        clock = columns.named(name.removesuffix("time") + "date", "date", "dt", "day")
    elif name.endswith("date") or name in ("day", "dt", ""):
        clock = columns.named(name.removesuffix("date") + "time", "time", "timeofday")
    parts = {"clock": clock, "hour": None if name.endswith("time") else hour}
    if year is not None and month is not None and (day is not None or year in columns.folders):
        if name in ("", "day"):
            parts |= {"time": year, "month": month, "day": day}
        elif name == "time" and clock in (None, day):
            parts = {"year": year, "month": month, "day": day}
    if not name.endswith(("date", "day", "dt", "time")) and "time" not in parts:
        return {}
    return {part: at for part, at in parts.items() if at is not None}


def refuse_unknown_columns(schema: SourceSchema, settings: InputSettings) -> None:
    """Read as purchases, the dislikes in a column with an unusual name would become likes."""
    if any(schema.has(role) or getattr(settings, role) is not None for role in _VALUES):
        return
    used = schema.columns.values()
    known = set().union(*(group for role in USUAL if role not in _VALUES for group in USUAL[role]))
    for at, name in enumerate(schema.names):
        if at not in used and plain(name) not in known and not UNNAMED.fullmatch(name):
            raise Unreadable(
                f"is the column {shown(name.strip())} the rating? If so, set "
                f"input.rating={shown(name.strip())}; name it in input.count or input.event if "
                "it holds counts or kinds of event. If every row just means that the user had "
                "the item, set input.rating=none."
            )


def find_column(name: str, names: Sequence[str]) -> int | None:
    for same in (str.strip, plain):
        matches = [at for at, other in enumerate(names) if same(other) == same(name)]
        if len(matches) == 1:
            return matches[0]
    return int(name) - 1 if name.isdecimal() and 1 <= int(name) <= len(names) else None


def chosen_column(setting: str, name: str, names: Sequence[str]) -> int:
    if (at := find_column(name, names)) is None:
        raise Unreadable(
            f"input.{setting} is {shown(name)}, which is not one column of {listed(names)}. "
            "Give a column's name, or its number from 1."
        )
    return at


def missing(role: str, names: Collection[str], setting: str) -> str:
    if len(names) == 1:
        return f"there is only one column, {listed(names)}. Check input.separator."
    return f"none of the columns {listed(names)} is known as the {role}. Set input.{setting}."
