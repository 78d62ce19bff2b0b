"""`stablehlo.dynamic_approx_top_k`."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from types import NoneType
from typing import Any

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import constant_size
from stablehlo_ext.attributes.values import TYPED_CONFIG, options_of
from stablehlo_ext.core import arguments
from stablehlo_ext.core.operations import ValueLike, as_values
from stablehlo_ext.core.rollback import transaction
from stablehlo_ext.declarations.fields import Callee, Operand, Operands, Results, constraint
from stablehlo_ext.declarations.pseudo_op import PseudoOpAdaptor
from stablehlo_ext.dynamic.builders import (
    Computation,
    callee,
    checked_call,
    element_of,
    inferred_type,
)
from stablehlo_ext.dynamic.sorting import approximate_top_k
from stablehlo_ext.ops.shape_operands import (
    SCALAR_SIZE,
    SizeLike,
    as_size_operand,
    dimension_sizes,
    stack_sizes,
)
from stablehlo_ext.ops.symbols import signature_of
from stablehlo_ext.types.dims import (
    Dims,
    at_most,
    common_shape,
    compatible,
    dims_of,
    element_type,
    shape,
    tensor_type,
)
from stablehlo_ext.types.kinds import BOOL, FLOAT, INTEGER, TensorOf


class DynamicApproxTopKOpAdaptor(PseudoOpAdaptor):
    """Approximately the first `k` elements along `reduction_dim`, in the order of `comparator`.

    ```mlir
    %output = stablehlo.custom_call @stablehlo.dynamic_approx_top_k(%input, %initial, %k)
        {called_computations = [@greater], mhlo.backend_config = {reduction_dim = 0 : i64}}
        : (tensor<?xf32>, tensor<f32>, tensor<i32>) -> tensor<?xf32>
    ```
    """

    target = "stablehlo.dynamic_approx_top_k"
    allowed_attributes = (TYPED_CONFIG,)

    inputs = Operands("I1", TensorOf(BOOL | INTEGER | FLOAT))
    initial_values = Operands("I2", TensorOf())
    k = Operand("I3", TensorOf(INTEGER, rank=0), is_size=True)
    outputs = Results("O1", TensorOf())
    comparator = Callee("attribute")

    @property
    def num_inputs(self) -> int:
        """N, the number of inputs."""
        return len(self.inputs)

    @property
    def reduction_dim(self) -> int:
        """The dimension along which elements are ranked."""
        dimension = self._dimension()
        if dimension is None:
            raise ValueError(f"{TYPED_CONFIG} has no reduction_dim of type i64")
        return dimension

    @property
    def aggregate_to_topk(self) -> bool:
        """Whether the outputs are cut to exactly `k` elements."""
        flag = self._config("aggregate_to_topk")
        return not isinstance(flag, ir.BoolAttr) or flag.value

    def _config(self, key: str) -> Any:
        return options_of(self._op).get(key)

    def _dimension(self) -> int | None:
        found = self._config("reduction_dim")
        is_i64 = isinstance(found, ir.IntegerAttr) and str(found.type) == "i64"
        return found.value if is_i64 else None

    @functools.cached_property
    def _input_shape(self) -> Dims | None:
        return _ranked_shape(self.inputs)

    @functools.cached_property
    def _output_shape(self) -> Dims | None:
        return _ranked_shape(self.outputs) and common_shape(map(self._result_dims, self.outputs))

    @functools.cached_property
    def _axis(self) -> int | None:
        """`reduction_dim`, if the inputs have such a dimension."""
        dimension = self._dimension()
        return dimension if dimension in range(len(self._input_shape or ())) else None

    @functools.cached_property
    def _k(self) -> int | None:
        return constant_size(self.k)

    @functools.cached_property
    def _output_size(self) -> Dims:
        """The outputs' size along `reduction_dim`, as a shape of rank 1."""
        dims = self._output_shape or ()
        if self._axis is None or len(dims) != len(self._input_shape or ()):
            return (None,)
        return (dims[self._axis],)

    @constraint("arity", "size(inputs) > 0")
    def _has_inputs(self) -> bool:
        return bool(self.inputs)

    @constraint("attribute", "comparator to have type (E0, E0, E1, E1, ...) -> i1 over 0-d tensors")
    def _comparator_type(self) -> bool:
        signature = signature_of(self.comparator.operation)
        wanted = [str(type) for type in _comparator_arguments(self.inputs)], ["tensor<i1>"]
        return (list(map(str, signature.inputs)), list(map(str, signature.results))) == wanted

    @constraint("attribute", "aggregate_to_topk to be a boolean in the backend_config, if present")
    def _aggregation(self) -> bool:
        return isinstance(self._config("aggregate_to_topk"), (ir.BoolAttr, NoneType))

    @constraint("attribute", "recall_target to be an f32 in the backend_config, if present")
    def _recall(self) -> bool:
        return has_usable_recall(self._op)

    @constraint("I3", "0 <= k <= shape(inputs)[reduction_dim]")
    def _k_fits(self) -> bool:
        size = None if self._axis is None else (self._input_shape or ())[self._axis]
        return self._k is None or (self._k >= 0 and at_most(self._k, size))

    @constraint("I3", "k = shape(outputs)[reduction_dim], if aggregate_to_topk")
    def _k_is_the_output_size(self) -> bool:
        if self._k is None or self._k < 0 or not self.aggregate_to_topk:
            return True
        return compatible((self._k,), self._output_size)

    @constraint("C1", "no top_k in the backend_config")
    def _no_static_k(self) -> bool:
        return self._config("top_k") is None

    @constraint("C2", "an i64 named reduction_dim in the backend_config")
    def _has_reduction_dim(self) -> bool:
        return self._dimension() is not None

    @constraint("C3", "size(inputs) = size(initial_values) = size(outputs)")
    def _output_count(self) -> bool:
        return len(self.outputs) == len(self.inputs)

    @constraint("C4", "all inputs to be ranked, with one shape")
    def _same_input_shape(self) -> bool:
        return self._input_shape is not None

    @constraint("C5", "all initial_values to have rank 0")
    def _initial_values_are_scalars(self) -> bool:
        return all(dims_of(value.type) == () for value in self.initial_values)

    @constraint("C6", "element_type(initial_values[i]) = element_type(inputs[i])")
    def _initial_value_types(self) -> bool:
        return all(map(_same_element, self.initial_values, self.inputs))

    @constraint("C7", "all outputs to be ranked, with one shape")
    def _same_output_shape(self) -> bool:
        return self._output_shape is not None or not self.outputs

    @constraint("C8", "element_type(outputs[i]) = element_type(inputs[i])")
    def _output_types(self) -> bool:
        return all(map(_same_element, self.outputs, self.inputs))

    @constraint("C9", "0 <= reduction_dim < rank(inputs)")
    def _reduction_dim_exists(self) -> bool:
        return self._axis is not None or self._dimension() is None or self._input_shape is None

    @constraint("C10", "shape(outputs) = shape(inputs), except along reduction_dim")
    def _other_dimensions(self) -> bool:
        given, found, axis = self._input_shape, self._output_shape, self._axis
        if given is None or found is None or axis is None:
            return given is None or found is None or len(given) == len(found)
        return compatible((*given[:axis], None, *given[axis + 1 :]), found)

    def decompose(self) -> list[Value]:
        """Emits a stable sort with `comparator`, and a slice."""
        k, comparator = self.k if self.aggregate_to_topk else None, self.comparator.operation
        return approximate_top_k(self._op, comparator, self.reduction_dim, k, self.result_shapes)


def has_usable_recall(call: ir.Operation) -> bool:
    """Whether the call's `recall_target` is an f32, or is absent."""
    found = options_of(call).get("recall_target")
    return found is None or (isinstance(found, ir.FloatAttr) and str(found.type) == "f32")


def _ranked_shape(values: Sequence[Value]) -> Dims | None:
    shapes = [dims_of(value.type) for value in values]
    return None if None in shapes else common_shape(shapes)


def _same_element(a: Value, b: Value) -> bool:
    return element_type(a) == element_type(b)


def _comparator_arguments(inputs: Sequence[Value]) -> list[ir.Type]:
    return [tensor_type([], element_of(value)) for value in inputs for _ in range(2)]


def dynamic_approx_top_k(
    inputs: Iterable[ValueLike],
    initial_values: Iterable[ValueLike],
    k: SizeLike,
    comparator: Computation,
    *,
    reduction_dim: int,
    recall_target: float = 0.95,
    aggregate_to_topk: bool = True,
    reduction_input_size_override: int = -1,
    result_types: Iterable[Any] | None = None,
    loc: ir.Location | None = None,
    ip: ir.InsertionPoint | None = None,
) -> DynamicApproxTopKOpAdaptor:
    """Builds an approximate top-k.

    `comparator` takes two elements of each input in turn, and returns whether the first of the
    two belongs before the second. Without `aggregate_to_topk`, XLA chooses how many elements
    remain, and `k` and the reduced size must be static.
    """
    axis = arguments.integer(reduction_dim, "reduction_dim")
    aggregate = arguments.boolean(aggregate_to_topk, "aggregate_to_topk")
    override = arguments.integer(
        reduction_input_size_override, "reduction_input_size_override", minimum=-1
    )
    if not isinstance(recall_target, (int, float, np.floating)):
        raise arguments.wrong_type("recall_target", "a number", recall_target)
    if not 0 < recall_target <= 1:
        raise ValueError(f"recall_target must be above 0 and at most 1, got {recall_target}")
    with transaction(loc, ip) as scratch:
        data = as_values(inputs, "inputs", scratch.context)
        initial = as_values(initial_values, "initial_values", scratch.context)
        if not data or len(initial) != len(data):
            raise ValueError(
                "inputs and initial_values must have the same number of entries, 1 or more, "
                f"got {len(data)} and {len(initial)}"
            )
        count = as_size_operand(k, "k")
        symbol, _ = callee(
            comparator, "comparator", "approx_top_k_comparator", _comparator_arguments(data)
        )
        dims, shapes = _ranked_shape(data), None
        kept = constant_size(count)
        is_valid = dims and axis in range(len(dims)) and at_most(kept, dims[axis])
        if dims and is_valid and (kept or 0) >= 0 and SCALAR_SIZE.accepts(count.type):
            if not aggregate:
                kept = _unaggregated_size(dims, axis, kept, float(recall_target), override)
            output = (*dims[:axis], kept, *dims[axis + 1 :])
            if result_types is not None or not all(isinstance(size, int) for size in output):
                shapes = output_shapes(data, axis, count if kept is None else kept)
            dims = output
        elif dims:
            dims = (None,) * len(dims)
        return checked_call(
            DynamicApproxTopKOpAdaptor,
            [*data, *initial, count],
            result_types,
            [inferred_type(dims, element_of(value)) for value in data],
            called_computations=[symbol],
            result_shapes=shapes,
            backend_config={
                "aggregate_to_topk": aggregate,
                "recall_target": np.float32(recall_target),
                "reduction_dim": axis,
                "reduction_input_size_override": override,
            },
        )


def output_shapes(inputs: Sequence[Value], axis: int, size: SizeLike | None) -> list[Value]:
    """Emits a shape operand for each output, with `size` elements along `axis`.

    XLA's refiner has no rule for this op, and learns its shapes only from shape operands.
    """
    sizes = dimension_sizes(inputs[0], shape(inputs[0]))
    sizes[axis] = sizes[axis] if size is None else size
    return [stack_sizes(sizes)] * len(inputs)


def _unaggregated_size(dims: Dims, axis: int, k: int | None, recall: float, override: int) -> int:
    size = dims[axis]
    if k is None or not isinstance(size, int):
        raise ValueError("aggregate_to_topk=False needs a constant k and a static reduction_dim")
    try:
        return _bindings.approx_top_k_size(size, len(dims), k, recall, override) if k else 0
    except RuntimeError as error:
        raise ValueError(f"reduction_input_size_override: {error}") from None
