"""Starting Spark, and moving blocks through it. This file alone imports without pyspark."""

import os


def submitted() -> bool:
    """Whether spark-submit started this process."""
    return "PYSPARK_GATEWAY_PORT" in os.environ
