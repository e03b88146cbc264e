"""Items' names, and the lists of the items and segments that the page offers."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corate.runs import Run
from corate.runs.reasons import Row
from corate.runs.sample import distinct_ids, sample
from corate.runs.withheld import list_owner

# What only one or two people have in common is a piece of their history.
LEAST_USERS = 3

_TABLES = ("item_neighbours", "similar_items", "bought_together", "audiences")
_SAMPLED_ROWS, _AGAIN_ROWS, _SEGMENT_ROWS = 4_000_000, 1_000_000, 100_000
_CANDIDATES = 20_000
_ITEMS, _AUDIENCES, _SEGMENTS = 500, 50, 100
_LISTED = 10


class ItemLookup:
    """The run's rows about some items."""

    def __init__(self, run: Run, items: Iterable[str]) -> None:
        rows = run.read("items", where=("item", set(items))).to_pylist()
        self.rows = {row["item"]: row for row in rows}

    def name(self, item: str) -> str:
        return str(self.rows[item]["title"] or item)

    def raters(self, item: str) -> int:
        return int(self.rows[item]["ratings"])

    def most_rated(self, count: int) -> list[str]:
        return sorted(self.rows, key=lambda item: (-self.raters(item), item))[:count]


def counts_users(run: Run) -> bool:
    """Whether neighbours come from shared ratings, and not from the items' attributes."""
    return bool(run.manifest["settings"]["method"] != "content")


def first_ranks(run: Run, table: str, owners: Iterable[str], most: int) -> dict[str, list[Row]]:
    """The top of each owner's list. A table that the run lacks has empty lists."""
    found, key = defaultdict(list), str(list_owner(table))
    if run.has(table):
        rows = run.read(table, where=(key, set(owners)))
        for row in rows.filter(pc.less_equal(rows["rank"], most)).sort_by("rank").to_pylist():
            found[row.pop(key)].append(row)
    return found


def describe_items(run: Run, include_users: bool) -> dict[str, Any] | None:
    if not (tables := list(filter(run.has, _TABLES))):
        return None
    least, by_users = 0 if include_users else LEAST_USERS, counts_users(run)
    columns = ["item", "neighbour", "rank", "similarity", "overlap"]
    has_neighbours = run.has("item_neighbours")
    part = sample(run, tables[0], columns if has_neighbours else ["item"], _SAMPLED_ROWS)
    chosen = ItemLookup(run, distinct_ids(part.rows["item"], _CANDIDATES)).most_rated(_ITEMS)
    if run.has("audiences"):
        wanted = distinct_ids(
            sample(run, "audiences", ["item"], _SAMPLED_ROWS).rows["item"], _AUDIENCES
        )
        chosen += [item for item in wanted if item not in chosen]

    pairs = part.rows.filter(pc.is_in(part.rows["item"], pa.array(chosen, pa.string())))
    similar = _similar(run, chosen, pairs.to_pylist() if has_neighbours else [])
    together = first_ranks(run, "bought_together", chosen, _LISTED)
    audiences = first_ranks(run, "audiences", chosen, _LISTED)
    others = (
        row["other"] for lists in (similar, together) for rows in lists.values() for row in rows
    )
    catalogue, again = ItemLookup(run, [*chosen, *others]), _bought_again(run)

    def shown(item: str, rows: list[Row], count: str, of_users: bool = True) -> list[Row]:
        found = []
        for row in rows:
            other, shared = row.pop("other"), row[count]
            support = [
                catalogue.raters(item),
                catalogue.raters(other),
                least if shared is None else shared,
            ]
            if not of_users or min(support) >= least:
                found.append(row | {"name": catalogue.name(other)})
        return found

    entries = [
        {
            "id": item,
            "name": catalogue.name(item),
            "ratings": catalogue.raters(item),
            "mean": catalogue.rows[item]["mean_rating"]
            if catalogue.raters(item) >= least
            else None,
            "similar": shown(item, similar[item], "overlap", by_users),
            "together": shown(item, together[item], "baskets"),
            "audience": audiences[item] if include_users else [],
            "has_audience": bool(audiences[item]),
            "again": again.get(item),
        }
        for item in chosen
    ]
    lists = ("similar", "together", "has_audience")
    return {
        "entries": [entry for entry in entries if any(entry[name] for name in lists)],
        "sample": part.extent,
        "least_users": least if by_users or run.has("bought_together") else 0,
        "has_baskets": run.has("bought_together"),
    }


def describe_segments(run: Run, include_users: bool) -> dict[str, Any] | None:
    if not run.has("popular_by_segment"):
        return None
    names = sample(run, "popular_by_segment", ["segment"], _SEGMENT_ROWS).rows["segment"]
    lists = first_ranks(run, "popular_by_segment", distinct_ids(names, _SEGMENTS), _LISTED)
    catalogue = ItemLookup(run, (row["item"] for rows in lists.values() for row in rows))
    least = 0 if include_users else LEAST_USERS
    entries = [
        {
            "name": name,
            "popular": [
                row | {"name": catalogue.name(row["item"])}
                for row in lists[name]
                if catalogue.raters(row["item"]) >= least
            ],
        }
        for name in sorted(lists)
    ]
    return {"entries": entries, "all": len(entries) == len(names.unique())}


def _similar(run: Run, items: list[str], neighbours: list[Row]) -> dict[str, list[Row]]:
    """From `similar_items`, or else the neighbours, which also know how many users are shared."""
    found = first_ranks(run, "similar_items", items, _LISTED)
    if not run.has("similar_items"):
        for row in neighbours:
            if row["rank"] <= _LISTED:
                listed = {
                    "other": row["neighbour"],
                    "rank": row["rank"],
                    "score": row["similarity"],
                }
                found[row["item"]].append(listed)
    overlaps = {(row["item"], row["neighbour"]): row["overlap"] for row in neighbours}
    for item, rows in found.items():
        for row in rows:
            row["overlap"] = overlaps.get((item, row["other"])) if counts_users(run) else None
    return found


def _bought_again(run: Run) -> dict[str, float]:
    """For each item, the share of the lists to buy again that hold it."""
    if not run.has("buy_again"):
        return {}
    rows = sample(run, "buy_again", ["user", "item"], _AGAIN_ROWS).rows
    users = len(rows["user"].unique())
    return {
        each["values"]: each["counts"] / users for each in pc.value_counts(rows["item"]).to_pylist()
    }
