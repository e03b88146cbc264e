"""Content's accuracy on real data, and its memory on a large generated catalogue.

python scripts/benchmarks/content.py hidden DATA [--seed N]...
python scripts/benchmarks/content.py memory [--size N]

DATA holds ml-latest-small/. The exit status is 1 if a target is missed.
"""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path
from statistics import fmean
from typing import Annotated

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import typer
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics.pairwise import cosine_similarity

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))

from corate import pipeline  # noqa: E402
from corate.engine import LocalEngine  # noqa: E402
from corate.evaluation.splits import held_out  # noqa: E402
from corate.input import Paths, read_sources  # noqa: E402
from corate.progress import Progress  # noqa: E402
from corate.settings import load_settings  # noqa: E402
from scripts.benchmarks.accuracy_tasks import MOVIELENS, N, ndcg, read_log  # noqa: E402
from scripts.benchmarks.measure import measure  # noqa: E402

Seeds = Annotated[list[int], typer.Option("--seed", default_factory=lambda: [0, 1, 2])]
app = typer.Typer(help=__doc__, add_completion=False)


@app.command()
def hidden(data: Path, seeds: Seeds) -> None:
    """Rank a hidden tenth of the items, beside scikit-learn's TF-IDF and cosine."""
    ratings, movies = read_log(data / MOVIELENS), (data / MOVIELENS).with_stem("movies")
    catalogue = pd.read_csv(movies, dtype=str)
    figures = []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in seeds:
            train, test = _split(ratings, seed, "evaluate.split=items", "evaluate.share=0.1")
            allowed = Path(scratch) / "hidden.csv"
            test[["item"]].drop_duplicates().to_csv(allowed, index=False)
            ours = _lists(train, movies, "method=content", f"rules.allowed_items={allowed}")
            theirs = _scikit_lists(train, catalogue, np.unique(test["item"]))
            liked = test[test["rating"] >= 0.8 * test["rating"].max()]
            figures.append((ndcg(ours, liked), ndcg(theirs, liked)))
            print(f"seed {seed}: corate {figures[-1][0]:.4f}, scikit-learn {figures[-1][1]:.4f}")
    own, peer = map(fmean, zip(*figures, strict=True))
    print(f"mean nDCG@10: corate {own:.4f}, scikit-learn {peer:.4f}, ratio {own / peer:.2f}")
    raise typer.Exit(int(own < peer))


@app.command()
def memory(size: int = 100_000) -> None:
    """Run method=content for `size` items and as many users, and watch all its processes."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _generate(folder, size)
        command = [str(Path(sys.executable).with_name("corate")), "recommend"]
        command += ["--ratings", "ratings.parquet", "--items", "items.parquet"]
        usage = measure([*command, "--out", "out", "--set", "method=content"], folder)
        manifest = json.loads(next(folder.glob("out/runs/*/manifest.json")).read_text())
    print(f"rows: {manifest['tables']}\n{usage.seconds:.0f} s, {usage.gib:.2f} GiB in all")
    raise typer.Exit(int(usage.gib >= 4 or manifest["tables"]["recommendations"] != N * size))


def _split(ratings: pd.DataFrame, seed: int, *assignments: str) -> tuple[pd.DataFrame, ...]:
    chosen = load_settings(None, [f"evaluate.seed={seed}", *assignments]).evaluate
    held = held_out(ratings[["user", "item"]], chosen)
    return ratings[~held], ratings[held]


def _lists(train: pd.DataFrame, items: Path | None, *assignments: str) -> pd.DataFrame:
    settings = load_settings(None, assignments)
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        train.to_csv(file.name, index=False)
        sources = read_sources(LocalEngine(), Paths(file.name, items), settings)
        result = pipeline.run(sources, settings, Progress(quiet=True))
        lists = result.tables["recommendations"].collect().select(["user", "item", "rank"])
    result.release()
    sources.release()
    return lists.to_pandas()


def _scikit_lists(
    train: pd.DataFrame, catalogue: pd.DataFrame, offered: np.ndarray
) -> pd.DataFrame:
    """Profiles are sums of TF-IDF rows, weighted by the same preferences as corate's."""
    vectors = TfidfVectorizer().fit_transform(catalogue["title"] + " " + catalogue["genres"])
    items, (rows, users) = pd.Index(catalogue["movieId"]), pd.factorize(train["user"])
    entries = (
        (train["rating"] / train["rating"].max()) ** 2,
        (rows, items.get_indexer(train["item"])),
    )
    profiles = sparse.csr_matrix(entries, shape=(len(users), len(items))) @ vectors
    cosines = cosine_similarity(profiles, vectors[items.get_indexer(offered)])
    best = offered[np.argsort(-cosines, axis=1, kind="stable")[:, :N]]
    ranks = np.tile(np.arange(1, N + 1), len(users))
    return pd.DataFrame({"user": users.repeat(N), "item": best.ravel(), "rank": ranks})


def _generate(folder: Path, size: int) -> None:
    """Items with a 4-word title and a 60-word description from 50,000 words of Zipf's law, half
    of them in one category; users with 20 ratings each."""
    random = np.random.default_rng(0)

    def skewed(count: int, shape: tuple[int, ...], exponent: float) -> np.ndarray:
        odds = np.arange(1, count + 1) ** -exponent
        return random.choice(count, shape, p=odds / odds.sum())

    def texts(length: int) -> list[str]:
        return [" ".join(f"w{word}" for word in row) for row in skewed(50_000, (size, length), 1.0)]

    categories = np.where(np.arange(size) % 2, random.integers(1, 200, size), 0)
    items = {
        "item": np.arange(size),
        "title": texts(4),
        "description": texts(60),
        "category": [f"c{category}" for category in categories],
    }
    ratings = {
        "user": np.arange(size).repeat(20),
        "item": random.permutation(size)[skewed(size, (20 * size,), 0.8)],
        "rating": random.integers(1, 6, 20 * size),
    }
    pq.write_table(pa.table(items), folder / "items.parquet")
    pq.write_table(pa.table(ratings), folder / "ratings.parquet")


if __name__ == "__main__":
    app()
