"""Explicit SIMD for Numba: every number in a kernel is `LANES` numbers, one per time or posture.

LLVM does not vectorise a loop whose body is a whole recursive dynamics algorithm, so the kernels
compute on vector values directly, and read like scalar code.

- A *pack* of size k is k such numbers, held in registers: a scalar, a twist, a matrix. Packs have
  elementwise `+ - * /`, and a float or a pack of size 1 is broadcast.
- `view(array, index, k)` is `array[index]`, whose last axis is the lanes, as a *table* of packs
  of size k. It takes one subscript, or two if `array.shape[2]` is the length of its rows.
  Nothing is bounds-checked.
- `formula` turns a NumPy expression on small vectors into straight-line code on packs.
"""

import ctypes
import inspect
import math
import operator
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from riem_planner.arrays import Array

LANES = 4
_REGISTER_BYTES = 8 * LANES
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX = ir.IntType(64)
_FLAGS = ("contract", "nsz")

Pack = Any
Table = Any


def allocate(*shapes: tuple[int, ...]) -> list[Array]:
    """Empty arrays [*shape, lane], placed so that no register's worth spans two cache lines."""
    record = _record_of(shapes)
    memory = np.empty(record.itemsize + _REGISTER_BYTES, np.uint8)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % _REGISTER_BYTES
    return list(np.ndarray((), record, memory, start).item())


@lru_cache(maxsize=256)
def _record_of(shapes: tuple[tuple[int, ...], ...]) -> np.dtype[np.void]:
    """One field for each array. NumPy makes the views of all of them in a single call."""
    return np.dtype([("", float, (*shape, LANES)) for shape in shapes])


def broadcast(values: Array) -> Array:
    """Constants for a kernel: the same values in every lane."""
    (constants,) = allocate(values.shape)
    constants[...] = values[..., None]
    return constants


class _PackType(types.Type):
    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(name=f"Pack{size}")


class _TableType(types.Type):
    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(name=f"Table{size}")


@register_model(_PackType)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _PackType) -> None:
        super().__init__(manager, kind, ir.ArrayType(_VECTOR, kind.size))


@register_model(_TableType)
class _TableModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _TableType) -> None:
        super().__init__(manager, kind, ir.LiteralStructType([_VECTOR.as_pointer(), _INDEX]))


def _instruction(name: str, swap: bool = False) -> Callable[["_Number", Any], Any]:
    def emit(self: "_Number", other: Any) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        pair = (self.value, _vector(other))[:: -1 if swap else 1]
        return _Number(self.builder, getattr(self.builder, name)(*pair, flags=_FLAGS))

    return emit


def _library(name: str) -> Callable[..., "_Number"]:
    def emit(self: "_Number", *others: Any) -> "_Number":
        values = [self.value, *map(_vector, others)]
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(values))
        function = cgutils.get_or_insert_function(
            self.builder.module, kind, f"llvm.{name}.v{LANES}f64"
        )
        return _Number(self.builder, self.builder.call(function, values))

    return emit


class _Number:
    """Stands for one number in all lanes while a formula runs, and emits its arithmetic."""

    def __init__(self, builder: ir.IRBuilder, value: ir.Value) -> None:
        self.builder, self.value = builder, value

    __add__ = __radd__ = _instruction("fadd")
    __mul__ = __rmul__ = _instruction("fmul")
    __sub__, __rsub__ = _instruction("fsub"), _instruction("fsub", swap=True)
    __truediv__, __rtruediv__ = _instruction("fdiv"), _instruction("fdiv", swap=True)
    rint, sqrt, __abs__ = map(_library, ("rint", "sqrt", "fabs"))

    def __neg__(self) -> "_Number":
        return _Number(self.builder, self.builder.fneg(self.value, flags=_FLAGS))


def _vector(number: Any) -> ir.Value:
    if isinstance(number, _Number):
        return number.value
    return ir.Constant(_VECTOR, [float(number)] * LANES)


def where_less(left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """For use inside formulas: lane by lane, `then` if left < right, and else `otherwise`."""
    numbers = [one for one in (left, right, then, otherwise) if isinstance(one, _Number)]
    if not numbers:
        return then if left < right else otherwise
    builder = numbers[0].builder
    less = builder.fcmp_ordered("<", _vector(left), _vector(right))
    return _Number(builder, builder.select(less, _vector(then), _vector(otherwise)))


def cos_sin(angle: Pack) -> tuple[Pack, Pack]:
    """For use inside formulas: by Taylor's series, as the library takes one lane at a time."""
    turns = np.rint(angle * (1 / math.pi))
    rest = angle - turns * math.pi - turns * math.sin(math.pi)
    odd, square = turns - 2 * np.rint(0.5 * turns), -rest * rest
    cos, sin = 1 / math.factorial(20), 1 / math.factorial(21)
    for k in range(18, -1, -2):
        cos, sin = cos * square + 1 / math.factorial(k), sin * square + 1 / math.factorial(k + 1)
    sign = 1 - 2 * odd * odd
    return sign * cos, sign * rest * sin


def _unpack(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value) -> Any:
    if isinstance(kind, _PackType):
        numbers = [_Number(builder, builder.extract_value(value, i)) for i in range(kind.size)]
        return numbers[0] if kind.size == 1 else np.array(numbers)
    scalar, vector = context.cast(builder, value, kind, types.float64), _VECTOR(ir.Undefined)
    for lane in range(LANES):
        vector = builder.insert_element(vector, scalar, _INDEX(lane))
    return _Number(builder, vector)


def _pack(builder: ir.IRBuilder, numbers: Any) -> ir.Value:
    return cgutils.pack_array(builder, [_vector(number) for number in np.ravel(numbers)])


def _result_type(function: Callable[..., Any], kinds: tuple[Any, ...]) -> _PackType:
    sizes = [getattr(kind, "size", 1) for kind in kinds]
    return _PackType(np.size(function(*(1.0 if size == 1 else np.ones(size) for size in sizes))))


def _emitter(function: Callable[..., Any]) -> Callable[..., ir.Value]:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        pairs = zip(signature.args, values, strict=True)
        return _pack(builder, function(*(_unpack(context, builder, *pair) for pair in pairs)))

    return emit


def formula(function: Callable[..., Any]) -> Callable[..., Pack]:
    """Make a function of scalars and flat arrays callable on packs, inside a kernel.

    The function itself stays available as `.plain`, for use in other formulas.
    """

    def resolve(typing: Any, *kinds: Any) -> Any:
        return _result_type(function, kinds)(*kinds), _emitter(function)

    names = ["typing", *inspect.signature(function).parameters]
    positional = [inspect.Parameter(n, inspect.Parameter.POSITIONAL_OR_KEYWORD) for n in names]
    resolve.__signature__ = inspect.Signature(positional)  # type: ignore[attr-defined]
    resolve.__name__ = resolve.__qualname__ = function.__name__
    made: Callable[..., Pack] = intrinsic(resolve)
    made.plain = function  # type: ignore[attr-defined]
    return made


def entry_of(index: int) -> Callable[[Pack], Pack]:
    """The formula that picks one number of a pack."""

    def entry(pack: Pack) -> Pack:
        return pack[index]

    return formula(entry)


def _define_operator(symbol: Any, function: Callable[[Any, Any], Any]) -> None:
    def typer(left: Any, right: Any) -> _PackType | None:
        on_packs = isinstance(left, _PackType) or isinstance(right, _PackType)
        return _result_type(function, (left, right)) if on_packs else None

    type_callable(symbol)(lambda context: typer)
    for pair in ((_PackType, _PackType), (_PackType, types.Number), (types.Number, _PackType)):
        lower_builtin(symbol, *pair)(_emitter(function))


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _define_operator(getattr(operator, _prefix + _name), getattr(operator, _name))


@intrinsic(prefer_literal=True)
def view(typing: Any, array: Any, index: Any, size: Any) -> Any:
    """`array[index]` as a table of packs. `size` must be a constant."""
    if not isinstance(size, types.IntegerLiteral) or array.layout != "C":
        return None

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        fields = context.make_array(array)(context, builder, values[0])
        offset = builder.mul(values[1], builder.extract_value(fields.strides, 0))
        start = cgutils.pointer_add(builder, fields.data, offset, _VECTOR.as_pointer())
        row = builder.extract_value(fields.shape, min(2, array.ndim - 1))
        return cgutils.make_anonymous_struct(builder, [start, row])

    return _TableType(size.literal_value)(array, types.intp, size), emit


@intrinsic(prefer_literal=True)
def splat(typing: Any, rows: Any, row: Any, size: Any) -> Any:
    """The first numbers of a row of plain floats as a pack, the same in all lanes."""
    if not isinstance(size, types.IntegerLiteral) or rows.layout != "C":
        return None

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        fields = context.make_array(rows)(context, builder, values[0])
        offset = builder.mul(values[1], builder.extract_value(fields.strides, 0))
        start = cgutils.pointer_add(builder, fields.data, offset)
        floats = (builder.load(builder.gep(start, [_INDEX(i)])) for i in range(size.literal_value))
        return _pack(builder, [_unpack(context, builder, types.float64, one) for one in floats])

    return _PackType(size.literal_value)(rows, types.intp, size), emit


@intrinsic
def lanes_below(typing: Any, left: Any, right: Any) -> Any:
    """An integer whose bit k says whether left < right in lane k."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        pairs = zip(signature.args, values, strict=True)
        less = builder.fcmp_ordered("<", *(_unpack(context, builder, *one).value for one in pairs))
        return builder.zext(builder.bitcast(less, ir.IntType(LANES)), _INDEX)

    return types.int64(left, right), emit


@intrinsic
def in_lane(typing: Any, number: Any, lane: Any) -> Any:
    """One lane of a pack of size 1, as a float."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        return builder.extract_element(builder.extract_value(values[0], 0), values[1])

    return types.float64(number, types.intp), emit


def _addresses(builder: ir.IRBuilder, size: int, table: ir.Value, index: ir.Value) -> list[Any]:
    start, row = (builder.extract_value(table, i) for i in range(2))
    if index.type != _INDEX:
        i, j = (builder.extract_value(index, i) for i in range(2))
        index = builder.add(builder.mul(i, row), j)
    first = builder.gep(start, [builder.mul(index, _INDEX(size))])
    return [builder.gep(first, [_INDEX(i)]) for i in range(size)]


@type_callable(operator.getitem)
def _type_load(context: Any) -> Any:
    return lambda table, index: _PackType(table.size) if isinstance(table, _TableType) else None


@type_callable(operator.setitem)
def _type_store(context: Any) -> Any:
    def typer(table: Any, index: Any, value: Any) -> Any:
        fits = isinstance(table, _TableType) and getattr(value, "size", 1) in (1, table.size)
        return types.none if fits else None

    return typer


@lower_builtin(operator.getitem, _TableType, types.Any)
def _load(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    addresses = _addresses(builder, signature.args[0].size, *values)
    return cgutils.pack_array(builder, [builder.load(address, align=8) for address in addresses])


@lower_builtin(operator.setitem, _TableType, types.Any, types.Any)
def _store(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
    size = signature.args[0].size
    numbers = np.broadcast_to(_unpack(context, builder, signature.args[2], values[2]), size)
    for number, address in zip(numbers, _addresses(builder, size, *values[:2]), strict=True):
        builder.store(number.value, address, align=8)
    return context.get_dummy_value()
