"""A list's reasons in words, for the terminal and the report."""

from typing import Any

Row = dict[str, Any]

_REASONS_SHOWN = 3


def explain(row: Row) -> str:
    """A reason that names an item uses its `title`, if it was given one."""
    by_kind: dict[str, list[Row]] = {}
    for reason in (row["reasons"] or [])[:_REASONS_SHOWN]:
        by_kind.setdefault(reason["kind"], []).append(reason)
    return "; ".join(_phrase(kind, alike, row.get("support")) for kind, alike in by_kind.items())


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _phrase(kind: str, reasons: list[Row], support: int | None) -> str:
    named = ", ".join(filter(None, (each.get("title") or each["value"] for each in reasons)))
    match kind:
        case "item":
            return f"because of {named}"
        case "follows":
            return f"often follows {named}"
        case "again":
            return "you buy this regularly"
        case "attribute":
            return f"matches {named}"
        case "similar_users" if fans := round(reasons[0]["weight"]):
            return f"liked by {counted(fans, 'similar user')}"
        case "similar_users":
            raters = counted(support, "similar user") if support else "similar users"
            return f"rated by {raters}, none of them highly"
        case "popular" if named:
            return f"popular in {named}"
        case _:
            return f"{kind} {named}".strip()
