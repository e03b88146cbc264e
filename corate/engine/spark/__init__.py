"""Starting Spark, and moving blocks through it. This file alone imports without pyspark."""

import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path


def submitted() -> bool:
    """Whether spark-submit started this process."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def prefer_unzipped_pyspark() -> None:
    """Python cannot cache bytecode in a zip, so it would compile all of PySpark on every run."""
    for entry in list(sys.path):
        if entry.endswith("pyspark.zip"):
            parents = Path(entry).parents
            beside = [str(parents[depth]) for depth in (1, 3) if depth < len(parents)]
            if (found := PathFinder.find_spec("pyspark", beside)) and found.origin:
                sys.path[sys.path.index(entry)] = str(Path(found.origin).parents[1])
        elif entry.endswith(".jar"):  # holds no Python, but is searched for every import
            sys.path.remove(entry)
