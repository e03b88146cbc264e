"""Finding the input files and their headers, before any of them is cut into splits."""

import io
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from mrjob.parse import is_uri

from corate.errors import InputError
from corate.input import formats
from corate.input.files import InputFile, local_files
from corate.mapreduce.bundles import Bundle, Source, alone, bundled, cat
from corate.mapreduce.remote import remote_files
from corate.settings.input import InputSettings

_HEAD_BYTES = 1 << 21
_FEW_FILES = 32
_SPLIT_BYTES = 128 << 20  # Hadoop's usual split: a smaller file goes to one mapper anyway


def find_inputs(
    paths: list[str],
    stdin: BinaryIO,
    hadoop: tuple[str, ...],
    settings: InputSettings,
    scratch: Path,
) -> list[Bundle]:
    """`hadoop` is that command, or empty under a runner that has none."""
    found: dict[str, Source] = {}
    for path in paths or ["-"]:
        if path == "-":
            path = str(scratch / "standard input")
            with Path(path).open("wb") as file:
                shutil.copyfileobj(stdin, file)
        for each in _files(path, hadoop):
            found[each.url] = Source(each.url, each.size, each.folders_below(path))
    sources = list(found.values())
    if (
        len(sources) > _FEW_FILES
        and sum(each.size for each in sources) < len(sources) * _SPLIT_BYTES
    ):
        return list(bundled(sources, hadoop, scratch))
    with ThreadPoolExecutor(8) as pool:
        described = pool.map(lambda source: _described(source, hadoop, settings), sources)
    return [alone(source, scratch / f"input-{index}") for index, source in enumerate(described)]


def _files(path: str, hadoop: tuple[str, ...]) -> list[InputFile]:
    if path.startswith("file:") or not is_uri(path):
        return local_files(path.removeprefix("file:").removeprefix("//"))
    if not hadoop:
        raise InputError(f"{path} is not a local file. Read it with -r hadoop.")
    return remote_files(hadoop, path)


def _described(source: Source, hadoop: tuple[str, ...], settings: InputSettings) -> Source:
    """With its schema, if every line after the first is a row of plain text."""
    # A file that its first bytes do not explain is read whole, and any fault shows then.
    with suppress(InputError):
        with (
            cat(hadoop, [source.url]) if is_uri(source.url) else Path(source.url).open("rb") as file
        ):
            head = io.BytesIO(file.read(_HEAD_BYTES))
        schema = formats.describe(source.url, head, "ratings", settings, source.folders)
        if schema.columns and schema.has_lines and schema.splittable and schema.skip_lines <= 1:
            return replace(source, schema=schema)
    return source
