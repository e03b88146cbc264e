"""conf/airflow's DAG in real Airflow, which has an environment of its own."""

import json
import os
import sys
from datetime import UTC, datetime, timedelta

import pytest

from corate.runs import open_run
from tests.cluster.driving import ROOT, run

pytestmark = pytest.mark.server

AIRFLOW = "apache-airflow==3.4.1"
PAST_DAY = "2024-03-01T02:30:00+00:00"
RATINGS = """user,item,time
ann,a,2024-03-01 09:00:00
bob,a,2024-03-01 10:00:00
bob,b,2024-03-01 23:59:59
bob,later,2024-03-02 00:00:00
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("airflow")


@pytest.fixture(scope="module")
def ended(folder):
    """The state and the number of tries of each case."""
    run("scripts/uv.sh", "venv", "--python", sys.executable, folder / "env")
    run("scripts/uv.sh", "pip", "install", "--python", folder / "env", AIRFLOW)
    env = os.environ | {
        "AIRFLOW_HOME": str(folder),
        "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "conf" / "airflow"),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
    }
    (folder / "ratings.csv").write_text(RATINGS)

    def case(out, day=PAST_DAY, command="corate nightly", ratings="ratings.csv", **conf):
        variables = {"ratings": folder / ratings, "out": folder / out, "command": command}
        variables["export_to"] = folder / f"{out}.csv"
        return {"day": day, "conf": conf, "set": {k: str(v) for k, v in variables.items()}}

    yesterday = (datetime.now(UTC) - timedelta(hours=23)).isoformat()
    cases = {
        "night": case("live", yesterday),
        "backfill": case("live"),
        "asked": case("replaced", replace_lists=True),
        "bad input": case("other", ratings="missing.csv"),
        "refused": case("other", command="sh -c 'exit 3'"),
        "crashed": case("other", command="sh -c 'exit 1'"),
    }
    run(folder / "env/bin/airflow", "db", "migrate", env=env)
    script = ["tests/cluster/airflow_days.py", json.dumps(cases), folder / "ended.json"]
    run(folder / "env/bin/python", *script, env=env)
    return json.loads((folder / "ended.json").read_text())


def offered(out):
    lists = open_run(out).read("recommendations", ["user", "item"]).to_pylist()
    return {row["item"] for row in lists if row["user"] == "ann"}


def test_a_backfill_sees_only_its_past_and_leaves_the_lists(ended, folder):
    assert ended["night"] == ended["backfill"] == ["success", 1]
    assert offered(folder / "live/backfill/2024-03-01") == {"b"}
    assert offered(folder / "live") == {"b", "later"}
    assert "later" in (folder / "live.csv").read_text()


def test_a_past_day_replaces_the_lists_when_asked(ended, folder):
    assert offered(folder / "replaced") == {"b"}
    assert "later" not in (folder / "replaced.csv").read_text()


def test_only_failures_that_may_pass_are_retried(ended):
    assert ended["bad input"] == ended["refused"] == ["failed", 1]
    assert ended["crashed"] == ["failed", 3]
