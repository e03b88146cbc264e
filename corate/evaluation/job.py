"""The jobs behind `corate evaluate` and `corate tune`: read, measure, print, save."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import tomli_w

from corate.engine.spark.files import job_folder
from corate.evaluation.display import describe
from corate.evaluation.results import evaluate
from corate.evaluation.tuning import tune
from corate.input import Paths, read_sources
from corate.progress import Progress
from corate.settings import Settings

if TYPE_CHECKING:
    from pyspark import SparkContext


def run(
    sc: SparkContext, paths: Paths, out: str, settings: Settings, progress: Progress, tuning: bool
) -> None:
    folder, files = job_folder(sc, out), {}
    with progress.stage("read"):
        sources = read_sources(sc, paths, settings)
    try:
        if tuning:
            best, evaluation = tune(sources, settings, progress)
            given = best.model_dump(mode="json", exclude_unset=True, exclude_none=True)
            files["best.toml"] = tomli_w.dumps(given)
        else:
            evaluation = evaluate(sources, settings, progress)
    finally:
        sources.release()
    print(describe(evaluation))  # first, so that a folder that cannot be written loses nothing
    files["evaluation.json"] = json.dumps(evaluation, indent=2, allow_nan=False) + "\n"
    for name, text in files.items():
        folder.replace(name, text)
    print(f"\nWrote {' and '.join(files)} in {folder}")
