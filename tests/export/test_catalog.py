import os
import subprocess
import sys

import pytest

from corate.errors import InputError
from corate.export import choose_target, export
from tests.runs.handmade import publish, varied

NIGHTS = """
import pytest
from corate.errors import InputError
from corate.export import choose_target, export
from corate.runs import open_run
from corate.engine.spark.session import sql, started

with started() as sc:
    target = choose_target("table:recommendations")
    assert target.held_run() == open_run("a").id
    for night in "bc":
        opened_before = sql(sc).table("recommendations").inputFiles()
        assert "Exported" in export(open_run(night), target, only_if_behind=True)
        assert sql(sc).read.parquet(*opened_before).count() == 30
    assert "already holds" in export(open_run("c"), target, only_if_behind=True)
    rows = sql(sc).table("recommendations").drop("corate_run").orderBy("user", "rank").collect()
    assert [row.asDict(True) for row in rows] == open_run("c").read("recommendations").to_pylist()

    sql(sc).sql("CREATE VIEW theirs AS SELECT 1 AS item")
    with pytest.raises(InputError, match="not written by corate"):
        export(open_run("c"), choose_target("table:default.theirs"))
"""


@pytest.mark.slow
def test_a_table_outlives_the_command_and_is_replaced(tmp_path):
    for night in "abc":
        publish(tmp_path / night, varied(night=night))
    (tmp_path / "spark-defaults.conf").write_text("spark.sql.catalogImplementation hive\n")
    environment = os.environ | {"SPARK_CONF_DIR": str(tmp_path), "SPARK_LOCAL_IP": "127.0.0.1"}
    first = ["corate", "export", "a", "--to", "table:default.recommendations"]
    for command in (first, [sys.executable, "-c", NIGHTS]):
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
    assert len(list(tmp_path.glob("spark-warehouse/recommendations.corate/*"))) == 2


def test_a_catalog_in_memory_is_refused(sc, tmp_path):
    with pytest.raises(InputError, match="catalogImplementation=hive"):
        export(publish(tmp_path), choose_target("table:lists"))
