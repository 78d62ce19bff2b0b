"""XLA's own top-k calls, whose `k` is static."""

from __future__ import annotations

import numpy as np

from stablehlo_ext._bindings import Value
from stablehlo_ext.core.diagnostics import Diagnostic
from stablehlo_ext.declarations.fields import (
    Attr,
    Callee,
    Element,
    Operand,
    Operands,
    Result,
    Results,
    constraint,
)
from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.dynamic.sorting import approximate_top_k, exact_top_k
from stablehlo_ext.ops.shape_operands import cast
from stablehlo_ext.types.dims import at_most, element_type, shape, with_element
from stablehlo_ext.types.kinds import BOOL, FLOAT, INTEGER, TensorOf

SORTABLE = TensorOf(BOOL | INTEGER | FLOAT, min_rank=1)


class _XlaTopK(Kernel, abstract=True):
    method, cost, accuracy = "A stable sort and a slice", "n log n for each row", "Exact"

    def _attribute_findings(self) -> list[Diagnostic]:
        """Accepts any attribute: XLA attaches comparators and options that tune its algorithm."""
        return []


class TopK(_XlaTopK):
    """The `k` largest elements along the last dimension. `k` is the size of the results."""

    target = "TopK"

    T = Element(BOOL | INTEGER | FLOAT)
    Index = Element(INTEGER)
    operand = Operand(type="T[*batch, n]")
    values = Result(type="T[*batch, k]")
    indices = Result(type="Index[*batch, k]")

    @constraint("k", "the last size of values to be static, and at most that of operand")
    def _k_fits(self) -> bool:
        k = shape(self.values)[-1]
        return isinstance(k, int) and at_most(k, shape(self.operand)[-1])

    def decompose(self) -> list[Value]:
        """A stable sort and a slice."""
        values, indices = exact_top_k(self.operation, self.values.type.shape[-1])
        return [values, cast(indices, with_element(indices, element_type(self.indices)))]


class ApproxTopK(_XlaTopK):
    """Roughly the `top_k` first elements along `reduction_dim`, in the order of `comparator`."""

    target = "ApproxTopK"
    strict_labels = ("recall_target",)  # XLA aborts on another type, so `verify` raises.

    inputs = Operands(type=SORTABLE)
    initial_values = Operands(type=TensorOf(rank=0))
    outputs = Results(type=SORTABLE)
    comparator = Callee()
    top_k = Attr(np.int64)
    reduction_dim = Attr(np.int64)
    aggregate_to_topk = Attr(bool, default=True)
    recall_target = Attr(np.float32, default=0.95)

    @constraint("arity", "size(inputs) = size(outputs) > 0")
    def _counts(self) -> bool:
        return len(self.inputs) == len(self.outputs) > 0

    @constraint("reduction_dim", "reduction_dim to be a dimension of all inputs and outputs")
    def _reduction_dim_exists(self) -> bool:
        return all(0 <= self.reduction_dim < len(shape(x)) for x in (*self.inputs, *self.outputs))

    def decompose(self) -> list[Value]:
        """A stable sort under `comparator`, and a slice. The result is exact."""
        k, comparator = self.top_k if self.aggregate_to_topk else None, self.comparator.operation
        axis = int(self.reduction_dim)
        return approximate_top_k(self.operation, comparator, axis, k, self.result_shapes)
