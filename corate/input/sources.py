"""Everything that a run reads, checked and ready for the stages."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import pyarrow as pa
import pyarrow.compute as pc

from corate.data.interactions import Catalogue, Interactions, Sources
from corate.engine import Engine
from corate.errors import InputError
from corate.input.catalogue import refuse_strangers, unique_rows
from corate.input.checks import RatingsCheck, TextCheck
from corate.input.columns import has_events, id_role
from corate.input.condition import items_meeting
from corate.input.rule_files import ids_to_seek, refuse_garbled, suspects
from corate.input.scan import Scanned, scan
from corate.input.scan_plan import plan_scan
from corate.input.schema import Kind, ScanPlan

if TYPE_CHECKING:
    from corate.settings import Settings

_PAIR = ["user", "item"]


class Paths(NamedTuple):
    """Each input is a path or a DataFrame."""

    ratings: Any
    items: Any = None
    users: Any = None
    pairs: Any = None


def read_sources(engine: Engine, paths: Paths, settings: Settings) -> Sources:
    given = cast(dict[Kind, Any], paths._asdict())
    # Every header is looked at before any rows are, so that a wrong name fails at once.
    plans = {
        kind: plan_scan(engine, source, kind, settings.input)
        for kind, source in given.items()
        if source is not None
    }
    rules = _read_rules(engine, settings)
    excluded = rules.get("excluded_users")
    share = settings.input.max_bad_share

    scans: dict[str, Scanned] = {}
    catalogues: dict[str, Catalogue] = {}
    samples: dict[str, list[str]] = {}
    for kind, plan in plans.items():
        if kind == "pairs":
            scans[kind] = scan(engine, plan, TextCheck(_PAIR, _PAIR, None, excluded), share)
        elif kind != "ratings":
            role = id_role(kind)
            columns = list(dict.fromkeys(name for file in plan.schemas for name in file.columns))
            check = TextCheck([role], columns, settings.input.decimal, excluded)
            scans[kind] = scan(engine, plan, check, share)
            if not scans[kind].read:
                raise InputError(f"{plan.name}: there are no {kind} in it.")
            catalogues[role], samples[role] = unique_rows(scans[kind].tables, columns, plan.name)

    least, garbled = settings.input.min_id_match, suspects(rules, settings.rules)
    if settings.rules.condition:
        met = items_meeting(catalogues.get("item"), settings.rules.condition)
        listed = rules.get("allowed_items", met)
        rules["allowed_items"] = met.filter(pc.is_in(met, listed))
    sought = {
        role: pa.array(ids, pa.string())
        for role in _PAIR
        if (ids := [*samples.get(role, ()), *ids_to_seek(garbled, role)])
    }
    log, found = _read_log(engine, plans["ratings"], settings, excluded, sought)
    for role, catalogue in catalogues.items():
        rated = len(found[role].intersection(samples[role]))
        refuse_strangers(catalogue, samples[role], rated, log.chunks, least)
    if least:
        refuse_garbled(garbled, found)
    all_bad = [log.bad_rows, *(scanned.bad_rows for scanned in scans.values())]
    if bad_rows := [rows for rows in all_bad if rows is not None]:
        log = replace(log, bad_rows=engine.union(bad_rows))
    wanted = scans["pairs"].tables if "pairs" in scans else None
    return Sources(log, catalogues.get("item"), catalogues.get("user"), wanted, **rules)


def _read_rules(engine: Engine, settings: Settings) -> dict[str, Any]:
    """No bad row is allowed here: a rule that is set aside is a rule that is broken."""
    kinds: dict[str, Kind] = {
        "allowed_items": "item_ids",
        "blocked_items": "item_ids",
        "blocked_pairs": "pairs",
        "excluded_users": "user_ids",
    }
    rules = {}
    for rule, kind in kinds.items():
        if (path := getattr(settings.rules, rule, None)) is None:
            continue
        ids = _PAIR if kind == "pairs" else [id_role(kind)]
        tables = scan(
            engine, plan_scan(engine, path, kind, settings.input), TextCheck(ids, ids)
        ).tables
        if kind == "pairs":
            rules[rule] = tables
            continue
        parts = [part for table in tables.collect() for part in table.column(0).chunks]
        tables.unpersist()
        rules[rule] = pa.chunked_array(parts, pa.string()).unique()
        if rule == "allowed_items" and not parts:
            raise InputError(
                f"{path}: rules.allowed_items lists no item, so none could be offered."
            )
    return rules


def _read_log(
    engine: Engine,
    plan: ScanPlan,
    settings: Settings,
    excluded: pa.Array | None,
    sought: dict[str, pa.Array],
) -> tuple[Interactions, dict[str, set[str]]]:
    if not plan.schemas:
        raise InputError(f"{plan.name}: there are no ratings: it is empty.")
    first = plan.schemas[0]
    for schema in plan.schemas:
        if schema.feedback != first.feedback:
            holds = {"ratings": "ratings", "events": "events or counts", "presence": "only ids"}
            raise InputError(
                f"{first.name} holds {holds[first.feedback]}, but {schema.name} holds "
                f"{holds[schema.feedback]}. Give all parts the same columns, or use a glob."
            )
        if settings.input.window() and not schema.has("time"):
            raise InputError(
                f"{schema.name}: input.window_days and input.until need a time column. "
                "Name it in input.time."
            )
    has_time = any(schema.has("time") for schema in plan.schemas)
    happened = any(
        not file.wide and has_events(file.names, settings.input) for file in plan.schemas
    )
    check = replace(RatingsCheck.of(settings, has_time, excluded), unrated_are_seen=happened)
    scanned = scan(engine, plan, check, settings.input.max_bad_share, sought)
    if scanned.read == sum(scanned.dropped.values()):
        scanned.tables.unpersist()
        counts = ", ".join(f"{reason}: {count:,}" for reason, count in scanned.dropped.items())
        why = f" to learn from, as every row was dropped ({counts})" if counts else " in it"
        advice = " Check input.window_days and input.until." if check.window else ""
        raise InputError(f"{plan.name}: there are no ratings{why}.{advice}")
    columns = (
        {} if first.wide else {role: first.names[at].strip() for role, at in first.columns.items()}
    )
    log = Interactions(
        scanned.tables,
        first.feedback,
        has_time,
        scanned.read,
        scanned.dropped,
        scanned.bad_rows,
        columns,
    )
    return log, scanned.found
