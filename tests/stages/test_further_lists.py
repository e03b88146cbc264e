from collections import Counter, defaultdict
from itertools import permutations
from math import sqrt

import numpy as np
import pandas as pd
import pytest

from corate.core.again import freshness
from corate.errors import InputError
from corate.runs.withheld import LIST_TABLES
from corate.stages import segments
from tests.stages.shops import DAY, catalogue, lists, orders, random_shop, run

BY_AFFINITY = {"recommend__rank_by": "affinity", "method": "item"}


def scores(table):
    return table.set_index(list(table.columns[:2]))["score"].to_dict()


@pytest.mark.parametrize("seed", range(3))
def test_bought_together_follows_its_formula(local, seed):
    log = random_shop(seed)
    now = log.dropna()["time"].max()
    weights, lately, both, counts = Counter(), Counter(), Counter(), Counter()
    for _, basket in log.groupby("order_id"):
        age, items = max(now - basket["time"].max(), 0) / DAY, list(basket["item"])
        weight = (0.5 ** (age / 90) + 0.05) / sqrt(len(items))
        for item in [*items, "all"]:
            weights[item] += weight
            lately[item] += 0.5 ** (age / 14) / sqrt(len(items))
        for pair in permutations(items, 2):
            both[pair] += weight
            counts[pair] += 1
    expected = {}
    for (item, other), count in counts.items():
        gain = both[item, other] / weights[item] - weights[other] / weights["all"]
        trend = (lately[other] * weights["all"] / lately["all"] + 1) / (weights[other] + 1)
        if count > 1 and gain > 0:
            expected[item, other] = gain * (1 - 1 / count) * sqrt(min(trend, 4))
    table = run(local, log, recommend__n=20, **BY_AFFINITY)["bought_together"]
    assert scores(table) == pytest.approx(expected, abs=1e-5)
    assert list(table["baskets"]) == [counts[pair] for pair in scores(table)]
    assert (table.groupby("item")["score"].diff().dropna() <= 0).all()


def test_neither_best_sellers_coincidences_nor_refunds_are_bought_together(local):
    log = orders(
        *((f"u{n}", f"bag filler{n}", 1) for n in range(20)),
        *((None, "torch battery bag", 2) for _ in range(3)),
        ("ann", "torch fluke bag", 3),
        *((user, "torch dud bag", 3) for user in ("bo", "cy", "di")),
        *((user, "dud", 4, -1) for user in ("bo", "cy")),
        *((None, "torch fluke", 4, -1) for _ in range(3)),
    )
    assert lists(run(local, log)["bought_together"])["torch"] == ["battery"]


def test_a_guests_refund_undoes_its_own_order(local):
    log = orders(("ann", "tea", 1), *((None, "pot lid cup", 1) for _ in range(3)))
    refunds = log[log["item"] == "lid"].assign(quantity=-1)
    assert lists(run(local, pd.concat([log, refunds]))["bought_together"])["pot"] == ["cup"]


def test_views_count_only_in_a_log_without_purchases(local):
    log = orders(*(("ann", "pot cup lid", day) for day in (1, 2)), ("bo", "tea", 1))
    log = log.drop(columns="quantity")
    mixed = run(local, log.assign(event=log["item"].map({"lid": "view"}).fillna("purchase")))
    assert lists(mixed["bought_together"])["pot"] == ["cup"]
    assert lists(mixed["buy_again"])["ann"] == ["cup", "pot"]
    played = run(local, log.assign(event="play"))
    assert lists(played["bought_together"])["pot"] == ["cup", "lid"]
    assert lists(played["buy_again"])["ann"] == ["cup", "lid", "pot"]


@pytest.mark.parametrize("seed", range(3))
def test_buy_again_follows_its_formula(local, seed):
    log = random_shop(seed).dropna()
    fresh, lately = defaultdict(float), defaultdict(float)
    for row in log.itertuples():
        age = (log["time"].max() - row.time) / DAY
        fresh[row.user, row.item] += (1 + age / 30) ** -0.5
        lately[row.item] += 0.5 ** (age / 14)
    bought, buyers = Counter(log["item"]), Counter(item for _, item in fresh)
    usual = 1 - len(fresh) / len(log)
    rates = {item: (n - buyers[item] + 5 * usual) / (n + 5) for item, n in bought.items()}
    expected = {
        (user, item): total * sqrt(rates[item]) * (lately[item] + 0.1) ** 0.25
        for (user, item), total in fresh.items()
    }
    table = run(local, log, recommend__n=20, **BY_AFFINITY)["buy_again"]
    assert scores(table) == pytest.approx(expected, abs=1e-5)


def test_buy_again_prefers_the_frequent_and_recent_and_drops_the_returned(local, tmp_path):
    log = orders(
        *(("ann", "weekly sent_back barred", day) for day in (86, 93, 100)),
        *(("ann", "former", day) for day in (1, 8, 15)),
        ("ann", "bulk", 20, 500),
        ("ann", "sent_back", 100, -3),
    )
    tables = run(local, log, tmp_path, files={"rules__blocked_pairs": "user,item\nann,barred\n"})
    assert lists(tables["buy_again"]) == {"ann": ["weekly", "former", "bulk"]}


def test_an_undated_purchase_counts_half_as_much_as_the_latest():
    assert freshness(np.array([100.0 * DAY, -np.inf]), 100 * DAY).tolist() == [1, 0.5]


def test_tables_are_there_only_where_they_apply(local):
    def further(log, **changes):
        return run(local, log, **changes).keys() & LIST_TABLES.keys() - {
            "recommendations",
            "popular",
        }

    log = orders(("ann", "a b", 1), ("ann", "a", 2), ("bo", "a c c", 1))
    assert further(log) == {"similar_items", "bought_together", "buy_again"}
    assert further(log, output__lists=False) == set()
    assert further(log[log["order_id"] != "o1"], method="user") == {"bought_together"}
    assert further(log[["user", "item"]], method="user") == {"buy_again"}
    assert further(log[["user", "item", "time"]].assign(rating=4)) == {"similar_items"}


@pytest.mark.parametrize("method", ["both", "content", "hybrid"])
def test_rules_hold_in_every_list(local, tmp_path, method):
    files = {"rules__blocked_items": "a0\n", "output__audiences": "a0\na1\nunknown\n"}
    changes = {"rules__condition": "item <> 'a1'", "rules__max_per_category": 2}
    given = random_shop(0), tmp_path, catalogue()
    tables = run(local, *given, files=files, input__segment="country", method=method, **changes)
    assert lists(tables["audiences"]).keys() == {"a1"}
    for name in ("similar_items", "bought_together", "buy_again", "popular_by_segment"):
        own = lists(tables[name])
        assert "a0" not in own
        assert ("a1" in own) == ("other" in tables[name])
        assert not {"a0", "a1"} & set().union(*own.values())
        assert max(max(Counter(item[0] for item in each).values()) for each in own.values()) == 2


def test_similar_items_are_the_nearest_that_are_offered(local, tmp_path):
    files = {"rules__blocked_items": "a0\n"}
    tables = run(local, random_shop(1), tmp_path, files=files, recommend__n=3)
    near = tables["item_neighbours"].query("item != 'a0' and neighbour != 'a0'")
    near = near.groupby("item").head(3).rename(columns={"similarity": "score"})
    assert list(scores(tables["similar_items"]).items()) == list(scores(near).items())


def test_under_hybrid_a_new_item_is_like_those_of_its_kind(local):
    tables = run(local, random_shop(1), items=catalogue("b_new"), method="hybrid", recommend__n=6)
    similar = lists(tables["similar_items"])
    assert similar["b_new"] == [f"b{number}" for number in range(6)]
    assert {item[0] for item in similar["a0"][:5]} == {"a"}


def segmented_shop():
    log = orders(
        *((f"uk{n}", "tea" + " scone" * (n < 30), 700) for n in range(40)),
        *((f"fr{n}", "baguette", 700) for n in range(12)),
        *((f"fr{n}", "beret", 1) for n in range(20)),
        ("mt0", "oddity", 700),
    )
    return log.assign(country=log["user"].str[:2])


def test_a_segment_has_its_own_list_and_a_thin_one_leans_on_the_whole(local, tmp_path):
    log = segmented_shop()
    users = log[["user", "country"]].drop_duplicates()
    more = {"user": ["new", "barred", "nowhere", "first"], "country": ["fr", "fr", None, "nz"]}
    users, files = pd.concat([users, pd.DataFrame(more)]), "user,item\nbarred,baguette\n"
    changes = {"input__segment": "country", "recommend__n": 3, **BY_AFFINITY}
    files = {"rules__blocked_pairs": files}
    tables = run(local, log.drop(columns="country"), tmp_path, users=users, files=files, **changes)
    popular, listed = lists(tables["popular_by_segment"]), lists(tables["recommendations"])
    assert popular["fr"] == listed["new"] == ["baguette", "tea", "scone"]
    assert popular["mt"][:2] == popular["uk"][:2] == ["tea", "scone"]
    assert popular["nz"] == listed["first"] == listed["nowhere"] == list(tables["popular"]["item"])
    assert listed["barred"][:2] == ["tea", "scone"]
    first = tables["recommendations"].query("user == 'new'").iloc[0]
    assert (first["source"], first["reasons"][0]["value"]) == ("popular", "fr")


def test_a_user_belongs_to_the_segment_of_most_of_their_rows(local):
    log = segmented_shop()
    abroad = log[log["item"] == "baguette"].assign(country="be", item="waffle")
    tables = run(local, pd.concat([log, abroad]), input__segment="country", **BY_AFFINITY)
    popular = lists(tables["popular_by_segment"])
    assert popular["be"] == list(tables["popular"]["item"])
    assert set(popular["fr"][:2]) == {"baguette", "waffle"}


def test_an_empty_column_of_segments_gives_an_empty_table(local):
    tables = run(local, segmented_shop().assign(country=None), input__segment="country")
    assert tables["popular_by_segment"].empty


def test_too_many_segments_are_refused(local, monkeypatch):
    monkeypatch.setattr(segments, "MOST_SEGMENTS", 2)
    with pytest.raises(InputError, match=r"input\.segment=country has more than 2 values"):
        run(local, segmented_shop(), input__segment="country")


def test_what_only_guests_bought_is_offered(local):
    log = orders(("ann", "tea", 1), (None, "mug", 1), (None, "returned", 1, -1))
    assert lists(run(local, log)["recommendations"]) == {"ann": ["mug"]}


def test_every_list_is_the_same_for_any_engine_and_blocks(engine, local, tmp_path):
    log, files = random_shop(2, users=60, count=400), {"output__audiences": "a0\nb1\nc_new\n"}
    changes = {"input__segment": "country", "method": "hybrid", "recommend__diversity": 0.3}
    changes |= {"items": catalogue("c_new"), "files": files, "output__audience_size": 7}
    if engine.name == "spark":  # where a backtest takes a minute
        changes |= {"recommend__rank_by": "affinity", "output__item_neighbours": True}
    whole = run(local, log, tmp_path, **changes)
    shuffled = log.sample(frac=1, random_state=0)
    size = 2000 if engine.name == "spark" else 300
    in_blocks = run(engine, shuffled, tmp_path, engine__block_ratings=size, **changes)
    for name in LIST_TABLES:
        assert len(whole[name])
        pd.testing.assert_frame_equal(in_blocks[name], whole[name], atol=1e-6, obj=name)
