"""Which columns, nested fields and partition folders of an input are read, and as what."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from corate.errors import Unreadable, shown
from corate.input import limits, roles
from corate.input.condition import parsed
from corate.input.names import USUAL, plain, untyped, usual_column
from corate.input.roles import Columns
from corate.input.schema import PAIRED, WHERE, Kind, SourceSchema

if TYPE_CHECKING:
    from corate.settings.input import InputSettings


def id_role(kind: Kind) -> str:
    return "item" if kind in ("items", "item_ids") else "user"


def header_words(kind: Kind, settings: InputSettings) -> set[str]:
    """The names that make a row the header."""
    if kind in PAIRED:
        groups = USUAL["user"] + USUAL["item"]
        chosen = [settings.user, settings.item]
    else:
        groups = [*USUAL[id_role(kind)], {"id"}]
        chosen = _chosen_ids(kind, settings)
    return set().union(*groups, (plain(name) for name in chosen if name and not name.isdigit()))


def with_columns(
    schema: SourceSchema,
    names: Sequence[str],
    kind: Kind,
    settings: InputSettings,
    folders: Mapping[str, str],
) -> SourceSchema:
    """Complete `schema` with what to read. `folders` are those named key=value above the file."""
    if len(names) > limits.COLUMNS:
        raise Unreadable(f"{len(names):,} columns are more than the limit of {limits.COLUMNS:,}.")
    if not names:
        return schema
    where = settings.where if kind == "ratings" else None
    compared = [".".join(path) for path in parsed(where, "input.where").columns] if where else []
    wanted = [getattr(settings, role) for role in (*USUAL, "segment", "items_id", "users_id")]
    paths = {} if schema.format == "csv" else _paths([*filter(None, wanted), *compared], names)
    own = set(map(plain, names)) if folders else set()
    folders = {key: value for key, value in folders.items() if plain(key) not in own}
    values = dict(enumerate(folders.values(), len(names) + len(paths)))
    columns = Columns([*names, *paths, *folders], len(names), values, schema.has_header)

    wide = kind == "ratings" and settings.format == "wide"
    if wide and where:
        raise Unreadable("input.where needs one rating in each row, not input.format=wide.")
    found = roles.wide_columns(columns, settings) if wide else _recognise(kind, columns, settings)
    lowered = [name.strip().lower() for name in columns.names]
    for name in compared:
        if name in columns.names or name.lower() in lowered:
            at = columns.names.index(name) if name in columns.names else lowered.index(name.lower())
            found[WHERE + name] = at

    nested = {
        role: paths[name] for role, at in found.items() if (name := columns.names[at]) in paths
    }
    schema = replace(
        schema,
        names=tuple(names),
        columns={
            role: nested[role][0] if role in nested else at
            for role, at in found.items()
            if at not in values
        },
        fields={role: path for role, (_, path) in nested.items()},
        constants={role: values[at] for role, at in found.items() if at in values},
        folder_keys={role: columns.names[at] for role, at in found.items() if at in values},
        wide=wide,
    )
    if kind == "ratings" and not wide:
        roles.refuse_unknown_columns(schema, settings)
    return schema


def _paths(wanted: Sequence[str], names: Sequence[str]) -> dict[str, tuple[int, tuple[str, ...]]]:
    """For names such as `items.item_id`: the position of the column, and the path inside it."""
    lowered = [name.lower() for name in names]
    paths = {}
    for name in wanted:
        column, *path = name.split(".")
        if path and name.lower() not in lowered and column.lower() in lowered:
            paths[name] = lowered.index(column.lower()), tuple(path)
    return paths


def _recognise(kind: Kind, columns: Columns, settings: InputSettings) -> dict[str, int]:
    if kind == "ratings":
        return roles.rating_columns(columns, settings)
    if kind in PAIRED:
        return _pair_columns(kind, columns, settings)
    role, names = id_role(kind), columns.names
    chosen = _chosen_ids(kind, settings)
    at = 0
    if columns.has_header and len(names) - len(columns.folders) > 1:
        at = _id_column(role, columns, chosen, f"{role}s_id")
        if kind.endswith("_ids") and plain(names[at]) == "id" and not any(chosen):
            _refuse_rival_of_id(role, names[: columns.own])
    return {role: at} | (_attributes(role, at, columns) if kind == f"{role}s" else {})


def _chosen_ids(kind: Kind, settings: InputSettings) -> list[str | None]:
    role = id_role(kind)
    return [getattr(settings, f"{role}s_id"), getattr(settings, role)]


def _pair_columns(kind: Kind, columns: Columns, settings: InputSettings) -> dict[str, int]:
    needed = ["user", "item", "rank"] if kind == "lists" else ["user", "item"]
    if not columns.has_header:
        if columns.own < len(needed):
            raise Unreadable(f"the columns {', '.join(needed)} are needed, and there are fewer.")
        return {role: at for at, role in enumerate(needed)}
    found = {
        role: _id_column(role, columns, [getattr(settings, role)], role) for role in needed[:2]
    }
    if kind == "lists":
        if (rank := columns.named("rank")) is None:
            raise Unreadable("lists need a column named rank, beside the user and the item.")
        found["rank"] = rank
    return found


def _id_column(role: str, columns: Columns, chosen: Sequence[str | None], setting: str) -> int:
    """Settings made for the ratings apply to another file only if it has such a column."""
    usual, names = USUAL[role], columns.names
    if setting != role:
        if chosen[0]:
            return roles.chosen_column(setting, chosen[0], names)
        usual = [*usual[:2], {"id"}, *usual[2:]]
    groups = [{plain(name)} for name in chosen if name] + usual
    for taken in (columns.folders, ()):
        if (at := usual_column(groups, names, setting, taken)) is not None:
            return at
    raise Unreadable(roles.missing(role, names, setting))


def _refuse_rival_of_id(role: str, names: Sequence[str]) -> None:
    """In a rule's file, `id` may number the requests, and no match with the ratings would tell."""
    if (rival := usual_column(USUAL[role][2:3], names, f"{role}s_id")) is not None:
        raise Unreadable(
            f'the {role} could be in the column "id" or in {shown(names[rival])}. '
            f"Rename the one that is meant to {role}_id."
        )


def _attributes(role: str, id_at: int, columns: Columns) -> dict[str, int]:
    names = dict(enumerate(columns.names[: columns.own]))
    if not columns.has_header:
        usual = ["item", "title", "genres"] if role == "item" else ["user"]
        names = {at: usual[at] if at < len(usual) else f"column{names[at]}" for at in names}
    names |= {at: columns.names[at] for at in columns.folders}
    found: dict[str, int] = {}
    for at, given in names.items():
        name = untyped(given).strip().lower()
        if at == id_at or roles.UNNAMED.fullmatch(given):
            continue
        name = f"{role}_name" if name == role else name
        if found.setdefault(name, at) != at and at not in columns.folders:
            raise Unreadable(f"two columns are named {shown(name)}. Rename or remove one.")
    return found
