from math import hypot, log, sqrt

import pandas as pd
import pytest

from corate.errors import InputError
from corate.input import Paths, read_sources
from tests.driving import settings_of, tables_of

BLEND = {"method": "hybrid", "recommend__rank_by": "affinity"}
BOOKS = """item,书名,简介
s1,三体,地球文明与外星文明在宇宙中相遇的科幻故事
s2,银河帝国,宇宙飞船穿越银河寻找外星文明的科幻经典
c1,家常菜大全,教你在厨房烹饪红烧肉和各种美味菜肴的食谱
c2,川菜入门,麻辣美味的四川菜肴食谱以及厨房烹饪技巧
h1,明朝那些事儿,讲述明朝皇帝和大臣的历史
h2,万历十五年,从一位皇帝和几位大臣看明朝历史
"""


@pytest.fixture
def run(local, tmp_path):
    def tables(ratings, items, *names, engine=local, **changes):
        (tmp_path / "ratings.csv").write_text("user,item,rating\n" + "\n".join(ratings.split()))
        (tmp_path / "items.csv").write_text(items, encoding="utf-8")
        settings = settings_of(**{"method": "content", "recommend__fill": False} | changes)
        sources = read_sources(
            engine, Paths(tmp_path / "ratings.csv", tmp_path / "items.csv"), settings
        )
        return tables_of(sources, settings, *names)[:-1]

    return tables


def by_pair(table, value):
    return table.set_index(list(table.columns[:2]))[value].to_dict()


def test_the_cosines_of_a_worked_catalogue(run):
    items = "item,genres\na,Action|Comedy\nb,Action\nc,Comedy\nd,Comedy|Drama\ne,Horror\n"
    names = "recommendations", "item_neighbours", "user_profiles", "item_profiles"
    lists, similar, users, profiles = run("u,b,5 u,c,2.5", items, *names)
    half = sqrt(0.5)
    assert by_pair(profiles, "weight")["d", "genres=Drama"] == pytest.approx(half)
    of_a = similar[similar["item"] == "a"]
    assert of_a["neighbour"].tolist() == ["b", "c", "d"]
    assert of_a["similarity"].tolist() == pytest.approx([half, half, 0.5])

    action, comedy = 1 * log(6 / 2), 0.25 * log(6 / 3)  # preference × rarity
    action, comedy = action / hypot(action, comedy), comedy / hypot(action, comedy)
    profile = {("u", "genres=Action"): action, ("u", "genres=Comedy"): comedy}
    assert by_pair(users, "weight") == pytest.approx(profile)
    scores = {("u", "a"): (action + comedy) * half, ("u", "d"): comedy * half}
    assert by_pair(lists, "score") == pytest.approx(scores)
    reasons = [(why["value"], why["weight"]) for why in lists["reasons"][0]]
    assert [value for value, _ in reasons] == ["genres=Action", "genres=Comedy"]
    assert [weight for _, weight in reasons] == pytest.approx([action * half, comedy * half])


def test_each_kind_of_column_has_its_weight(run):
    items = (
        'item,name,brand,price,embedding\na,red shoe,X,1,"[3, 4]"\nb,Red hat,X,2,"[4, 3]"\n'
        "c,blue cup,Y,3,-3 -4\n"
    )
    (similar,) = run("u,a,5", items, "item_neighbours", content__weights={"Brand": 3})
    shared, own = log(4 / 3), log(4 / 2)  # inverse document frequencies
    text = shared**2 / (shared**2 + own**2)
    cosine = (2 * text + 3 * 1 + sqrt(0.5) + 24 / 25) / 7
    assert by_pair(similar, "similarity") == pytest.approx({("a", "b"): cosine, ("b", "a"): cosine})


@pytest.mark.parametrize(
    "items",
    [
        'item,price\na,$9.50\nb,$20\nc,"$1,299.00"\n',
        "item;price\na;9,50 €\nb;20\u00a0€\nc;1.299,00 €\n",
    ],
)
def test_prices_count_as_a_spreadsheet_saves_them(run, items):
    (similar,) = run("u,a,5", items, "item_neighbours")
    near = dict.fromkeys([("a", "b"), ("b", "a"), ("b", "c"), ("c", "b")], sqrt(0.5))
    assert by_pair(similar, "similarity") == pytest.approx(near)


def test_a_chinese_catalogue_has_sensible_similar_items(run):
    similar, lists = run("u,c1,5", BOOKS, "item_neighbours", "recommendations")
    nearest = similar[similar["rank"] == 1]
    assert nearest["neighbour"].tolist() == ["c2", "c1", "h2", "h1", "s2", "s1"]
    assert lists["item"][0] == "c2"
    assert lists["reasons"][0][0]["value"] in {
        f"简介={w}" for w in ("厨房", "烹饪", "美味", "菜肴", "食谱")
    }


def test_word2vec_matches_texts_that_share_no_word(run, spark):
    topics = {"food": "bread soup rice cheese salt oil", "space": "star moon orbit comet sun mars"}
    rows = ["food,bread soup rice", "food0,cheese salt oil", "space,star moon orbit"]
    for topic, text in topics.items():
        words = text.split()
        rows += [f"{topic}{i}," + " ".join(words[i % 6 :] + words) for i in range(1, 60)]
    changes = {"content__text": "word2vec", "content__dimensions": 8, "recommend__n": 60}
    changes["engine"] = spark
    (lists,) = run("u,food,5", "item,text\n" + "\n".join(rows), "recommendations", **changes)
    assert set(lists["item"]) == {f"food{i}" for i in range(60)}


def test_hybrid_brings_in_a_new_item_whatever_the_blocks(run):
    ratings = " ".join(f"u{u},i{i},{5 - i % 2}" for u in range(12) for i in range(8) if (u + i) % 3)
    ratings += " fan,i0,5 fan,i2,5"
    items = "item,genre\nnew,Jazz\nother,Opera\n"
    items += "".join(f"i{i},{'Jazz' if i in (0, 2) else 'Rock'}\n" for i in range(8))
    changes = {"method": "hybrid", "recommend__n": 3}
    (lists,) = run(ratings, items, "recommendations", **changes)
    sources = lists[lists["user"] == "fan"].set_index("item")["source"]
    assert sources["new"] == "content"
    assert sources.drop("new").tolist() == ["neighbours", "neighbours"]

    backwards = " ".join(reversed(ratings.split()))
    (again,) = run(backwards, items, "recommendations", engine__block_ratings=40, **changes)
    pd.testing.assert_frame_equal(again, lists)


@pytest.mark.parametrize(
    ("new_items", "changes", "places"),
    [(30, {}, 0), (5, {}, 1), (30, {"content__ceiling": 10}, 10)],
)
def test_new_items_of_one_category_do_not_crowd_out_the_neighbours(run, new_items, changes, places):
    ratings = " ".join(f"u{u},i{i},5" for u in range(40) for i in range(36) if (u + i) % 3)
    ratings += " fan,i0,5 fan,i1,5"
    items = "item,genre\nodd,Opera\n" + "".join(f"i{i},Rock\n" for i in range(36 + new_items))
    (lists,) = run(ratings, items, "recommendations", **BLEND, **changes)
    assert (lists[lists["user"] == "fan"]["source"] == "content").sum() == places


def test_content_fills_with_the_popular_among_its_matches(run):
    items = "item,genre\nodd,Opera\nown,Rock\na_dud,Rock\nhit,Rock\n"
    ratings = "loner,own,5 a,hit,5 b,hit,5 c,a_dud,5"
    (lists,) = run(ratings, items, "recommendations", method="user", recommend__fill=True)
    own = lists[lists["user"] == "loner"]
    assert own["item"].tolist() == ["hit", "a_dud", "odd"]
    assert own["source"].tolist() == ["content", "content", "popular"]


@pytest.mark.parametrize(
    ("items", "changes", "message"),
    [
        ("item,vector\na,1 2\nb,1 2 3\n", {}, 'item "a" has 2 numbers, but that of item "b" has 3'),
        ("item,v\na,1 2\nb,1 x\n", {"content__fields": {"v": "vector"}}, '"b" is not a list'),
        ("item,price\na,1\nb,ask\n", {"content__fields": {"price": "number"}}, 'holds "ask"'),
        ("item,genre\na,x\n", {"content__weights": {"genres": 2}}, 'names the column "genres"'),
        ("item,stock\na,1\n", {}, "no column of categories"),
    ],
)
def test_a_catalogue_that_cannot_be_used_is_explained(run, items, changes, message):
    with pytest.raises(InputError, match=message):
        run("u,a,5", items, **changes)
