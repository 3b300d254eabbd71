"""A vector register of floats as a Numba type. Left alone, the compiler keeps running sums in memory."""

import hashlib
import operator
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.extending import models, overload, register_model

from fedloom.errors import UserError

WIDTH = 16 if "+avx512f" in (getattr(config, "CPU_FEATURES", None) or codegen.get_host_cpu_features()) else 8
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))

Lanes = Any  # in annotations: Numba infers the types itself
Array = np.ndarray
intrinsic: Any = numba.extending.intrinsic
# Only compiled code can call these two kinds, which saves compiling their Python wrappers.
_INNER: dict[str, Any] = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
kernel: Any = numba.njit(**_INNER)
inlined: Any = numba.njit(forceinline=True, **_INNER)


def entry_point(function: Any) -> Any:
    """Compiled once a machine. Numba's cache only watches the function's own file, hence the hash."""
    function.__qualname__ += "_" + hashlib.sha256(_SOURCES).hexdigest()[:12]
    try:
        return numba.njit(error_model="numpy", nogil=True, cache=True)(function)
    except RuntimeError as error:
        raise UserError(
            f"set NUMBA_CACHE_DIR to a writable folder for the compiled kernels ({error})"
        ) from error


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _call(builder: Any, name: str, returned: Any, arguments: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(returned, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, arguments, **flags)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = cgutils.unpack_tuple(builder, arguments[1])
    index += [context.get_constant(types.intp, 0)] * (signature.args[0].ndim - len(index))
    first = cgutils.get_item_pointer(context, builder, signature.args[0], array, index)
    return builder.bitcast(first, _VECTOR.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The vector that starts at `index`, a tuple. A missing last index is 0."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _LANES(array, types.UniTuple(types.intp, len(index))), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.none(array, types.UniTuple(types.intp, len(index)), _LANES), emit


@intrinsic
def spread(typing: Any, value: Any) -> Any:
    """The same value in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _LANES(types.float32), emit


@intrinsic
def total(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = ir.FloatType()(0)
        return _call(builder, "vector.reduce.fadd", start.type, [start, *arguments], fastmath=["reassoc"])

    return types.float32(_LANES), emit


def _lanewise(instruction: Callable[..., Any]) -> Any:
    """Of two or three vectors."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return instruction(builder, *arguments)

    if instruction.__code__.co_argcount == 3:
        return intrinsic(lambda typing, a, b: (_LANES(_LANES, _LANES), emit))
    return intrinsic(lambda typing, a, b, c: (_LANES(_LANES, _LANES, _LANES), emit))


def _define(instruction: Callable[..., Any], *symbols: Any) -> None:
    operation = _lanewise(instruction)
    for symbol in symbols:
        overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if a == b == _LANES else None)


multiply_add = _lanewise(lambda builder, a, b, c: _call(builder, "fmuladd", _VECTOR, [a, b, c]))
maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
# The third where the first is below the second, else 0.
where_below = _lanewise(
    lambda builder, a, b, c: builder.select(builder.fcmp_unordered("<", a, b), c, _VECTOR(None))
)
_define(lambda builder, a, b: builder.fadd(a, b), operator.add, operator.iadd)
_define(lambda builder, a, b: builder.fsub(a, b), operator.sub)
_define(lambda builder, a, b: builder.fmul(a, b), operator.mul)
