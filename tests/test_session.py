"""Each of these needs a JVM of its own."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def printed(tmp_path, master, code):
    script = tmp_path / "script.py"
    script.write_text(f"from corate.engine.spark.session import *\nwith started() as sc:{code}")
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    command = ["spark-submit", "--master", master, script]
    return subprocess.check_output(command, env=environment, text=True).split()


def test_the_optimising_compiler_is_off_until_sql_is_used(tmp_path):
    code = """
    from corate.engine.spark.compiler import diagnose
    print("Exclude:true" in diagnose(sc._gateway, "compilerDirectivesPrint"))
    sql(sc)
    print("Exclude:true" in diagnose(sc._gateway, "compilerDirectivesPrint"))
    """
    assert printed(tmp_path, "local[1]", code)[-2:] == ["True", "False"]


def test_an_executors_heap_is_shared_by_the_cores_that_it_took(tmp_path):
    code = """
    sc.range(4, numSlices=1).count()
    print(heap_per_task(sc) >> 20)
    """
    assert printed(tmp_path, "local-cluster[1,4,1024]", code)[-1] == "256"
