"""Settings as the page shows them. What someone typed freely may name a user, so is withheld."""

import json
from collections.abc import Collection, Mapping
from typing import Any

WITHHELD = "(set)"

# Keys, or whole sections, whose words come from a fixed choice.
_FIXED_WORDS = {
    "method",
    "neighbours",
    "prediction",
    "recommend",
    "evaluate",
    "tune",
    "ranker",
    "engine",
    "content.text",
    "events.damping",
    "input.format",
    "input.until",
}


def listed(settings: Mapping[str, Any], include_users: bool) -> dict[str, str]:
    return {
        key: _shown(key, value, include_users)
        for key, value in _by_key(settings).items()
        if value not in (None, {})
    }


def changes(
    old: Mapping[str, Any], new: Mapping[str, Any], include_users: bool, skip: Collection[str] = ()
) -> list[tuple[str, str, str]]:
    """The key and both values of each setting that differs, but for skipped keys and sections."""
    before, now = _by_key(old), _by_key(new)
    return [
        (key, _shown(key, before[key], include_users), _shown(key, value, include_users))
        for key, value in now.items()
        if before.get(key, value) != value and {key, key.partition(".")[0]}.isdisjoint(skip)
    ]


def _by_key(settings: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, section in settings.items():
        if isinstance(section, dict):
            found |= {f"{name}.{key}": value for key, value in section.items()}
        else:
            found[name] = section
    return found


def _shown(key: str, value: Any, include_users: bool) -> str:
    if value in (None, {}):
        return "(not set)"
    parts = value if isinstance(value, list) else [value]
    numbers = all(isinstance(part, int | float) for part in parts)
    if not (include_users or numbers or _FIXED_WORDS & {key, key.partition(".")[0]}):
        return WITHHELD
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False).removesuffix(".0")
