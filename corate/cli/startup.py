"""Imports that cost a small run a third of its time, and serve it nothing."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def import_lightly() -> None:
    """Only for a process of our own. Arrow looks for pandas once, and numba for SciPy's BLAS; each
    does without if it finds none."""
    gc.disable()  # or each of hundreds of collections would walk all that is imported so far
    with _hidden("pandas", "scipy"):
        import pyarrow
        from numba.core.registry import cpu_target

        pyarrow.array([])
        cpu_target.target_context.refresh()
    import corate.job
    import corate.pipeline  # noqa: F401

    gc.freeze()
    gc.enable()


@contextmanager
def _hidden(*modules: str) -> Iterator[None]:
    absent = [name for name in modules if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in absent:
            del sys.modules[name]
