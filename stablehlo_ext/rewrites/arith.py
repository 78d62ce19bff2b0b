"""MLIR's `arith` and `math` ops, once their numbers have become tensors."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.ops.sizes import constant
from stablehlo_ext.ops.tensor import Tensor, elementwise
from stablehlo_ext.rewrites.driver import Rewrite, Rewrites, number, on_tensors, respelled
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import element_info, ir_type_to_dtype


def _constant(op: ir.Operation) -> list[Value]:
    value = named_attribute(op, "value")
    if isinstance(value, (ir.IntegerAttr, ir.FloatAttr, ir.BoolAttr)):
        if isinstance(value.type, ir.IndexType):
            return [constant(value.value, np.int64)]
        value = ir.DenseElementsAttr.get_splat(op.result.type, value)
    elif isinstance(ir.ShapedType(value.type).element_type, ir.IndexType):
        return [constant(to_numpy(value), np.int64)]
    return respelled(op, "stablehlo.constant", value=value)


def _signed(x: Tensor) -> Tensor:
    """`arith` reads a true `i1` as -1."""
    return 0 - x.astype(np.int32) if x.kind == "b" else x


def _unsigned(x: Tensor) -> Tensor:
    name = f"uint{32 if x.kind == 'b' else element_info(x.dtype).bits}"
    return x.astype(getattr(ml_dtypes, name, name))


def _rule(compute: Callable[..., Tensor], view: Callable[[Tensor], Tensor] = _signed) -> Rewrite:
    def rule(op: ir.Operation, *operands: Tensor) -> list[Tensor]:
        result = compute(*map(view, operands))
        is_one_bit = result.kind != "b" and ir_type_to_dtype(element_type(op.result)) == np.bool_
        return [result.astype(np.int32) & 1 if is_one_bit else result]

    return on_tensors(rule)


def _op(name: str) -> Callable[..., Tensor]:
    return lambda *operands: elementwise(name, *operands)


def _same(x: Tensor) -> Tensor:
    return x


def _ceiling(a: Tensor, b: Tensor) -> Tensor:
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
    """The predicates are eq, ne, four signed ones and the same four unsigned."""
    predicate = number(op, "predicate")
    view = _signed if predicate < 6 else _unsigned
    return [_RELATIONS[predicate if predicate < 6 else predicate - 4](view(a), view(b))]


def _compare_floats(op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor]:
    """They are false, six ordered ones and ord; then the same six unordered, uno and true."""
    predicate, has_nan = number(op, "predicate"), (a != a) | (b != b)
    six = [a == b, a > b, a >= b, a < b, a <= b, (a < b) | (a > b)]
    return [[a < a, *six, ~has_nan, *[x | has_nan for x in six], has_nan, ~(a < a)][predicate]]


def _table(dialect: str, text: str, view: Callable[[Tensor], Tensor]) -> Rewrites:
    pairs = (entry.partition("=") for entry in text.split())
    return {f"{dialect}.{old}": _rule(_op(new or old), view) for old, _, new in pairs}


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
    **_table("arith", "andi=and ori=or select", _same),
    "arith.xori": _rule(lambda a, b: a != b if a.kind == "b" else a ^ b, _same),
    "arith.floordivsi": _rule(operator.floordiv),
    "arith.ceildivsi": _rule(_ceiling),
    "arith.ceildivui": _rule(_ceiling, _unsigned),
    "arith.maxnumf": _rule(_ignoring_nan("maximum")),
    "arith.minnumf": _rule(_ignoring_nan("minimum")),
    "arith.cmpi": on_tensors(_compare_integers),
    "arith.cmpf": on_tensors(_compare_floats),
    **{
        f"arith.{n}": _rule(_same)
        for n in "index_cast extsi trunci extf truncf sitofp fptosi".split()
    },
    **{f"arith.{n}": _rule(_same, _unsigned) for n in "index_castui extui uitofp".split()},
    "arith.fptoui": _rule(lambda x: x.astype(np.uint64)),
    "arith.bitcast": lambda op: [stablehlo.bitcast_convert(op.result.type, op.operands[0])],
    **_table(
        "math",
        """absf=abs absi=abs atan2 cbrt ceil cos=cosine exp=exponential expm1=exponential_minus_one
        floor log log1p=log_plus_one powf=power ipowi=power round=round_nearest_afz
        roundeven=round_nearest_even rsqrt sin=sine sqrt tan tanh""",
        _signed,
    ),
}
