import pandas as pd
import pytest

from corate.stages import audiences
from tests.stages.shops import DAY, catalogue, lists, random_shop, run

LOG = random_shop(3, users=150, count=600, size=15).drop(columns="country")
ITEMS = catalogue(size=15)
METHODS = [
    {},
    {"method": "hybrid"},
    {"method": "content"},
    {"method": "hybrid", "recommend__rank_by": "affinity"},
    {"method": "user", "recommend__rank_by": "affinity"},
    {"method": "item", "recommend__rank_by": "affinity"},
]
ALL_PAIRS = pd.merge(LOG[["user"]].dropna().drop_duplicates(), ITEMS[["item"]], how="cross")


def buyers(item):
    return set(LOG.query("item == @item")["user"].dropna())


def range_of(user):
    return "abc"[int(user[1:]) % 3]


@pytest.mark.parametrize("changes", METHODS, ids=str)
def test_an_audience_likes_the_items_range_and_lacks_the_item(local, tmp_path, changes):
    files = {"output__audiences": "a0\nb0\n", "rules__allowed_items": "a0\na1\nc0\n"}
    given = LOG, tmp_path, ITEMS
    tables = run(local, *given, files=files, output__audience_size=6, **changes)
    found = lists(tables["audiences"])
    assert found.keys() == {"a0", "b0"}
    for item, users in found.items():
        assert len(users) == 6
        assert not buyers(item) & set(users)
        assert sum(range_of(user) == item[0] for user in users) >= 5


def test_buyers_join_an_audience_where_seen_items_are_offered(local, tmp_path):
    files = {"output__audiences": "a0\n"}
    best = lists(run(local, LOG, tmp_path, files=files, rules__offer_seen=True)["audiences"])["a0"]
    assert buyers("a0") <= set(best)
    files["rules__blocked_pairs"] = f"user,item\n{best[0]},a0\n"
    tables = run(local, LOG, tmp_path, files=files, rules__offer_seen=True)
    assert set(lists(tables["audiences"])["a0"]) == set(best[1:])


def test_audiences_are_the_best_pairs_however_many_go_at_a_time(local, tmp_path, monkeypatch):
    monkeypatch.setattr(audiences, "_MOST_AT_A_TIME", 2)
    files, wanted = {"output__audiences": "a0\na1\nb0\n"}, ["a0", "a1", "b0"]
    changes = METHODS[-1] | {"output__audience_size": 9, "engine__block_ratings": 500}
    tables = run(local, LOG, tmp_path, pairs=ALL_PAIRS, files=files, **changes)
    known, pairs = LOG.dropna(), tables["predictions"]
    ages = (known["time"].max() - known["time"]) / DAY
    pairs["score"] *= (
        pairs["user"].map(((1 + ages / 30) ** -0.5).groupby(known["user"]).sum()) ** 0.5
    )
    ranked = pairs.sort_values(["score", "user"], ascending=[False, True])
    expected = {
        item: [user for user in ranked["user"][ranked["item"] == item] if user not in buyers(item)]
        for item in wanted
    }
    assert lists(tables["audiences"]) == {item: users[:9] for item, users in expected.items()}


@pytest.mark.parametrize("changes", METHODS, ids=str)
def test_pairs_are_scored_on_events_as_the_lists_are(local, changes):
    new = ALL_PAIRS.query("item == 'b0'").assign(item="b_new")
    strangers = pd.DataFrame({"user": ["nobody", "u001"], "item": ["a0", "nothing"]})
    pairs = pd.concat([ALL_PAIRS, new, strangers])
    tables = run(
        local, LOG, items=catalogue("b_new", size=15), pairs=pairs, recommend__n=3, **changes
    )
    scored = tables["predictions"].set_index(["user", "item"])["score"]
    assert len(scored) == len(pairs)
    assert scored["nobody", "a0"] == scored["u001", "nothing"] == 0
    if changes.get("method") in ("content", "hybrid"):
        means = scored[:, "b_new"].groupby(range_of).mean()
        assert means["b"] > 2 * max(means["a"], means["c"])
    if changes != METHODS[3]:  # whose lists weigh content for each user
        listed = tables["recommendations"].query("score > 0").set_index(["user", "item"])["score"]
        assert len(listed) > 300
        assert list(scored[listed.index]) == pytest.approx(list(listed), abs=1e-6)
