"""From votes to everyone's list: content, rules, the cut to n, and the fill."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from corate.content.fields import check_names
from corate.core.packing import Array
from corate.input.condition import offered_items
from corate.lists.candidates import Candidates, Content
from corate.lists.choice import Chooser
from corate.lists.pairing import with_votes
from corate.lists.shelves import stock_shelves
from corate.lists.tables import item_table, popular_table, recommendation_table

if TYPE_CHECKING:
    from pyspark import RDD

    from corate.core.scores import Scores
    from corate.input import Sources
    from corate.progress import Progress
    from corate.settings import Settings
    from corate.spark.cache import Cache
    from corate.spark.tables import Table
    from corate.stages.matrix import Matrix

__all__ = ["make_lists", "offered_items"]


def make_lists(
    matrix: Matrix,
    votes: RDD[tuple[int, Scores]] | None,
    offered: Array,
    sources: Sources,
    settings: Settings,
    progress: Progress,
    cache: Cache,
    facts: dict[str, Any],
) -> dict[str, Table]:
    """`votes` are keyed by user block, in one or more parts, `settings.vote_depth` deep.

    If profiles are made, `facts` gains a note of them under "content".
    """
    chooser = cache.share(_chooser(matrix, offered, sources, settings))
    users = sources.users
    if users and users.columns[1:] and not chooser.value.shelves.declared.size:
        progress.say(
            f"      No preferences are taken from {users.name}: that needs a column named as a "
            "category column of --items, with its categories."
        )
    found = Candidates(with_votes(matrix, votes))
    if sources.items is not None:
        check_names(sources.items, settings.content)
        content = Content(sources.items, matrix, offered, chooser, settings, progress, cache)
        if settings.method in ("content", "hybrid"):
            found = content.scoring(found.blocks)
        elif settings.recommend.fill:
            found = content.filling(found.blocks)
    if found.facts:
        facts["content"] = found.facts
    return {
        "recommendations": recommendation_table(found.blocks, matrix, chooser, found.attributes),
        "items": item_table(matrix, sources.items),
        "popular": popular_table(matrix, chooser),
        **(found.tables or {}),
    }


def _chooser(matrix: Matrix, offered: Array, sources: Sources, settings: Settings) -> Chooser:
    chosen, scale = settings.recommend, matrix.scale
    return Chooser(
        stock_shelves(matrix, offered, sources, settings),
        chosen.n,
        settings.rules.max_per_category,
        chosen.fill,
        matrix.baseline,
        (scale.low, scale.high),
        float(scale.low) if chosen.rank_by == "rating" else 0.0,
    )
