"""Texts as vectors, by Spark ML's Word2Vec."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
from pyspark.ml.feature import Word2Vec
from pyspark.ml.functions import vector_to_array
from pyspark.sql.functions import col

from corate.engine.interface import Blocks
from corate.engine.spark.blocks import SparkBlocks, SparkEngine
from corate.engine.spark.frames import to_dataframe
from corate.engine.table import Table

_PASSES = 5


def embed(documents: Table, size: int) -> Blocks[pa.Table]:
    """From the columns item and words to item and vector, computed and kept."""
    engine = documents.parts.engine
    assert isinstance(engine, SparkEngine)
    # In one partition and in order, so that runs repeat.
    frame: Any = to_dataframe(documents).repartition(1).sortWithinPartitions("item").persist()
    embedder = Word2Vec(vectorSize=size, minCount=1, maxIter=_PASSES, seed=0)
    model = embedder.setInputCol("words").setOutputCol("vector").fit(frame)
    rows = model.transform(frame).select("item", vector_to_array(col("vector"))).rdd

    def table(part: Iterable[Any]) -> list[pa.Table]:
        return [pa.table(list(zip(*part, strict=True)), ["item", "vector"])]

    vectors = SparkBlocks[pa.Table](engine, rows.mapPartitions(table)).compute()
    frame.unpersist()
    return vectors
