"""A list that is made now: the user's history and new items, candidates, then rules and fill."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from corate.core.candidates import Candidates
from corate.core.csr import Pattern
from corate.core.diversity import diversified
from corate.core.packing import INDEX
from corate.core.popular import FIRST_CATEGORY
from corate.core.scale import EventScale, RatingScale, Scale
from corate.core.top_n import TopN
from corate.errors import InputError
from corate.model.by_affinity import ByAffinity
from corate.model.by_ranker import ByRanker
from corate.model.history import History
from corate.model.needs import lacking
from corate.model.published import Published, Row
from corate.runs import Run
from corate.settings import Settings
from corate.settings.catalogue import RuleSettings
from corate.settings.model import RecommendSettings
from corate.stages.lists import ReasonNames


class OnDemand:
    """One thread at a time may use it."""

    def __init__(self, run: Run, published: Published) -> None:
        self._run, self.catalogue, self._row_groups = run, published.catalogue, published.row_groups
        self._facts, self._settings = run.manifest["facts"], run.manifest["settings"]
        self._scale = _scale(self._facts)
        self._names = ReasonNames(self.catalogue.ids, pa.nulls(FIRST_CATEGORY, pa.string()), None)
        self._newly_barred = defaultdict(list)
        for user, item in run.withheld.pairs:
            self._newly_barred[user].append(item)

    def after(self, user: str | None, visit: Mapping[int, float | None], n: int) -> list[Row]:
        """The list for a known user, or for nobody, with a visit's items and any values of them."""
        history, scale = self._history(user), self._scale
        usual = scale.high if isinstance(scale, RatingScale) else scale.typical
        values = {item: usual if value is None else value for item, value in visit.items()}
        if isinstance(scale, EventScale) and (least := min(values.values(), default=1)) <= 0:
            raise InputError(
                f"items: this run learned from events, so {least:g} has to be above 0."
            )
        history = history.after(values, self._facts.get("newest") or 0.0, scale)
        if user is None or not self._settings["rules"]["offer_seen"]:
            history = history.barring(visit)
        return self._rows(self._listed(history, [], n))

    def continued(self, user: str | None, head: Sequence[Row], n: int) -> list[Row]:
        """A published list, made up to `n` rows. Scores do not rise down the list."""
        numbers = self._numbers([row.item for row in head])
        listed = self._listed(self._history(user), numbers, n)
        listed = listed.take(~np.isin(listed.item, numbers))
        # The scores of the table `popular` are the weights of its rows' reasons.
        scores = listed.score if user is not None else listed.weights[:, 0]
        scores = scores.clip(max=head[-1].score if head else np.inf)
        return [*head, *self._rows(replace(listed, score=scores))][:n]

    def _listed(self, history: History, head: list[int], n: int) -> Candidates:
        n, history = min(n, len(self.catalogue)), history.barring(head)
        chosen = self._settings["recommend"]
        cap, fill = self._settings["rules"]["max_per_category"] or 0, chosen["fill"]
        found = [replace(Candidates.blank(len(head), 1), item=np.array(head, INDEX))]
        if history.totals:
            depth = _list_depth(n, cap, diversity := chosen.get("diversity", 0))
            best = self._scorer.candidates(history, n, depth, not fill)
            if diversity and len(best.item):
                similar = self._scorer.similar(np.sort(best.item))
                best = diversified(best, similar, diversity, depth if cap else n)
            found.append(best)
        top_n = TopN(self.catalogue.popular, n, cap, fill or not history.totals, 0.0)
        seen = history.seen
        return top_n.lists(seen, Candidates.merged(found), Pattern.empty(seen.ids))

    def _rows(self, listed: Candidates) -> list[Row]:
        items = self.catalogue.ids.take(listed.item).to_pylist()
        reasons = self._names.reasons(listed, self.catalogue.blocked).to_pylist()
        return list(map(Row, items, listed.score.tolist(), reasons))

    def _history(self, user: str | None) -> History:
        if user is None:
            return History()
        if problem := lacking(self._run, of_user=True):
            raise InputError(problem)
        table = "model_users" if self._run.has("model_users") else "history"
        rows = self._row_groups(table).find(user).to_pylist()
        if table == "history":  # by version 0.1, and without the events' values
            items = self._numbers([row["item"] for row in rows])
            values = [1.0 if row["rating"] is None else row["rating"] for row in rows]
            barred: list[int] | None = [] if self._settings["rules"]["offer_seen"] else None
            rows = [{"items": items, "values": values, "barred": barred}]
        return History.of(rows[0]).barring(self._numbers(self._newly_barred.get(user, [])))

    def _numbers(self, items: Sequence[str]) -> list[int]:
        return [number for number in map(self.catalogue.number, items) if number is not None]

    @cached_property
    def _scorer(self) -> ByRanker | ByAffinity:
        if self._run.has("model_links"):
            return ByRanker(self._run, self.catalogue, self._scale)
        return ByAffinity(self._run, self.catalogue, self._scale)


@lru_cache
def _list_depth(n: int, cap: int, diversity: float) -> int:
    chosen = RecommendSettings.model_construct(n=n, diversity=diversity)  # n may exceed its limit
    return Settings(recommend=chosen, rules=RuleSettings(max_per_category=cap)).list_depth


def _scale(facts: Mapping[str, Any]) -> Scale:
    if facts["scale"]:
        return RatingScale(*facts["scale"])
    return EventScale(**facts["model"]["scale"]) if "model" in facts else EventScale()
