"""The one interface that stages are written against, on threads or on Spark."""

from corate.engine.cache import Cache
from corate.engine.interface import Blocks, Broadcast, Engine
from corate.engine.local import LocalEngine
from corate.engine.table import Table

__all__ = ["Blocks", "Broadcast", "Cache", "Engine", "LocalEngine", "Table"]
