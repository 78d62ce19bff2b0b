"""Products and convolutions as batched matrix products, at static or dynamic sizes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.dynamic.windows import padded, window_count
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.bodies import result_dtypes
from stablehlo_ext.passes.decompose.choices import Has, choosing
from stablehlo_ext.passes.decompose.einsum import contract
from stablehlo_ext.passes.editing import ints_attr
from stablehlo_ext.passes.tensor_rewrites import is_dynamic_op
from stablehlo_ext.tensor.indexing import (
    elements_of,
    for_loop,
    gather,
    indices,
    reshaped,
    slice_in_dim,
)
from stablehlo_ext.tensor.tensor import Tensor, full
from stablehlo_ext.types.dims import shape
from stablehlo_ext.types.dtypes import element_info

_MAX_PRODUCTS = 2**20  # How many a sum of products holds at once, unless its result is larger.


def _labels(op: ir.Operation) -> tuple[list[Any], list[Any]]:
    """Labels each dimension of the two operands of a `dot_general`, as an einsum would."""
    numbers = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])

    def labels(x: Value, side: str, batch: list[int], summed: list[int]) -> list[Any]:
        shared = {axis: ("batch", i) for i, axis in enumerate(batch)}
        shared |= {axis: ("sum", i) for i, axis in enumerate(summed)}
        return [shared.get(axis, (side, axis)) for axis in range(len(shape(x)))]

    lhs, rhs = op.operands
    return (
        labels(lhs, "left", numbers.lhs_batching_dimensions, numbers.lhs_contracting_dimensions),
        labels(rhs, "right", numbers.rhs_batching_dimensions, numbers.rhs_contracting_dimensions),
    )


def is_matrix_product(op: ir.Operation) -> bool:
    """Whether a `dot_general` has one row, column and inner dimension, and none of size 1."""
    (left, right), (lhs, rhs) = _labels(op), op.operands
    pairs = zip(left + right, shape(lhs) + shape(rhs), strict=True)
    own = [(kind, size) for (kind, _), size in pairs if kind != "batch"]
    kinds = sorted(kind for kind, _ in own)
    return kinds == ["left", "right", "sum", "sum"] and all(size != 1 for _, size in own)


def _dot_general(has: Has, op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor] | None:
    left, right = _labels(op)
    wanted = sorted({label for label in left + right if label[0] != "sum"})
    [dtype] = result_dtypes(op)
    if element_info(dtype).kind in "biu" and not is_dynamic_op(op):
        matrices = [full([2, 2], 0, x.dtype) for x in (a, b)]
        if not has(contract(op, matrices[0], [*"ik"], matrices[1], [*"kj"], [*"ij"])):
            return [_sum_of_products(op, a.astype(dtype), b.astype(dtype))]
    return None if is_matrix_product(op) else [contract(op, a, left, b, right, wanted)]


def _grouped(op: ir.Operation, *operands: Tensor) -> list[Tensor]:
    """Reshapes the static operands of a `dot_general` to the dimensions batch, left, right, sum."""

    def grouped(x: Tensor, labels: list[Any]) -> Tensor:
        sizes = dict(zip(labels, x.shape, strict=True))
        kinds = "batch", "left", "right", "sum"
        groups = [math.prod(sizes[label] for label in labels if label[0] == k) for k in kinds]
        return x.transpose([labels.index(label) for label in sorted(labels)]).reshape(groups)

    return list(map(grouped, operands, _labels(op)))


def as_matrix_product(op: ir.Operation, a: Tensor, b: Tensor) -> Tensor:
    """A static `dot_general` as one on tensors of three dimensions, between reshapes."""
    a, b = _grouped(op, a, b)
    product = contract(op, a.squeeze(2), [*"bik"], b.squeeze(1), [*"bjk"], [*"bij"])
    return product.reshape(shape(op.result))


def _sum_of_products(op: ir.Operation, a: Tensor, b: Tensor) -> Tensor:
    """A static `dot_general` as `multiply` and `reduce`, in a loop over blocks if it is large."""
    sizes = op.result.type.shape
    if 0 in (*a.shape, *b.shape):
        return full(sizes, 0, a.dtype)
    a, b = _grouped(op, a, b)
    inner = a.shape[3]
    block = min(max(_MAX_PRODUCTS // math.prod(sizes), 1), inner)

    def partial(start: Any, size: int) -> Tensor:
        return (slice_in_dim(a, 3, start, size) * slice_in_dim(b, 3, start, size)).sum(3)

    first = inner % block or block
    [total] = for_loop(
        0,
        (inner - first) // block,
        lambda i, total: [total + partial(first + i * block, block)],
        partial(0, first),
    )
    return total.reshape(sizes)


def _convolution(
    has: Has, op: ir.Operation, x: Tensor, kernel: Tensor, edges: Tensor | None = None
) -> list[Tensor]:
    """Gathers every window, and then multiplies by the kernel, group by group."""
    numbers = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    x = x.transpose(
        [
            numbers.input_batch_dimension,
            numbers.input_feature_dimension,
            *numbers.input_spatial_dimensions,
        ]
    )
    kernel = kernel.transpose(
        [
            numbers.kernel_output_feature_dimension,
            numbers.kernel_input_feature_dimension,
            *numbers.kernel_spatial_dimensions,
        ]
    )
    by_batch, by_feature = (
        ir.IntegerAttr(op.attributes[f"{n}_group_count"]).value for n in ("batch", "feature")
    )
    rank = x.ndim - 2
    strides, spacing, dilations = (
        ints_attr(op, name, [1] * rank)
        for name in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    padding = ints_attr(op, "padding", [0, 0] * rank) if edges is None else elements_of(edges.value)
    x = padded(
        x,
        full((), 0, x.dtype),
        [(0, 0, 1)] * 2 + list(zip(padding[::2], padding[1::2], spacing, strict=True)),
    )
    flips = [
        slice(None, None, -1 if flip else 1)
        for flip in ints_attr(op, "window_reversal", [0] * rank)
    ]
    kernel = kernel[:, :, *flips]
    groups, (features, channels, *extents) = by_batch * by_feature, kernel.shape
    batch, each = (
        x.shape[0] // by_batch if by_batch > 1 else x.shape[0],
        features // groups if groups > 1 else features,
    )
    parts = zip(x.shape[2:], extents, strides, dilations, strict=True)
    counts = [window_count(*part) for part in parts]

    g, n, *rest, c = indices([groups, batch, *counts, *extents, channels])
    spatial = [rest[i] * strides[i] + rest[rank + i] * dilations[i] for i in range(rank)]
    windows = gather(
        x,
        [
            n + g * (batch if by_batch > 1 else 0),
            c + g * (channels if by_feature > 1 else 0),
            *spatial,
        ],
    )
    g, f, c, *rest = indices([groups, each, channels, *extents])
    weights = gather(kernel, [g * each + f, c, *rest])
    outputs, offsets = ([(kind, i) for i in range(rank)] for kind in ("output", "offset"))
    product = contract(
        op,
        windows,
        ["g", "n", *outputs, *offsets, "c"],
        weights,
        ["g", "f", "c", *offsets],
        ["n", "g", "f", *outputs],
    )
    axes = [
        numbers.output_batch_dimension,
        numbers.output_feature_dimension,
        *numbers.output_spatial_dimensions,
    ]
    return [reshaped(product, [batch, features, *counts]).transpose(np.argsort(axes).tolist())]


DECOMPOSE_CONTRACTIONS = RewritePass(
    "decompose-contractions",
    "Rewrites `dot_general` and convolutions as batched matrix products.",
    choosing({"convolution dynamic_conv": _convolution, "dot_general": _dot_general}),
)
