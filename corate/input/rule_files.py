"""Lines of a rule's file that are not an id but hold one: "126,recalled", "126 132" or "126.0".

A rule may rightly name ids that the ratings lack, so only such near misses are refused.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow.compute as pc

from corate.errors import InputError, shown
from corate.input.catalogue import SAMPLE_IDS
from corate.settings.catalogue import RuleSettings

_ROLES = {"allowed_items": "item", "blocked_items": "item", "excluded_users": "user"}
# What is left once the first id is taken: titles have spaces, also after commas.
_REST = r"([;\t]|,($|\S)).*$|\.0+$"
_NUMBERS = r"^(\d+)[, ]+\d[\d, ]*$"


class Suspect(NamedTuple):
    file: str
    role: str
    line: str
    meant: str


def suspects(rules: Mapping[str, Any], settings: RuleSettings) -> list[Suspect]:
    found = []
    for rule in sorted(_ROLES.keys() & rules.keys()):
        lines = rules[rule]
        meant = pc.replace_substring_regex(lines, _NUMBERS, r"\1")
        meant = pc.replace_substring_regex(meant, _REST, "")
        odd = pc.not_equal(lines, meant)
        sides = (side.filter(odd)[:SAMPLE_IDS].to_pylist() for side in (lines, meant))
        file = getattr(settings, rule)
        found += [Suspect(file, _ROLES[rule], *pair) for pair in zip(*sides, strict=True)]
    return found


def ids_to_seek(doubted: list[Suspect], role: str) -> list[str]:
    return [id_ for each in doubted if each.role == role for id_ in (each.line, each.meant)]


def refuse_garbled(doubted: list[Suspect], rated: Mapping[str, set[str]]) -> None:
    for file, role, line, meant in doubted:
        if meant and meant in rated[role] and line not in rated[role]:
            raise InputError(
                f"{file}: the ratings have no {role} {shown(line)}, but they have {shown(meant)}. "
                "Write one id on each line, as the ratings do. If this is intended, set "
                "input.min_id_match=0."
            )
