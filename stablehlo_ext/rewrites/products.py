"""Matrix products and convolutions at dynamic sizes, in the forms that IREE takes."""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.dynamic.windows import padded
from stablehlo_ext.kernels.base import widened
from stablehlo_ext.ops.arrays import entries, gather, indices, reshaped
from stablehlo_ext.ops.tensor import Tensor, assume, emit, full, is_static, larger, same_size
from stablehlo_ext.rewrites.driver import Rewrites, numbers, on_tensors, where_dynamic
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import element_info, ir_type_to_dtype


def contract(
    op: ir.Operation, a: Tensor, left: list[Any], b: Tensor, right: list[Any], wanted: list[Any]
) -> Tensor:
    """`numpy.einsum`, with a label for each dimension, in the dtype and the precision of `op`.

    IREE would reshape several free or summed dimensions into one, so all but one become batches.
    """
    dtype = ir_type_to_dtype(element_type(op.result))
    sizes = dict(zip(right + left, b.shape + a.shape, strict=True))
    sizes |= {
        label: size for label, size in zip(right, b.shape, strict=True) if isinstance(size, int)
    }

    def spread(x: Tensor, labels: list[Any], order: list[Any], shape: list[Any]) -> Tensor:
        present = [label for label in order if label in labels]
        x = assume(
            x.transpose([labels.index(label) for label in present]),
            [sizes[label] for label in present],
        )
        return x.broadcast_in_dim(shape, map(order.index, present))

    large = [label for label in sizes if not same_size(sizes[label], 1)]
    sides = (
        [label for label in large if label not in right],
        [label for label in large if label not in left],
        [label for label in large if label not in wanted],
    )
    if all(sides):
        rows, columns, inner = (side[-1] for side in sides)
        outer = [label for label in sizes if label not in (rows, columns, inner)]
        lhs, rhs = (
            spread(x, labels, order, [sizes[label] for label in order])
            for x, labels, order in (
                (a, left, [*outer, rows, inner]),
                (b, right, [*outer, inner, columns]),
            )
        )
        leading, order = list(range(len(outer))), [*outer, rows, columns]
        how = {
            name: op.attributes[name]
            for name in ("precision_config", "algorithm")
            if name in op.attributes
        }
        how["dot_dimension_numbers"] = stablehlo.DotDimensionNumbers.get(
            leading, leading, [len(outer) + 1], [len(outer)]
        )
        is_partial = any(label not in wanted for label in outer)
        wide = (
            np.float32
            if is_partial and element_info(dtype).kind == "f" and dtype.itemsize < 4
            else dtype
        )
        product = emit("dot_general", [sizes[label] for label in order], wide, lhs, rhs, **how)
    else:  # A vector's product is no larger than its operands.
        order, shape = list(sizes), list(sizes.values())
        lhs, rhs = (widened(x.astype(dtype)) for x in (a, b))
        product = spread(lhs, left, order, shape) * spread(rhs, right, order, shape)
    if summed := [i for i, label in enumerate(order) if label not in wanted]:
        product, order = product.sum(summed), [label for label in order if label in wanted]
    return product.transpose([order.index(label) for label in wanted])


def _dot_general(op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor] | None:
    how = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])

    def labels(x: Tensor, side: str, batch: list[int], summed: list[int]) -> list[Any]:
        shared = {
            axis: (kind, i)
            for kind, axes in (("batch", batch), ("sum", summed))
            for i, axis in enumerate(axes)
        }
        return [shared.get(axis, (side, axis)) for axis in range(x.ndim)]

    left = labels(a, "left", how.lhs_batching_dimensions, how.lhs_contracting_dimensions)
    right = labels(b, "right", how.rhs_batching_dimensions, how.rhs_contracting_dimensions)
    own = [
        (label[0], size)
        for label, size in zip(left + right, a.shape + b.shape, strict=True)
        if label[0] != "batch"
    ]
    if sorted(kind for kind, _ in own) == ["left", "right", "sum", "sum"] and not any(
        same_size(size, 1) for _, size in own
    ):
        return None
    wanted = sorted({label for label in left + right if label[0] != "sum"})
    return [contract(op, a, left, b, right, wanted)]


def _convolution(
    op: ir.Operation, x: Tensor, kernel: Tensor, edges: Tensor | None = None
) -> list[Tensor] | None:
    """Each window written out by a gather, and then a product for each group."""
    how = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    x = x.transpose(
        [how.input_batch_dimension, how.input_feature_dimension, *how.input_spatial_dimensions]
    )
    kernel = kernel.transpose(
        [
            how.kernel_output_feature_dimension,
            how.kernel_input_feature_dimension,
            *how.kernel_spatial_dimensions,
        ]
    )
    by_batch, by_feature = (
        ir.IntegerAttr(op.attributes[f"{n}_group_count"]).value for n in ("batch", "feature")
    )
    if edges is None and by_batch == by_feature == 1 and is_static((*x.shape[1:], *kernel.shape)):
        return None
    rank = x.ndim - 2
    strides, spacing, dilations = (
        numbers(op, name, [1] * rank) for name in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    padding = numbers(op, "padding", [0, 0] * rank) if edges is None else entries(edges.value)
    x = padded(
        x,
        full((), 0, x.dtype),
        [(0, 0, 1)] * 2 + list(zip(padding[::2], padding[1::2], spacing, strict=True)),
    )
    flips = [
        slice(None, None, -1 if flip else 1) for flip in numbers(op, "window_reversal", [0] * rank)
    ]
    kernel = kernel[:, :, *flips]
    groups, (features, channels, *extents) = by_batch * by_feature, kernel.shape
    batch, each = (
        x.shape[0] // by_batch if by_batch > 1 else x.shape[0],
        features // groups if groups > 1 else features,
    )
    parts = zip(x.shape[2:], extents, strides, dilations, strict=True)
    counts = [larger(n - (w - 1) * d - 1 + s, 0) // s for n, w, s, d in parts]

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
        how.output_batch_dimension,
        how.output_feature_dimension,
        *how.output_spatial_dimensions,
    ]
    return [reshaped(product, [batch, features, *counts]).transpose(np.argsort(axes).tolist())]


PRODUCTS: Rewrites = {
    "stablehlo.dot_general": where_dynamic(_dot_general),
    "stablehlo.convolution": where_dynamic(_convolution),
    "stablehlo.dynamic_conv": on_tensors(_convolution),
}
