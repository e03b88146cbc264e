"""Holds today's exclusions and blocks against every kept run, as any may be published again.

Only ids that a run holds anyway are written down for it, and they go when it is pruned.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from corate.engine import Blocks
from corate.errors import CorateError
from corate.input import list_files, read_rules
from corate.input.ids import loose
from corate.runs import store
from corate.runs.rule_sketch import RULES, RuleContent, Sketch, loss, remember, remembered
from corate.runs.run import Run
from corate.runs.withheld import LIST_TABLES, WITHHELD, Withheld
from corate.settings.catalogue import RuleSettings
from corate.storage.folder import Folder

if TYPE_CHECKING:
    from corate.engine import Engine
    from corate.settings import Settings

_FIELDS = dict(zip(RULES, ("users", "items", "pairs"), strict=True))
_PAIR = ["user", "item"]
# Up to this many pairs are kept even if no list has them, for lists that are made on demand.
_FEW_PAIRS = 100_000


def enforce(
    engine: Engine, folder: Folder, settings: Settings, force: bool, backfill: bool = False
) -> list[str]:
    """Returns the objections to files that lost much. Such a file, or a backfill's, bars more
    but frees nothing. A file that cannot be read is raised once the others are dealt with."""
    runs, objections, failures = store.all_runs(folder), [], []
    for rule in RULES:
        try:
            content = _read(engine, rule, settings)
        except (CorateError, OSError) as error:
            failures.append(error)
            continue
        sketch = Sketch.of(content)
        objection = _objection(engine, folder, runs, rule, sketch, settings)
        objections += [objection] if objection else []
        trusted = force or not (objection or backfill)
        for run in runs:
            _withhold(run, rule, content, sketch, trusted, settings)
        if trusted:
            remember(folder, {rule: sketch})
        if isinstance(content, Blocks):
            content.unpersist()
    if failures:
        raise failures[0]
    return objections


def forget_pruned(folder: Folder) -> None:
    names = folder.names(WITHHELD)
    kept = set(store.ids_in(folder, "runs"))
    for name in names:
        if name.partition(".")[0] not in kept:
            folder.remove(f"{WITHHELD}/{name}")


def _read(engine: Engine, rule: str, settings: Settings) -> RuleContent:
    if (path := getattr(settings.rules, rule)) is None:
        return None
    alone = settings.model_copy(update={"rules": RuleSettings(**{rule: path})})
    return getattr(read_rules(engine, alone), rule)


def _objection(
    engine: Engine, folder: Folder, runs: list[Run], rule: str, sketch: Sketch, settings: Settings
) -> str | None:
    if not runs:
        return None
    if before := remembered(folder).get(rule):
        return loss(rule, before, sketch, settings.checks)
    newest = runs[0].manifest
    if "rules" in newest or rule not in newest["inputs"]:
        return None
    # Of the rules of a run by version 0.1, only the files' sizes are known.
    before_bytes = sum(file["size"] for file in newest["inputs"][rule]["files"])
    path = getattr(settings.rules, rule)
    now_bytes = sum(file.size for file in list_files(engine, path)) if path else 0
    if now_bytes < before_bytes and (not sketch.ids or 2 * now_bytes <= before_bytes):
        return f"the file of rules.{rule} has shrunk from {before_bytes:,} to {now_bytes:,} bytes"
    return None


def _withhold(
    run: Run, rule: str, content: RuleContent, sketch: Sketch, trusted: bool, settings: Settings
) -> None:
    made_under = run.manifest.get("rules", {}).get(rule, Sketch().digest)
    if rule == "blocked_items" and run.has("item_neighbours") and not run.has("similar_items"):
        made_under = Sketch().digest  # its neighbours, blocked ones too, are shown as similar items
    if sketch.digest == run.withheld.digests.get(rule, made_under):
        return
    found: set[object] = set()
    if content is not None and sketch.digest != made_under:
        found = _held(run.as_written(), rule, content, sketch, bool(settings.input.min_id_match))
    with run.folder.lock(store.LOCK):
        before = Withheld.load(run.folder, run.id)
        # An erased user may leave the file once the ratings have lost them. This run has not.
        if rule == "excluded_users" or not trusted:
            found |= getattr(before, _FIELDS[rule])
        digests = before.digests | {rule: sketch.digest if trusted else ""}
        changes = {_FIELDS[rule]: frozenset(found), "digests": digests}
        replace(before, **changes).save(run.folder, run.id)  # type: ignore[arg-type]


def _held(
    run: Run, rule: str, content: pa.Array | Blocks[pa.Table], sketch: Sketch, near: bool
) -> set[object]:
    """Those of a rule's ids or pairs that the run holds."""
    if not isinstance(content, Blocks):
        role = "user" if rule == "excluded_users" else "item"
        return set(_spellings(run, role, content, near)["held"].to_pylist())
    found: set[object] = set()
    for pairs in _one_at_a_time(content):
        pairs = pairs.select(_PAIR).cast(pa.schema(dict.fromkeys(_PAIR, pa.string())))
        for role in _PAIR:
            spellings = _spellings(run, role, pairs[role].unique(), near)
            pairs = pairs.join(spellings, role, "given", join_type="inner")
            pairs = pairs.drop_columns(role).rename_columns({"held": role})
        for part in [pairs] if sketch.ids <= _FEW_PAIRS else _listed(run, pairs):
            found |= set(zip(part["user"].to_pylist(), part["item"].to_pylist(), strict=True))
    return found


def _spellings(run: Run, role: str, given: pa.Array, near: bool) -> pa.Table:
    """Each given id beside the run's: the same id or, failing that, its near misses."""
    table = f"{role}s"
    key = loose if near else lambda ids: ids
    wanted = pa.table({"given": given, "key": key(given)})
    try:
        parts = [
            batch[role].filter(pc.is_in(key(batch[role]), wanted["key"]))
            for batch in run.batches(table, [role])
        ]
    except CorateError:  # the lists of a damaged run may still be exported
        parts = [given]
    held = pa.chunked_array(parts, pa.string()).combine_chunks()
    both = wanted.join(pa.table({"held": held, "key": key(held)}), "key", join_type="inner")
    exact, has_exact = pc.equal(both["given"], both["held"]), pc.is_in(both["given"], held)
    return both.filter(pc.or_(exact, pc.invert(has_exact))).select(["given", "held"])


def _listed(run: Run, pairs: pa.Table) -> Iterator[pa.Table]:
    for table, columns in LIST_TABLES.items():
        if run.has(table) and set(columns) == set(_PAIR):
            for file in run.files(table):
                for group in file.groups:
                    yield pairs.join(file.read([group], _PAIR), _PAIR, join_type="left semi")


def _one_at_a_time(tables: Blocks[pa.Table]) -> Iterator[pa.Table]:
    """Pairs may grow with all users, so the driver holds one partition of them."""

    def partition(wanted: int) -> Blocks[pa.Table]:
        return tables.map_partitions(lambda index, parts: parts if index == wanted else ())

    for wanted in range(tables.num_partitions):
        if parts := partition(wanted).collect():
            yield pa.concat_tables(parts)
