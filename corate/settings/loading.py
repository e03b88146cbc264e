"""Layering of settings, and messages for those that are wrong."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from corate.errors import InputError
from corate.settings.schema import Settings

Config = str | Path | Sequence[str | Path] | None  # of several files, later ones win

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries conf/ inside the package; a checkout keeps it beside the package.
_PRESETS = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"


def preset_path(name: str) -> Path:
    return _PRESETS / f"{name}.toml"


def load_settings(
    config: Config = None, assignments: Iterable[str] = (), base: Settings | None = None
) -> Settings:
    """Lay TOML files or presets, then KEY=VALUE assignments, over `base` or the defaults."""
    changes: dict[str, Any] = {}
    for file in filter(None, [config] if isinstance(config, str | Path) else config or ()):
        changes |= flatten(_read_toml(file))
    changes.update(_parse_assignment(assignment) for assignment in assignments)
    return override(base or Settings(), changes)


def override(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """Return `settings` with changes given by dotted key, or as nested tables."""
    tree = settings.model_dump(exclude_unset=True)
    for key, value in flatten(changes).items():
        *tables, name = _checked(key).split(".", 2)
        table, current = tree, settings
        for depth, part in enumerate(tables):
            current = getattr(current, part)
            # One entry of a setting that is itself a table joins those that it has by default.
            table[part] = table.get(part) or (dict(current or {}) if depth else {})
            table = table[part]
        table[name] = value
    try:
        return Settings.model_validate(tree)
    except ValidationError as error:
        raise InputError("\n".join(map(_describe, error.errors()))) from None


def flatten(tree: Mapping[str, Any]) -> dict[str, Any]:
    """Turn nested tables into dotted keys, down to the settings and no further."""
    flat = {}
    for name, value in tree.items():
        if isinstance(value, Mapping) and "." not in name:
            flat.update({f"{name}.{key}": inner for key, inner in value.items()})
        else:
            flat[name] = value
    return flat


def _checked(key: str) -> str:
    known = flatten(Settings().model_dump())
    setting = ".".join(key.split(".")[:2])
    if key in known or (setting in known and isinstance(known[setting], dict | None)):
        return key
    same_name = [name for name in known if name.endswith("." + key.rsplit(".")[-1].lower())]
    nearest = difflib.get_close_matches(key.lower(), same_name or known, n=1, cutoff=0)[0]
    raise InputError(f'unknown setting "{key}". Did you mean "{nearest}"?')


def _describe(problem: Mapping[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    advice = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if isinstance(problem["input"], dict):
        return f"settings {key}: {advice}."
    return f"setting {key} = {problem['input']!r}: {advice}."


def _read_toml(config: str | Path) -> dict[str, Any]:
    path = Path(config)
    if not path.is_file() and path.parent in (Path(), Path("conf")):
        path = preset_path(path.name.removesuffix(".toml"))
    if not path.is_file():
        presets = ", ".join(sorted(preset.stem for preset in _PRESETS.glob("*.toml")))
        raise InputError(f"{config}: no such settings file. Give a path, or a preset: {presets}.")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{config}: cannot be read as TOML in UTF-8: {error}.") from None


def _parse_assignment(assignment: str) -> tuple[str, Any]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise InputError(f'--set "{assignment}": write KEY=VALUE, as in neighbours.k=50.')
    try:
        return key.strip(), tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), text  # text needs no quotes on a command line
