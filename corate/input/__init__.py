"""Reading and checking what a run is given."""

from corate.data.interactions import Catalogue, Sources
from corate.input.files import InputFile, list_files
from corate.input.rules import Rules, read_pairs, read_rules
from corate.input.sources import Paths, read_lists, read_sources

__all__ = [
    "Catalogue",
    "InputFile",
    "Paths",
    "Rules",
    "Sources",
    "list_files",
    "read_lists",
    "read_pairs",
    "read_rules",
    "read_sources",
]
