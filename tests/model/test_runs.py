"""Fitting, saving and loading, and runs that lack something."""

import gc
import json
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pyarrow as pa
import pytest

import corate
from corate import job
from corate.errors import CheckError, CorateError, InputError
from corate.input import Paths
from corate.progress import Progress
from corate.runs import open_run
from corate.stages.gather import BLOCKS_HELD
from tests.driving import settings_of
from tests.model.logs import VISIT, published, same, shop

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_frames_give_the_same_model(model, convert):
    same(corate.fit(convert(shop())).recommend(1, VISIT), model.recommend(1, VISIT))


def test_a_saved_model_answers_the_same(model, out):
    loaded = corate.load(out)
    same(loaded.recommend(1, VISIT), model.recommend(1, VISIT))
    assert loaded.table("recommendations")["score"].equals(model.table("recommendations")["score"])
    assert {file.suffix for file in out.glob("runs/**/*.*")} == {".parquet", ".json"}
    assert f"run {loaded.manifest['id']} in {out}" in repr(loaded)
    assert "253 users, 80 items" in repr(loaded)
    with pytest.raises(TypeError, match=r"model\.save"):
        pickle.dumps(loaded)
    with pytest.raises(InputError, match=r"no table 'lists'.*recommendations"):
        loaded.table("lists")


@pytest.mark.server
def test_a_model_on_s3_answers_the_same(model, s3):
    model.save(s3)
    loaded = corate.load(s3)
    for question in ((1,), (1, VISIT), (None, VISIT)):
        same(loaded.recommend(*question), model.recommend(*question))


def test_files_are_opened_again_when_too_many_are_open(model, out, monkeypatch):
    monkeypatch.setattr("corate.model.row_groups._FILES_KEPT", 1)
    assert len(list(out.glob("runs/*/model_links/*.parquet"))) > 1
    same(corate.load(out).recommend(1, VISIT), model.recommend(1, VISIT))


def test_saving_is_checked_against_the_published_run(model, out):
    first, log = open_run(out).id, shop()
    renamed = corate.fit(log.assign(user=log["user"] + 1000))
    with pytest.raises(CheckError, match="the ids have changed"):
        renamed.save(out)
    assert open_run(out).id == first
    assert renamed.save(out, force=True) == open_run(out).id
    assert open_run(out).manifest["previous"] == first


def test_fitting_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(InputError):
        corate.fit(shop()[:0])
    model = corate.fit(shop(users=5))
    assert list(tmp_path.glob("*/LATEST"))
    del model
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_a_cart_reads_no_table_of_users(model, out):
    for table in out.glob("runs/*/*/"):
        if table.name not in ("model_items", "model_links"):
            shutil.rmtree(table)
    loaded = corate.load(out)
    same(loaded.recommend(items=VISIT), model.recommend(items=VISIT))
    with pytest.raises(CorateError, match="load the folder again"):
        loaded.recommend(1)


@pytest.mark.parametrize(
    ("changes", "remedy"),
    [
        ({"output.neighbours": False}, {"output.neighbours": True}),
        ({"output.lists": False}, {"output.lists": True}),
        ({"output.history": False}, {"output.history": True}),
        ({"method": "user"}, {"output.item_neighbours": True}),
        ({"recommend.rank_by": "affinity"}, {"output.item_neighbours": True}),
    ],
)
def test_a_run_says_which_setting_adds_what_it_lacks(changes, remedy):
    model = corate.fit(shop(users=60), settings=changes)
    assert "model_users" not in model.manifest["tables"]
    same(model.recommend(1, n=20), published(model, 1))
    with pytest.raises(InputError, match=f"again with {next(iter(remedy))}=true[.]"):
        model.recommend(1, VISIT)
    if changes != {"output.history": False}:
        assert not [name for name in model.manifest["tables"] if name.startswith("model_")]
        model = corate.fit(shop(users=60), settings=changes | remedy)
    assert len(model.recommend(items=VISIT)) == 10


@pytest.mark.parametrize("part", ["signals", "features"])
def test_a_ranker_of_another_release_is_refused(model, out, part):
    (path,) = out.glob("runs/*/manifest.json")
    manifest = json.loads(path.read_text())
    manifest["facts"]["model"]["ranker"][part][0] = "weather"
    path.write_text(json.dumps(manifest))
    same(corate.load(out).recommend(1), published(model, 1))
    with pytest.raises(InputError, match=r"differs from this release's in .*weather"):
        corate.load(out).recommend(items=VISIT)


def test_a_run_by_the_first_release(tmp_path):
    corate.load(ROOT / "tests/runs/format-1").save(tmp_path)
    model = corate.load(tmp_path)
    near, history = model.table("item_neighbours"), model.table("history")
    own = history[history["user"] == "Toby"].set_index("item")["rating"].to_dict()
    own["Just My Luck"] = 5.0
    preferences = near["neighbour"].map({item: (r / 5) ** 2 * (r > 2) for item, r in own.items()})
    affinity = (near["weight"] * preferences).groupby(near["item"]).sum().drop(list(own))
    answer = model.recommend("Toby", ["Just My Luck"]).set_index("item")["score"]
    assert answer.to_dict() == pytest.approx(affinity.to_dict(), abs=1e-8)
    same(model.recommend("Toby"), published(model, "Toby"))


def test_evaluate():
    found = corate.evaluate(shop(), settings={"evaluate.split": "last"})
    everyone = json.loads(json.dumps(found))["groups"]["all"]
    assert everyone["model"]["ndcg"]["value"] > 2 * everyone["popular"]["ndcg"]["value"]
    assert f"{everyone['model']['ndcg']['value']:.3f}"[:4] in repr(found)


def test_a_run_on_spark_answers_the_same(spark, tmp_path):
    changes = {"method": "item", "ranker.backtest": "last"}
    model = corate.fit(shop(), settings=changes)
    settings = settings_of(**changes, engine__block_ratings=2500)  # too few for all the links
    job.run(spark, job.Job(Paths(shop()), str(tmp_path), settings), Progress(quiet=True))
    assert model.manifest["facts"]["model"]["most_links"] > BLOCKS_HELD * 2500
    for user in (None, 1, 259):
        same(corate.load(tmp_path).recommend(user, VISIT), model.recommend(user, VISIT))


@pytest.mark.slow
def test_the_page_of_the_manual_runs_without_spark(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    code = "import sys; sys.modules['pyspark'] = sys.modules['py4j'] = None\n" + "".join(blocks)
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    show = [sys.executable, "-m", "corate", "show", "out/shop", "--with", "P001", "--json"]
    shown = json.loads(subprocess.check_output(show, cwd=tmp_path))["recommendations"]
    expected = corate.load(tmp_path / "out/shop").recommend(items=["P001"])
    assert [row["item"] for row in shown] == list(expected["item"])
