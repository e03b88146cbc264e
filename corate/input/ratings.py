"""The ratings or events of a run, and what else their rows tell."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.data.interactions import Interactions
from corate.engine import Blocks, Engine
from corate.errors import InputError
from corate.input import suspects
from corate.input.checks import RatingsCheck
from corate.input.grouping import added_up, by_id
from corate.input.matching import ids_of, occurring
from corate.input.scan import Scanned, scan
from corate.input.schema import ScanPlan, SourceSchema

if TYPE_CHECKING:
    from corate.settings import Settings

_TIME_PARTS = ("year", "time", "month", "day", "clock", "hour")


def scan_ratings(
    engine: Engine, plan: ScanPlan, settings: Settings, excluded: pa.Array | None
) -> Scanned[RatingsCheck]:
    _refuse_unlike_files(plan, settings)
    has_time, has_basket = (any(s.has(role) for s in plan.schemas) for role in ("time", "basket"))
    check = RatingsCheck.of(settings, has_time, excluded, has_basket)
    scanned = scan(engine, plan, check, settings.input.max_bad_share)
    try:
        _refuse_empty(plan.name, scanned)
        _refuse_suspects(plan.name, scanned)
    except InputError:
        scanned.release()
        raise
    return scanned


def interactions(first: SourceSchema, scanned: Scanned[RatingsCheck]) -> Interactions:
    check = scanned.check
    feedback = check.feedback(first)
    values = ["rating"] if feedback == "ratings" else ["event", "count"]
    roles = filter(first.has, ["user", "item", *values, "time", "basket", "title", "segment"])
    columns = {} if first.wide else {role: first.name_of(role) for role in roles}
    if "time" in columns:
        columns["time"] = " + ".join(map(first.name_of, filter(first.has, _TIME_PARTS)))
    return Interactions(
        scanned.tables,
        feedback,
        check.has_time,
        scanned.read,
        scanned.dropped,
        scanned.bad_rows,
        columns,
        check.has_basket,
        scanned.by_products.get("guests"),
    )


def commonest_titles(counts: Blocks[pa.Table]) -> pa.Table:
    """Item and title, from item, title and rows. Of equally common titles, the first by sort."""

    def commonest(held: list[pa.Table]) -> list[pa.Table]:
        if not held:
            return []
        ranked = added_up(held).sort_by([("rows", "descending"), ("title", "ascending")])
        firsts = pc.index_in(ranked["item"].unique(), ranked["item"].combine_chunks())
        return [ranked.select(["item", "title"]).take(firsts)]

    titles = pa.concat_tables(by_id(commonest, counts).flat_map(iter).collect())
    counts.unpersist()
    return titles.combine_chunks()


def _refuse_unlike_files(plan: ScanPlan, settings: Settings) -> None:
    if not plan.schemas:
        raise InputError(f"{plan.name}: there are no ratings: it is empty.")
    first = plan.schemas[0]
    for schema in plan.schemas:
        if schema.feedback != first.feedback:
            holds = {"ratings": "ratings", "events": "events or counts", "presence": "only ids"}
            raise InputError(
                f"{first.name} holds {holds[first.feedback]}, but {schema.name} holds "
                f"{holds[schema.feedback]}. Give all parts the same columns, or use a glob."
            )
        if settings.input.window() and not schema.has("time"):
            raise InputError(
                f"{schema.name}: input.window_days and input.until need a time column. "
                "Name it in input.time."
            )


def _refuse_empty(name: str, scanned: Scanned[RatingsCheck]) -> None:
    if scanned.read == sum(scanned.dropped.values()):
        counts = ", ".join(f"{reason}: {count:,}" for reason, count in scanned.dropped.items())
        why = f" to learn from, as every row was dropped ({counts})" if counts else " in it"
        advice = " Check input.window_days and input.until." if scanned.check.window else ""
        raise InputError(f"{name}: there are no ratings{why}.{advice}")


def _refuse_suspects(name: str, scanned: Scanned[RatingsCheck]) -> None:
    """The survey clears nearly every input. The others take one more pass over their ids."""
    survey, chunks = scanned.survey, scanned.tables
    for role in () if scanned.check.input.ids_as_typed else ("user", "item"):
        if len(sought := suspects.twins_to_seek(survey, role)):
            suspects.refuse_twins(name, role, occurring(ids_of(chunks, role), sought))
    if suspects.crowded(survey, survey.busiest):
        most = by_id(_most_rows, chunks.map(_rows_of_real_users)).reduce(max)
        suspects.refuse_placeholders(name, survey, most)


def _rows_of_real_users(chunk: pa.Table) -> pa.Table:
    users = chunk["user"].combine_chunks()
    rows = np.bincount(users.indices.to_numpy(), minlength=len(users.dictionary))
    table = pa.table({"user": users.dictionary, "rows": rows})
    return table.filter(~suspects.is_placeholder(users.dictionary))


def _most_rows(held: list[pa.Table]) -> int:
    return (pc.max(added_up(held)["rows"]).as_py() or 0) if held else 0
