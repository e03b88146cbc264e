"""Which settings a run lacks for a list on demand."""

from corate.runs import Run


def lacking(run: Run, of_user: bool = False) -> str | None:
    """The message for a run that cannot make a list now: for a cart, or `of_user`."""
    settings = run.manifest["settings"]
    output, rules = settings["output"], ["max_per_category", *["blocked_pairs"] * of_user]
    if "lists" not in output and (used := [rule for rule in rules if settings["rules"][rule]]):
        return (
            f"Run {run.id} is by corate {run.manifest['version']}, and does not hold what "
            f"rules.{used[0]} needs in a new list. Compute it again with this release."
        )
    tables = ["neighbours", "lists", *["history"] * of_user]
    needed = item_neighbour_settings(run)
    needed += [f"output.{name}=true" for name in tables if not output.get(name, True)]
    return advice(run, "what a new list is made from", needed) if needed else None


def item_neighbour_settings(run: Run) -> list[str]:
    """Nothing if the run found item neighbours, whether or not it published them."""
    settings = run.manifest["settings"]
    method, chosen = settings["method"], settings["recommend"]
    by_user = method == "user" or (method == "hybrid" and chosen["rank_by"] != "learned")
    anyway = settings["output"]["item_neighbours"] or chosen.get("diversity")
    return ["output.item_neighbours=true"] if by_user and not anyway else []


def advice(run: Run, what: str, needed: list[str]) -> str:
    return f"Run {run.id} does not hold {what}. Compute it again with {' and '.join(needed)}."
