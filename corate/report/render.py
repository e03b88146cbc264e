"""Gathers the parts of a report, and writes them into one page with its styles and scripts."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from plotly.offline import get_plotlyjs

from corate.report.accuracy import describe_accuracy
from corate.report.health import describe_previous, describe_run
from corate.report.items import describe_items, describe_segments
from corate.report.learning import describe_live, describe_ranker
from corate.report.spread import describe_concentration, describe_neighbours
from corate.report.users import describe_ratings, describe_users
from corate.runs import Run, open_run
from corate.runs.sample import sample

_NAME = "report.html"
_LIST_ROWS = 1_000_000
_DATA_BYTES = 4_000_000  # Plotly takes nearly 5 MB of the page's 10
_TEXT_WIDTHS = (160, 80, 40, 16, 8)


def write_report(location: str | Path, include_users: bool = False) -> str:
    """Write the published run's report into its folder, and return where it is."""
    run = open_run(location)
    run.folder.replace(_NAME, _page(gather(run, include_users)))
    return f"{run.folder}/{_NAME}"


def gather(run: Run, include_users: bool) -> dict[str, Any]:
    """All that the page gets to know."""
    lists = sample(run, "recommendations", ["user", "item"], _LIST_ROWS)
    return {
        "run": describe_run(run, include_users),
        "first": run.manifest["previous"] is None,
        "previous": describe_previous(run, lists, include_users),
        "accuracy": describe_accuracy(run, include_users),
        "live": describe_live(run),
        "ranker": describe_ranker(run),
        "concentration": describe_concentration(run, lists),
        "neighbours": describe_neighbours(run),
        "items": describe_items(run, include_users),
        "segments": describe_segments(run, include_users),
        "users": describe_users(run) if include_users else None,
        "ratings": describe_ratings(run) if include_users else None,
    }


def _page(parts: dict[str, Any]) -> str:
    environment = Environment(
        loader=PackageLoader("corate.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "percent": _percent,
        "duration": _duration,
        "moment": lambda text: f"{datetime.fromisoformat(text):%-d %b %Y, %H:%M} UTC",
    }
    template = environment.get_template("report.html")
    return template.render(parts, data=_script_data(parts), plotly=get_plotlyjs())


def _script_data(parts: dict[str, Any]) -> str:
    """The number of texts is bounded, so shortening them is enough to bound the page."""
    for width in _TEXT_WIDTHS:
        data = htmlsafe_json_dumps(
            _shortened(parts, width), json.dumps, ensure_ascii=False, separators=(",", ":")
        )
        if len(data.encode()) <= _DATA_BYTES:
            break
    return data


def _shortened(value: Any, width: int) -> Any:
    match value:
        case dict():
            return {key: _shortened(each, width) for key, each in value.items()}
        case list() | tuple():
            return [_shortened(each, width) for each in value]
        case str() if len(value) > width:
            return value[: width - 1] + "…"
        case float():
            return float(f"{value:.6g}")
    return value


def _percent(share: float) -> str:
    """Never rounds some to none, or most to all."""
    if 0 < share < 0.001:
        return "<0.1%"
    return ">99.9%" if 0.999 < share < 1 else f"{share:.1%}".replace(".0%", "%")


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
