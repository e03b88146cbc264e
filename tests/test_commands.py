"""The job as users install and start it."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[1]
CRITICS = ROOT / "examples" / "critics.csv"
WAITS_FOR_IDLE_EXECUTORS_TO_GO = f"""
import sys, time
sys.path.insert(0, {str(ROOT)!r})
from corate import cli, pipeline

def apply_later(model, *rest, apply=pipeline.apply):
    scheduler = model.sources.interactions.chunks.engine.sc._jsc.sc()
    while scheduler.getExecutorIds().size():
        time.sleep(0.2)
    print("All executors have gone.")
    return apply(model, *rest)

pipeline.apply = apply_later
cli.submit("recommend")
"""


def run(*command, **options):
    words = list(map(str, command))
    return subprocess.run(words, capture_output=True, text=True, timeout=1200, **options)


def submit(ratings, out):
    job = [ROOT / "jobs/recommend.py", "--ratings", ratings, "--out", out, "--config", "textbook"]
    return run("spark-submit", *job)


def assert_toby(out):
    lists = pd.read_parquet(out / "runs" / (out / "LATEST").read_text().strip() / "recommendations")
    toby = lists[lists.user == "Toby"].predicted_rating
    assert list(toby) == pytest.approx([3.3477895, 2.8325499, 2.5309807])


@pytest.mark.spark
def test_spark_submit_publishes_and_a_failed_run_changes_nothing(tmp_path, cases):
    done = submit(CRITICS, tmp_path)
    assert done.returncode == 0, done.stderr
    assert_toby(tmp_path)
    assert "Plan: 35 ratings" in done.stderr
    assert "Plan" not in done.stdout
    ours = done.stdout + done.stderr[done.stderr.index("  read ") :]  # the launcher speaks first
    assert not re.search(r"\x1b|\r| WARN ", ours)
    assert " INFO " not in done.stderr
    shown = json.loads(run("corate", "show", tmp_path, "--user", "Toby", "--json").stdout)
    assert "The Night Listener" in json.dumps(shown)

    published = (tmp_path / "LATEST").read_text()
    failed = submit(cases / "field/header-only.csv", tmp_path)
    assert failed.returncode == 2
    assert "no ratings" in failed.stderr
    assert "Traceback" not in failed.stdout + failed.stderr
    assert (tmp_path / "LATEST").read_text() == published
    assert_toby(tmp_path)


@pytest.mark.slow
def test_a_wheel_works_without_spark_or_java_and_names_missing_extras(tmp_path):
    uv, programs = ROOT / "scripts/uv.sh", tmp_path / "env" / "bin"
    assert run(uv, "build", "--wheel", "--out-dir", tmp_path).returncode == 0
    assert run(uv, "venv", "--python", sys.executable, tmp_path / "env").returncode == 0
    installed = run(uv, "pip", "install", "--python", programs / "python", *tmp_path.glob("*.whl"))
    assert installed.returncode == 0, installed.stderr
    assert not (programs / "spark-submit").exists()

    alone = {"cwd": tmp_path, "env": {"PATH": str(programs), "HOME": str(Path.home())}}
    job = ["corate", "recommend", "--ratings", CRITICS, "--out", "out", "--config", "textbook"]
    done = run(*job, **alone)
    assert done.returncode == 0, done.stderr
    assert_toby(tmp_path / "out")
    for extra, command in {
        "spark": [*job, "--set=engine.name=spark"],
        "mapreduce": ["python", ROOT / "mr/recommend.py", CRITICS],
        "postgres": ["corate", "export", "out", "--to=postgresql://127.0.0.1:1/shop"],
        "redis": ["corate", "export", "out", "--to=redis://127.0.0.1:1/0"],
    }.items():
        refused = run(*command, **alone)
        (line,) = refused.stderr.splitlines()
        assert (refused.returncode, f"corate[{extra}]" in line) == (2, True), line


@pytest.mark.slow
def test_the_spark_extra_brings_its_java(tmp_path):
    for tool in ("bash", "sh", "env", "dirname", "ps", "grep", "uname", "chmod", "rm", "ls", "sed"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{tmp_path}"}
    environment.pop("JAVA_HOME", None)
    job = ["recommend", "--ratings", CRITICS, "--out", tmp_path / "out", "--config", "textbook"]
    done = run("corate", *job, "--set=engine.name=spark", env=environment)
    assert done.returncode == 0, done.stderr
    assert_toby(tmp_path / "out")


@pytest.mark.slow
def test_executors_that_come_and_go_get_the_package_and_change_nothing(tmp_path):
    bare = tmp_path / "python"  # sees the libraries, but not the link that installs this package
    libraries = Path(pd.__file__).parents[1]
    bare.write_text(
        f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{libraries}" exec {sys.executable} -S "$@"\n'
    )
    bare.chmod(0o755)
    assert run(bare, "-c", "import corate.core", cwd=tmp_path, env={}).returncode != 0
    script = tmp_path / "script.py"
    script.write_text(WAITS_FOR_IDLE_EXECUTORS_TO_GO)
    environment = os.environ | {"PYSPARK_PYTHON": str(bare), "SPARK_LOCAL_IP": "127.0.0.1"}
    environment |= {"PYSPARK_DRIVER_PYTHON": sys.executable}
    environment.pop("PYTHONPATH", None)
    dynamic = ["enabled=true", "maxExecutors=2", "executorIdleTimeout=2s"]
    dynamic += ["cachedExecutorIdleTimeout=2s", "shuffleTracking.timeout=2s"]
    flags = ["--master=local-cluster[2,1,1024]", "--conf=spark.executor.cores=1"]
    flags += [f"--conf=spark.dynamicAllocation.{setting}" for setting in dynamic]
    job = [script, "--ratings", CRITICS, "--out", "out", "--config", "textbook"]
    done = run("spark-submit", *flags, *job, cwd=tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    assert "All executors have gone." in done.stdout
    assert_toby(tmp_path / "out")


def test_compiling_is_announced_once_and_loading_is_not(tmp_path):
    (tmp_path / "night.py").write_text(
        "import logging, numba\n"
        "from corate.cli.startup import announce_compiling\n"
        "logging.basicConfig(level='INFO')\n"
        "announce_compiling()\n"
        "@numba.njit(cache=True)\n"
        "def double(x): return 2 * x\n"
        "print(double(1), double(1.0))\n"
    )
    nights = [run(sys.executable, tmp_path / "night.py") for _ in range(2)]
    assert [night.stdout for night in nights] == ["2 2.0\n"] * 2
    assert [night.stderr.count("Compiling kernels") for night in nights] == [1, 0]


def test_show_takes_ids_as_the_input_spelled_them(tmp_path):
    (tmp_path / "log.csv").write_text("user,item\n1.0,7.0\n1.0,8.0\n2.0,7.0\n")
    run("corate", "recommend", "--ratings", tmp_path / "log.csv", "--out", tmp_path / "out")
    for role, typed in (("user", "2.0"), ("item", "7.0")):
        done = run("corate", "show", tmp_path / "out", f"--{role}", typed, "--json")
        found = json.loads(done.stdout)
        assert (found["known"], found[role]) == (True, typed[0])
