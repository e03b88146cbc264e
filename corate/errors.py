"""Failures that an operator can act on. Each is shown without a stack trace."""

import json
from collections.abc import Iterable
from itertools import islice

_SHOWN_CHARACTERS = 80
_SHOWN_VALUES = 12


class CorateError(Exception):
    """A failure whose message says what happened and what to do."""

    exit_status = 1


class InputError(CorateError, ValueError):
    """Bad usage, settings or input."""

    exit_status = 2


class CheckError(CorateError):
    """A check refused to publish a finished run."""

    exit_status = 3


class Unreadable(InputError):
    """Damage that no allowance for bad rows covers, because what follows it cannot be trusted."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(reason, line)
        self.reason, self.line = reason, line

    def located(self, name: str, lines_before: int = 0) -> InputError:
        place = f", line {lines_before + self.line}" if self.line else ""
        return InputError(f"{name}{place}: {self.reason}")


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(f"{what} needs the extra {extra}. Install corate[{extra}].")


def shown(value: object) -> str:
    """A user's value for a message: quoted, short, and unable to steer a terminal."""
    text = str(value)
    cut = text[:_SHOWN_CHARACTERS] + "…" * (len(text) > _SHOWN_CHARACTERS)
    return '"' + "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in cut) + '"'


def listed(values: Iterable[object], most: int = _SHOWN_VALUES) -> str:
    first = [shown(value) for value in islice(values, most + 1)]
    return ", ".join(first[:most] + ["…"] * (len(first) > most))
