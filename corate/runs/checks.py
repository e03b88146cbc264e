"""What must hold of a new run, and between it and the published one."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, date, datetime
from typing import Any

from corate.errors import CheckError, InputError
from corate.runs import store
from corate.runs.run import Manifest, Run, rows_learned
from corate.settings.operations import CheckSettings
from corate.storage.folder import Folder

_RUNS_BACK = 7
# Lists that were nearly alike already, as in a small catalogue, have nothing to collapse from.
_LEAST_VARIETY_TO_LOSE = 1.5
_PERSONAL = "users with a personal list"
_COUNTS = {
    "ratings": ("rows", "used"),
    "users served": ("lists", "users_served"),
    "users with a history": ("ids", "users", "rated"),
    _PERSONAL: ("lists", "users_with_personal_list"),
}
_CATALOGUE_COUNTS = {
    "items in the ratings": ("ids", "items", "rated"),
    "items in --items": ("ids", "items", "described"),
    "items on offer": ("ids", "items", "offered"),
}


def check(folder: Folder, manifest: Manifest, settings: CheckSettings, force: bool) -> list[str]:
    """Raise CheckError, or with `force` return what would have been refused."""
    try:
        current = store.published(folder)
    except InputError as error:
        if force:
            return [str(error)]
        raise
    found = list(_against_published(current, manifest, settings)) if current else []
    is_example = manifest["rows"]["used"] <= settings.max_example_ratings
    if not (found or is_example or manifest["lists"]["users_served"]):
        found.append("no user has a list")
    return refuse(found, force)


def refuse(objections: list[str], force: bool) -> list[str]:
    if objections and not force:
        raise CheckError(
            f"Refused to publish: {'; '.join(objections)}. If that is as it should be, run again "
            "with --force."
        )
    return objections


def backfill(current: Run | None, until: date | str | None) -> list[str]:
    """The objection to a run that ends before the published one does."""
    if current is None or until is None:
        return []
    old = current.manifest
    newest = _at(old, "facts", "newest")
    moment = old["started"] if newest is None else datetime.fromtimestamp(newest, UTC).isoformat()
    last_day = old["last_day"] or moment[:10]
    if str(until) >= last_day:
        return []
    return [
        f"input.until is {until}, but the published lists are of {last_day}, so this is a "
        "backfill, which needs an --out of its own"
    ]


def _against_published(current: Run, new: Manifest, settings: CheckSettings) -> Iterator[str]:
    old = current.manifest
    yield from backfill(current, new["settings"]["input"]["until"])
    yield from list(_drops(old, new, settings, nights=1)) or _slow_drops(current, new, settings)
    yield from _changed_ids(old, new, settings)
    before, now = old["lists"]["variety"], new["lists"]["variety"]
    collapsed = before - now >= settings.max_variety_drop * (before - 1)
    if collapsed and before >= _LEAST_VARIETY_TO_LOSE and now and _lists_compare(old, new):
        yield (
            f"lists have collapsed onto a few items: two users now have {1 / now:.0%} of "
            f"their lists in common, against {1 / before:.0%}"
        )


def _drops(old: Manifest, new: Manifest, settings: CheckSettings, nights: int) -> Iterator[str]:
    excused = _left_the_window(old, new)
    limits = ((_COUNTS, settings.max_drop), (_CATALOGUE_COUNTS, settings.max_catalogue_drop))
    for counts, limit in limits:
        for name, keys in counts.items():
            before, now = _at(old, *keys), _at(new, *keys)
            if not before or now is None or (name == _PERSONAL and not _lists_compare(old, new)):
                continue
            # A row that left the window took at most one user and one item with it.
            expected = max(before - excused, 1)
            if round(now / expected, 9) <= round((1 - limit) ** nights, 9):
                yield f"{name} fell by {1 - now / before:.0%}, from {before:,} to {now:,}"


def _slow_drops(current: Run, new: Manifest, settings: CheckSettings) -> list[str]:
    """All recent nights together may lose no more than two nights could."""
    run: Run | None = current
    for back in range(2, _RUNS_BACK + 1):
        # What --force accepted is the new normal.
        if run is None or run.manifest["overridden_checks"] or not (run := run.previous()):
            break
        if found := list(_drops(run.manifest, new, settings, nights=2)):
            return [f"{drop}, over {back} runs" for drop in found]
    return []


def _changed_ids(old: Manifest, new: Manifest, settings: CheckSettings) -> Iterator[str]:
    # In a feed of recent days, ids last only as far as the two inputs cover the same time.
    shared = _at(new, "ids", "rows_of_old_period")
    overlap = 1.0 if shared is None else min(1.0, shared / rows_learned(old))
    for name in ("users", "items"):
        ids = _at(new, "ids", name)
        if not ids or ids["kept"] is None:
            continue
        excused = _left_the_window(old, new) / (_at(old, "ids", name, "rated") or ids["rated"])
        if ids["kept"] + excused < settings.min_ids_kept * overlap:
            yield (
                f"the ids have changed: only {ids['kept']:.0%} of the published run's {name} are "
                "still in the ratings"
            )


def _lists_compare(old: Manifest, new: Manifest) -> bool:
    """Not if they were ranked in different ways, or follow trends: then one story can rightly
    lead everyone's list for a day."""
    before, now = (_at(run, "facts", "ranker", "backtest") for run in (old, new))
    return before == now and now in (None, "random")


def _left_the_window(old: Manifest, new: Manifest) -> int:
    """How much of the fall in rows is due to days that input.window_days has moved past."""
    window = _at(new, "window", "first_day")
    if window is None or not old["settings"]["input"]["window_days"]:
        return 0
    if (days := _at(old, "window", "rows_by_day")) is not None:
        left = sum(rows for day, rows in days.items() if day < window)
    else:  # a run by version 0.1
        before, now = (run["rows"]["dropped"].get("before the window", 0) for run in (old, new))
        left = now - before
    return int(max(0, min(left, rows_learned(old) - rows_learned(new))))


def _at(manifest: Manifest, *keys: str) -> Any:
    """None where an older run lacks a key."""
    found: Any = manifest
    for key in keys:
        found = (found or {}).get(key)
    return found
