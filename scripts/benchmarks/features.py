"""Time each feature through each interface, on a made-up shop and on one ten times its size.

uv run --group bench python -m scripts.benchmarks.features [--only REGEX] [--rows N]
"""

import json
import re
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from scripts.benchmarks.make_ratings import Shape, table
from scripts.benchmarks.measure import Usage, measure

ROOT = Path(__file__).resolve().parents[2]
_PLAIN = "--set method=item --set recommend.rank_by=affinity --set neighbours.weights=similarity"
_ITEMS = "--ratings log.parquet --config items --config events"
_RULES = (
    "--items items.csv --set 'rules.condition=stock > 0' --set rules.max_per_category=3 "
    "--set rules.blocked_pairs=pairs.csv --set recommend.diversity=0.3"
)
_FURTHER = "--pairs pairs.csv --set input.segment=country --set output.audiences=chosen.csv"
_FIT = (
    "import corate, pandas; "
    "corate.fit(pandas.read_parquet('log.parquet'), config='items').recommend(items=['sku-1'])"
)
_ESTIMATOR = """
from pyspark.sql import SparkSession
from corate.ml import Corate
spark = SparkSession.builder.config("spark.driver.host", "127.0.0.1").getOrCreate()
ratings = spark.read.csv("ratings.csv", "user string, item string, rating float", header=True)
Corate(method="item").fit(ratings).recommendForAllUsers(10).write.parquet("estimated")
"""
# A row that reads a run reads that of the first.
FEATURES = {
    "default, from Parquet": "corate recommend --ratings log.parquet --out published",
    "`report`": "corate report published",
    "`show --with`": "corate show published --with sku-1",
    "affinity, from Parquet": f"corate recommend --ratings log.parquet {_PLAIN} --out out",
    **{
        f"affinity, from {form}": f"corate recommend --ratings log.{suffix} {_PLAIN} --out out"
        for form, suffix in {"CSV": "csv", "gzip": "csv.gz", "JSON Lines": "jsonl"}.items()
    },
    "`items`": f"corate recommend {_ITEMS} --out out",
    "`items`, rules, a category cap and diversity": f"corate recommend {_ITEMS} {_RULES} --out out",
    "`items`, pairs, segments and audiences": f"corate recommend {_ITEMS} {_FURTHER} --out out",
    "`content`": "corate recommend --ratings log.parquet --items items.csv --set method=content "
    "--out out",
    "`items`, `evaluate`": f"corate evaluate {_ITEMS} --out out",
    "`items`, `tune` for a minute": f"corate tune {_ITEMS} --set tune.minutes=1 --out out",
    "`items`, `corate.fit`": f'python -c "{_FIT}"',
    "`items`, `spark-submit`": f"spark-submit {ROOT}/jobs/recommend.py {_ITEMS} --out out",
    "by item, the estimator": "spark-submit estimator.py",
    "by item, MapReduce": f"python {ROOT}/mr/recommend.py -r local --no-conf ratings.csv "
    "--set method=item --output-dir out",
}


def write_shop(rows: int, folder: Path) -> None:
    users, items, rng = rows // 10, rows // 20, np.random.default_rng(1)
    drawn = table(Shape(users, items, rows, 1, items / 1000, 0.9), seed=1).to_pandas()
    ids = pd.DataFrame({"user": drawn["user"].map("u-{:x}".format)})
    ids["item"] = drawn["item"].map("sku-{}".format)
    ids.assign(rating=drawn["rating"]).to_csv(folder / "ratings.csv", index=False)
    ids.sample(frac=0.1, random_state=1).assign(item=ids["item"][::-1].set_axis(ids.index)).to_csv(
        folder / "pairs.csv", index=False
    )

    day = (drawn["user"] * 7 + rng.integers(4, size=len(drawn)) * 97) % 365
    log = ids.assign(
        event=rng.choice(["view", "add_to_cart", "purchase"], len(drawn), p=[0.5, 0.1, 0.4]),
        time=np.datetime_as_string(np.datetime64("2025-01-01T12:00:00") + day.to_numpy() * 86_400),
        order_id=drawn["user"] * 1000 + day,
        country=(drawn["user"] % 30).map("country {}".format),
    ).sort_values("time")
    log.to_parquet(folder / "log.parquet", index=False, row_group_size=100_000)
    log.to_csv(folder / "log.csv", index=False)
    log.to_csv(
        folder / "log.csv.gz", index=False, compression={"method": "gzip", "compresslevel": 1}
    )
    log.to_json(folder / "log.jsonl", orient="records", lines=True)

    words = rng.zipf(1.3, (items, 12)) % 20_000
    catalogue = pd.DataFrame({"item": [f"sku-{number + 1}" for number in range(items)]}).assign(
        title=[" ".join(map("word{}".format, row)) for row in words],
        category=[f"aisle {number}" for number in rng.integers(40, size=items)],
        stock=rng.integers(10, size=items),
    )
    catalogue.to_csv(folder / "items.csv", index=False)
    catalogue[["item"]][:20].to_csv(folder / "chosen.csv", index=False)
    (folder / "estimator.py").write_text(_ESTIMATOR)


def timed(command: str, shop: Path) -> Usage:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "out"
        usage = measure([out if word == "out" else word for word in shlex.split(command)], shop)
        manifests = out.glob("runs/*/manifest.json")
        stages = [json.loads(manifest.read_text())["seconds"] for manifest in manifests]
    print(f"{command}: {usage}.", *stages, file=sys.stderr, flush=True)
    return usage


def main(
    only: Annotated[str, typer.Option(help="Only features that match this.")] = "",
    rows: Annotated[int, typer.Option(help="Events in the smaller shop.")] = 100_000,
) -> None:
    print(f"| | {rows:,} rows | {10 * rows:,} rows |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        shops = Path(small), Path(large)
        write_shop(rows, shops[0])
        write_shop(10 * rows, shops[1])
        for name, command in FEATURES.items():
            if re.search(only, name):
                usages = [timed(command, shop) for shop in shops]
                print(f"| {name} | {usages[0]} | {usages[1]} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
