"""Everything that a run reads, checked and ready for the stages."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corate.data.interactions import Catalogue, Sources
from corate.engine import Blocks, Engine
from corate.errors import InputError, listed, shown
from corate.input.account import account
from corate.input.catalogue import refuse_strangers, unique_rows
from corate.input.columns import id_role
from corate.input.condition import items_meeting
from corate.input.exclusion import withholding
from corate.input.id_checks import ListsCheck, TextCheck
from corate.input.ratings import commonest_titles, interactions, scan_ratings
from corate.input.roles import find_column
from corate.input.rules import match_rules, read_ids, read_rules, scan_pairs
from corate.input.scan import Scanned, scan
from corate.input.scan_plan import plan_scan
from corate.input.schema import Kind, ScanPlan

if TYPE_CHECKING:
    from corate.settings import Settings


class Paths(NamedTuple):
    """Each input is a path or a frame."""

    ratings: Any
    items: Any = None
    users: Any = None
    pairs: Any = None


def read_sources(engine: Engine, paths: Paths, settings: Settings) -> Sources:
    with ExitStack() as on_failure:
        sources = _read(engine, paths, settings, on_failure)
        on_failure.pop_all()
    return sources


def read_lists(engine: Engine, path: Any, sources: Sources, settings: Settings) -> Blocks[pa.Table]:
    """Another system's lists as user, item and rank, persisted."""
    check = ListsCheck(settings.input, excluded_users=sources.excluded_users)
    return scan(engine, plan_scan(engine, path, "lists", settings.input), check).tables


def _read(engine: Engine, paths: Paths, settings: Settings, on_failure: ExitStack) -> Sources:
    rules = read_rules(engine, settings)
    if rules.blocked_pairs:
        on_failure.callback(rules.blocked_pairs.unpersist)
    excluded, share = rules.excluded_users, settings.input.max_bad_share
    plans = _plans(engine, paths, settings, excluded)
    segment = _segment_of_users(plans, settings.input.segment)

    scans: dict[Kind, Scanned[Any]] = {}
    catalogues: dict[str, tuple[Catalogue, list[str]]] = {}
    for kind, plan in plans.items():
        if kind == "pairs":
            scans[kind] = scan_pairs(engine, plan, settings, excluded, share)
            on_failure.callback(scans[kind].release)
        elif kind != "ratings":
            role, columns = id_role(kind), _columns_of(plan, id_role(kind))
            check = TextCheck(settings.input, [role], columns, excluded_users=excluded)
            scans[kind] = scan(engine, plan, check, share)
            catalogues[role] = unique_rows(scans[kind].tables, columns, plan.name)
            on_failure.callback(catalogues[role][0].table.unpersist)
            if not scans[kind].read:
                raise InputError(f"{plan.name}: there are no {kind} in it.")
    items, users = (
        catalogues[role][0] if role in catalogues else None for role in ("item", "user")
    )
    allowed = rules.allowed_items
    if settings.rules.condition:
        met = items_meeting(items, settings.rules.condition)
        allowed = met if allowed is None else met.filter(pc.is_in(met, allowed))

    rated = scans["ratings"] = scan_ratings(engine, plans["ratings"], settings, excluded)
    on_failure.callback(rated.release)
    for catalogue, sample in catalogues.values():
        refuse_strangers(catalogue, sample, rated.tables, settings.input.min_id_match)
    log = interactions(plans["ratings"].schemas[0], rated)
    if bad_rows := [scanned.bad_rows for scanned in scans.values() if scanned.bad_rows]:
        log = replace(log, bad_rows=engine.union(bad_rows))
    segments, titles = map(rated.by_products.get, ("segments", "titles"))
    if users and segment:
        if segments:
            segments.unpersist()
        segments = users.table.map(lambda table: _segments(table, segment)).filter(len)
    sources = Sources(
        log,
        items,
        users,
        scans["pairs"].tables if "pairs" in scans else None,
        allowed,
        rules.blocked_items,
        rules.blocked_pairs,
        excluded,
        titles=commonest_titles(titles) if titles else None,
        segments=segments,
        audience_items=read_ids(engine, settings.output.audiences, "item_ids", settings),
    )
    gone = set[str]().union(*(scanned.survey.excluded for scanned in scans.values()))
    pairs_name = plans["pairs"].name if "pairs" in plans else ""
    facts, notes = account(scans, match_rules(rules, sources, gone, pairs_name, settings))
    return replace(sources, facts=facts, notes=notes)


def _plans(
    engine: Engine, paths: Paths, settings: Settings, excluded: pa.Array | None
) -> dict[Kind, ScanPlan]:
    """Every header is looked at before any rows are, so that a wrong name fails at once."""
    kinds: tuple[Kind, ...] = ("ratings", "items", "users", "pairs")
    with withholding(excluded):
        return {
            kind: plan_scan(engine, source, kind, settings.input)
            for kind, source in zip(kinds, paths, strict=True)
            if source is not None
        }


def _columns_of(plan: ScanPlan, role: str) -> list[str]:
    names = (name for file in plan.schemas for name in (*file.columns, *file.constants))
    return list(dict.fromkeys([role, *names]))


def _segment_of_users(plans: dict[Kind, ScanPlan], name: str | None) -> str | None:
    """The column of `--users` that `input.segment` names. Otherwise the ratings must have it."""
    if name is None:
        return None
    columns = _columns_of(plans["users"], "user")[1:] if "users" in plans else []
    if not name.isdecimal() and (at := find_column(name, columns)) is not None:
        return columns[at]
    schemas = plans["ratings"].schemas
    if schemas and not any(schema.has("segment") for schema in schemas):
        raise InputError(
            f"input.segment is {shown(name)}, which is no column of the ratings or of --users. "
            f"They have {listed([*schemas[0].names, *columns])}."
        )
    return None


def _segments(users: pa.Table, column: str) -> pa.Table:
    table = pa.table({"user": users["user"], "segment": users[column]}).drop_null()
    return table.append_column("rows", pa.repeat(1, len(table)))
