"""The files of the rules."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from corate.engine import Blocks, Engine
from corate.errors import InputError
from corate.input.columns import id_role
from corate.input.id_checks import TextCheck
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
    return Rules(
        allowed,
        read_ids(engine, files.blocked_items, "item_ids", settings),
        read_ids(engine, files.excluded_users, "user_ids", settings),
        None if files.blocked_pairs is None else read_pairs(engine, files.blocked_pairs, settings),
    )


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
