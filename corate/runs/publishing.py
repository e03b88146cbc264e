"""From a computed result to a published run: write, describe, check, publish."""

from __future__ import annotations

from typing import TYPE_CHECKING

from corate.data.tables import BAD_ROWS
from corate.engine import Table
from corate.runs.checks import check
from corate.runs.figures import Tally
from corate.runs.manifest import Manifest, count_rows
from corate.runs.writing import write_table

if TYPE_CHECKING:
    from corate.data.interactions import Sources
    from corate.pipeline import Result
    from corate.progress import Progress
    from corate.runs.draft import Draft
    from corate.runs.run import Run
    from corate.settings import Settings


def publish_result(
    draft: Draft,
    origin: Manifest,
    sources: Sources,
    result: Result,
    settings: Settings,
    progress: Progress,
    force: bool = False,
) -> Run:
    """Neither the sources nor the result are released."""
    tables = dict(result.tables)
    if sources.interactions.bad_rows is not None:
        tables["bad_rows"] = Table(sources.interactions.bad_rows, BAD_ROWS)
    rows = {}
    with progress.stage("write"):
        # Lists are tallied on their way to the disk, as a second pass would make them again.
        rows["recommendations"], tally = write_table(
            tables.pop("recommendations"),
            draft.folder,
            f"{draft.path}/recommendations",
            Tally.of,
            Tally.merge,
        )
        for name, table in tables.items():
            rows[name], _ = write_table(table, draft.folder, f"{draft.path}/{name}")
    manifest = origin | {
        "rows": count_rows(sources.interactions, result.facts),
        "facts": result.facts,
        "tables": rows,
        "lists": (tally or Tally()).figures(),
        "seconds": progress.seconds,
    }
    return draft.publish(manifest, lambda: check(draft.folder, manifest, settings.checks, force))
