"""What every target of an export does, and the export itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext

from corate.errors import InputError
from corate.export.lineage import comes_from
from corate.export.lists import LIST_TABLES, RECOMMENDATIONS, ListTable
from corate.export.rows import Delivery
from corate.runs import Run

# In a destination's name, it stands for the name of the table that is exported.
PLACEHOLDER = "{table}"


class Target(ABC):
    """Where some tables of lists go. Neither `options` nor a message holds a password."""

    def __init__(self, pattern: str, options: list[str]) -> None:
        self._pattern, self._options = pattern, options
        self.tables = [RECOMMENDATIONS]
        self.force = False  # whether the lists of another run folder may be replaced

    @property
    def options(self) -> list[str]:
        """Those of corate export, to reach it again."""
        named = [] if self.tables == [RECOMMENDATIONS] else self.tables
        return [*self._options, *(word for table in named for word in ("--what", table.name))]

    @property
    def places(self) -> Mapping[ListTable, str]:
        return {table: self._pattern.replace(PLACEHOLDER, table.name) for table in self.tables}

    def describe(self, place: str) -> str:
        return place

    def session(self) -> AbstractContextManager[object]:
        """Held for a whole export, where connecting is too slow to do twice."""
        return nullcontext()

    @abstractmethod
    def held(self, table: ListTable, place: str) -> str | None:
        """The edition of the run whose rows are there. Refuses a place that is someone else's."""

    @abstractmethod
    def replace(self, deliveries: Sequence[Delivery]) -> None:
        """Put the rows in place of an earlier export's, all in one step if the target can."""

    def tidy(self) -> None:  # noqa: B027
        """Remove what `replace` leaves behind, or left when it was killed."""

    def require_own(self, table: ListTable, place: str, columns: Iterable[str]) -> None:
        found = list(columns)
        if found != table.columns:
            others = [other.name for other in LIST_TABLES.values() if other.columns == found]
            problem = f"holds {others[0]}" if others else "was not written by corate export"
            raise self.refusal(place, problem)

    def refusal(self, place: str, problem: str) -> InputError:
        return InputError(
            f"{self.describe(place)} {problem}, so it is left as it is. "
            "Export to another table (--table) or file."
        )


def export(run: Run, target: Target, only_if_behind: bool = False) -> str:
    """Returns a line for each table that says what happened."""
    for table in target.tables:
        if not run.has(table.name):
            raise InputError(
                f"Run {run.id} has no table {table.name}, so nothing was exported."
                + f" That table needs {table.needs}." * bool(table.needs)
            )
    with target.session():
        held = {place: target.held(table, place) for table, place in target.places.items()}
        for place, edition in held.items():
            if edition and not target.force and not comes_from(run.folder, edition):
                raise InputError(
                    f"{target.describe(place)} holds the lists of another run folder: {run.folder} "
                    f"has had no run {edition}. Export to another table (--table) or file, or "
                    "replace them with --force."
                )
        if only_if_behind and set(held.values()) == {run.edition}:
            lines = [f"{target.describe(place)} already holds run {run.id}." for place in held]
        else:
            deliveries = [Delivery(run, table, place) for table, place in target.places.items()]
            target.replace(deliveries)
            lines = [
                f"Exported {rows.count:,} rows of run {run.id} to {target.describe(rows.place)}."
                for rows in deliveries
            ]
        target.tidy()
    return "\n".join(lines)
