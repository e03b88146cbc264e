"""The commands of the README and the tutorial run, and print what the tutorial says they do."""

import csv
import filecmp
import os
import re
import runpy
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from corate.runs.withheld import LIST_TABLES

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text()
SECTIONS = {text.partition("\n")[0]: text for text in TUTORIAL.split("\n## ")}
SHOP, CLUSTERS = "A shop", "On Spark and MapReduce"


def blocks(text):
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def output_of(kind, code, folder):
    command = [sys.executable, "-c", code] if kind == "python" else ["bash", "-ec", code]
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{code}\n{done.stderr[-3000:]}"
    return done.stdout


@pytest.mark.slow
def test_the_readme_runs_and_ci_runs_its_test_command():
    _, commands = blocks((ROOT / "README.md").read_text())[0]
    run, test = (line.partition("#")[0].strip() for line in commands.splitlines())
    assert "The Night Listener" in output_of("sh", run, ROOT)
    assert test in (ROOT / ".ci" / "run").read_text().splitlines()


def follow(headings, folder, *more):
    """Run those sections of the tutorial."""
    for source in (ROOT / "examples", *more):
        (folder / source.name).symlink_to(source)
    printed = ""
    for kind, code in blocks("".join(SECTIONS[heading] for heading in headings)):
        if kind == "text":
            assert code.strip() in printed
        elif kind in ("csv", "toml"):
            assert any(code in file.read_text() for file in ROOT.glob(f"examples/shop/*.{kind}"))
        else:
            printed = output_of(kind, code, folder)


@pytest.mark.slow
def test_the_tutorial_goes_from_an_export_to_every_list_in_a_database(tmp_path):
    follow([SHOP], tmp_path)
    assert (tmp_path / "out/shop/report.html").stat().st_size
    with (ROOT / "examples/shop/products.csv").open() as file:
        in_stock = {row["product"] for row in csv.DictReader(file) if row["in_stock"] == "yes"}
    with closing(sqlite3.connect(tmp_path / "out/shop.db")) as database:
        for table, (_, listed) in LIST_TABLES.items():
            found = {value for (value,) in database.execute(f"SELECT {listed} FROM {table}")}
            assert len(found) >= 10
            assert listed == "user" or found <= in_stock
        query = "SELECT count(*) FROM recommendations WHERE user = '12039'"
        assert database.execute(query).fetchone() == (10,)


@pytest.mark.slow
def test_the_tutorials_other_sections(shared, tmp_path):
    others = [heading for heading in SECTIONS if heading not in (SHOP, CLUSTERS)]
    follow(others, tmp_path, shared / "data/ml-latest-small")


@pytest.mark.spark
def test_the_tutorial_on_spark_and_mapreduce(tmp_path):
    follow([CLUSTERS], tmp_path, ROOT / "jobs", ROOT / "mr")
    assert (tmp_path / "out/spark/LATEST").exists()


def test_the_example_shop_is_what_its_script_writes(tmp_path):
    (tmp_path / "shop").mkdir()
    runpy.run_path(shutil.copy(ROOT / "examples/make_shop.py", tmp_path), run_name="__main__")
    for name in ("orders.csv", "events.csv", "products.csv"):
        assert filecmp.cmp(tmp_path / "shop" / name, ROOT / "examples/shop" / name, shallow=False)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
