"""What the reading found and decided, for the manifest and the plan."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from corate.input.checks import GUEST, UNWANTED
from corate.input.matching import Match
from corate.input.scan import Scanned
from corate.input.schema import Kind


def account(
    scans: Mapping[Kind, Scanned[Any]], matches: Mapping[str, Match]
) -> tuple[dict[str, Any], list[str]]:
    """Facts, and the same in words."""
    rated = scans["ratings"]
    whole = {
        kind: roles
        for kind, scanned in scans.items()
        if (roles := sorted({column.role for column in scanned.survey.whole}, reverse=True))
    }
    causes = sum((scanned.survey.causes for scanned in scans.values()), Counter[str]())
    facts = {
        "rules": {rule: {"ids": m.ids, "matched": m.matched} for rule, m in matches.items()},
        "whole_number_ids": whole,
        "bad_row_causes": dict(sorted(causes.items())),
    }
    notes = [
        f"The {' and '.join(roles)} ids of the {kind} are whole numbers, so 17850.0 is read as "
        "17850. input.ids_as_typed=true keeps them as they are."
        for kind, roles in whole.items()
    ]
    if rated.check.mostly_unrated:
        notes.append(
            "Under half of the rows are rated, so the run learns from the events. "
            "To learn from the ratings, name their column in input.rating."
        )
    for order in rated.survey.orders_assumed - {"unknown"}:
        notes.append(f"Dates such as 01/02/2026 are read {order}, as the other rows show.")
    if guests := rated.dropped.get(GUEST):
        notes.append(f"Rows of guests, which teach only trends and baskets: {guests:,}.")
    if unwanted := rated.dropped.get(UNWANTED):
        notes.append(f"Rows that input.where drops: {unwanted:,}.")
    if causes:
        counts = "; ".join(f"{cause}: {rows:,}" for cause, rows in causes.most_common(3))
        notes.append(f"Bad rows set aside: {causes.total():,} ({counts}).")
    return facts, notes
