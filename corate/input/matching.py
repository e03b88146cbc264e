"""Which ids of a rule's file the input has, and which it has only in another spelling.

A rule may rightly name ids that the input lacks, so only such near misses are faults.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corate.engine import Blocks
from corate.errors import InputError, shown
from corate.input.grouping import by_id
from corate.input.ids import loose, without_fraction

# What is left of a line once its first id is taken: titles have spaces, also after commas.
_REST = r"([;\t]|,($|\S)).*$"
_NUMBERS = r"^(\d+)[, ]+\d[\d, ]*$"


class NearMiss(NamedTuple):
    role: str
    written: str
    known: str
    also: bool = False  # whether the input has both spellings

    def error(self, file: str) -> InputError:
        written, known = shown(self.written), shown(self.known)
        found = f"have no {self.role} {written}, but they have {known}"
        if self.also:
            found = f"have the {self.role} {written}, but also {known}"
        if self.known.startswith(f"{self.written}.0") and not self.also:
            found += ", which a list of only such ids needs input.ids_as_typed=true to name"
        return InputError(
            f"{file}: the ratings {found}. Write each id as the ratings do, with nothing beside "
            "it. If this is intended, set input.min_id_match=0."
        )


class Match(NamedTuple):
    ids: int = 0
    matched: int = 0
    missed: int = 0  # narrowly
    example: NearMiss | None = None

    def plus(self, other: Match) -> Match:
        example = min(filter(None, (self.example, other.example)), default=None)
        return Match(
            self.ids + other.ids, self.matched + other.matched, self.missed + other.missed, example
        )


def ids_of(tables: Blocks[pa.Table], role: str) -> Blocks[pa.Array]:
    def ids(table: pa.Table) -> pa.Array:
        column = table[role].combine_chunks()
        return column.dictionary if pa.types.is_dictionary(column.type) else column

    return tables.map(ids)


def occurring(
    known: Blocks[pa.Array],
    keys: pa.Array,
    key: Callable[[pa.Array], pa.Array] = lambda ids: ids,
) -> pa.Array:
    """The known ids whose key is among `keys`."""
    return _distinct(known.map(lambda ids: ids.filter(pc.is_in(key(ids), keys))))


def _distinct(ids: Blocks[pa.Array]) -> pa.Array:
    def united(*parts: pa.Array) -> pa.Array:
        return pa.chunked_array(parts, pa.string()).unique()

    return ids.map_partitions(lambda _, own: [united(*own)]).reduce(united)


def match_ids(role: str, ids: pa.Array, known: Blocks[pa.Array]) -> Match:
    first = pc.replace_substring_regex(pc.replace_substring_regex(ids, _NUMBERS, r"\1"), _REST, "")
    similar = occurring(known, pa.concat_arrays([loose(ids), loose(first)]), loose)
    matched, unlisted = pc.is_in(ids, similar), similar.filter(pc.invert(pc.is_in(similar, ids)))
    unlisted = unlisted.filter(pc.not_equal(unlisted, "")).sort()
    near = pc.coalesce(_spelled(ids, unlisted, loose), _spelled(first, unlisted, loose))
    near = pc.if_else(matched, None, near)
    if role == "user" and near.null_count == len(near):  # 7 and 007 may be two people; these not
        example = _example(role, ids, _spelled(ids, unlisted, _person))
        return Match(
            len(ids), matched.true_count, bool(example), example and example._replace(also=True)
        )
    return Match(
        len(ids), matched.true_count, len(near) - near.null_count, _example(role, ids, near)
    )


def match_pairs(pairs: Blocks[pa.Table], users: Blocks[pa.Array], items: Blocks[pa.Array]) -> Match:
    """A pair matches if both of its ids are known."""
    all_items = pairs.engine.broadcast(_distinct(items))

    def match(held: list[pa.Table], known: list[pa.Table]) -> Match:
        if not held:
            return Match()
        table = pa.concat_tables(held)
        own_users = pa.chunked_array([part["user"].chunk(0) for part in known], pa.string())
        matched, missed, examples = True, False, []
        for role, ids in (("user", own_users.unique()), ("item", all_items.value)):
            written = table[role].combine_chunks()
            exact = pc.is_in(written, ids)
            near = pc.if_else(exact, None, _spelled(written, ids.sort(), loose))
            matched, missed = pc.and_(matched, exact), pc.or_(missed, near.is_valid())
            examples.append(_example(role, written, near))
        example = min(filter(None, examples), default=None)
        return Match(len(table), pc.sum(matched).as_py(), pc.sum(missed).as_py(), example)

    known_users = users.filter(len).map(lambda ids: pa.table({"user": ids}))
    total = by_id(match, pairs, known_users, key=loose).reduce(Match.plus)
    all_items.unpersist()
    return total


def _spelled(ids: pa.Array, known: pa.Array, key: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """For each id, the known one with the same key, or null."""
    return known.take(pc.index_in(key(ids), key(known)))


def _person(ids: pa.Array) -> pa.Array:
    return pc.if_else(pc.match_substring(ids, "@"), pc.utf8_lower(ids), without_fraction(ids))


def _example(role: str, ids: pa.Array, near: pa.Array) -> NearMiss | None:
    misses = pa.table({"written": ids, "known": near}).drop_null().sort_by("written")
    return next((NearMiss(role, **row) for row in misses[:1].to_pylist()), None)
