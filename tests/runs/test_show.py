import json
import subprocess
import sys

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corate import load
from tests.runs.handmade import LISTS, lists, publish
from tests.runs.nights import write_ratings

HOSTILE = "[red]\x1b[2J\x9b\n:smile:"


def neighbours(axis, owner, other):
    row = {axis: owner, "neighbour": other, "rank": 1, "similarity": 0.75, "overlap": 4}
    return pa.Table.from_pylist([row | {"weight": 0.5}])


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    path = tmp_path_factory.mktemp("show")
    rows = lists({"007": ["1", "2", HOSTILE], "7": ["2"]}).to_pylist()
    rows[1]["reasons"] = [
        {"kind": "item", "value": "3", "weight": 0.4},
        {"kind": "attribute", "value": "genres=Comedy", "weight": 0.1},
    ]
    rows[2]["reasons"] = [{"kind": "popular", "value": None, "weight": 1.0}]
    publish(
        path,
        pa.Table.from_pylist(rows, LISTS),
        users=pa.table(
            {"user": ["007", "7", "bot"], "ratings": [5, 1, 4], "mean_rating": [2.5, 4.0, 3.0]}
        ),
        items=pa.table(
            {
                "item": ["1", "2", "3", HOSTILE],
                "title": ["Alien", "霸王别姬", "Heat", HOSTILE],
                "ratings": [9, 8, 7, 1],
                "mean_rating": [4.0] * 4,
            }
        ),
        popular=pa.table({"item": ["3", "1"], "rank": [1, 2], "score": [0.9, 0.8]}),
        user_neighbours=neighbours("user", "007", "7"),
        item_neighbours=neighbours("item", "1", "3"),
    )
    return path


def test_a_list_with_titles_reasons_and_neighbours(out, corate):
    status, said = corate("show", out, "--user", "007")
    lines = [" ".join(line.split()) for line in said.splitlines()]
    assert status == 0
    assert lines[0].startswith("User 007: 5 ratings, mean 2.50.")
    assert lines[3:7] == [
        "1 Alien [1] 1.000 3.50 * neighbours",
        "liked by 2 similar users",
        "2 霸王别姬 [2] 0.500 2.50 neighbours",
        "because of Heat; matches genres=Comedy",
    ]
    assert lines[-1] == "1 7 0.750 4"


def test_ids_cannot_steer_the_terminal(out, corate):
    said = corate("show", out, "--user", "007")[1] + corate("show", out, "--user", "\x1b[2J")[1]
    as_json = corate("show", out, "--user", "007", "--json")[1]
    assert r"[red]\u001b[2J\u009b\u000a:smile:" in said
    assert not {"\x1b", "\x9b"} & set(said + as_json)
    listed = json.loads(as_json)["recommendations"]
    assert [(row["item"], row["above_mean"]) for row in listed] == [
        ("1", True),
        ("2", False),
        (HOSTILE, None),
    ]


@pytest.mark.parametrize("flag", ["--user", "--item"])
def test_an_unknown_id_gets_the_popular_list_as_such(out, corate, flag):
    status, said = corate("show", out, flag, "07")
    assert status == 0
    assert '"07" is unknown' in said
    assert "most popular" in said
    found = json.loads(corate("show", out, flag, "07", "--json")[1])
    assert (found["known"], [row["title"] for row in found["popular"]]) == (
        False,
        ["Heat", "Alien"],
    )


def test_a_user_without_a_list_is_not_unknown(out, corate):
    assert "No recommendations" in corate("show", out, "--user", "bot")[1]


def test_similar_items(out, corate):
    assert corate("show", out, "--item", "1")[1].split()[-5:] == ["1", "Heat", "[3]", "0.750", "4"]
    assert "No item is similar" in corate("show", out, "--item", "2")[1]


def test_similar_items_that_were_not_computed_name_the_setting(tmp_path, corate):
    publish(tmp_path)
    status, said = corate("show", tmp_path, "--item", "1")
    assert status == 2
    assert "output.item_neighbours=true" in said


@pytest.mark.parametrize("flags", [[], ["--user", "7", "--item", "1"]])
def test_one_id_is_needed(out, corate, flags):
    status, said = corate("show", out, *flags)
    assert (status, said.startswith("Error: Give either --user ID or --item ID")) == (2, True)


def test_a_word_too_many_is_refused(out, corate):
    status, said = corate("show", out, "--user", "Lisa", "Rose")
    assert (status, '"Rose" is extra' in said) == (2, True)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """Every list, but neither neighbours nor history."""
    path = tmp_path_factory.mktemp("shop")
    rows = lists({"ann": ["1"]}).to_pylist()
    kinds = {"follows": "2", "trending": None, "again": None}
    rows[0]["reasons"] = [{"kind": k, "value": v, "weight": 1.0} for k, v in kinds.items()]
    about, first = {"ratings": [4] * 3, "mean_rating": [None] * 3}, {"rank": [1], "score": [0.5]}
    publish(
        path,
        pa.Table.from_pylist(rows, LISTS),
        users=pa.table({"user": ["ann", "bo", "cy"], **about}),
        items=pa.table({"item": ["1", "2", "3"], "title": ["Mug", "Kettle", "Tea"], **about}),
        popular=pa.table({"item": ["1"], **first}),
        similar_items=pa.table({"item": ["1"], "other": ["2"], **first}),
        bought_together=pa.table({"item": ["1"], "other": ["3"], **first, "baskets": [1200]}),
        buy_again=pa.table({"user": ["ann"], "item": ["3"], **first}),
        popular_by_segment=pa.table({"segment": ["France"], "item": ["2"], **first}),
        audiences=pa.table({"item": ["1"], "user": ["bo"], **first}),
    )
    return path


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--user ann", "often follows Kettle; trending; you buy this regularly"),
        ("--user ann", "# Buy again Score 1 Tea [3] 0.500"),
        ("--item 1", "# Similar item Score 1 Kettle [2] 0.500"),
        ("--item 1", "# Bought together Score Baskets 1 Tea [3] 0.500 1,200"),
        ("--item 1", "# Audience Score 1 bo 0.500"),
        ("--segment France", "# Popular item Score 1 Kettle [2] 0.500"),
        ("--segment Mars", "the most popular items. # Popular item 1 Mug [1]"),
        ("--user new --segment France", "items in France. # Popular item 1 Kettle [2]"),
        ("--user new --segment Mars", "the most popular items. # Popular item 1 Mug [1]"),
    ],
)
def test_every_list_is_shown_with_titles(shop, corate, flags, expected):
    status, said = corate("show", shop, *flags.split())
    assert (status, expected in " ".join(said.split())) == (0, True)


def test_segments_that_were_not_computed_name_the_setting(out, corate):
    status, said = corate("show", out, "--segment", "France")
    assert (status, "input.segment" in said) == (2, True)


def test_show_imports_nothing_slow(out):
    command = [sys.executable, "-X", "importtime", "-c", "from corate.cli import main; main()"]
    done = subprocess.run([*command, "show", out, "--user", "007"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Alien" in done.stdout
    assert imported & {"pyarrow", "pyspark", "numba", "pandas"} == {"pyarrow"}


@settings(max_examples=40)
@given(
    st.sets(st.text("07aZé你😀", max_size=3), max_size=20), st.sets(st.text("07é😀", max_size=2))
)
def test_skipping_row_groups_loses_no_row(tmp_path_factory, users, wanted):
    table = lists({user: ["x", "y", "z"] for user in users})
    run = publish(tmp_path_factory.mktemp("groups"), table)
    found = run.read("recommendations", ["item", "user"], ("user", wanted)).to_pylist()
    assert found == [
        row for row in table.select(["item", "user"]).to_pylist() if row["user"] in wanted
    ]


@pytest.mark.parametrize("flags", ["--with i1 i2 nothing", "--with i1 --with i2 --with nothing"])
def test_a_list_made_now_is_the_models(night, corate, tmp_path, flags):
    write_ratings(tmp_path / "ratings.csv")
    night()
    out = tmp_path / "out put"
    for user in (None, "u1"):
        arguments = ["show", out, *flags.split(), *(["--user", user] if user else [])]
        expected = load(out).recommend(user, ["i1", "i2", "nothing"])["item"].tolist()
        found = json.loads(corate(*arguments, "--json")[1])
        assert [row["item"] for row in found["recommendations"]] == expected != []
        said = " ".join(corate(*arguments)[1].split())
        assert f"Item Score 1 {expected[0]} " in said
        assert 'Item "nothing" is unknown' in said
