"""`corate show`: look up a user's, an item's or a segment's lists, without Spark."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from corate.cli.options import Folder
from corate.errors import InputError, shown

if TYPE_CHECKING:
    from corate.runs import Run


def show(
    folder: Folder,
    more_items: Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)] = None,
    user: Annotated[
        str | None, typer.Option(metavar="ID", help="Show this user's lists, with reasons.")
    ] = None,
    item: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Show what is like this item, goes with it, or wants it."),
    ] = None,
    segment: Annotated[
        str | None, typer.Option(metavar="NAME", help="Show what is popular in this segment.")
    ] = None,
    with_items: Annotated[
        list[str] | None,
        typer.Option(
            "--with",
            metavar="ITEM...",
            help="Make a list now: for a cart, or for --user with these items added.",
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show the lists of a user, an item or a segment, or make one for a cart."""
    from corate.runs import display, lookup, open_run

    # An option takes a fixed number of values, so the rest of --with's arrive as arguments.
    if more_items and not with_items:
        raise InputError(f"{shown(more_items[0])} is extra. Put an id with spaces in quotes.")
    if with_items and item is None and segment is None:
        found = _answer(folder, open_run(folder), user, [*with_items, *(more_items or ())])
        lines = display.answer_lines(found)
    elif with_items:
        raise InputError("--with goes alone, or with --user.")
    elif user is not None and item is None:
        found = lookup.look_up_user(open_run(folder), user, segment)
        lines = display.user_lines(found)
    elif item is not None and user is None and segment is None:
        found = lookup.look_up_item(open_run(folder), item)
        lines = display.item_lines(found)
    elif segment is not None and item is None:
        found = lookup.look_up_segment(open_run(folder), segment)
        lines = display.segment_lines(found)
    else:
        raise InputError("Give either --user ID or --item ID, --segment NAME or --with ITEM...")
    if as_json:
        lines = json.dumps(found, indent=2, ensure_ascii=False).split("\n")
    print("\n".join(map(display.printable, lines)))


def _answer(folder: str, run: Run, user: str | None, items: list[str]) -> dict[str, Any]:
    from corate.model import load
    from corate.runs import lookup

    listed = load(folder).recommend(user, items, lookup.list_length(run)).to_dict("records")
    return lookup.describe_answer(run, user, items, listed)
