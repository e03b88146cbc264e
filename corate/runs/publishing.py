"""From a computed result to a published run: write, describe, check, publish."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from operator import add
from typing import TYPE_CHECKING, Any

from corate.data.tables import BAD_ROWS
from corate.engine import Table
from corate.errors import CorateError
from corate.runs import store
from corate.runs.checks import check, refuse
from corate.runs.continuity import IdSearch, describe_window, rows_of_period
from corate.runs.figures import Tally
from corate.runs.manifest import count_rows
from corate.runs.rule_sketch import RULES, Sketch, loss, remembered
from corate.runs.writing import write_table

if TYPE_CHECKING:
    from corate.data.interactions import Sources
    from corate.pipeline import Result
    from corate.progress import Progress
    from corate.runs.draft import Draft
    from corate.runs.run import Manifest, Run
    from corate.settings import Settings


def publish_result(
    draft: Draft,
    origin: Manifest,
    sources: Sources,
    result: Result,
    settings: Settings,
    progress: Progress,
    force: bool = False,
    overridden: Sequence[str] = (),
) -> Run:
    """`overridden` are objections that `force` has already passed. Nothing is released."""
    folder, published = draft.folder, None
    with suppress(CorateError):  # the check reports a damaged folder
        published = store.published(folder)
    with progress.stage("write"):
        written = _write(draft, sources, result, published)
    ids = written["ids"]
    kept = min(ids[name]["kept"] or 0 for name in ("users", "items"))
    if published and kept < settings.checks.min_ids_kept:
        ids["rows_of_old_period"] = rows_of_period(sources.interactions, published)
    sketches = {rule: Sketch.of(getattr(sources, rule)) for rule in RULES}
    manifest = origin | {
        "rows": count_rows(sources.interactions, result.facts),
        "window": describe_window(sources.interactions, settings.input),
        "rules": {rule: sketch.digest for rule, sketch in sketches.items() if sketch.ids},
        "facts": result.facts,
        **written,
        "seconds": progress.seconds,
    }

    def objections() -> list[str]:
        # The rule files may have changed since the job first read them.
        held = remembered(folder).items() if published else ()
        losses = [loss(rule, before, sketches[rule], settings.checks) for rule, before in held]
        found = refuse(list(filter(None, losses)), force)
        return [*overridden, *found, *check(folder, manifest, settings.checks, force)]

    return draft.publish(manifest, objections)


def _write(draft: Draft, sources: Sources, result: Result, published: Run | None) -> Manifest:
    """Tables are summarised on their way to the disk, as a second pass would make them again."""
    tables = dict(result.tables)
    if sources.interactions.bad_rows is not None:
        tables["bad_rows"] = Table(sources.interactions.bad_rows, BAD_ROWS)
    searches = {f"{role}s": IdSearch.of(published, role) for role in ("user", "item")}
    summarisers: dict[str, Any] = {name: (each.count_in, add) for name, each in searches.items()}
    summarisers["recommendations"] = (Tally.of, Tally.merge)
    rows, summaries = {}, {}
    for name, table in tables.items():
        rows[name], summaries[name] = write_table(
            table, draft.folder, f"{draft.path}/{name}", *summarisers.get(name, ())
        )
    ids: dict[str, Any] = {name: each.figures(summaries[name]) for name, each in searches.items()}
    ids["items"] |= {
        "described": sources.items and sum(sources.items.table.map(len).collect()),
        "offered": len(result.offered),
    }
    lists = summaries["recommendations"] or Tally()
    return {"tables": rows, "lists": lists.figures(), "ids": ids}
