import os
import subprocess
import sys

import pytest

from corate.errors import InputError
from corate.export import choose_target, export
from tests.export.examples import publish_all
from tests.runs.handmade import publish

NIGHTS = """
from unittest.mock import patch

import pytest

from corate.engine.choose import started
from corate.errors import InputError
from corate.export import choose_target, export
from corate.runs import Run, open_run
from tests.export.examples import all_lists, held, publish_all, stamped

def rows(name):
    return sorted((row.asDict(True) for row in spark.table(name).collect()), key=str)

with started("spark") as engine:
    spark, target = engine.session, choose_target("table:recommendations")
    assert held(target) == [open_run("out").id]
    for night in "bc":
        opened_before = spark.table("recommendations").inputFiles()
        assert "Exported" in export(run := publish_all("out", night), target, only_if_behind=True)
        assert spark.read.parquet(*opened_before).count() == 6
    assert "already holds" in export(run, target, only_if_behind=True)
    assert rows("recommendations") == stamped(all_lists("c")["recommendations"], run)

    what = ["recommendations", "bought_together"]
    with patch.object(Run, "edition", run.id + "+newer"):
        export(run, choose_target("table:", what=what), only_if_behind=True)
        for name in what:
            assert rows(name) == sorted(stamped(all_lists("c")[name], run), key=str), name

    with pytest.raises(InputError, match="another run folder"):
        export(publish_all("other"), target)
    spark.sql("CREATE VIEW theirs AS SELECT 1 AS item")
    with pytest.raises(InputError, match="not written by corate"):
        export(run, choose_target("table:default.theirs"))
"""


@pytest.mark.slow
@pytest.mark.spark
def test_a_table_outlives_the_command_and_is_replaced(tmp_path, pytestconfig):
    publish_all(tmp_path / "out")
    (tmp_path / "spark-defaults.conf").write_text("spark.sql.catalogImplementation hive\n")
    environment = os.environ | {
        "SPARK_CONF_DIR": str(tmp_path),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYTHONPATH": str(pytestconfig.rootpath),
    }
    first = ["corate", "export", "out", "--to", "table:default.recommendations"]
    for command in (first, [sys.executable, "-c", NIGHTS]):
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert len(list(tmp_path.glob("spark-warehouse/recommendations.corate/*"))) == 2


def test_a_catalog_in_memory_is_refused(sc, tmp_path):
    with pytest.raises(InputError, match="catalogImplementation=hive"):
        export(publish(tmp_path), choose_target("table:lists"))
