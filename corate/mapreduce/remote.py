"""Listing files through the `hadoop` command, which has the cluster's credentials."""

import re
import subprocess
from collections import defaultdict
from pathlib import PurePosixPath
from typing import cast

from corate.errors import InputError
from corate.input.files import InputFile
from corate.input.listing import LakeTable, find
from corate.mapreduce.bundles import without_host
from corate.storage.folder import Entry, Folder

_LINE = re.compile(r"^([d-])\S+ .*? (\d+) \d{4}-\d\d-\d\d \d\d:\d\d (.+)$", re.MULTILINE)
_TABLE_MARKS = ("_delta_log", ".hoodie", "metadata/*.metadata.json")
_MISSING = "No such file or directory"


def remote_files(hadoop: tuple[str, ...], url: str) -> list[InputFile]:
    """The same files as the engines would read."""
    path = without_host(url)
    listing = _Listing(hadoop, url.removesuffix(path), path)
    found = find(cast(Folder, listing), path.strip("/"))
    if isinstance(found, LakeTable):
        raise InputError(
            f"{url} is a {found.format} table, whose files also hold deleted and replaced rows. "
            "Read it with corate recommend."
        )
    if not found:
        raise InputError(f"{url}: no such file, or no data files there. Check the path.")
    return [InputFile(listing.location(at), found[at].size, 0) for at in sorted(found)]


class _Listing:
    """As much of a `Folder` as finding files needs, from one command, as each starts a JVM."""

    def __init__(self, hadoop: tuple[str, ...], root: str, glob: str) -> None:
        self._root = root
        self._folders: dict[str, dict[str, Entry]] = defaultdict(dict)
        fixed = PurePosixPath(re.sub(r"[^/]*[*?\[{].*", "", glob))
        marks = [above / mark for above in fixed.parents for mark in _TABLE_MARKS]
        command = [*hadoop, "fs", "-ls", "-R", *(f"{root}{path}" for path in (fixed, *marks))]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        faults = [line for line in done.stderr.splitlines() if line.startswith("ls: ")]
        if faults := [line for line in faults if _MISSING not in line]:
            raise InputError(f"{root}{glob}: {faults[0].removeprefix('ls: ')}")
        for kind, size, url in _LINE.findall(done.stdout):
            self._add(PurePosixPath(without_host(url).lstrip("/")), kind == "d", int(size))

    def _add(self, path: PurePosixPath, is_folder: bool, size: int) -> None:
        for step in (path, *path.parents[:-1]):
            entry = Entry(step.name, is_folder or step != path, size, 0)
            self._folders["/".join(step.parent.parts)][step.name] = entry

    def entry(self, path: str) -> Entry | None:
        folder, _, name = path.rpartition("/")
        return self._folders[folder].get(name) if path else Entry("", True, 0, 0)

    def entries(self, path: str) -> list[Entry]:
        return list(self._folders[path].values())

    def names(self, path: str) -> list[str]:
        return list(self._folders[path])

    def location(self, path: str) -> str:
        return f"{self._root}/{path}"
