"""The job: read, compute, write, check, publish; then export and prune."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from corate import pipeline
from corate.engine import Engine
from corate.export import Target, export
from corate.input import Paths, read_sources
from corate.progress import Progress
from corate.runs import Run, store
from corate.runs.attempt import Attempt
from corate.runs.draft import drafted
from corate.runs.inputs import describe_inputs, reason_to_skip, require_fresh
from corate.runs.manifest import Manifest, describe_origin, summary
from corate.runs.publishing import publish_result
from corate.settings import Settings
from corate.storage.folder import Folder


@dataclass(frozen=True)
class Job:
    paths: Paths
    out: str
    settings: Settings
    force: bool = False
    export_to: Target | None = None

    @property
    def locations(self) -> list[object]:
        """All that the engine reads or writes."""
        rules = self.settings.rules
        files = [
            rules.allowed_items,
            rules.blocked_items,
            rules.blocked_pairs,
            rules.excluded_users,
        ]
        return [*self.paths, *files, self.settings.output.audiences, self.out]


def _print(text: str) -> None:
    print(text, flush=True)


def run(engine: Engine, job: Job, progress: Progress, say: Callable[[str], None] = _print) -> Run:
    """Returns the run that is published at the end, and leaves the engine running.

    A failed step does not stop the others, and is raised last.
    """
    folder = store.job_folder(engine, job.out)
    export_options = job.export_to.options if job.export_to else None
    with Attempt(folder, engine.application_id, export_options) as attempt:
        with attempt.step(publishes=True):
            say(_refresh(engine, job, folder, progress))
        with attempt.step():
            if job.export_to:
                _deliver(folder, job.export_to, say)
        with attempt.step():
            if (days := job.settings.nightly.keep_days) and (old := store.prune(folder, days)):
                say(f"Runs older than {days:g} days removed: {len(old)}.")
    return store.open_run(folder)


def _refresh(engine: Engine, job: Job, folder: Folder, progress: Progress) -> str:
    nightly = job.settings.nightly
    origin = describe_origin(describe_inputs(engine, job.paths, job.settings), job.settings)
    if not job.force:
        store.published(folder)  # a damaged folder is better reported before the work
        _check_age(job, folder, origin)
        if nightly.skip_unchanged and (reason := reason_to_skip(folder, origin)):
            return reason
    return summary(_compute_and_publish(engine, job, folder, origin, progress))


def _check_age(job: Job, folder: Folder, origin: Manifest, rows: int | None = None) -> None:
    if (hours := job.settings.nightly.max_input_age_hours) and not job.force:
        require_fresh(folder, origin["inputs"]["ratings"], hours, rows)


def _compute_and_publish(
    engine: Engine, job: Job, folder: Folder, origin: Manifest, progress: Progress
) -> Run:
    with drafted(folder) as draft, ExitStack() as held:
        with progress.stage("read"):
            sources = read_sources(engine, job.paths, job.settings)
        held.callback(sources.release)
        _check_age(job, folder, origin, sources.interactions.rows_read)
        result = pipeline.run(sources, job.settings, progress)
        held.callback(result.release)
        return publish_result(draft, origin, sources, result, job.settings, progress, job.force)


def _deliver(folder: Folder, target: Target, say: Callable[[str], None]) -> None:
    """A rollback or another job may change the published run while it is being exported."""
    delivered = None
    while (current := store.published(folder)) and current.edition != delivered:
        say(export(current, target, only_if_behind=True))
        delivered = current.edition
