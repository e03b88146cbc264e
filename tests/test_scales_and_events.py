"""The defaults suit any scale, and behaviour as well as ratings."""

import random
from contextlib import suppress

import pytest

from corate.core.repeats import DAY
from corate.errors import InputError
from tests.driving import run_file, settings_of, sources_of, tables_of
from tests.reference import preference

RNG = random.Random(0)
ROWS = [
    (f"u{u}", f"i{i}", RNG.randint(1, 5), 0) for u in range(20) for i in RNG.sample(range(25), 8)
]


def lists(local, rows, feedback="ratings", **changes):
    sources = sources_of(local, rows, feedback=feedback)
    return tables_of(sources, settings_of(**changes), "recommendations")[0]


@pytest.mark.parametrize("feedback", ["ratings", "events"])
def test_values_times_twenty_give_the_same_lists(local, feedback):
    plain = lists(local, ROWS, feedback)
    scaled = lists(local, [(u, i, 20 * r, t) for u, i, r, t in ROWS], feedback)
    assert scaled[["user", "item"]].equals(plain[["user", "item"]])
    assert list(scaled.score) == pytest.approx(list(plain.score))


def test_a_stray_counts_as_the_top_of_the_scale(local):
    top, stray = (lists(local, [*ROWS, ("u0", "odd", rating, 0)]) for rating in (5, 999))
    assert stray.drop(columns="reasons").equals(top.drop(columns="reasons"))


@pytest.mark.parametrize("method", ["user", "item"])
def test_a_dislike_draws_in_less_than_a_favourite(local, method):
    fans = [
        (f"{kind}{n}", f"{kind} {part}", 10, 0) for kind in "ab" for n in range(3) for part in "12"
    ]
    mine = lists(local, [*fans, ("me", "a 1", -8, 0), ("me", "b 1", 10, 0)], method=method)
    scores = mine[mine.user == "me"].set_index("item").score
    assert scores["b 2"] > 10 * scores["a 2"]


def test_events_add_up_and_decay(local):
    shared = [("me", "x", 1, 100 * DAY), ("other", "x", 1, 100 * DAY)]
    rows = [*shared, ("other", "recent", 2, 100 * DAY), *[("other", "thrice", 1, 80 * DAY)] * 3]
    for half_life, ratio in ((None, 3 / 2), (10, 3 / 4 / 2)):
        found = lists(
            local, rows, "events", events__damping="none", events__half_life_days=half_life
        )
        scores = found.set_index("item").score
        assert scores["thrice"] / scores["recent"] == pytest.approx(ratio, rel=1e-5)


def test_item_reasons_are_the_largest_terms_of_the_score(local):
    chosen = settings_of(
        method="item",
        recommend__rank_by="affinity",
        engine__block_ratings=400,
        recommend__fill=False,
    )
    found, near, _ = tables_of(
        sources_of(local, ROWS), chosen, "recommendations", "item_neighbours"
    )
    weights = near.set_index(["item", "neighbour"]).weight.to_dict()
    assert len(found) > 190
    for user, item, reasons in zip(found.user, found["item"], found.reasons, strict=True):
        terms = [
            (weights.get((item, i), 0) * preference(r / 5), i) for u, i, r, _ in ROWS if u == user
        ]
        largest = [
            (i, pytest.approx(t, abs=1e-8)) for t, i in sorted(terms, reverse=True)[:3] if t > 0
        ]
        assert [(reason["value"], reason["weight"]) for reason in reasons] == largest


def test_a_purchase_without_a_rating_is_not_offered_again(local, tmp_path):
    rows = ["a,x,purchase,5", "a,y,purchase,4", "a,z,purchase,4", "b,x,purchase,5", "b,y,purchase,"]
    file = tmp_path / "orders.csv"
    file.write_text("\n".join(["user,item,event,rating", *rows, "c,x,purchase,"]))
    lists, facts = run_file(local, file, settings_of(input__scale=[2, 5]), "recommendations")
    assert lists.groupby("user")["item"].agg(set).to_dict() == {"b": {"z"}, "c": {"y", "z"}}
    assert facts["ratings"] == 4


def test_counts_without_a_header_are_not_taken_for_ratings(local, tmp_path):
    file = tmp_path / "plays.tsv"
    file.write_text("".join(f"u{at % 7}\ts{at}\t{1 + 200 // (at + 1)}\n" for at in range(200)))
    with pytest.raises(InputError, match=r"set input\.count=3"):
        run_file(local, file, settings_of())
    assert run_file(local, file, settings_of(input__count="3"))[0]["ratings"] == 200


@pytest.mark.parametrize("method", ["both", "user", "item"])
@pytest.mark.parametrize("crowd", [3, 60])
def test_dislikes_draw_no_look_alikes_and_are_never_a_reason(local, method, crowd):
    rng = random.Random(0)
    rows = [
        (f"{genre} fan {n}", f"{genre} {film}", 5, 0)
        for genre, fans in (("horror", crowd), ("comedy", 2 * crowd))
        for n in range(fans)
        for film in rng.sample(range(8), 6)
    ]
    rows += [("me", f"horror {film}", 1 + film // 2, 0) for film in range(3)]
    found = lists(local, rows, method=method, recommend__n=3)
    mine = found[found.user == "me"]
    assert mine["item"].str.startswith("comedy").tolist() == [True] * 3
    assert set(mine.source) == {"popular"}


def test_two_mistyped_ratings_do_not_set_the_scale(local):
    rows = [(f"u{n % 900}", f"i{n % 13}", 1 + n % 5, 0) for n in range(9000)]
    rows += [("u1", "typo", 45, 0), ("u2", "other typo", 45, 0)]
    chosen = settings_of(method="item", recommend__rank_by="affinity")
    popular, facts = tables_of(sources_of(local, rows), chosen, "popular")
    assert (facts["scale"], facts["strays"]) == ([1, 5], {"45": 2})
    assert not popular["item"].str.contains("typo").any()


def test_a_row_dated_2099_does_not_beat_a_later_correction(local):
    rows = [
        ("a", "x", 1, 4_070_908_800),
        ("a", "x", 5, 1_770_000_000),
        ("b", "x", 3, 1_760_000_000),
    ]
    history, _ = tables_of(sources_of(local, rows), settings_of(), "history")
    assert history.rating.tolist() == [5, 3]


def test_centred_measures_on_counts_centre_the_preferences(local):
    """Without damping, preferences are proportional to these counts. Less their means, a has
    (-1, 0, 1), b has (1, 0, -1) and c has (-2, 1, 1)."""
    counts = {"a": [1, 2, 3], "b": [3, 2, 1], "c": [1, 4, 4]}
    rows = [(u, f"i{i}", n, 0) for u, own in counts.items() for i, n in enumerate(own)]
    changes = {"neighbours__shrinkage": 0, "events__damping": "none", "method": "user"}
    chosen = settings_of(neighbours__measure="adjusted_cosine", **changes)
    near, _ = tables_of(sources_of(local, rows, feedback="events"), chosen, "user_neighbours")
    assert list(zip(near.user, near.neighbour, strict=True)) == [("a", "c"), ("c", "a")]
    assert near.similarity.tolist() == pytest.approx([3 / 12**0.5] * 2)


def test_a_setting_that_cannot_act_is_refused(local):
    with pytest.raises(InputError, match=r"events\.half_life_days cannot act"):
        lists(local, ROWS, events__half_life_days=30)


def test_a_refund_takes_back_the_latest_purchases_and_a_full_one_bars_the_item(local):
    rows = [("a", "kept", 3, 1), ("a", "kept", -1, 2), ("a", "back", 2, 1), ("a", "back", -2, 2)]
    rows += [("a", "again", 1, 1), ("a", "again", -5, 2), ("a", "again", 1, 3)]
    rows += [("b", item, 1, 1) for item in ("kept", "back", "again")]
    chosen, sources = (
        settings_of(rules__offer_seen=True),
        sources_of(local, rows, feedback="events"),
    )
    history, found, facts = tables_of(sources, chosen, "history", "recommendations")
    assert history[history.user == "a"]["item"].tolist() == ["again", "kept"]
    assert set(found[found.user == "a"]["item"]) == {"again", "kept"}
    assert (facts["ratings"], facts["cancelled"], facts["repeats"]) == (5, 5, 0)


def test_an_item_that_is_counted_in_other_units_counts_as_any_other(local, tmp_path):
    def similar(unit, stray=1):
        rows = [(u, i, r * (unit if i == "i3" else 1)) for u, i, r, _ in ROWS]
        rows.append(("u0", "i4", stray))
        lines = ["household_id,item,quantity", *(",".join(map(str, row)) for row in rows)]
        (tmp_path / "log.csv").write_text("\n".join(lines))
        return run_file(local, tmp_path / "log.csv", settings_of(), "similar_items")[0]

    assert similar(10_000).equals(similar(1))
    assert not similar(100).equals(similar(1))
    plain, strayed = (similar(1, each).groupby("item")["score"].sum() for each in (1, 10**30))
    assert strayed["i4"] / strayed.mean() > 0.8 * plain["i4"] / plain.mean()


def test_titles_come_from_the_column_that_is_named(local, tmp_path):
    (tmp_path / "log.csv").write_text("user,item\nann,1\nbob,1\n")
    (tmp_path / "items.csv").write_text("item,name,Kind\n1,X7,Bananas\n")

    def titles(**changes):
        given = tmp_path / "log.csv", settings_of(**changes), "items"
        return run_file(local, *given, items=tmp_path / "items.csv")[0]["title"].tolist()

    assert (titles(), titles(input__items_title="Kind")) == (["X7"], ["Bananas"])
    with pytest.raises(InputError, match='items_title names the column "label"'):
        titles(input__items_title="label")


def test_the_plan_says_what_the_rules_leave_and_that_titles_are_missing(local, tmp_path, caplog):
    (tmp_path / "log.csv").write_text("user,item\nann,1\nbob,1\nbob,2\n")
    (tmp_path / "items.csv").write_text("item,stock,aisle,shelf\n1,0,a,x\n2,3,b,y\n")

    def said(**changes):
        caplog.clear()
        with caplog.at_level("DEBUG", "corate"), suppress(InputError):
            run_file(
                local, tmp_path / "log.csv", settings_of(**changes), items=tmp_path / "items.csv"
            )
        return caplog.text

    text = said(rules__condition="stock > 0")
    assert "The rules leave 1 of 2 items on offer." in text
    assert "input.items_title" in text
    assert "user neighbours  " in text
    assert "user neighbours  " not in said(rules__max_per_category=1)  # of which column?
