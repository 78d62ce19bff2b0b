"""Quantized types as their stored integers, and quantized ops by the formulas of StableHLO's spec.

StableHLO's own `stablehlo-legalize-quant-to-math` is not used. It wraps where the spec saturates,
rounds differently, and reads unsigned storage as signed.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import dense, to_numpy
from stablehlo_ext.core.diagnostics import error_at
from stablehlo_ext.core.operations import defined_values, find_ops
from stablehlo_ext.passes.base import ModulePass, PassOptions
from stablehlo_ext.passes.constants import CONSTANT
from stablehlo_ext.passes.editing import change_types, remove_attributes
from stablehlo_ext.passes.precision import body_operands
from stablehlo_ext.tensor.tensor import Tensor, as_tensor, elementwise, widened
from stablehlo_ext.types.dims import dims_of, tensor_type, with_element
from stablehlo_ext.types.dtypes import ElementType, element_info

# The ops that dequantize their operands, compute in floats, and quantize their results. All others
# only move the stored integers.
_IN_FLOATS = frozenset(
    f"stablehlo.{name}"
    for name in """abs add atan2 batch_norm_grad batch_norm_inference batch_norm_training cbrt ceil
    cholesky clamp compare convolution cosine divide dot dot_general dynamic_conv dynamic_iota exp2
    exponential exponential_minus_one floor fma iota is_finite log log2 log_plus_one logistic
    maximum minimum multiply negate power reduce_precision remainder round_nearest_afz
    round_nearest_even rsqrt select sign sine sqrt subtract tan tanh triangular_solve
    uniform_dequantize uniform_quantize""".split()
)
_CONVERSIONS = ("stablehlo.uniform_dequantize", "stablehlo.uniform_quantize")
_WITH_BODY = frozenset(
    f"stablehlo.{name}" for name in ("reduce", "reduce_window", "scatter", "select_and_scatter")
)
_TYPE = re.compile(
    r"!quant\.uniform<\w+(?:<(?P<low>-?\d+):(?P<high>-?\d+)>)?:(?P<expressed>\w+)"
    r"(?::(?P<axis>\d+))?, \{?(?P<pairs>[^{}]*)\}?>"
)


def storage_type(type: ir.Type) -> str | None:
    """The storage type of a quantized tensor, as text: the bindings have no class for it."""
    element = str(type.element_type) if isinstance(type, ir.ShapedType) else ""
    found = re.match(r"!quant\.uniform<(u|ui|i|si)([0-9]+)", element)
    return found and f"{'ui' if found[1][0] == 'u' else 'i'}{found[2]}"


def stored(type: Any) -> Any:
    """Returns `type` with each quantized tensor in it replaced by a tensor of its integers."""
    if isinstance(type, ir.TupleType):
        parts = [stored(type.get_type(i)) for i in range(type.num_types)]
        return ir.TupleType.get_tuple(parts, type.context)
    storage = storage_type(type)
    if storage is None:
        return type
    return tensor_type(dims_of(type) or (), ir.Type.parse(storage, type.context))


class _Quantization(NamedTuple):
    """The parameters of a quantized type. With no `axis`, there is one scale and one zero point."""

    storage: ElementType
    low: int
    high: int
    expressed: ir.Type
    axis: int | None
    scales: list[float]
    zero_points: list[int]

    def _along_axis(self, numbers: Sequence[float], like: Tensor) -> Tensor:
        shape = [-1 if i == self.axis else 1 for i in range(like.ndim) if self.axis is not None]
        return as_tensor(np.reshape(numbers, shape).astype(like.dtype))

    @property
    def _wide_integer(self) -> Any:
        return np.int32 if self.storage.bits <= 16 else np.int64

    def dequantize(self, integers: Tensor) -> Tensor:
        """The spec's `dequantize`. The zero point is subtracted in a type that cannot overflow."""
        wide = integers.astype(self._wide_integer)
        steps = (wide - self._along_axis(self.zero_points, wide)).astype(self.expressed)
        x = steps * self._along_axis(self.scales, steps)
        # No element is half a step. The select stops a compiler from fusing the product, unrounded,
        # into the next op.
        return (x == self._along_axis([s / 2 for s in self.scales], x)).where(0, x)

    def quantize(self, x: Tensor) -> Tensor:
        """The spec's `quantize`. NaN becomes the stored 0, or the limit that is nearest to it."""
        # XLA would multiply by the reciprocal of a constant divisor, which breaks ties.
        scales = (x == x).where(self._along_axis(self.scales, x), x)
        steps = x / scales + self._along_axis(self.zero_points, x)
        steps = widened(steps).maximum(float(self.low)).minimum(float(self.high))
        rounded = elementwise("round_nearest_even", (steps == steps).where(steps, 0))
        # A float may have rounded the limits outwards.
        integers = rounded.astype(self._wide_integer).maximum(self.low).minimum(self.high)
        return integers.astype(self.storage.dtype)


def _quantization(op: ir.Operation, type: Any) -> _Quantization | None:
    """Reads the parameters of a type that `op` uses, or returns None if it is not quantized."""
    if (name := storage_type(type)) is None:
        return None
    if (found := _TYPE.fullmatch(str(type.element_type))) is None:
        raise error_at(op, "evaluate", f"cannot run {op.name} on {type}")
    storage = element_info(ir.Type.parse(name))
    low = -(2 ** (storage.bits - 1)) if storage.kind == "i" else 0
    pairs = [pair.partition(":") for pair in found["pairs"].split(",")]
    return _Quantization(
        storage,
        int(found["low"] or low),
        int(found["high"] or low + 2**storage.bits - 1),
        ir.Type.parse(found["expressed"]),
        int(found["axis"]) if found["axis"] else None,
        [ir.FloatAttr(ir.Attribute.parse(scale)).value for scale, _, _ in pairs],
        [int(zero_point or 0) for _, _, zero_point in pairs],
    )


def _lower_quantization(module: ir.Module, options: PassOptions) -> ir.Module | None:
    """Rewrites `module` in place, so that its functions take and return the stored integers."""
    ops = find_ops(module.operation)
    types = {value.type for op in ops for value in defined_values(op)}
    if all(stored(type) == type for type in types):
        return None
    all_operands = [[_quantization(op, value.type) for value in op.operands] for op in ops]
    all_results = [[_quantization(op, value.type) for value in op.results] for op in ops]
    change_types(ops, stored)
    for op, operands, results in zip(ops, all_operands, all_results, strict=True):
        if any(operands) or any(results):
            with op.location, ir.InsertionPoint(op):
                _lower_op(op, operands, results)
    return module


def _lower_op(
    op: ir.Operation,
    operands: Sequence[_Quantization | None],
    results: Sequence[_Quantization | None],
) -> None:
    """Rewrites an op whose values, which had these quantizations, are now stored integers."""
    if op.name == CONSTANT:
        integers = to_numpy(op.attributes["value"])
        op.attributes["value"] = dense(integers.astype(Tensor(op.result).dtype))
    elif op.name in _WITH_BODY:
        for i, number in body_operands(op):
            if (old := operands[i]) and (new := results[number]) and old != new:
                op.operands[i] = new.quantize(old.dequantize(Tensor(op.operands[i]))).value
    elif op.name in _IN_FLOATS:
        for i, quantization in enumerate(operands):
            if quantization:
                op.operands[i] = quantization.dequantize(Tensor(op.operands[i])).value
        for result, quantization in zip(op.results, results, strict=True):
            if quantization:
                _quantize_result(op, result, quantization)
        remove_attributes(op, ["compare_type"])  # It may be that of the integers.
        if op.name in _CONVERSIONS:
            converted = ir.Operation.create("stablehlo.convert", op.results.types, [op.operands[0]])
            op.result.replace_all_uses_with(converted.result)
            op.erase()


def _quantize_result(op: ir.Operation, result: Value, quantization: _Quantization) -> None:
    """Makes `result` a float, and gives its users the quantized integers."""
    uses = [(use.owner, use.operand_number) for use in result.uses]
    result.set_type(with_element(result, quantization.expressed))
    with ir.InsertionPoint.after(op):
        integers = quantization.quantize(Tensor(result)).value
    for user, number in uses:
        user.operands[number] = integers


LOWER_QUANTIZATION = ModulePass(
    "lower-quantization", "Rewrites quantized types as their stored integers.", _lower_quantization
)
