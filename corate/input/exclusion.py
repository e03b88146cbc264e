"""Keeps excluded users out of bad rows and messages, also where their row cannot be parsed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc

from corate.data.cells import flags
from corate.errors import InputError
from corate.input.ids import loose
from corate.input.problems import BadRow
from corate.input.schema import SourceSchema

WITHHELD = "(withheld: it may be an excluded user's)"
# A malformed row may have any separator, and an id may hold some of them.
_CUTS = [re.compile(f"[\\n{marks}]") for marks in ('"', '",;|\\t\\x01', "\\s\"',;|:{}\\[\\]\\x01")]


def screened(
    schema: SourceSchema, rows: Sequence[BadRow], excluded: pa.Array
) -> tuple[list[BadRow], list[str]]:
    """The malformed rows of other users, and the user of each of the rest.

    A row that has an excluded id anywhere but in the user's place stays bad, without its text.
    """
    owners = [_owner(schema, row.text) for row in rows]
    theirs = flags(pc.is_in(loose(pa.array(owners, pa.string())), loose(excluded)))
    named = mention([row.text.replace(schema.separator, "\n") for row in rows], excluded)
    others = [
        row._replace(text=WITHHELD) if at in named else row
        for at, row in enumerate(rows)
        if not theirs[at]
    ]
    return others, [owner for at, owner in enumerate(owners) if theirs[at]]


def mention(texts: Sequence[str], excluded: pa.Array) -> set[int]:
    """The places of the texts in which an excluded id stands."""
    cut_up = [[word for cut in _CUTS for word in cut.split(text)] for text in texts]
    words = pa.array(cut_up, pa.list_(pa.string()))
    named = pc.is_in(loose(words.flatten()), loose(excluded))
    return set(pc.list_parent_indices(words).filter(named).to_pylist())


@contextmanager
def withholding(excluded: pa.Array | None) -> Iterator[None]:
    """For reading whose errors quote rows before anyone knows whose they are."""

    def quoted(found: re.Match[str]) -> str:
        return WITHHELD if mention([found[0].replace("\\t", "\t")], excluded) else found[0]

    try:
        yield
    except InputError as error:
        if excluded is None:
            raise
        raise InputError(re.sub(r'".*"', quoted, str(error))) from None


def _owner(schema: SourceSchema, text: str) -> str:
    if "user" not in schema.columns:
        return schema.constants.get("user", "")
    at = schema.columns["user"]
    if schema.format == "csv":
        return "".join(text.split(schema.separator)[at : at + 1]).strip(' "')
    key = re.escape(schema.path_of("user")[-1])
    found = re.search(rf'"{key}"\s*:\s*(?:"([^"]*)|([^\s,}}]*))', text)
    return (found[1] or found[2] or "") if found else ""
