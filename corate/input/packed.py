"""The bytes of text that is compressed, or that a workbook holds."""

import csv
import io
import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, BinaryIO

import pyarrow as pa

from corate.errors import Unreadable, missing_extra
from corate.input import limits
from corate.input.schema import Compression

_STARTS: dict[Compression, bytes] = {
    "gzip": rb"\x1f\x8b",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
    "bz2": rb"BZh[1-9](1AY&SY|\x17rE8P)",
}
_WORKBOOK = re.compile(r"\.(xls[xmb]?|ods)$", re.IGNORECASE)
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits


def compression_of(name: str, start: bytes) -> Compression | None:
    if _WORKBOOK.search(name):
        return "excel"
    found = next((kind for kind, magic in _STARTS.items() if re.match(magic, start)), None)
    if not found and name.endswith((".gz", ".zst", ".bz2")) and len(start) < len("BZh91AY&SY"):
        raise Unreadable("the compressed file is truncated. Copy it again.")
    return found


def unpacked(file: BinaryIO, compression: Compression, size: int) -> Iterator[bytes]:
    """Blocks of up to `size` bytes. Raises EOFError where the data are damaged."""
    if compression == "excel":
        yield _workbook_as_text(file)
        return
    failures: list[Exception] = []  # of the file system, rather than of the data

    def read(size: int) -> bytes:
        try:
            return file.read(size)
        except OSError as error:
            failures.append(error)
            raise

    # Arrow would close the file itself, which is the caller's.
    borrowed = SimpleNamespace(read=read, closed=False, close=lambda: None)
    stream = pa.CompressedInputStream(pa.PythonFile(borrowed, "r"), compression)
    try:
        yield from iter(lambda: stream.read(size), b"")
    except OSError:
        raise (failures or [EOFError(compression)])[0] from None


def _workbook_as_text(file: BinaryIO) -> bytes:
    """The first sheet with cells, and those that begin as it does, as CSV in UTF-8."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook
    except ImportError:
        raise missing_extra("Reading a workbook", "excel") from None
    content = file.read(limits.WORKBOOK_BYTES + 1)
    if len(content) > limits.WORKBOOK_BYTES:
        most = limits.WORKBOOK_BYTES // limits.MIB
        raise Unreadable(f"a workbook is limited to {most} MiB. Save it as CSV or Parquet.")
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [
            rows
            for name in book.sheet_names
            if (rows := book.get_sheet_by_name(name, load_merged_cells=False).to_python())
        ]
    except CalamineError as error:
        raise Unreadable(f"not a whole workbook ({error}). Save it as CSV.") from None
    text = io.StringIO()
    for rows in sheets:
        if rows[0] == sheets[0][0]:
            csv.writer(text, delimiter="\t").writerows(map(_cell, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer():
        return int(value) if abs(value) < _EXACT_BELOW else f"{value:.14E}"
    return value
