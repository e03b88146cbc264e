"""What a run learns from its own past, and what it must not."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from corate.core.timeline import DAY
from corate.engine import LocalEngine
from corate.errors import InputError
from tests.driving import run_file, settings_of, sources_of, tables_of
from tests.ranker.logs import START, shop, without_times

ROWS = shop()


def run(engine, rows, *names, chunks=1, feedback="presence", **changes):
    sources = sources_of(engine, rows, chunks, feedback=feedback)
    return tables_of(sources, settings_of(**changes), *(names or ["recommendations"]))


@pytest.fixture(scope="module")
def default(local):
    return run(local, ROWS, "recommendations", "popular", "user_neighbours")


def test_the_default_run_learns_in_time_and_says_so(default):
    lists, _, neighbours, facts = default
    ranker = facts["ranker"]
    assert (ranker["backtest"], ranker["windows"]) == ("time", 3)
    assert ranker["users"] > 100
    assert set(ranker["importance"]) == {
        "item neighbours",
        "user neighbours",
        "follows",
        "trending",
    }
    assert ranker["weights"]["trend over 4 days"] > 0
    assert len(lists) == 1500
    assert len(neighbours)
    kinds = Counter(reason["kind"] for reasons in lists["reasons"] for reason in reasons)
    assert {"trending", "item", "similar_users"} <= set(kinds)
    assert not {*zip(lists["user"], lists["item"], strict=True)} & {row[:2] for row in ROWS}
    assert lists.groupby("user")["score"].is_monotonic_decreasing.all()


def test_lists_predict_the_next_days_better_than_affinity(local):
    rows, cut = shop(1, users=300, days=70), START + 63 * DAY
    later = {row[:2] for row in rows if row[3] >= cut}

    def hits(**changes):
        lists, _ = run(local, [row for row in rows if row[3] < cut], recommend__n=5, **changes)
        return len(later & {*zip(lists["user"], lists["item"], strict=True)})

    assert hits() > 1.3 * hits(recommend__rank_by="affinity")


def test_any_blocks_and_row_order_give_the_same_lists(default):
    engine, blocks = LocalEngine(3), {"engine__block_ratings": 2000}
    engine.shares_memory = False
    lists, popular, facts = run(
        engine, ROWS[::-1], "recommendations", "popular", chunks=3, **blocks
    )
    assert facts["ranker"] == default[3]["ranker"]
    pd.testing.assert_frame_equal(popular, default[1])
    pd.testing.assert_frame_equal(lists.drop(columns="reasons"), default[0].drop(columns="reasons"))


def test_guests_move_the_trends_and_links_are_gathered_in_batches(engine, local, tmp_path):
    lines = [f"{user},{item},{time}" for user, item, _, time in shop(users=60, days=20)]
    lines += [f",i7,{START + 19 * DAY + n}" for n in range(300)]
    (tmp_path / "log.csv").write_text("\n".join(["user,item,time", *lines]))

    def tables(engine, **changes):
        chosen = settings_of(method="item", ranker__horizon_days=8, output__lists=False, **changes)
        return run_file(engine, tmp_path / "log.csv", chosen, "recommendations", "popular")

    lists, popular, _ = tables(engine, engine__block_ratings=1800)
    pd.testing.assert_frame_equal(lists.iloc[:, :4], tables(local)[0].iloc[:, :4])
    assert popular["item"][0] == "i7"


def test_nothing_after_the_cut_reaches_the_backtests_features(local):
    """The future has a new top rating, new pairs that go together, and a best seller. None of it
    is a hit, since its users are new. So it can change the weights only by a leak."""
    end = START + 60 * DAY - 1
    rated = [(user, item, 4 + len(item) % 2, time) for user, item, _, time in ROWS]
    rated.append(("last", "i0", 4, end))
    planted = [(f"z{n}", item, 7, end - DAY) for n in range(80) for item in ("i1", "i2", "i3")]
    changes = {"feedback": "ratings", "ranker__horizon_days": 6}
    plain, leaky = (run(local, rows, **changes)[-1] for rows in (rated, rated + planted))
    assert (plain["scale"], leaky["scale"]) == ([4, 5], [4, 7])
    assert leaky["ranker"] == plain["ranker"]


@pytest.mark.parametrize(
    ("rows", "changes", "backtest", "signals"),
    [
        (without_times(ROWS), {}, "random", {"item neighbours", "user neighbours", "popular"}),
        (
            ROWS,
            {"ranker__backtest": "last", "method": "item"},
            "last",
            {"item neighbours", "follows", "popular"},
        ),
        (
            ROWS,
            {"method": "user", "rules__offer_seen": True},
            "time",
            {"user neighbours", "follows", "trending", "again"},
        ),
    ],
)
def test_each_method_and_log_has_its_own_signals(local, rows, changes, backtest, signals):
    ranker = run(local, rows, **changes)[-1]["ranker"]
    assert (ranker["backtest"], set(ranker["importance"])) == (backtest, signals)


def test_where_nobody_returns_the_last_visits_are_held_out(local):
    rows = [
        (user, item, 1, START + int(user[1:]) * DAY + time // 10_000 % 3000)
        for user, item, _, time in ROWS
    ]
    assert run(local, rows)[-1]["ranker"]["backtest"] == "last"


def test_a_log_too_small_for_a_backtest_is_ranked_by_affinity(local):
    rows = shop(users=20)
    lists, facts = run(local, rows)
    assert facts["ranker"] is None
    pd.testing.assert_frame_equal(lists, run(local, rows, recommend__rank_by="affinity")[0])


def test_an_item_that_stopped_selling_leaves_the_lists(local):
    rows = shop(days=240) + [(f"u{n}", "gone", 1, START + n % 90 * DAY) for n in range(20, 150)]
    for rank_by, listed in (("affinity", True), ("learned", False)):
        tables = run(local, rows, "recommendations", "popular", recommend__rank_by=rank_by)[:2]
        assert [(table["item"] == "gone").any() for table in tables] == [listed] * 2


def test_newcomers_are_offered_what_newcomers_take(local):
    """The regulars' staple outsells the starter kit, which is all that a newcomer buys."""
    staple = [
        (f"u{n}", "staple", 1, START + day * DAY) for n in range(60) for day in range(20, 60, 3)
    ]
    kit = [(f"new{n}", "kit", 1, START + n * DAY / 8) for n in range(480)]
    assert run(local, ROWS + staple + kit, "popular")[0]["item"][0] == "kit"


def test_beside_items_and_times_all_user_neighbours_are_published_without_learned_weights(
    local, default
):
    alone = run(local, ROWS, "user_neighbours", method="user")[0]
    pd.testing.assert_frame_equal(default[2].drop(columns="weight"), alone.drop(columns="weight"))
    assert default[2]["weight"].equals(default[2]["similarity"])
    assert not alone["weight"].equals(alone["similarity"])


def test_one_row_in_the_far_future_moves_nothing(local, default):
    _, popular, facts = run(
        local, [*ROWS, ("late", "i0", 1, 4_070_908_800)], "recommendations", "popular"
    )
    assert facts["newest"] == default[3]["newest"]
    assert facts["ranker"]["cut"] == default[3]["ranker"]["cut"]
    assert popular["item"].tolist()[:3] == default[1]["item"].tolist()[:3]


def test_what_a_user_buys_regularly_comes_first_and_says_why(local):
    habits = [
        (f"u{n}", f"i{n % 60}", 1, START + day * DAY) for n in range(150) for day in range(2, 60, 4)
    ]
    lists, _ = run(local, ROWS + habits, rules__offer_seen=True)
    first = lists[lists["rank"] == 1]
    assert np.mean(first["item"] == [f"i{int(user[1:]) % 60}" for user in first["user"]]) > 0.9
    assert np.mean([reasons[0]["kind"] == "again" for reasons in first["reasons"]]) > 0.9
    bought = Counter(row[:2] for row in ROWS + habits)
    for user, item, reasons in zip(lists["user"], lists["item"], lists["reasons"], strict=True):
        assert bought[user, item] > 1 or "again" not in [reason["kind"] for reason in reasons]


def test_the_popularity_exponent_and_the_fill_act_on_learned_lists(local, default):
    raters = Counter(item for _, item in {row[:2] for row in ROWS})
    lists, _ = run(local, ROWS, recommend__popularity_exponent=-2, recommend__fill=False)
    assert lists["item"].map(raters).mean() < 0.95 * default[0]["item"].map(raters).mean()
    assert set(lists["source"]) == {"neighbours"}


def test_hybrid_learns_that_new_items_sell_by_their_content(local, tmp_path):
    """Every day brings a new item in each aisle, which its aisle's users buy for a week."""
    rng, lines = np.random.default_rng(0), ["user,item,time"]
    for user in range(240):
        for day in rng.integers(40, size=8):
            lines.append(f"u{user},a{user % 6}d{day - rng.integers(3)},{START + day * DAY}")
    (tmp_path / "log.csv").write_text("\n".join(lines))
    items = "".join(
        f"a{aisle}d{day},aisle {aisle}\n" for aisle in range(6) for day in range(-2, 43)
    )
    (tmp_path / "items.csv").write_text("item,category\n" + items)
    chosen = settings_of(method="hybrid", recommend__n=5)
    lists, facts = run_file(
        local, tmp_path / "log.csv", chosen, "recommendations", items=tmp_path / "items.csv"
    )
    assert facts["ranker"]["importance"]["content"] > 0.1
    new = lists[lists["item"].str.contains("d4[012]")]
    assert len(new) > 240
    assert (new["item"].str[1].astype(int) == new["user"].str[1:].astype(int) % 6).mean() > 0.95
    assert (new["source"] == "content").mean() > 0.95


def test_a_backtest_in_time_needs_times(local, cases):
    with pytest.raises(InputError, match="needs a time column"):
        run_file(local, cases / "worked/critics.csv", settings_of(ranker__backtest="time"))
