"""Any block size and any cuts give the rows that were written, on the lines where they are."""

import csv
import io
from itertools import pairwise
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from corate.input import delimited, formats, text
from corate.input.formats import Split, read_split
from corate.input.problems import OpenQuote
from corate.input.schema import SourceSchema


def layout_with(separator):
    columns = {"user": 0, "item": 1, "time": 2}
    return SourceSchema(
        "file", "csv", tuple(columns), columns, separator=separator, has_header=False
    )


def parse(schema, data, cuts=()):
    """Filled rows with their lines, and malformed rows, as the Spark job joins them."""
    starts = sorted({0, *(cut % (len(data) + 1) for cut in cuts)})
    found, malformed, before = [], [], 0
    try:
        for start, stop in pairwise([*starts, None]):
            last = 0
            for rows in read_split(schema, io.BytesIO(data), Split(0, start, stop)):
                for line, row in zip(rows.lines, rows.table.to_pylist(), strict=True):
                    cells = [cell.strip(" ") for cell in row.values()]
                    found += [(before + line, cells)] * any(cell.strip() for cell in cells)
                malformed += [(before + bad.line, bad.text) for bad in rows.malformed]
                last = rows.last_line
            before += last
    except OpenQuote:
        assert cuts
        return parse(schema, data)
    return found, malformed


def in_small_blocks(size, *arguments):
    with patch.object(formats, "BLOCK_CHARACTERS", size), patch.object(text, "READ_BYTES", size):
        return parse(*arguments)


cells = st.text('a7é你,;"\n', max_size=4).map(lambda cell: f"{cell}x")
cuts = st.lists(st.integers(0, 200), max_size=4)


@settings(max_examples=300)
@given(
    st.lists(st.lists(cells, min_size=3, max_size=3), max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(1, 60),
    cuts,
)
def test_written_rows_come_back(rows, separator, line_end, size, cuts):
    file, expected = io.StringIO(), []
    for row in rows:
        expected.append((file.getvalue().count("\n") + 1, row))
        csv.writer(file, delimiter=separator, lineterminator=line_end).writerow(row)
    data = file.getvalue().encode()
    assert in_small_blocks(size, layout_with(separator), data, cuts) == (expected, [])


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(["a,b,c\n", "a", ",", '"', '"a"', "\n", " ", "\r"]), max_size=20),
    st.integers(1, 60),
    cuts,
)
def test_any_text_reads_as_it_does_without_arrow(parts, size, cuts):
    data, schema = "".join(parts).encode(), layout_with(",")
    with patch.object(delimited, "_regular_table", return_value=None):
        expected = parse(schema, data)
    assert in_small_blocks(size, schema, data, cuts) == expected
