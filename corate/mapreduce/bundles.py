"""Small files laid end to end, so that thousands of them take a few tasks and a few uploads."""

import io
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, BinaryIO

from mrjob.parse import is_uri

from corate.errors import InputError
from corate.input.schema import SourceSchema

_BUNDLE_BYTES = 64 << 20
_BUNDLE_FILES = 500  # whose URLs have to fit one command line


@dataclass(frozen=True)
class Source:
    """An input file."""

    url: str
    size: int
    folders: dict[str, str]  # those above it named key=value
    schema: SourceSchema | None = None  # known beforehand only if the file may be cut between lines


@dataclass(frozen=True)
class Bundle:
    """What mrjob is given as one input: a file, or a stand-in for several.

    The stand-in holds local files. Remote ones are fetched by the task, with `hadoop`.
    """

    url: str
    sources: list[Source]
    hadoop: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """By which a task finds it: a remote path, or a local file's name."""
        return without_host(self.url) if is_uri(self.url) else Path(self.url).name

    def opened(self, path: Path) -> Iterator[tuple[Source, BinaryIO]]:
        """`path` is the task's copy of `url`."""
        if len(self.sources) == 1:
            with path.open("rb") as file:
                yield self.sources[0], file
            return
        with self._joined(path) as stream:
            for source in self.sources:
                yield source, io.BytesIO(content := stream.read(source.size))
                if len(content) < source.size:
                    raise InputError(f"{source.url} could not be read whole. Has it changed?")
            if stream.read(1):
                raise InputError(f"{self.sources[0].url}, or a file beside it, has grown.")

    @contextmanager
    def _joined(self, path: Path) -> Iterator[IO[bytes]]:
        if not self.hadoop:
            with path.open("rb") as file:
                yield file
            return
        with cat(self.hadoop, [source.url for source in self.sources]) as stream:
            yield stream


def without_host(url: str) -> str:
    return re.sub(r"^\w+:(//[^/]*)?", "", url)


@contextmanager
def cat(hadoop: tuple[str, ...], urls: list[str]) -> Iterator[IO[bytes]]:
    command = [*hadoop, "fs", "-cat", *urls]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout
        try:
            yield process.stdout
        finally:
            process.terminate()


def alone(source: Source, link: Path) -> Bundle:
    if is_uri(source.url):
        return Bundle(source.url, [source])
    link.symlink_to(source.url)  # tasks know a local file by its name alone, so it needs its own
    return Bundle(str(link), [source])


def bundled(sources: list[Source], hadoop: tuple[str, ...], scratch: Path) -> Iterator[Bundle]:
    for index, group in enumerate(_groups(sources)):
        path = scratch / f"input-{index}"
        if len(group) == 1:
            yield alone(group[0], path)
        elif is_uri(group[0].url):
            path.write_text("remote\n")
            yield Bundle(str(path), group, hadoop)
        else:
            with path.open("wb") as joined:
                for source in group:
                    with Path(source.url).open("rb") as file:
                        shutil.copyfileobj(file, joined)
            yield Bundle(str(path), group)


def _groups(sources: list[Source]) -> Iterator[list[Source]]:
    group: list[Source] = []
    for source in sorted(sources, key=lambda source: is_uri(source.url)):
        if group and (
            len(group) == _BUNDLE_FILES
            or source.size + sum(each.size for each in group) > _BUNDLE_BYTES
            or is_uri(source.url) != is_uri(group[0].url)
        ):
            yield group
            group = []
        group.append(source)
    yield group
