"""Writing a split out, and scoring another system's lists on it."""

import json

import pandas as pd
import pytest

from corate.cli import main
from corate.errors import InputError
from corate.evaluation import job
from corate.evaluation.against import parse_against
from corate.input import Paths
from tests.evaluation.driving import (
    DAY,
    QUIET,
    START,
    by_user,
    lists_from,
    new_items,
    plain,
    values,
)
from tests.evaluation.outside import trec_eval


@pytest.fixture
def run(local, news, tmp_path):
    def run(against=None, split_to=None, log=news, engine=local, **changes):
        out, paths = tmp_path / "out", {name: str(path) for name, path in (against or {}).items()}
        job.run(
            engine,
            Paths(log),
            str(out),
            plain(**changes),
            QUIET,
            False,
            paths,
            split_to and str(split_to),
        )
        return json.loads((out / "evaluation.json").read_text())

    return run


def saved(path, lists):
    lists.to_csv(path, index=False)
    return path


def test_a_run_on_the_written_split_scores_as_the_model_does(run, engine, local, news, tmp_path):
    run(split_to=tmp_path / "split")
    train, test = (pd.read_parquet(tmp_path / "split" / side) for side in ("train", "test"))
    late = news.time >= START + 28 * DAY
    assert sorted(train.time.map(pd.Timestamp.timestamp)) == sorted(news.time[~late])
    assert set(test.user + test.item) == set((news.user + news.item)[late])

    twin = saved(tmp_path / "twin.csv", lists_from(local, train, test.user, plain()))
    groups = run({"twin": twin}, tmp_path / "again", engine=engine)["groups"]
    assert sorted(pd.read_parquet(tmp_path / "again/train").time) == sorted(train.time)
    assert groups["all"]["twin"] == groups["all"]["model"]
    level = {"value": 0, "low": 0, "high": 0, "verdict": "unclear"}
    assert groups["all"]["differences"]["twin"]["ndcg"] == level


def test_lists_are_read_in_the_order_of_their_ranks_without_what_cannot_be_offered(
    run, news, tmp_path, capsys
):
    late = news.time >= START + 28 * DAY
    train, wanted = news[~late], new_items(news[~late], news[late])
    served = sorted(wanted)[::2]
    clean = [
        (u, item, 10 * at)
        for u in served
        for at, item in enumerate(["unheard-of", *sorted(wanted[u])])
    ]
    clean = pd.DataFrame(clean, columns=["user", "item", "rank"])
    seen = train[train.user.isin(served)].drop_duplicates("user")[["user", "item"]].assign(rank=1)
    again = clean[clean["rank"] == 10].assign(rank=11)
    untidy = pd.concat([clean, seen, again, clean[:1].assign(user="stranger")]).sample(
        frac=1, random_state=0
    )

    found = run({"other": saved(tmp_path / "other.csv", untidy.assign(score=0.5))})

    expected = trec_eval({user: items[:10] for user, items in by_user(clean).items()}, wanted, 10)
    figures = values(found["groups"]["all"]["other"])
    assert {metric: figures[metric] for metric in expected} == pytest.approx(expected)
    assert found["against"] == {
        "other": {"rows": len(untidy) - 1, "dropped": len(seen) + len(again)}
    }
    assert "corate is worse than other" in capsys.readouterr().out


def test_each_of_several_cuts_has_its_own_folder_and_its_own_lists(run, tmp_path):
    folder = tmp_path / "split"
    run(split_to=folder)
    run(split_to=folder, evaluate__cuts=2)
    assert sorted(path.name for path in folder.iterdir()) == ["1", "2", "split.json"]
    for cut in "12":
        test = pd.read_parquet(folder / cut / "test")
        saved(tmp_path / f"oracle-{cut}.csv", test.assign(rank=range(len(test))))
    found = run({"oracle": tmp_path / "oracle-{cut}.csv"}, evaluate__cuts=2)
    assert [cut["ndcg"]["oracle"] for cut in found["split"]["cuts"]] == [1, 1]
    with pytest.raises(InputError, match="needs its own lists"):
        run({"oracle": tmp_path / "oracle-1.csv"}, evaluate__cuts=2)


def test_ids_that_pandas_made_floats_are_spelled_as_the_ratings_are(run, tmp_path):
    log = pd.DataFrame(
        {"user": [1, 2, 2, 1], "item": [7, 7, 8, 8], "time": [START] * 3 + [START + DAY]}
    )
    lists = saved(
        tmp_path / "floats.csv", pd.DataFrame({"user": [1.0], "item": [8.0], "rank": [1]})
    )
    assert run({"x": lists}, log=log)["groups"]["all"]["x"]["ndcg"]["value"] == 1


@pytest.mark.parametrize(
    ("user", "item", "message"), [("17", "a001", "no user"), ("u1", "17", "no item")]
)
def test_lists_in_other_ids_are_refused(run, tmp_path, user, item, message):
    lists = saved(tmp_path / "x.csv", pd.DataFrame({"user": [user], "item": [item], "rank": [1]}))
    with pytest.raises(InputError, match=message):
        run({"x": lists})


def test_the_command_takes_both_flags(news, tmp_path, capsys):
    command = [
        "evaluate",
        "--ratings",
        str(saved(tmp_path / "log.csv", news)),
        "--out",
        str(tmp_path / "out"),
    ]
    command += ["--set", "recommend.rank_by=affinity", "--write-split", str(tmp_path / "out/split")]
    lists = saved(tmp_path / "a=b.csv", news[-50:][["user", "item"]].assign(rank=range(50)))
    with pytest.raises(SystemExit, match="0"):
        main([*command, "--against", f"first={lists}", "--against", f"second={lists}"])
    printed = capsys.readouterr().out
    assert "corate is worse than first" in printed
    assert "corate is worse than second" in printed
    assert json.loads((tmp_path / "out/split/split.json").read_text())["cut"] in printed


def test_a_folder_with_other_files_is_left_alone(run, tmp_path):
    (tmp_path / "mine" / "train").mkdir(parents=True)
    with pytest.raises(InputError, match="needs an empty folder"):
        run(split_to=tmp_path / "mine")
    assert (tmp_path / "mine" / "train").is_dir()


@pytest.mark.parametrize("given", [["a.csv"], ["=a"], ["lists/day=1"], ["model=a"], ["x=a", "x=b"]])
def test_a_name_is_needed_and_must_be_free(given):
    with pytest.raises(InputError, match="--against"):
        parse_against(given)
