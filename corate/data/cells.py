"""Columns of any type as ids, text or numbers. Each distinct value is converted once."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.errors import Unreadable

PADDING = " \t\u00a0\u3000\ufeff"
_PADDING_STARTS = bytes(mark.encode()[0] for mark in PADDING)
_MISSING = ["NA", "NaN", "nan", "NaT", "<NA>", "NULL", "null"]
_DENSE = 16  # possible values for each row
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
CURRENCY = r"[ \x{a0}]?\p{Sc}[ \x{a0}]?"
_NO_VALUE = ["", "(no genres listed)", "n/a", "na", "nan", "null", "none", "-", "\\n"]
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}([{0}]\d{{3}}){1}$"


def distinct(column: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each row's position among the column's distinct values, and those values, null included."""
    if pa.types.is_dictionary(column.type):
        codes, values = column.indices, column.dictionary
        if column.null_count and not values.null_count:
            codes = codes.cast(pa.int32()).fill_null(len(values))
            values = pa.concat_arrays([values, pa.nulls(1, values.type)])
        if not codes.null_count:
            return codes.to_numpy(), values
    column = decoded(column)
    if pa.types.is_nested(column.type):
        raise Unreadable(f"a column of {column.type} cannot be an id, a number or a time.")
    if pa.types.is_null(column.type) or column.type == pa.string_view():
        column = column.cast(pa.string())
    if pa.types.is_signed_integer(column.type) and len(column) and not column.null_count:
        numbers = column.to_numpy()
        low, high = int(numbers.min()), int(numbers.max())
        if high - low < _DENSE * len(numbers):
            return _distinct_by_table(numbers, low, high)
    encoded = column.dictionary_encode(null_encoding="encode")
    return encoded.indices.to_numpy(), encoded.dictionary


def decoded(column: pa.Array) -> pa.Array:
    column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def _distinct_by_table(numbers: np.ndarray, low: int, high: int) -> tuple[np.ndarray, pa.Array]:
    """Whole numbers that lie close together need no hashing."""
    places = np.subtract(numbers, low, dtype=np.int64)
    present = np.zeros(high - low + 1, bool)
    present[places] = True
    taken = np.flatnonzero(present)
    codes = np.empty(len(present), np.int32)
    codes[taken] = np.arange(len(taken), dtype=np.int32)
    return codes.take(places), pa.array(taken + low)


def as_text(column: pa.Array, trim: bool = False) -> pa.Array:
    r"""Strings, with null for an empty cell and for \N. A column that is so comes back itself."""
    column = decoded(column)
    if pa.types.is_integer(column.type):
        return column.cast(pa.string())
    if column.type == pa.binary(16):
        return _uuids(column)
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        with suppress(pa.ArrowInvalid):  # whole numbers that a gap in pandas turned into floats
            return column.cast(pa.int64()).cast(pa.string())
    try:
        if is_list(column.type):
            parts = column.type.value_type
            numeric = pa.types.is_floating(parts) or pa.types.is_integer(parts)
            column = pc.binary_join(column.cast(pa.list_(pa.string())), " " if numeric else "|")
        text = column if column.type == pa.string() else column.cast(pa.string())
        text.validate(full=True)
    except pa.ArrowException:
        raise Unreadable(
            f"a column of {column.type} cannot be read as UTF-8 text. Convert or remove it."
        ) from None
    if trim and may_hold(text, _PADDING_STARTS):
        text = pc.utf8_trim(text, PADDING)
    empty = pc.or_(pc.equal(text, ""), pc.equal(text, "\\N"))
    return pc.if_else(empty, None, text) if empty.true_count else text


def _uuids(column: pa.Array) -> pa.Array:
    digits = _bytes(column.fill_null(bytes(16)).cast(pa.binary()))[1].tobytes().hex().encode()
    dashed = np.insert(np.frombuffer(digits, "S1").reshape(-1, 32), [8, 12, 16, 20], b"-", axis=1)
    text = pa.array(np.frombuffer(dashed.tobytes(), "S36"), mask=flags(column.is_null()))
    return text.cast(pa.string())


def is_list(kind: pa.DataType) -> bool:
    return pa.types.is_nested(kind) and hasattr(kind, "value_type") and not pa.types.is_map(kind)


def is_text(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _bytes(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each string starts, with the end of the last, and the bytes of them all."""
    if not len(text):
        return np.zeros(1, np.int32), np.empty(0, np.uint8)
    _, offsets, data = text.buffers()
    starts = np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset)
    return starts - starts[0], np.frombuffer(data or b"", np.uint8)[starts[0] : starts[-1]]


def may_hold(text: pa.Array, marks: bytes) -> bool:
    """Whether any string has one of these bytes: a far quicker question than a pattern."""
    data = _bytes(text)[1].tobytes()
    return any(mark in data for mark in marks)


def without_missing(text: pa.Array) -> pa.Array:
    """Null for what R, pandas and SQL write in place of a number or a time."""
    return pc.if_else(pc.is_in(text, pa.array(_MISSING)), None, text)


def stated(cells: pa.Array) -> pa.Array:
    """The cells trimmed, with null for the usual ways to write that there is no value."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(_NO_VALUE)), None, cells)


def flags(mask: pa.Array) -> np.ndarray:
    return mask.fill_null(False).to_numpy(zero_copy_only=False)


def as_numbers(
    values: pa.Array, decimal: str | None = None, doubtful_marks: str = ","
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Floats, NaN where there is no number; which cells are empty; and which read two ways.

    Unless `decimal` says, one of `doubtful_marks` before three digits may group thousands.
    """
    doubtful, empty = np.zeros(len(values), bool), flags(values.is_null(nan_is_null=True))
    kind = values.type
    if not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        values = pc.replace_substring(without_missing(as_text(values, trim=True)), "\u2212", "-")
        empty = flags(values.is_null())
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
    return numbers, empty, doubtful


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
