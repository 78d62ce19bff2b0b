"""Ordinary ops that the interpreter or IREE lacks, and whose algorithms our kernels share."""

from __future__ import annotations

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.dynamic.random_bits import random_bits
from stablehlo_ext.kernels.base import widened
from stablehlo_ext.kernels.cholesky import cholesky
from stablehlo_ext.kernels.matrices import unless_failed
from stablehlo_ext.kernels.solve import triangular_solve
from stablehlo_ext.ops.tensor import Tensor, assume
from stablehlo_ext.rewrites.driver import Rewrites, on_tensors
from stablehlo_ext.types.dims import element_type, shape
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def _flag(op: ir.Operation, name: str) -> bool:
    return bool(getattr(named_attribute(op, name), "value", False))


def _square(a: Tensor) -> Tensor:
    n = next((size for size in a.shape[-2:] if isinstance(size, int)), a.shape[-1])
    return assume(widened(a), [*a.shape[:-2], n, n])


def _cholesky(op: ir.Operation, a: Tensor) -> list[Tensor]:
    return [unless_failed(*cholesky(_square(a), lower=_flag(op, "lower")))]


def _triangular_solve(op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor]:
    how = stablehlo.TransposeAttr(op.attributes["transpose_a"]).value
    flags = {"transpose": how != "NO_TRANSPOSE", "conjugate": how == "ADJOINT"}
    flags |= {"left": _flag(op, "left_side"), "lower": _flag(op, "lower")}
    return [triangular_solve(_square(a), widened(b), unit=_flag(op, "unit_diagonal"), **flags)]


def _rng_bit_generator(op: ir.Operation, state: Tensor) -> list[Tensor]:
    algorithm, bits = (
        stablehlo.RngAlgorithmAttr(op.attributes["rng_algorithm"]).value,
        op.results[1],
    )
    return random_bits(algorithm, state, shape(bits), ir_type_to_dtype(element_type(bits)))


class _Features:
    """The dimensions and the epsilon of a batch norm, with the formulas of StableHLO's spec."""

    def __init__(self, op: ir.Operation, x: Tensor) -> None:
        self._axis = ir.IntegerAttr(op.attributes["feature_index"]).value
        self._shape, self._epsilon = x.shape, ir.FloatAttr(op.attributes["epsilon"]).value
        self.others = [i for i in range(x.ndim) if i != self._axis]

    def spread(self, vector: Tensor) -> Tensor:
        return widened(vector).broadcast_in_dim(self._shape, [self._axis])

    def deviation(self, variance: Tensor) -> Tensor:
        return self.spread((widened(variance) + self._epsilon).sqrt())


def _inference(
    op: ir.Operation, x: Tensor, scale: Tensor, offset: Tensor, mean: Tensor, variance: Tensor
) -> list[Tensor]:
    features = _Features(op, x)
    normal = (widened(x) - features.spread(mean)) / features.deviation(variance)
    return [features.spread(scale) * normal + features.spread(offset)]


def _training(op: ir.Operation, x: Tensor, scale: Tensor, offset: Tensor) -> list[Tensor]:
    features = _Features(op, x)
    mean = widened(x).mean(features.others)
    centred = widened(x) - features.spread(mean)
    variance = (centred * centred).mean(features.others)
    return [*_inference(op, x, scale, offset, mean, variance), mean, variance]


def _gradient(
    op: ir.Operation, x: Tensor, scale: Tensor, mean: Tensor, variance: Tensor, seed: Tensor
) -> list[Tensor]:
    features, seed = _Features(op, x), assume(widened(seed), x.shape)
    deviation, others = features.deviation(variance), features.others
    normal = (widened(x) - features.spread(mean)) / deviation
    drift = features.spread(seed.mean(others)) + normal * features.spread(
        (seed * normal).mean(others)
    )
    return [
        features.spread(scale) / deviation * (seed - drift),
        (seed * normal).sum(others),
        seed.sum(others),
    ]


NUMERICS: Rewrites = {
    "stablehlo.cholesky": on_tensors(_cholesky),
    "stablehlo.triangular_solve": on_tensors(_triangular_solve),
    "stablehlo.rng_bit_generator": on_tensors(_rng_bit_generator),
    "stablehlo.batch_norm_inference": on_tensors(_inference),
    "stablehlo.batch_norm_training": on_tensors(_training),
    "stablehlo.batch_norm_grad": on_tensors(_gradient),
}
