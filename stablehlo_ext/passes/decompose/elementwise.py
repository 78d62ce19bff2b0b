"""The elementwise ops that small consumers lack, and arithmetic on booleans."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.dynamic.sorting import compare_in_total_order
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.bitcast import IEEE_FLOATS, finfo, has_sign_bit
from stablehlo_ext.passes.decompose.bits import halvings, quotient, residue, width_of
from stablehlo_ext.passes.decompose.bodies import apply_body, result_dtypes
from stablehlo_ext.passes.decompose.choices import Has, choosing, repeat, splat_of
from stablehlo_ext.passes.editing import direction_of, int_attr
from stablehlo_ext.passes.tensor_rewrites import is_dynamic_op
from stablehlo_ext.tensor.indexing import while_loop
from stablehlo_ext.tensor.tensor import Tensor, elementwise, full, widened

ACCURACY = "result_accuracy"


def is_total_order(compare: ir.Operation) -> bool:
    """Whether a `compare` orders NaNs and the two zeros."""
    if "compare_type" not in compare.attributes:
        return False
    kind = stablehlo.ComparisonTypeAttr(compare.attributes["compare_type"])
    return bool(kind.value == "TOTALORDER")


def _on_booleans(has: Has, op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor] | None:
    """`elementwise` itself turns arithmetic on booleans into logic."""
    return [elementwise(op.name.partition(".")[2], a, b)] if a.kind == "b" else None


def _select(has: Has, op: ir.Operation, mask: Tensor, a: Tensor, b: Tensor) -> list[Tensor] | None:
    return [mask.where(a.astype(np.int32), b.astype(np.int32))] if a.kind == "b" else None


def _convert(has: Has, op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    [dtype] = result_dtypes(op)
    if dtype in (x.dtype, np.bool_):
        return [x]
    return [x.where(full((), 1, dtype), full((), 0, dtype))] if x.kind == "b" else None


def _compare(has: Has, op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor] | None:
    direction = op.attributes["comparison_direction"]
    holds = getattr(operator, direction_of(op))
    if a.kind == "b":
        return [holds(a.astype(np.int32), b.astype(np.int32))]
    if a.kind != "f" or not is_total_order(op):
        return None
    wide = widened(a)
    if has(elementwise("bitcast_convert", wide, dtype=f"int{width_of(wide)}")):
        return [Tensor(compare_in_total_order(a.value, b.value, direction))]
    a, b = widened(a), widened(b)
    # Where neither is less than the other, -0.0 comes first and a NaN last.
    ranks = [(x != x).where(full((), 1, np.int32), has_sign_bit(x).where(-1, 0)) for x in (a, b)]
    is_ordered = (a < b) | (a > b)
    return [(is_ordered & holds(a, b)) | (~is_ordered & holds(*ranks))]


def _clamp(has: Has, op: ir.Operation, low: Tensor, x: Tensor, high: Tensor) -> list[Tensor]:
    return [x.maximum(low).minimum(high)]


def _with_sign_of(x: Tensor, magnitude: Tensor) -> Tensor:
    """Returns `x` itself where it is zero or NaN."""
    return (x > 0).where(magnitude, (x < 0).where(-magnitude, x))


def _round(has: Has, op: ir.Operation, x: Tensor) -> list[Tensor]:
    """Compares the fraction with a half, as adding a half would round."""
    size = abs(x := widened(x))
    whole = elementwise("floor", size)
    goes_up = size - whole >= 0.5
    if op.name.endswith("even"):
        goes_up &= (size - whole > 0.5) | (elementwise("floor", whole * 0.5) * 2 != whole)
    return [_with_sign_of(x, goes_up.where(whole + 1, whole))]


def _cbrt(x: Tensor) -> Tensor:
    """A Newton step makes up for the rounding of the exponent 1/3."""
    size = abs(x)
    root = size ** (1 / 3)
    better = root + (size / (root * root) - root) / 3
    return _with_sign_of(x, ((root > 0) & (root < np.inf)).where(better, root))


def _polynomial(x: Tensor, coefficients: Sequence[Any]) -> Any:
    """Horner's rule. The constant term comes first."""
    return functools.reduce(lambda total, c: total * x + c, coefficients[::-1])


def _expm1(x: Tensor) -> Tensor:
    """Taylor's series near 0, where the subtraction would cancel."""
    terms = range(1, 16 if x.dtype == np.float64 else 10)
    series = x * _polynomial(x, [1 / math.factorial(n) for n in terms])
    return (abs(x) < 0.5).where(series, x.exp() - 1)


def _log1p(x: Tensor) -> Tensor:
    """The series of `2 atanh(x / (2 + x))` near 0, where the addition would round."""
    factor, terms = 2 / (2 + x), range(17 if x.dtype == np.float64 else 8)
    series = x * factor * _polynomial((x * factor * 0.5) ** 2, [1 / (2 * n + 1) for n in terms])
    return (abs(x) < 0.5).where(series, (1 + x).log())


_FORMULAS: dict[str, Callable[[Tensor], Tensor]] = {
    "cbrt": _cbrt,
    "exp2": lambda x: 2.0**x,
    "exponential_minus_one": _expm1,
    "log2": lambda x: x.log() / math.log(2),
    "log_plus_one": _log1p,
}


def _function(has: Has, op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    """Drops `result_accuracy`, and uses a formula if that is not enough."""
    name = op.name.partition(".")[2]
    plain = elementwise(name, x)
    if name in _FORMULAS and x.kind == "f" and not has(plain):
        return [_FORMULAS[name](widened(x))]
    return [plain] if ACCURACY in op.attributes else None


def _remainder(has: Has, op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor] | None:
    """Floats take a long division in base 2, in which every step is exact."""
    if a.kind in "iu":
        return [a - elementwise("divide", a, b) * b]
    if a.kind != "f":
        return None
    a, b = widened(a), widened(b)
    is_defined = (abs(a) < np.inf) & (abs(b) > 0)
    rest, divisor = is_defined.where(abs(a), 0), is_defined.where(abs(b), 1)
    multiple, steps = divisor, halvings(finfo(a.dtype).maxexp - 1)
    for step in [steps[0]] * 3 + steps:  # The quotient may be far above the largest float.
        multiple = (multiple * 2.0**step <= rest).where(multiple * 2.0**step, multiple)
    rest, _ = while_loop(
        lambda rest, _: (rest >= divisor).any(),
        lambda rest, multiple: (
            (rest >= multiple).where(rest - multiple, rest),
            (multiple > divisor).where(multiple * 0.5, multiple),
        ),
        rest,
        multiple,
    )
    return [is_defined.where(_with_sign_of(a, rest), np.nan)]


def _reduce_precision(has: Has, op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    """Rounds the magnitude's bits to even, and then flushes what the exponent cannot hold."""
    if x.dtype.name not in IEEE_FLOATS:
        return None
    info, mantissa_bits = finfo(x.dtype), int_attr(op, "mantissa_bits")
    size = (x == x).where(abs(x), np.inf)
    if mantissa_bits < info.nmant:
        unit = 2 ** (info.nmant - mantissa_bits)
        bits = elementwise("bitcast_convert", size, dtype=f"int{info.bits}")
        bits = quotient(bits + (unit // 2 - 1) + residue(quotient(bits, unit), 2), unit) * unit
        size = elementwise("bitcast_convert", bits, dtype=x.dtype)
    if (exponent_bits := int_attr(op, "exponent_bits")) < info.nexp:
        bias = 2 ** (exponent_bits - 1) - 1
        size = (size >= 2.0 ** (bias + 1)).where(np.inf, (size < 2.0 ** (1 - bias)).where(0, size))
    result = _with_sign_of(x, size)
    return [result if mantissa_bits else (x == x).where(result, np.inf)]


def _power(has: Has, op: ir.Operation, base: Tensor, exponent: Tensor) -> list[Tensor] | None:
    """Squares and multiplies integers. No square is taken that the result does not need."""
    if base.kind not in "iu":
        return None

    def step(result: Tensor, square: Tensor, rest: Tensor) -> list[Tensor]:
        result = result * (residue(rest, 2) == 1).where(square, 1)
        return [result, square * (rest > 1).where(square, 1), quotient(rest, 2)]

    known, is_negative = splat_of(exponent.value), exponent < 0
    count = width_of(base) if known is None else abs(known).bit_length()
    # The power of 1 or -1 depends only on the exponent's parity. Any other base gives 0.
    parity = (residue(exponent, 2) != 0).astype(base.dtype)
    ones = full(base.shape, 1, base.dtype)
    result, _, _ = repeat(has, count, step, ones, base, is_negative.where(parity, exponent))
    return [(is_negative & (base != 1) & (base != -1)).where(0, result)]


DECOMPOSE_ELEMENTWISE = RewritePass(
    "decompose-elementwise",
    "Rewrites rare elementwise ops, total-order `compare` and arithmetic on booleans.",
    choosing(
        {
            "add maximum minimum multiply": _on_booleans,
            """cbrt cosine exp2 exponential exponential_minus_one log log2 log_plus_one logistic
            rsqrt sine sqrt tan tanh""": _function,
            "clamp": _clamp,
            "compare": _compare,
            "convert": _convert,
            "fma": lambda has, op, a, b, c: [widened(a) * widened(b) + widened(c)],
            "map": lambda has, op, *inputs: None if is_dynamic_op(op) else apply_body(op, inputs),
            "power": _power,
            "reduce_precision": _reduce_precision,
            "remainder": _remainder,
            "round_nearest_afz round_nearest_even": _round,
            "select": _select,
        }
    ),
)
