"""Every kind of top-k as a stable sort and a slice, at static or dynamic sizes."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.core.diagnostics import VerificationError, error_at
from stablehlo_ext.core.operations import key_of, terminator
from stablehlo_ext.ops.shape_operands import SizeLike, known_size
from stablehlo_ext.tensor.indexing import elements_of, sizes_for, sort, sort_with_indices
from stablehlo_ext.tensor.tensor import Tensor, as_extent, emit, refine_shape, sliced
from stablehlo_ext.types.dims import at_most, common_shape, shape
from stablehlo_ext.types.dtypes import element_info


def malformed(op: ir.Operation, expectation: str, label: str = "attribute") -> VerificationError:
    """Returns the error for a call that does not meet `expectation`."""
    return error_at(op, label, f"{key_of(op).lstrip('@')} ({label}): expects {expectation}")


def exact_top_k(op: ir.Operation, k: SizeLike, *, largest: bool = True) -> list[Value]:
    """Emits the values and indices of the top-k call `op`, whose first operand is the data."""
    x, precedes = Tensor(op.operands[0]), operator.gt if largest else operator.lt
    count = _checked_k(op, [x], x.ndim - 1, k)
    results = sort_with_indices(x, x.ndim - 1, lambda a, b: precedes(_sort_key(a), _sort_key(b)))
    return _first(op, results, x.ndim - 1, count)


def approximate_top_k(
    op: ir.Operation,
    comparator: ir.Operation,
    axis: int,
    k: SizeLike | None,
    shapes: list[Value] | None,
) -> list[Value]:
    """Emits the exact first `k` elements, which is a valid result of an approximate top-k.

    If `k` is None, the count comes from the result types or from the shape operands `shapes`.
    """
    inputs = [Tensor(value) for value in list(op.operands)[: len(op.results)]]
    if k is None:
        k = (elements_of(shapes[0]) if shapes else inputs[0].shape)[axis]
    count = _checked_k(op, inputs, axis, k)
    inputs = [refine_shape(x, inputs[0].shape) for x in inputs]
    return _first(op, sort(inputs, axis, lambda region: copy_body(comparator, region)), axis, count)


def copy_body(source: ir.Operation, region: ir.Region) -> None:
    """Fills the empty `region` with a copy of the last region of `source`, such as a function."""
    copy = source.clone(ip=False)
    copy.regions[len(copy.regions) - 1].blocks[0].append_to(region)
    last = terminator(region.blocks[0])
    stablehlo.return_(list(last.operands), loc=last.location, ip=ir.InsertionPoint(last))
    last.erase()


def _checked_k(op: ir.Operation, inputs: Sequence[Tensor], axis: int, k: Any) -> Any:
    """Checks the shapes of a top-k call, and returns `k`, as an int where it is known."""
    dims = common_shape(shape(x.value) for x in inputs)
    declared = common_shape(shape(result) for result in op.results)
    if dims is None or declared is None or len(dims) != len(declared):
        raise malformed(op, "inputs of one shape, and results of one shape of that rank")
    k = declared[axis] if isinstance(declared[axis], int) else known_size(k, "k")
    if isinstance(k, int) and (k < 0 or not at_most(k, dims[axis])):
        raise malformed(op, f"0 <= k <= {dims[axis]}, the reduced size, got k = {k}", "I3")
    return as_extent(k, "k")


def _first(op: ir.Operation, tensors: Sequence[Tensor], axis: int, k: Any) -> list[Value]:
    """The first `k` elements of each tensor along `axis`, as the results of `op`."""
    sizes = [k if i == axis else size for i, size in enumerate(tensors[0].shape)]
    return [sliced(x, [0] * x.ndim, sizes_for(op.results[0], sizes)).value for x in tensors]


def compare_in_total_order(lhs: Value, rhs: Value, direction: ir.Attribute) -> Value:
    """Emits a comparison in the order -NaN < -inf < -0.0 < 0.0 < inf < NaN.

    It compares integer keys, because the reference interpreter ignores `TOTALORDER`.
    """
    compare = getattr(operator, stablehlo.ComparisonDirectionAttr(direction).value.lower())
    result: Tensor = compare(_sort_key(Tensor(lhs)), _sort_key(Tensor(rhs)))
    return result.value


def _sort_key(x: Tensor) -> Tensor:
    """Integers or booleans that are ordered as the elements of `x` are in the total order."""
    if x.kind != "f":
        return x
    if x.dtype.name.endswith("fnuz"):  # Its one NaN has the bits of -0.0, and XLA puts it first.
        x = x.astype(np.float32)
        x = (x != x).where(-np.inf, x)
    elif element_info(x.dtype).bits < 8 or x.dtype.name.endswith("fnu"):
        x = x.astype(np.float32)  # There is no integer of its width, or it has no sign bit.
    width = element_info(x.dtype).bits
    # A float's bits are a sign and a magnitude, so the magnitude of a negative one is flipped.
    bits = emit("bitcast_convert", x.shape, f"int{width}", x)
    return (bits < 0).where(bits ^ (2 ** (width - 1) - 1), bits)
