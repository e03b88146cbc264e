"""Blocks travel between tasks as plain arrays, with integers as narrow as their values allow."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
INDEX = np.uint32  # unsigned, so compiled code does not test for negative indices


class Packed:
    """Base of dataclasses whose fields are all NumPy arrays."""

    def __reduce__(self) -> tuple[Any, ...]:
        arrays = [getattr(self, field.name) for field in fields(self)]  # type: ignore[arg-type]
        return _unpack, (type(self), [(_narrowed(array), array.dtype.str) for array in arrays])


def rows_of(record: Any, rows: Array | slice) -> list[Array]:
    """Those rows of each of its arrays. On several columns, `take` is far faster than indexing."""
    arrays = vars(record).values()
    if isinstance(rows, slice):
        return [array[rows] for array in arrays]
    places = np.flatnonzero(rows) if rows.dtype == bool else rows
    return [array.take(places, axis=0) for array in arrays]


def _narrowed(array: Array) -> Array:
    narrows = array.dtype.kind == "u" and array.size
    return np.ascontiguousarray(array, np.min_scalar_type(array.max()) if narrows else None)


def _unpack(kind: type, arrays: list[tuple[Array, str]]) -> Any:
    # numba would compile every kernel again for read-only arrays.
    return kind(*(np.require(array, dtype, "W") for array, dtype in arrays))
