"""The settings that the MapReduce jobs honour, and the refusal of all others."""

import json
from collections.abc import Iterable

from corate.core.measures import MEASURES
from corate.errors import InputError
from corate.settings import Settings, flatten, load_settings, preset_path

# Any other setting has to stay as the preset has it, so one that is added later is refused too.
HONOURED = {
    "method",
    *(f"input.{name}" for name in ("user", "item", "rating", "time", "event", "count", "scale")),
    *(f"input.{name}" for name in ("format", "separator", "quote", "header", "encoding")),
    *(f"input.{name}" for name in ("decimal", "time_format", "max_bad_share")),
    *(f"input.{name}" for name in ("escape", "guest_ids", "ids_as_typed", "basket", "title")),
    *(f"neighbours.{name}" for name in ("measure", "values", "k", "min_overlap", "shrinkage")),
    "prediction.formula",
    "recommend.n",
    "recommend.rank_by",
    "engine.block_ratings",
}


def job_settings(config: str | None, assignments: Iterable[str]) -> Settings:
    preset = load_settings(preset_path("mapreduce"))
    settings = load_settings(config, assignments, base=preset)
    chosen, usual = (flatten(each.model_dump(mode="json")) for each in (settings, preset))
    refused = [key for key in chosen if key not in HONOURED and chosen[key] != usual[key]]
    if settings.method not in ("user", "item"):
        refused.append("method")
    if settings.recommend.rank_by == "learned":
        refused.append("recommend.rank_by")
    # Biases take passes of their own over the ratings.
    if MEASURES[settings.neighbours.measure].centre == "baseline":
        refused.append("neighbours.measure")
    if settings.prediction.formula == "baseline" and settings.recommend.rank_by == "rating":
        refused.append("prediction.formula")
    if refused:
        named = ", ".join(f"{key} = {json.dumps(chosen[key])}" for key in refused)
        raise InputError(
            f"the MapReduce jobs cannot honour {named}. Leave that out, or run corate recommend."
        )
    return settings
