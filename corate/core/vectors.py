"""Vector instructions that numba would not emit. LLVM splits them to fit any processor."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, types

from corate.core.compiled import inlined, signed
from corate.core.packing import Array

intrinsic: Any = extending.intrinsic  # as declared, it would make callers pass `typing`

SLOT_LIMIT = 1 << 31  # where kernels that number slots of sums in 32 bits start again
PANEL = 64  # queries that share a cache line, at a byte each
PANEL_RUN = 255  # entries that `add_panel_sums` can count in a byte
PANEL_AHEAD = 40  # entries past the last whose columns it reads, to prefetch their lines


def aligned_zeros(length: int, kind: type = np.float64) -> Array:
    """Zeros that start on a cache line, so that no vector of sums straddles two."""
    spare: Array = np.zeros(length + 64, kind)
    skip = -spare.ctypes.data % 64 // spare.itemsize
    return spare[skip : skip + length]


def _vector(builder: Any, lanes: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(ir.DoubleType(), len(lanes)), ir.Undefined)
    for place, lane in enumerate(lanes):
        vector = builder.insert_element(vector, lane, ir.Constant(ir.IntType(32), place))
    return vector


def _add_vector(context: Any, builder: Any, signature: Any, arguments: Any, vector: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    slot = context.cast(builder, arguments[1], signature.args[1], types.intp)
    address = builder.gep(builder.bitcast(data, vector.type.as_pointer()), [slot])
    builder.store(builder.fadd(builder.load(address, align=8), vector), address, align=8)
    return context.get_dummy_value()


@intrinsic
def add_lanes(typing: Any, sums: Any, slot: Any, terms: Any) -> Any:
    """Add a tuple of floats to the `slot`-th group of as many sums, as one vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = _vector(builder, cgutils.unpack_tuple(builder, arguments[2]))
        return _add_vector(context, builder, signature, arguments, vector)

    return types.void(sums, slot, terms), generate


@intrinsic
def add_pair_terms(typing: Any, sums: Any, slot: Any, x: Any, y: Any, lanes: Any) -> Any:
    """Add the first `lanes` of (1, xy, x, y, xx, yy, 1, 1) to a group of sums, as one vector."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, y, one = arguments[2], arguments[3], ir.Constant(ir.DoubleType(), 1.0)
        factors = [
            [one, x, x, one, builder.fmul(x, x), one, one, one],
            [one, y, one, y, one, y, one, one],
            [one, one, one, one, one, y, one, one],
        ]
        first, second, third = (_vector(builder, row[: lanes.literal_value]) for row in factors)
        vector = builder.fmul(builder.fmul(first, second), third)
        return _add_vector(context, builder, signature, arguments, vector)

    return types.void(sums, slot, x, y, lanes), generate


def _octet(context: Any, builder: Any, signature: Any, arguments: Any, place: int) -> Any:
    """The address of a group of eight float32, from an array and, after it, the group's number."""
    data = context.make_array(signature.args[place])(context, builder, arguments[place]).data
    group = context.cast(builder, arguments[place + 1], signature.args[place + 1], types.intp)
    return builder.gep(
        builder.bitcast(data, ir.VectorType(ir.FloatType(), 8).as_pointer()), [group]
    )


@intrinsic
def add_scaled(typing: Any, sums: Any, slot: Any, factor: Any, terms: Any, row: Any) -> Any:
    """Add `factor` times a group of eight float32 `terms` to such a group of `sums`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        target, source = (_octet(context, builder, signature, arguments, at) for at in (0, 3))
        vector = builder.load(source, align=4)
        scaled = builder.fmul(vector, _spread(builder, arguments[2], vector.type))
        builder.store(builder.fadd(builder.load(target, align=4), scaled), target, align=4)
        return context.get_dummy_value()

    return types.void(sums, slot, factor, terms, row), generate


@intrinsic
def any_at_least(typing: Any, sums: Any, slot: Any, floors: Any, row: Any) -> Any:
    """Whether any of a group of eight float32 `sums` reaches its own of eight `floors`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        groups = (_octet(context, builder, signature, arguments, at) for at in (0, 2))
        reached = builder.fcmp_ordered(">=", *(builder.load(each, align=4) for each in groups))
        return builder.icmp_unsigned(
            "!=", builder.bitcast(reached, ir.IntType(8)), ir.IntType(8)(0)
        )

    return types.boolean(sums, slot, floors, row), generate


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _prefetch(builder: Any, address: Any) -> None:
    for_reading = map(cgutils.int32_t, (0, 3, 1))
    address = builder.bitcast(address, cgutils.voidptr_t)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, *for_reading)


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. An index past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        place = context.cast(builder, arguments[1], signature.args[1], types.intp)
        _prefetch(builder, builder.gep(data, [place]))
        return context.get_dummy_value()

    return types.void(array, index), generate


@inlined
def prefetch_row(indptr: Array, row: int, indices: Array, values: Array) -> None:
    """The start of a row of four-byte entries. The processor sees by itself that more follows."""
    first = signed(indptr[row])
    for at in range(first, min(signed(indptr[row + 1]) + 15, first + 64), 16):
        prefetch(indices, at)
        prefetch(values, at)


def _lanes(bits: int) -> Any:
    return ir.VectorType(ir.IntType(bits), 8 * PANEL // bits)


def _spread(builder: Any, value: Any, kind: Any) -> Any:
    first = builder.insert_element(kind(None), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, kind.count)(None))


def _halves(builder: Any, vector: Any, bits: int) -> list[Any]:
    """The even and the odd lanes of `bits` each, widened in place: no shuffle is needed."""
    wide = _lanes(2 * bits)
    vector = builder.bitcast(vector, wide)
    mask, shift = (wide([number] * wide.count) for number in ((1 << bits) - 1, bits))
    return [builder.and_(vector, mask), builder.lshr(vector, shift)]


def _quarters(builder: Any, even: Any, odd: Any) -> list[Any]:
    """Quarter q holds what stems from bytes q, q + 4 and so on."""
    (first, third), (second, fourth) = _halves(builder, even, 16), _halves(builder, odd, 16)
    return [first, second, third, fourth]


@intrinsic
def add_panel_sums(
    typing: Any, sums: Any, panel: Any, columns: Any, drops: Any, first: Any, last: Any
) -> Any:
    """Compare up to `PANEL_RUN` of one row's entries with a panel of queries, all at once.

    `panel` has a line for each column: each query's whole-number value plus 1, or 0 for none.
    Query 16q + j has byte 4j + q. The first half of `sums` gains each query's n, and the second
    its xy. That is summed by parts, Σ (y − next y) × (Σ x so far), so it takes a multiplication
    only where y changes. `drops` holds y − next y, and the last y itself.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, panel, columns, drops = (
            context.make_array(kind)(context, builder, array).data
            for kind, array in zip(signature.args[:4], arguments, strict=False)
        )
        first, last = (
            context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (4, 5)
        )
        octets, shorts, words = _lanes(8), _lanes(16), _lanes(32)
        gaps, mixed, odd = (
            cgutils.alloca_once_value(builder, kind(None)) for kind in (octets, shorts, shorts)
        )
        lines = builder.bitcast(panel, octets.as_pointer())
        quarters = builder.bitcast(sums, words.as_pointer())
        eight = shorts([8] * shorts.count)

        def add(address: Any, vector: Any) -> None:
            builder.store(builder.add(builder.load(address, align=4), vector), address, align=4)

        def line_of(entry: Any) -> Any:
            column = builder.load(builder.gep(columns, [entry]))
            return builder.gep(lines, [builder.zext(column, first.type)])

        with cgutils.for_range(builder, last, start=first) as loop:
            _prefetch(builder, line_of(builder.add(loop.index, first.type(PANEL_AHEAD))))
            line = builder.load(line_of(loop.index), align=1)
            x = _call(builder, f"llvm.usub.sat.v{PANEL}i8", octets, line, octets([1] * PANEL))
            x = builder.bitcast(x, shorts)
            add(gaps, builder.zext(builder.icmp_unsigned("==", line, octets(None)), octets))
            add(mixed, x)
            add(odd, builder.lshr(x, eight))
            drop = builder.sext(builder.load(builder.gep(drops, [loop.index])), words.element)
            with builder.if_then(builder.icmp_signed("!=", drop, drop.type(0)), likely=False):
                factor = _spread(builder, drop, words)
                even = builder.sub(builder.load(mixed), builder.shl(builder.load(odd), eight))
                for at, part in enumerate(_quarters(builder, even, builder.load(odd)), 4):
                    add(builder.gep(quarters, [first.type(at)]), builder.mul(part, factor))
        length = _spread(builder, builder.trunc(builder.sub(last, first), octets.element), octets)
        counts = builder.sub(length, builder.load(gaps))
        for at, part in enumerate(_quarters(builder, *_halves(builder, counts, 8))):
            add(builder.gep(quarters, [first.type(at)]), part)
        return context.get_dummy_value()

    return types.void(sums, panel, columns, drops, first, last), generate
