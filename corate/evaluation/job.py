"""The jobs behind `corate evaluate` and `corate tune`: read, measure, print, save."""

import json

import tomli_w

from corate.engine import Engine
from corate.evaluation.against import Against
from corate.evaluation.display import describe
from corate.evaluation.results import evaluate_on, split
from corate.evaluation.split_files import check_folder, write_split
from corate.evaluation.tuning import tune
from corate.input import Paths, read_sources
from corate.progress import Progress
from corate.runs.store import job_folder
from corate.settings import Settings


def run(
    engine: Engine,
    paths: Paths,
    out: str,
    settings: Settings,
    progress: Progress,
    tuning: bool,
    against: Against | None = None,
    split_to: str | None = None,
) -> None:
    folder, files = job_folder(engine, out), {}
    split_folder = job_folder(engine, split_to) if split_to else None
    if split_folder:
        check_folder(split_folder)
    with progress.stage("read"):
        sources = read_sources(engine, paths, settings)
    try:
        if tuning:
            best, evaluation = tune(sources, settings, progress)
            given = best.model_dump(mode="json", exclude_unset=True, exclude_none=True)
            files["best.toml"] = tomli_w.dumps(given)
        else:
            # Another system has to learn once for each cut, so it is asked for one by default.
            with split(sources, settings, progress, one_cut=bool(against or split_to)) as holdout:
                if split_folder:
                    write_split(holdout, split_folder)
                    progress.say(f"Wrote the split in {split_folder}")
                evaluation = evaluate_on(holdout, settings, progress, against)
    finally:
        sources.release()
    print(describe(evaluation))  # first, so that a folder that cannot be written loses nothing
    files["evaluation.json"] = json.dumps(evaluation, indent=2, allow_nan=False) + "\n"
    for name, text in files.items():
        folder.replace(name, text)
    print(f"\nWrote {' and '.join(files)} in {folder}")
