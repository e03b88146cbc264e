"""One user's or one item's rows of a run's lists, without what newer rules bar."""

from __future__ import annotations

import math
from functools import cache, cached_property
from typing import Any, NamedTuple

import pyarrow as pa

from corate.errors import InputError
from corate.model.catalogue import RunItems, item_table
from corate.model.needs import advice, item_neighbour_settings
from corate.model.row_groups import RowGroups
from corate.runs import Run


class Row(NamedTuple):
    item: str
    score: float
    reasons: list[dict[str, Any]]


class Published:
    def __init__(self, run: Run) -> None:
        self._run, self._withheld = run, run.withheld
        self.row_groups = cache(lambda table: RowGroups(run, table))

    @cached_property
    def catalogue(self) -> RunItems:
        return RunItems.of(item_table(self._run), self._withheld.items)

    def known_user(self, user: str) -> str | None:
        table = "model_users" if self._run.has("model_users") else "users"
        known = user not in self._withheld.users and self.row_groups(table).find(user)
        return user if known else None

    def recommendations(self, user: str | None) -> list[Row]:
        if user is None:
            return [
                Row(item, share, [{"kind": "popular", "value": None, "weight": share}])
                for item, share in self._popular
            ]
        rows = self._served("recommendations", user)
        return [Row(row["item"], row["score"], row["reasons"] or []) for row in rows]

    def similar(self, item: str, n: int) -> list[Row]:
        """The published list and then, where no category cap counts, further neighbours."""
        run, settings = self._run, self._run.manifest["settings"]
        goes_on = run.has("item_neighbours") and not settings["rules"]["max_per_category"]
        if not (run.has("similar_items") or goes_on):
            needed = item_neighbour_settings(run) or ["output.lists=true"]
            raise InputError(advice(run, "similar items", needed))
        rows = [Row(row["other"], row["score"], []) for row in self._served("similar_items", item)]
        if not goes_on or (run.has("similar_items") and n <= settings["recommend"]["n"]):
            return rows
        items, listed = self.catalogue, {row.item for row in rows}
        if (number := items.number(item)) is None or items.blocked[number]:
            return rows
        ceiling = rows[-1].score if rows else math.inf
        return rows + [
            Row(row["neighbour"], min(row["similarity"], ceiling), [])
            for row in self._served("item_neighbours", item)
            if row["neighbour"] not in listed and items.offered[items.number(row["neighbour"])]
        ]

    @cached_property
    def _popular(self) -> list[tuple[str, float]]:
        rows = self._run.read("popular").sort_by("rank").to_pylist()
        return [(row["item"], row["score"]) for row in rows]

    def _served(self, table: str, owner: str) -> list[dict[str, Any]]:
        if not self._run.has(table):
            return []
        rows = self.row_groups(table).find(owner).sort_by("rank")
        if self._withheld:
            batches = self._withheld.applied(table, rows.to_batches())
            rows = pa.Table.from_batches(batches, rows.schema)
        return list(rows.to_pylist())
