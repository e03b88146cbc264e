"""Rows of CSV and its relatives. Arrow reads a regular block, and `csv` any other."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from corate.errors import Unreadable
from corate.input import limits
from corate.input.problems import BadRow, OpenQuote
from corate.input.schema import RawRows, SourceSchema

# Both parsers take a separator of one byte, so this one stands in for a longer one.
STAND_IN = "\x1f"
_REPEATING = ("user", "item", "rating", "event", "count", "basket", "title", "segment")
_BATCH_CELLS = 1_000_000
_QUOTE_ADVICE = "Double a quote inside quotes; if the file does not quote, set input.quote=none."
_ESCAPE_ADVICE = " If backslashes escape quotes, as Spark writes them, set input.escape=backslash."


def delimiter(schema: SourceSchema) -> str:
    return schema.separator if len(schema.separator.encode()) == 1 else STAND_IN


def reader(schema: SourceSchema, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
    csv.field_size_limit(limits.CELL_CHARACTERS)
    single = delimiter(schema)
    records = csv.reader(
        (line.replace(schema.separator, single) for line in lines),
        delimiter=single,
        quotechar=schema.quote,
        quoting=csv.QUOTE_MINIMAL if schema.quote else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=strict,
    )
    if single == schema.separator:
        return records
    return ([cell.replace(single, schema.separator) for cell in cells] for cells in records)


def read_delimited(
    schema: SourceSchema, blocks: Iterable[str], skip_lines: int = 0, ends_file: bool = True
) -> Iterator[RawRows]:
    """Parse blocks of whole lines. A quoted cell may run on from one block into the next."""
    before, unfinished = 0, ""
    for block in blocks:
        while before < skip_lines and block:
            before, block = before + 1, block.partition("\n")[2]
        if schema.backslashes:
            block = block.replace("\\\\", "\0").replace(f"\\{schema.quote}", 2 * str(schema.quote))
            block = block.replace("\0", "\\")
        block, unfinished = unfinished + block, ""
        table = _regular_table(schema, block)
        if table is not None:
            last = before + len(table)
            yield RawRows(table, range(before + 1, last + 1), last, line_finder(block, before))
            before = last
            continue
        first = before
        for rows in _irregular_rows(schema, block, before, more_follows=True):
            before = rows.last_line
            yield rows
        unfinished = block.split("\n", before - first)[-1]
    if unfinished and not ends_file:
        raise OpenQuote
    yield from _irregular_rows(schema, unfinished, before, more_follows=False)


def line_finder(block: str, before: int) -> Callable[[int], str]:
    lines = cache(lambda: block.split("\n"))
    return lambda line: lines()[line - before - 1]


def _regular_table(schema: SourceSchema, block: str) -> pa.Table | None:
    """The block's cells, if each line is one row of the right width."""
    single = delimiter(schema)
    quoted = schema.quote and schema.quote in block
    if (single == " " and ("  " in block or "\n " in "\n" + block)) or (
        quoted and single != schema.separator
    ):
        return None
    data = block.replace(schema.separator, single).encode()
    if quoted and not _neatly_quoted(data, single, str(schema.quote)):
        return None
    repeating = pa.dictionary(pa.int32(), pa.string())
    places = [str(at) for at in schema.columns.values()]
    types = dict.fromkeys(places, pa.string())
    types |= {str(at): repeating for name, at in schema.columns.items() if name in _REPEATING}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(
                column_names=list(map(str, range(len(schema.names)))),
                block_size=len(data) + 1,
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=single, quote_char=schema.quote or False, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types, include_columns=list(types), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return None
    if _may_have_long_cell(block):
        return None
    return table.select(places).rename_columns(list(schema.columns))


def _neatly_quoted(data: bytes, separator: str, quote: str) -> bool:
    """Arrow forgives a stray quote, and then joins rows up to the next one."""
    between = rf"\x{ord(separator):02x}\n"
    cell = rf"(?:{quote}(?:[^{quote}\n]|{quote}{quote})*{quote}|[^{quote}{between}]*)"
    return pc.match_substring_regex(pa.scalar(data), rf"\A(?:{cell}[{between}])*\z").as_py()


def _may_have_long_cell(block: str) -> bool:
    step = limits.CELL_CHARACTERS // 2
    return any(block.find("\n", at, at + step) < 0 for at in range(0, len(block), step))


def _irregular_rows(
    schema: SourceSchema, block: str, before: int, more_follows: bool
) -> Iterator[RawRows]:
    lines = re.findall(r"[^\n]*\n", block)
    source = line_finder(block, before)
    width = len(schema.names)
    least = max((at + 1 for at, name in enumerate(schema.names) if name.strip()), default=1)
    done = 0

    def unread(start: int) -> Iterator[str]:
        nonlocal done
        for at in range(start, len(lines)):
            done = at + 1
            yield lines[at]

    records, finished = reader(schema, unread(0)), False
    while not finished:
        kept: list[list[str]] = []
        numbers: list[int] = []
        malformed: list[BadRow] = []
        while (len(kept) + len(malformed)) * width < _BATCH_CELLS:
            start = done
            try:
                cells = next(records)
            except StopIteration:
                finished = True
                break
            except csv.Error as error:
                if more_follows and "end of data" in str(error):
                    done, finished = start, True
                    break
                reason = _quote_fault(error, lines[start], before + start + 1)
                # Only this line is bad: those that its quote would swallow are read again.
                done = start + 1
                records = reader(schema, unread(done))
            else:
                if len(cells) >= least and not "".join(cells[width:]).strip():
                    kept.append(cells)
                    numbers.append(before + start + 1)
                    continue
                if not "".join(cells).strip():
                    continue
                reason = (
                    f"{least} cells are expected, and the row has {len(cells)}. "
                    "A cell that holds the separator needs quotes."
                )
            if f"\\{schema.quote}" in lines[start] and not schema.backslashes:
                reason += _ESCAPE_ADVICE
            malformed.append(BadRow(before + start + 1, "".join(lines[start:done])[:-1], reason))
        columns = {
            name: pa.array([cells[at] if at < len(cells) else "" for cells in kept], pa.string())
            for name, at in schema.columns.items()
        }
        yield RawRows(pa.table(columns), numbers, before + done, source, malformed)


def _quote_fault(error: csv.Error, text: str, line: int) -> str:
    if "field limit" in str(error) and len(text) > limits.CELL_CHARACTERS:
        raise Unreadable(
            f"a cell is longer than the limit of {limits.CELL_CHARACTERS:,} characters.", line
        )
    return f"a quote is not closed at the end of its cell. {_QUOTE_ADVICE}"
