"""Ops that StableHLO has deprecated, in terms of those that replace them."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.einsum import contract
from stablehlo_ext.passes.driver import Rewrites
from stablehlo_ext.passes.editing import int_attr, ints_attr, recreate_as
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.indexing import clamped, gather, indices, sizes_for
from stablehlo_ext.tensor.tensor import Tensor, full
from stablehlo_ext.types.dims import element_type, shape
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def _broadcast(op: ir.Operation, x: Tensor) -> list[Tensor]:
    return [x.broadcast_to([*ints_attr(op, "broadcast_sizes"), *x.shape])]


def _dot(op: ir.Operation) -> list[Value]:
    how = {name: op.attributes[name] for name in ["precision_config"] if name in op.attributes}
    axes = stablehlo.DotDimensionNumbers.get([], [], [len(shape(op.operands[0])) - 1], [0])
    return recreate_as(op, "stablehlo.dot_general", dot_dimension_numbers=axes, **how)


def _labels(term: str, rank: int) -> list[Any]:
    """Labels each dimension of one term. Those under an ellipsis are numbered from the right."""
    before, dots, after = term.partition("...")
    labels = [*before, *range(len(before + after) - rank, 0 if dots else -rank), *after]
    if len(labels) != rank:
        raise ValueError(f"{term!r} does not name {rank} dimensions")
    return labels


def _without_repeats(x: Tensor, labels: list[Any]) -> tuple[Tensor, list[Any]]:
    """Takes the diagonal of the dimensions that share a label."""
    distinct = list(dict.fromkeys(labels))
    if distinct == labels:
        return x, labels
    where = indices([x.shape[labels.index(label)] for label in distinct])
    return gather(x, [where[distinct.index(label)] for label in labels]), distinct


def _einsum(op: ir.Operation, *operands: Tensor) -> list[Tensor]:
    config = ir.StringAttr(op.attributes["einsum_config"]).value.replace(" ", "")
    given, arrow, result = config.partition("->")
    if not re.fullmatch(r"[\w.,]*", given + result) or given.count(",") != len(operands) - 1:
        raise ValueError(f"{config!r} is not a formula for {len(operands)} operands")
    if not arrow:
        result = "..." * ("..." in given)
        result += "".join(sorted(c for c in given if c.isalnum() and given.count(c) == 1))
    pairs = zip(operands, given.split(","), strict=True)
    dtype = ir_type_to_dtype(element_type(op.result))
    sides = [_without_repeats(x, _labels(term, x.ndim)) for x, term in pairs]
    (a, left), (b, right) = [*sides, (full((), 1, operands[0].dtype), [])][:2]
    wanted = _labels(result, len(shape(op.result)))
    if len(set(wanted)) != len(wanted) or not set(wanted) <= {*left, *right}:
        raise ValueError(f"the result of {config!r} has a label twice, or one that no operand has")
    a, left = _sum_unshared(a, left, [*right, *wanted], dtype)
    b, right = _sum_unshared(b, right, [*left, *wanted], dtype)
    return [contract(op, a, left, b, right, wanted)]


def _sum_unshared(
    x: Tensor, labels: list[Any], others: list[Any], result: np.dtype[Any]
) -> tuple[Tensor, list[Any]]:
    if result.itemsize > x.dtype.itemsize:
        x = x.astype(result)
    axes = [i for i, label in enumerate(labels) if label not in others]
    kept = [label for label in labels if label in others]
    return x.sum(axes).astype(x.dtype) if axes else x, kept


def _index_select(op: ir.Operation, x: Tensor, index: Tensor) -> list[Tensor]:
    axis, batch = int_attr(op, "dim") % x.ndim, int_attr(op, "batch_dims")
    batch += index.ndim * (batch < 0)
    sizes = sizes_for(op.result, [*x.shape[:axis], *index.shape[batch:], *x.shape[axis + 1 :]])
    where, end = indices(sizes), axis + index.ndim - batch
    chosen = clamped(index, x.shape[axis] - 1).broadcast_in_dim(
        sizes, [*range(batch), *range(axis, end)]
    )
    return [gather(x, [*where[:axis], chosen, *where[end:]])]


DEPRECATED: Rewrites = {
    "stablehlo.broadcast": on_tensors(_broadcast),
    "stablehlo.create_token": lambda op: recreate_as(op, "stablehlo.after_all"),
    "stablehlo.dot": _dot,
    "stablehlo.einsum": on_tensors(_einsum),
    "stablehlo.torch_index_select": on_tensors(_index_select),
    "stablehlo.unary_einsum": on_tensors(_einsum),
}
DECOMPOSE_DEPRECATED = RewritePass(
    "decompose-deprecated",
    "Rewrites `dot`, `einsum` and the other deprecated ops as their successors.",
    DEPRECATED,
)
