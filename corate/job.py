"""The job: read, compute, write, check, publish; then export and prune."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any

from corate.engine import Engine
from corate.errors import CorateError, InputError
from corate.export import Target, export
from corate.input import Paths, Sources, read_sources
from corate.progress import Progress
from corate.runs import Run, checks, newest_rules, store
from corate.runs.attempt import Attempt
from corate.runs.draft import Superseded, drafted
from corate.runs.inputs import describe_inputs, located, reason_to_skip, require_fresh
from corate.runs.manifest import describe_origin, summary
from corate.runs.publishing import publish_result
from corate.runs.rule_sketch import RULES
from corate.runs.run import Manifest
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
        return [*self.paths, *self.settings.files.values(), self.out]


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
            newest_rules.forget_pruned(folder)
    return store.open_run(folder)


def _refresh(engine: Engine, job: Job, folder: Folder, progress: Progress) -> str:
    current = None
    with suppress(InputError):  # a damaged folder is reported below, once the rules hold
        current = store.published(folder)
    backfill = checks.backfill(current, job.settings.input.until)
    # First of all, so that the rules hold however the night ends.
    losses = newest_rules.enforce(engine, folder, job.settings, job.force, bool(backfill))
    checks.refuse(backfill + losses, job.force)

    job = replace(job, paths=located(engine, job.paths, folder))
    origin = describe_origin(describe_inputs(engine, job.paths, job.settings), job.settings)
    if not job.force:
        store.published(folder)
        _check_age(job, folder, origin)
        if job.settings.nightly.skip_unchanged and (reason := _reason_to_skip(folder, origin)):
            return reason
    try:
        published = _compute_and_publish(engine, job, folder, origin, progress, losses)
    except Superseded as later:
        return f"{later} It stays published."
    if published.manifest["inputs"].keys() & RULES:  # the files may have changed meanwhile
        newest_rules.enforce(engine, folder, job.settings, force=False)
    if live := published.manifest["live"]:
        from corate.evaluation.display import live_text

        return f"{summary(published)}\n  Live:  {live_text(live)}"
    return summary(published)


def _reason_to_skip(folder: Folder, origin: Manifest) -> str | None:
    current = store.published(folder)
    # Rules that are back to what they were: only a new run gives those users their lists again.
    same = current and current.manifest["fingerprint"] == origin["fingerprint"]
    if current and same and current.edition != current.id:
        return None
    return reason_to_skip(folder, origin)


def _check_age(job: Job, folder: Folder, origin: Manifest, rows: int | None = None) -> None:
    if (hours := job.settings.nightly.max_input_age_hours) and not job.force:
        require_fresh(folder, origin["inputs"]["ratings"], hours, rows)


def _compute_and_publish(
    engine: Engine,
    job: Job,
    folder: Folder,
    origin: Manifest,
    progress: Progress,
    overridden: list[str],
) -> Run:
    from corate import pipeline

    with drafted(folder, engine) as draft, ExitStack() as held:
        with progress.stage("read"):
            sources = read_sources(engine, job.paths, job.settings)
        held.callback(sources.release)
        _check_age(job, folder, origin, sources.interactions.rows_read)
        origin = origin | {"live": _live_score(folder, sources, job.settings, progress)}
        result = pipeline.run(sources, job.settings, progress)
        held.callback(result.release)
        return publish_result(
            draft, origin, sources, result, job.settings, progress, job.force, overridden
        )


def _live_score(
    folder: Folder, sources: Sources, settings: Settings, progress: Progress
) -> dict[str, Any] | None:
    with suppress(CorateError):  # damage to the old run is no reason to hold back the new one
        if sources.interactions.has_time and (current := store.published(folder)):
            from corate.evaluation.live import score_published

            with progress.stage("live score"):
                return score_published(current, sources, settings)
    return None


def _deliver(folder: Folder, target: Target, say: Callable[[str], None]) -> None:
    """A rollback or another job may change the published run while it is being exported."""
    delivered = None
    while (current := store.published(folder)) and current.edition != delivered:
        say(export(current, target, only_if_behind=True))
        delivered = current.edition
