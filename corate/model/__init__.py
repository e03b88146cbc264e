"""A run as a Python object, which makes lists on demand."""

from corate.model.fitting import evaluate, fit
from corate.model.model import Model, load

__all__ = ["Model", "evaluate", "fit", "load"]
