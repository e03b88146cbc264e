"""corate as a Spark ML estimator, in place of `pyspark.ml.recommendation.ALS`."""

from importlib.util import find_spec

from corate.errors import missing_extra

if find_spec("pyspark") is None:
    raise ImportError(missing_extra("corate.ml", "spark"))

from corate.ml.estimator import Corate
from corate.ml.model import CorateModel

__all__ = ["Corate", "CorateModel"]
