"""Every product and convolution in the one layout that LiteRT's converter gets right."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.attributes.literals import dense_ints
from stablehlo_ext.dynamic.windows import window_count
from stablehlo_ext.passes.editing import int_attr, ints_attr
from stablehlo_ext.tensor.tensor import Tensor, emit, full


def as_matrix_product(op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor]:
    """Rewrites a `dot_general` with one inner dimension, and at most one of each other kind."""
    numbers = stablehlo.DotDimensionNumbers(op.attributes["dot_dimension_numbers"])

    def grouped(x: Tensor, batch: list[int], inner: list[int], *, is_left: bool) -> Tensor:
        own = [axis for axis in range(x.ndim) if axis not in batch + inner]
        groups = [batch] * bool(batch) + ([own, inner] if is_left else [inner, own])
        sizes = [math.prod(x.shape[axis] for axis in group) for group in groups]
        return x.transpose([axis for group in groups for axis in group]).reshape(sizes)

    a = grouped(
        a, numbers.lhs_batching_dimensions, numbers.lhs_contracting_dimensions, is_left=True
    )
    b = grouped(
        b, numbers.rhs_batching_dimensions, numbers.rhs_contracting_dimensions, is_left=False
    )
    return [(a @ b).reshape(op.result.type.shape)]


def as_image_convolution(op: ir.Operation, x: Tensor, kernel: Tensor) -> list[Tensor]:
    """Rewrites a convolution as ones of NHWC images with HWIO kernels, on a padded input."""
    n = stablehlo.ConvDimensionNumbers(op.attributes["dimension_numbers"])
    rank, groups = x.ndim - 2, int_attr(op, "feature_group_count")
    x = x.transpose(
        [n.input_batch_dimension, *n.input_spatial_dimensions, n.input_feature_dimension]
    )
    channels = [n.kernel_input_feature_dimension, n.kernel_output_feature_dimension]
    flips = ints_attr(op, "window_reversal", [0] * rank)
    kernel = kernel.transpose([*n.kernel_spatial_dimensions, *channels])
    kernel = kernel[tuple(slice(None, None, -1 if flip else 1) for flip in flips)]
    if (batch_groups := int_attr(op, "batch_group_count")) > 1:
        groups, x = batch_groups, x.reshape(batch_groups, -1, *x.shape[1:])
        x = x.transpose([*range(1, rank + 2), 0, rank + 2])
        x = x.reshape(*x.shape[:-2], -1)
    strides, spacing, dilations = (
        ints_attr(op, name, [1] * rank)
        for name in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    padding = ints_attr(op, "padding", [0, 0] * rank)
    edges = [
        [0, *amounts, 0] for amounts in (padding[::2], padding[1::2], [s - 1 for s in spacing])
    ]
    if any(map(any, edges)):
        x = Tensor(stablehlo.pad(x.value, full((), 0, x.dtype).value, *edges))
    axes = [n.output_batch_dimension, *n.output_spatial_dimensions, n.output_feature_dimension]
    return [_convolve(x, kernel, strides, dilations, groups).transpose(np.argsort(axes).tolist())]


def _convolve(
    x: Tensor, kernel: Tensor, strides: Sequence[int], dilations: Sequence[int], groups: int
) -> Tensor:
    """A convolution with no padding and any number of spatial dimensions, with features last."""
    rank, batch = x.ndim - 2, x.shape[0]
    counts = list(map(window_count, x.shape[1:-1], kernel.shape, strides, dilations))
    shape = [batch, *counts, kernel.shape[-1]]
    if rank < 2:
        return _convolve(x[:, None], kernel[None], [1, *strides], [1, *dilations], groups).reshape(
            shape
        )
    if rank > 2:  # The first spatial dimension joins the batch, for each slice of the kernel.
        terms = []
        for i in range(kernel.shape[0]):
            planes = x[:, i * dilations[0] :: strides[0]][:, : counts[0]].reshape(-1, *x.shape[2:])
            terms.append(_convolve(planes, kernel[i], strides[1:], dilations[1:], groups))
        total: Tensor = functools.reduce(operator.add, terms)
        return total.reshape(shape)
    return emit(
        "convolution",
        shape,
        x.dtype,
        x,
        kernel,
        window_strides=list(strides),
        padding=dense_ints([0] * 4, [2, 2]),
        rhs_dilation=list(dilations),
        dimension_numbers=stablehlo.ConvDimensionNumbers.get(
            0, 3, [1, 2], 2, 3, [0, 1], 0, 3, [1, 2]
        ),
        feature_group_count=groups,
        batch_group_count=1,
    )
