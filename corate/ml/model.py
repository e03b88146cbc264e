"""The fitted model: predictions and lists in the shapes that `ALSModel` gives them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import pyarrow as pa
from pyspark.ml import Model
from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from corate import pipeline
from corate.engine import Table
from corate.engine.choose import on_session
from corate.engine.spark.frames import to_dataframe
from corate.errors import InputError
from corate.input import Paths, read_pairs, read_sources
from corate.ml.params import ModelParams
from corate.progress import Progress
from corate.settings import Settings, override

_FORMAT = 1


class Fitted:
    """The pipeline's model of `rows`, whose columns are named by their roles."""

    def __init__(self, rows: DataFrame, settings: Settings, id_types: dict[str, str]) -> None:
        self.settings, self.id_types, self._columns = settings, id_types, rows.columns
        self._engine = on_session(rows.sparkSession)
        self._sources = read_sources(self._engine, Paths(rows), settings)
        self._model = pipeline.fit(self._sources, settings, Progress(quiet=True))
        self._releases = [self._sources.release, self._model.release]
        self._lists: dict[int, DataFrame] = {}  # by their length

    def rows(self) -> DataFrame:
        """As they were read, whatever has become of their source since."""
        read = [{"rating": "value", "count": "value"}.get(name, name) for name in self._columns]
        schema = pa.schema({name: "string" if name in self.id_types else "f8" for name in read})
        chunks = self._sources.interactions.chunks.map(lambda chunk: chunk.select(read))
        return to_dataframe(Table(chunks, schema)).toDF(*self._columns)

    def table(self, name: str, changes: dict[str, Any], **sources: Any) -> DataFrame:
        model = replace(self._model, sources=replace(self._sources, **sources))
        settings = override(self.settings, changes | {"output.lists": False})
        result = pipeline.apply(model, settings, Progress(quiet=True))
        self._releases.append(result.release)
        return to_dataframe(result.tables[name])

    def lists(self, n: int) -> DataFrame:
        if n not in self._lists:
            self._lists[n] = self.table("recommendations", {"recommend.n": n})
        return self._lists[n]

    def predictions(self, pairs: DataFrame) -> DataFrame:
        read = read_pairs(self._engine, pairs, self.settings)
        self._releases.append(read.unpersist)
        return self.table("predictions", {}, pairs=read)

    def release(self) -> None:
        self._lists.clear()
        while self._releases:
            self._releases.pop()()


class CorateModel(Model, ModelParams, MLWritable, MLReadable["CorateModel"]):
    """What `Corate.fit` returns. Ids come back in the types that they were fitted with."""

    def __init__(self, fitted: Fitted) -> None:
        super().__init__()
        self.fitted = fitted

    def recommendForAllUsers(self, numItems: int) -> DataFrame:
        """A row for each user, with an array of (item, rating), best first. Seen items are left
        out, and `rating` is the score that the list is ranked by."""
        return self._gathered(self.fitted.lists(numItems), "user", "item")

    def recommendForUserSubset(self, dataset: DataFrame, numItems: int) -> DataFrame:
        name = self.getUserCol()
        return self.recommendForAllUsers(numItems).join(dataset.select(name), name, "semi")

    def recommendForAllItems(self, numUsers: int) -> DataFrame:
        """A row for each item, with an array of (user, rating), best first."""
        return self._audiences(self.fitted.rows().select("item"), numUsers)

    def recommendForItemSubset(self, dataset: DataFrame, numUsers: int) -> DataFrame:
        items, wanted = self.fitted.rows().select("item").distinct(), dataset[self.getItemCol()]
        chosen = items.join(dataset, self._typed(items, "item") == wanted, "semi")
        return self._audiences(chosen, numUsers)

    def unpersist(self) -> None:
        """Free the executors' disk space. What is used again is computed again."""
        self.fitted.release()

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader[CorateModel]:
        return _Reader()

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if self.getPredictionCol() in dataset.columns:
            raise InputError(f"the column {self.getPredictionCol()} is there already.")
        names = {"user": self.getUserCol(), "item": self.getItemCol()}
        ids = [dataset[name].alias(role) for role, name in names.items()]
        pairs = dataset.select(*ids).dropna().distinct()
        found = self.fitted.predictions(pairs)
        if self.getColdStartStrategy() != "baseline":
            for role in names:
                found = found.join(self.fitted.rows().select(role).distinct(), role, "semi")
        found = found.select(
            *(found[role].cast(kind).alias(role) for role, kind in pairs.dtypes),
            sql.coalesce("predicted_rating", "score", sql.lit(0)).alias("value"),
        )
        same_ids = [dataset[name] == found[role] for role, name in names.items()]
        how = "inner" if self.getColdStartStrategy() == "drop" else "left"
        value = sql.coalesce(found["value"], sql.lit(float("nan"))).cast("float")
        joined = dataset.join(found, same_ids, how)
        return joined.select(dataset["*"], value.alias(self.getPredictionCol()))

    def _audiences(self, items: DataFrame, size: int) -> DataFrame:
        wanted = pa.array([row.item for row in items.distinct().collect()], pa.string())
        lists = self.fitted.table(
            "audiences", {"output.audience_size": size}, audience_items=wanted
        )
        return self._gathered(lists, "item", "user")

    def _gathered(self, lists: DataFrame, owner: str, listed: str) -> DataFrame:
        names = {"user": self.getUserCol(), "item": self.getItemCol()}
        entry = sql.struct(
            self._typed(lists, listed).alias(names[listed]),
            lists["score"].cast("float").alias("rating"),
        )
        ranked = sql.sort_array(sql.collect_list(sql.struct("rank", entry.alias("entry"))))
        by_owner = lists.groupBy(self._typed(lists, owner).alias(names[owner]))
        return by_owner.agg(ranked["entry"].alias("recommendations"))

    def _typed(self, frame: DataFrame, role: str) -> Column:
        return frame[role].cast(self.fitted.id_types[role])


class _Writer(MLWriter):
    """Saves the settings and the rows. Loading fits again, which gives the same model."""

    def __init__(self, model: CorateModel) -> None:
        super().__init__()
        self._model = model

    def saveImpl(self, path: str) -> None:
        fitted = self._model.fitted
        settings = fitted.settings.model_dump(mode="json", exclude_unset=True)
        own = {"corate": {"format": _FORMAT, "settings": settings, "id_types": fitted.id_types}}
        fitted.rows().write.parquet(f"{path}/rows")
        DefaultParamsWriter.saveMetadata(self._model, path, self.sc, own)


class _Reader(MLReader[CorateModel]):
    def load(self, path: str) -> CorateModel:
        metadata = DefaultParamsReader.loadMetadata(path, self.sc)
        own = metadata.get("corate", {})
        if own.get("format") != _FORMAT:
            raise InputError(f"{path} holds no CorateModel that this version can read.")
        rows = self.sparkSession.read.parquet(f"{path}/rows")
        settings = override(Settings(), own["settings"])
        if "time" in rows.columns:
            rows = rows.withColumn("time", sql.timestamp_seconds("time"))
            settings = override(settings, {"input.time_format": None})
        model = CorateModel(Fitted(rows, settings, own["id_types"]))
        model._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(model, metadata)
        return model
