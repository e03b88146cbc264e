"""Importing no more than a job needs, in a process of its own."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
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


def import_lightly() -> None:
    """Saves a small run a third of its time. Arrow looks for pandas once, and numba for SciPy's
    BLAS; each does without if it finds none."""
    gc.disable()  # or each of hundreds of collections would walk all that is imported so far
    try:
        with hidden("pandas", "scipy"):
            import_module("pyarrow").array([])
            import_module("numba.core.registry").cpu_target.target_context.refresh()
        import_module("corate.job")
        import_module("corate.pipeline")
        gc.freeze()
    finally:
        gc.enable()
