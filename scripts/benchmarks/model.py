"""How good and how quick the lists of `corate.load(...).recommend` are.

    python scripts/benchmarks/model.py visits DATA [--dev] [--set KEY=VALUE]...
    python scripts/benchmarks/model.py carts RATINGS.parquet RUN_FOLDER

`visits` learns from the retail log up to each cut, and asks for each returning customer's second
visit after it: by the published list, and by a list that knows their first. DATA is as for
accuracy.py. `carts` times single calls on the run of RATINGS, beside implicit's ALS.
"""

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import corate
from corate.settings import load_settings
from scripts.benchmarks.accuracy_tasks import TASKS, N, ndcg, read_log

CARTS, CART_ITEMS, FACTORS = 300, 5, 64

app = typer.Typer(help=__doc__, add_completion=False)


def next_visits(log: pd.DataFrame, cut: str, settings: dict[str, Any]) -> dict[str, float]:
    """nDCG@10 on the second visit after the cut, and the number of users who are asked."""
    before = log["time"] < pd.Timestamp(cut).timestamp()
    past, later = log[before], log[~before & log["user"].isin(log["user"][before])]
    place = later.groupby("user")["time"].rank(method="dense")
    first, wanted = later[place == 1], later[place == 2][["user", "item"]].drop_duplicates()
    model = corate.fit(past, settings=settings)
    again = model.manifest["settings"]["rules"]["offer_seen"]
    if not again:
        had = pd.MultiIndex.from_frame(pd.concat([past, first])[["user", "item"]])
        wanted = wanted[~pd.MultiIndex.from_frame(wanted).isin(had)]
    wanted = wanted[wanted["item"].isin(past["item"])]
    visits = first[first["user"].isin(wanted["user"])].groupby("user")["item"].agg(list)

    def without_the_visit(user: str, visit: list[str]) -> pd.DataFrame:
        rows = model.recommend(user, n=N + len(visit))
        rows = rows[~rows["item"].isin([] if again else visit)][:N]
        return rows.assign(rank=range(1, len(rows) + 1))

    ways: dict[str, Callable[[str, list[str]], pd.DataFrame]] = {
        "published list": lambda user, _: model.recommend(user, n=N),
        "the same, without what the visit had": without_the_visit,
        "with the visit added": lambda user, visit: model.recommend(user, visit, N),
    }
    return {"users": len(visits)} | {
        name: ndcg(pd.concat(way(*each).assign(user=each[0]) for each in visits.items()), wanted)
        for name, way in ways.items()
    }


@app.command()
def visits(
    data: Path,
    dev: bool = False,
    assignments: Annotated[list[str] | None, typer.Option("--set")] = None,
) -> None:
    settings = load_settings(None, assignments or []).model_dump(exclude_unset=True)
    columns = {}
    for name in ("retail", "retail-again"):
        task = TASKS[name]
        log, chosen = read_log(data / task.file), settings | {"rules.offer_seen": task.again}
        cuts = task.dev_cuts if dev else task.cuts
        columns[name] = pd.DataFrame([next_visits(log, cut, chosen) for cut in cuts]).mean()
    table = pd.DataFrame(columns)
    print_table("nDCG@10", table.drop("users"), "{:.3f}")
    print(f"\nUsers asked at a cut: {' and '.join(map('{:.0f}'.format, table.loc['users']))}.")


@app.command()
def carts(ratings: Path, folder: Path) -> None:
    from implicit.cpu.als import AlternatingLeastSquares
    from scipy.sparse import csr_matrix

    log = pd.read_parquet(ratings, columns=["user", "item"])
    (users, user_ids), (items, item_ids) = pd.factorize(log["user"]), pd.factorize(log["item"])
    matrix = csr_matrix((np.ones(len(log), np.float32), (users, items)))
    als = AlternatingLeastSquares(FACTORS, iterations=1, random_state=0)
    als.fit(matrix, show_progress=False)
    # A cart is a part of some user's items, so that popular ones come up as often as they would.
    random = np.random.default_rng(0)
    owners = random.choice(len(user_ids), 2 * CARTS + 1, replace=False)
    chosen = [random.permutation(matrix[user].indices)[:CART_ITEMS] for user in owners]
    rows = [
        csr_matrix((np.ones(len(c), np.float32), c, [0, len(c)]), (1, len(item_ids)))
        for c in chosen
    ]
    named = [(user_ids[user], item_ids[cart]) for user, cart in zip(owners, chosen, strict=True)]

    start = time.perf_counter()
    model = corate.load(folder)
    model.recommend(items=named[-1][1])
    print(f"Loading and the first cart: {time.perf_counter() - start:.2f} s\n")
    own, others = named[:CARTS], named[CARTS:-1]
    times = {
        "implicit, `recalculate_user`": milliseconds(
            lambda row: als.recommend(0, row, N, recalculate_user=True), rows[:CARTS]
        ),
        "a cart": milliseconds(lambda each: model.recommend(items=each[1]), own),
        "the same carts again": milliseconds(lambda each: model.recommend(items=each[1]), own),
        "a known user with items": milliseconds(lambda each: model.recommend(*each), others),
        "a known user alone": milliseconds(lambda each: model.recommend(each[0]), others[:50]),
    }
    table = {name: np.percentile(each, [50, 95]) for name, each in times.items()}
    print_table("ms", pd.DataFrame(table, index=["median", "95th percentile"]).T, "{:.1f}")


def milliseconds(call: Callable[[Any], object], questions: Iterable[Any]) -> Sequence[float]:
    times = []
    for question in questions:
        start = time.perf_counter()
        call(question)
        times.append(1000 * (time.perf_counter() - start))
    return times


def print_table(corner: str, table: pd.DataFrame, form: str) -> None:
    print(f"| {corner} | {' | '.join(table.columns)} |\n{'| --- ' * (table.shape[1] + 1)}|")
    for name, row in table.iterrows():
        print(f"| {name} | {' | '.join(map(form.format, row))} |")


if __name__ == "__main__":
    app()
