"""What the launcher finds out beforehand, and hands to every task."""

import pickle
import re
from dataclasses import dataclass, field
from pathlib import Path

from corate.core.scale import EventScale, Scale
from corate.input.schema import SourceSchema
from corate.settings import Settings

FILE_NAME = "plan.pickle"


@dataclass(frozen=True)
class Source:
    """An input file."""

    name: str  # for messages
    url: str  # for mrjob
    folders: dict[str, str] = field(default_factory=dict)  # those above it named key=value
    schema: SourceSchema | None = None  # known beforehand only if the file may be cut between lines


@dataclass(frozen=True)
class Plan:
    settings: Settings
    sources: dict[str, Source] = field(default_factory=dict)  # by HDFS path or local link name
    split_files: bool = False
    scale: Scale = field(default_factory=EventScale)  # the default is for input without ratings
    columns: int = 0
    blocks: int = 1

    def source(self, url: str) -> Source:
        path = without_host(url)
        return self.sources.get(path) or self.sources[path.rpartition("/")[2]]

    def save(self, folder: Path) -> Path:
        (folder / FILE_NAME).write_bytes(pickle.dumps(self))
        return folder / FILE_NAME

    @staticmethod
    def shipped() -> "Plan":
        return pickle.loads(Path(FILE_NAME).read_bytes())


def without_host(url: str) -> str:
    return re.sub(r"^\w+:(//[^/]*)?", "", url)
