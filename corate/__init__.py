"""A batch recommender that runs on one machine, on Spark or on Hadoop.

`fit`, `load` and `evaluate` need no Spark. `recommend` and `run_job` use the caller's session.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corate.api import Recommendations, recommend, run_job
    from corate.model import Model, evaluate, fit, load

__version__ = "0.2.0"
__all__ = ["Model", "Recommendations", "evaluate", "fit", "load", "recommend", "run_job"]

_ON_SPARK = ("Recommendations", "recommend", "run_job")


def __getattr__(name: str) -> Any:
    # These imports take a second that `corate show` and MapReduce tasks should not pay.
    if name in __all__:
        return getattr(import_module("corate.api" if name in _ON_SPARK else "corate.model"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
