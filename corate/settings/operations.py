"""Settings of the unattended run."""

from pydantic import Field

from corate.settings.section import Section


class CheckSettings(Section):
    max_drop: float = Field(
        0.2,
        gt=0,
        le=1,
        description="Refuse to publish when ratings, users served or users with a personal list "
        "fall by this share of the published run's, or the file of excluded users loses as much.",
    )
    max_catalogue_drop: float = Field(
        0.5,
        gt=0,
        le=1,
        description="Refuse to publish when the items in the ratings, in `--items` or on offer "
        "fall by this share of the published run's.",
    )
    max_block_drop: float = Field(
        0.5,
        gt=0,
        le=1,
        description="Refuse to publish when the file of blocked items or pairs loses this share "
        "of what it held. At 1, only an empty file is refused.",
    )
    min_ids_kept: float = Field(
        0.25,
        ge=0,
        le=1,
        description="Refuse to publish when less than this share of the published run's users, "
        "or of its items, is still there under the same id.",
    )
    max_example_ratings: int = Field(
        10,
        ge=0,
        description="A run that gives nobody a list is refused, unless it has at most this many "
        "ratings, as a worked example may.",
    )
    max_variety_drop: float = Field(
        0.75,
        gt=0,
        le=1,
        description="Refuse to publish when lists lose this share of the published run's "
        "variety, on the way to one list for everyone.",
    )


class NightlySettings(Section):
    skip_unchanged: bool = Field(
        False,
        description="Compute nothing when inputs and settings are those of the published run, "
        "or of one that was rolled back.",
    )
    max_input_age_hours: float = Field(
        0, ge=0, description="Fail when the newest ratings are older than this. 0 allows any age."
    )
    keep_days: float = Field(
        0,
        ge=0,
        description="Remove runs older than this, except the published one and the one before "
        "it. 0 keeps all.",
    )
