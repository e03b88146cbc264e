"""What must hold between a new run and the published one."""

from typing import Any

from corate.errors import CheckError, InputError
from corate.runs import store
from corate.settings.operations import CheckSettings
from corate.storage.folder import Folder

# Lists that were nearly alike already, as in a small catalogue, have nothing to collapse from.
_LEAST_VARIETY_TO_LOSE = 1.5
_COUNTS = {
    "ratings": ("rows", "used"),
    "users served": ("lists", "users_served"),
    "users with a personal list": ("lists", "users_with_personal_list"),
}


def check(
    folder: Folder, manifest: dict[str, Any], settings: CheckSettings, force: bool
) -> list[str]:
    """Raise CheckError, or with `force` return what would have been refused."""
    try:
        current = store.published(folder)
    except InputError as error:
        if force:
            return [str(error)]
        raise
    found = objections(current.manifest, manifest, settings) if current else []
    if found and not force:
        raise CheckError(
            f"Refused to publish: {'; '.join(found)}. If that is as it should be, run again "
            "with --force."
        )
    return found


def objections(old: dict[str, Any], new: dict[str, Any], settings: CheckSettings) -> list[str]:
    found = []
    for name, (section, key) in _COUNTS.items():
        before, now = old[section][key], new[section][key]
        if before and (drop := (before - now) / before) >= settings.max_drop:
            found.append(f"{name} fell by {drop:.0%}, from {before:,} to {now:,}")
    if _bytes_of_exclusions(old) and _bytes_of_exclusions(new) == 0:
        found.append("the file of rules.excluded_users has become empty")
    before, now = old["lists"]["variety"], new["lists"]["variety"]
    collapsed = before - now >= settings.max_variety_drop * (before - 1)
    if collapsed and before >= _LEAST_VARIETY_TO_LOSE and now:
        found.append(
            f"lists have collapsed onto a few items: two users now have {1 / now:.0%} of "
            f"their lists in common, against {1 / before:.0%}"
        )
    return found


def _bytes_of_exclusions(manifest: dict[str, Any]) -> int | None:
    given = manifest["inputs"].get("excluded_users")
    return sum(file["size"] for file in given["files"]) if given else None
