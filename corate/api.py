"""The job as functions, for programs that have their own Spark session."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from corate import job, pipeline
from corate.data.interactions import Sources
from corate.data.tables import BAD_ROWS
from corate.engine import Table
from corate.engine.choose import on_session
from corate.export import choose_target
from corate.input import Paths, read_sources
from corate.progress import Progress
from corate.runs import Run
from corate.settings import load_settings, override
from corate.settings.loading import Config

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame, SparkSession

    Frame: TypeAlias = DataFrame | pd.DataFrame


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
    config: Config = None,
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


def run_job(
    ratings: str | Path | Frame,
    out: str | Path,
    *,
    items: str | Path | Frame | None = None,
    users: str | Path | Frame | None = None,
    pairs: str | Path | Frame | None = None,
    config: Config = None,
    settings: Mapping[str, Any] | None = None,
    export_to: str | None = None,
    table: str | None = None,
    what: Sequence[str] = (),
    force: bool = False,
    spark: SparkSession | None = None,
) -> Run:
    """Compute, check, publish in `out` and export, as `corate recommend` does with these flags.

    Returns the published run, and leaves the session as it was. Progress goes to the logger
    `corate`. A failure raises `corate.errors.CorateError`, which has the command's `exit_status`.
    """
    chosen = override(load_settings(config), settings or {})
    paths = Paths(ratings, items, users, pairs)
    engine = on_session(spark, paths)
    target = None if export_to is None else choose_target(export_to, table, what, force)
    wanted = job.Job(paths, str(out), chosen, force, target)
    return job.run(engine, wanted, Progress(), logging.getLogger("corate").info)
