"""The schema of every table of a run."""

from typing import Literal

import pyarrow as pa

Axis = Literal["user", "item"]
PART_ROWS = 1 << 19

_ID, _COUNT, _NUMBER = pa.string(), pa.int32(), pa.float64()
_RANKED = {"rank": _COUNT, "score": _NUMBER}

REASON = pa.struct({"kind": pa.string(), "value": pa.string(), "weight": _NUMBER})
RECOMMENDATIONS = pa.schema(
    {
        "user": _ID,
        "item": _ID,
        **_RANKED,
        "predicted_rating": _NUMBER,
        "support": _COUNT,
        "source": pa.string(),
        "reasons": pa.list_(REASON),
    }
)
POPULAR = pa.schema({"item": _ID, **_RANKED})
SIMILAR_ITEMS = pa.schema({"item": _ID, "other": _ID, **_RANKED})
BOUGHT_TOGETHER = pa.schema({"item": _ID, "other": _ID, **_RANKED, "baskets": _COUNT})
BUY_AGAIN = pa.schema({"user": _ID, "item": _ID, **_RANKED})
POPULAR_BY_SEGMENT = pa.schema({"segment": pa.string(), "item": _ID, **_RANKED})
AUDIENCES = pa.schema({"item": _ID, "user": _ID, **_RANKED})
PREDICTIONS = pa.schema(
    {"user": _ID, "item": _ID, "predicted_rating": _NUMBER, "source": pa.string(), "score": _NUMBER}
)
HISTORY = pa.schema({"user": _ID, "item": _ID, "rating": _NUMBER})
USERS = pa.schema({"user": _ID, "ratings": pa.int64(), "mean_rating": _NUMBER})
ITEMS = pa.schema(
    {"item": _ID, "title": pa.string(), "ratings": pa.int64(), "mean_rating": _NUMBER}
)
BAD_ROWS = pa.schema(
    {"file": pa.string(), "line": pa.int64(), "text": pa.string(), "reason": pa.string()}
)


def neighbours_schema(axis: Axis) -> pa.Schema:
    figures = {"rank": _COUNT, "similarity": _NUMBER, "overlap": _COUNT, "weight": _NUMBER}
    return pa.schema({axis: _ID, "neighbour": _ID, **figures})


def profiles_schema(axis: Axis) -> pa.Schema:
    return pa.schema({axis: _ID, "feature": pa.string(), "weight": _NUMBER})
