"""Which column is the user, the item, the rating and so on."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from corate.errors import Unreadable, listed, shown
from corate.input import limits

if TYPE_CHECKING:
    from corate.input.schema import Kind
    from corate.settings.input import InputSettings

_USERS = "user customer critic member visitor client reviewer buyer shopper reader account 用户"
_ITEMS = "item movie product film book article song track video game anime 商品 物品 电影"


def _ids(nouns: str) -> str:
    return " ".join(noun + end for noun in nouns.split() for end in ("id", "no", "number", "code"))


# For each role, groups of names from the surest down. Two of one group in a file are ambiguous.
_USUAL = {
    role: [set(group.split()) for group in groups]
    for role, groups in {
        "user": [
            "userid",
            f"{_ids(_USERS)} uid",
            _USERS,
            "email customeremail useremail",
            "username customername person",
            "name",
        ],
        "item": [
            "itemid",
            f"{_ids(_ITEMS)} iid sku isbn asin stockcode businessid",
            _ITEMS,
            "title itemname productname movietitle artistid artist",
        ],
        "rating": [
            "rating",
            "ratings bookrating userrating stars 评分",
            "reviewrating starrating customerrating reviewscore",
            "score preference",
        ],
        "time": [
            "timestamp",
            "datetime eventtime ratedat occurredat ts unixtime 时间",
            "date eventdate orderdate purchasedate invoicedate 日期",
            "time createdat day dt",
            "ratedon ratingdate reviewdate eventtimestamp",
        ],
        "event": ["event eventtype", "eventname action behaviour behavior interaction"],
        "count": ["count plays playcount", "quantity qty listens"],
    }.items()
}
_ORDER_IDS = set(_ids("order").split())
_VALUES = ("rating", "event", "count")
_UNNAMED = re.compile(r"\s*(Unnamed: \d+|__index_level_\d+__|_c0)?\s*")
WIDE_ADVICE = "If it is a user × item table, set input.format=wide."


def plain(name: str) -> str:
    """A column's name without its case, padding and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def id_role(kind: Kind) -> str:
    return "item" if kind in ("items", "item_ids") else "user"


def header_words(kind: Kind, settings: InputSettings) -> set[str]:
    """The names that make a row the header."""
    if kind in ("ratings", "pairs"):
        groups = _USUAL["user"] + _USUAL["item"]
        chosen = [settings.user, settings.item]
    else:
        groups = [*_USUAL[id_role(kind)], {"id"}]
        chosen = _chosen_ids(kind, settings)
    return set().union(*groups, (plain(name) for name in chosen if name and not name.isdigit()))


def recognise(
    kind: Kind, names: Sequence[str], settings: InputSettings, has_header: bool = True
) -> dict[str, int]:
    """The columns to read, as our name for each and its position."""
    if len(names) > limits.COLUMNS:
        raise Unreadable(f"{len(names):,} columns are more than the limit of {limits.COLUMNS:,}.")
    if kind == "ratings" and settings.format == "wide":
        return {"user": 0} | {str(at): at for at in range(1, len(names)) if names[at].strip()}
    if kind == "ratings":
        return _rating_columns(names, settings, has_header)
    if kind == "pairs":
        if not has_header and len(names) < 2:
            raise Unreadable("a user and an item column are needed, and there is only one column.")
        return {
            role: _id_column(role, names, [getattr(settings, role)], role) if has_header else at
            for at, role in enumerate(("user", "item"))
        }
    role = id_role(kind)
    chosen = _chosen_ids(kind, settings)
    at = 0
    if has_header and len(names) > 1:
        at = _id_column(role, names, chosen, f"{role}s_id")
        if kind.endswith("_ids") and plain(names[at]) == "id" and not any(chosen):
            _refuse_rival_of_id(role, names)
    return {role: at} | (_attributes(role, at, names, has_header) if kind == f"{role}s" else {})


def role_of_folder(key: str, value: str, settings: InputSettings) -> str | None:
    """The role that a folder named key=value plays for the ratings in it, if any."""
    for role in ("event", "time") if len(value) >= len("20260131") else ("event",):
        if getattr(settings, role) is None and any(plain(key) in group for group in _USUAL[role]):
            return role
    return None


def has_events(names: Sequence[str], settings: InputSettings) -> bool:
    """Whether a column says that something happened, even in a row without a rating."""
    roles = [role for role in ("event", "count") if getattr(settings, role) is None]
    return any(plain(name) in group for name in names for role in roles for group in _USUAL[role])


def _chosen_ids(kind: Kind, settings: InputSettings) -> list[str | None]:
    role = id_role(kind)
    return [getattr(settings, f"{role}s_id"), getattr(settings, role)]


def _rating_columns(
    names: Sequence[str], settings: InputSettings, has_header: bool
) -> dict[str, int]:
    chosen = {role: name for role in _USUAL if (name := getattr(settings, role)) is not None}
    if "corate_run" in names and not chosen:
        raise Unreadable("these are lists that corate exported. Keep exports apart from the input.")
    found: dict[str, int] = {}
    for role, name in chosen.items():
        if plain(name) not in ("", "none"):
            at = _chosen_column(role, name, names)
            if at in found.values():
                raise Unreadable(f"input.{role} and another setting name the same column.")
            found[role] = at
    if "rating" in found and found.keys() & {"event", "count"}:
        raise Unreadable("set input.rating for ratings, or input.event and input.count, not both.")

    for role in _USUAL:
        outranked = (role == "rating" and found.keys() & {"event", "count"}) or (
            role in ("event", "count") and "rating" in found
        )
        if role in chosen or outranked:
            continue
        if has_header:
            groups = _USUAL[role]
            if role == "item" and _ORDER_IDS & set(map(plain, names)):
                groups = [groups[0] | groups[1], *groups[2:]]  # item_id may number the lines
            usual = _usual_column(groups, names, role, found.values())
        else:
            free = (at for at in range(len(names)) if at not in found.values())
            usual = None if role in ("event", "count") else next(free, None)
        if usual is not None:
            found[role] = usual

    for role in ("user", "item"):
        if role not in found:
            raise Unreadable(f"{_missing(role, names, role)} {WIDE_ADVICE}")
    if not found.keys() & _VALUES and not chosen.keys() & _VALUES:
        _refuse_unknown_columns(names, found.values())
    return found


def _refuse_unknown_columns(names: Sequence[str], used: Collection[int]) -> None:
    known = set().union(*_USUAL["user"], *_USUAL["item"], *_USUAL["time"])
    for at, name in enumerate(names):
        if at not in used and plain(name) not in known and not _UNNAMED.fullmatch(name):
            raise Unreadable(
                f"is the column {shown(name.strip())} the rating? If so, set "
                f"input.rating={shown(name.strip())}; name it in input.count or input.event if "
                "it holds counts or kinds of event. If every row just means that the user had "
                "the item, set input.rating=none."
            )


def _chosen_column(role: str, name: str, names: Sequence[str]) -> int:
    for same in (str.strip, plain):
        matches = [at for at, other in enumerate(names) if same(other) == same(name)]
        if len(matches) == 1:
            return matches[0]
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return int(name) - 1
    raise Unreadable(
        f"input.{role} is {shown(name)}, which is not one column of {listed(names)}. "
        "Give a column's name, or its number from 1."
    )


def _usual_column(
    groups: Sequence[set[str]], names: Sequence[str], setting: str, taken: Collection[int] = ()
) -> int | None:
    for group in groups:
        matches = [at for at, name in enumerate(names) if plain(name) in group and at not in taken]
        if len(matches) > 1:
            raise Unreadable(
                f"the columns {listed(names[at] for at in matches)} could each be meant. "
                f"Set input.{setting} to the name or the number of one."
            )
        if matches:
            return matches[0]
    return None


def _id_column(role: str, names: Sequence[str], chosen: Sequence[str | None], setting: str) -> int:
    """Settings made for the ratings apply to another file only if it has such a column."""
    usual = _USUAL[role]
    if setting != role:
        if chosen[0]:
            return _chosen_column(setting, chosen[0], names)
        usual = [*usual[:2], {"id"}, *usual[2:]]
    at = _usual_column([{plain(name)} for name in chosen if name] + usual, names, setting)
    if at is None:
        raise Unreadable(_missing(role, names, setting))
    return at


def _refuse_rival_of_id(role: str, names: Sequence[str]) -> None:
    """In a rule's file, `id` may number the requests, and no match with the ratings would tell."""
    if (rival := _usual_column(_USUAL[role][2:3], names, f"{role}s_id")) is not None:
        raise Unreadable(
            f'the {role} could be in the column "id" or in {shown(names[rival])}. '
            f"Rename the one that is meant to {role}_id."
        )


def _missing(role: str, names: Sequence[str], setting: str) -> str:
    if len(names) == 1:
        return f"there is only one column, {shown(names[0])}. Check input.separator."
    return f"none of the columns {listed(names)} is known as the {role}. Set input.{setting}."


def _attributes(role: str, id_at: int, names: Sequence[str], has_header: bool) -> dict[str, int]:
    if not has_header:
        usual = ["item", "title", "genres"] if role == "item" else ["user"]
        names = [*usual, *(f"column{name}" for name in names[len(usual) :])][: len(names)]
    found: dict[str, int] = {}
    for at, given in enumerate(names):
        name = given.strip().lower()
        if at == id_at or _UNNAMED.fullmatch(given):
            continue
        name = f"{role}_name" if name == role else name
        if found.setdefault(name, at) != at:
            raise Unreadable(f"two columns are named {shown(name)}. Rename or remove one.")
    return found
