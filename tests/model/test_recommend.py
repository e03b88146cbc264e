from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import corate
from corate.errors import InputError
from corate.model import by_ranker
from corate.stages import model_tables
from tests.model.logs import EARLIER, ITEMS, VISIT, named, published, rated, same, shop

CASES = {
    "purchases": (shop, {}),
    "ratings": (lambda: rated(shop()), {}),
    "no times": (lambda: shop().drop(columns="timestamp"), {}),
    "last visit": (shop, {"ranker.backtest": "last"}),
    "cap": (shop, {"rules.max_per_category": 2, "rules.condition": "category <> 'shelf 2'"}),
    "diversity": (shop, {"recommend.diversity": 0.6, "recommend.popularity_exponent": -0.5}),
    "affinity": (lambda: rated(shop()), {"recommend.rank_by": "affinity"}),
    "affinity and rules": (
        shop,
        {"recommend.rank_by": "affinity", "recommend.diversity": 0.6, "rules.max_per_category": 2},
    ),
}


@pytest.fixture
def nightly_weights(monkeypatch):
    monkeypatch.setattr(by_ranker, "_SPREADS_BELOW", np.inf)


@pytest.mark.usefixtures("nightly_weights")
@pytest.mark.parametrize("case", CASES)
def test_a_new_list_is_the_one_that_the_run_gave_a_user_with_that_history(case, monkeypatch):
    monkeypatch.setattr(model_tables, "_LINKS_IN_A_PART", 500)
    monkeypatch.setattr(model_tables, "_PAIRS_IN_A_PART", 300)
    log, settings = CASES[case]
    model = corate.fit(log(), ITEMS, settings={"method": "item"} | settings)
    assert bool(model.manifest["facts"]["ranker"]) != case.startswith("affinity")
    same(model.recommend(items=VISIT), published(model, 3))
    same(model.recommend(1, VISIT), published(model, 2))


@pytest.mark.usefixtures("nightly_weights")
def test_a_user_is_offered_their_own_items_again_but_a_cart_is_not():
    model = corate.fit(shop(), settings={"method": "item", "rules.offer_seen": True})
    same(model.recommend(1, VISIT), published(model, 2))
    assert {"103", "117"} <= set(model.recommend(1, VISIT, 80)["item"])
    assert not {"103", "117"} & set(model.recommend(items=VISIT, n=80)["item"])


def test_a_known_user_alone_gets_the_published_list(model):
    for user in (1, 10, 259):
        same(model.recommend(user), published(model, user))
    same(model.recommend(10, n=3), published(model, 10)[:3])


def test_a_longer_list_goes_on_from_the_published_one(model):
    longer = model.recommend(1, n=500)
    same(longer[:10], published(model, 1))
    assert sorted(map(int, longer["item"])) == sorted(set(ITEMS["item"]) - set(EARLIER))
    assert longer["score"].is_monotonic_decreasing
    assert longer["score"][10:30].min() > 0  # ranked, and not just filled


def test_the_cap_counts_the_published_rows_of_a_longer_list():
    model = corate.fit(shop(), ITEMS, settings={"rules.max_per_category": 2})
    for user in (1, None):
        shelves = model.recommend(user, n=30)["item"].astype(int) % 8
        assert list(shelves.value_counts()) == [2] * 8


def test_what_is_unknown_is_left_out_of_the_question(model):
    popular = model.table("popular")
    for answer in (model.recommend(), model.recommend("nobody", ["nothing", None, "\ud800"])):
        assert answer[["item", "rank", "score"]].equals(popular)
    longer = model.recommend(n=30)
    assert len(longer) == 30 and longer[["item", "rank", "score"]][:10].equals(popular)
    assert longer["score"].is_monotonic_decreasing and longer["score"].min() > 0
    same(model.recommend("nobody", [*VISIT, "nothing"]), model.recommend(items=VISIT))
    same(model.recommend(10, ["nothing"]), published(model, 10))


def test_ids_may_come_in_any_form(model):
    expected = model.recommend("1", ["103"])
    for user, items in [
        (1, 103),
        (1.0, "103"),
        (np.int32(1), np.array([103.0, 103.0])),
        (Decimal("1.00"), pd.Series([103], [7])),
        ("1.0", pa.array([103])),
    ]:
        same(model.recommend(user, items), expected)


def test_a_dislike_draws_nothing():
    model = corate.fit(rated(shop()))
    answer = model.recommend(items={103: 1, 117: 5})
    because = {value for reasons in answer["reasons"] for _, value in named(reasons)}
    assert "117" in because and "103" not in because
    assert "103" not in set(answer["item"])


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"n": 0}, "whole number"),
        ({"n": 2.5}, "whole number"),
        ({"items": {103: "five"}}, "Give a number"),
        ({"items": {103: -1}}, "above 0"),
        ({"user": VISIT}, "A cart goes in items="),
        ({"items": ITEMS}, "column of ids"),
    ],
)
def test_a_bad_question(model, question, message):
    with pytest.raises(InputError, match=message):
        model.recommend(**question)


def test_threads_share_a_model(model, out):
    loaded, carts = corate.load(out), [[item, 100] for item in ITEMS["item"]]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda cart: loaded.recommend(items=cart), carts))
    for cart, answer in zip(carts, answers, strict=True):
        same(answer, model.recommend(items=cart))


def test_similar_items(model):
    similar = model.similar_items(103, n=5)
    assert list(similar.columns) == ["item", "rank", "score"]
    assert [int(item) % 8 for item in similar["item"]] == [103 % 8] * 5
    longer = model.similar_items("103", n=25)
    assert longer[:5].equals(similar) and longer["item"].nunique() == 25
    assert model.similar_items("nothing").empty


@pytest.mark.slow
def test_the_next_visit_helps_to_predict_the_one_after(shared):
    from scripts.benchmarks.accuracy_tasks import read_log
    from scripts.benchmarks.model import next_visits

    log = read_log(shared / "data/online-retail/purchases.csv.gz")
    found = next_visits(log, "2011-11-01", {})
    assert found["with the visit added"] > found["the same, without what the visit had"]
    assert found["with the visit added"] > found["published list"]
