"""Finding the input files and their headers, before any of them is cut into splits."""

import io
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

from mrjob.parse import is_uri

from corate.errors import InputError
from corate.input import formats
from corate.input.files import InputFile, is_data, local_files
from corate.mapreduce.plan import Source, without_host
from corate.settings.input import InputSettings

_HEAD_BYTES = 1 << 21


def find_sources(
    paths: list[str], stdin: BinaryIO, hadoop: Any, settings: InputSettings, scratch: Path
) -> dict[str, Source]:
    """`hadoop` is mrjob's Hadoop file system, or None under a runner that has none."""
    found: dict[str, Source] = {}
    for path in paths or ["-"]:
        if path == "-":
            path = str(scratch / "standard input")
            with Path(path).open("wb") as file:
                shutil.copyfileobj(stdin, file)
        for url in _files(path, hadoop):
            found[url] = Source(url, url, InputFile(url, 0, 0).folders_below(path))
    with ThreadPoolExecutor(8) as pool:
        described = pool.map(lambda source: _described(source, hadoop, settings), found.values())

    sources = {}
    for index, source in enumerate(described):
        if is_uri(source.url):
            sources[without_host(source.url)] = source
        else:
            # Tasks know a local file by its name alone, so give each a plain one of its own.
            link = scratch / f"input-{index}"
            link.symlink_to(source.url)
            sources[link.name] = replace(source, url=str(link))
    return sources


def _files(path: str, hadoop: Any) -> list[str]:
    try:
        if path.startswith("file:") or not is_uri(path):
            local = path.removeprefix("file:").removeprefix("//")
            files = [file.url for file in local_files(local)]
        elif hadoop is None:
            raise InputError(f"{path} is not a local file. Read it with -r hadoop.")
        else:
            depth = without_host(path).rstrip("/").count("/") + ("*" not in path)
            below = {url: without_host(url).split("/")[depth:] for url in hadoop.ls(path)}
            files = [url for url, names in below.items() if all(map(is_data, names))]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from None
    if not files:
        raise InputError(f"{path}: no such file, or no data files there. Check the path.")
    return sorted(files)


def _described(source: Source, hadoop: Any, settings: InputSettings) -> Source:
    """With its schema, if every line after the first is a row of plain text."""
    # A file that its first bytes do not explain is read whole, and any fault shows then.
    with suppress(InputError):
        head = io.BytesIO(_head(source.url, hadoop))
        schema = formats.describe(source.name, head, "ratings", settings, source.folders)
        if schema.columns and schema.has_lines and schema.splittable and schema.skip_lines <= 1:
            return replace(source, schema=schema)
    return source


def _head(url: str, hadoop: Any) -> bytes:
    if not is_uri(url):
        with Path(url).open("rb") as file:
            return file.read(_HEAD_BYTES)
    command = [*hadoop.get_hadoop_bin(), "fs", "-cat", url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as cat:
        assert cat.stdout
        head = cat.stdout.read(_HEAD_BYTES)
        cat.terminate()
    return head
