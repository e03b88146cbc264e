"""The one spelling of an id, which every input goes through, and the spellings that are near it."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.cells import PADDING, as_text, distinct, flags, may_hold

# What pandas, a spreadsheet or a decimal type makes of a whole number.
_WITH_ZERO_FRACTION = r"^(-?(?:0|[1-9]\d*))(?:\.0+|,0)$|^(0)E-\d+$"
_ROUNDED = r"^-?\d([.,]\d+)?[eE]\+\d\d$"
# R writes 900000 so, and loses nothing by it. What rounds ids keeps more digits, or writes E.
_SHORTENED = r"^[1-9](\.\d\d?)?e\+(0[5-9]|1[0-4])$"


class Ids(NamedTuple):
    codes: np.ndarray  # for each row, its place in `names`
    names: pa.Array  # distinct; null stands for an empty cell
    rounded: np.ndarray  # for each name, whether it is a number that has lost digits
    whole: bool | None  # whether all were written as 17850.0; None if there is no id
    fractional: pa.Array  # names such as 42.0 that were left as they are

    def encoded(self) -> pa.DictionaryArray:
        codes = self.codes.astype(np.int32, copy=False)
        return pa.DictionaryArray.from_arrays(codes, self.names.fill_null(""), safe=False)


def spell(
    column: pa.Array,
    trim: bool = False,
    as_typed: bool = False,
    empty: Collection[str] = (),
    heading: str = "",
) -> Ids:
    """Ids as text. If all are whole numbers with a fraction of zeros, that is dropped.

    The ids in `empty` stand for nobody. `heading` may be among the cells, and is no id.
    """
    codes, values = distinct(column)
    names = as_text(values, trim)
    rounded = np.zeros(len(names), bool)
    if empty:
        nobody = pc.is_in(pc.replace_substring_regex(names, r"\.0+$", ""), pa.array([*empty]))
        names = pc.if_else(pc.or_(nobody, pc.is_in(names, pa.array([*empty]))), None, names)
    whole, fractional = False, names[:0]
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy(zero_copy_only=False)
        rounded = np.abs(numbers) > 2.0 ** (np.finfo(numbers.dtype).nmant + 1)
    elif may_hold(names, b".,+-"[: 4 if pa.types.is_decimal(values.type) else 3]):
        if not as_typed and (short := pc.match_substring_regex(names, _SHORTENED)).true_count:
            numbers = pc.round(names.filter(short).cast(pa.float64())).cast(pa.int64())
            names = pc.replace_with_mask(names, short.fill_null(False), numbers.cast(names.type))
        rounded = flags(pc.match_substring_regex(names, _ROUNDED))
        zeros = pc.match_substring_regex(names, _WITH_ZERO_FRACTION)
        fractional = names.filter(zeros)
        others = zeros.false_count - pc.equal(names, heading).true_count
        if whole := bool(len(fractional) and not others and not as_typed):
            names, fractional = without_fraction(names), names[:0]
    if names is not values and (names.null_count > 1 or not pa.types.is_integer(values.type)):
        merged, names = distinct(names)
        codes = merged[codes] if len(names) < len(merged) else codes
        rounded = np.bincount(merged, rounded, len(names)) > 0
    return Ids(codes, names, rounded, whole if names.null_count < len(names) else None, fractional)


def without_fraction(ids: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(ids, _WITH_ZERO_FRACTION, r"\1\2")


def loose(ids: pa.Array) -> pa.Array:
    """A key that is equal for near misses: 7, 00007 and 7.0, or Ann@x.org and ann@x.org."""
    lowered = pc.utf8_lower(pc.utf8_trim(ids, PADDING))
    return pc.replace_substring_regex(lowered, r"^0*(\d+)(\.0+|,0)?$", r"\1")
