import json
import subprocess
from pathlib import Path

import pytest

from corate import pipeline
from corate.errors import InputError
from corate.evaluation import evaluate, job, tune, tuning
from corate.evaluation.display import describe
from corate.evaluation.search import climb, moves_for
from corate.input import Paths, read_sources
from corate.settings import Settings, flatten, load_settings, override
from tests.evaluation.driving import QUIET, plain


def moves_on(engine, log, metric="ndcg"):
    return moves_for(metric, read_sources(engine, Paths(log), Settings()))


def tuned(engine, log, monkeypatch, moves, **changes):
    monkeypatch.setattr(tuning, "moves_for", lambda *_: [lambda _, to=to: to for to in moves])
    given = plain(**changes)
    return given, *tune(read_sources(engine, Paths(log), given), given, QUIET)


def test_the_climb_goes_round_until_no_move_helps_and_tries_nothing_twice(local, ratings):
    tried, record = [], [-1e9]

    def improves(settings):
        tried.append(settings.model_dump_json())
        chosen = settings.neighbours
        wanted = 1000 if chosen.k == 25 else 10  # only found in a second round
        merit = (
            (settings.method == "item") - 9 * chosen.k - abs(chosen.regularisation - wanted) / 1e3
        )
        record.append(max(merit, record[-1]))
        return merit > record[-2]

    best = climb(Settings(), moves_on(local, ratings), improves)
    assert (best.method, best.neighbours.k, best.neighbours.regularisation) == ("item", 25, 1000)
    assert len(tried) == len(set(tried))


def test_decay_is_tried_only_where_it_can_act(local, ratings, news):
    def decays(log):
        keys = {key for move in moves_on(local, log) for key in move(plain())}
        return {key.partition(".")[0] for key in keys if "half_life" in key}

    assert decays(news) == {"events", "popular"}
    assert decays(ratings) == {"popular"}
    assert decays(news.drop(columns="time")) == set()


def test_a_gain_within_noise_changes_nothing_and_is_said_to_be_none(local, ratings, monkeypatch):
    moves = [{"recommend.popularity_exponent": to} for to in (-0.1, 0.05, 0.1, 0.25)]
    given, best, found = tuned(local, ratings, monkeypatch, moves, evaluate__split="random")
    start, *others = (trial["value"] for trial in found["tuning"]["trials"])
    assert max(others) > start
    assert best is given
    assert (found["tuning"]["changes"], found["tuning"]["gain"]) == ({}, None)
    assert "None beat the settings given by more than noise" in describe(found)


def test_decay_is_taken_where_items_die_quickly(local, news, monkeypatch):
    moves = [{"events.half_life_days": 0.5, "popular.half_life_days": 0.5}]
    _, best, found = tuned(local, news, monkeypatch, moves)
    assert best.events.half_life_days == 0.5
    assert found["tuning"]["gain"]["verdict"] == "better"
    assert "That is better than the settings given" in describe(found)


def test_settings_that_do_not_go_together_are_passed_over(local, ratings, monkeypatch):
    given, best, found = tuned(
        local, ratings, monkeypatch, [{"method": "content"}], evaluate__cuts=1
    )
    assert best is given
    assert len(found["tuning"]["trials"]) == 1


def test_tuning_reuses_neighbours_hides_the_test_and_writes_usable_settings(
    local, ratings, tmp_path, monkeypatch, capsys
):
    path = tmp_path / "ratings.csv"
    ratings.rename(columns={"user": "who"}).to_csv(path, index=False)
    given = plain(
        input__user="who",
        input__scale=[1, 5],
        evaluate__split="random",
        recommend__popularity_exponent=-2,
    )
    moves = [
        lambda _: {"recommend.popularity_exponent": 0},
        lambda _: {"neighbours.measure": "jaccard"},
    ]
    monkeypatch.setattr(tuning, "moves_for", lambda *_: moves)
    learned, real_fit = [], pipeline.fit

    def watched_fit(*arguments):
        model = real_fit(*arguments)
        learned.append(model.facts["ratings"])
        return model

    monkeypatch.setattr(pipeline, "fit", watched_fit)
    job.run(local, Paths(path), str(tmp_path / "out"), given, QUIET, tuning=True)

    found = json.loads((tmp_path / "out" / "evaluation.json").read_text())
    trials, validation = found["tuning"]["trials"], found["tuning"]["validation"]
    assert [trial["reused"] for trial in trials] == [False, True, False]
    assert validation["train_rows"] + validation["test_rows"] == found["split"]["train_rows"]
    tested = found["split"]["train_rows"]
    assert learned == [tested, validation["train_rows"], validation["train_rows"], tested]
    changes = [trial["changes"] for trial in trials if trial["accepted"]][-1]
    best = load_settings(tmp_path / "out" / "best.toml")
    assert flatten(best.model_dump()) == flatten(override(given, changes).model_dump())
    assert "recommend.popularity_exponent = 0" in capsys.readouterr().out
    again = evaluate(read_sources(local, Paths(path), best), best, QUIET)
    assert again["groups"] == found["groups"]


def test_a_spent_budget_leaves_only_the_test(local, ratings_file):
    given = plain(tune__minutes=1e-6, tune__metric="rmse", evaluate__split="time")
    best, found = tune(read_sources(local, Paths(ratings_file), given), given, QUIET)
    assert best == given
    assert (len(found["tuning"]["trials"]), found["tuning"]["out_of_time"]) == (0, True)
    assert "No other settings were tried" in describe(found)
    assert found["tuning"]["validation"]["cut"] < found["split"]["cut"]


def test_rating_error_cannot_be_tuned_without_ratings(local, cases):
    given = plain(tune__metric="rmse")
    sources = read_sources(local, Paths(cases / "field" / "purchases.csv"), given)
    with pytest.raises(InputError, match="needs ratings"):
        tune(sources, given, QUIET)


@pytest.mark.spark
def test_the_job_under_spark_submit_gives_the_local_figures(local, ratings_file, tmp_path):
    script, chosen = Path(__file__).parents[2] / "jobs" / "evaluate.py", "evaluate.split=random"
    command = ["spark-submit", script, "--ratings", ratings_file, "--out", tmp_path]
    command += ["--config", "ratings", "--set", chosen]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads((tmp_path / "evaluation.json").read_text())["groups"]
    settings = load_settings("ratings", [chosen])
    assert (
        found
        == evaluate(read_sources(local, Paths(ratings_file), settings), settings, QUIET)["groups"]
    )
    assert f"{found['all']['model']['rmse']['value']:.4f}" in done.stdout
    assert "most popular" in done.stdout
