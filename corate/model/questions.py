"""The ids and numbers that a caller gives a model."""

import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any, TypeVar

import pyarrow as pa

from corate.errors import InputError

T = TypeVar("T")


def check_length(n: object) -> None:
    if not isinstance(n, Integral) or int(n) < 1:
        raise InputError(f"n is {n!r}. Give a whole number from 1 up.")


def with_values(items: Any) -> list[tuple[object, float | None]]:
    if isinstance(items, Mapping):
        for item, value in items.items():
            if not (isinstance(value, Real) and math.isfinite(value)):
                raise InputError(f"items: the value of {item!r} is {value!r}. Give a number.")
        return [(item, float(value)) for item, value in items.items()]
    if hasattr(items, "columns"):
        raise InputError("items: give the column of ids, not a whole table.")
    if isinstance(items, str | bytes) or not isinstance(items, Iterable):
        items = [] if items is None else [items]
    return [(item, None) for item in items]


def first_spelling(given: object, find: Callable[[str], T | None]) -> T | None:
    """What `find` has for an id as it is written or, failing that, for 17850.0 as 17850."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        raise InputError(f"give one id, not a {type(given).__name__}. A cart goes in items=.")
    if (found := find(text := str(given))) is not None or not text.endswith("0"):
        return found
    from corate.input.ids import without_fraction

    whole = without_fraction(pa.array([text.encode(errors="replace")], pa.string()))[0].as_py()
    return None if whole == text else find(whole)
