"""What the folder remembers of a rule file, to notice that it lost ids without keeping them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import reduce
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from corate.core.text_ids import hash_ids, mixed
from corate.engine import Blocks
from corate.errors import InputError
from corate.input.ids import loose
from corate.runs import store
from corate.settings.operations import CheckSettings
from corate.storage.folder import Folder

SKETCHES = "rules.json"
RULES = ("excluded_users", "blocked_items", "blocked_pairs")
_SAMPLE = 256

# A column of ids, tables of pairs, or None for a rule that is not set.
RuleContent: TypeAlias = pa.Array | Blocks[pa.Table] | None


@dataclass(frozen=True)
class Sketch:
    """A bottom-k sketch: the smallest 32-bit hashes are the same sample in any file."""

    ids: int = 0
    sample: tuple[int, ...] = ()
    checksum: int = 0  # the sum of all hashes, so the same in any order

    @staticmethod
    def of(content: RuleContent) -> Sketch:
        if isinstance(content, Blocks):
            return content.map_partitions(
                lambda _, tables: [Sketch(), *(_sketch(table.columns) for table in tables)]
            ).reduce(Sketch.merge)
        return Sketch() if content is None else _sketch([pa.chunked_array([content])])

    def merge(self, other: Sketch) -> Sketch:
        sample = tuple(sorted({*self.sample, *other.sample})[:_SAMPLE])
        return Sketch(self.ids + other.ids, sample, (self.checksum + other.checksum) % 2**64)

    @property
    def digest(self) -> str:
        return f"{self.checksum:016x}"

    def share_missing_from(self, other: Sketch) -> float:
        limit = other.sample[-1] if len(other.sample) == _SAMPLE else 2**32
        comparable = {each for each in self.sample if each <= limit}
        return len(comparable - set(other.sample)) / max(len(comparable), 1)


def remembered(folder: Folder) -> dict[str, Sketch]:
    """Of each rule's file, as it was when it last passed the check."""
    try:
        found = json.loads(folder.read(SKETCHES) or "{}")
        return {rule: Sketch(**sketch) for rule, sketch in found.items()}
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{folder}/{SKETCHES} is damaged. Remove it.") from None


def remember(folder: Folder, sketches: Mapping[str, Sketch]) -> None:
    with folder.lock(store.LOCK):
        before = remembered(folder)
        now = {
            rule: asdict(sketch) for rule, sketch in (before | dict(sketches)).items() if sketch.ids
        }
        if now or before:
            folder.replace(SKETCHES, json.dumps(now) + "\n")


def loss(rule: str, before: Sketch, now: Sketch, settings: CheckSettings) -> str | None:
    """The objection to a file that lost much of what it held. One id may always be taken out,
    unless it is the last."""
    share = before.share_missing_from(now)
    lost = round(share * before.ids)
    if before.ids and not now.ids:
        return f"rules.{rule} has become empty, or is no longer set: it held {before.ids:,}"
    limit = settings.max_drop if rule == "excluded_users" else settings.max_block_drop
    if lost > 1 and share >= limit and limit < 1:
        return f"the file of rules.{rule} has lost {share:.0%} of the {before.ids:,} that it held"
    return None


def _sketch(columns: list[pa.ChunkedArray]) -> Sketch:
    def hashes(ids: list[pa.Array]) -> np.ndarray:
        return reduce(lambda first, second: mixed(first) ^ second, map(hash_ids, ids))

    ids = [column.cast(pa.string()).combine_chunks() for column in columns]
    # An id whose spelling was put right is not lost.
    sample = np.unique(hashes([loose(each) for each in ids]) >> np.uint64(32))[:_SAMPLE]
    return Sketch(len(ids[0]), tuple(sample.tolist()), int(hashes(ids).sum()))
