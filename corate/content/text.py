"""A column of text as features, through Spark ML's TF-IDF or Word2Vec."""

from __future__ import annotations

import pickle
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.content.columns import stated
from corate.content.features import Entries, Features, dimensions, in_batches, labelled
from corate.core.packing import Array
from corate.spark.tables import Table
from corate.stages.matrix import numbers_of

if TYPE_CHECKING:
    from pyspark import RDD, Broadcast
    from pyspark.sql import DataFrame

    from corate.content.fields import Field
    from corate.input import Catalogue
    from corate.settings.catalogue import ContentSettings
    from corate.spark.cache import Cache

_DOCUMENTS = pa.schema({"item": pa.int32(), "words": pa.list_(pa.string())})
_CHINESE = re.compile("[\u3400-\u9fff]")
_ALL_WORDS = 2**31 - 1  # a smaller vocabulary would be cut differently from run to run
_WORD2VEC_PASSES = 5


def words_of(cells: pa.Array) -> pa.Array:
    """A list of lower-case words for each cell."""
    texts = pc.utf8_lower(pc.utf8_normalize(stated(cells).fill_null(""), "NFKC"))
    spaced = pa.array([_segmented(text) for text in texts.to_pylist()], pa.string())
    pieces = pc.split_pattern_regex(spaced, r"[^\pL\pM\pN]+")
    is_word = pc.not_equal(pieces.values, "")
    indptr = np.r_[0, np.cumsum(is_word)][pieces.offsets].astype(np.int32)
    return pa.ListArray.from_arrays(indptr, pieces.values.filter(is_word))


def _segmented(text: str) -> str:
    if not _CHINESE.search(text):
        return text
    import rjieba

    return " ".join(rjieba.cut_for_search(text))  # compounds, and the words within them


def text_features(
    items: Catalogue,
    field: Field,
    ids: Broadcast[pa.Array],
    settings: ContentSettings,
    cache: Cache,
) -> Features:
    name = field.name

    def documents(part: pa.Table) -> pa.Table:
        columns = [numbers_of(part["item"], ids.value), words_of(part[name].combine_chunks())]
        return pa.table(columns, schema=_DOCUMENTS)

    parts = cache.keep(in_batches(items, name).map(documents))
    if not parts.map(lambda part: len(pc.list_flatten(part["words"]))).sum():
        return Features(dimensions(field, 0), cache.sc.parallelize([], 1))
    frame: Any = Table(parts, _DOCUMENTS).to_dataframe()
    if settings.text == "word2vec":
        frame = cache.keep(frame.repartition(1).sortWithinPartitions("item"))  # so that runs repeat
        return _word2vec(frame, field, settings.dimensions)
    return _tfidf(cache.keep(frame), field)


def _tfidf(documents: Any, field: Field) -> Features:
    from pyspark.ml import Pipeline
    from pyspark.ml.feature import IDF, CountVectorizer

    counter = CountVectorizer(inputCol="words", outputCol="counts", vocabSize=_ALL_WORDS)
    model: Any = Pipeline(stages=[counter, IDF(inputCol="counts", outputCol="vector")]).fit(
        documents
    )
    words = pa.array(model.stages[0].vocabulary, pa.string())
    numbers = pc.rank(words).to_numpy() - 1  # Spark orders words of equal count by chance
    return Features(labelled(field, words.sort()), _entries(model.transform(documents), numbers))


def _word2vec(documents: Any, field: Field, size: int) -> Features:
    from pyspark.ml.feature import Word2Vec

    embedder = Word2Vec(vectorSize=size, minCount=1, maxIter=_WORD2VEC_PASSES, seed=0)
    model = embedder.setInputCol("words").setOutputCol("vector").fit(documents)
    return Features(dimensions(field, size), _entries(model.transform(documents), np.arange(size)))


def _entries(vectors: DataFrame, numbers: Array) -> RDD[Entries]:
    from pyspark.sql.functions import unwrap_udt

    def pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            rows = pc.list_parent_indices(batch["values"]).to_numpy()
            places = batch["indices"].flatten().to_numpy()
            if not len(places):  # dense vectors list none
                places = np.arange(len(rows)) % len(numbers)
            values = batch["values"].flatten().to_numpy()
            entries = Entries.of(batch["item"].to_numpy()[rows], numbers[places], values)
            yield pa.record_batch({"entries": [pickle.dumps(entries)]})

    plain = vectors.select("item", unwrap_udt("vector").alias("parts"))
    cells = plain.select("item", "parts.indices", "parts.values").mapInArrow(pack, "entries binary")
    return cells.rdd.map(lambda row: pickle.loads(row[0]))
