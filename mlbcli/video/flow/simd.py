"""A vector of floats as a numba type.

numba's own vectoriser gives up on loops that update several planes in place. LLVM lowers these
explicit vectors to whatever the processor has: one register of AVX-512 or AVX2, or two of NEON.
Offsets count elements from the start of a C-contiguous array, and are not checked.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from mlbcli.video.flow import median_network

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
# A vector of two AVX2 registers would leave the kernels too few of them.
LANES = 16 if "+avx512f" in _FEATURES else 8
# The floats in a row of the table that `load_columns` reads.
COLUMNS = 16

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)
_FLAGS = ("contract", "nnan", "nsz")


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _operation(result: Any, emit: Callable[..., Any], *operands: Any) -> Any:
    """The typing and code of an intrinsic, where `emit` sees an array as its data pointer."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        emitted = emit(builder, *values)
        return context.get_dummy_value() if result is types.none else emitted

    return result(*operands), generate


def _address(builder: Any, data: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), _FLOATS.as_pointer())


def _load(builder: Any, data: Any, offset: Any) -> Any:
    return builder.load(_address(builder, data, offset), align=4, typ=_FLOATS)


def _store(builder: Any, data: Any, offset: Any, value: Any) -> None:
    builder.store(value, _address(builder, data, offset), align=4)


def _shuffle(builder: Any, left: Any, right: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(
        left, right, ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes)
    )


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.Constant(_FLOATS, ir.Undefined), value, _INDEX(0))
    return _shuffle(builder, first, first, [0] * LANES)


def _choose(comparison: str, builder: Any, left: Any, right: Any) -> Any:
    """Without the flags, ARM cannot use its own minimum and maximum."""
    is_left = builder.fcmp_ordered(comparison, left, right, flags=_FLAGS)
    return builder.select(is_left, left, right, flags=_FLAGS)


_minimum, _maximum = partial(_choose, "<"), partial(_choose, ">")


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _estimate(builder: Any, name: str, value: Any) -> Any:
    """x86 estimates reciprocals to 12 or 14 bits, several times as fast as it divides."""
    if LANES == 8:
        return _call(builder, f"llvm.x86.avx.{name}.ps.256", value)
    return _call(builder, f"llvm.x86.avx512.{name}14.ps.512", value, value, ir.IntType(LANES)(-1))


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda left, right: _vector if left == right == _vector else None

    @lower_builtin(function, _vector, _vector)
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=_FLAGS)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    return _operation(_vector, _load, array, types.intp)


@intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    return _operation(types.none, _store, array, types.intp, _vector)


@intrinsic
def element(typing: Any, array: Any, offset: Any) -> Any:
    def emit(builder: Any, data: Any, at: Any) -> Any:
        return builder.load(builder.gep(data, [at]))

    return _operation(array.dtype, emit, array, types.intp)


@intrinsic
def splat(typing: Any, value: Any) -> Any:
    return _operation(_vector, _splat, types.float32)


def _of_two_vectors(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        return _operation(_vector, emit, _vector, _vector)

    return operation


minimum = _of_two_vectors(_minimum)
maximum = _of_two_vectors(_maximum)


@intrinsic
def rough_sqrt(typing: Any, positive: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        if "+avx" in _FEATURES:
            return builder.fmul(value, _estimate(builder, "rsqrt", value), flags=_FLAGS)
        return _call(builder, f"llvm.sqrt.v{LANES}f32", value)

    return _operation(_vector, emit, _vector)


@intrinsic
def rough_reciprocal(typing: Any, value: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        if "+avx" in _FEATURES:
            return _estimate(builder, "rcp", value)
        return builder.fdiv(_FLOATS([1.0] * LANES), value)

    return _operation(_vector, emit, _vector)


@intrinsic
def floor(typing: Any, value: Any) -> Any:
    name = f"llvm.floor.v{LANES}f32"
    return _operation(_vector, lambda builder, value: _call(builder, name, value), _vector)


def shuffler(lanes: list[int]) -> Any:
    """A function of two vectors that picks these lanes; the second's count from `LANES`."""
    return _of_two_vectors(lambda builder, left, right: _shuffle(builder, left, right, lanes))


@intrinsic
def total(typing: Any, value: Any) -> Any:
    def emit(builder: Any, sums: Any) -> Any:
        for bit in reversed(range(LANES.bit_length() - 1)):
            partners = [lane ^ (1 << bit) for lane in range(LANES)]
            sums = builder.fadd(sums, _shuffle(builder, sums, sums, partners))
        return builder.extract_element(sums, _INDEX(0))

    return _operation(types.float32, emit, _vector)


@intrinsic
def store_medians(
    typing: Any, source: Any, corner: Any, pitch: Any, target: Any, offset: Any, step: Any
) -> Any:
    """Run the median network on the windows below `corner`, and store a vector every `step`."""

    def emit(
        builder: Any, source: Any, corner: Any, pitch: Any, target: Any, at: Any, step: Any
    ) -> None:
        values: dict[int, Any] = {}

        # Emitting on demand keeps few values alive, so that they stay in registers.
        def value(number: int) -> Any:
            if number in values:
                return values[number]
            if number < median_network.INPUTS:
                row, column = map(pitch.type, divmod(number, median_network.WINDOW))
                inside = builder.add(builder.mul(row, pitch), column)
                values[number] = _load(builder, source, builder.add(corner, inside))
            else:
                is_maximum, left, right = median_network.STEPS[number - median_network.INPUTS]
                choose = _maximum if is_maximum else _minimum
                values[number] = choose(builder, value(left), value(right))
            return values[number]

        for median in median_network.MEDIANS:
            _store(builder, target, at, value(median))
            at = builder.add(at, step)

    index = types.intp
    return _operation(types.none, emit, source, index, index, target, index, index)


_EVEN_OF_QUADS = [quad + at for quad in range(0, LANES, 4) for at in (0, 2, LANES, LANES + 2)]


def _load_quads(builder: Any, data: Any, offsets: list[int]) -> Any:
    """Four floats from each offset, side by side."""
    if len(offsets) == 1:
        quad = ir.VectorType(ir.FloatType(), 4)
        address = builder.bitcast(builder.gep(data, [_INDEX(offsets[0])]), quad.as_pointer())
        return builder.load(address, align=4, typ=quad)
    half = len(offsets) // 2
    left, right = (_load_quads(builder, data, part) for part in (offsets[:half], offsets[half:]))
    return _shuffle(builder, left, right, list(range(4 * len(offsets))))


@intrinsic
def load_columns(typing: Any, table: Any) -> Any:
    """The columns of an array of `LANES` x `COLUMNS`, as a tuple of vectors."""
    columns = types.UniTuple(_vector, COLUMNS)

    def emit(builder: Any, data: Any) -> Any:
        vectors = []
        for first in range(0, COLUMNS, 4):
            # Rows 4 apart are joined as they are loaded, so that no shuffle leaves its quad.
            block = [
                _load_quads(builder, data, [row * COLUMNS + first for row in range(top, LANES, 4)])
                for top in range(4)
            ]
            for _ in range(2):  # Separating even from odd lanes twice transposes each quad.
                block = [
                    _shuffle(builder, left, right, [lane + parity for lane in _EVEN_OF_QUADS])
                    for parity in (0, 1)
                    for left, right in zip(block[::2], block[1::2], strict=True)
                ]
            vectors += block
        return cgutils.pack_array(builder, vectors)

    return _operation(columns, emit, table)
