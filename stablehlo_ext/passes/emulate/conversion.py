"""Applying an `Emulation` to a module: replacing each value of its types with its parts.

As in MLIR's dialect conversion, an op that cannot be converted keeps its types, and gets
conversions on either side.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

import numpy as np

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import (
    constant_integers,
    named_attribute,
    stored_elements,
    to_numpy,
)
from stablehlo_ext.attributes.values import attributes_of
from stablehlo_ext.core.operations import blocks, defined_values, find_ops, terminator
from stablehlo_ext.core.rollback import erase_unused
from stablehlo_ext.ops.shape_operands import cast
from stablehlo_ext.ops.symbols import callee_names, set_signature, signature_of, symbol_of
from stablehlo_ext.passes.driver import Predicate
from stablehlo_ext.passes.editing import remove_attributes
from stablehlo_ext.passes.emulate.emulation import Emulation, Operand, dtype_of, short_name
from stablehlo_ext.passes.precision import convert_to_the_body
from stablehlo_ext.tensor.extents import MAX_EXTENT
from stablehlo_ext.tensor.tensor import Tensor, as_tensor
from stablehlo_ext.types.dims import with_element
from stablehlo_ext.types.dtypes import dtype_to_ir_type

_REDUCTIONS = {"reduce", "reduce_window", "scatter"}
# These take any number of values, so the parts of a value can stand in its place.
_VARIADIC = {*_REDUCTIONS, "case", "func.call", "if", "optimization_barrier", "sort", "while"}
# These only move elements, and so run on each part alone.
MOVES = set(
    """broadcast broadcast_in_dim concatenate dynamic_broadcast_in_dim dynamic_gather dynamic_pad
    dynamic_reshape dynamic_slice dynamic_update_slice gather get_dimension_size pad
    real_dynamic_slice reshape reverse select slice transpose""".split()
)
# Where the operands start that are indices or sizes.
_FIRST_INDEX = {
    "dynamic_iota": 0,
    **dict.fromkeys(["dynamic_broadcast_in_dim", "dynamic_gather", "dynamic_reshape"], 1),
    **dict.fromkeys(["dynamic_slice", "gather", "real_dynamic_slice"], 1),
    **dict.fromkeys(["dynamic_conv", "dynamic_pad", "dynamic_update_slice"], 2),
}


def _index_positions(op: ir.Operation) -> Sequence[int]:
    if (name := short_name(op)) == "scatter":
        return [len(op.results)]
    return range(_FIRST_INDEX.get(name, len(op.operands)), len(op.operands))


def _has_emulated_data(op: ir.Operation, emulation: Emulation) -> bool:
    indices = _index_positions(op)
    data = [value for i, value in enumerate(op.operands) if i not in indices]
    return any(emulation.parts_for(value.type) for value in (*data, *defined_values(op)))


def can_convert(op: ir.Operation, emulation: Emulation) -> bool:
    """Whether `emulation` can remove its types from `op`."""
    name = short_name(op)
    if name in _VARIADIC or name in MOVES or not _has_emulated_data(op, emulation):
        return True
    if name == "constant":
        return "__elided__" not in _resource_name(op)
    is_plain = op.name != name and len(op.results) == 1 and not len(op.regions)
    return is_plain and (op.name in emulation.expansions or emulation.rule_for(op) is not None)


def _resource_name(constant: ir.Operation) -> str:
    value = named_attribute(constant, "value")
    return "" if isinstance(value, ir.DenseElementsAttr) else str(value)


class Converter:
    """Converts functions one by one. A replaced op stays until its function is done."""

    def __init__(
        self, emulation: Emulation, pinned: Container[str], may_convert: Predicate
    ) -> None:
        """`pinned` names the functions whose signatures stay."""
        self._emulation, self._pinned, self._may_convert = emulation, pinned, may_convert
        self._parts: dict[Value, list[Value]] = {}
        self._replaced: list[ir.Operation] = []
        self._old_arguments: list[tuple[ir.Block, int]] = []

    def convert(self, function: ir.Operation) -> None:
        """Converts a function that has one block, in place."""
        [block] = blocks(function)
        for op in find_ops(function, {f"stablehlo.{name}" for name in _REDUCTIONS}):
            with op.location, ir.InsertionPoint(op):
                if self._emulation.touches(op):
                    convert_to_the_body(op)
        is_free = symbol_of(function) not in self._pinned
        self._convert_block(block, takes_parts=is_free)
        for op in reversed(self._replaced):
            op.erase()
        for owner, count in self._old_arguments:
            for i in reversed(range(count)):
                owner.erase_argument(i)
        self._parts, self._replaced, self._old_arguments = {}, [], []
        old = signature_of(function)
        returned = [value.type for value in terminator(block).operands]
        set_signature(function, list(block.arguments.types), returned)
        if signature_of(function) != old:
            remove_attributes(function, ["arg_attrs", "res_attrs"])
        erase_unused(function)

    def _convert_block(self, block: ir.Block, *, takes_parts: bool, group: int = 1) -> None:
        """With `takes_parts`, parts replace the block's arguments and what it returns."""
        *ops, last = [op.operation for op in block.operations]
        if takes_parts:
            self._convert_arguments(block, group)
        for op in ops:
            with op.location, ir.InsertionPoint(op):
                self._convert_op(op)
        with last.location, ir.InsertionPoint(last):
            if takes_parts and self._emulation.touches(last):
                ir.Operation.create(last.name, [], self._flatten(last.operands))
                self._replaced.append(last)
            else:
                self._join_operands(last)

    def _convert_arguments(self, block: ir.Block, group: int) -> None:
        """Adds the new arguments after the old. The parts of each `group` of them alternate."""
        old = list(block.arguments)
        if not any(self._emulation.parts_for(value.type) for value in old):
            return
        for start in range(0, len(old), group):
            members, types = old[start : start + group], self._part_types(old[start])
            new = [block.add_argument(t, block.owner.location) for t in types for _ in members]
            for i, member in enumerate(members):
                self._bind(member, new[i::group])
        self._old_arguments.append((block, len(old)))

    def _convert_op(self, op: ir.Operation) -> None:
        emulation, name = self._emulation, short_name(op)
        if emulation.touches(op) and self._may_convert(op):
            self._convert_indices(op)
        if not emulation.touches(op) or not self._is_convertible(op):
            self._join_operands(op)
            for block in blocks(op):
                self._convert_block(block, takes_parts=False)
            return
        if name in MOVES or (name in _REDUCTIONS and emulation.is_partwise(op)):
            self._bind(op.result, [part.value for part in self._on_each_part(op)])
        elif name in _VARIADIC:
            self._convert_variadic(op)
            return
        elif name == "constant":
            self._bind(op.result, [part.value for part in self._split_constant(op)])
        elif rule := emulation.rule_for(op):
            operands = [self._operand(value) for value in op.operands]
            self._bind(op.result, [part.value for part in rule(op, *operands)])
        self._replaced.append(op)

    def _is_convertible(self, op: ir.Operation) -> bool:
        if op.name == "func.call":
            return callee_names(op)[0] not in self._pinned
        return self._may_convert(op) and can_convert(op, self._emulation)

    def _convert_indices(self, op: ir.Operation) -> None:
        for i in _index_positions(op):
            index = op.operands[i]
            if not self._emulation.parts_for(index.type):
                continue
            signed = self._emulation.as_index(self._operand(index))
            if (numbers := constant_integers(index)) is not None:  # A constant stays one.
                clamped = [max(-MAX_EXTENT, min(number, MAX_EXTENT)) for number in numbers]
                signed = as_tensor(np.reshape(clamped, signed.type.shape).astype(signed.dtype))
            op.operands[i] = signed.value

    def _on_each_part(self, op: ir.Operation) -> list[Tensor]:
        emulation, operands = self._emulation, [self._parts_of(value) for value in op.operands]
        count = len(emulation.parts_for(op.result.type)) or 1
        parts = [emulation.repeat(op, [x[i % len(x)] for x in operands]) for i in range(count)]
        if len(op.regions) and len(blocks(op)[0].operations) > 1:
            return [emulation.normalize(part, dtype_of(op.result)) for part in parts]
        return parts

    def _convert_variadic(self, op: ir.Operation) -> None:
        types = [self._part_types(result) for result in op.results]
        new = ir.Operation.create(
            op.name,
            [type for own in types for type in own],
            self._flatten(op.operands),
            attributes_of(op),
            regions=len(op.regions),
        )
        results = iter(new.results)
        for result, own in zip(op.results, types, strict=True):
            self._bind(result, [next(results) for _ in own])
        self._replaced.append(op)
        for block, region in zip(blocks(op), new.regions, strict=True):
            block.append_to(region)
            # A comparator takes two elements of each operand in a row.
            group = 2 if short_name(op) == "sort" else 1
            self._convert_block(region.blocks[0], takes_parts=True, group=group)

    def _split_constant(self, op: ir.Operation) -> list[Tensor]:
        value, shape = named_attribute(op, "value"), op.result.type.shape
        is_splat = getattr(value, "is_splat", False)
        array = stored_elements(value)[:1].reshape(()) if is_splat else to_numpy(value)
        parts = self._emulation.split_array(array)
        return [as_tensor(np.broadcast_to(part, shape)) for part in parts]

    def _part_types(self, value: Value) -> list[ir.Type]:
        dtypes = self._emulation.parts_for(value.type)
        return [with_element(value, dtype_to_ir_type(dtype)) for dtype in dtypes] or [value.type]

    def _bind(self, old: Value, new: Sequence[Value]) -> None:
        if self._emulation.parts_for(old.type):
            self._parts[old] = list(new)
        else:
            old.replace_all_uses_with(cast(new[0], old.type))

    def _parts_of(self, value: Value) -> list[Value]:
        if value in self._parts:
            return self._parts[value]
        if self._emulation.parts_for(value.type):
            return [part.value for part in self._emulation.split(Tensor(value))]
        return [value]

    def _operand(self, value: Value) -> Operand:
        return Operand([Tensor(part) for part in self._parts_of(value)], value)

    def _flatten(self, values: Iterable[Value]) -> list[Value]:
        pairs = [(self._parts_of(value), self._part_types(value)) for value in values]
        return [cast(*pair) for parts, types in pairs for pair in zip(parts, types, strict=True)]

    def _join_operands(self, op: ir.Operation) -> None:
        for i, value in enumerate(op.operands):
            if value in self._parts:
                joined = self._emulation.join(self._operand(value).parts, dtype_of(value))
                op.operands[i] = cast(joined.value, value.type)
