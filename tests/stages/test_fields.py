import numpy as np
import pyarrow as pa
import pytest

from corate.data.attributes import Categories
from corate.stages.features import quarter_turn
from corate.stages.fields import kind_of, separators_of
from corate.stages.text import words_of


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("title", ["1984", "2012"], "text"),
        ("description", ["red shoe"], "text"),
        ("blurb", ["A long walk across the moors in the rain"], "text"),
        ("内容", ["一部关于宇宙飞船和外星文明的小说"], "text"),
        ("genres", ["Action|Comedy"], "category"),
        ("colour", ["red", "dark blue"], "category"),
        ("category_id", ["3", "4"], "category"),
        ("shop_id", ["3", "3", "4"], "category"),
        ("imdbid", ["114709", "113497"], "ignore"),
        ("price", ["9.99", "1e3", "1,200"], "number"),
        ("price", ["$9.99", "£ 5", "12 €"], "number"),
        ("cost", ["$", "$$", "$$$"], "category"),
        ("embedding", ["[0.1, -2e-3]", "0.3 0.4"], "vector"),
        ("picture", ["https://example.com/1.png"], "ignore"),
        ("in_stock", ["true", "false"], "ignore"),
        ("ean", ["4006381333931", "4006381333948"], "ignore"),
        ("qty on hand", ["3", "4"], "ignore"),
        ("added", ["12/03/2026"], "ignore"),
        ("anything", [], "ignore"),
    ],
)
def test_a_columns_kind_is_told_from_its_name_and_cells(name, cells, kind):
    assert kind_of(name, pa.array(cells, pa.string())) == kind


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["Action|Comedy", " action | Drama", "(no genres listed)"], ["Action", "Comedy", "Drama"]),
        (["Action, Comedy", "Comedy", "Action"], ["Action", "Comedy"]),
        (["Acme, Inc.", "Zenith, Inc."], ["Acme, Inc.", "Zenith, Inc."]),
        (["科幻、小说", "小说"], ["小说", "科幻"]),
    ],
)
def test_categories_are_split_as_people_write_them(cells, names):
    cells = pa.array(cells)
    assert Categories.of(cells, separators_of(cells)).names.to_pylist() == names


def test_words_of_any_script():
    words = words_of(
        pa.array(["Fantômas, the (1913)", None, "我爱科幻小说", "हिन्दी गीत"])
    ).to_pylist()
    assert words[:2] == [["fantômas", "the", "1913"], []]
    assert {"科幻", "小说"} <= set(words[2])
    assert words[3] == ["हिन्दी", "गीत"]


def test_near_numbers_are_alike_whatever_the_outliers():
    entries = quarter_turn(np.arange(3), np.array([1.0, 2.0, 1e9]))
    vectors = np.zeros((3, 2))
    vectors[entries.items, entries.features] = entries.values
    np.testing.assert_allclose(vectors, [[1, 0], [0.5**0.5, 0.5**0.5], [0, 1]])
