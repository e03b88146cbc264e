"""Learning and evaluating on frames or files, in this process and without Spark."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from typing import Any
from weakref import finalize

from corate.engine import LocalEngine
from corate.model.model import Model
from corate.progress import Progress
from corate.settings import Settings, load_settings, override
from corate.settings.loading import Config


class Evaluation(dict[str, Any]):
    """What `corate evaluate` writes in evaluation.json. It prints as that command's table."""

    def __repr__(self) -> str:
        from corate.evaluation.display import describe

        return describe(self)


def fit(
    frame: Any,
    items: Any = None,
    config: Config = None,
    settings: Mapping[str, Any] | None = None,
    *,
    users: Any = None,
    pairs: Any = None,
) -> Model:
    """Learn from ratings or events, as `corate recommend` does, and return a `Model`.

    `frame`, `items`, `users` and `pairs` are pandas, Polars or Arrow tables, or paths. `config` is
    a TOML file or a preset's name, or a list of them, and `settings` holds further keys, as in
    `{"neighbours.k": 50}`. Bad input or settings raise `corate.errors.InputError`.

    The run lies in a temporary folder for as long as the model lives. `Model.save` keeps it.
    """
    from corate import job
    from corate.input import Paths

    chosen, scratch = _settings(config, settings), TemporaryDirectory(prefix="corate-")
    wanted = job.Job(Paths(frame, items, users, pairs), scratch.name, chosen, force=True)
    with ExitStack() as on_failure:
        on_failure.callback(scratch.cleanup)
        run = job.run(LocalEngine(), wanted, Progress(quiet=True), say=lambda _: None)
        on_failure.pop_all()
    model = Model(run, chosen)
    finalize(model, scratch.cleanup)
    return model


def evaluate(
    frame: Any,
    items: Any = None,
    config: Config = None,
    settings: Mapping[str, Any] | None = None,
    *,
    users: Any = None,
) -> Evaluation:
    """Hold out part of the rows and measure the lists on it, as `corate evaluate` does.

    The arguments are those of `fit`. The result is a dict, in which the headline figure is
    `["groups"]["all"]["model"]["ndcg"]["value"]`.
    """
    from corate import evaluation
    from corate.input import Paths, read_sources

    chosen = _settings(config, settings)
    sources = read_sources(LocalEngine(), Paths(frame, items, users), chosen)
    try:
        return Evaluation(evaluation.evaluate(sources, chosen, Progress(quiet=True)))
    finally:
        sources.release()


def _settings(config: Config, changes: Mapping[str, Any] | None) -> Settings:
    return override(override(load_settings(config), changes or {}), {"engine.name": "local"})
