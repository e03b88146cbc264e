"""What the jobs in mr/ are made of."""

import sys

from corate.errors import missing_extra

try:
    from mrjob.step import MRStep
except ModuleNotFoundError:
    _error = missing_extra("MapReduce", "mapreduce")
    print(f"Error: {_error}", file=sys.stderr)
    sys.exit(_error.exit_status)

__all__ = ["MRStep"]
