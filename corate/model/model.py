"""The model: a published run that can be asked."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from corate.errors import InputError
from corate.model.needs import lacking
from corate.model.on_demand import OnDemand
from corate.model.published import Published, Row
from corate.model.questions import check_length, with_values
from corate.runs import Run, open_run
from corate.runs.spelling import first_spelling

if TYPE_CHECKING:
    from corate.settings import Settings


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
        self._published = Published(run)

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
        check_length(n)
        given = with_values(items)
        with self._lock:
            known = None if user is None else first_spelling(user, self._published.known_user)
            if visit := self._visit(given):
                rows = self._on_demand.after(known, visit, n)
            else:
                rows = self._published.recommendations(known)[:n]
                longer = n > self.manifest["settings"]["recommend"]["n"]
                if longer and not lacking(self._run, of_user=known is not None):
                    rows = self._on_demand.continued(known, rows, n)
        return _frame(rows)

    def similar_items(self, item: object, n: int = 10) -> pd.DataFrame:
        """Up to `n` items like this one, with the columns item, rank and score.

        An unknown item has none.
        """
        check_length(n)
        with self._lock:
            rows = first_spelling(item, lambda name: self._published.similar(name, n) or None) or []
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
    def _on_demand(self) -> OnDemand:
        if problem := lacking(self._run):
            raise InputError(problem)
        return OnDemand(self._run, self._published)

    def _visit(self, given: list[tuple[object, float | None]]) -> dict[int, float | None]:
        found = ((first_spelling(item, self._on_demand.catalogue.number), v) for item, v in given)
        return {number: value for number, value in found if number is not None}


def _frame(rows: list[Row]) -> pd.DataFrame:
    columns = {
        "item": np.array([row.item for row in rows], object),
        "rank": np.arange(1, len(rows) + 1, dtype=np.int32),
        "score": np.array([row.score for row in rows], float),
        "reasons": np.fromiter((row.reasons for row in rows), object, len(rows)),
    }
    return pd.DataFrame(columns, copy=False)
