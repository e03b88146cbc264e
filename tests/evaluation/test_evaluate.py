from datetime import datetime

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from corate.errors import InputError
from corate.evaluation.display import describe
from corate.evaluation.splits import held_out
from corate.input import Paths, read_sources
from tests.driving import tables_of
from tests.evaluation.driving import by_user, evaluated, plain, sides, values, written
from tests.evaluation.outside import trec_eval


def test_every_figure_equals_that_of_outside_libraries_on_a_plain_run(
    local, ratings, ratings_file, tmp_path
):
    settings = plain(recommend__n=5, recommend__fill=False, neighbours__k=10)
    held = held_out(ratings, settings.evaluate)
    train, test = ratings[~held], ratings[held]
    train.to_csv(tmp_path / "train.csv", index=False)
    test[["user", "item"]].to_csv(tmp_path / "pairs.csv", index=False)
    paths = Paths(tmp_path / "train.csv", pairs=tmp_path / "pairs.csv")
    listed, predicted, _ = tables_of(
        read_sources(local, paths, settings), settings, "recommendations", "predictions"
    )
    raters = train.groupby("item").size().sort_values(ascending=False, kind="stable")
    seen = train.groupby("user").item.agg(set)
    lists = {
        "model": by_user(listed),
        "popular": {
            user: [item for item in raters.index if item not in seen.get(user, ())][:5]
            for user in set(ratings.user)
        },
    }
    test = test.merge(predicted).rename(columns={"predicted_rating": "model"})
    test["popular"] = test.item.map(train.groupby("item").rating.mean()).fillna(train.rating.mean())
    warm = test.user.isin(train.user)
    groups = {"all": test, "warm_users": test[warm], "cold_users": test[~warm]}
    groups["cold_items"] = test[~test.item.isin(train.item)]

    found = evaluated(
        local,
        ratings_file,
        evaluate__split="random",
        recommend__n=5,
        recommend__fill=False,
        neighbours__k=10,
        engine__block_ratings=1000,  # several blocks on both sides
    )

    assert (found["split"]["train_rows"], found["split"]["test_rows"]) == (len(train), len(test))
    for name, rows in groups.items():
        relevant = rows[rows.rating >= 4].groupby("user").item.agg(set).to_dict()
        group = found["groups"][name]
        assert (group["users"], group["ratings"]) == (len(relevant), len(rows))
        for side, own in lists.items():
            expected = trec_eval(own, relevant, 5)
            expected["rmse"] = root_mean_squared_error(rows.rating, rows[side])
            expected["mae"] = mean_absolute_error(rows.rating, rows[side])
            if shown := [item for user in relevant for item in own.get(user, ())]:
                expected["novelty"] = np.log2(len(seen) / raters[shown]).mean()
            ours = values(group[side])
            if name == "all":
                assert 0 < ours.pop("concentration") < 1
                expected["coverage"] = len(set().union(*own.values())) / len(raters)
                expected["full_lists"] = sum(len(x) == 5 for x in own.values()) / 150
            assert ours == pytest.approx(expected, abs=1e-8)
    assert found["groups"]["cold_users"]["model"]["hit_rate"]["value"] == 0  # no list is a miss


def test_a_cut_in_time_follows_from_the_share(local, ratings, ratings_file):
    train, truth, description = sides(local, ratings_file, evaluate__share=0.2)
    cut = np.sort(ratings.time)[-int(np.ceil(0.2 * len(ratings)))]
    assert datetime.fromisoformat(description["cut"]).timestamp() == cut
    assert len(truth) == (ratings.time >= cut).sum()
    assert train.time.max() < cut


def test_time_is_cut_before_repeats_are_merged(local, tmp_path):
    rows = (
        "user,item,rating,time a,x,1,2024-01-01 a,x,2,2024-03-01 a,x,5,2024-04-01 b,y,3,2024-02-01"
    )
    train, truth, _ = sides(
        local,
        written(tmp_path / "log.csv", rows),
        evaluate__split="time",
        evaluate__cut="2024-02-01",
    )
    assert train[["user", "item", "value"]].to_numpy().tolist() == [["a", "x", 1]]
    assert "y" not in set(train.item)
    assert sorted(truth.to_numpy().tolist()) == [["a", "x", 5], ["b", "y", 3]]


def test_buying_what_was_only_viewed_is_a_hit_and_buying_again_is_not_asked_for(local, tmp_path):
    rows = (
        "user,item,event,time a,x,viewed,2024-01-01 a,y,bought,2024-01-01 b,y,bought,2024-01-01 "
        "a,x,bought,2024-02-01 b,y,bought,2024-02-01"
    )
    found = evaluated(
        local,
        written(tmp_path / "log.csv", rows),
        events__seen=["bought"],
        evaluate__split="time",
        evaluate__cut="2024-02-01",
    )
    everyone = found["groups"]["all"]
    assert (everyone["users"], everyone["ratings"]) == (1, 2)
    assert everyone["model"]["ndcg"]["value"] == 1
    assert "rmse" not in everyone["model"]
    assert "any held-out item" in describe(found)


def test_hidden_items_are_found_by_content_and_reported_as_cold(local, tmp_path):
    genres = {f"i{item}": "Drama" if item % 2 else "Comedy" for item in range(60)}
    items = written(
        tmp_path / "items.csv", "item,genres " + " ".join(map(",".join, genres.items()))
    )
    fans = " ".join(f"{genre}-fan,{item}" for item, genre in genres.items())
    log = written(tmp_path / "log.csv", f"user,item {fans}")
    groups = evaluated(local, log, items, method="content", evaluate__split="items")["groups"]
    assert groups["cold_items"]["ratings"] == groups["all"]["ratings"]
    ours, popular = (groups["cold_items"][side]["ndcg"]["value"] for side in ("model", "popular"))
    assert ours == 1 > popular


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"evaluate__split": "last"}, "needs a time column"),
        ({"evaluate__split": "items"}, "Give --items"),
        ({"evaluate__cut": "2024-01-01"}, "needs a time column"),
        ({"evaluate__split": "random", "evaluate__cuts": 2}, "only used with evaluate.split=time"),
        ({"evaluate__relevant_from": 4}, "needs ratings"),
        ({"evaluate__share": 1e-9}, "and 0 to test on"),
    ],
)
def test_a_split_that_cannot_be_made_is_explained(local, cases, changes, message):
    with pytest.raises(InputError, match=message):
        evaluated(local, cases / "field" / "purchases.csv", **changes)


def test_items_that_a_rule_bars_are_not_asked_for(local, ratings, ratings_file, tmp_path):
    (tmp_path / "allowed.csv").write_text("item\ni0\ni1\n")
    held = held_out(ratings, plain().evaluate)
    offered = ratings["item"].isin(["i0", "i1"]) | ~ratings["item"].isin(ratings["item"][~held])
    allowed = str(tmp_path / "allowed.csv")
    found = evaluated(local, ratings_file, evaluate__split="random", rules__allowed_items=allowed)
    assert (
        found["groups"]["all"]["users"]
        == ratings[held & offered & (ratings.rating >= 4)].user.nunique()
    )


def test_a_bar_that_no_rating_reaches_is_explained(local, ratings_file):
    with pytest.raises(InputError, match=r"rated 8 or more \(evaluate.relevant_from\)"):
        evaluated(local, ratings_file, evaluate__relevant_from=8)


@pytest.mark.slow
def test_the_default_ranks_movielens_far_above_most_popular(local, shared):
    path = shared / "data" / "ml-latest-small" / "ratings.csv"
    found = evaluated(local, path, evaluate__split="random", recommend__rank_by="learned")
    everyone = found["groups"]["all"]
    assert found["relevant_from"] == 4
    assert everyone["model"]["ndcg"]["value"] >= 0.25
    assert everyone["popular"]["ndcg"]["value"] == pytest.approx(0.146, abs=0.02)


def test_buying_again_is_a_hit_where_seen_items_are_offered(local, tmp_path):
    log = written(
        tmp_path / "log.csv",
        "user,item,time a,x,2024-01-01 b,y,2024-01-01 b,x,2024-01-01 a,x,2024-02-01",
    )
    found = evaluated(local, log, rules__offer_seen=True, evaluate__cut="2024-02-01")
    assert values(found["groups"]["all"]["popular"])["ndcg"] == 1
    assert values(found["groups"]["all"]["model"])["hit_rate"] == 1


def test_a_blocked_pair_is_neither_asked_for_nor_offered_by_the_baselines(local, tmp_path):
    rows = (
        "user,item,time a,x,2024-01-01 b,x,2024-01-01 b,y,2024-01-01 c,x,2024-02-01 c,y,2024-02-01"
    )
    blocked = str(written(tmp_path / "blocked.csv", "user,item c,x nobody,x c,nothing"))
    found = evaluated(
        local,
        written(tmp_path / "log.csv", rows),
        rules__blocked_pairs=blocked,
        evaluate__cut="2024-02-01",
    )
    for side in ("model", "popular", "trending"):
        figures = values(found["groups"]["all"][side])
        assert (figures["ndcg"], figures["precision"]) == (1, 0.1)


def test_cold_users_join_those_whom_the_users_file_lists(local, tmp_path):
    rows = "user,item,time a,x,2024-01-01 b,x,2024-02-01 c,x,2024-02-01"
    users = written(tmp_path / "users.csv", "user,likes a,tea b,cake d,tea")
    found = evaluated(
        local,
        written(tmp_path / "log.csv", rows),
        users=users,
        evaluate__cut="2024-02-01",
        recommend__n=1,
    )
    assert found["facts"]["users"] == 4
    assert values(found["groups"]["cold_users"]["model"])["ndcg"] == 1
    assert values(found["groups"]["all"]["model"])["full_lists"] == 0.75


@pytest.mark.parametrize("changes", [{"evaluate__cut": "2024-02-01"}, {"evaluate__split": "last"}])
def test_a_refund_is_no_hit_and_nor_is_what_it_undoes(local, tmp_path, changes):
    rows = (
        "user,item,quantity,time a,x,1,2024-01-01 a,y,1,2024-01-02 a,z,1,2024-02-01 "
        "a,x,-1,2024-02-02 b,x,1,2024-01-01 b,y,2,2024-02-01 b,y,-2,2024-02-02"
    )
    _, truth, _ = sides(local, written(tmp_path / "log.csv", rows), **changes)
    assert truth[["user", "item"]].to_numpy().tolist() == [["a", "z"]]
