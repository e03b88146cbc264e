"""A time that is spread over several columns."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.cells import as_numbers, as_text, decoded, distinct, may_hold, without_missing
from corate.input.times import DateOrder, Times, as_seconds

_TIME_OF_DAY = r"^\d\d?:[0-5]\d"
_SAMPLE = 1000


def joined_times(
    parts: Mapping[str, pa.Array], pattern: str | None, order: DateOrder | None
) -> Times:
    """Times from the column `time` and those that complete it.

    Either it or `clock` may hold the time of day. With `month`, it or `year` holds the year.
    """
    dates, clocks = parts["time"], parts.get("clock")
    has_date = "year" in parts or (clocks is not None and not _may_be_clock(clocks))
    if has_date and _may_be_clock(dates):
        dates, clocks = clocks, dates
    if "month" in parts and (dates is None or "year" not in parts):
        year, month, day = (
            as_numbers(decoded(parts[name]))[0] if name in parts else 1
            for name in ("year" if "year" in parts else "time", "month", "day")
        )
        dates, pattern = pa.array(year * 1e4 + month * 100 + day, from_pandas=True), "%Y%m%d"
    if clocks is not None and _may_be_clock(clocks):
        codes, values = distinct(clocks)
        text = pc.binary_join_element_wise("2000-01-01", _times_of_day(values), " ")
        added = as_seconds(text).seconds[codes] - datetime(2000, 1, 1, tzinfo=UTC).timestamp()
        if pattern and not may_hold(as_text(dates[:_SAMPLE]), b":"):
            pattern = re.sub(r"[ T]%[HI].*", "", pattern)
    elif "hour" in parts:
        added = 3600 * as_numbers(decoded(parts["hour"]))[0]
    else:
        return as_seconds(dates, pattern, order)
    times = as_seconds(dates, pattern, order)
    midnight = times.seconds % 86_400 == 0
    return times._replace(seconds=times.seconds + np.where(midnight, np.nan_to_num(added), 0))


def _may_be_clock(column: pa.Array) -> bool:
    sample = _filled(column[:_SAMPLE])
    cells = sample if len(sample) else _filled(column)
    return not len(cells) or _times_of_day(cells).null_count < len(cells)


def _times_of_day(column: pa.Array) -> pa.Array:
    text = as_text(column, trim=True)
    return pc.if_else(pc.match_substring_regex(text, _TIME_OF_DAY), text, None)


def _filled(column: pa.Array) -> pa.Array:
    return without_missing(as_text(column, trim=True)).drop_null()
