"""The file system that a location names for a job."""

from pathlib import Path

from corate.engine.interface import Engine
from corate.storage.folder import Folder
from corate.storage.locations import open_folder


def folder_at(engine: Engine, location: str | Path) -> Folder:
    """On Spark, Hadoop's file systems come first: they have the cluster's credentials."""
    if engine.name == "spark":
        from corate.engine.spark.files import hadoop_folder

        if folder := hadoop_folder(engine, str(location)):
            return folder
    return open_folder(location)
