"""Writing a split out, so that another system can learn from the same rows."""

import json

import numpy as np
import pyarrow as pa

from corate.data.interactions import Interactions
from corate.engine import Blocks, Table
from corate.errors import InputError
from corate.evaluation.holdout import Fold, Holdout
from corate.evaluation.splits import flags_of
from corate.runs.writing import write_table
from corate.storage.folder import Folder

_NOTE = "split.json"
_TIME = pa.timestamp("us", "UTC")
_VALUE_NAMES = {"ratings": "rating", "events": "count"}


def check_folder(folder: Folder) -> None:
    if folder.names("") and folder.read(_NOTE) is None:
        raise InputError(f"{folder}: --write-split needs an empty folder, or one that it wrote.")


def write_split(holdout: Holdout, folder: Folder) -> None:
    """train/, test/ and guests/; with several cuts, inside 1/, 2/ and so on."""
    for name in folder.names(""):
        if name in ("train", "test", "guests") or name.isdecimal():
            folder.remove(name)
    note = holdout.describe() | {"cuts": [fold.describe() for fold in holdout.folds]}
    folder.replace(_NOTE, json.dumps(note, indent=2) + "\n")
    for number, fold in enumerate(holdout.folds, 1):
        for name, table in _tables(fold).items():
            write_table(table, folder, f"{number}/{name}" if len(holdout.folds) > 1 else name)


def _tables(fold: Fold) -> dict[str, Table]:
    log, items = fold.past.sources.interactions, fold.past.items
    wanted = {"user": pa.string(), "item": pa.string()}
    if log.feedback == "ratings":
        wanted["rating"] = pa.float64()
    names = list(wanted)
    test = fold.truth.map(lambda truth: truth.table(items.value).select(names))
    tables = {"train": _rows(log.chunks, log, ["user"]), "test": Table(test, pa.schema(wanted))}
    return tables | ({"guests": _rows(log.guests, log, [])} if log.guests else {})


def _rows(chunks: Blocks[pa.Table], log: Interactions, owner: list[str]) -> Table:
    """The rows that are learned from, under names that corate's own input takes."""
    types = dict.fromkeys([*owner, "item"], pa.string())
    if log.feedback in _VALUE_NAMES:
        types[_VALUE_NAMES[log.feedback]] = pa.float64()
    types |= {"time": _TIME} if log.has_time else {}
    types |= {"basket": pa.string()} if log.has_basket else {}
    schema = pa.schema(types)

    def convert(chunk: pa.Table) -> pa.Table:
        chunk = chunk.filter(flags_of(chunk, "learn"))
        return pa.table([_column(chunk, name) for name in schema.names], schema.names).cast(schema)

    return Table(chunks.map(convert), schema)


def _column(chunk: pa.Table, name: str) -> pa.Array | pa.ChunkedArray:
    if name == "time":
        return pa.array(np.round(chunk["time"].to_numpy() * 1e6), from_pandas=True).cast(pa.int64())
    if name == "basket":
        baskets = chunk["basket"].to_numpy()
        return pa.array(baskets, mask=baskets == 0)
    return chunk["value" if name in _VALUE_NAMES.values() else name]
