"""The dialect and the header of delimited text, from its first lines."""

from __future__ import annotations

import csv
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from corate.errors import Unreadable, listed, shown
from corate.input import limits
from corate.input.columns import header_words, id_role, with_columns
from corate.input.delimited import STAND_IN, reader
from corate.input.names import plain
from corate.input.roles import WIDE_ADVICE
from corate.input.schema import PAIRED, Kind, SourceSchema

if TYPE_CHECKING:
    from corate.settings.input import InputSettings

_HIVE = "\x01"
# Where several fit, the first wins: a comma may be a decimal mark, and a bar a list of genres.
_SEPARATORS = ["::", _HIVE, "\t", ";", ",", "|"]
_TITLE_LINES = 3
_SAMPLE_LINES = 50
_SAMPLE_LINE_CHARACTERS = 400
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+\s*")
_TIME = re.compile(r"\s*(\d{8,}(\.\d*)?|\d+[-/.]\d+[-/.]\d+.*)\s*")


def describe_delimited(
    schema: SourceSchema, head: str, kind: Kind, settings: InputSettings, folders: Mapping[str, str]
) -> SourceSchema:
    """Complete `schema` with the dialect, the header and the columns."""
    lines = [line + "\n" for line in head.split("\n")]
    separators = [settings.separator] * bool(settings.separator) + _SEPARATORS
    splitter = re.compile("|".join(re.escape(str(separator)) for separator in separators))
    filled = {
        at: cells
        for at, line in enumerate(lines[: limits.LINES_ABOVE_HEADER + _SAMPLE_LINES])
        if any(cells := [cell.strip().strip("\"'") for cell in splitter.split(line)])
    }
    if not filled:
        return schema
    header = _header_line(filled, kind, settings)
    sample = [lines[at] for at in filled] if header is None else [lines[header]]
    separator = settings.separator if kind == "ratings" or schema.compression == "excel" else None
    separator = separator or _sniff(sample, settings.separator)
    id_in_folder = any(plain(key) in header_words(kind, settings) for key in folders)
    if separator is None and kind in PAIRED and not id_in_folder:
        raise Unreadable(
            f"cannot tell what separates the cells of {shown(sample[0].strip())} and the rows "
            "below it. Set input.separator, and check that all rows have as many cells."
        )
    first = min(filled)
    if separator is None and kind.endswith("_ids") and header != first:
        header = None  # in one column, what stands above a header may as well be ids
    if header is not None:
        _refuse_rows_above(filled, header)
    start = first if header is None else header
    unquoted = settings.quote == "none" or (separator in ("::", _HIVE) and lines[start][0] != '"')
    schema = replace(
        schema,
        separator=separator or STAND_IN,
        quote=None if unquoted else settings.quote,
        backslashes=settings.escape == "backslash" and not unquoted,
        has_header=header is not None,
    )
    return _with_columns(schema, lines, start, kind, settings, folders)


def _header_line(filled: dict[int, list[str]], kind: Kind, settings: InputSettings) -> int | None:
    declared = settings.header if kind == "ratings" else None
    words = header_words(kind, settings)
    top = {at: cells for at, cells in filled.items() if at <= limits.LINES_ABOVE_HEADER}
    if kind == "ratings" and settings.format == "wide":
        wide = [at for at, cells in filled.items() if any(cells[1:])]
        cornered = [at for at in wide[: _TITLE_LINES + 1] if plain(filled[at][0]) in {"", *words}]
        return [*cornered, *wide, *filled][0]
    if declared is False:
        return None
    naming = {
        at: count
        for at, cells in top.items()
        if (count := sum(plain(cell) in words for cell in cells))
        and not _NUMBER.fullmatch(cells[0])
    }
    # A title such as "Product" names a column by chance, and gives way to a fuller row.
    paired = kind in PAIRED
    full = [at for at, count in naming.items() if count > paired and sum(map(bool, top[at])) > 1]
    if len(full) > 1 and plain(top[full[1]][0]) in words and _is_title(top[full[0]], top[full[1]]):
        del full[0]
    return [*full, *naming, min(filled) if declared else None][0]


def _is_title(cells: list[str], later: list[str]) -> bool:
    """As "Title:,Autumn" is, or a spreadsheet's "Product,Export 2026," above three names."""
    labelled = cells[0].endswith(":") and not later[0].endswith(":")
    return labelled or (len(cells) == len(later) and not cells[-1] and all(later))


def _refuse_rows_above(filled: dict[int, list[str]], header: int) -> None:
    """In a file without a header, a row may name a column by chance: a user called Visitor."""
    width = sum(map(bool, filled[header]))
    above = [at for at, cells in filled.items() if at < header and sum(map(bool, cells)) == width]
    if len(above) > _TITLE_LINES:
        raise Unreadable(
            f"is {listed(filled[header])} the header? The lines above it look like rows. "
            "Put a header on the first line.",
            header + 1,
        )


def _sniff(lines: list[str], chosen: str | None) -> str | None:
    sample = "".join(line[:-1][:_SAMPLE_LINE_CHARACTERS] + "\n" for line in lines[:_SAMPLE_LINES])
    long = chosen if chosen and chosen in sample else "::"
    sniffer = csv.Sniffer()
    sniffer.preferred = [STAND_IN, *_SEPARATORS[1:]]
    try:
        dialect = sniffer.sniff(sample.replace(long, STAND_IN), "".join(sniffer.preferred))
    except csv.Error:
        return None
    return dialect.delimiter.replace(STAND_IN, long)


def _with_columns(
    schema: SourceSchema,
    lines: list[str],
    start: int,
    kind: Kind,
    settings: InputSettings,
    folders: Mapping[str, str],
) -> SourceSchema:
    unread = iter(lines[start:])
    records = reader(schema, unread, strict=False)
    try:
        rows = [next(records)]
    except csv.Error:
        reason = f"a cell is longer than the limit of {limits.CELL_CHARACTERS:,} characters."
        raise Unreadable(reason, start + 1) from None
    first_row_lines = 1 + "".join(rows[0]).count("\n")
    with suppress(csv.Error):  # reading the rows reports it, with its line
        rows += filter(any, islice(records, _SAMPLE_LINES))
    has_values = [
        any(at < len(row) and row[at].strip() for row in rows) for at in range(len(rows[0]))
    ]
    if schema.has_header:
        if first_row_lines > 1 and not next(unread, None) and len(rows) == 1:
            raise Unreadable("a quote in the header is not closed.", start + 1)
        # A column with values and no name is known by its number, unless it numbers the rows.
        names = [
            name if name.strip() or not has_values[at] or not at else str(at + 1)
            for at, name in enumerate(rows[0])
        ]
        if kind == "ratings" and settings.format == "wide" and names != rows[0]:
            raise Unreadable("a column of ratings has no item in the header.", start + 1)
    else:
        names = [str(at + 1) for at in range(len(rows[0]))]
        if kind.endswith("_ids") and any(has_values[1:]):
            raise Unreadable(
                f"{listed(rows[0])} is more than one id. Write one id on each line, in quotes if "
                f"it holds {shown(schema.separator)}; or add a header that names the id column.",
                start + 1,
            )
    schema = with_columns(schema, names, kind, settings, folders)
    if not schema.has_header:
        _refuse_doubtful_rows(rows, schema.columns, kind, settings)
    skip_lines = start + first_row_lines * schema.has_header
    return replace(schema, skip_lines=skip_lines)


def _refuse_doubtful_rows(
    rows: list[list[str]], columns: dict[str, int], kind: Kind, settings: InputSettings
) -> None:
    """Without a header only positions say what a column is, so its cells must look the part."""
    if kind.endswith("_ids"):
        return
    cells = {name: [row[at] for row in rows if at < len(row)] for name, at in columns.items()}
    ratings = [cell for cell in cells.get("rating", []) if cell.strip()]
    if ratings and settings.rating is None and all(map(_TIME.fullmatch, ratings)):
        number = columns["rating"] + 1
        raise Unreadable(
            f"is column {number} the rating? It holds times, such as {shown(ratings[0])}. "
            f"Set input.rating=none and input.time={number}, or else input.rating={number}."
        )
    if kind == "ratings" and settings.header is False:
        return
    wordy = any(
        not re.search(r"\d", column[0]) and len(column) > 2
        for name, column in cells.items()
        if name in ("user", "item") and all(re.search(r"\d", cell) for cell in column[1:])
    )
    if kind == "ratings":
        wordy |= bool(ratings) and ratings[0] in rows[0] and not re.search(r"\d", "".join(rows[0]))
        if wordy or not rows[0][0].strip():
            raise Unreadable(
                f"is {listed(rows[0])} a header? It names no known user or item column. If it "
                "is, set input.user and input.item; if not, set input.header=false. " + WIDE_ADVICE
            )
    elif wordy:
        role = id_role(kind)
        setting = "input.user and input.item" if kind in PAIRED else f"input.{role}s_id"
        raise Unreadable(
            f"is {listed(rows[0])} a header? It names no known id column. If it is, set "
            f"{setting}; if not, add a header."
        )
