"""The job as functions, for programs that have their own Spark session."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corate import pipeline
from corate.data.interactions import Sources
from corate.data.tables import BAD_ROWS
from corate.engine import Table
from corate.engine.choose import on_session
from corate.input import Paths, read_sources
from corate.progress import Progress
from corate.settings import load_settings, override

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame, SparkSession

    Frame = DataFrame | pd.DataFrame


class Recommendations:
    """A run's tables as Spark DataFrames: `recommendations`, `user_neighbours` and so on."""

    def __init__(self, result: pipeline.Result, sources: Sources) -> None:
        self._result, self._sources = result, sources
        self._tables = dict(result.tables)
        if (bad_rows := sources.interactions.bad_rows) is not None:
            self._tables["bad_rows"] = Table(bad_rows, BAD_ROWS)
        self.facts = result.facts
        self.tables = sorted(self._tables)
        self.rows_read = sources.interactions.rows_read
        self.dropped = dict(sources.interactions.dropped)

    def __getattr__(self, name: str) -> DataFrame:
        from corate.engine.spark.frames import to_dataframe

        if name.startswith("_") or name not in self._tables:
            raise AttributeError(f"this run has no table {name!r}")
        return to_dataframe(self._tables[name])

    def unpersist(self) -> None:
        """Free the executors' disk space that the input and the tables take."""
        self._result.release()
        self._sources.release()


def recommend(
    ratings: Frame,
    *,
    items: Frame | None = None,
    users: Frame | None = None,
    pairs: Frame | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> Recommendations:
    """Compute everyone's list. Nothing is published, and the session is left as it was.

    `config` is a TOML file or a preset's name, and `settings` holds further keys, as in
    `{"neighbours.k": 50}`. Bad input or settings raise `corate.errors.InputError`.
    """
    chosen = override(load_settings(config), settings or {})
    paths = Paths(ratings, items, users, pairs)
    sources = read_sources(on_session(spark, paths), paths, chosen)
    with ExitStack() as on_failure:
        on_failure.callback(sources.release)
        result = pipeline.run(sources, chosen, Progress(quiet=True))
        on_failure.pop_all()
    return Recommendations(result, sources)
