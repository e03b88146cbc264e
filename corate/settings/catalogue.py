"""Settings of content profiles, popularity and business rules."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, field_validator

from corate.settings.section import Section

FieldKind = Literal["category", "number", "text", "vector", "ignore"]


class ContentSettings(Section):
    fields: dict[str, FieldKind] = Field(
        {},
        description="The kind of a column of `--items`, where it is not as its cells suggest: "
        "`category`, `number`, `text`, `vector` or `ignore`.",
    )
    weights: dict[str, NonNegativeFloat] = Field(
        {},
        description="Each column's part in the similarity of two items. "
        "By default 2 for text, and 1 for the rest.",
    )
    text: Literal["tfidf", "word2vec"] = Field("tfidf", description="How text becomes a vector.")
    dimensions: int = Field(64, ge=2, le=1000, description="The length of Word2Vec's vectors.")
    max_features: int = Field(
        500, ge=1, description="A user's profile keeps this many of its strongest features."
    )
    blend: float = Field(
        1.75,
        gt=0,
        description="Under `hybrid` ranked by affinity, the weight of content for an item "
        "that nobody has rated.",
    )
    ceiling: float = Field(
        0.9,
        gt=0,
        description="Under `hybrid` ranked by affinity, a user's third-best match counts "
        "for at most this many times their tenth affinity. Above 1, "
        "new items can fill whole lists.",
    )
    few_ratings: float = Field(
        5, gt=0, description="Under `hybrid`, content counts half for an item with this many."
    )

    @field_validator("fields", "weights")
    @classmethod
    def _named_as_columns(cls, by_column: dict[str, Any]) -> dict[str, Any]:
        return {name.strip().lower(): value for name, value in by_column.items()}


class PopularSettings(Section):
    half_life_days: float = Field(
        90,
        gt=0,
        description="A rating adds half as much popularity when it is this much older. Unless "
        "this is set, a run with a backtest in time learns the pace instead.",
    )


class RuleSettings(Section):
    allowed_items: str | None = Field(None, description="A file of the only items to offer.")
    blocked_items: str | None = Field(None, description="A file of items never to offer.")
    condition: str | None = Field(
        None, description="An SQL condition on the columns of `--items`, such as `stock > 0`."
    )
    blocked_pairs: str | None = Field(
        None, description="A file of (user, item) pairs never to offer."
    )
    excluded_users: str | None = Field(None, description="A file of users to leave out altogether.")
    max_per_category: int = Field(
        0, ge=0, description="Most items of one category in a list; 0 is any number."
    )
    category: str | None = Field(
        None, description="The column that the cap counts, if `--items` has several of categories."
    )
    offer_seen: bool = Field(False, description="Offer again what a user already has.")
