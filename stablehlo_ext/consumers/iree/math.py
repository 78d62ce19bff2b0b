"""Corrections for the elementwise ops on real numbers that IREE 3.14 computes wrongly."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from typing import Any

import numpy as np

from stablehlo_ext._bindings import Value, defining_op, ir
from stablehlo_ext.attributes.values import attributes_of
from stablehlo_ext.consumers.iree import angles, powers
from stablehlo_ext.consumers.iree.mapping import map_elements
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.passes.decompose.bodies import result_dtypes
from stablehlo_ext.passes.decompose.power import INTEGER_POWER
from stablehlo_ext.passes.precision import repeat_on
from stablehlo_ext.passes.tensor_rewrites import is_dynamic_op, on_tensors
from stablehlo_ext.tensor.tensor import Tensor, elementwise, full, widened


def _functions(
    name: str,
    bug: str,
    functions: Mapping[str, Callable[..., Tensor]],
    dtypes: Container[Any] = (np.float32, np.float64),
) -> Workaround:
    """A row that computes ops by `functions`, for floats that are or widen to one of `dtypes`."""

    def rewrite(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
        wide = list(map(widened, operands))
        function = functions[op.name.removeprefix("stablehlo.")]
        return [map_elements(function, *wide)] if wide[0].dtype in dtypes else None

    return Workaround(name, bug, " ".join(functions), on_tensors(rewrite))


def _fold_same_operands(op: ir.Operation, x: Tensor, y: Tensor) -> list[Tensor] | None:
    """Repeats the op on two zeros, since every integer gives the same result."""
    if x.kind not in "biu" or x.value != y.value or not is_dynamic_op(op):
        return None
    zero = full((), 0, x.dtype)
    name, [dtype] = op.name.partition(".")[2], result_dtypes(op)
    return [elementwise(name, zero, zero, dtype=dtype, **attributes_of(op)).broadcast_to(x.shape)]


def _is_constant(value: Value) -> bool:
    """Whether `value` is computed from constants alone."""
    pending, seen = [value], set[Value]()
    while pending:
        if (op := defining_op(pending.pop())) is None or len(op.regions):
            return False
        pending += set(op.operands) - seen
        seen.update(op.operands)
    return True


def _exponential_without_nan(op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    if x.kind != "f" or not _is_constant(x.value):
        return None
    return [(x != x).where(x, repeat_on(op, (x != x).where(0, x)))]


IREE_MATH = WorkaroundPass(
    "iree-math",
    "Corrects the functions of real numbers that IREE computes wrongly.",
    [
        Workaround(
            "same_operands",
            "It cannot compile these of a dynamic integer tensor and itself.",
            "compare subtract",
            on_tensors(_fold_same_operands),
        ),
        Workaround(
            "constant_nan",
            "It gives any number for a NaN in a small constant, and for its neighbours.",
            "exp2 exponential exponential_minus_one logistic",
            on_tensors(_exponential_without_nan),
        ),
        Workaround(
            "integer_power",
            "It reads only the low six bits of an integer exponent.",
            "power",
            INTEGER_POWER,
        ),
        _functions(
            "power",
            "It gives NaN for a negative base and for 0 to the power of 0, and loses digits in a "
            "large or small power.",
            {"power": powers.power},
        ),
        _functions(
            "large_angle",
            "It loses digits at large angles and near each zero, and cannot compile these in f64.",
            {"sine": angles.sine, "cosine": lambda x: angles.sine(x, 1), "tan": angles.tangent},
        ),
        _functions(
            "atan2",
            "It loses digits, gives NaN or the wrong quadrant at zeros and infinities, and cannot "
            "compile it in f64.",
            {"atan2": angles.atan2},
        ),
        _functions(
            "cbrt",
            "It loses digits, gives NaN for an infinity, and cannot compile it in f64.",
            {"cbrt": powers.cube_root},
        ),
        _functions(
            "near_zero",
            "In f64, it loses all digits near 0.",
            {
                "exponential_minus_one": powers.exponential_minus_one,
                "log_plus_one": powers.log_plus_one,
            },
            [np.float64],
        ),
        _functions("tanh", "It cannot compile it in f64.", {"tanh": powers.tanh}, [np.float64]),
    ],
)
