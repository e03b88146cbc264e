"""How the lists spread over the catalogue, and how strong the neighbours' evidence is."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.report.items import ItemLookup, counts_users
from corate.runs import Run
from corate.runs.sample import Sample, sample

_NEIGHBOUR_ROWS = 1_000_000
_CATALOGUE_ROWS = 5_000_000
_CURVE_POINTS = 120
_MOST_LISTED = 8
_BINS = 25


def describe_concentration(run: Run, lists: Sample) -> dict[str, Any] | None:
    if not len(lists.rows):
        return None
    items, counts = pc.value_counts(lists.rows["item"]).flatten()
    order = [("lists", "descending"), ("item", "ascending")]
    top = pa.table({"item": items, "lists": counts}).sort_by(order)[:_MOST_LISTED].to_pydict()
    catalogue, users = ItemLookup(run, top["item"]), len(lists.rows["user"].unique())
    # Part of a catalogue does not tell which items are its most rated.
    rated = None
    if run.manifest["tables"]["items"] <= _CATALOGUE_ROWS:
        rated = _curve(run.read("items", ["ratings"])["ratings"].to_numpy())
    return {
        "sample": lists.extent,
        "listed": _curve(counts.to_numpy()),
        "rated": rated,
        "top": [
            (catalogue.name(item), count / users)
            for item, count in zip(top["item"], top["lists"], strict=True)
        ],
    }


def describe_neighbours(run: Run) -> dict[str, dict[str, Any]]:
    found = {}
    for axis in ("user", "item"):
        if not run.manifest["tables"].get(table := f"{axis}_neighbours"):
            continue
        part = sample(run, table, ["rank", "similarity", "overlap"], _NEIGHBOUR_ROWS)
        if not len(part.rows):
            continue
        similarity, nearest = part.rows["similarity"].to_numpy(), part.rows["rank"].to_numpy() == 1
        edges = np.linspace(0, similarity.max(), _BINS + 1)
        found[axis] = {
            "sample": part.extent,
            "pairs": part.total,
            "similarity": _histogram(similarity, nearest, edges),
            "overlap": None,
        }
        if counts_users(run):
            overlap = part.rows["overlap"].to_numpy()
            doubling = 2 ** np.arange(int(overlap.max()).bit_length() + 1)
            found[axis]["overlap"] = _histogram(overlap, nearest, doubling)
    return found


def _curve(counts: np.ndarray) -> dict[str, list[float]]:
    """The share of the total that the largest so many counts make up."""
    shares = np.cumsum(np.sort(counts)[::-1]) / max(counts.sum(), 1)
    places = np.unique(np.geomspace(1, len(shares), _CURVE_POINTS).round().astype(int))
    return {"items": places.tolist(), "share": shares[places - 1].tolist()}


def _histogram(values: np.ndarray, nearest: np.ndarray, edges: np.ndarray) -> dict[str, Any]:
    def shares(some: np.ndarray) -> list[float]:
        return (np.histogram(some, edges)[0] / max(len(some), 1)).tolist()

    return {
        "edges": edges.tolist(),
        "all": shares(values),
        "nearest": shares(values[nearest]),
        "median": float(np.median(values)),
    }
