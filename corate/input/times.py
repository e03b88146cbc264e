"""Times, however they are written, as epoch seconds."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.cells import NUMBER, as_text, distinct, flags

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
_CLOCK = r"[ T]\d\d?:(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d(?:\.\d+)?)"
_NUMBER = re.compile(NUMBER, re.ASCII)


def as_seconds(column: pa.Array, pattern: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Epoch seconds, NaN where there is no time, and which cells are filled yet unreadable."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    if not pa.types.is_timestamp(column.type):
        column = as_text(column, trim=True) if "%" in (pattern or "") else _converted_whole(column)

    if pa.types.is_timestamp(column.type):
        seconds = _floats(column.cast(pa.int64())) / _PER_SECOND[column.type.unit]
    elif column.type == pa.string():
        seconds = _from_text(column, pattern)
    else:
        seconds = _from_numbers(_floats(column), pattern)
        low, high = _SPREADSHEET_DAYS
        days = (seconds >= low) & (seconds <= high)
        if not pattern and days.any() and (days | (seconds == 0) | np.isnan(seconds)).all():
            seconds = np.full(len(seconds), np.nan)
    unreadable = ~np.isfinite(seconds)
    if unreadable.any():
        unreadable &= flags(pc.invert(column.is_null(nan_is_null=True)))
    return seconds, unreadable


def _converted_whole(column: pa.Array) -> pa.Array:
    """Numbers or timestamps if Arrow can read every cell so, else text."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    text = as_text(column, trim=True)
    for target in (pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        with suppress(pa.ArrowException):
            text[:10].cast(target)  # a long cast that fails is slow
            return text.cast(target)
    return text


def _floats(column: pa.Array) -> np.ndarray:
    return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _from_text(text: pa.Array, pattern: str | None) -> np.ndarray:
    """Parsing in Python is slow, so it is done once for each hour, and the rest is added."""
    clock = pc.extract_regex(text, _CLOCK)
    minutes, seconds = (np.nan_to_num(_floats(part)) for part in clock.flatten())
    # The hour keeps the shape of the time, with a fraction or without, to fit `pattern` still.
    hours = pc.replace_substring_regex(text, r"([ T]\d\d?):[0-5]\d:[0-5]\d", r"\1:00:00")
    hours = pc.replace_substring_regex(hours, r"([ T]\d\d?:00:00)\.\d+", r"\1.0")
    codes, values = distinct(hours)
    starts = np.array([parse_time(hour, pattern) for hour in values.to_pylist()])
    return starts[codes] + 60 * minutes + seconds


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


def parse_time(text: str | None, pattern: str | None = None) -> float:
    """One time, in UTC unless it has a zone. NaN if it is none, or reads in two ways."""
    if text is None:
        return math.nan
    try:
        if pattern and "%" in pattern:
            moment = datetime.strptime(text, pattern)
        elif _NUMBER.match(text.replace(",", ".")):
            number = float(text.replace(",", "."))
            if 1e8 < number < _MOST_SECONDS and not pattern:
                return number
            return float(_from_numbers(np.array([number]), pattern)[0])
        else:
            moment = _written_date(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, ArithmeticError, re.error):
        return math.nan


def _written_date(text: str) -> datetime:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    from dateutil import parser

    text = re.sub(r"\b(GMT|UTC)(?=[+-]\d)", "", text)  # dateutil reads GMT+2 as POSIX does: west
    year_first = bool(re.match(r"\d{4}", text))
    dotted = bool(re.match(r"\d\d?\.\d\d?\.\d", text))  # never written month first
    # Two readings differ if the order of day and month, or a missing part, had to be assumed.
    one, other = (
        parser.parse(text, default=default, dayfirst=day_first, tzinfos=_offset)
        for default, day_first in (
            (datetime(2000, 1, 1), dotted),
            (datetime(2004, 3, 3), not year_first),
        )
    )
    if one != other:
        raise ValueError(text)
    return one


def _offset(zone: str | None, seconds: int | None) -> int:
    if zone and seconds is None:
        raise ValueError(zone)  # CST is in Chicago, and in China
    return seconds or 0
