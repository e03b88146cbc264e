"""Nested fields, lists of items and partition folders give the rows of a flat file."""

import json

import pyarrow as pa
import pytest

from corate.errors import InputError
from corate.input import Paths, read_sources
from corate.settings import load_settings
from tests.input.reading import parquet, read, rows_of

ORDERS = [
    {"who": {"id": 1}, "event": "buy", "items": [{"sku": "x", "n": 2}, {"sku": "y", "n": None}]},
    {"who": {"id": 1}, "event": "page_view", "items": None},
    {"who": {"id": 2}, "event": "click", "items": []},
    {"who": {"id": 2}, "event": "view", "items": [{"sku": "x", "n": 3}]},
]
LINES = "".join(json.dumps(order) + "\n" for order in ORDERS)
FORMS = {
    "JSON Lines": LINES,
    "JSON Lines of mixed types": LINES.replace('"id": 2', '"id": "2"'),
    "JSON": json.dumps(ORDERS),
    "Parquet": parquet(pa.Table.from_pylist(ORDERS)),
}
PATHS = ["input.user=who.id", "input.item=items.sku", "input.count=items.n"]


@pytest.mark.parametrize("form", FORMS)
def test_a_list_of_products_gives_a_row_for_each(form):
    result = read(FORMS[form], *PATHS)
    assert result.triples() == [("1", "x", 4), ("1", "y", 2), ("2", "x", 3)]
    assert result.dropped == {"event without weight": 1, "empty list of items": 1}
    assert read(FORMS[form], *PATHS, "input.where=items.n > 2").triples() == [("2", "x", 3)]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("wrong", "advice"), [("user=who", "who.id"), ("item=items", "items.sku")])
def test_an_object_is_never_an_id(form, wrong, advice):
    with pytest.raises(InputError, match=f'an object is no id.*="{advice}"'):
        read(FORMS[form], *PATHS, f"input.{wrong}")


def test_lists_of_plain_ids_maps_and_missing_fields():
    expected = [("a", "1", 5), ("a", "2", 7)]
    lists = {"user": ["a"], "item": [[1, 2]], "qty": [[5, 7]]}
    assert read(parquet(lists)).triples() == expected
    assert read('{"user": "a", "item": [1, 2], "qty": [5, 7]}').triples() == expected
    with pytest.raises(InputError, match="differ in length"):
        read(parquet(lists | {"qty": [[5]]}))
    tags = pa.array([[("page", "p"), ("sku", "x")]], pa.map_(pa.string(), pa.string()))
    assert read(parquet({"user": [1], "tags": tags}), "input.item=tags.sku").column("item") == ["x"]
    with pytest.raises(InputError, match='in place of "id" there is "sku", "n"'):
        read(FORMS["Parquet"], *PATHS, "input.item=items.id")


def test_an_object_that_is_only_named_like_a_basket_is_left_out():
    row = {"user": "a", "item": "x", "rating": 1, "session": {"id": 1}, "title": {"en": "X"}}
    for content in (json.dumps(row), parquet(pa.Table.from_pylist([row]))):
        assert read(content).column("basket") == [0]


DAY = 1774137600


@pytest.mark.parametrize(
    ("content", "folders", "row"),
    [
        ("user,item\na,x\n", {"rating": "1", "shard": "7"}, {"value": 1}),
        (f"a,x,{DAY}\n", {"rating": "1"}, {"value": 1, "time": DAY}),
        ("user,item,rating\na,x,5\n", {"rating": "1", "stars": "2"}, {"value": 5}),
        ("item,rating\nx,5\n", {"user_id": "a"}, {"value": 5}),
        ("item\nx\n", {"user": "a"}, {}),
        ("user,item\na,x\n", {"year": "2026", "month": "3", "day": "22"}, {"time": DAY}),
        ("user,item\na,x\n", {"year": "2026", "month": "03"}, {"time": DAY - 21 * 86_400}),
        ("user,item\na,x\n", {"dt": "2026-03-22", "hour": "01"}, {"time": DAY + 3600}),
        ("user,item,time\na,x,00:01\n", {"dt": "2026-03-22"}, {"time": DAY + 60}),
        (f"user,item,ts\na,x,{DAY}\n", {"dt": "2026-03-22", "hour": "1"}, {"time": DAY}),
        (f"a,x,4,{DAY}\n", {"dt": "2020-01-01"}, {"value": 4, "time": DAY}),
        ("user,item\na,x\n", {"day": "3"}, {}),
    ],
)
def test_partition_folders_supply_any_column(content, folders, row):
    assert read(content, folders=folders).rows == [{"user": "a", "item": "x", **row}]


def test_settings_and_catalogues_take_folders_too():
    content, folders = "user,item\na,x\n", {"mark": "2", "shop": "uk"}
    assert read(content, "input.rating=mark", folders=folders).column("value") == [2]
    assert not read(content, "input.where=shop = 'fr'", folders=folders).rows
    assert read(content, folders={"rating": ""}).dropped == {"not rated": 1}
    items = read("sku,title\nx,Hat\n", kind="items", folders={"Brand": "Acme"})
    assert items.rows == [{"item": "x", "title": "Hat", "brand": "Acme"}]


def test_nested_fields_of_a_spark_frame(spark):
    from corate.engine.spark.session import sql

    frame = sql(spark.sc).sql(
        "select named_struct('id', 1) as who, 'buy' as event, "
        "array(named_struct('sku', 'x', 'n', 2), named_struct('sku', 'y', 'n', 3)) as items"
    )
    settings = load_settings(None, [*PATHS, "input.where=items.n > 2"])
    log = read_sources(spark, Paths(frame), settings).interactions
    assert rows_of(log.chunks, "user", "item", "value") == [("1", "y", 6)]
