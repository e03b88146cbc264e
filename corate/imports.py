"""Hiding optional libraries from those that would import them just because they are there."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _Absent:
    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names

    def find_spec(self, fullname: str, path: Any, target: Any = None) -> None:
        if fullname in self._names:
            raise ModuleNotFoundError(fullname)


@contextmanager
def hidden(*names: str) -> Iterator[None]:
    finder = _Absent(names)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
