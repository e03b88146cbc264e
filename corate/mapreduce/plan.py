"""What the launcher finds out beforehand, and hands to every task."""

import math
import pickle
from dataclasses import dataclass, field
from pathlib import Path

from corate.core.centring import Comparison
from corate.core.measures import MEASURES
from corate.core.scale import EventScale, Scale
from corate.input.checks import RatingsCheck
from corate.mapreduce.bundles import Bundle, without_host
from corate.settings import Settings

FILE_NAME = "plan.pickle"


@dataclass(frozen=True)
class Plan:
    settings: Settings
    check: RatingsCheck
    inputs: dict[str, Bundle] = field(default_factory=dict)  # by their keys
    split_files: bool = False
    scale: Scale = field(default_factory=EventScale)  # the default is for input without ratings
    credible_until: float = math.inf
    columns: int = 0
    # The number of blocks in which each of these fits a reducer:
    blocks: int = 1  # the ratings, by row
    column_blocks: int = 1  # the same, by column
    link_blocks: int = 1  # the links to neighbours, by row
    list_blocks: int = 1  # the lists, by user

    @property
    def comparison(self) -> Comparison:
        chosen = self.settings.neighbours
        on_preferences = chosen.compared_values == "preferences" or isinstance(
            self.scale, EventScale
        )
        return Comparison(self.scale, on_preferences, MEASURES[chosen.measure].centre)

    def input(self, url: str) -> Bundle:
        path = without_host(url)
        return self.inputs.get(path) or self.inputs[path.rpartition("/")[2]]

    def save(self, folder: Path) -> Path:
        (folder / FILE_NAME).write_bytes(pickle.dumps(self))
        return folder / FILE_NAME

    @staticmethod
    def shipped() -> "Plan":
        return pickle.loads(Path(FILE_NAME).read_bytes())
