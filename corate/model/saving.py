"""Publishing a copy of a run, with the checks and rules of the folder that it goes to."""

from __future__ import annotations

import shutil
from collections import Counter
from contextlib import suppress
from pathlib import Path

from corate.engine import LocalEngine
from corate.errors import CorateError
from corate.runs import Run, newest_rules, store
from corate.runs.checks import check, refuse
from corate.runs.continuity import IdSearch
from corate.runs.draft import Draft, drafted
from corate.runs.rule_sketch import Sketch, loss, remember, remembered
from corate.runs.run import Manifest
from corate.runs.withheld import Withheld
from corate.settings import Settings
from corate.settings.operations import CheckSettings
from corate.storage.folder import LocalFolder


def save(run: Run, location: str | Path, force: bool, fitted_with: Settings | None) -> Run:
    """The rule files of a model that was fitted here are read again, as they may have grown."""
    engine = LocalEngine()
    folder = store.job_folder(engine, location)
    checks = CheckSettings(**run.manifest["settings"]["checks"])
    if fitted_with:
        newest_rules.enforce(engine, run.folder, fitted_with, force=False)
    rules = remembered(run.folder)
    run.expect_whole()
    with drafted(folder, engine) as draft:
        manifest = run.manifest | _continuity(run, draft)
        _copy_tables(run, draft)

        def objections() -> list[str]:
            held = remembered(folder).items() if draft.published_at_start else ()
            losses = (loss(rule, then, rules.get(rule, Sketch()), checks) for rule, then in held)
            found = refuse(list(filter(None, losses)), force)
            found += check(folder, manifest, checks, force)
            if withheld := Withheld.load(run.folder, run.id):
                withheld.save(folder, draft.id)
            return found

        saved = draft.publish(manifest, objections)
    if fitted_with:
        newest_rules.enforce(engine, folder, fitted_with, force)
    else:
        remember(folder, rules)
    return saved


def _copy_tables(run: Run, draft: Draft) -> None:
    for table in run.manifest["tables"]:
        if isinstance(draft.folder, LocalFolder):
            (draft.folder.path / draft.path / table).mkdir(parents=True)
        for name in run.folder.names(f"runs/{run.id}/{table}"):
            if name.endswith(".parquet"):
                with (
                    run.folder.open(f"runs/{run.id}/{table}/{name}") as source,
                    draft.folder.writing(f"{draft.path}/{table}/{name}") as path,
                    path.open("wb") as copy,
                ):
                    shutil.copyfileobj(source, copy)


def _continuity(run: Run, draft: Draft) -> Manifest:
    """The manifest's figures that compare a run with the one published before it."""
    published, ids = None, dict(run.manifest.get("ids", {}))
    with suppress(CorateError):  # the check reports a damaged folder
        published = store.published(draft.folder)
    for role in ("user", "item"):
        search, table = IdSearch.of(published, role), f"{role}s"
        parts = run.as_written().batches(table, [role, "ratings"])
        ids[table] = ids.get(table, {}) | search.figures(
            sum(map(search.count_in, parts), Counter())
        )
    ids.pop("rows_of_old_period", None)
    return {"ids": ids, "live": None}
