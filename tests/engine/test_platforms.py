"""Containers, Java versions, dynamic allocation, Spark Connect and missing extras."""

import os
import sys

import pytest

from corate.cli import main
from corate.engine.cores import usable_cores, usable_memory
from corate.engine.spark import java
from corate.errors import InputError

MIB = 1 << 20
VERSION_2 = {"proc/self/cgroup": "0::/pod/job"}
VERSION_1 = {"proc/self/cgroup": "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1\n0::/"}


@pytest.mark.parametrize(
    ("files", "cores", "memory"),
    [
        (VERSION_2 | {"pod/job/cpu.max": "250000 100000", "pod/job/memory.max": MIB}, 3, MIB),
        (VERSION_2 | {"pod/job/cpu.max": "max 100000", "pod/cpu.max": "50000 100000"}, 1, None),
        (VERSION_2 | {"pod/job/memory.max": "max", "memory.max": 2 * MIB}, 8, 2 * MIB),
        (VERSION_1 | {"cpu/cpu.cfs_quota_us": 200, "cpu/cpu.cfs_period_us": 100}, 2, None),
        (VERSION_1 | {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 8, None),
        (VERSION_1 | {"memory/memory.limit_in_bytes": MIB}, 8, MIB),
    ],
)
def test_a_containers_limits_hold(tmp_path, monkeypatch, files, cores, memory):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    installed = usable_memory(tmp_path)
    for name, text in files.items():
        path = tmp_path / name if name.startswith("proc") else tmp_path / "sys/fs/cgroup" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    assert (usable_cores(tmp_path), usable_memory(tmp_path)) == (cores, memory or installed)


@pytest.mark.parametrize(
    ("spark", "version", "outcome"),
    [
        ("3.5.7", "11.0.2", "system"),
        ("3.5.7", "17.0.1", "system"),
        ("3.5.7", "1.8.0_402", "refused"),
        ("3.5.7", "21.0.1", "refused"),
        ("4.0.0", "21.0.1", "system"),
        ("4.0.0", "11.0.2", "packaged"),
        ("4.0.0", "25", "packaged"),
    ],
)
def test_a_java_that_cannot_work_is_replaced_or_refused(
    tmp_path, monkeypatch, spark, version, outcome
):
    (tmp_path / "system/bin").mkdir(parents=True)
    (tmp_path / "system/bin/java").write_text(
        f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2"
    )
    (tmp_path / "system/bin/java").chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "system"))
    if outcome == "refused":
        with pytest.raises(InputError, match="Set JAVA_HOME to Java 11 or 17"):
            java.ensure_java(tmp_path / "packaged", spark)
    else:
        java.ensure_java(tmp_path / "packaged", spark)
        assert os.environ["JAVA_HOME"] == str(tmp_path / outcome)


@pytest.mark.parametrize(
    ("changes", "cores"),
    [
        ({"dynamicAllocation.maxExecutors": "5"}, 20),
        ({"dynamicAllocation.maxExecutors": "10000"}, 64),
        ({"dynamicAllocation.enabled": "false"}, 2),
        ({"default.parallelism": "2"}, 2),
        ({"master": "local[2]"}, 2),
    ],
)
def test_work_is_cut_for_the_executors_that_may_come(changes, cores):
    from corate.engine.spark.blocks import planned_cores

    conf = {"master": "yarn", "dynamicAllocation.enabled": "true", "executor.cores": "4"} | changes
    assert planned_cores({f"spark.{key}": value for key, value in conf.items()}, 2) == cores


def refusal(cases, tmp_path, capsys):
    flags = [f"--ratings={cases}/worked/critics.csv", f"--out={tmp_path}"]
    with pytest.raises(SystemExit) as stop:
        main(["recommend", *flags, "--set=engine.name=spark"])
    assert stop.value.code == 2
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_spark_connect_is_refused(cases, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("SPARK_REMOTE", "local")
    assert "cannot run on Spark Connect" in refusal(cases, tmp_path, capsys)


def test_a_missing_spark_names_its_extra(cases, tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    assert "corate[spark]" in refusal(cases, tmp_path, capsys)
