"""Items and users: one row for each id, and ids that the ratings know."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.interactions import Catalogue
from corate.engine import Blocks
from corate.errors import InputError, listed, shown
from corate.input.grouping import by_id
from corate.input.matching import ids_of, occurring
from corate.input.survey import SAMPLE_IDS

# So few users may all be new.
_FEWEST_USERS_TO_MATCH = 5


def unique_rows(
    tables: Blocks[pa.Table], columns: list[str], name: str
) -> tuple[Catalogue, list[str]]:
    """Merge equal rows and refuse unequal ones with one id. Also gives a sample of the ids."""
    parts = tables.num_partitions
    if parts > 1:
        groups = by_id(_merged, tables)
    else:
        groups = tables.map_partitions(lambda _, held: [_merged(list(held))])
    merged = groups.flat_map(iter).persist()
    surveys = merged.map(lambda table: _survey(table, -(-SAMPLE_IDS // parts))).collect()
    tables.unpersist()
    if repeated := sorted(id_ for ids, _ in surveys for id_ in ids):
        merged.unpersist()
        raise InputError(
            f"{name}: the {columns[0]} {shown(repeated[0])} has rows that differ. Keep one row "
            f"for each {columns[0]}, with several values in a cell as in Action|Comedy; or "
            f"name another id column in input.{columns[0]}s_id."
        )
    return Catalogue(merged, columns, name), [id_ for _, ids in surveys for id_ in ids]


def _merged(held: list[pa.Table]) -> list[pa.Table]:
    if not held:
        return []
    table = pa.concat_tables(held)
    if pc.count_distinct(table.column(0)).as_py() < len(table):
        names = table.column_names
        table = table.group_by(names, use_threads=False).aggregate([]).select(names)
    return [table.combine_chunks()]


def _survey(table: pa.Table, size: int) -> tuple[list[str], list[str]]:
    counts = pc.value_counts(table.column(0))
    repeated = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    return repeated.sort()[:1].to_pylist(), _spaced(table.column(0), size)


def _spaced(ids: pa.Array, size: int) -> list[str]:
    return ids.take(np.arange(0, len(ids), -(-len(ids) // size))).to_pylist()


def refuse_strangers(
    catalogue: Catalogue, sample: list[str], chunks: Blocks[pa.Table], least: float
) -> None:
    """Stop unless enough of the catalogue is rated, or enough of what is rated is in it."""
    role = catalogue.columns[0]
    if not least or (role == "user" and len(sample) < _FEWEST_USERS_TO_MATCH):
        return
    if len(occurring(ids_of(chunks, role), pa.array(sample))) >= least * len(sample):
        return
    size = -(-SAMPLE_IDS // chunks.num_partitions)

    def some_ids(_: int, tables: Iterable[pa.Table]) -> list[str]:
        # A dictionary also lists excluded users, whom no message may name.
        used = (table[role].unique().dictionary_decode() for table in tables)
        ids = {id_ for own in used for id_ in _spaced(own, size)}
        return _spaced(pa.array(sorted(ids)), size) if ids else []

    theirs = sorted(set(chunks.map_partitions(some_ids).collect()))
    if len(occurring(ids_of(catalogue.table, role), pa.array(theirs))) < least * len(theirs):
        raise InputError(
            f"{catalogue.name}: its {role} ids hardly match those of the ratings. It has "
            f"{listed(sample, 5)}; the ratings have {listed(theirs, 5)}. Write them "
            f"alike, or name the id column in input.{role}s_id. If this is intended, set "
            "input.min_id_match=0."
        )
