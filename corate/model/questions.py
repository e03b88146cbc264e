"""The ids and numbers that a caller gives a model."""

import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

from corate.errors import InputError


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
