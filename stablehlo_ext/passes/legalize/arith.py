"""Rewrites `arith` and `math` ops as StableHLO. Scalars must already be 0-d tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.ops.shape_operands import constant
from stablehlo_ext.passes.decompose.power import integer_power
from stablehlo_ext.passes.driver import Rewrite, Rewrites
from stablehlo_ext.passes.editing import int_attr, recreate_as
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor, elementwise
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import element_info, ir_type_to_dtype

_TO_NEAREST_EVEN = 0


def _constant(op: ir.Operation) -> list[Value]:
    value = named_attribute(op, "value")
    if isinstance(value, (ir.IntegerAttr, ir.FloatAttr, ir.BoolAttr)):
        if isinstance(value.type, ir.IndexType):
            return [constant(value.value, np.int64)]
        value = ir.DenseElementsAttr.get_splat(op.result.type, value)
    elif isinstance(ir.ShapedType(value.type).element_type, ir.IndexType):
        return [constant(to_numpy(value), np.int64)]
    return recreate_as(op, "stablehlo.constant", value=value)


def _signed(x: Tensor) -> Tensor:
    """Reads a signless integer as signed. An `i1` becomes an int32, in which true is -1."""
    return 0 - x.astype(np.int32) if x.kind == "b" else x


def _unsigned(x: Tensor) -> Tensor:
    """Reads a signless integer as unsigned. An `i1` becomes a uint32."""
    name = f"uint{32 if x.kind == 'b' else element_info(x.dtype).bits}"
    return x.astype(getattr(ml_dtypes, name, name))


def _rule(compute: Callable[..., Tensor], view: Callable[[Tensor], Tensor] = _signed) -> Rewrite:
    """Returns a rewrite that computes on each operand's `view`, and converts to the result type."""

    def rule(op: ir.Operation, *operands: Tensor) -> list[Tensor]:
        if "roundingmode" in op.attributes and int_attr(op, "roundingmode") != _TO_NEAREST_EVEN:
            raise ValueError("StableHLO has no rounding mode other than to_nearest_even")
        result = compute(*map(view, operands))
        # An integer is truncated to `i1` by its low bit, whereas `astype` would compare it with 0.
        is_one_bit = result.kind != "b" and ir_type_to_dtype(element_type(op.result)) == np.bool_
        return [result.astype(np.int32) & 1 if is_one_bit else result]

    return on_tensors(rule)


def _stablehlo_op(name: str) -> Callable[..., Tensor]:
    return lambda *operands: elementwise(name, *operands)


def _identity(x: Tensor) -> Tensor:
    return x


def _ceil_divide(a: Tensor, b: Tensor) -> Tensor:
    return a // b + (a % b != 0)


def _ignoring_nan(name: str) -> Callable[..., Tensor]:
    return lambda a, b: (a != a).where(b, (b != b).where(a, elementwise(name, a, b)))


_RELATIONS: list[Any] = [
    operator.eq,
    operator.ne,
    operator.lt,
    operator.le,
    operator.gt,
    operator.ge,
]


def _compare_integers(op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor]:
    """MLIR numbers the predicates from 0: eq, ne, slt, sle, sgt, sge, ult, ule, ugt, uge."""
    predicate = int_attr(op, "predicate")
    view = _signed if predicate < 6 else _unsigned
    return [_RELATIONS[predicate if predicate < 6 else predicate - 4](view(a), view(b))]


def _compare_floats(op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor]:
    """MLIR numbers the predicates from 0: false, oeq to one, ord, ueq to une, uno, true."""
    false, has_nan = a < a, (a != a) | (b != b)
    ordered = [a == b, a > b, a >= b, a < b, a <= b, (a < b) | (a > b)]
    unordered = [x | has_nan for x in ordered]
    return [[false, *ordered, ~has_nan, *unordered, has_nan, ~false][int_attr(op, "predicate")]]


def _table(dialect: str, text: str, view: Callable[[Tensor], Tensor]) -> Rewrites:
    """Returns a rewrite for each `NAME=STABLEHLO_NAME` in `text`, or `NAME` where both agree."""
    pairs = (word.partition("=") for word in text.split())
    return {f"{dialect}.{old}": _rule(_stablehlo_op(new or old), view) for old, _, new in pairs}


ARITH: Rewrites = {
    "arith.constant": _constant,
    **_table(
        "arith",
        """addi=add subi=subtract muli=multiply divsi=divide remsi=remainder maxsi=maximum
        minsi=minimum shli=shift_left shrsi=shift_right_arithmetic addf=add subf=subtract
        mulf=multiply divf=divide remf=remainder negf=negate maximumf=maximum minimumf=minimum""",
        _signed,
    ),
    **_table(
        "arith",
        "divui=divide remui=remainder maxui=maximum minui=minimum shrui=shift_right_logical",
        _unsigned,
    ),
    **_table("arith", "andi=and ori=or select", _identity),
    "arith.xori": _rule(lambda a, b: a != b if a.kind == "b" else a ^ b, _identity),
    "arith.floordivsi": _rule(operator.floordiv),
    "arith.ceildivsi": _rule(_ceil_divide),
    "arith.ceildivui": _rule(_ceil_divide, _unsigned),
    "arith.maxnumf": _rule(_ignoring_nan("maximum")),
    "arith.minnumf": _rule(_ignoring_nan("minimum")),
    "arith.cmpi": on_tensors(_compare_integers),
    "arith.cmpf": on_tensors(_compare_floats),
    **{
        f"arith.{n}": _rule(_identity)
        for n in "index_cast extsi trunci extf truncf sitofp fptosi".split()
    },
    **{f"arith.{n}": _rule(_identity, _unsigned) for n in "index_castui extui uitofp".split()},
    "arith.fptoui": _rule(lambda x: x.astype(np.uint64)),
    "arith.bitcast": lambda op: [stablehlo.bitcast_convert(op.result.type, op.operands[0])],
    "math.ipowi": _rule(integer_power),
    **_table(
        "math",
        """absf=abs absi=abs atan2 cbrt ceil cos=cosine exp=exponential expm1=exponential_minus_one
        floor log log1p=log_plus_one powf=power round=round_nearest_afz
        roundeven=round_nearest_even rsqrt sin=sine sqrt tan tanh""",
        _signed,
    ),
}
