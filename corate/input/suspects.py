"""Ids that would pass for real ones: a placeholder for guests, and 42.0 as the twin of 42."""

from __future__ import annotations

from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.cells import flags
from corate.errors import InputError, listed, shown
from corate.input.ids import Ids, without_fraction
from corate.input.survey import Survey
from corate.input.validation import Validation

_WORDS = "0 -1 0.0 -1.0 - ? null (null) nil none (none) na n/a #n/a <na> nan undefined unknown"
_PLACEHOLDERS = [*_WORDS.split(), "guest", "anonymous", "anon", "(not set)", str(UUID(int=0))]
_SPELLINGS = [*{form(id_) for id_ in _PLACEHOLDERS for form in (str, str.upper, str.title)}, "NaN"]
_FAR_MORE = 5  # times the rows of the busiest real user
_FEWEST_ROWS = 20
_MOST_TWINS = 4


def is_placeholder(ids: pa.Array) -> np.ndarray:
    return flags(pc.is_in(ids, pa.array(_SPELLINGS)))


def count_placeholders(validation: Validation, users: Ids) -> None:
    suspect = is_placeholder(users.names)
    if suspect.any():
        codes = users.codes if validation.alive.all() else users.codes[validation.alive]
        rows = np.bincount(codes, minlength=len(suspect))
        names = users.names.filter(suspect).to_pylist()
        validation.survey.placeholders.update(dict(zip(names, rows[suspect].tolist(), strict=True)))
        validation.survey.busiest = int(rows[~suspect].max(initial=0))


def crowded(survey: Survey, busiest: int) -> dict[str, int]:
    """The placeholders with far more rows than `busiest`."""
    least = max(_FEWEST_ROWS, _FAR_MORE * busiest + 1)
    return {id_: rows for id_, rows in survey.placeholders.most_common() if rows >= least}


def refuse_placeholders(name: str, survey: Survey, busiest: int) -> None:
    """`busiest` is the most rows that a user who is no placeholder has in the whole input."""
    if found := crowded(survey, busiest):
        id_, rows = next(iter(found.items()))
        raise InputError(
            f"{name}: is {shown(id_)} a user, or does it stand for guests? It has {rows:,} rows, "
            f"and the busiest real user has {busiest:,}. For guests, set "
            f"'input.guest_ids=[{listed(found)}]'; if it is one user, set 'input.guest_ids=[]'."
        )


def twins_to_seek(survey: Survey, role: str) -> pa.Array:
    """The whole numbers of ids such as 42.0, where there are enough of those to matter."""
    ids = sorted(id_ for own, id_ in survey.fractional if own == role)
    return without_fraction(pa.array(ids if len(ids) > _MOST_TWINS else [], pa.string()))


def refuse_twins(name: str, role: str, twins: pa.Array) -> None:
    """`twins` are those of `twins_to_seek` that the input has as well."""
    if len(twins) > _MOST_TWINS:
        ids = twins.sort().to_pylist()
        raise InputError(
            f"{name}: {role} ids such as {listed(ids, 3)} are written in two ways, as "
            f"{shown(ids[0])} and {shown(ids[0] + '.0')}, which would make two {role}s of one. "
            "Write them alike. If they do differ, set input.ids_as_typed=true."
        )
