"""What a log tells beside who had which item: baskets, titles and segments."""

import numpy as np
import pyarrow as pa

from corate.data.cells import flags
from corate.input.ids import Ids, spell, without_fraction
from corate.input.validation import Validation, spread


def baskets(validation: Validation, user: Ids) -> np.ndarray:
    """The user is part of the hash, as sessions and orders may be numbered for each user."""
    if not validation.schema.has("basket"):
        return np.zeros(len(validation.alive), np.uint64)
    from corate.core.text_ids import hash_ids, mixed  # numba, which MapReduce's tasks lack

    orders = spell(validation.column("basket"), trim=True)
    names = without_fraction(orders.names) if len(orders.fractional) else orders.names
    hashes = (
        hash_ids(names.fill_null(""))[orders.codes]
        + mixed(hash_ids(user.names.fill_null("")))[user.codes]
    )
    return np.where(spread(flags(names.is_null()), orders.codes), np.uint64(0), hashes)


def count_pairs(validation: Validation, role: str, ids: Ids, other: str, kept: np.ndarray) -> None:
    """How many rows each id has with each value of another column."""
    labels = spell(validation.column(other), trim=True, as_typed=True)
    kept = kept & ~spread(flags(labels.names.is_null()), labels.codes)
    if not kept.any():
        return
    width = len(labels.names)
    counts = pa.array(ids.codes[kept].astype(np.int64) * width + labels.codes[kept]).value_counts()
    own, label = np.divmod(counts.field("values").to_numpy(), width)
    validation.by_products[f"{other}s"] = pa.table(
        {role: ids.names.take(own), other: labels.names.take(label), "rows": counts.field("counts")}
    )
