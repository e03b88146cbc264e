"""How the published lists did, by what users have done since they were made."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from corate.core.packing import Array
from corate.core.text_ids import hash_ids
from corate.core.timeline import DAY
from corate.data.interactions import Sources
from corate.engine import Blocks, Cache, Table
from corate.evaluation import baselines
from corate.evaluation.cuts import timeline_of
from corate.evaluation.evaluator import MODEL, Round, score
from corate.evaluation.holdout import Fold, make_fold
from corate.evaluation.metrics import RANKING
from corate.evaluation.outcomes import criteria_for, outcome_of_lists
from corate.evaluation.partitions import among, distinct_ids, partition
from corate.evaluation.splits import fraction
from corate.settings import Settings, override
from corate.settings.evaluation import EvaluateSettings

if TYPE_CHECKING:
    from corate.runs import Run

_MOST_ROWS = 100_000  # of recent activity: beyond that, users are sampled
_LISTS = ["user", "item", "rank"]


def score_published(run: Run, sources: Sources, settings: Settings) -> dict[str, Any] | None:
    """Its lists beside trending as it then stood. None if there is nothing to score them by."""
    log, facts = sources.interactions, run.manifest["facts"]
    if not log.has_time or facts.get("newest") is None or facts["feedback"] != log.feedback:
        return None
    since, end = facts["newest"] + 1e-3, timeline_of(log).now
    if end < since:
        return None
    settings = override(settings, {"recommend.n": run.manifest["settings"]["recommend"]["n"]})
    cache = Cache(log.chunks.engine)
    try:
        found = _score(run, sources, settings, since, end + 1 - since, cache)
    finally:
        cache.release()
    return found and {"run": run.id, "since": _iso(since), "until": _iso(end), **found}


def _score(
    run: Run, sources: Sources, settings: Settings, since: float, span: float, cache: Cache
) -> dict[str, Any] | None:
    """Trending's half-life is chosen on as long a period before `since`, of at least a day."""
    before = max(span, DAY)
    users, share = _active_users(sources.interactions.chunks, since - before)
    sample = partition(sources, np.inf, settings.engine.block_ratings, cache, only=users)

    def fold_from(start: float, seconds: float) -> Fold:
        cut = datetime.fromtimestamp(start, UTC)
        chosen = EvaluateSettings(split="time", cut=cut, horizon_days=seconds / DAY)
        return make_fold(sample, chosen, None, settings.rules.offer_seen, cache)

    fold = fold_from(since, span)
    offered = _offered(sample.items.value, sources)
    criteria = cache.broadcast(criteria_for(fold, offered, run.manifest["facts"], settings))
    lists = Table.of(cache.engine, _served(run, users)).parts
    played = Round(fold, criteria, {MODEL: outcome_of_lists(fold, criteria, lists)})
    best = baselines.best_half_life([(sources, fold_from(since - before, before))], criteria, cache)
    half_life = best or baselines.USUAL_HALF_LIFE
    played = played.joined_by("trending", baselines.trending(sources, played, half_life, cache))

    everyone = score([played], ["all"])["all"]
    if not everyone["users"]:
        return None
    return {
        "n": settings.recommend.n,
        "users": everyone["users"],
        "sampled_share": share,
        "half_life_days": half_life,
        **{
            name: {metric: everyone[name][metric] for metric in RANKING} for name in played.outcomes
        },
        "differences": everyone["differences"],
    }


def _active_users(chunks: Blocks[pa.Table], start: float) -> tuple[pa.Array, float]:
    """A sample of those with a row from `start` on, and the share of them that it is."""
    recent = chunks.map(lambda chunk: chunk["user"].filter(chunk["time"].to_numpy() >= start))
    share = min(_MOST_ROWS / max(recent.map(len).reduce(int.__add__), 1), 1.0)

    def drawn(users: pa.ChunkedArray) -> pa.ChunkedArray:
        ids = users.unique().cast(pa.string())
        return pa.chunked_array([ids.filter(fraction(hash_ids(ids)) < share)])

    return distinct_ids(recent.filter(len).map(drawn)), share


def _offered(items: pa.Array, sources: Sources) -> Array:
    allowed, blocked = sources.allowed_items, sources.blocked_items
    offered = np.ones(len(items), bool) if allowed is None else among(items, allowed)
    return offered if blocked is None else offered & ~among(items, blocked)


def _served(run: Run, users: pa.Array) -> pa.Table:
    """A user without a list of their own is served the first of `popular`."""
    own = run.read("recommendations", _LISTS, ("user", set(users.to_pylist())))
    others = users.filter(~among(users, own["user"]))
    popular = run.read("popular", _LISTS[1:]).sort_by("rank")
    popular = popular[: run.manifest["settings"]["recommend"]["n"]]
    places = np.tile(np.arange(len(popular)), len(others))
    owners = others.take(np.arange(len(others)).repeat(len(popular)))
    return pa.concat_tables(
        [own, popular.take(places).add_column(0, "user", owners).cast(own.schema)]
    )


def _iso(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="seconds")
