"""One user's, item's or segment's part of a run, as plain data."""

import math
from collections.abc import Iterable, Sequence

from corate.errors import InputError
from corate.runs.reasons import Row
from corate.runs.run import Run
from corate.runs.spelling import first_spelling
from corate.runs.withheld import ITEM_REASONS

NEIGHBOURS_SHOWN = 10
_ITEM_TABLES = ("item_neighbours", "similar_items", "bought_together", "audiences")


def look_up_user(run: Run, user: str, segment: str | None = None) -> Row:
    """Someone unknown gets the popular items, of their segment if it is given."""
    user, about = _about(run, "user", user)
    if not about:
        fallback = {"popular": _popular(run)} if segment is None else look_up_segment(run, segment)
        if not fallback.get("known"):
            fallback.pop("segment", None)
        return {"run": run.id, "user": user, **fallback, "known": False}
    mean = about[0]["mean_rating"]
    listed, again = (_rows(run, table, "user", user) for table in ("recommendations", "buy_again"))
    for row in listed:
        row["above_mean"] = _above(row["predicted_rating"], mean)
    _add_titles(run, [*_mentions(listed), *((row, "item") for row in again)])
    return {
        "run": run.id,
        "user": user,
        "known": True,
        **about[0],
        "recommendations": listed,
        "buy_again": again,
        "neighbours": _rows(run, "user_neighbours", "user", user)[:NEIGHBOURS_SHOWN],
    }


def look_up_item(run: Run, item: str) -> Row:
    if not any(map(run.has, _ITEM_TABLES)):
        raise InputError(
            f"Run {run.id} holds no similar items. Run corate recommend again with "
            "--set output.item_neighbours=true, and with output.lists or output.neighbours on."
        )
    item, about = _about(run, "item", item)
    if not about:
        return {"run": run.id, "item": item, "known": False, "popular": _popular(run)}
    nearest, similar, together, audience = (_rows(run, name, "item", item) for name in _ITEM_TABLES)
    if run.has("similar_items"):  # the rules hold there, but not among the neighbours
        offered = {row["other"] for row in similar}
        nearest = [row for row in nearest if row["neighbour"] in offered]
    nearest = [row | {"rank": rank} for rank, row in enumerate(nearest[: list_length(run)], 1)]
    others = [(row, "other") for row in similar + together]
    _add_titles(run, [*((row, "neighbour") for row in nearest), *others])
    return {
        "run": run.id,
        "item": item,
        "known": True,
        **about[0],
        "neighbours": nearest,
        "similar_items": similar,
        "bought_together": together,
        "audience": audience,
    }


def look_up_segment(run: Run, segment: str) -> Row:
    if not run.has("popular_by_segment"):
        raise InputError(
            f"Run {run.id} holds no segments. Run corate recommend again with "
            "--set input.segment=COLUMN."
        )
    rows = _rows(run, "popular_by_segment", "segment", segment)[: list_length(run)]
    _add_titles(run, [(row, "item") for row in rows])
    return {
        "run": run.id,
        "segment": segment,
        "known": bool(rows),
        "popular": rows or _popular(run),
    }


def describe_answer(run: Run, user: str | None, items: Sequence[str], listed: list[Row]) -> Row:
    """A list that was made now, for these items, with titles."""
    given: list[Row] = [{"item": item} for item in items]
    known = _add_titles(run, [*_mentions(listed), *((row, "item") for row in given)])
    return {
        "run": run.id,
        "user": user,
        "known": user is not None and bool(_about(run, "user", user)[1]),
        "with": [row | {"known": row["item"] in known} for row in given],
        "recommendations": listed,
    }


def list_length(run: Run) -> int:
    return int(run.manifest["settings"]["recommend"]["n"])


def _about(run: Run, role: str, given: str) -> tuple[str, list[Row]]:
    """The id as the run spells it, and its row of `users` or `items`."""

    def find(spelled: str) -> tuple[str, list[Row]] | None:
        rows = _rows(run, f"{role}s", role, spelled)
        return (spelled, rows) if rows else None

    return first_spelling(given, find) or (given, [])


def _rows(run: Run, table: str, key: str, wanted: str) -> list[Row]:
    if not run.has(table):
        return []
    rows = run.read(table, where=(key, [wanted])).drop_columns(key).to_pylist()
    return sorted(rows, key=lambda row: row.get("rank", 0))


def _popular(run: Run) -> list[Row]:
    rows = run.read("popular").sort_by("rank")[: list_length(run)].to_pylist()
    _add_titles(run, [(row, "item") for row in rows])
    return [row | {"source": "popular"} for row in rows]


def _mentions(listed: list[Row]) -> list[tuple[Row, str]]:
    for row in listed:
        row["reasons"] = row["reasons"] or []
    own = [reason for row in listed for reason in row["reasons"] if reason["kind"] in ITEM_REASONS]
    return [(row, "item") for row in listed] + [(reason, "value") for reason in own]


def _add_titles(run: Run, mentions: Iterable[tuple[Row, str]]) -> set[str]:
    """Give each row the title of the item that it names under the key. Returns those found."""
    mentions = list(mentions)
    items = run.read("items", ["item", "title"], ("item", {row[key] for row, key in mentions}))
    titles = {row["item"]: row["title"] for row in items.to_pylist()}
    for row, key in mentions:
        row["title"] = titles.get(row[key])
    return set(titles)


def _above(predicted: float | None, mean: float | None) -> bool | None:
    if predicted is None or mean is None:
        return None
    return predicted > mean and not math.isclose(predicted, mean, rel_tol=1e-9, abs_tol=1e-9)
