"""PySpark's worker daemon for local mode, with the imports done once, before workers fork.

Without it, the workers of a run on a million ratings take over twice the processor time.
"""

import gc
import runpy
import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path


def _prefer_unzipped_pyspark() -> None:
    """Python cannot cache bytecode in a zip, so it would compile all of PySpark on every run."""
    for entry in list(sys.path):
        if entry.endswith("pyspark.zip"):
            beside = [
                Path(entry).parents[depth] for depth in (1, 3) if depth < len(Path(entry).parents)
            ]
            if found := PathFinder.find_spec("pyspark", list(map(str, beside))):
                sys.path[sys.path.index(entry)] = str(Path(str(found.origin)).parents[1])
        elif entry.endswith(".jar"):  # holds no Python, but is searched for every import
            sys.path.remove(entry)


def main() -> None:
    _prefer_unzipped_pyspark()
    gc.disable()
    with suppress(ImportError, AttributeError):  # what has moved is left to each worker
        for module in ("pandas", "pyarrow.parquet", "pyspark.worker"):
            import_module(module)
        import_module("numba.core.registry").cpu_target.target_context.refresh()
    gc.freeze()  # workers collect garbage after every task, and would walk all of the above
    gc.enable()
    runpy.run_module("pyspark.daemon", run_name="__main__")


if __name__ == "__main__":
    main()
