"""The scale of a column of ratings, unless it may hold counts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from corate.core.scale import Extremes, RatingScale
from corate.errors import InputError

if TYPE_CHECKING:
    from corate.settings.input import InputSettings


def rating_scale(values: Extremes, settings: InputSettings, column: str = "COLUMN") -> RatingScale:
    """Read as ratings, all but the largest counts would be strong dislikes."""
    told = settings.scale or settings.rating or settings.format == "wide"
    if not told and values.look_like_counts():
        raise InputError(
            f"are the ratings counts, such as plays? They reach {values.span()[1]:g}, and most are "
            f"under a tenth of that. If so, set input.count={column}; if not, set "
            f"input.rating={column}."
        )
    return RatingScale(*(settings.scale or values.rating_span()))
