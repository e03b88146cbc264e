"""Times, however they are written, as epoch seconds."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.cells import (
    NUMBER,
    as_text,
    decoded,
    distinct,
    flags,
    without_missing,
)

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
# Epoch seconds stay below this until the year 5138, and milliseconds passed it in 1973.
_MOST_SECONDS = 1e11
_COMPACT = {
    "%Y%m%d": (19000101, 21001231),
    "%Y%m%d%H%M": (19000101e4, 21001232e4),
    "%Y%m%d%H%M%S": (19000101e6, 21001232e6),
}
# A spreadsheet counts days from 1900. These are the years 2000 to 2064, or one day in 1970.
_SPREADSHEET_DAYS = (36_526, 60_000)
_SPREADSHEET_EPOCH = 25_569
_CLOCK = r"[ T]\d\d?:(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?"
_DAY_AND_MONTH = re.compile(r"(\d\d?)[/-](\d\d?)[/-](\d\d|\d{4})\b")
_NUMBER = re.compile(NUMBER, re.ASCII)
_SAMPLE = 1000

DateOrder = Literal["day first", "month first", "unknown"]


class DateFormat(NamedTuple):
    pattern: str | None = None
    order: DateOrder | None = None


class Times(NamedTuple):
    seconds: np.ndarray  # since the epoch; NaN where there is no time
    unreadable: np.ndarray  # the cells that are filled all the same
    orders_shown: frozenset[DateOrder] = frozenset()  # by dates such as 22/03/2026
    orders_assumed: frozenset[DateOrder] = frozenset()  # for dates such as 01/02/2026


def as_seconds(
    column: pa.Array, pattern: str | None = None, order: DateOrder | None = None
) -> Times:
    """Unless `order` says, the column's own dates settle whether the day or the month is first."""
    column = decoded(column)
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    if not pa.types.is_timestamp(column.type):
        column = _text(column) if "%" in (pattern or "") else _converted_whole(column)

    shown = assumed = frozenset[DateOrder]()
    if pa.types.is_timestamp(column.type):
        seconds = _floats(column.cast(pa.int64())) / _PER_SECOND[column.type.unit]
    elif column.type == pa.string():
        seconds, shown, assumed = _from_text(column, pattern, order)
    else:
        numbers = _floats(column)
        seconds = _from_numbers(numbers, pattern)
        if not pattern and _may_be_dates(numbers):
            seconds = np.where(numbers == 0, 0, np.nan)
    unreadable = ~np.isfinite(seconds)
    if unreadable.any():
        unreadable &= flags(pc.invert(column.is_null(nan_is_null=True)))
    return Times(seconds, unreadable, shown, assumed)


def _text(column: pa.Array) -> pa.Array:
    return without_missing(as_text(column, trim=True))


def _converted_whole(column: pa.Array) -> pa.Array:
    """Numbers or timestamps if Arrow can read every cell so, else text."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    if column.type == pa.string() and (converted := _cast(column)) is not None:
        return converted
    text = _text(column)
    converted = _cast(pc.replace_substring(text, " UTC", "Z"))
    return text if converted is None else converted


def _cast(text: pa.Array) -> pa.Array | None:
    for target in (pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowException):
            text[:10].cast(target)  # a long cast that fails is slow
            return text.cast(target)
    return None


def _may_be_dates(numbers: np.ndarray) -> bool:
    """Whether numbers look like a spreadsheet's days, or like dates packed as 22032026 or 260322.

    As epoch seconds, they would all fall into the first years after 1970.
    """
    if not len(numbers) or 1e8 < numbers[0] < _MOST_SECONDS:
        return False
    numbers = numbers[:: -(-len(numbers) // _SAMPLE)]
    numbers = numbers[np.isfinite(numbers) & (numbers != 0)]
    days = (numbers >= _SPREADSHEET_DAYS[0]) & (numbers <= _SPREADSHEET_DAYS[1])

    def day_and_month(digits: np.ndarray) -> np.ndarray:
        low, high = np.sort(np.divmod(digits, 100), axis=0)
        return (low >= 1) & (low <= 12) & (high <= 31)

    dates = numbers // np.select(
        [numbers >= 1e13, (numbers >= 1e11) & (numbers < 1e12)], [1e6, 1e4], 1
    )
    year_last = day_and_month(dates // 1e4) & (abs(dates % 1e4 - 2000) <= 100)
    short = day_and_month(numbers // 100) | day_and_month(numbers % 1e4)
    short &= (numbers >= 1e4) & (numbers < 1e6)
    return bool(len(numbers) and (days.all() or short.all() or year_last.mean() > 0.5))


def _floats(column: pa.Array) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _from_text(
    text: pa.Array, pattern: str | None, order: DateOrder | None
) -> tuple[np.ndarray, frozenset[DateOrder], frozenset[DateOrder]]:
    """Parsing in Python is slow, so it is done once for each hour, and the rest is added."""
    rows, text = distinct(text)
    clock = pc.extract_regex(text, _CLOCK)
    minutes, seconds = (np.nan_to_num(_floats(as_text(part))) for part in clock.flatten())
    # The hour keeps the shape of the time, with seconds or without, to fit `pattern` still.
    for part, zero in (
        (r"([ T]\d\d?:)[0-5]\d", "00"),
        (r"([ T]\d\d?:00:)[0-5]\d", "00"),
        (r"(:00:00\.)\d+", "0"),
    ):
        text = pc.replace_substring_regex(text, part, rf"\1{zero}")
    codes, values = distinct(text)
    hours = values.to_pylist()
    orders = frozenset() if pattern else frozenset(filter(None, map(_order_of, hours)))
    shown = orders - {"unknown"}
    order = order or (next(iter(shown)) if len(shown) == 1 else "unknown")
    starts = np.array([parse_time(hour, pattern, order) for hour in hours], float)
    assumed = frozenset([order] if "unknown" in orders else [])
    return (starts[codes] + 60 * minutes + seconds)[rows], shown, assumed


def _order_of(text: str | None) -> DateOrder | None:
    if not (found := _DAY_AND_MONTH.match(text or "")):
        return None
    first, second = int(found[1]), int(found[2])
    if first == second or min(first, second) > 12 or max(first, second) > 31:
        return None
    return "day first" if first > 12 else "month first" if second > 12 else "unknown"


def _from_numbers(numbers: np.ndarray, pattern: str | None) -> np.ndarray:
    if pattern == "spreadsheet":
        return (numbers - _SPREADSHEET_EPOCH) * 86_400
    if not len(numbers) or (numbers.min() > 1e8 and numbers.max() < _MOST_SECONDS):
        return numbers
    seconds = numbers.copy()
    for unit in (1e3, 1e6, 1e9):
        finer = np.abs(numbers) >= _MOST_SECONDS * unit / 1e3
        seconds[finer] = numbers[finer] / unit
    for digits, (low, high) in () if pattern else _COMPACT.items():
        compact = (numbers >= low) & (numbers <= high)
        values, codes = np.unique(numbers[compact], return_inverse=True)
        dates = np.array([parse_time(f"{value:.0f}", digits) for value in values])[codes]
        seconds[compact] = np.where(np.isnan(dates), seconds[compact], dates)
    return seconds


def parse_time(text: str | None, pattern: str | None = None, order: DateOrder = "unknown") -> float:
    """One time, in UTC unless it has a zone. NaN if it is none, or reads in two ways."""
    if text is None:
        return math.nan
    try:
        if pattern and "%" in pattern:
            if re.fullmatch(r"(%[YymdHMS])+", pattern):  # as a number, 01032026 lost its zero
                text = text.removesuffix(".0").zfill(len(pattern) + 2 * ("%Y" in pattern))
            moment = datetime.strptime(text, pattern)
        elif _NUMBER.match(text.replace(",", ".")):
            number = float(text.replace(",", "."))
            if 1e8 < number < _MOST_SECONDS and not pattern:
                return number
            if not pattern and number >= 1e6 and _may_be_dates(np.array([number])):
                return math.nan
            return float(_from_numbers(np.array([number]), pattern)[0])
        else:
            moment = _written_date(text, order)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, ArithmeticError, re.error):
        return math.nan


def _written_date(text: str, order: DateOrder) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    from dateutil import parser

    text = re.sub(r"\b(GMT|UTC)(?=[+-]\d)", "", text)  # dateutil reads GMT+2 as POSIX does: west
    year_first = bool(re.match(r"\d{4}", text))
    dotted = bool(re.match(r"\d\d?\.\d\d?\.\d", text))  # never written month first
    one_way, other_way = dotted, not year_first
    if order != "unknown" and _DAY_AND_MONTH.match(text):
        one_way = other_way = order == "day first"
    # Two readings differ if the order of day and month, or a missing part, had to be assumed.
    one, other = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_offset)
        for default, day_first in (
            (datetime(2000, 1, 1), one_way),
            (datetime(2004, 3, 3), other_way),
        )
    )
    if one != other:
        raise ValueError(text)
    return one


def _offset(zone: str | None, seconds: int | None) -> int:
    if zone and seconds is None:
        raise ValueError(zone)  # CST is in Chicago, and in China
    return seconds or 0
