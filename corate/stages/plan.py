"""Whether the settings suit the input, and what the run will cost, before the pair work."""

from typing import Any

import numpy as np

from corate.core.csr import Histogram
from corate.data.interactions import Sources
from corate.data.matrix import Matrix
from corate.errors import InputError
from corate.settings import Settings
from corate.stages.fields import check_names, title_column
from corate.stages.popular import category_groups
from corate.stages.rules import offered_items

_FAR_CHEAPER = 10
_WORTH_SAVING = 1e10  # co-ratings: some seconds of one core


def check_settings(sources: Sources, settings: Settings) -> None:
    log, by_rating = sources.interactions, settings.recommend.rank_by == "rating"
    if by_rating and log.feedback != "ratings":
        raise InputError(
            "recommend.rank_by is rating, but the input has no ratings. "
            "Set recommend.rank_by=affinity, or name the rating column with input.rating."
        )
    if settings.method in ("content", "hybrid") and by_rating:
        raise InputError(
            f"method={settings.method} cannot rank by rating. Set recommend.rank_by=affinity."
        )
    if settings.method in ("content", "hybrid") and sources.items is None:
        raise InputError(f"method={settings.method} needs the items' attributes. Give --items.")
    if sources.items is not None:
        check_names(sources.items, settings.content)
        title_column(sources.items, settings.input.items_title)
    if settings.ranker.backtest in ("time", "last") and not log.has_time:
        raise InputError(
            f"ranker.backtest={settings.ranker.backtest} needs a time column. "
            "Name it in input.time."
        )
    if settings.events.half_life_days and (log.feedback == "ratings" or not log.has_time):
        lack = "the input has no time column" if not log.has_time else "ratings do not decay"
        raise InputError(f"events.half_life_days cannot act, as {lack}. Leave it out.")


def describe_catalogue(matrix: Matrix, sources: Sources, settings: Settings) -> list[str]:
    """Rules that cannot be followed are refused here, before any costly stage."""
    notes, rules = [], settings.rules
    if rules.max_per_category:
        category_groups(matrix, sources, settings)
    if rules.allowed_items or rules.blocked_items or rules.condition:
        offered = int(offered_items(matrix, sources, rules).sum())
        notes.append(f"The rules leave {offered:,} of {len(matrix.items):,} items on offer.")
    titled = sources.items is None or title_column(sources.items, settings.input.items_title)
    if not titled and sources.titles is None:
        notes.append("Items have no titles. To show some, name a column in input.items_title.")
    return notes


def facts_of(matrix: Matrix, settings: Settings) -> dict[str, Any]:
    cap, scale = settings.neighbours.max_raters, (matrix.scale.low, matrix.scale.high)
    crossed = {"user": Histogram.of(matrix.items.counts), "item": matrix.users.lengths}
    capped = {
        axis: {
            "max_raters": cap,
            "crowded": int(crossed[axis].counts[crossed[axis].lengths > cap].sum()),
            "co_ratings_dropped": crossed[axis].pairs() - crossed[axis].pairs(cap),
        }
        for axis in settings.axes
        if 0 < cap < crossed[axis].longest
    }
    return {
        "users": matrix.users.total,
        "items": len(matrix.items),
        "ratings": matrix.size,
        "repeats": matrix.repeats,
        "cancelled": matrix.cancelled,
        "feedback": matrix.source.feedback,
        "scale": list(scale) if matrix.has_ratings else None,
        "strays": matrix.source.values.beyond(*scale) if matrix.has_ratings else {},
        "newest": newest if np.isfinite(newest := matrix.source.timeline.now) else None,
        "co_ratings": {axis: lengths.pairs() for axis, lengths in crossed.items()},
        "cap": capped,
    }


def describe_plan(facts: dict[str, Any], notes: list[str], settings: Settings) -> str:
    work, chosen = facts["co_ratings"], settings.neighbours
    what = "ratings" if facts["feedback"] == "ratings" else "user-item pairs"
    lines = [
        f"Plan: {facts['ratings']:,} {what}, {facts['users']:,} users, {facts['items']:,} items.",
        f"      Co-ratings: {work['user']:,} for method=user, {work['item']:,} for method=item.",
        f"      Running method={settings.method}"
        + (
            f": {chosen.measure}, k={chosen.k}, {chosen.weights} weights." if settings.axes else "."
        ),
    ]
    if facts["columns"]:
        named = ", ".join(f'{role} "{name}"' for role, name in facts["columns"].items())
        lines.insert(1, f"      Columns: {named}.")
    lines += [f"      {note}" for note in notes]
    if "user" in settings.axes and work["user"] > max(_FAR_CHEAPER * work["item"], _WORTH_SAVING):
        ratio = work["user"] / work["item"]
        lines.append(
            f"      --set method=item would be far cheaper: 1/{ratio:.0f} of the pair work."
        )
    for axis, cap in facts["cap"].items():
        crowded = "items with more raters" if axis == "user" else "users with more ratings"
        lines.append(
            f"      neighbours.max_raters={cap['max_raters']} caps {cap['crowded']:,} {crowded}, "
            f"which drops about {cap['co_ratings_dropped']:,} co-ratings from the search."
        )
    return "\n".join(lines)
