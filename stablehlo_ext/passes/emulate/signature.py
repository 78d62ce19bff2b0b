"""The types that stand in for missing ones in the signature of a public function."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import ir
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.ops.shape_operands import cast
from stablehlo_ext.ops.symbols import set_signature
from stablehlo_ext.passes.emulate.complex_numbers import ComplexNumbers
from stablehlo_ext.passes.emulate.elements import ALL_TYPES
from stablehlo_ext.passes.emulate.emulation import bitcast, dtype_of, stack
from stablehlo_ext.passes.emulate.floats import Floats
from stablehlo_ext.passes.emulate.narrow_integers import NarrowIntegers
from stablehlo_ext.passes.emulate.unsigned import Unsigned
from stablehlo_ext.passes.emulate.wide_integers import WideIntegers
from stablehlo_ext.passes.entry_function import attr_dicts, without_keys
from stablehlo_ext.tensor.promotion import DType, real_dtype
from stablehlo_ext.tensor.tensor import Tensor, elementwise
from stablehlo_ext.types.dtypes import dtype_to_ir_type, element_info

# These depend on the rank or the element type of an argument or a result.
_OUTDATED = ["mhlo.layout_mode", "mhlo.sharding", "sdy.sharding", "tf.aliasing_output"]


def stand_in(dtype: DType, supported: Collection[str]) -> tuple[DType, bool]:
    """The dtype that stands in for `dtype`, and whether it takes a last dimension of size 2."""
    info = element_info(dtype)
    if halves := ComplexNumbers(supported).part_dtypes.get(info.mlir):
        return stand_in(halves[0], supported)[0], True
    if WideIntegers(supported).emulates(dtype):
        return np.dtype(np.int32), True
    for emulation in (Floats, NarrowIntegers, Unsigned):
        if parts := emulation(supported).part_dtypes.get(info.mlir):
            return parts[0], False
    return info.dtype, False


def to_stand_in(array: NDArray[Any], supported: Collection[str]) -> NDArray[Any]:
    """Converts an array to what an entry with these element types takes in its place."""
    dtype, is_pair = stand_in(array.dtype, supported)
    if is_pair:
        halves = (array.real, array.imag) if array.dtype.kind == "c" else (array, array >> 32)
        array = np.stack(halves, -1)
    with np.errstate(over="ignore"):
        return array.astype(dtype, copy=False)


def from_stand_in(array: NDArray[Any], dtype: DType, supported: Collection[str]) -> NDArray[Any]:
    """Converts what such an entry returns back to `dtype`."""
    if not stand_in(dtype, supported)[1]:
        return array.astype(dtype, copy=False)
    halves = array.astype(np.finfo(dtype).dtype) if dtype.kind == "c" else array
    return np.ascontiguousarray(halves).view(dtype)[..., 0]


def convert_to_stand_ins(
    function: ir.Operation, supported: Collection[str], kept: Collection[str]
) -> None:
    """Gives `function` stand-ins in place of its missing types, other than those in `kept`.

    The conversions at either end use the missing types, which the other passes then remove.
    """

    def changed(type: ir.Type) -> tuple[DType, bool] | None:
        name = str(type.element_type) if isinstance(type, ir.RankedTensorType) else ""
        if name not in ALL_TYPES or name in kept:
            return None
        dtype = element_info(ir.ShapedType(type).element_type).dtype
        return None if (found := stand_in(dtype, supported)) == (dtype, False) else found

    block, last = blocks(function)[0], terminator(blocks(function)[0])
    arguments, results = list(block.arguments), list(last.operands)
    if not any(changed(value.type) for value in (*arguments, *results)):
        return
    with last.location, ir.InsertionPoint(last):
        for i, value in enumerate(results):
            if found := changed(value.type):
                last.operands[i] = _encode(Tensor(value), *found).value
    with function.location, ir.InsertionPoint.at_block_begin(block):
        for argument in arguments:
            if found := changed(old := argument.type):
                uses = [(use.owner, use.operand_number) for use in argument.uses]
                dtype, shape = dtype_of(argument), [*old.shape, *[2] * found[1]]
                argument.set_type(ir.RankedTensorType.get(shape, dtype_to_ir_type(found[0])))
                decoded = cast(_decode(Tensor(argument), dtype, found[1]).value, old)
                for user, position in uses:
                    user.operands[position] = decoded
    set_signature(function, list(block.arguments.types), [value.type for value in last.operands])
    for key in ("arg_attrs", "res_attrs"):
        if dicts := attr_dicts(function, key, 0):
            function.attributes[key] = ir.ArrayAttr.get([without_keys(d, _OUTDATED) for d in dicts])


def _encode(x: Tensor, dtype: DType, is_pair: bool) -> Tensor:
    if x.kind == "c":
        return stack([x.real, x.imag]).astype(dtype)
    return bitcast(x, dtype) if is_pair else x.astype(dtype)


def _decode(x: Tensor, dtype: DType, is_pair: bool) -> Tensor:
    if dtype.kind == "c":
        parts = x.astype(real_dtype(dtype))
        return elementwise("complex", parts[..., 0], parts[..., 1], dtype=dtype)
    return bitcast(x, dtype) if is_pair else x.astype(dtype)
