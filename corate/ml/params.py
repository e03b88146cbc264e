"""The parameters of the estimator and its model, under ALS's names."""

from typing import Any, Self

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import HasPredictionCol

from corate.errors import InputError

_COLD_START = ("baseline", "nan", "drop")


def param(name: str, doc: str, convert: Any = TypeConverters.toString) -> Param[Any]:
    return Param(Params._dummy(), name, doc, convert)  # as PySpark's guide declares them


def _cold_start(name: str) -> str:
    if name.lower() not in _COLD_START:
        raise InputError(f"coldStartStrategy is {name!r}. Use one of {', '.join(_COLD_START)}.")
    return name.lower()


class ModelParams(HasPredictionCol):
    userCol = param("userCol", "the column of user ids, of any type")
    itemCol = param("itemCol", "the column of item ids, of any type")
    coldStartStrategy = param(
        "coldStartStrategy",
        "what transform gives for an unknown user or item: baseline, nan or drop",
        _cold_start,
    )

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(userCol="user", itemCol="item", coldStartStrategy="baseline")

    def getUserCol(self) -> str:
        return self.getOrDefault(self.userCol)

    def getItemCol(self) -> str:
        return self.getOrDefault(self.itemCol)

    def getColdStartStrategy(self) -> str:
        return self.getOrDefault(self.coldStartStrategy)

    def setUserCol(self, value: str) -> Self:
        return self._set(userCol=value)

    def setItemCol(self, value: str) -> Self:
        return self._set(itemCol=value)

    def setColdStartStrategy(self, value: str) -> Self:
        return self._set(coldStartStrategy=value)

    def setPredictionCol(self, value: str) -> Self:
        return self._set(predictionCol=value)
