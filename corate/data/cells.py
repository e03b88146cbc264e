"""Columns of any type as ids, text or numbers. Each distinct value is converted once."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.errors import Unreadable

PADDING = " \t\u00a0\u3000\ufeff"
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
CURRENCY = r"[ \x{a0}]?\p{Sc}[ \x{a0}]?"
_NO_VALUE = ["", "(no genres listed)", "n/a", "na", "nan", "null", "none", "-", "\\n"]
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}([{0}]\d{{3}}){1}$"


def distinct(column: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each row's position among the column's distinct values, and those values, null included."""
    if pa.types.is_dictionary(column.type) and not column.null_count:
        return column.indices.to_numpy(), column.dictionary
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_nested(column.type):
        raise Unreadable(f"a column of {column.type} cannot be an id, a number or a time.")
    if pa.types.is_null(column.type) or column.type == pa.string_view():
        column = column.cast(pa.string())
    encoded = column.dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy(), encoded.dictionary


def as_text(column: pa.Array, trim: bool = False) -> pa.Array:
    """Strings, with null for an empty cell."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        with suppress(pa.ArrowInvalid):  # whole numbers that a gap in pandas turned into floats
            column = column.cast(pa.int64())
    try:
        if hasattr(column.type, "value_type") and not pa.types.is_map(column.type):
            parts = column.type.value_type
            numeric = pa.types.is_floating(parts) or pa.types.is_integer(parts)
            column = pc.binary_join(column.cast(pa.list_(pa.string())), " " if numeric else "|")
        text = column.cast(pa.string())
        text.validate(full=True)
    except pa.ArrowException:
        raise Unreadable(
            f"a column of {column.type} cannot be read as UTF-8 text. Convert or remove it."
        ) from None
    if trim:
        text = pc.utf8_trim(text, PADDING)
    return pc.if_else(pc.equal(text, ""), None, text)


def stated(cells: pa.Array) -> pa.Array:
    """The cells trimmed, with null for the usual ways to write that there is no value."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(_NO_VALUE)), None, cells)


def as_ids(column: pa.Array, trim: bool) -> tuple[np.ndarray, pa.Array]:
    """Codes into distinct ids, of which null stands for an empty cell."""
    codes, values = distinct(column)
    ids = as_text(values, trim)
    if not pa.types.is_integer(values.type) and not ids.equals(values):
        merged, ids = distinct(ids)
        codes = merged[codes]
    return codes, ids


def flags(mask: pa.Array) -> np.ndarray:
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def as_numbers(
    values: pa.Array, decimal: str | None = None, doubtful_marks: str = ","
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Floats, NaN where there is no number; which cells are empty; and which read two ways.

    Unless `decimal` says, one of `doubtful_marks` before three digits may group thousands.
    """
    doubtful = np.zeros(len(values), bool)
    kind = values.type
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        values = pc.replace_substring(as_text(values, trim=True), "\u2212", "-")
        if decimal:
            thousands = _thousands_marks(decimal)
            pattern = _GROUPED.format(thousands, rf"+([{decimal}]\d*)?")
            ungrouped = pc.replace_substring_regex(values, f"[{thousands}]", "")
            values = pc.if_else(pc.match_substring_regex(values, pattern), ungrouped, values)
        elif doubtful_marks:
            doubtful = flags(pc.match_substring_regex(values, _GROUPED.format(doubtful_marks, "")))
        if decimal != ".":
            values = pc.replace_substring(values, ",", ".")
        values = pc.if_else(pc.match_substring_regex(values, NUMBER), values, "nan")
    numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return numbers, flags(values.is_null()), doubtful


def with_points(text: pa.Array, decimal: str) -> pa.Array:
    """Text in which numbers with a fraction, 1.299,50 or 1,299.50, are written 1299.50."""
    thousands = _thousands_marks(decimal)
    number = rf"[+-]?(\d+|\d{{1,3}}([{thousands}]\d{{3}})+)[{decimal}]\d+"
    pattern = f"^({CURRENCY})?{number}({CURRENCY})?$"
    numbers = pc.match_substring_regex(text, pattern).fill_null(False)
    ungrouped = pc.replace_substring_regex(text.filter(numbers), f"[{thousands}]", "")
    return pc.replace_with_mask(text, numbers, pc.replace_substring(ungrouped, ",", "."))


def _thousands_marks(decimal: str) -> str:
    return ("," if decimal == "." else ".") + " '\u00a0\u202f"
