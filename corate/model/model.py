"""The model: a published run that can be asked."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache, cached_property
from numbers import Integral, Real
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from corate.errors import InputError
from corate.model.catalogue import Catalogue, item_table
from corate.model.needs import advice, lacking, missing_for_items
from corate.model.on_demand import OnDemand, Row
from corate.model.row_groups import RowGroups
from corate.runs import Run, open_run

if TYPE_CHECKING:
    from corate.settings import Settings

T = TypeVar("T")


def load(folder: str | Path) -> Model:
    """The published run of a run folder, on disk or on S3, as a `Model`.

    Tables are read as they are needed. The model keeps to this run, and to the exclusions and
    blocks that hold now: load the folder again after each night's job.
    """
    return Model(open_run(folder))


class Model:
    """Lists on demand, and a run's tables. `corate.fit` and `corate.load` make one.

    Ids may be given as numbers, and come back as text. Threads may share a model.
    """

    def __init__(self, run: Run, fitted_with: Settings | None = None) -> None:
        self._run, self._fitted_with, self._lock = run, fitted_with, Lock()
        self._withheld = run.withheld
        self._row_groups = cache(lambda table: RowGroups(run, table))

    @property
    def manifest(self) -> dict[str, Any]:
        """The run's settings, counts and learned weights."""
        return self._run.manifest

    @property
    def tables(self) -> list[str]:
        """The names that `table` takes."""
        return sorted(name for name in self.manifest["tables"] if not name.startswith("model_"))

    def recommend(self, user: object = None, items: Any = (), n: int = 10) -> pd.DataFrame:
        """Up to `n` items, best first, with the columns item, rank, score and reasons.

        `items` are a cart, or what `user` did since the run. Each counts as a usual purchase or a
        top rating, unless they come as a mapping to their ratings or weights. A user alone gets
        their published list. Unknown users and items are left out of the question, and with
        nothing left the answer is what is popular.
        """
        _check_length(n)
        given = _with_values(items)
        with self._lock:
            known = None if user is None else _first_spelling(user, self._known_user)
            if visit := self._visit(given):
                rows = self._on_demand.after(known, visit, n)
            else:
                rows = self._published(known)[:n]
                longer = n > self.manifest["settings"]["recommend"]["n"]
                if longer and not lacking(self._run, of_user=known is not None):
                    rows = self._on_demand.continued(known, rows, n)
        return _frame(rows)

    def similar_items(self, item: object, n: int = 10) -> pd.DataFrame:
        """Up to `n` items like this one, with the columns item, rank and score.

        An unknown item has none.
        """
        _check_length(n)
        if not (self._run.has("similar_items") or self._run.has("item_neighbours")):
            needed = missing_for_items(self._run) or ["output.lists=true"]
            raise InputError(advice(self._run, "similar items", needed))
        with self._lock:
            rows = _first_spelling(item, lambda name: self._similar(name, n) or None) or []
        return _frame(rows[:n]).drop(columns="reasons")

    def table(self, name: str) -> pd.DataFrame:
        """One of `tables`, whole."""
        if name not in self.tables:
            raise InputError(f"this run has no table {name!r}. It has: {', '.join(self.tables)}.")
        return self._run.read(name).to_pandas()

    def save(self, folder: str | Path, force: bool = False) -> str:
        """Publish a copy of the run in a run folder, and return its id there.

        It has to pass the checks against the run that it replaces, unless `force` is true.
        """
        from corate.model.saving import save

        return save(self._run, folder, force, self._fitted_with).id

    def __repr__(self) -> str:
        facts, settings = self.manifest["facts"], self.manifest["settings"]
        order = settings["recommend"]["rank_by"].replace("learned", "affinity")
        if ranker := facts.get("ranker"):
            order = f"weights from a {ranker['backtest']} backtest of {ranker['users']:,} users"
        origin = "fitted" if self._fitted_with else f"run {self._run.id} in {self._run.folder}"
        return (
            f"<corate.Model: {origin}\n"
            f"  {facts['users']:,} users, {facts['items']:,} items, {facts['ratings']:,} pairs\n"
            f"  method {settings['method']}, ranked by {order}\n"
            f"  tables: {', '.join(self.tables)}>"
        )

    def __reduce__(self) -> Any:
        raise TypeError("a corate.Model is not pickled. Use model.save and corate.load.")

    @cached_property
    def _catalogue(self) -> Catalogue:
        return Catalogue.of(item_table(self._run), self._withheld.items)

    @cached_property
    def _on_demand(self) -> OnDemand:
        if problem := lacking(self._run):
            raise InputError(problem)
        return OnDemand(self._run, self._catalogue, self._row_groups)

    def _known_user(self, user: str) -> str | None:
        table = "model_users" if self._run.has("model_users") else "users"
        known = user not in self._withheld.users and self._row_groups(table).find(user)
        return user if known else None

    def _visit(self, given: list[tuple[object, float | None]]) -> dict[int, float | None]:
        found = ((_first_spelling(item, self._on_demand.catalogue.number), v) for item, v in given)
        return {number: value for number, value in found if number is not None}

    def _published(self, user: str | None) -> list[Row]:
        if user is None:
            return [
                Row(row["item"], row["score"], [_popular(row["score"])])
                for row in self._run.read("popular").sort_by("rank").to_pylist()
            ]
        rows = self._served("recommendations", user)
        return [Row(row["item"], row["score"], row["reasons"] or []) for row in rows]

    def _similar(self, item: str, n: int) -> list[Row]:
        """The published list and, if that is too short, further neighbours that are on offer."""
        rows = [Row(row["other"], row["score"], []) for row in self._served("similar_items", item)]
        if self._run.has("similar_items") and n <= self.manifest["settings"]["recommend"]["n"]:
            return rows
        items, listed = self._catalogue, {row.item for row in rows}
        ceiling = rows[-1].score if rows else math.inf
        return rows + [
            Row(row["neighbour"], min(row["similarity"], ceiling), [])
            for row in self._served("item_neighbours", item)
            if row["neighbour"] not in listed and items.offered[items.number(row["neighbour"])]
        ]

    def _served(self, table: str, owner: str) -> list[dict[str, Any]]:
        if not self._run.has(table):
            return []
        rows = self._row_groups(table).find(owner)
        if self._withheld:
            rows = pa.Table.from_batches(
                self._withheld.applied(table, rows.to_batches()), rows.schema
            )
        return list(rows.to_pylist())


def _frame(rows: list[Row]) -> pd.DataFrame:
    columns = {
        "item": np.array([row.item for row in rows], object),
        "rank": np.arange(1, len(rows) + 1, dtype=np.int32),
        "score": np.array([row.score for row in rows], float),
        "reasons": np.fromiter((row.reasons for row in rows), object, len(rows)),
    }
    return pd.DataFrame(columns, copy=False)


def _popular(share: float) -> dict[str, Any]:
    return {"kind": "popular", "value": None, "weight": share}


def _check_length(n: object) -> None:
    if not isinstance(n, Integral) or int(n) < 1:
        raise InputError(f"n is {n!r}. Give a whole number from 1 up.")


def _with_values(items: Any) -> list[tuple[object, float | None]]:
    if isinstance(items, Mapping):
        for item, value in items.items():
            if not (isinstance(value, Real) and math.isfinite(value)):
                raise InputError(f"items: the value of {item!r} is {value!r}. Give a number.")
        return [(item, float(value)) for item, value in items.items()]
    if hasattr(items, "columns"):
        raise InputError("items: give the column of ids, not a whole table.")
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        items = [] if items is None else [items]
    return [(item, None) for item in items]


def _first_spelling(given: object, find: Callable[[str], T | None]) -> T | None:
    """What `find` has for an id as it is written or, failing that, for 17850.0 as 17850."""
    if (found := find(text := str(given))) is not None or not text.endswith("0"):
        return found
    from corate.input.ids import without_fraction

    whole = without_fraction(pa.array([text.encode(errors="replace")], pa.string()))[0].as_py()
    return None if whole == text else find(whole)
