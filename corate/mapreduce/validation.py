"""A map-only pass before the job proper: it checks every row, and finds the scale and sizes."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from mrjob.step import MRStep

from corate.core.scale import Extremes
from corate.core.timeline import Timeline
from corate.data.scale import rating_scale
from corate.errors import InputError, Unreadable, shown
from corate.input.problems import OpenQuote
from corate.input.validation import BAD, Validation
from corate.mapreduce.bundles import Source
from corate.mapreduce.job import RatingsJob
from corate.mapreduce.plan import Plan
from corate.mapreduce.records import Records, TableProtocol, batches

_CUT_IN_QUOTES = "cut in quotes"


class ValidationJob(RatingsJob):
    """Faults travel as output, as the logs of a failed task may be out of the launcher's reach."""

    OUTPUT_PROTOCOL = TableProtocol

    def steps(self) -> list[MRStep]:
        return [self.reading_step()]

    def map_rows(self, source: Source, start: int, validations: Iterable[Validation]) -> Records:
        split: dict[str, Any] = {"file": source.url, "start": start, "lines": 0}
        split |= {"read": 0, "bad": 0, "first_bad": None, "fatal": None, "feedback": None}
        try:
            for validation in validations:
                split |= {
                    "lines": validation.rows.last_line,
                    "feedback": validation.schema.feedback,
                }
                split["read"] += validation.read
                split["bad"] += validation.dropped[BAD]
                if validation.dropped[BAD] and not split["first_bad"]:
                    line, text, reason = validation.bad_rows(most=1)[0]
                    split["first_bad"] = line, f"{reason}\nThe row is {shown(text)}."
                extremes = Extremes.of(validation.table["rating"].to_numpy())
                yield "extremes", [extremes.levels.tolist(), extremes.counts.tolist()]
                timeline = Timeline.of(validation.table["time"].to_numpy())
                yield "timeline", pa.table(vars(timeline))
                for role in ("user", "item"):
                    for ids in batches(pa.table({"id": validation.table[role].unique()})):
                        yield role, ids
        except OpenQuote:
            yield _CUT_IN_QUOTES, None
        except Unreadable as error:
            split["fatal"] = error.line, error.reason
        except InputError as error:
            split["fatal"] = None, str(error).removeprefix(source.url).lstrip(":, ")
        while self.plan.split_files and self.stdin.read(1 << 18):
            pass  # what follows a fault is not to be read as rows
        yield "split", split


def completed(plan: Plan, findings: Records) -> Plan:
    """The plan with its scale and sizes. Raises OpenQuote if the files have to be read whole."""
    splits, extremes, timeline = [], Extremes.of(np.empty(0)), Timeline.of(np.empty(0))
    ids = {role: pa.chunked_array([], pa.string()) for role in ("user", "item")}
    for kind, found in findings:
        if kind == _CUT_IN_QUOTES:
            raise OpenQuote
        if kind == "split":
            splits.append(found)
        elif kind == "timeline":
            timeline += Timeline(*(column.to_numpy() for column in found.columns))
        elif kind == "extremes":
            extremes += Extremes(*map(np.array, found))
        else:
            seen = pa.chunked_array(ids[kind].chunks + found["id"].chunks, pa.string())
            ids[kind] = seen if seen.num_chunks < 100 else pa.chunked_array([seen.unique()])

    settings, ratings = plan.settings, int(extremes.counts.sum())
    _refuse_faults(splits, settings.input.max_bad_share)
    if not ratings:
        raise InputError(f"{splits[0]['file']}: there are no ratings to learn from.")
    if _has_ratings(splits):
        plan = replace(plan, scale=rating_scale(extremes, settings.input))
    elif settings.recommend.rank_by == "rating":
        raise InputError(
            "recommend.rank_by is rating, but the input has no ratings. "
            "Set recommend.rank_by=affinity, or name the rating column with input.rating."
        )
    users, items = (pc.count_distinct(ids[role]).as_py() for role in ("user", "item"))
    rows, columns = (users, items) if settings.method == "user" else (items, users)
    # A block's neighbours have to fit a reducer as well as its ratings.
    size = max(ratings, rows * min(settings.neighbours.k, rows))
    blocks = min(math.ceil(size / settings.engine.block_ratings), rows)
    return replace(plan, credible_until=timeline.credible_until, columns=columns, blocks=blocks)


def _refuse_faults(splits: list[dict[str, Any]], allowed: float) -> None:
    bad, read = (sum(split[name] for split in splits) for name in ("bad", "read"))

    def first(fault: str) -> str | None:
        lines_before = 0
        for split in sorted(splits, key=lambda split: (split["file"], split["start"])):
            lines_before *= split["start"] > 0
            if split[fault]:
                line, reason = split[fault]
                return f"{split['file']}{f', line {lines_before + line}' if line else ''}: {reason}"
            lines_before += split["lines"]
        return None

    if message := first("fatal"):
        raise InputError(message)
    if bad > allowed * read * (1 + 1e-12):
        raise InputError(
            f"{first('first_bad')}\nBad rows: {bad:,} of {read:,}, "
            f"more than input.max_bad_share = {allowed:g} allows."
        )


def _has_ratings(splits: list[dict[str, Any]]) -> bool:
    files = {split["feedback"]: split["file"] for split in splits if split["read"]}
    if "events" in files:
        raise InputError(
            f"{files['events']}: the MapReduce jobs cannot weigh events or counts. Set "
            "input.event=none and input.count=none to count each pair once, or run "
            "corate recommend."
        )
    if len(files) > 1:
        raise InputError(
            f"{files['ratings']} has a rating column, but {files['presence']} has none. "
            "Give the files the same columns."
        )
    return "ratings" in files


if __name__ == "__main__":
    ValidationJob.run()
