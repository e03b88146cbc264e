"""From rows as read to valid rows, with an account of all the others."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.cells import as_numbers, as_text, flags, with_points
from corate.errors import Unreadable, shown
from corate.input.exclusion import screened
from corate.input.ids import Ids, spell
from corate.input.schema import RawRows, SourceSchema
from corate.input.shapes import flat_rows
from corate.input.survey import SAMPLE_IDS, IdColumn, Survey
from corate.input.validation import Validation, spread
from corate.settings.input import InputSettings

EXCLUDED = "excluded user"


@dataclass(frozen=True)
class Check:
    """What every input goes through. A batch is read by what it shows itself; where the whole
    input shows otherwise, `revised` gives the check with which to read it again."""

    input: InputSettings
    excluded_users: pa.Array | None = field(default=None, repr=False, kw_only=True)
    mixed: frozenset[IdColumn] = field(default=frozenset(), kw_only=True)  # 42.0 beside 42

    def __call__(self, schema: SourceSchema, rows: RawRows) -> Validation:
        raise NotImplementedError

    def revised(self, survey: Survey) -> Self:
        """This very check, if it has read the input rightly."""
        mixed = survey.whole & survey.typed
        return replace(self, mixed=self.mixed | mixed) if mixed else self

    def _start(
        self, schema: SourceSchema, rows: RawRows, roles: list[str]
    ) -> tuple[Validation, dict[str, Ids]]:
        """Spell the ids, and take out what is no row and the rows of excluded users."""
        excluded = self.excluded_users if "user" in roles else None
        owners: list[str] = []
        if excluded is not None and rows.malformed:
            others, owners = screened(schema, rows.malformed, excluded)
            rows = replace(rows, malformed=others)
        validation = Validation(schema, flat_rows(schema, rows, per_item=len(roles) == 2))
        validation.read += len(owners)
        validation.dropped[EXCLUDED] += len(owners)
        validation.survey.excluded.update(owners)
        ids = {role: self._ids(validation, role) for role in roles}
        _ignore_rows_of(validation, ids, dict.fromkeys(_own_columns(schema), ""))
        if schema.format == "csv" and schema.has_header and not schema.wide:  # files joined by cat
            header = {name: schema.names[at].strip() for name, at in schema.columns.items()}
            _ignore_rows_of(validation, ids, header)
        if excluded is not None:
            gone = flags(pc.is_in(ids["user"].names, excluded))
            validation.survey.excluded.update(ids["user"].names.filter(gone).to_pylist())
            validation.drop(spread(gone, ids["user"].codes), EXCLUDED)
        if not self.input.ids_as_typed:
            for role, column in ids.items():
                _refuse_rounded(validation, role, column)
        return validation, ids

    def _ids(self, validation: Validation, role: str) -> Ids:
        schema, survey = validation.schema, validation.survey
        column = IdColumn(schema.name, role)
        ids = spell(
            validation.column(role),
            trim=schema.format == "csv",
            as_typed=self.input.ids_as_typed or column in self.mixed,
            empty=self._nobody() if role == "user" else (),
            heading=schema.name_of(role) if role in schema.columns else "",
        )
        if ids.whole is not None:
            (survey.whole if ids.whole else survey.typed).add(column)
        survey.fractional |= {(role, id_) for id_ in ids.fractional.sort()[:SAMPLE_IDS].to_pylist()}
        return ids

    def _nobody(self) -> list[str]:
        return []

    def _text(self, validation: Validation, name: str) -> pa.Array:
        schema = validation.schema
        text = as_text(validation.column(name), trim=True)
        decimal = self.input.decimal or ("," if schema.separator == ";" else ".")
        return with_points(text, decimal) if schema.format == "csv" else text


@dataclass(frozen=True)
class TextCheck(Check):
    """Checks the ids of pairs, items or users, and makes text of every other column."""

    ids: list[str]
    columns: list[str]

    def __call__(self, schema: SourceSchema, rows: RawRows) -> Validation:
        validation, ids = self._start(schema, rows, self.ids)
        for role, column in ids.items():
            refuse_empty(validation, role, column)
        columns = {}
        for name in self.columns:
            if name in ids:
                columns[name] = ids[name].encoded().dictionary_decode()
            elif schema.has(name):
                columns[name] = self._text(validation, name)
            else:
                columns[name] = pa.nulls(len(validation.alive), pa.string())
        return validation.finish(columns)


@dataclass(frozen=True)
class ListsCheck(Check):
    """Checks another system's lists: user, item and rank."""

    def __call__(self, schema: SourceSchema, rows: RawRows) -> Validation:
        validation, ids = self._start(schema, rows, ["user", "item"])
        for role, column in ids.items():
            refuse_empty(validation, role, column)
        ranks = as_numbers(validation.column("rank"))[0]
        validation.refuse(~np.isfinite(ranks), "rank", "is not a number.")
        columns = {role: column.encoded().dictionary_decode() for role, column in ids.items()}
        return validation.finish(columns | {"rank": pa.array(ranks)})


def refuse_empty(validation: Validation, role: str, ids: Ids) -> None:
    if role == "item" and validation.rows.itemless is not None:
        validation.drop(validation.rows.itemless, "empty list of items")
    empty = spread(flags(ids.names.is_null()), ids.codes)
    validation.refuse(empty, role, "is empty. Every row needs an id.")


def _own_columns(schema: SourceSchema) -> list[str]:
    return ["user", "rating"] if schema.wide else list(schema.columns)


def _ignore_rows_of(validation: Validation, ids: dict[str, Ids], texts: dict[str, str]) -> None:
    alike = validation.alive.copy()
    for name in sorted(texts, key=lambda name: name not in ids):
        if not alike.any():
            return
        if name in ids:
            same = flags(pc.equal(ids[name].names.fill_null(""), texts[name]))
            alike &= spread(same, ids[name].codes)
        elif pa.types.is_nested((cells := validation.column(name).filter(alike)).type):
            alike[alike] = flags(cells.is_null())
        else:
            alike[alike] = flags(pc.equal(as_text(cells, trim=True).fill_null(""), texts[name]))
    validation.ignore(alike)


def _refuse_rounded(validation: Validation, role: str, ids: Ids) -> None:
    """Several ids have become one, so no share of bad rows covers this."""
    for at in np.flatnonzero(spread(ids.rounded, ids.codes) & validation.alive)[:1]:
        raise Unreadable(
            f"the {role} {shown(ids.names[ids.codes[at]].as_py())} has lost digits: a spreadsheet "
            "or a column of floats has rounded these ids. Export them again as text. If the ids "
            "really are so, set input.ids_as_typed=true.",
            int(validation.rows.lines[at]) if validation.schema.has_lines else None,
        )
