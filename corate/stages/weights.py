"""Weighing neighbours: what takes a row and its neighbours' rows to work out."""

from __future__ import annotations

from dataclasses import dataclass, replace

from corate.core.csr import CSR
from corate.core.neighbours import Neighbours
from corate.core.scale import Scale
from corate.core.weights import learned_weights, mean_differences
from corate.data.matrix import Matrix
from corate.data.tables import Axis
from corate.engine import Cache
from corate.settings import Settings
from corate.stages.gather import gather
from corate.stages.neighbours import NeighbourTable


@dataclass(frozen=True)
class Weigher:
    scale: Scale
    settings: Settings
    density: float  # of the ratings, where the neighbours are users
    learns: bool

    @property
    def relative_penalty(self) -> float:
        """In a dense table, some mix of users can imitate any row, its gaps included."""
        chosen = self.settings.neighbours.relative_regularisation
        return max(1.0, 10 * self.density) if chosen is None else chosen

    @property
    def needs_rows(self) -> bool:
        return self.learns or self.settings.prediction.formula == "offset"

    def __call__(self, neighbours: Neighbours, rows: CSR) -> Neighbours:
        chosen = self.settings.neighbours
        if not neighbours.size:
            return neighbours
        rows = rows.narrowed()
        if self.learns:
            preferences = rows.mapped(self.scale.preference)
            learned = learned_weights(
                neighbours,
                preferences,
                chosen.regularisation,
                self.relative_penalty,
                chosen.solver_steps,
                2 * self.settings.engine.block_ratings,
            )
            neighbours = replace(neighbours, learned=learned)
        if self.settings.prediction.formula == "offset":
            neighbours = replace(neighbours, offset=mean_differences(neighbours, rows))
        return neighbours


def weigh(
    axis: Axis, table: NeighbourTable, matrix: Matrix, settings: Settings, cache: Cache
) -> NeighbourTable:
    """The table may have been made with a larger k."""
    density = matrix.density if axis == "user" else 0.0
    weigher = Weigher(
        matrix.scale, settings, density, settings.learns_weights(axis, matrix.has_times)
    )
    table = table.nearest(settings.k_of(axis))
    if not weigher.needs_rows:
        return replace(table, blocks=cache.persist(table.blocks))
    weighed = gather(table.blocks, table.rows, weigher, Neighbours.stacked, settings)
    return replace(table, blocks=cache.compute(weighed))
