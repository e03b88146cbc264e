"""Which settings a run lacks for a list on demand, or for similar items."""

from corate.runs import Run


def lacking(run: Run, of_user: bool = False) -> str | None:
    """The message for a run that cannot make a list now: for a cart, or `of_user`."""
    settings, needed = run.manifest["settings"], missing_for_items(run)
    if "lists" not in settings["output"]:
        rules = ["max_per_category", *(["blocked_pairs"] if of_user else [])]
        if used := [rule for rule in rules if settings["rules"][rule]]:
            return (
                f"Run {run.id} is by corate {run.manifest['version']}, and does not hold what "
                f"rules.{used[0]} needs in a new list. Compute it again with this release."
            )
    elif not settings["output"]["lists"]:
        needed.append("output.lists=true")
    if of_user and not run.has("history"):
        needed.append("output.history=true")
    return advice(run, "what a new list is made from", needed) if needed else None


def missing_for_items(run: Run) -> list[str]:
    settings, needed = run.manifest["settings"], []
    output, method = settings["output"], settings["method"]
    by_user = method == "user" or (
        method == "hybrid" and settings["recommend"]["rank_by"] != "learned"
    )
    if by_user and not (output["item_neighbours"] or settings["recommend"].get("diversity")):
        needed.append("output.item_neighbours=true")
    if not output.get("neighbours", True):
        needed.append("output.neighbours=true")
    return needed


def advice(run: Run, what: str, needed: list[str]) -> str:
    return f"Run {run.id} does not hold {what}. Compute it again with {' and '.join(needed)}."
