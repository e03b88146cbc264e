"""How kernels are compiled, and where the machine code is kept between runs."""

import hashlib
import inspect
import os
import re
from collections.abc import Callable
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import caching
from numba.extending import overload, register_jitable

from corate.core import formulas, measures

Function = TypeVar("Function", bound=Callable[..., Any])
_IMPORT = re.compile(rb"^from corate\.core\.(\w+) import", re.MULTILINE)
_config: Any = numba.config  # its attributes are made at run time
# For indices in kernels. numba tests a signed one for being negative, at every use.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]


def kernel(function: Function) -> Function:
    """Compile on first use, or load what an earlier task compiled."""
    usual = _config.CACHE_LOCATOR_CLASSES
    _config.CACHE_LOCATOR_CLASSES = f"{__name__}.{SourceHashLocator.__name__}"
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    finally:
        _config.CACHE_LOCATOR_CLASSES = usual


def inlined(function: Function) -> Function:
    """Make a plain function callable from kernels. It counts no references, so cannot allocate."""
    register_jitable(error_model="numpy", forceinline=True, _nrt=False)(function)
    return function


@overload(measures.zero_unless, jit_options={"forceinline": True}, strict=False)
def _zero_unless(*_: Any) -> Callable[[bool, float], float]:
    return lambda condition, value: value if condition else 0.0  # np.where would make an array


# These modules stay plain NumPy for MapReduce, so they are made compilable from here.
for _module in (measures, formulas):
    for _, _function in inspect.getmembers(_module, inspect.isfunction):
        if _function.__module__ == _module.__name__ and _function is not measures.zero_unless:
            inlined(_function)


class SourceHashLocator(caching._CacheLocator):
    """Keys the cache by the kernels' source.

    numba's own keys miss a change in a callee's file, and differ for each zip that Spark ships.
    """

    def __init__(self, function: Callable[..., Any], path: str) -> None:
        self._py_file = path
        self._line = function.__code__.co_firstlineno

    @classmethod
    def from_function(cls, function: Callable[..., Any], path: str) -> "SourceHashLocator":
        return cls(function, path)

    def get_cache_path(self) -> str:
        return str(_cache_folder() / _source_hash(Path(self._py_file).stem))

    def get_source_stamp(self) -> str:
        return numba.__version__

    def get_disambiguator(self) -> str:
        return str(self._line)


@cache
def _cache_folder() -> Path:
    folder = Path(_config.CACHE_DIR or platformdirs.user_cache_dir()) / "corate" / "kernels"
    nearest = next(parent for parent in (folder, *folder.parents) if os.path.exists(parent))  # noqa: PTH110
    # A YARN container has no home, but its working folder is its own.
    return folder if os.access(nearest, os.W_OK) else Path.cwd() / ".corate-kernels"


@cache
def _source_hash(module: str) -> str:
    """Of a module of this package, and all those that it imports from."""
    source = (resources.files("corate.core") / f"{module}.py").read_bytes()
    imported = (_source_hash(name.decode()).encode() for name in _IMPORT.findall(source))
    return hashlib.sha256(source + b"".join(imported)).hexdigest()[:16]
