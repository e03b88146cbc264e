"""The job: read, compute, write, check, publish; then export and prune."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from corate import pipeline
from corate.engine.spark.files import job_folder
from corate.export import Target, export
from corate.input import Paths, read_sources
from corate.input.scan import BAD_ROWS
from corate.progress import Progress
from corate.runs import Run, store
from corate.runs.attempt import Attempt
from corate.runs.checks import check
from corate.runs.draft import drafted
from corate.runs.figures import write_tables
from corate.runs.inputs import describe_inputs, reason_to_skip, require_fresh
from corate.runs.manifest import count_rows, describe_origin, summary
from corate.settings import Settings
from corate.spark.tables import Table
from corate.storage.folder import Folder

if TYPE_CHECKING:
    from pyspark import SparkContext


@dataclass(frozen=True)
class Job:
    paths: Paths
    out: str
    settings: Settings
    force: bool = False
    export_to: Target | None = None


def run(sc: SparkContext, job: Job, progress: Progress) -> None:
    """Print what each step did. A failed step does not stop the others, and is raised last."""
    folder = job_folder(sc, job.out)
    export_options = job.export_to.options if job.export_to else None
    with Attempt(folder, sc.applicationId, export_options) as attempt:
        with attempt.step(publishes=True):
            print(_refresh(sc, job, folder, progress), flush=True)
        with attempt.step():
            if job.export_to:
                _deliver(folder, job.export_to)
        with attempt.step():
            if (days := job.settings.nightly.keep_days) and (old := store.prune(folder, days)):
                print(f"Runs older than {days:g} days removed: {len(old)}.")


def _refresh(sc: SparkContext, job: Job, folder: Folder, progress: Progress) -> str:
    nightly = job.settings.nightly
    origin = describe_origin(describe_inputs(sc, job.paths, job.settings), job.settings)
    if not job.force:
        store.published(folder)  # a damaged folder is better reported before the work
        _check_age(job, folder, origin)
        if nightly.skip_unchanged and (reason := reason_to_skip(folder, origin)):
            return reason
    return summary(_compute_and_publish(sc, job, folder, origin, progress))


def _check_age(job: Job, folder: Folder, origin: dict[str, Any], rows: int | None = None) -> None:
    if (hours := job.settings.nightly.max_input_age_hours) and not job.force:
        require_fresh(folder, origin["inputs"]["ratings"], hours, rows)


def _compute_and_publish(
    sc: SparkContext, job: Job, folder: Folder, origin: dict[str, Any], progress: Progress
) -> Run:
    with drafted(folder) as draft:
        with progress.stage("read"):
            sources = read_sources(sc, job.paths, job.settings)
        _check_age(job, folder, origin, sources.interactions.rows_read)
        result = pipeline.run(sources, job.settings, progress)
        tables = dict(result.tables)
        if sources.interactions.bad_rows is not None:
            tables["bad_rows"] = Table(sources.interactions.bad_rows, BAD_ROWS)
        try:
            with progress.stage("write"):
                rows, lists = write_tables(tables, draft.url)
        finally:
            result.release()
            sources.release()
        manifest = origin | {
            "rows": count_rows(sources.interactions, result.facts),
            "facts": result.facts,
            "tables": rows,
            "lists": lists,
            "seconds": progress.seconds,
        }
        return draft.publish(
            manifest, lambda: check(folder, manifest, job.settings.checks, job.force)
        )


def _deliver(folder: Folder, target: Target) -> None:
    """A rollback or another job may change the published run while it is being exported."""
    delivered = None
    while (current := store.published(folder)) and current.id != delivered:
        print(export(current, target, only_if_behind=True), flush=True)
        delivered = current.id
