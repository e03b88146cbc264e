"""Finding an id that someone typed among those of a run."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import pyarrow as pa

from corate.errors import InputError

T = TypeVar("T")


def first_spelling(given: object, find: Callable[[str], T | None]) -> T | None:
    """What `find` has for an id as it is written or, failing that, for 17850.0 as 17850."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        raise InputError(f"give one id, not a {type(given).__name__}. A cart goes in items=.")
    if (found := find(text := str(given))) is not None or not text.endswith("0"):
        return found
    from corate.input.ids import without_fraction

    whole = without_fraction(pa.array([text.encode(errors="replace")], pa.string()))[0].as_py()
    return None if whole == text else find(whole)
