"""`stablehlo.dynamic_reduce_window`. Its labels are those of `reduce_window` in the spec."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import constant_integers
from stablehlo_ext.core import arguments
from stablehlo_ext.core.operations import ValueLike, as_values, blocks
from stablehlo_ext.core.rollback import staged
from stablehlo_ext.dynamic.building import (
    Computation,
    Known,
    Sizes,
    callee,
    checked_call,
    element_of,
    inferred_type,
    sizes_value,
    stack,
)
from stablehlo_ext.dynamic.windows import Span, reduce_window
from stablehlo_ext.ops.arrays import entries
from stablehlo_ext.ops.declarations import (
    Callee,
    Constraint,
    Fact,
    Operand,
    Operands,
    Results,
    constraint,
)
from stablehlo_ext.ops.kinds import INTEGER, ElementKind, TensorOf, kind_of
from stablehlo_ext.ops.pseudo_op import PseudoOpAdaptor
from stablehlo_ext.ops.sizes import Size, is_value
from stablehlo_ext.ops.symbols import signature_of
from stablehlo_ext.ops.tensor import Tensor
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

_VECTORS = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")


def _one_entry_a_dimension(label: str, name: str) -> Constraint:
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
    window_dimensions = Operand("I3", TensorOf(INTEGER, rank=1))
    window_strides = Operand("I4", TensorOf(INTEGER, rank=1))
    base_dilations = Operand("I5", TensorOf(INTEGER, rank=1))
    window_dilations = Operand("I6", TensorOf(INTEGER, rank=1))
    padding = Operand("I7", TensorOf(INTEGER, rank=2))
    results = Results("O1", TensorOf())
    reducer = Callee("C13")

    @property
    def body(self) -> ir.Region:
        """The region of `reducer`."""
        return blocks(self.reducer)[0].region

    @property
    def window_counts(self) -> Dims | None:
        """The shape that the inputs and the window's constants imply, if the inputs are ranked."""
        dims = common_shape(dims_of(value.type) for value in self.inputs)
        window = [constant_integers(getattr(self, name)) for name in (*_VECTORS, "padding")]
        return None if dims is None else _window_counts(dims, window)

    @Fact
    def _input_shape(self) -> Dims | None:
        return common_shape(dims_of(value.type) for value in self.inputs)

    @Fact
    def _rank(self) -> int | None:
        """The inputs' rank, or else the first that the window implies."""
        if self._input_shape is not None:
            return len(self._input_shape)
        lengths = (shape(getattr(self, name))[0] for name in (*_VECTORS, "padding"))
        return next((length for length in lengths if isinstance(length, int)), None)

    @Fact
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

    _c4 = _one_entry_a_dimension("C4", "window_dimensions")
    _c5 = _positive("C5", "window_dimensions")
    _c6 = _one_entry_a_dimension("C6", "window_strides")
    _c7 = _positive("C7", "window_strides")
    _c8 = _one_entry_a_dimension("C8", "base_dilations")
    _c9 = _positive("C9", "base_dilations")
    _c10 = _one_entry_a_dimension("C10", "window_dilations")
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
        """Gathers and the body's own ops, in log(window) steps along each dimension."""
        *vectors, padding = (entries(getattr(self, name)) for name in (*_VECTORS, "padding"))
        spans = [Span(*parts) for parts in zip(*vectors, padding[::2], padding[1::2], strict=True)]
        return reduce_window(self.operation, self.reducer.operation, spans)


def _elements(values: Sequence[Value]) -> list[ir.Type]:
    return [element_type(value) for value in values]


def _promotes(narrow: Any, wide: Any) -> bool:
    if narrow == wide:
        return True
    if isinstance(narrow, ir.ComplexType) and isinstance(wide, ir.ComplexType):
        return _promotes(narrow.element_type, wide.element_type)
    kinds = kind_of(narrow) | kind_of(wide)
    return (kinds in INTEGER or kinds == ElementKind.FLOAT) and narrow.width < wide.width


def _window_counts(dims: Dims, window: Sequence[Sequence[int | None] | None]) -> Dims:
    """The result's shape, from the four vectors and the flat padding as far as they are known."""
    *vectors, padding = window
    lengths = [len(part or ()) for part in window]
    if padding is None or lengths != [len(dims)] * 4 + [2 * len(dims)]:
        return (None,) * len(dims)
    parts: Any = (*vectors, padding[::2], padding[1::2])
    return tuple(_window_count(*entries) for entries in zip(dims, *parts, strict=True))


def _window_count(size: Dim, *window: Any) -> Dim:
    if size is None or None in window or min(window[:4]) < 1:
        return None
    if isinstance(size, Bounded):
        most = _window_count(size.size, *window)
        return Bounded(most) if isinstance(most, int) and most <= arguments.INT64_MAX else None
    extent, stride, base_dilation, window_dilation, low, high = window
    padded = low + (size and (size - 1) * base_dilation + 1) + high
    span = (extent - 1) * window_dilation + 1
    return 0 if span > padded else int((padded - span) // stride + 1)


def dynamic_reduce_window(
    inputs: Iterable[ValueLike],
    init_values: Iterable[ValueLike],
    body: Computation,
    *,
    window_dimensions: Sizes,
    window_strides: Sizes | None = None,
    base_dilations: Sizes | None = None,
    window_dilations: Sizes | None = None,
    padding: ValueLike | Sequence[Sequence[Size]] | None = None,
    result_types: Iterable[Any] | None = None,
    loc: ir.Location | None = None,
    ip: ir.InsertionPoint | None = None,
) -> DynamicReduceWindowOpAdaptor:
    """Builds a windowed reduction. `body` takes N accumulators and then N entries.

    Each part of the window is a whole value, or a sequence of literals and 0-d values; `padding`
    has a `(low, high)` pair for each dimension. Strides and dilations default to 1, padding to 0.
    """
    with staged(loc, ip) as stage:
        data = as_values(inputs, "inputs", stage.context)
        inits = as_values(init_values, "init_values", stage.context)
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


def _padding(padding: Any) -> Known:
    if is_value(padding):
        return sizes_value(padding, "padding")
    entries: dict[str, Size] = {}
    pairs = arguments.sequence(padding, "padding")
    for i, pair in enumerate(pairs):
        ends = arguments.sequence(pair, f"padding[{i}]")
        if len(ends) != 2:
            raise ValueError(f"padding[{i}] must be a (low, high) pair, got {len(ends)} entries")
        entries[f"padding[{i}][0]"], entries[f"padding[{i}][1]"] = ends
    return stack(entries, [len(pairs), 2])
