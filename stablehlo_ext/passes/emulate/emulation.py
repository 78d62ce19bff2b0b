"""What an emulation of element types has to define."""

from __future__ import annotations

import abc
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.operations import defined_values, find_ops
from stablehlo_ext.passes.decompose.bodies import combiner_of
from stablehlo_ext.passes.driver import Rewrites
from stablehlo_ext.tensor.indexing import concatenate
from stablehlo_ext.tensor.promotion import DType
from stablehlo_ext.tensor.tensor import Tensor, emit
from stablehlo_ext.types.dims import element_type, with_element
from stablehlo_ext.types.dtypes import dtype_to_ir_type, element_info


class Operand(NamedTuple):
    """An operand of an op that is being emulated. One of a supported type is its own only part."""

    parts: Sequence[Tensor]
    original: Value

    @property
    def dtype(self) -> DType:
        """The dtype that it has in the program."""
        return dtype_of(self.original)

    @property
    def only(self) -> Tensor:
        """Its one part."""
        [part] = self.parts
        return part


# From an op with one result and its `Operand`s, to the parts of the result.
Rule: TypeAlias = Callable[..., Sequence[Tensor]]


class Emulation(abc.ABC):
    """Holds each value of some element types in one or two tensors of another, its parts.

    A subclass has the arithmetic. Control flow, calls, constants and the ops that only move
    elements are converted alike for all, in `conversion.py`.
    """

    # The reductions that can run on each part alone, if `normalize` follows.
    partwise_reductions: ClassVar[Sequence[str]] = ()
    # Rewrites that run first, and turn some ops on the emulated types into simpler ones.
    expansions: ClassVar[Rewrites] = {}

    def __init__(self, supported: Collection[str]) -> None:
        self.part_dtypes = self._choose_parts(supported)

    @abc.abstractmethod
    def _choose_parts(self, supported: Collection[str]) -> Mapping[str, Sequence[DType]]:
        """The dtypes of the parts, for the MLIR name of each type that it emulates."""

    @abc.abstractmethod
    def rule_for(self, op: ir.Operation) -> Rule | None:
        """How to compute `op`, which has one result and no region, or None if it cannot."""

    def parts_for(self, type: ir.Type) -> Sequence[DType]:
        """The dtypes of the parts of a tensor type. It is empty if the type is not emulated."""
        if not isinstance(type, ir.RankedTensorType):
            return ()
        return self.part_dtypes.get(str(type.element_type), ())

    def emulates(self, dtype: DType) -> bool:
        return element_info(dtype).mlir in self.part_dtypes

    def touches(self, op: ir.Operation) -> bool:
        """Whether an operand, a result or a block argument of `op` has an emulated type."""
        return any(self.parts_for(value.type) for value in (*op.operands, *defined_values(op)))

    def split(self, x: Tensor) -> Sequence[Tensor]:
        """Emits the parts of a value that keeps its type."""
        [dtype] = self.parts_for(x.type)
        return [x.astype(dtype)]

    def join(self, parts: Sequence[Tensor], dtype: DType) -> Tensor:
        """Emits the value that `parts` stand for."""
        return parts[0].astype(dtype)

    def split_array(self, array: NDArray[Any]) -> Sequence[NDArray[Any]]:
        """The parts of a constant."""
        [dtype] = self.part_dtypes[element_info(array.dtype).mlir]
        return [array.astype(dtype)]

    def normalize(self, part: Tensor, dtype: DType) -> Tensor:
        """Rounds or wraps a result that was computed in the part's type to a value of `dtype`."""
        return part

    def as_index(self, x: Operand) -> Tensor:
        """An index or a size as a signed integer. One that does not fit is clamped."""
        return x.only

    def compute_on_parts(self, op: ir.Operation, *operands: Operand) -> Sequence[Tensor]:
        """The rule that runs the same op on the one part of each operand, and normalizes."""
        result = self.repeat(op, [x.only.value for x in operands])
        is_emulated = bool(self.parts_for(op.result.type))
        return [self.normalize(result, dtype_of(op.result)) if is_emulated else result]

    def repeat(self, op: ir.Operation, operands: Sequence[Value]) -> Tensor:
        """Emits a copy of `op` on `operands`, with a part's type in place of each emulated one."""
        copy = op.clone().operation
        for i, value in enumerate(operands):
            copy.operands[i] = value
        for value in [value for inner in find_ops(copy) for value in defined_values(inner)]:
            if parts := self.parts_for(value.type):
                value.set_type(with_element(value, dtype_to_ir_type(parts[0])))
        return Tensor(copy.result)

    def is_partwise(self, reduction: ir.Operation) -> bool:
        """Whether the body of a reduction or a scatter can run on each part alone."""
        is_partwise = combiner_of(reduction) in ("store", *self.partwise_reductions)
        return is_partwise and len(reduction.results) == 1


def short_name(op: ir.Operation) -> str:
    """The name of a StableHLO op without its dialect. Other ops keep theirs."""
    return op.name.removeprefix("stablehlo.")


def dtype_of(value: Value) -> DType:
    return element_info(element_type(value)).dtype


def compare_by(direction: str, a: Any, b: Any, less: Callable[[Any, Any], Tensor]) -> Tensor:
    """Compares two integers in one of the four ordering directions, given how to compute `<`."""
    a, b = (a, b) if direction in ("lt", "ge") else (b, a)
    return less(a, b) if direction in ("lt", "gt") else ~less(a, b)


def bitcast(x: Tensor, dtype: Any) -> Tensor:
    """Emits `bitcast_convert`, which adds or removes a last dimension if the widths differ."""
    old, new = element_info(x.dtype).bits, element_info(dtype).bits
    if x.dtype == np.dtype(dtype):
        return x
    shape = x.shape[:-1] if old < new else (*x.shape, *[old // new] * (old > new))
    return emit("bitcast_convert", shape, dtype, x)


def stack(parts: Sequence[Tensor]) -> Tensor:
    """Joins tensors of one shape along a new last dimension."""
    return concatenate([part[..., None] for part in parts], parts[0].ndim)
