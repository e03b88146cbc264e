"""The data files that a file, folder or glob stands for, alike on every file system."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from corate.errors import InputError
from corate.storage.calls import in_parallel
from corate.storage.folder import NO_SIZE, Entry, Folder, LocalFolder
from corate.storage.passwords import without_passwords

LakeFormat = Literal["Delta", "Iceberg", "Hudi"]
Pattern = tuple[str, ...]  # what is left to match below a folder; nothing, once all matches

ICEBERG_METADATA = re.compile(r"\.metadata\.json(\.gz)?$")
_WILDCARD = re.compile(r"[*?\[]")
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_LEFTOVER = re.compile(
    r"(\.(_copying_|tmp|part|partial|filepart|crdownload|bak)|~|_\$folder\$)$", re.IGNORECASE
)
# What shows a folder to be some command's --out, and all that corate writes there.
_OUT_MARKS = ({"LATEST", "runs"}, {"outcome.json", "metrics.prom"}, {"unfinished", ".lock"})
_EVALUATION = "evaluation.json"
_OUT_NAMES = {_EVALUATION, "best.toml", "rolled_back.json", "pruned.json", "rules.json"}.union(
    {"withheld", "report.html"}, *_OUT_MARKS
)


class LakeTable(NamedTuple):
    format: LakeFormat
    path: str


class _Visit(NamedTuple):
    path: str
    pattern: Pattern
    named: bool  # by the user, with no wildcard


def is_data(name: str) -> bool:
    """Markers, checksums, lock files, backups and uploads under way are not."""
    hidden = name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)
    return not hidden and not _LEFTOVER.search(name)


def find(top: Folder, path: str) -> dict[str, Entry] | LakeTable:
    """Files by their path from `top`, or the table that `path` names."""
    if (entry := top.entry(path)) is not None:
        if ICEBERG_METADATA.search(path):
            return LakeTable("Iceberg", path)
        _refuse_parts_of_tables(top, [path])
        if entry.is_folder and (format := _lake_format(top, path)):
            return LakeTable(format, path)
        found = _walk(top, [_Visit(path, (), True)]) if entry.is_folder else {path: entry}
    else:
        found = {}
        for choice in _spelt_out(path):
            found |= _matches(top, choice)
    if isinstance(top, LocalFolder):  # where a link may lead into a table
        real = {file: os.path.realpath(top.location(file)).lstrip("/") for file in found}
        _refuse_parts_of_tables(top, [real[file] for file in found if real[file] != file])
    for file, entry in found.items():
        if entry.size == NO_SIZE:
            raise InputError(
                f"{top.location(file)}: a pipe or device cannot be read in parts. Save it first."
            )
    return found


def _spelt_out(glob: str) -> Iterator[str]:
    if choice := _CHOICE.search(glob):
        for option in choice[1].split(","):
            yield from _spelt_out(glob[: choice.start()] + option + glob[choice.end() :])
    else:
        yield glob


def _matches(top: Folder, glob: str) -> dict[str, Entry]:
    parts = PurePosixPath(glob).parts
    fixed = next((at for at, part in enumerate(parts) if _WILDCARD.search(part)), len(parts) - 1)
    base = "/".join(parts[:fixed])
    _refuse_parts_of_tables(top, [base])
    entry = top.entry(base)
    return _walk(top, [_Visit(base, parts[fixed:], True)]) if entry and entry.is_folder else {}


def _walk(top: Folder, visits: list[_Visit]) -> dict[str, Entry]:
    """Each level's folders are listed at once."""
    found = {}
    while visits:
        deeper = set()
        listings = in_parallel(lambda visit: _listed(top, visit), visits)
        for visit, entries in zip(visits, listings, strict=True):
            for entry in entries:
                path = f"{visit.path}/{entry.name}".lstrip("/")
                for rest in _after(visit.pattern, entry.name):
                    if entry.is_folder:
                        deeper.add(_Visit(path, rest, False))
                    elif not rest:
                        found[path] = entry
        visits = sorted(deeper)
    return found


def _after(pattern: Pattern, name: str) -> Iterator[Pattern]:
    """Each way in which `name` can be the next step of `pattern`."""
    if pattern[:1] == ("**",):
        yield from _after(pattern[1:], name)
        if pattern[1:] and is_data(name):
            yield pattern
    elif pattern[:1] == (name,) or (
        is_data(name) and (not pattern or fnmatchcase(name, pattern[0].replace("[^", "[!")))
    ):
        yield pattern[1:]


def _listed(top: Folder, visit: _Visit) -> list[Entry]:
    entries = top.entries(visit.path)
    names = {entry.name for entry in entries}
    if format := _lake_format(top, visit.path, names):
        raise _part_of_table(top, LakeTable(format, visit.path))
    if _EVALUATION in names or any(marks <= names for marks in _OUT_MARKS):
        return [entry for entry in entries if visit.named and entry.name not in _OUT_NAMES]
    return entries


def _lake_format(top: Folder, path: str, names: Collection[str] | None = None) -> LakeFormat | None:
    def holds(name: str) -> bool:
        if names is not None:
            return name in names
        entry = top.entry(f"{path}/{name}".lstrip("/"))
        return entry is not None and entry.is_folder

    if holds(".hoodie"):
        return "Hudi"
    if holds("_delta_log"):
        return "Delta"
    metadata = top.names(f"{path}/metadata".lstrip("/")) if holds("metadata") else []
    return "Iceberg" if any(map(ICEBERG_METADATA.search, metadata)) else None


def _refuse_parts_of_tables(top: Folder, paths: Iterable[str]) -> None:
    def check(folder: PurePosixPath) -> None:
        above = "/".join(folder.parts)
        with suppress(OSError):  # the right to read a folder may not reach to those above it
            if format := _lake_format(top, above):
                raise _part_of_table(top, LakeTable(format, above))

    in_parallel(check, sorted({up for path in paths for up in PurePosixPath(path).parents}))


def _part_of_table(top: Folder, table: LakeTable) -> InputError:
    location = without_passwords(top.location(table.path))
    advice = "Read it as table:NAME on Spark" if table.format == "Hudi" else "Give that path alone"
    return InputError(
        f"The input reaches into the {table.format} table {location}, whose files also hold "
        f"deleted and replaced rows. {advice}."
    )
