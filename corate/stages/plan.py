"""What a run will cost, known before the pair work indptr."""

from typing import Any

from corate.settings import Settings
from corate.stages.blocks import co_ratings
from corate.stages.matrix import AxisName, Matrix

_FAR_CHEAPER = 10
_WORTH_SAVING = 1e10  # co-ratings: some seconds of one core


def axes_needed(settings: Settings) -> list[AxisName]:
    """The axes whose neighbours the run finds."""
    needed: list[AxisName] = ["user"] if settings.method in ("user", "hybrid") else []
    if settings.method == "item" or (
        settings.output.item_neighbours and settings.method != "content"
    ):
        needed.append("item")
    return needed


def facts_of(matrix: Matrix, settings: Settings) -> dict[str, Any]:
    cap = settings.neighbours.max_raters
    crossed = {"user": matrix.items.counts, "item": matrix.users.counts}
    capped = {
        axis: {
            "max_raters": cap,
            "crowded": int((crossed[axis] > cap).sum()),
            "co_ratings_dropped": co_ratings(crossed[axis]) - co_ratings(crossed[axis], cap),
        }
        for axis in axes_needed(settings)
        if 0 < cap < crossed[axis].max()
    }
    return {
        "users": len(matrix.users),
        "items": len(matrix.items),
        "ratings": int(matrix.items.counts.sum()),
        "repeats": matrix.repeats,
        "feedback": matrix.feedback,
        "scale": [matrix.scale.low, matrix.scale.high] if matrix.has_ratings else None,
        "co_ratings": {axis: co_ratings(counts) for axis, counts in crossed.items()},
        "cap": capped,
    }


def describe_plan(facts: dict[str, Any], settings: Settings) -> str:
    work, chosen = facts["co_ratings"], settings.neighbours
    what = "ratings" if facts["feedback"] == "ratings" else "user-item pairs"
    lines = [
        f"Plan: {facts['ratings']:,} {what}, {facts['users']:,} users, {facts['items']:,} items.",
        f"      Co-ratings: {work['user']:,} for method=user, {work['item']:,} for method=item.",
        f"      Running method={settings.method}"
        + (
            f": {chosen.measure}, k={chosen.k}, {chosen.weights} weights."
            if axes_needed(settings)
            else "."
        ),
    ]
    if facts["columns"]:
        named = ", ".join(f'{role} "{name}"' for role, name in facts["columns"].items())
        lines.insert(1, f"      Columns: {named}.")
    if "user" in axes_needed(settings) and work["user"] > max(
        _FAR_CHEAPER * work["item"], _WORTH_SAVING
    ):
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
