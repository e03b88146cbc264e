import sys

import pytest

from corate.errors import InputError
from corate.export import choose_target
from tests.runs.handmade import publish


@pytest.mark.parametrize(
    "to", ["mysql://me:hunter2@db/x", "host=db password=hunter2", "lists.xlsx", "s3a://b/x.csv", ""]
)
def test_an_unknown_target_lists_the_known_ones(to):
    with pytest.raises(InputError, match="sqlite:///FILE") as refused:
        choose_target(to)
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--to l.csv --what history", "Choose from recommendations, popular, similar_items"),
        ("--to l.csv --what popular --what recommendations", "lists/{table}.csv"),
        ("--to sqlite:///l.db --table t --what popular --what buy_again", "shop_{table}"),
        ("--to table:shop.lists --what popular --what buy_again", "shop_{table}"),
        ("--to sqlite:///{table}.db", "in --table"),
        ("--to l.csv --table t", "--table is for databases"),
        ("--to delta:", "delta:FOLDER"),
        ("--to redis://127.0.0.1/lists", "DB is a number"),
        ("--to redis://127.0.0.1/0 --table a*", "letters"),
        ("--to sqlite:///l.db --what recommendations --what audiences", "needs output.audiences"),
    ],
)
def test_bad_usage_is_explained_and_writes_nothing(tmp_path, monkeypatch, corate, flags, said):
    monkeypatch.chdir(tmp_path)
    publish(tmp_path / "out")
    status, printed = corate("export", "out", *flags.split())
    assert (status, said in printed) == (2, True), printed
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize(
    ("to", "module", "extra"),
    [
        ("postgresql://127.0.0.1/shop", "psycopg", "postgres"),
        ("redis://127.0.0.1/0", "redis", "redis"),
        ("delta:lists", "deltalake", "delta"),
        ("table:lists", "pyspark", "spark"),
    ],
)
def test_a_missing_extra_is_one_line(monkeypatch, to, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError) as refused:
        choose_target(to)
    assert f"corate[{extra}]" in str(refused.value) and "\n" not in str(refused.value)


def test_options_lead_back_to_the_same_places():
    target = choose_target(
        "sqlite:////l.db", "shop_{table}", ["popular", "popular", "buy_again"], True
    )
    assert " ".join(target.options) == (
        "--to sqlite:////l.db --table shop_{table} --what popular --what buy_again"
    )
    assert list(target.places.values()) == ["shop_popular", "shop_buy_again"]
