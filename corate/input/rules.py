"""The files of the rules."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from corate.data.interactions import Catalogue, Sources
from corate.engine import Blocks, Engine
from corate.errors import InputError
from corate.input.columns import id_role
from corate.input.exclusion import withholding
from corate.input.id_checks import TextCheck
from corate.input.matching import Match, ids_of, match_ids, match_pairs
from corate.input.scan import Scanned, scan
from corate.input.scan_plan import plan_scan
from corate.input.schema import Kind, ScanPlan

if TYPE_CHECKING:
    from corate.settings import Settings

_PAIR = ["user", "item"]


@dataclass(frozen=True)
class Rules:
    """None stands for a rule that is not set."""

    allowed_items: pa.Array | None = None
    blocked_items: pa.Array | None = None
    excluded_users: pa.Array | None = None
    blocked_pairs: Blocks[pa.Table] | None = None  # user, item; persisted


def read_rules(engine: Engine, settings: Settings) -> Rules:
    """No bad row is allowed here: a rule that is set aside is a rule that is broken."""
    files = settings.rules
    allowed = read_ids(engine, files.allowed_items, "item_ids", settings)
    if allowed is not None and not len(allowed):
        raise InputError(
            f"{files.allowed_items}: rules.allowed_items lists no item, so none could be offered."
        )
    blocked = read_ids(engine, files.blocked_items, "item_ids", settings)
    excluded = read_ids(engine, files.excluded_users, "user_ids", settings)
    if files.blocked_pairs is None:
        return Rules(allowed, blocked, excluded)
    with withholding(excluded):
        return Rules(allowed, blocked, excluded, read_pairs(engine, files.blocked_pairs, settings))


def read_ids(engine: Engine, path: str | None, kind: Kind, settings: Settings) -> pa.Array | None:
    if path is None:
        return None
    check = TextCheck(settings.input, [id_role(kind)], [id_role(kind)])
    tables = scan(engine, plan_scan(engine, path, kind, settings.input), check).tables
    parts = [part for table in tables.collect() for part in table.column(0).chunks]
    tables.unpersist()
    return pa.chunked_array(parts, pa.string()).unique()


def read_pairs(engine: Engine, source: Any, settings: Settings) -> Blocks[pa.Table]:
    """The users and items of a path or a frame, persisted."""
    return scan_pairs(engine, plan_scan(engine, source, "pairs", settings.input), settings).tables


def scan_pairs(
    engine: Engine,
    plan: ScanPlan,
    settings: Settings,
    excluded: pa.Array | None = None,
    max_bad_share: float | None = None,
) -> Scanned[TextCheck]:
    check = TextCheck(settings.input, _PAIR, _PAIR, excluded_users=excluded)
    return scan(engine, plan, check, max_bad_share)


def match_rules(
    rules: Rules, sources: Sources, gone: set[str], pairs_name: str, settings: Settings
) -> dict[str, Match]:
    """How each rule's file matches the input, which had rows of the excluded users `gone`.

    Raises at a near miss, there or in the audiences' items. Of `--pairs`, most have to miss.
    """
    log, engine = sources.interactions, sources.interactions.chunks.engine

    def known(role: str, catalogue: Catalogue | None, *more: Blocks[pa.Array]) -> Blocks[pa.Array]:
        listed = [ids_of(catalogue.table, role)] if catalogue else []
        return engine.union([ids_of(log.chunks, role), *listed, *more])

    def checked(match: Match, file: str) -> Match:
        if match.example and settings.input.min_id_match:
            raise match.example.error(file)
        return match

    users = known("user", sources.users, engine.parallelize([pa.array(gone, pa.string())]))
    items = known("item", sources.items, *([ids_of(log.guests, "item")] if log.guests else []))
    matches = {}
    for rule, ids in vars(rules).items():
        if isinstance(ids, Blocks):
            matches[rule] = match_pairs(ids, users, items)
        elif ids is not None:
            by_user = rule == "excluded_users"
            matches[rule] = (
                match_ids("user", ids, users) if by_user else match_ids("item", ids, items)
            )
    for rule, match in matches.items():
        checked(match, getattr(settings.rules, rule))
    if settings.output.audiences:
        checked(match_ids("item", sources.audience_items, items), settings.output.audiences)
    if sources.pairs and (match := match_pairs(sources.pairs, users, items)).missed > match.matched:
        checked(match, pairs_name)
    return matches
