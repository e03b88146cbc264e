"""What a run bars, and what was barred since, stays out of every answer."""

import pandas as pd
import pytest

import corate
from corate.errors import CheckError
from corate.runs import open_run
from corate.runs.withheld import Withheld
from tests.model.logs import VISIT, named, same, shop


def offered(model, *question):
    return set(model.recommend(*question, n=80)["item"])


def because(answer):
    return {value for reasons in answer["reasons"] for _, value in named(reasons)}


def withhold(out, **barred):
    run = open_run(out)
    Withheld(**{name: frozenset(ids) for name, ids in barred.items()}).save(run.folder, run.id)
    return corate.load(out)


@pytest.mark.parametrize("rank_by", ["learned", "affinity"])
def test_the_rules_of_the_run(tmp_path, rank_by):
    (tmp_path / "items.csv").write_text("item\n111\n117\n")
    (tmp_path / "pairs.csv").write_text("user,item\n1,119\n")
    rules = {"blocked_items": f"{tmp_path}/items.csv", "blocked_pairs": f"{tmp_path}/pairs.csv"}
    settings = {"rules": rules, "method": "item", "recommend.rank_by": rank_by}
    model = corate.fit(shop(), settings=settings)
    assert offered(model, None, VISIT) - offered(model, 1, VISIT) == {"101", "102", "109", "119"}
    assert "111" not in offered(model, None, VISIT) | offered(model, 1) | offered(model)
    assert "111" not in set(model.similar_items(103, 80)["item"])
    assert because(model.recommend(items=VISIT, n=30)) - {None} == {"103"}


def test_a_returned_item_is_not_offered_to_its_buyer():
    log = shop().assign(quantity=1)
    there_and_back = log[log["user"] == 1][:2].assign(item=111, quantity=[1, -1])
    there_and_back["timestamp"] = there_and_back["timestamp"].sort_values().to_numpy()
    model = corate.fit(pd.concat([log, there_and_back]))
    assert "111" in offered(model, None, VISIT) - offered(model, 1, VISIT)


def test_newer_rules(model, out):
    first = model.recommend(10)["item"][0]
    later = withhold(out, users=["2"], items=[first, "117"], pairs=[("1", "111")])
    assert list(later.recommend(10)["item"]) == list(model.recommend(10)["item"][1:])
    assert first not in offered(later, 10) | offered(later, None, VISIT) | offered(later)
    assert "111" in offered(later, None, VISIT) - offered(later, 1, VISIT) - offered(later, 1)
    assert "117" not in because(later.recommend(items=VISIT, n=30))
    assert "117" not in set(later.similar_items(109, 80)["item"])
    same(later.recommend(2), later.recommend())
    same(later.recommend(2.0, [104]), later.recommend(items=[104]))
    for name in ("recommendations", "history", "users"):
        assert "2" not in set(later.table(name)["user"])
    assert "2" not in open_run(out).read("model_users")["user"].to_pylist()


def test_a_copy_keeps_an_erasure_that_came_after_loading(out, tmp_path):
    loaded = corate.load(out)
    withhold(out, users=["2"])
    loaded.save(tmp_path / "copy")
    assert "2" not in set(corate.load(tmp_path / "copy").table("recommendations")["user"])


def test_saving_brings_no_erased_user_back(model, tmp_path):
    out, erased = tmp_path / "out", tmp_path / "erased.csv"
    erased.write_text("user\n10\n")
    careful = corate.fit(shop(), settings={"rules.excluded_users": str(erased)})
    erased.write_text("user\n10\n11\n")
    careful.save(out)
    assert not {"10", "11"} & set(corate.load(out).table("users")["user"])
    with pytest.raises(CheckError, match=r"rules\.excluded_users"):
        model.save(out)
