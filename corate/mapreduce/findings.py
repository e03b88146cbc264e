"""What the pass before the job found in the input, and the plan that follows from it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corate.core.scale import Extremes
from corate.core.timeline import Timeline
from corate.data.scale import rating_scale
from corate.errors import InputError
from corate.input import suspects
from corate.input.survey import Survey
from corate.input.validation import count_bad
from corate.mapreduce.plan import Plan

Fault = tuple[int | None, str]  # a line within the split, and the reason


@dataclass
class SplitFindings:
    file: str
    start: int
    lines: int = 0
    read: int = 0
    feedback: str | None = None
    first_bad: Fault | None = None
    fatal: Fault | None = None
    cut_in_quotes: bool = False
    survey: Survey = field(default_factory=Survey)
    extremes: Extremes = field(default_factory=lambda: Extremes.of(np.empty(0)))
    timeline: Timeline = field(default_factory=lambda: Timeline.of(np.empty(0)))


@dataclass(frozen=True)
class Findings:
    splits: list[SplitFindings]  # in the order of the input
    rows_by_id: dict[str, pa.Table]  # for users and for items: id and rows

    @property
    def survey(self) -> Survey:
        return sum((split.survey for split in self.splits), Survey())

    def revised(self, plan: Plan) -> Plan:
        """The same plan if the input was read rightly, or else the one to read it again with."""
        if any(split.cut_in_quotes for split in self.splits):
            return replace(plan, split_files=False)
        self._refuse("fatal")
        check = plan.check.revised(self.survey)
        if check.mostly_unrated:
            raise InputError(
                f"{self.splits[0].file}: under half of the rows are rated, and the MapReduce jobs "
                "cannot weigh events or counts. To learn from the ratings alone, name their column "
                "in input.rating; or run corate recommend."
            )
        return plan if check is plan.check else replace(plan, check=check)

    def completed(self, plan: Plan) -> Plan:
        """The plan with its scale and sizes."""
        settings, survey, (first, *rest) = plan.settings, self.survey, self.splits
        read, allowed = sum(split.read for split in self.splits), settings.input.max_bad_share
        if survey.causes.total() > allowed * read * (1 + 1e-12):
            self._refuse("first_bad", f"\n{count_bad(survey.causes, read, allowed)}")
        extremes = sum((split.extremes for split in rest), first.extremes)
        if not (ratings := int(extremes.counts.sum())):
            raise InputError(f"{first.file}: there are no ratings to learn from.")
        self._refuse_suspects(survey, settings.input.ids_as_typed)
        if self._has_ratings():
            plan = replace(plan, scale=rating_scale(extremes, settings.input))
        elif settings.recommend.rank_by == "rating":
            raise InputError(
                "recommend.rank_by is rating, but the input has no ratings. "
                "Set recommend.rank_by=affinity, or name the rating column with input.rating."
            )
        users, items = (len(self.rows_by_id[role]) for role in ("user", "item"))
        rows, columns = (users, items) if settings.method == "user" else (items, users)

        def blocks(size: int, ids: int) -> int:
            return min(math.ceil(max(size, ratings) / settings.engine.block_ratings), ids)

        return replace(
            plan,
            credible_until=sum((split.timeline for split in rest), first.timeline).credible_until,
            columns=columns,
            blocks=blocks(ratings, rows),
            column_blocks=blocks(ratings, columns),
            link_blocks=blocks(rows * min(settings.neighbours.k, rows), rows),
            list_blocks=blocks(users * min(settings.recommend.n, items), users),
        )

    def _refuse(self, kind: str, more: str = "") -> None:
        """Raise the first fault of this kind, if there is one."""
        lines_before = 0
        for split in self.splits:
            lines_before *= split.start > 0
            if fault := getattr(split, kind):
                line, reason = fault
                place = f", line {lines_before + line}" if line else ""
                raise InputError(f"{split.file}{place}: {reason}{more}")
            lines_before += split.lines

    def _refuse_suspects(self, survey: Survey, as_typed: bool) -> None:
        name, users = self.splits[0].file, self.rows_by_id["user"]
        for role, table in () if as_typed else self.rows_by_id.items():
            sought = suspects.twins_to_seek(survey, role)
            suspects.refuse_twins(name, role, sought.filter(pc.is_in(sought, table["id"])))
        real = users["rows"].to_numpy()[~suspects.is_placeholder(users["id"].combine_chunks())]
        suspects.refuse_placeholders(name, survey, int(real.max(initial=0)))

    def _has_ratings(self) -> bool:
        files = {split.feedback: split.file for split in self.splits if split.read}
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
