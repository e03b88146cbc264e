"""Reading and checking what a run is given."""

from corate.data.interactions import Catalogue, Sources
from corate.input.files import InputFile, list_files
from corate.input.sources import Paths, read_sources

__all__ = ["Catalogue", "InputFile", "Paths", "Sources", "list_files", "read_sources"]
