"""Imports that cost a small run a third of its time, and serve it nothing."""

import gc

from corate.imports import hidden


def import_lightly() -> None:
    """Only for a process of our own. Arrow looks for pandas once, and numba for SciPy's BLAS; each
    does without if it finds none."""
    gc.disable()  # or each of hundreds of collections would walk all that is imported so far
    with hidden("pandas", "scipy"):
        import pyarrow
        from numba.core.registry import cpu_target

        pyarrow.array([])
        cpu_target.target_context.refresh()
    import corate.job
    import corate.pipeline  # noqa: F401

    gc.freeze()
    gc.enable()
