"""PySpark's worker daemon for local mode, with the imports done once, before workers fork.

Without it, the workers of a run on a million ratings take over twice the processor time.
"""

import gc
import runpy
from contextlib import suppress
from importlib import import_module

from corate.engine.spark import prefer_unzipped_pyspark
from corate.imports import import_lightly


def main() -> None:
    prefer_unzipped_pyspark()
    with suppress(ImportError, AttributeError):  # what has moved is left to each worker
        import_lightly()
        import_module("pyspark.worker")
    gc.freeze()  # workers collect garbage after every task, and would walk all of the above
    runpy.run_module("pyspark.daemon", run_name="__main__")


if __name__ == "__main__":
    main()
