"""A column of text as features: TF-IDF, or Word2Vec."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.entries import pair_keys, split_keys
from corate.core.lookup import distinct
from corate.data.cells import stated
from corate.data.ids import IdCounts, encode_ids
from corate.data.interactions import Catalogue
from corate.engine import Blocks, Broadcast, Cache, Table
from corate.errors import InputError
from corate.settings.catalogue import ContentSettings
from corate.stages.features import FeatureEntries, Features, dimensions, in_batches, labelled
from corate.stages.fields import Field

_DOCUMENTS = pa.schema({"item": pa.int32(), "words": pa.list_(pa.string())})
_CHINESE = re.compile("[\u3400-\u9fff]")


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
        columns = [encode_ids(part["item"], ids.value), words_of(part[name].combine_chunks())]
        return pa.table(columns, schema=_DOCUMENTS)

    parts = cache.persist(in_batches(items, name).map(documents))
    frequencies = parts.map(_document_counts).reduce(lambda *both: IdCounts.merged(both)).sorted()
    if len(frequencies.ids) == 1:
        return Features(dimensions(field, 0), cache.engine.parallelize([]))
    if settings.text == "word2vec":
        return _word2vec(Table(parts, _DOCUMENTS), field, settings.dimensions, cache)
    return _tfidf(parts, frequencies, field, cache)


def _document_counts(part: pa.Table) -> IdCounts:
    """In how many documents each word occurs. The empty word is in all."""
    words = pc.list_flatten(part["words"]).combine_chunks().dictionary_encode()
    rows = pc.list_parent_indices(part["words"]).to_numpy()
    _, once = split_keys(distinct(pair_keys(rows, words.indices.to_numpy())))
    ids = pa.concat_arrays([pa.array([""]), words.dictionary])
    return IdCounts(ids, np.r_[len(part), np.bincount(once)])


def _tfidf(parts: Blocks[pa.Table], frequencies: IdCounts, field: Field, cache: Cache) -> Features:
    """A word's count in the text, times ln((texts + 1) / (texts that have it + 1))."""
    words = cache.broadcast(frequencies.ids[1:])
    rarity = cache.broadcast(np.log((frequencies.counts[0] + 1) / (frequencies.counts[1:] + 1)))

    def weigh(part: pa.Table) -> FeatureEntries:
        items = part["item"].to_numpy()[pc.list_parent_indices(part["words"]).to_numpy()]
        numbers = encode_ids(pc.list_flatten(part["words"]), words.value)
        keys, counts = np.unique(pair_keys(items, numbers), return_counts=True)
        items, numbers = split_keys(keys)
        return FeatureEntries.of(items, numbers, counts * rarity.value[numbers])

    return Features(labelled(field, words.value), parts.map(weigh))


def _word2vec(documents: Table, field: Field, size: int, cache: Cache) -> Features:
    if cache.engine.name != "spark":
        raise InputError("content.text=word2vec needs Spark ML. Set engine.name=spark.")
    from corate.engine.spark.word2vec import embed

    def entries(part: pa.Table) -> FeatureEntries:
        items, values = part["item"].to_numpy(), pc.list_flatten(part["vector"]).to_numpy()
        return FeatureEntries.of(
            np.repeat(items, size), np.tile(np.arange(size), len(items)), values
        )

    return Features(dimensions(field, size), cache.persist(embed(documents, size)).map(entries))
