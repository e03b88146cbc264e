"""Bytes to blocks of whole lines."""

import codecs
import io
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

import numpy as np
import webencodings

from corate.errors import Unreadable
from corate.input import limits
from corate.input.packed import unpacked
from corate.input.schema import Compression

READ_BYTES = 1 << 18
_ENCODING_ADVICE = "Set input.encoding to the file's, such as latin-1, gb18030 or utf-16-le."


def byte_blocks(
    file: BinaryIO, compression: Compression | None = None, start: int = 0, stop: int | None = None
) -> Iterator[bytes]:
    """All of a file, or the lines that begin after `start` and no later than `stop`."""
    file.seek(start)
    if compression:
        yield from unpacked(file, compression, READ_BYTES)
        return
    if start:
        for _ in _rest_of_line(file):
            pass
    if stop is None:
        yield from iter(lambda: file.read(READ_BYTES), b"")
    elif file.tell() <= stop:
        yield from iter(lambda: file.read(min(READ_BYTES, stop - file.tell())), b"")
        yield from _rest_of_line(file)


def _rest_of_line(file: BinaryIO) -> Iterator[bytes]:
    while part := file.readline(READ_BYTES):
        yield part
        if part.endswith(b"\n"):
            return


def decoder_for(encoding: str) -> webencodings.IncrementalDecoder:
    """A strict decoder in which a byte-order mark overrules `encoding`."""
    fallback = webencodings.Encoding(encoding, codecs.lookup(encoding))
    return webencodings.IncrementalDecoder(fallback, errors="strict")


def decoded(blocks: Iterable[bytes], decoder: webencodings.IncrementalDecoder) -> Iterator[str]:
    """Text in which every line ends in a line feed alone."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    line = 1
    try:
        for block in blocks:
            text = newlines.decode(decoder.decode(block))
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise Unreadable(f"zero bytes are not text. {_ENCODING_ADVICE}", line)
            line += count_lines(text)
            yield text
        yield newlines.decode(decoder.decode(b"", final=True), final=True)
    except UnicodeDecodeError as error:
        line += error.object[: error.start].count(b"\n")
        misfit = error.object[error.start : error.end].hex(" ")
        reason = f"the bytes {misfit} are not {decoder.encoding.name}. {_ENCODING_ADVICE}"
        raise Unreadable(reason, line) from None
    except UnicodeError as error:
        raise Unreadable(f"{error}. {_ENCODING_ADVICE}", line) from None
    except EOFError as packing:
        reason = (
            f"the {packing} file is truncated or damaged after {line - 1:,} lines. Copy it again."
        )
        raise Unreadable(reason, line) from None


def count_lines(text: str) -> int:
    """Several times quicker than `str.count`, which also holds the GIL."""
    return int(
        np.count_nonzero(np.frombuffer(text.encode(errors="replace"), np.uint8) == ord("\n"))
    )


def ahead(blocks: Iterator[str]) -> Iterator[str]:
    """Make each block on another thread, while the one before is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = thread.submit(next, blocks, None)
            yield block


def whole_lines(texts: Iterable[str], size: int) -> Iterator[str]:
    """Regroup text into blocks of about `size` characters that end with a line feed."""
    held: list[str] = []
    length = open_length = 0
    for text in texts:
        end = text.rfind("\n") + 1
        if open_length + (text.find("\n") if end else len(text)) > limits.LINE_CHARACTERS:
            raise Unreadable(
                f"a line is longer than the limit of {limits.LINE_CHARACTERS:,} characters."
            )
        open_length = len(text) - end if end else open_length + len(text)
        length += len(text)
        if end and length >= size:
            yield "".join([*held, text[:end]])
            held, length = [text[end:]], open_length
        else:
            held.append(text)
    if length:
        yield "".join(held) + "\n" * bool(open_length)
