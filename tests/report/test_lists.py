"""The further lists, the ranker and the live score."""

import json

import pytest

from corate.runs import open_run, store
from tests.report.examples import MARK, MARKUP, SEGMENTS, TITLES, Report, copied, edit


def listed(folder, table, key, owner, column):
    return open_run(folder).read(table, where=(key, [owner]))[column].to_pylist()[:10]


def titled(items):
    return [TITLES[item] for item in items]


def test_an_items_lists_are_the_runs(orders):
    data = Report(orders, include_users=True).data
    [item] = [entry for entry in data["items"]["entries"] if entry["id"] == "i04"]
    for part, table in {"similar": "similar_items", "together": "bought_together"}.items():
        expected = titled(listed(orders, table, "item", "i04", "other"))
        assert [row["name"] for row in item[part]] == expected != []
    audience = listed(orders, "audiences", "item", "i04", "user")
    assert [row["user"] for row in item["audience"]] == audience != []
    again = open_run(orders).read("buy_again").to_pandas()
    assert item["again"] == pytest.approx(
        (again["item"] == "i04").sum() / again.user.nunique(), 1e-5
    )


def test_users_and_segments_lists_are_the_runs(orders):
    data = Report(orders, include_users=True).data
    user = next(user for user in data["users"] if user["again"])
    expected = titled(listed(orders, "buy_again", "user", user["user"], "item"))
    assert [row["item"] for row in user["again"]] == expected
    assert {
        entry["name"]: [row["item"] for row in entry["popular"]]
        for entry in data["segments"]["entries"]
    } == {name: listed(orders, "popular_by_segment", "segment", name, "item") for name in SEGMENTS}


def test_without_the_flag_an_audience_is_not_shown(orders):
    assert MARK not in Report(orders).html


def test_the_live_score_is_a_line_over_the_kept_runs(orders, tmp_path):
    scores = [run.manifest["live"] for run in store.all_runs(open_run(orders).folder)[1::-1]]
    report = Report(orders)
    for name in ("model", "trending"):
        expected = [score[name]["ndcg"]["value"] for score in scores]
        assert [point[name]["value"] for point in report.data["live"]] == pytest.approx(
            expected, 1e-5
        )
    assert f"nDCG@10 was {scores[-1]['model']['ndcg']['value']:.3f}" in report.text

    folder = copied(orders, tmp_path)
    store.roll_back(open_run(folder).folder)
    assert len(Report(folder).data["live"]) == 1


def test_what_the_ranker_learned_is_told(orders):
    ranker, text = open_run(orders).manifest["facts"]["ranker"], Report(orders).text
    assert f"Fitted on {ranker['users']} users" in text
    assert all(f"{name} {weight:+.3f}" in text for name, weight in ranker["weights"].items())


def test_trending_and_other_systems_have_columns_and_verdicts(films, tmp_path):
    def with_rivals(evaluation):
        evaluation.update(against={MARKUP[2]: {}}, trending={"half_life_days": 4.0})
        for group in evaluation["groups"].values():
            for name, verdict in {"trending": "worse", MARKUP[2]: "better"}.items():
                group[name] = group["popular"] | {"ndcg": {"value": 0.987, "low": None}}
                gap = {"value": 0.25, "low": 0.1, "high": 0.4, "verdict": verdict}
                group["differences"][name] = {"ndcg": gap}

    folder = copied(films, tmp_path)
    edit(folder / "evaluation.json", with_rivals)
    text = Report(folder).text
    assert "corate Most popular Trending &lt;b&gt;bold" in text
    assert "0.987 0.987" in text
    assert "corate is worse than trending : +0.250 +0.100 to +0.400" in text
    assert "corate is better than &lt;b&gt;bold" in text


def test_an_evaluation_by_version_0_1_is_shown(films, tmp_path):
    def as_released(evaluation):
        del evaluation["trending"], evaluation["against"], evaluation["split"]["rows"]
        for group in evaluation["groups"].values():
            del group["differences"]

    folder = copied(films, tmp_path)
    edit(folder / "evaluation.json", as_released)
    ndcg = json.loads((folder / "evaluation.json").read_text())["groups"]["all"]["model"]["ndcg"]
    assert f"nDCG@5 {ndcg['value']:.3f}" in Report(folder).text
