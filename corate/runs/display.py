"""Look-ups and the list of runs as text. Ids and titles cannot steer the terminal."""

import re
from collections.abc import Sequence
from typing import Any

from rich.cells import cell_len

from corate.runs.reasons import Row, counted, explain
from corate.runs.run import Run

# Control characters, line separators, and marks that reverse the direction of what follows.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_AUDIENCE_SHOWN = 20


def printable(text: str) -> str:
    """Escapes are JSON's, so that this also serves for JSON text."""
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def user_lines(found: Row) -> list[str]:
    if not found["known"]:
        return _unknown_lines("User", found["user"], found)
    lines = [f"User {found['user']}: {_history(found, 'item')}. Run {found['run']}.", ""]
    lines += _list_lines(found["recommendations"])
    lines += _ranked_lines("Buy again", found["buy_again"], "item")
    if found["neighbours"]:
        rows = [_neighbour_cells(row, row["neighbour"]) for row in found["neighbours"]]
        lines += ["", *_table(["#", "Nearest neighbour", "Similarity", "Shared"], rows, {1})]
    return lines


def item_lines(found: Row) -> list[str]:
    if not found["known"]:
        return _unknown_lines("Item", found["item"], found)
    lines = _ranked_lines("Similar item", found["similar_items"], "other")
    if found["neighbours"] and not lines:
        rows = [_neighbour_cells(row, _named(row, "neighbour")) for row in found["neighbours"]]
        lines = ["", *_table(["#", "Similar item", "Similarity", "Shared"], rows, {1})]
    lines = lines or ["", "No item is similar to it, or a rule blocks it."]
    lines += _ranked_lines("Bought together", found["bought_together"], "other")
    lines += _ranked_lines("Audience", found["audience"][:_AUDIENCE_SHOWN], "user")
    if len(found["audience"]) > _AUDIENCE_SHOWN:
        lines.append(f"--json prints all {len(found['audience']):,} users.")
    return [f"Item {_named(found, 'item')}: {_history(found, 'user')}. Run {found['run']}.", *lines]


def segment_lines(found: Row) -> list[str]:
    if not found["known"]:
        return _unknown_lines("Segment", found["segment"], found)
    heading = f"Segment {found['segment']}. Run {found['run']}."
    return [heading, *_ranked_lines("Popular item", found["popular"], "item")]


def answer_lines(found: Row) -> list[str]:
    who = f"User {found['user']}" if found["known"] else "A cart"
    items = ", ".join(_named(row, "item") for row in found["with"])
    unknown = [("Item", row["item"]) for row in found["with"] if not row["known"]]
    if found["user"] is not None and not found["known"]:
        unknown.insert(0, ("User", found["user"]))
    return [
        f"{who} with {items}. Run {found['run']}.",
        *(f'{kind} "{name}" is unknown to the run.' for kind, name in unknown),
        "",
        *_list_lines(found["recommendations"]),
    ]


def run_lines(runs: Sequence[Run], states: Sequence[str]) -> list[str]:
    rows = [
        [
            run.id,
            state,
            run.manifest["settings"]["method"],
            f"{run.manifest['rows']['used']:,}",
            f"{run.manifest['lists']['users_served']:,}",
            f"{sum(run.manifest['seconds'].values()):,.0f}",
        ]
        for run, state in zip(runs, states, strict=True)
    ]
    return _table(["Run", "State", "Method", "Ratings", "Users served", "Seconds"], rows, {0, 1, 2})


def _unknown_lines(kind: str, name: str, found: Row) -> list[str]:
    rows = [[str(row["rank"]), _named(row, "item")] for row in found["popular"]]
    where = f" in {found['segment']}" if kind == "User" and "segment" in found else ""
    return [
        f'{kind} "{name}" is unknown to run {found["run"]}. '
        f"These are the most popular items{where}.",
        "",
        *_table(["#", "Popular item"], rows, {1}),
    ]


def _ranked_lines(heading: str, listed: list[Row], key: str) -> list[str]:
    rows = [
        [
            str(row["rank"]),
            _named(row, key),
            _number(row["score"], ".3f"),
            _number(row.get("baskets"), ","),
        ]
        for row in listed
    ]
    return ["", *_table(["#", heading, "Score", "Baskets"], rows, {1})] if rows else []


def _list_lines(listed: list[Row]) -> list[str]:
    if not listed:
        return ["No recommendations: no item is left that can be offered."]
    rows = [
        [
            str(row["rank"]),
            _named(row, "item"),
            _number(row["score"], ".3f"),
            _number(row.get("predicted_rating"), ".2f") + (" *" if row.get("above_mean") else "  "),
            row.get("source", ""),
        ]
        for row in listed
    ]
    header, *body = _table(["#", "Item", "Score", "Predicted  ", "Source"], rows, {1, 4})
    indent = " " * (header.index("Item") + 2)
    lines = [header]
    for line, row in zip(body, listed, strict=True):
        why = explain(row)
        lines += [line, indent + why] if why not in ("", row.get("source", "")) else [line]
    if any(row.get("above_mean") for row in listed):
        lines.append("* above this user's own mean")
    return lines


def _history(about: Row, unit: str) -> str:
    if about["mean_rating"] is None:
        return counted(about["ratings"], unit) if about["ratings"] else "no history"
    return f"{counted(about['ratings'], 'rating')}, mean {about['mean_rating']:.2f}"


def _neighbour_cells(row: Row, name: str) -> list[str]:
    return [str(row["rank"]), name, f"{row['similarity']:.3f}", _number(row["overlap"], ",")]


def _named(row: Row, key: str) -> str:
    return str(row[key]) if row.get("title") in (None, row[key]) else f"{row['title']} [{row[key]}]"


def _number(value: Any, pattern: str) -> str:
    return "" if value is None else format(value, pattern)


def _table(header: list[str], rows: list[list[str]], left_aligned: set[int]) -> list[str]:
    """Aligned lines, which are never wrapped or cut. Columns without values are left out."""
    columns = []
    for index, column in enumerate(zip(header, *rows, strict=True)):
        if rows and not "".join(column[1:]).strip() and header[index] not in ("#", "Item"):
            continue
        cells = [printable(cell) for cell in column]
        width = max(map(cell_len, cells))
        gaps = [(cell, " " * (width - cell_len(cell))) for cell in cells]
        columns.append([cell + gap if index in left_aligned else gap + cell for cell, gap in gaps])
    return ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]
