"""`stablehlo.dynamic_reduce_window`. Its labels are those of `reduce_window` in the spec."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import constant_integers
from stablehlo_ext.core import arguments
from stablehlo_ext.core.operations import ValueLike, as_values, blocks
from stablehlo_ext.core.rollback import transaction
from stablehlo_ext.declarations.fields import (
    Callee,
    Constraint,
    Operand,
    Operands,
    Results,
    constraint,
)
from stablehlo_ext.declarations.pseudo_op import PseudoOpAdaptor
from stablehlo_ext.dynamic.builders import (
    Computation,
    Sizes,
    SizeVector,
    callee,
    checked_call,
    element_of,
    inferred_type,
    sizes_value,
    stack,
)
from stablehlo_ext.dynamic.windows import WindowDimension, padded_size, reduce_window, window_count
from stablehlo_ext.ops.shape_operands import SizeLike, is_value
from stablehlo_ext.ops.symbols import signature_of
from stablehlo_ext.tensor.indexing import elements_of
from stablehlo_ext.tensor.tensor import Tensor
from stablehlo_ext.types.dims import (
    Bounded,
    Dim,
    Dims,
    common_shape,
    compatible,
    dims_of,
    element_type,
    shape,
    tensor_type,
)
from stablehlo_ext.types.kinds import INTEGER, ElementKind, TensorOf, kind_of

_VECTORS = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")


def _one_per_dimension(label: str, name: str) -> Constraint:
    @constraint(label, f"size({name}) = rank(inputs)")
    def holds(op: DynamicReduceWindowOpAdaptor) -> bool:
        return compatible(shape(getattr(op, name)), (op._rank,))

    return holds


def _positive(label: str, name: str) -> Constraint:
    @constraint(label, f"{name} > 0")
    def holds(op: DynamicReduceWindowOpAdaptor) -> bool:
        return all(entry > 0 for entry in constant_integers(getattr(op, name)) or ())

    return holds


class DynamicReduceWindowOpAdaptor(PseudoOpAdaptor):
    """A reduction over sliding windows whose sizes, strides, dilations and padding are values.

    ```mlir
    %result = stablehlo.custom_call @stablehlo.dynamic_reduce_window(
        %input, %init, %dimensions, %strides, %base_dilations, %window_dilations, %padding)
        {called_computations = [@add]}
        : (tensor<?xf32>, tensor<f32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>,
           tensor<1xi32>, tensor<1x2xi32>) -> tensor<?xf32>
    ```
    """

    target = "stablehlo.dynamic_reduce_window"

    inputs = Operands("I1", TensorOf())
    init_values = Operands("I2", TensorOf(rank=0))
    window_dimensions = Operand("I3", TensorOf(INTEGER, rank=1), is_size=True)
    window_strides = Operand("I4", TensorOf(INTEGER, rank=1), is_size=True)
    base_dilations = Operand("I5", TensorOf(INTEGER, rank=1), is_size=True)
    window_dilations = Operand("I6", TensorOf(INTEGER, rank=1), is_size=True)
    padding = Operand("I7", TensorOf(INTEGER, rank=2), is_size=True)
    results = Results("O1", TensorOf())
    reducer = Callee("C13")

    @property
    def body(self) -> ir.Region:
        """The region of `reducer`."""
        return blocks(self.reducer)[0].region

    @property
    def window_counts(self) -> Dims | None:
        """The result shape that the inputs and the window imply, or None for unranked inputs."""
        dims = common_shape(dims_of(value.type) for value in self.inputs)
        window = [constant_integers(getattr(self, name)) for name in (*_VECTORS, "padding")]
        return None if dims is None else _window_counts(dims, window)

    @functools.cached_property
    def _input_shape(self) -> Dims | None:
        return common_shape(dims_of(value.type) for value in self.inputs)

    @functools.cached_property
    def _rank(self) -> int | None:
        """The rank of the inputs. For unranked inputs, the first rank that the window implies."""
        if self._input_shape is not None:
            return len(self._input_shape)
        lengths = (shape(getattr(self, name))[0] for name in (*_VECTORS, "padding"))
        return next((length for length in lengths if isinstance(length, int)), None)

    @functools.cached_property
    def _accumulators(self) -> list[ir.Type] | None:
        """The element types Ei, if the reducer has the form that C13 asks for."""
        signature = signature_of(self.reducer.operation)
        results: list[Any] = list(signature.results)
        has_form = len(results) == len(self.inputs) and list(signature.inputs) == results * 2
        if not has_form or any(dims_of(result) != () for result in results):
            return None
        return [result.element_type for result in results]

    @constraint("arity", "as many results as inputs")
    def _result_count(self) -> bool:
        return len(self.results) == len(self.inputs)

    @constraint("C1", "size(inputs) > 0")
    def _has_inputs(self) -> bool:
        return bool(self.inputs)

    @constraint("C2", "all inputs to have one shape")
    def _same_input_shape(self) -> bool:
        return compatible(*[dims_of(value.type) for value in self.inputs])

    @constraint("C3", "element_type(init_values[i]) = element_type(inputs[i])")
    def _init_types(self) -> bool:
        return _elements(self.init_values) == _elements(self.inputs)

    _c4 = _one_per_dimension("C4", "window_dimensions")
    _c5 = _positive("C5", "window_dimensions")
    _c6 = _one_per_dimension("C6", "window_strides")
    _c7 = _positive("C7", "window_strides")
    _c8 = _one_per_dimension("C8", "base_dilations")
    _c9 = _positive("C9", "base_dilations")
    _c10 = _one_per_dimension("C10", "window_dilations")
    _c11 = _positive("C11", "window_dilations")

    @constraint("C12", "shape(padding) = [rank(inputs), 2]")
    def _padding_shape(self) -> bool:
        return compatible(shape(self.padding), (self._rank, 2))

    @constraint(
        "C13",
        "reducer to have type (E0..EN-1, E0..EN-1) -> (E0..EN-1) over 0-d tensors, "
        "with Ei = element_type(inputs[i]) or a wider type of its kind",
    )
    def _reducer_type(self) -> bool:
        if self._accumulators is None:
            return not self.inputs
        return all(map(_promotes, _elements(self.inputs), self._accumulators))

    @constraint(
        "C13", "reducer to be no wider than inputs, or XLA will not refine it", severity="warning"
    )
    def _reducer_is_not_wider(self) -> bool:
        given, wanted = _elements(self.inputs), self._accumulators
        return wanted is None or wanted == given or not all(map(_promotes, given, wanted))

    @constraint("C14", "all results to have one shape")
    def _same_result_shape(self) -> bool:
        return compatible(*map(self._result_dims, self.results))

    @constraint("C15", "shape(results) = window_counts, the number of windows that fit inputs")
    def _result_shape(self) -> bool:
        found = common_shape(map(self._result_dims, self.results))
        if found is None or self._input_shape is None:
            return found is None or self._rank in (None, len(found))
        return compatible(found, self.window_counts)

    @constraint("C16", "element_type(results[i]) = Ei, as reducer returns it")
    def _result_types(self) -> bool:
        return self._accumulators in (None, _elements(self.results))

    def decompose(self) -> list[Tensor]:
        """Emits gathers and the body's ops, in log(window size) steps along each dimension."""
        *vectors, padding = (elements_of(getattr(self, name)) for name in (*_VECTORS, "padding"))
        window = [
            WindowDimension(*parts)
            for parts in zip(*vectors, padding[::2], padding[1::2], strict=True)
        ]
        return reduce_window(self.operation, self.reducer.operation, window)


def _elements(values: Sequence[Value]) -> list[ir.Type]:
    return [element_type(value) for value in values]


def _promotes(narrow: Any, wide: Any) -> bool:
    """Whether `wide` is `narrow`, or a wider element type of the same kind."""
    if narrow == wide:
        return True
    if isinstance(narrow, ir.ComplexType) and isinstance(wide, ir.ComplexType):
        return _promotes(narrow.element_type, wide.element_type)
    kinds = kind_of(narrow) | kind_of(wide)
    return (kinds in INTEGER or kinds == ElementKind.FLOAT) and narrow.width < wide.width


def _window_counts(dims: Dims, window: Sequence[Sequence[int | None] | None]) -> Dims:
    """The result's shape, from what is known of the four vectors and the flattened padding."""
    *vectors, padding = window
    lengths = [len(part or ()) for part in window]
    if padding is None or lengths != [len(dims)] * 4 + [2 * len(dims)]:
        return (None,) * len(dims)
    parts: Any = (*vectors, padding[::2], padding[1::2])
    return tuple(_result_dim(*entries) for entries in zip(dims, *parts, strict=True))


def _result_dim(size: Dim, *window: Any) -> Dim:
    if size is None or None in window or min(window[:4]) < 1:
        return None
    if isinstance(size, Bounded):
        bound = _result_dim(size.size, *window)
        return Bounded(bound) if isinstance(bound, int) and bound <= arguments.INT64_MAX else None
    extent, stride, base_dilation, window_dilation, low, high = window
    padded = padded_size(size, low, high, base_dilation)
    return int(window_count(padded, extent, stride, window_dilation))


def dynamic_reduce_window(
    inputs: Iterable[ValueLike],
    init_values: Iterable[ValueLike],
    body: Computation,
    *,
    window_dimensions: Sizes,
    window_strides: Sizes | None = None,
    base_dilations: Sizes | None = None,
    window_dilations: Sizes | None = None,
    padding: ValueLike | Sequence[Sequence[SizeLike]] | None = None,
    result_types: Iterable[Any] | None = None,
    loc: ir.Location | None = None,
    ip: ir.InsertionPoint | None = None,
) -> DynamicReduceWindowOpAdaptor:
    """Builds a windowed reduction. `body` takes N accumulators and then N elements.

    Each part of the window is one value, or a sequence of ints and 0-d values. `padding`
    has a `(low, high)` pair for each dimension. Strides and dilations default to 1, padding to 0.
    """
    with transaction(loc, ip) as scratch:
        data = as_values(inputs, "inputs", scratch.context)
        inits = as_values(init_values, "init_values", scratch.context)
        if len(inits) != len(data):
            raise ValueError(f"init_values must have {len(data)} entries, got {len(inits)}")
        dims = common_shape(dims_of(value.type) for value in data)
        window = [sizes_value(window_dimensions, "window_dimensions")]
        rank = len(window[0][1] or () if dims is None else dims)
        given = (window_strides, base_dilations, window_dilations)
        for name, sizes in zip(_VECTORS[1:], given, strict=True):
            window.append(sizes_value([1] * rank if sizes is None else sizes, name))
        window.append(_padding([(0, 0)] * rank if padding is None else padding))

        scalars = [tensor_type([], element_of(value)) for value in data]
        symbol, reducer = callee(body, "body", "reduce_window_body", scalars * 2)
        elements = [scalar.element_type for scalar in scalars]
        if reducer is not None and reducer.name == "func.func":
            returned: list[Any] = list(signature_of(reducer).results)
            if [dims_of(type) for type in returned] == [()] * len(data):
                elements = [type.element_type for type in returned]
        counts = _window_counts((None,) * rank if dims is None else dims, [k for _, k in window])
        return checked_call(
            DynamicReduceWindowOpAdaptor,
            [*data, *inits, *[value for value, _ in window]],
            result_types,
            [inferred_type(counts, element) for element in elements],
            called_computations=[symbol],
        )


def _padding(padding: Any) -> SizeVector:
    if is_value(padding):
        return sizes_value(padding, "padding")
    entries: dict[str, SizeLike] = {}
    pairs = arguments.sequence(padding, "padding")
    for i, pair in enumerate(pairs):
        ends = arguments.sequence(pair, f"padding[{i}]")
        if len(ends) != 2:
            raise ValueError(f"padding[{i}] must be a (low, high) pair, got {len(ends)} entries")
        entries[f"padding[{i}][0]"], entries[f"padding[{i}][1]"] = ends
    return stack(entries, [len(pairs), 2])
