"""A failure of Spark in an operator's words."""

import sys


def cause(error: BaseException) -> str | None:
    """Of a failed Spark job's pages of stack traces, the line that says what went wrong.

    None for an error that is not Spark's.
    """
    if "pyspark" not in sys.modules:
        return None
    from py4j.protocol import Py4JJavaError
    from pyspark.errors.exceptions.captured import CapturedException

    if isinstance(error, Py4JJavaError):
        root = error.java_exception
        while root.getCause() is not None:
            root = root.getCause()
        text = root.toString()
    elif isinstance(error, CapturedException):  # the same failures, once Spark SQL has started
        text = str(error)
    else:
        return None
    lines = [line for line in text.splitlines() if line and not line[0].isspace()] or [text.strip()]
    in_python = "Traceback (most recent call last)" in text
    return f"Spark failed: {lines[-1] if in_python else lines[0]}\n--verbose shows Spark's log."
