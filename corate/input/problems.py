"""Rows that cannot be used."""

from typing import NamedTuple


class BadRow(NamedTuple):
    line: int
    text: str
    reason: str


class OpenQuote(Exception):
    """A byte range ends inside quotes, so the next one does not begin with a row."""
