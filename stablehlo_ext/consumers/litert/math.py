"""Corrections for the elementwise ops that LiteRT computes wrongly."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from stablehlo_ext._bindings import Value, defining_op, ir, parent_of
from stablehlo_ext.consumers.litert import angles
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.passes.decompose.choices import splat_of
from stablehlo_ext.passes.decompose.division import SAFE_DIVISION
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor, elementwise
from stablehlo_ext.types.dims import element_type

_LARGEST = float(np.finfo(np.float32).max)
_REDUCTIONS = ("stablehlo.reduce", "stablehlo.reduce_window")


def _on_floats(
    name: str, bug: str, functions: Mapping[str, Callable[..., Tensor | None]]
) -> Workaround:
    """A row that computes f32 ops by `functions`. A function returns None to leave its op."""

    def rewrite(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
        # The converter knows a reduction by the one op of its body.
        if operands[0].dtype != np.float32 or (parent_of(op) or op).name in _REDUCTIONS:
            return None
        result = functions[op.name.removeprefix("stablehlo.")](*operands)
        return None if result is None else [result]

    return Workaround(name, bug, " ".join(functions), on_tensors(rewrite))


def _is_relu(x: Tensor) -> bool:
    op = defining_op(x.value)
    return op is not None and op.name == "stablehlo.maximum" and splat_of(op.operands[1]) == 0


def _maximum(a: Tensor, b: Tensor) -> Tensor | None:
    """ReLU stays, because it becomes an op of its own that keeps NaN."""
    return None if splat_of(b.value) == 0 else ((a > b) | (a != a)).where(a, b)


def _minimum(a: Tensor, b: Tensor) -> Tensor | None:
    """So does ReLU6."""
    return None if splat_of(b.value) == 6 and _is_relu(a) else ((a < b) | (a != a)).where(a, b)


def _times_zero(a: Tensor, b: Tensor) -> Tensor | None:
    for x, other in (a, b), (b, a):
        if splat_of(other.value) == 0:
            return (abs(x) < np.inf).where(other, np.nan)
    return None


def _remainder(a: Tensor, b: Tensor) -> Tensor:
    size = elementwise("remainder", abs(a), abs(b))
    return ((a < 0) | (1 / a < 0)).where(-size, size)


def _overflowed(x: Tensor) -> Tensor:
    """Turns the largest finite number into an infinity."""
    return (abs(x) >= _LARGEST).where(x * 2, x)


def _power(x: Tensor, y: Tensor) -> Tensor:
    if (exponent := splat_of(y.value)) not in (0.5, -0.5):
        return (y == 1).where(x, _overflowed(x**y))
    root = (x == -np.inf).where(np.inf, abs(x.sqrt()))
    return root if exponent > 0 else 1 / root


def _unclamped_convolution(op: ir.Operation, x: Tensor, kernel: Tensor) -> list[Tensor] | None:
    source = defining_op(kernel.value)
    while source is not None and len(source.operands) == 1:
        source = defining_op(source.operands[0])
    if source is not None and source.name == "stablehlo.constant":
        return None
    return [_overflowed(Tensor(op.clone().result))]


def _square_root(x: Tensor) -> Tensor:
    scale = (x > 2.0**100).where(np.float32(2), 1)
    return (x / (scale * scale)).sqrt() * scale


def _exponential(x: Tensor) -> Tensor:
    """Splits off what lies above 88. Adding it changes nothing, unless it is NaN."""
    excess = (x - 88).maximum(0)
    return x.minimum(88).exp() * excess.exp() + excess


def _logarithm(x: Tensor) -> Tensor:
    """Near 1, it is the series of `2 atanh((x - 1) / (x + 1))`."""
    s = (x - 1) / (x + 1)
    series = s * 2 + s * s * s * (2 / 3 + s * s * (2 / 5 + s * s * (2 / 7 + s * s * (2 / 9))))
    far = (x > 2.0**100).where((x / 4).log() + math.log(4), x.log())
    return (x < np.inf).where(((x > 0.7) & (x < 1.4)).where(series, far), x)


def _nan_to_zero(op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    is_to_integer = x.kind == "f" and str(element_type(op.result)) == "i32"
    return [(x != x).where(0, x)] if is_to_integer else None


def _divide(op: ir.Operation) -> Sequence[Value] | None:
    return None if splat_of(op.operands[1]) not in (None, 0, -1) else SAFE_DIVISION(op)


def _shift(op: ir.Operation, x: Tensor, count: Tensor) -> list[Tensor] | None:
    if splat_of(count.value) in range(32):
        return None
    return [x >> ((count < 0) | (count > 31)).where(31, count)]


# A row corrects the ops that the rows before it make.
LITERT_MATH = WorkaroundPass(
    "litert-math",
    "Corrects the elementwise ops that LiteRT computes wrongly.",
    [
        _on_floats(
            "extreme_nan",
            "It drops a NaN in the first operand.",
            {"maximum": _maximum, "minimum": _minimum},
        ),
        _on_floats(
            "times_zero",
            "It folds a product with zero, though the other factor may be NaN or infinite.",
            {"multiply": _times_zero},
        ),
        _on_floats(
            "remainder", "It gives the result the sign of the divisor.", {"remainder": _remainder}
        ),
        _on_floats(
            "power",
            "It gives the largest float for an infinity, and mistakes a power for a root.",
            {"power": _power},
        ),
        Workaround(
            "infinite_convolution",
            "With a kernel that is not constant, it gives the largest float for an infinity.",
            "convolution",
            on_tensors(_unclamped_convolution),
        ),
        _on_floats(
            "roots",
            "It is off by half above 8e37, and its `rsqrt` of 0 is NaN.",
            {"sqrt": _square_root, "rsqrt": lambda x: 1 / x.sqrt()},
        ),
        _on_floats(
            "exponential",
            "It gives 0 for NaN, and overflows early.",
            {"exponential": _exponential},
        ),
        _on_floats(
            "logarithm",
            "It gives about 88 for NaN and infinity, and loses digits near 1.",
            {"log": _logarithm},
        ),
        _on_floats(
            "large_angle",
            "It loses digits as an angle grows, and near each zero of the function.",
            {"sine": angles.sine, "cosine": angles.cosine, "tan": angles.tangent},
        ),
        _on_floats(
            "negative_zero",
            "It loses the sign of a zero.",
            {
                "negate": lambda x: x * -1,
                "sign": lambda x: (x == 0).where(x, elementwise("sign", x)),
            },
        ),
        Workaround(
            "converted_nan",
            "It converts NaN to the largest integer.",
            "convert",
            on_tensors(_nan_to_zero),
        ),
        Workaround(
            "integer_division",
            "Its runtime fails on an integer division by zero, and crashes where one overflows.",
            "divide",
            _divide,
        ),
        Workaround(
            "long_shift",
            "It takes a negative count for 0.",
            "shift_right_arithmetic",
            on_tensors(_shift),
        ),
    ],
)
