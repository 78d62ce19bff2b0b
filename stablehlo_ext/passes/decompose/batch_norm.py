"""Batch normalization, by the formulas of StableHLO's spec."""

from __future__ import annotations

from stablehlo_ext._bindings import ir
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor, refine_shape, widened


class _Features:
    """The feature dimension and the epsilon of a batch norm."""

    def __init__(self, op: ir.Operation, x: Tensor) -> None:
        self._axis = ir.IntegerAttr(op.attributes["feature_index"]).value
        self._shape, self._epsilon = x.shape, ir.FloatAttr(op.attributes["epsilon"]).value
        self.batch_axes = [i for i in range(x.ndim) if i != self._axis]

    def broadcast(self, vector: Tensor) -> Tensor:
        return widened(vector).broadcast_in_dim(self._shape, [self._axis])

    def deviation(self, variance: Tensor) -> Tensor:
        return self.broadcast((widened(variance) + self._epsilon).sqrt())


def _inference(
    op: ir.Operation, x: Tensor, scale: Tensor, offset: Tensor, mean: Tensor, variance: Tensor
) -> list[Tensor]:
    features = _Features(op, x)
    normal = (widened(x) - features.broadcast(mean)) / features.deviation(variance)
    return [features.broadcast(scale) * normal + features.broadcast(offset)]


def _training(op: ir.Operation, x: Tensor, scale: Tensor, offset: Tensor) -> list[Tensor]:
    features = _Features(op, x)
    mean = widened(x).mean(features.batch_axes)
    centred = widened(x) - features.broadcast(mean)
    variance = (centred * centred).mean(features.batch_axes)
    return [*_inference(op, x, scale, offset, mean, variance), mean, variance]


def _gradient(
    op: ir.Operation, x: Tensor, scale: Tensor, mean: Tensor, variance: Tensor, cotangent: Tensor
) -> list[Tensor]:
    features, cotangent = _Features(op, x), refine_shape(widened(cotangent), x.shape)
    deviation, batch_axes = features.deviation(variance), features.batch_axes
    normal = (widened(x) - features.broadcast(mean)) / deviation
    drift = features.broadcast(cotangent.mean(batch_axes)) + normal * features.broadcast(
        (cotangent * normal).mean(batch_axes)
    )
    return [
        features.broadcast(scale) / deviation * (cotangent - drift),
        (cotangent * normal).sum(batch_axes),
        cotangent.sum(batch_axes),
    ]


DECOMPOSE_BATCH_NORM = RewritePass(
    "decompose-batch-norm",
    "Rewrites the three `batch_norm` ops as arithmetic and reductions.",
    {
        "stablehlo.batch_norm_inference": on_tensors(_inference),
        "stablehlo.batch_norm_training": on_tensors(_training),
        "stablehlo.batch_norm_grad": on_tensors(_gradient),
    },
)
