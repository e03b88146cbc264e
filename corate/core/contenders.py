"""Passing over the values that cannot be among the best.

Each value that enters a heap or a sorted list costs mispredicted branches, and most are pushed out
again. Counting those above a floor takes only vector comparisons.
"""

from corate.core.compiled import inlined, unsigned
from corate.core.packing import Array

_GROUP = 64  # values that are passed over together
_HALVINGS = 12


@inlined
def contenders(
    values: Array, count: int, floor: float, wanted: int, margin: float, places: Array
) -> int:
    """Write to `places` where the first `count` values lie above `floor`, and say how many do.

    It may leave out those that are more than `margin` below the `wanted` highest.
    """
    found = _collect(values, count, floor, 3 * wanted // 2, places)
    if 2 * found <= 3 * wanted:
        return found
    floor = max(floor, _raised(values, count, floor, wanted) - margin)
    return _collect(values, count, floor, count, places)


@inlined
def _collect(values: Array, count: int, floor: float, most: int, places: Array) -> int:
    """It gives up once there are more than `most`."""
    found = 0
    for first in range(0, count, _GROUP):
        end = min(first + _GROUP, count)
        above = _count_above(values, first, end, floor)
        if found + above > most:
            return most + 1
        for index in range(unsigned(first), unsigned(end if above else first)):
            places[unsigned(found)] = index
            found += values[index] > floor
    return found


@inlined
def _raised(values: Array, count: int, floor: float, wanted: int) -> float:
    """By bisection, a floor that `wanted` values lie above, and not many more."""
    ceiling = floor
    for index in range(unsigned(count)):
        ceiling = max(ceiling, values[index])
    for _ in range(_HALVINGS):
        middle = (floor + ceiling) / 2
        above = _count_above(values, 0, count, middle)
        if above < wanted:
            ceiling = middle
        elif 2 * above > 3 * wanted:
            floor = middle
        else:
            return middle
    return floor


@inlined
def _count_above(values: Array, first: int, end: int, floor: float) -> int:
    above = 0
    for index in range(unsigned(first), unsigned(end)):
        above += values[index] > floor
    return above
