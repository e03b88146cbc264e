"""The job as a function, for programs that have their own Spark session."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyspark.sql import DataFrame, SparkSession

from corate import pipeline
from corate.engine.spark.session import ship_package
from corate.errors import InputError
from corate.input import sources_from_frames
from corate.progress import Progress
from corate.settings import load_settings, override

if TYPE_CHECKING:
    import pandas as pd


class Recommendations:
    """A run's tables as Spark DataFrames: `recommendations`, `user_neighbours` and so on."""

    def __init__(self, result: pipeline.Result) -> None:
        self._result = result
        self.facts = result.facts
        self.tables = sorted(result.tables)

    def __getattr__(self, name: str) -> DataFrame:
        if name.startswith("_") or name not in self.tables:
            raise AttributeError(f"this run has no table {name!r}")
        return self._result.tables[name].to_dataframe()

    def unpersist(self) -> None:
        """Free the executors' disk space that the tables are read from."""
        self._result.release()


def recommend(
    ratings: DataFrame | pd.DataFrame,
    *,
    items: DataFrame | pd.DataFrame | None = None,
    users: DataFrame | pd.DataFrame | None = None,
    pairs: DataFrame | pd.DataFrame | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> Recommendations:
    """Compute everyone's list. Nothing is published, and the session is left as it was.

    `config` is a TOML file or a preset's name, and `settings` holds further keys, as in
    `{"neighbours.k": 50}`. Bad input or settings raise `corate.errors.InputError`.
    """
    chosen = override(load_settings(config), settings or {})
    if isinstance(ratings, DataFrame):
        spark = ratings.sparkSession
    spark = spark or SparkSession.getActiveSession()
    if spark is None:
        raise InputError("there is no Spark session. Start one, or pass it as spark=.")
    sc = spark.sparkContext
    ship_package(sc)
    sources = sources_from_frames(sc, ratings, chosen, items=items, users=users, pairs=pairs)
    return Recommendations(pipeline.run(sources, chosen, Progress(quiet=True)))
