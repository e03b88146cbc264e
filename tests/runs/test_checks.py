from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corate.errors import CheckError
from corate.runs.figures import Tally
from tests.runs.handmade import lists, publish, varied

SAME_FOR_ALL = lists({f"u{user}": ["a", "b", "c"] for user in range(10)})


@pytest.mark.parametrize(
    ("night", "objection"),
    [
        ({"ratings": 80}, "ratings fell by 20%, from 100 to 80"),
        ({"recommendations": varied(users=8)}, "users served fell by 20%"),
        ({"recommendations": lists({})}, "users served fell by 100%"),
        ({"recommendations": SAME_FOR_ALL}, "collapsed onto a few items"),
        (
            {"recommendations": lists({f"u{u}": [f"i{u}"] for u in range(10)}, "popular")},
            "users with a personal list fell by 100%",
        ),
    ],
)
def test_refused_unless_forced(tmp_path, night, objection):
    publish(tmp_path)
    with pytest.raises(CheckError, match=objection):
        publish(tmp_path, **night)
    assert objection in publish(tmp_path, force=True, **night).manifest["overridden_checks"][0]


@pytest.mark.parametrize(
    "night",
    [
        {"ratings": 81},
        {"ratings": 10_000},
        {"recommendations": varied(users=9)},
        {"recommendations": lists({f"u{u}": [f"i{u // 3}"] for u in range(10)})},
    ],
)
def test_ordinary_changes_pass(tmp_path, night):
    publish(tmp_path)
    assert publish(tmp_path, **night).manifest["overridden_checks"] == []


def test_lists_that_were_always_alike_pass(tmp_path):
    publish(tmp_path, SAME_FOR_ALL)
    assert publish(tmp_path, SAME_FOR_ALL).manifest["lists"]["variety"] == 1


@given(
    st.lists(st.lists(st.sampled_from("abcdef"), min_size=1, unique=True), min_size=1, max_size=8),
    st.integers(0, 20),
)
def test_figures_equal_a_comparison_of_all_pairs_of_lists(chosen, cut):
    table = lists({f"u{user}": items for user, items in enumerate(chosen)})
    figures = Tally.of(table[:cut]).merge(Tally.of(table[cut:])).figures()
    common = sum(len(set(one) & set(other)) for one in chosen for other in chosen)
    assert figures["variety"] == pytest.approx(len(table) * len(chosen) / common, abs=1e-6)
    assert figures["users_served"] == len(chosen)
    assert figures["items_listed"] == len(Counter(item for items in chosen for item in items))
