"""The further lists beside what a shop would otherwise use, on the days after a cut.

python scripts/benchmarks/shop.py DATA [--only SHOP]... [--dev] [--set K=V]...

docs/lists.md says what is measured. It prints Markdown; exit status 1 means a missed floor.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from scipy.sparse import csr_array

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from corate import pipeline
from corate.core.timeline import DAY
from corate.engine import LocalEngine
from corate.input import Paths, read_sources
from corate.progress import Progress
from corate.settings import load_settings
from scripts.benchmarks.accuracy_tables import Floor, chosen, finish, print_table
from scripts.benchmarks.accuracy_tasks import N, ndcg

OURS = "**corate**"
_AUDIENCE, _BEST_SELLERS = 100, 20
_TABLES = "buy_again", "bought_together", "audiences", "popular_by_segment", "popular"
Figures = dict[tuple[str, str], float]  # by measure and by method


@dataclass(frozen=True)
class Shop:
    file: str
    columns: str  # of the user, item, basket, quantity, time and segment
    cuts: tuple[str, ...]
    dev_cuts: tuple[str, ...]
    days: int

    def read(self, data: Path) -> pd.DataFrame:
        log = pd.read_csv(data / self.file, dtype=str)[self.columns.split()]
        log.columns = ["user", "item", "basket", "quantity", "time", "segment"]
        if not log["time"][0].replace(".", "").isdigit():
            log["time"] = (pd.to_datetime(log["time"]) - pd.Timestamp(0)).dt.total_seconds()
        log["user"] = log["user"].str.removesuffix(".0")
        return log.astype({"quantity": float, "time": float})


SHOPS = {
    "retail": Shop(
        "online-retail/orders.csv.gz",
        "CustomerID StockCode InvoiceNo Quantity InvoiceDate Country",
        ("2011-06-01", "2011-11-01"),
        ("2011-04-01", "2011-05-01", "2011-10-01"),
        14,
    ),
    "grocery": Shop(
        "complete-journey/transactions.csv.gz",
        "household_id product_id basket_id quantity transaction_timestamp store_id",
        ("2017-08-01", "2017-11-15"),
        ("2017-06-15", "2017-10-01"),
        28,
    ),
}
_FLOORS = "buy_again", "bought_together", "audiences"  # on the retail data


def main(
    data: Path,
    only: Annotated[list[str] | None, typer.Option(help=f"Of: {', '.join(SHOPS)}.")] = None,
    dev: Annotated[bool, typer.Option(help="Other cuts, for design choices.")] = False,
    assignments: Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE")] = None,
) -> None:
    columns, floors = {}, []
    for name in chosen(only, SHOPS):
        shop = SHOPS[name]
        log, cuts = shop.read(data), shop.dev_cuts if dev else shop.cuts
        each = [pd.Series(figures(log, cut, shop.days, assignments or [])) for cut in cuts]
        means = pd.concat(each, axis=1).mean(axis=1)
        columns[name] = {": ".join(key): f"{value:.4f}" for key, value in means.items()}
        for measure in means.index.unique(0):
            if name == "retail" and measure.startswith(_FLOORS):
                own = means[measure]
                floors.append(Floor(measure, own[OURS] / own.drop(OURS).max(), 1))
    print_table("Measure: method", columns)
    finish(floors)


def figures(log: pd.DataFrame, cut: str, days: int, assignments: list[str]) -> Figures:
    day = (log["time"] - pd.Timestamp(cut).timestamp()) / DAY
    past, later = (_purchases(log[rows]) for rows in (day < 0, (day >= 0) & (day < days)))
    lately = past[day[past.index] > -60].groupby("item")["user"].nunique()
    launched = lately.sort_values(ascending=False, kind="stable").index[:1000:10]
    usual = _tables(log[day < 0], launched, assignments)
    again = _tables(log[day < 0], launched, ["rules.offer_seen=true", *assignments])
    known, returning = past.dropna(subset="user"), later[later["user"].isin(past["user"].dropna())]
    return (
        _buy_again(usual["buy_again"], known, returning)
        | _bought_together(usual["bought_together"], past, later)
        | _audiences(usual["audiences"], launched, known, returning, repeats=False)
        | _audiences(again["audiences"], launched, known, returning, repeats=True)
        | _segments(usual, known, later.dropna(subset="user"))
    )


def _purchases(log: pd.DataFrame) -> pd.DataFrame:
    return log[log["quantity"] > 0].drop_duplicates(["basket", "item"])


def _tables(log: pd.DataFrame, items: pd.Index, assignments: list[str]) -> dict[str, pd.DataFrame]:
    with TemporaryDirectory() as folder:
        pd.DataFrame({"item": items}).to_csv(path := Path(folder, "items.csv"), index=False)
        own = f"output.audiences={path}", f"output.audience_size={_AUDIENCE}"
        settings = load_settings(None, ["input.segment=segment", *own, *assignments])
        sources = read_sources(LocalEngine(), Paths(log), settings)
    result = pipeline.run(sources, settings, Progress(quiet=True))
    return {name: result.tables[name].collect().to_pandas() for name in _TABLES}


def _best(pairs: pd.DataFrame, owner: str, by: list[str], n: int = N) -> pd.DataFrame:
    ranked = pairs.sort_values(by, ascending=False, kind="stable")
    return ranked.assign(rank=ranked.groupby(owner, observed=True).cumcount() + 1).query(
        f"rank <= {n}"
    )


def _buy_again(ours: pd.DataFrame, past: pd.DataFrame, later: pd.DataFrame) -> Figures:
    had = past.groupby(["user", "item"])["time"].agg(["size", "max"]).reset_index()
    wanted = later[["user", "item"]].drop_duplicates().merge(had[["user", "item"]])
    lists = {"most ordered": _best(had, "user", ["size", "max"]), OURS: ours}
    return {("buy_again, nDCG@10", name): ndcg(own, wanted) for name, own in lists.items()}


def _bought_together(ours: pd.DataFrame, past: pd.DataFrame, later: pd.DataFrame) -> Figures:
    sold, pairs = past["item"].value_counts(), _pairs(past)
    pairs["lift"] = pairs["both"] / pairs["other"].map(sold).astype(float)
    lists = {
        "co-occurrence": _best(pairs, "item", ["both"]),
        "lift": _best(pairs, "item", ["lift"]),
        "lift, from 5 baskets": _best(pairs[pairs["both"] >= 5], "item", ["lift"]),
        OURS: ours,
    }
    rows = later.assign(size=later.groupby("basket")["item"].transform("size")).query("size > 1")
    found = {}
    for name, own in lists.items():
        offered = rows[["basket", "item", "size"]].merge(own[["item", "other"]])
        hits = offered.merge(rows[["basket", "item"]].rename(columns={"item": "other"}))
        recall = (1 / hits["size"] / np.minimum(hits["size"] - 1, N)).sum()
        found["bought_together, precision@10", name] = len(hits) / len(rows) / N
        found["bought_together, recall@10", name] = recall / rows["basket"].nunique()
        found["best sellers' share", name] = own["other"].isin(sold.index[:_BEST_SELLERS]).mean()
    return dict(sorted(found.items(), key=lambda entry: entry[0][0]))


def _pairs(log: pd.DataFrame) -> pd.DataFrame:
    """Item, other, and the baskets that have both."""
    items, names = pd.factorize(log["item"], sort=True)
    baskets = csr_array((np.ones(len(log)), (pd.factorize(log["basket"])[0], items)))
    both = (baskets.T @ baskets).tocsr().sorted_indices().tocoo()
    item, other = (pd.Categorical.from_codes(codes, names) for codes in both.coords)
    pairs = pd.DataFrame({"item": item, "other": other, "both": both.data})
    return pairs[both.row != both.col]


def _audiences(
    ours: pd.DataFrame, items: pd.Index, past: pd.DataFrame, later: pd.DataFrame, repeats: bool
) -> Figures:
    """Unless `repeats`, those who have an item neither count nor take a rival's places."""
    users = past.groupby("user")["basket"].agg(["nunique", "size"]).reset_index()
    pairs = users.merge(pd.DataFrame({"item": items}), how="cross")
    if not repeats:
        had = pd.MultiIndex.from_frame(past[["user", "item"]])
        pairs = pairs[~pd.MultiIndex.from_frame(pairs[["user", "item"]]).isin(had)]
    buyers = later[["user", "item"]].drop_duplicates().merge(pairs[["user", "item"]])
    lists = {
        "most orders": _best(pairs, "item", ["nunique"], _AUDIENCE),
        "most order lines": _best(pairs, "item", ["size"], _AUDIENCE),
        OURS: ours,
    }
    measure = f"audiences, {'all' if repeats else 'new'} buyers reached"
    return {(measure, name): len(buyers.merge(own)) / len(buyers) for name, own in lists.items()}


def _segments(tables: dict[str, pd.DataFrame], past: pd.DataFrame, later: pd.DataFrame) -> Figures:
    """Outside the largest segment, and for what is new to each user."""
    later = later[later["segment"] != past["segment"].mode()[0]]
    had = pd.MultiIndex.from_frame(past[["user", "item"]])
    wanted = later[~pd.MultiIndex.from_frame(later[["user", "item"]]).isin(had)]
    users, wanted = wanted[["user", "segment"]].drop_duplicates("user"), wanted[["user", "item"]]
    users = users[users["segment"].isin(tables["popular_by_segment"]["segment"])]
    wanted = wanted[wanted["user"].isin(users["user"])].drop_duplicates()
    lists = {
        "popular": users.merge(tables["popular"], how="cross"),
        OURS: users.merge(tables["popular_by_segment"]),
    }
    return {("popular_by_segment, nDCG@10", name): ndcg(own, wanted) for name, own in lists.items()}


if __name__ == "__main__":
    typer.run(main)
