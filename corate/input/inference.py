"""The type of a column of text, from its cells and from what a condition does with it."""

import re
from collections.abc import Collection
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.cells import distinct, stated
from corate.input.times import DateFormat, as_seconds

# As text: with LIKE or 'POST'. Compared: with a number, a date or a column. Otherwise as a value.
Use = Literal["text", "compared", "value"]

# 007 is a code, and so is a number too long to be held exactly.
_NUMBER = r"[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)(e[-+]?\d+)?"
_TRUE, _FALSE = "true|yes|t|y|1", "false|no|f|n|0"
_DATE = (
    r"(\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[.-]\d\d?[.-]\d{4}|\d\d?/\d\d?/\d\d(\d\d)?"
    r"|\d\d?[ -][^\d -]{3,9}[ -]\d{4}|[^\d ]{3,9} \d\d?, \d{4})(,?[ t]\d\d?:.*)?"
)


def is_literal_text(constant: object) -> bool:
    """Whether a constant in a condition can only be text."""
    typed_forms = f"{_NUMBER}|{_TRUE}|{_FALSE}|{_DATE}"
    return isinstance(constant, str) and not re.fullmatch(typed_forms, constant, re.IGNORECASE)


def typed(name: str, column: pa.Array, uses: Collection[Use], usual: DateFormat) -> pa.Array:
    """Numbers, booleans or times, if all the cells are. Ids come encoded, and stay text."""
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    if column.type != pa.string() or {*uses} == {"text"}:
        return column
    codes, cells = distinct(column)
    cells = stated(cells)
    filled = len(cells) - cells.null_count
    if "text" not in uses:
        if not filled:
            return pa.nulls(len(column))
        if _fit(cells, _NUMBER).true_count == filled:
            return cells.cast(pa.float64()).take(codes)
        if _fit(cells, f"{_TRUE}|{_FALSE}").true_count == filled:
            return _fit(cells, _TRUE).take(codes)
    dates = _fit(cells, _DATE)
    if 2 * dates.take(codes).true_count < max(pc.count(cells.take(codes)).as_py(), 1):
        return column
    times = as_seconds(cells)
    if times.unreadable.any() and any(usual):
        times = as_seconds(cells, *usual)
    strays = times.unreadable | np.array(pc.invert(dates).fill_null(False))
    if not strays.any() and "text" not in uses:
        micros = pa.array(np.round(times.seconds * 1e6), from_pandas=True).cast(pa.int64())
        return micros.cast(pa.timestamp("us", "UTC")).take(codes)
    if "compared" not in uses and _fit(cells, r"\d{4}-.*").true_count >= dates.true_count:
        return column  # try_cast reads these rightly
    if not strays.any():
        raise ValueError(f"{name} holds dates, but is used both as text and as a date.")
    raise ValueError(
        f"{name} holds {cells[int(strays.argmax())].as_py()!r}, which cannot be read as a date in "
        f"just one way, and as text its dates would be compared wrongly. Write it as 2026-03-22 "
        f"or leave it empty, or use try_strptime({_quoted(name)}, '%d/%m/%Y')."
    )


def stray_advice(name: str, column: pa.Array) -> str:
    """Names the cell that keeps a column with numbers from being one of numbers."""
    if column.type != pa.string():
        return ""
    numeric = _fit(cells := stated(column), _NUMBER)
    if not (numeric.true_count and numeric.false_count):
        return ""
    stray, name = cells.filter(pc.invert(numeric))[0].as_py(), _quoted(name)
    return f"{name} is text, as it holds {stray!r}: try_cast({name} AS DOUBLE) reads it. "


def _fit(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^({pattern})$", ignore_case=True)


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[\w.]+", name) else f'"{name}"'
