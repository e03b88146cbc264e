import pytest

from corate.errors import InputError
from corate.input import Paths, read_sources
from tests.driving import settings_of, tables_of

FILES = {
    "ratings": "user,item,rating\n"
    "ann,a1,5\nann,a2,4\n"
    "bob,a1,5\nbob,a2,5\nbob,a3,5\nbob,a4,4\nbob,b1,3\n"
    "cy,a1,4\ncy,a3,5\ncy,b1,4\ncy,b2,2\n"
    "loner,c1,5\n",
    "items": "item,Title,genre,stock\n"
    "a1,One,Action,1\na2,Two,Action,1\na3,Three,Action,1\na4,Four,action,1\n"
    "b1,Five,Comedy,0\nb2,Six,Comedy,1\nc1,Seven,Crime,1\nc2,Eight,Crime,1\n",
    "users": 'user,Genre\nfan,"comedy, CRIME"\nblank,\n',
    "blocked_items": "item\na1\n",
    "allowed_items": "item\na1\na2\na3\na4\nb1\nb2\nc1\n",
    "blocked_pairs": "user,item\nann,a3\nblank,a3\n",
}


@pytest.fixture
def run(local, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)

    def tables(*rule_files, catalogues=("items", "users"), **changes):
        changes |= {f"rules__{name}": str(tmp_path / name) for name in rule_files}
        if catalogues:
            changes["content__fields"] = {"title": "ignore"}
        settings = settings_of(**{"recommend__n": 4} | changes)
        paths = Paths(*(tmp_path / name for name in ("ratings", *catalogues)))
        names = "recommendations", "popular", "items"
        lists, popular, items, facts = tables_of(
            read_sources(local, paths, settings), settings, *names
        )
        return dict(list(lists.groupby("user"))), popular, items.set_index("item"), facts

    return tables


def column(rows, name="item"):
    return rows[name].tolist()


def test_everyone_gets_a_full_list_that_says_where_it_came_from(run):
    lists, popular, items, _ = run()
    assert column(popular) == ["a1", "a3", "a2", "b1"] == column(lists["blank"])
    assert column(lists["fan"]) == ["b1", "c1", "b2", "c2"]
    named = [(why[0]["kind"], why[0]["value"]) for why in lists["fan"]["reasons"][:2]]
    assert named == [("popular", "Comedy"), ("popular", "Crime")]

    assert column(lists["loner"]) == ["c2", "a1", "a3", "a2"]
    assert column(lists["loner"], "source") == ["content", "popular", "popular", "popular"]
    assert lists["loner"]["reasons"].iloc[0][0]["value"] == "genre=Crime"
    assert column(lists["loner"], "support") == [0, 0, 0, 0]
    assert lists["loner"]["predicted_rating"].between(2, 5).all()

    first = lists["ann"].iloc[0]
    assert (first["item"], first["source"], first["support"]) == ("a3", "neighbours", 2)
    assert list(first["reasons"]) == [{"kind": "similar_users", "value": None, "weight": 2}]
    assert all(rows["score"].is_monotonic_decreasing for rows in lists.values())
    assert items.loc["b1"].tolist() == ["Five", 2, 3.5]


def test_rules_hold_for_every_source_and_lists_stay_full(run):
    lists, popular, _, _ = run(
        "blocked_items",
        "allowed_items",
        "blocked_pairs",
        rules__condition="stock > 0",
        rules__max_per_category=1,
        recommend__n=3,
        engine__block_ratings=8,
    )
    assert column(popular) == ["a3", "c1", "b2"]
    assert {user: column(rows) for user, rows in lists.items()} == {
        "ann": ["a4", "c1", "b2"],
        "blank": ["a2", "c1", "b2"],
        "bob": ["b2", "c1"],
        "cy": ["a2", "c1"],
        "fan": ["c1", "b2", "a3"],
        "loner": ["a3", "b2"],
    }


def test_item_reasons_are_the_terms_of_the_score(run):
    lists, _, _, _ = run(catalogues=(), method="item", neighbours__weights="similarity")
    first = lists["ann"].iloc[0]
    assert {(why["kind"], why["value"]) for why in first["reasons"]} == {
        ("item", "a1"),
        ("item", "a2"),
    }
    assert sum(why["weight"] for why in first["reasons"]) == pytest.approx(first["score"])


def test_seen_items_can_be_offered_and_full_lists_need_no_profiles(run, tmp_path, monkeypatch):
    (tmp_path / "ratings").write_text(FILES["ratings"].replace("loner,c1,5\n", ""))
    monkeypatch.setattr("corate.outputs.item_profiles", lambda *_: pytest.fail("profiles"))
    lists, _, _, _ = run(recommend__n=2, rules__offer_seen=True)
    assert column(lists["ann"]) == ["a3", "a1"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rules__condition": "stock > 5"}, "no item is left to offer under rules.condition"),
        ({"rules__max_per_category": 1, "catalogues": ()}, "Give --items"),
    ],
)
def test_rules_that_cannot_work_are_refused(run, changes, message):
    with pytest.raises(InputError, match=message):
        run(**changes)
