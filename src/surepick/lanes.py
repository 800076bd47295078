"""Sixteen float32 values as one value inside a kernel.

Numba does not vectorise loops as short as a row of factors, and will not keep a tile of sums in
registers. LLVM splits these vectors to suit the processor. Positions count from the start of a
C-contiguous float32 array of any shape, and are not checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def whole_lanes(count: int) -> int:
    """The least width that holds `count` columns."""
    return -(-count // LANES) * LANES


class _Lanes(types.Type):  # type: ignore[misc]
    pass


_lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _operation(result: Any, arguments: tuple[Any, ...], emit: Any) -> Any:
    """An intrinsic whose `emit` gets arrays as pointers, integers as such, floats as lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def operand(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Float):
                return _repeated(builder, context.cast(builder, value, kind, types.float32))
            return value

        made = emit(builder, *map(operand, signature.args, values))
        return context.get_dummy_value() if result is types.none else made

    arrays = [kind for kind in arguments if isinstance(kind, types.Array)]
    if all(kind.dtype == types.float32 and kind.layout == "C" for kind in arrays):
        return result(*arguments), generate
    return None  # Numba reports that no signature matches.


def _repeated(builder: Any, number: Any) -> Any:
    single = builder.insert_element(_VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), LANES)(None))


def _read(builder: Any, start: Any, at: Any) -> Any:
    address = builder.bitcast(builder.gep(start, [at]), _VECTOR.as_pointer())
    return builder.load(address, align=4, typ=_VECTOR)


def _write(builder: Any, start: Any, at: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(builder.gep(start, [at]), _VECTOR.as_pointer()), align=4)


def _load(_: Any, array: Any, at: Any) -> Any:
    return _operation(_lanes, (array, types.int64), _read)


def _spread(_: Any, array: Any, at: Any) -> Any:
    def emit(builder: Any, start: Any, at: Any) -> Any:
        return _repeated(builder, builder.load(builder.gep(start, [at])))

    return _operation(_lanes, (array, types.int64), emit)


def _store(_: Any, array: Any, at: Any, value: Any) -> Any:
    return _operation(types.none, (array, types.int64, value), _write)


def _zeros(_: Any) -> Any:
    return _operation(_lanes, (), lambda builder: _VECTOR(None))


def _times(_: Any, left: Any, right: Any) -> Any:
    return _operation(_lanes, (left, right), lambda builder, *pair: builder.fmul(*pair))


def _add_product(_: Any, start: Any, left: Any, right: Any) -> Any:
    def emit(builder: Any, start: Any, left: Any, right: Any) -> Any:
        return builder.fadd(
            start, builder.fmul(left, right, flags=["contract"]), flags=["contract"]
        )

    return _operation(_lanes, (start, left, right), emit)


def _larger(_: Any, left: Any, right: Any) -> Any:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", left, right), left, right)

    return _operation(_lanes, (left, right), emit)


def _reaching(_: Any, value: Any, bar: Any) -> Any:
    def emit(builder: Any, value: Any, bar: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", value, bar), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return _operation(types.int64, (value, bar), emit)


def _lowest_bit(_: Any, bits: Any) -> Any:
    def emit(builder: Any, bits: Any) -> Any:
        return builder.cttz(bits, ir.IntType(1)(0))

    return _operation(types.int64, (types.int64,), emit)


def _total(_: Any, value: Any) -> Any:
    def emit(builder: Any, value: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(reduce, [ir.FloatType()(0), value], fastmath=["reassoc"])

    return _operation(types.float32, (value,), emit)


def _transpose(_: Any, source: Any, target: Any, to: Any) -> Any:
    def emit(builder: Any, source: Any, target: Any, to: Any) -> None:
        rows = [_read(builder, source, to.type(row * LANES)) for row in range(LANES)]
        half, mask = LANES // 2, ir.VectorType(ir.IntType(32), LANES)
        zips = [mask([k // 2 + k % 2 * LANES + skip for k in range(LANES)]) for skip in (0, half)]
        for _ in range(4):  # Four perfect shuffles swap the halves of an 8-bit position.
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(*pair, order) for pair in pairs for order in zips]
        for row, value in enumerate(rows):
            _write(builder, target, builder.add(to, to.type(row * LANES)), value)

    return _operation(types.none, (source, target, types.int64), emit)


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(start, [values[1]]), cgutils.voidptr_t)
        whole = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, whole, whole, whole])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(fetch, [address, whole(0), whole(3), whole(1)])  # To read, keep, as data.
        return context.get_dummy_value()

    return types.none(array, types.int64), generate


load: Any = intrinsic(_load)  # (array, at): the sixteen values from `at`.
spread: Any = intrinsic(_spread)  # (array, at): the value at `at`, sixteen times.
store: Any = intrinsic(_store)  # (array, at, lanes)
zeros: Any = intrinsic(_zeros)
times: Any = intrinsic(_times)  # (left, right); a float stands for sixteen of itself.
add_product: Any = intrinsic(_add_product)  # (start, left, right): start + left × right.
larger: Any = intrinsic(_larger)  # (left, right)
reaching: Any = intrinsic(_reaching)  # (lanes, bar): a bit for each lane that is at least `bar`.
lowest_bit: Any = intrinsic(_lowest_bit)  # (bits): its position.
total: Any = intrinsic(_total)  # (lanes): their sum.
transpose: Any = intrinsic(_transpose)  # (square, target, to): write the square's columns.
prefetch: Any = intrinsic(_prefetch)  # (array, at): a hint, for any array, safe past its end.
