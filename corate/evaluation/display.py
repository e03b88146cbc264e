"""An evaluation as text for the terminal."""

from collections.abc import Iterator
from typing import Any

from corate.evaluation.metrics import Difference, Estimate

_METRICS = {
    "ndcg": "nDCG@{n}",
    "precision": "Precision@{n}",
    "recall": "Recall@{n}",
    "map": "MAP@{n}",
    "hit_rate": "Hit rate@{n}",
    "r_precision": "R-precision",
    "rmse": "RMSE",
    "mae": "MAE",
    "full_lists": "Full lists",
    "coverage": "Coverage",
    "novelty": "Novelty (bits)",
    "concentration": "Concentration",
}
_BRIEFLY = ("ndcg", "recall", "rmse")
_SPLITS = {
    "random": "a random {share:.0%} of each user's items (seed {seed})",
    "last": "each user's last {last}",
    "time": "everything from {cut}",
    "items": "{share:.0%} of the items, whole (seed {seed}); lists hold only those",
}
_GROUPS = {
    "all": "All users",
    "warm_users": "Warm users",
    "cold_users": "Cold users (no history)",
    "cold_items": "Cold items (no raters)",
}
_VERDICTS = {
    "better": "better than",
    "worse": "worse than",
    "unclear": "not clearly different from",
}
_WIDTH = 26


def describe(evaluation: dict[str, Any]) -> str:
    return "\n".join(line.rstrip() for line in _lines(evaluation))


def held_out_text(split: dict[str, Any]) -> str:
    if not (days := split.get("horizon_days")):
        return _SPLITS[split["kind"]].format(**split)
    count, period = len(split["cuts"]), "the day" if days == 1 else f"the {_days(days)}"
    if count == 1:
        return f"{period} from {split['cut']}"
    return f"{period} after each of {count} cuts, the first at {split['cut']}"


def live_text(live: dict[str, Any]) -> str:
    ours, theirs = (live[name]["ndcg"]["value"] for name in ("model", "trending"))
    verdict = _VERDICTS[live["differences"]["trending"]["ndcg"]["verdict"]]
    return (
        f"nDCG@{live['n']} of the previous lists was {ours:.4f} on {live['users']:,} users: "
        f"{verdict} trending ({theirs:.4f})"
    )


def _lines(evaluation: dict[str, Any]) -> Iterator[str]:
    split, least, groups = evaluation["split"], evaluation["relevant_from"], evaluation["groups"]
    n, names = evaluation["n"], {"model": f"method={evaluation['settings']['method']}"}
    rivals = groups["all"]["differences"]
    names |= {name: "most popular" if name == "popular" else name for name in rivals}
    cuts = split.get("cuts", [])
    yield f"Held out {held_out_text(split)}."
    learned = f"{split['train_rows']:,}{' or more' if len(cuts) > 1 else ''}"
    yield f"Learned from {learned} rows and tested on {split['test_rows']:,}."
    hit = "any held-out item" if least is None else f"a held-out rating of {least:g} or more"
    yield f"A hit is {hit}. Brackets hold 95% confidence intervals."
    yield ""
    yield _row("", *names.values())
    for name, group in groups.items():
        if name == "warm_users" and not groups["cold_users"]["ratings"]:
            continue
        counts = f"{group['ratings']:,} held out, {group['users']:,} users with a possible hit"
        yield f"{_GROUPS[name]}: {counts if group['ratings'] else 'none'}"
        for metric in _METRICS if name == "all" else _BRIEFLY:
            if metric in group["popular"]:
                cells = (_shown(group[side].get(metric)) for side in names)
                yield _row(_METRICS[metric].format(n=n), *cells)
    if len(cuts) > 1:
        yield f"nDCG@{n} after each cut:"
        for cut in cuts:
            values = (cut["ndcg"][side] for side in names)
            yield _row(cut["cut"][:10], *("-" if x is None else f"{x:.4f}" for x in values))
    yield from _notes(evaluation)
    yield ""
    for name, by_metric in rivals.items():
        gap = by_metric["ndcg"]
        yield f"By nDCG@{n}, corate is {_VERDICTS[gap['verdict']]} {names[name]}: {_gap(gap)}."
    if "tuning" in evaluation:
        yield from _tuning_lines(evaluation["tuning"], groups["all"]["model"], n)


def _notes(evaluation: dict[str, Any]) -> Iterator[str]:
    if "rmse" in evaluation["groups"]["all"]["popular"]:
        yield "For RMSE and MAE, most popular predicts the item's mean rating."
    if trending := evaluation["trending"]:
        how = (
            "its best on validation data" if trending["validated"] else "as none could be validated"
        )
        yield f"Trending has a half-life of {_days(trending['half_life_days'])}, {how}."
    for name, counts in evaluation["against"].items():
        if counts["dropped"]:
            yield (
                f"Of {name}'s {counts['rows']:,} rows, {counts['dropped']:,} were passed over: "
                "repeated, seen by the user, or barred by a rule."
            )


def _tuning_lines(tuning: dict[str, Any], tuned: dict[str, Estimate], n: int) -> Iterator[str]:
    metric, count = tuning["metric"], len(tuning["trials"])
    ending = "; tune.minutes left no time for more" if tuning["out_of_time"] else ""
    yield ""
    yield f"Trials on a validation split: {count}{ending}."
    if not tuning["changes"]:
        none = "None beat the settings given by more than noise"
        yield f"{none if count > 1 else 'No other settings were tried'}, so nothing changes."
        return
    before, after = tuning["untuned"][metric]["value"], tuned[metric]["value"]
    label = _METRICS[metric].format(n=n)
    yield f"{label} on the test split went from {before:.4f} to {after:.4f} with:"
    yield from (f"  {key} = {value}" for key, value in tuning["changes"].items())
    gain = tuning["gain"]
    yield f"That is {_VERDICTS[gain['verdict']]} the settings given: {_gap(gain)}."


def _row(label: str, *cells: str) -> str:
    return f"  {label:<16}" + "".join(f"{cell:<{_WIDTH - 1}} " for cell in cells)


def _shown(estimate: Estimate | None) -> str:
    if estimate is None:
        return "-"
    interval = "" if estimate["low"] is None else " [{low:.4f}, {high:.4f}]"
    return ("{value:.4f}" + interval).format(**estimate)


def _gap(gap: Difference) -> str:
    interval = ", on too few users to tell" if gap["low"] is None else " [{low:+.4f}, {high:+.4f}]"
    return ("{value:+.4f}" + interval).format(**gap)


def _days(days: float) -> str:
    return f"{days:.4g} day{'' if days == 1 else 's'}"
