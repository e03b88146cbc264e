"""The value of a row: its rating, or the weight of its event times its count."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.cells import as_numbers, as_text, distinct, is_text
from corate.errors import shown
from corate.input.events import meanings
from corate.input.validation import Validation, spread
from corate.settings.input import EventSettings, InputSettings

WEIGHTLESS = "event without weight"
_NAMED_KINDS = 20  # of those without a weight, in a batch


class Numbers(NamedTuple):
    codes: np.ndarray  # for each row
    values: np.ndarray  # for each code; 1 for an empty cell
    empty: np.ndarray  # for each code


def ratings(validation: Validation, settings: InputSettings) -> tuple[pa.Array, np.ndarray]:
    """The ratings, and the rows that have none."""
    codes, numbers, empty = _numbers(validation, "rating", settings.decimal)
    if settings.scale:
        low, high = settings.scale
        outside = spread(((numbers < low) | (numbers > high)) & ~empty, codes)
        validation.refuse(outside, "rating", f"is outside input.scale, {low:g} to {high:g}.")
    if len(numbers) > np.iinfo(np.int8).max:
        values = pa.array(numbers[codes])
    else:
        values = pa.DictionaryArray.from_arrays(codes.astype(np.int8), numbers, safe=False)
    return values, spread(empty, codes)


def events(
    validation: Validation, settings: EventSettings, decimal: str | None, no_item: np.ndarray
) -> dict[str, np.ndarray]:
    """The columns value, seen and sale."""
    size, has_kinds = len(validation.alive), validation.schema.has("event")
    weights, seen, sale = np.ones(size), np.ones(size, bool), np.ones(size, bool)
    if has_kinds:
        codes, values = distinct(validation.column("event"))
        kinds = as_text(values, trim=True).to_pylist()
        known = np.array(meanings(kinds, settings), float).reshape(-1, 3).T
        weights, seen, sale = known[0][codes], (known[1] > 0)[codes], (known[2] > 0)[codes]
        unknown = np.isnan(weights)
        validation.drop(((weights == 0) & (no_item | ~seen)) | (unknown & no_item), WEIGHTLESS)
        fault = "has no weight. Give it one, as in --set events.weights.share=1.5, or 0."
        for code in np.unique(codes[unknown & validation.alive])[:_NAMED_KINDS]:
            cause = f"the event {shown(kinds[code] or '')} has no weight"
            validation.refuse(codes == code, "event", fault, cause)
        validation.refuse(unknown, "event", fault)
    if validation.schema.has("count"):
        codes, counts, empty = _numbers(validation, "count", decimal)
        if not has_kinds:  # beside them, an empty count is 1: a view has no quantity
            validation.drop(spread(empty, codes), "no count")
        validation.drop(spread(counts == 0, codes), "nothing happened")
        # A refund undoes, whether its quantity is written as 1 or as -1.
        weights = np.where(weights < 0, weights * np.abs(counts)[codes], weights * counts[codes])
    return {"value": weights, "seen": seen, "sale": sale}


def _numbers(validation: Validation, name: str, decimal: str | None) -> Numbers:
    codes, values = distinct(validation.column(name))
    if name == "count" and is_text(values.type):  # accounts write a refund as (2) or 2-
        values = pc.replace_substring_regex(values, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    # Semicolons go with decimal commas, and there only counts run into thousands.
    marks = "," if validation.schema.separator != ";" else ",." if name == "count" else ""
    numbers, empty, doubtful = as_numbers(values, decimal, marks)
    numbers = np.where(empty, 1.0, numbers)
    finite = np.isfinite(numbers)
    validation.refuse(
        spread(~finite, codes), name, "is not a number. Correct it or leave it empty."
    )
    validation.refuse(
        spread(doubtful, codes), name, 'reads in two ways. Set input.decimal to "." or ",".'
    )
    return Numbers(codes, np.where(finite, numbers, 0), empty)
