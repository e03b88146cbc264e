"""The estimator: from parameters to settings, and from a DataFrame to a model."""

from typing import Any, Self

from pyspark.ml import Estimator
from pyspark.ml.param import TypeConverters
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from corate.errors import InputError, listed, shown
from corate.ml.model import CorateModel, Fitted
from corate.ml.params import ModelParams, param
from corate.settings import Settings, load_settings, override

_SETTING_OF = {"k": "neighbours.k", "regParam": "neighbours.regularisation", "method": "method"}


class Corate(
    Estimator[CorateModel], ModelParams, DefaultParamsReadable["Corate"], DefaultParamsWritable
):
    """Collaborative filtering by nearest neighbours, with the surface of Spark's ALS.

    `Corate(userCol="userId", itemCol="movieId").fit(ratings).recommendForAllUsers(10)`

    `explainParams()` lists the parameters.
    """

    ratingCol = param("ratingCol", 'the column of ratings or counts, or "" for none')
    timeCol = param("timeCol", 'the column of times, or "" for none')
    implicitPrefs = param(
        "implicitPrefs", "whether ratingCol holds counts that add up", TypeConverters.toBoolean
    )
    k = param("k", "the setting neighbours.k", TypeConverters.toInt)
    regParam = param("regParam", "the setting neighbours.regularisation", TypeConverters.toFloat)
    method = param("method", "the setting method: user, item or both")
    config = param("config", "a TOML file of settings, or a preset's name", str)
    settings = param("settings", 'further settings, as in {"neighbours.measure": "pearson"}', dict)

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self._setDefault(ratingCol="rating", timeCol="", implicitPrefs=False, config="")
        self._setDefault(settings={})
        self.setParams(**params)

    def setParams(self, **params: Any) -> Self:
        known = [each.name for each in self.params]
        if unknown := [name for name in params if name not in known]:
            raise InputError(f"Corate has no parameter {listed(unknown)}. It has {listed(known)}.")
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def getRatingCol(self) -> str:
        return self.getOrDefault(self.ratingCol)

    def getImplicitPrefs(self) -> bool:
        return self.getOrDefault(self.implicitPrefs)

    def setRatingCol(self, value: str) -> Self:
        return self._set(ratingCol=value)

    def setImplicitPrefs(self, value: bool) -> Self:
        return self._set(implicitPrefs=value)

    def _fit(self, dataset: DataFrame) -> CorateModel:
        names = {
            "user": self.getUserCol(),
            "item": self.getItemCol(),
            "count" if self.getImplicitPrefs() else "rating": self.getRatingCol(),
            "time": self.getOrDefault(self.timeCol),
        }
        for name in filter(None, names.values()):
            if name.lower() not in map(str.lower, dataset.columns):
                raise InputError(f"there is no column {shown(name)} in {listed(dataset.columns)}.")
        rows = dataset.select(*(dataset[name].alias(role) for role, name in names.items() if name))
        id_types = dict(rows.dtypes[:2])
        return self._copyValues(CorateModel(Fitted(rows, self._settings(), id_types)))

    def _settings(self) -> Settings:
        chosen = load_settings(self.getOrDefault(self.config))
        own = {
            key: self.getOrDefault(name) for name, key in _SETTING_OF.items() if self.isSet(name)
        }
        return override(override(chosen, self.getOrDefault(self.settings)), own)
