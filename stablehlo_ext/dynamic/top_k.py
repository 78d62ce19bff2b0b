"""`stablehlo.dynamic_top_k`."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import constant_size
from stablehlo_ext.core.operations import ValueLike, as_value
from stablehlo_ext.core.rollback import transaction
from stablehlo_ext.declarations.fields import Operand, Result, constraint
from stablehlo_ext.declarations.pseudo_op import PseudoOpAdaptor
from stablehlo_ext.dynamic.builders import checked_call, element_of, inferred_type
from stablehlo_ext.dynamic.sorting import exact_top_k
from stablehlo_ext.ops.shape_operands import SizeLike, as_size_operand
from stablehlo_ext.types.dims import (
    Dims,
    at_most,
    common_shape,
    compatible,
    dims_of,
    element_type,
    shape,
)
from stablehlo_ext.types.kinds import BOOL, FLOAT, I32, INTEGER, TensorOf


class DynamicTopKOpAdaptor(PseudoOpAdaptor):
    """The `k` largest elements along the last dimension, and their indices.

    ```mlir
    %values, %indices = stablehlo.custom_call @stablehlo.dynamic_top_k(%operand, %k)
        : (tensor<2x?xf32>, tensor<i32>) -> (tensor<2x?xf32>, tensor<2x?xi32>)
    ```
    """

    target = "stablehlo.dynamic_top_k"
    allowed_attributes = ("is_stable",)

    operand = Operand("I1", TensorOf(BOOL | INTEGER | FLOAT, min_rank=1))
    k = Operand("I2", TensorOf(INTEGER, rank=0), is_size=True)
    values = Result("O1", TensorOf(BOOL | INTEGER | FLOAT, min_rank=1))
    indices = Result("O2", TensorOf(I32, min_rank=1))

    @property
    def is_stable(self) -> bool:
        """Whether equal elements must keep their order."""
        flag = self._attribute("is_stable")
        if flag is not None and not isinstance(flag, ir.BoolAttr):
            raise ValueError("is_stable is not a boolean")
        return flag is None or flag.value

    @functools.cached_property
    def _k(self) -> int | None:
        return constant_size(self.k)

    @functools.cached_property
    def _operand_shape(self) -> Dims:
        return shape(self.operand)

    @functools.cached_property
    def _values_shape(self) -> Dims:
        return self._result_dims(self.values) or ()

    @functools.cached_property
    def _result_shape(self) -> Dims | None:
        values = self._values_shape
        indices = self._result_dims(self.indices) if self._is_valid_field("indices") else values
        return values if values == indices else common_shape((values, indices))

    @constraint("attribute", "is_stable to be a boolean, if present")
    def _stability(self) -> bool:
        flag = self._attribute("is_stable")
        return flag is None or isinstance(flag, ir.BoolAttr)

    @constraint("I2", "k >= 0")
    def _k_is_a_size(self) -> bool:
        return self._k is None or self._k >= 0

    @constraint("C1", "shape(values)[:-1] = shape(operand)[:-1]")
    def _batch_dimensions(self) -> bool:
        return compatible(self._values_shape[:-1], self._operand_shape[:-1])

    @constraint("C2", "element_type(values) = element_type(operand)")
    def _element_type(self) -> bool:
        return element_type(self.values) == element_type(self.operand)

    @constraint("C3", "shape(values)[-1] <= shape(operand)[-1]")
    def _last_dimension(self) -> bool:
        return at_most((self._result_shape or self._values_shape)[-1], self._operand_shape[-1])

    @constraint("C3", "k <= shape(operand)[-1]")
    def _k_fits(self) -> bool:
        return at_most(self._k, self._operand_shape[-1])

    @constraint("C3", "k = shape(values)[-1] = shape(indices)[-1]")
    def _k_is_the_last_dimension(self) -> bool:
        last = (self._result_shape or self._values_shape)[-1]
        return self._k is None or self._k < 0 or (at_most(self._k, last) and at_most(last, self._k))

    @constraint("C4", "shape(indices) = shape(values)")
    def _indices_shape(self) -> bool:
        return self._result_shape is not None

    @constraint("C4", "shape(indices)[:-1] = shape(operand)[:-1]")
    def _indices_batch_dimensions(self) -> bool:
        # If the rules above hold, this one can fail only where `values` is dynamic.
        if self._result_shape in (None, self._values_shape):
            return True
        batch = self._operand_shape[:-1]
        is_reported = not compatible(self._values_shape[:-1], batch)
        return is_reported or compatible((self._result_shape or ())[:-1], batch)

    def decompose(self) -> list[Value]:
        """Emits a stable sort and a slice."""
        return exact_top_k(self.operation, self.k)


def dynamic_top_k(
    operand: ValueLike,
    k: SizeLike,
    *,
    result_types: Iterable[Any] | None = None,
    loc: ir.Location | None = None,
    ip: ir.InsertionPoint | None = None,
) -> DynamicTopKOpAdaptor:
    """Builds a top-k whose `k` is an int or a 0-d integer value."""
    with transaction(loc, ip) as scratch:
        data, count = as_value(operand, "operand", scratch.context), as_size_operand(k, "k")
        dims = (*(dims_of(data.type) or ())[:-1], constant_size(count))
        elements = element_of(data), ir.IntegerType.get_signless(32)
        inferred = [inferred_type(dims, element) for element in elements]
        return checked_call(DynamicTopKOpAdaptor, [data, count], result_types, inferred)
