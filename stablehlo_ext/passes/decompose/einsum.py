"""A contraction over labelled dimensions."""

from __future__ import annotations

from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.tensor.extents import same_size
from stablehlo_ext.tensor.tensor import Tensor, emit, refine_shape, widened
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import element_info, ir_type_to_dtype


def contract(
    op: ir.Operation, a: Tensor, left: list[Any], b: Tensor, right: list[Any], wanted: list[Any]
) -> Tensor:
    """Computes an einsum of `a` and `b`, in the dtype and the precision of `op`.

    `left`, `right` and `wanted` label the dimensions of `a`, `b` and the result. It emits a batched
    matrix product with one row, column and inner dimension, so that no dynamic reshape is needed.
    """
    dtype = ir_type_to_dtype(element_type(op.result))
    sizes = dict(zip(right + left, b.shape + a.shape, strict=True))
    sizes |= {
        label: size for label, size in zip(right, b.shape, strict=True) if isinstance(size, int)
    }

    def align(x: Tensor, labels: list[Any], order: list[Any], shape: list[Any]) -> Tensor:
        present = [label for label in order if label in labels]
        x = refine_shape(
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
            align(x, labels, order, [sizes[label] for label in order])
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
    else:  # With a vector, the elementwise product is no larger than the operands.
        order, shape = list(sizes), list(sizes.values())
        lhs, rhs = (widened(x.astype(dtype)) for x in (a, b))
        product = align(lhs, left, order, shape) * align(rhs, right, order, shape)
    if summed := [i for i, label in enumerate(order) if label not in wanted]:
        product, order = product.sum(summed), [label for label in order if label in wanted]
    return product.transpose([order.index(label) for label in wanted])
