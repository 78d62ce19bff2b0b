"""`cholesky` and `triangular_solve`, with the algorithms of the LAPACK kernels."""

from __future__ import annotations

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.attributes.literals import named_attribute
from stablehlo_ext.kernels.cholesky import cholesky
from stablehlo_ext.kernels.matrices import nan_if_failed
from stablehlo_ext.kernels.solve import triangular_solve
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor, refine_shape, widened


def _flag(op: ir.Operation, name: str) -> bool:
    return bool(getattr(named_attribute(op, name), "value", False))


def _square(a: Tensor) -> Tensor:
    """`a` in at least f32, with its last two sizes known to be equal."""
    n = next((size for size in a.shape[-2:] if isinstance(size, int)), a.shape[-1])
    return refine_shape(widened(a), [*a.shape[:-2], n, n])


def _cholesky(op: ir.Operation, a: Tensor) -> list[Tensor]:
    return [nan_if_failed(*cholesky(_square(a), lower=_flag(op, "lower")))]


def _triangular_solve(op: ir.Operation, a: Tensor, b: Tensor) -> list[Tensor]:
    transpose_a = stablehlo.TransposeAttr(op.attributes["transpose_a"]).value
    flags = {"transpose": transpose_a != "NO_TRANSPOSE", "conjugate": transpose_a == "ADJOINT"}
    flags |= {"left": _flag(op, "left_side"), "lower": _flag(op, "lower")}
    return [triangular_solve(_square(a), widened(b), unit=_flag(op, "unit_diagonal"), **flags)]


DECOMPOSE_LINEAR_ALGEBRA = RewritePass(
    "decompose-linear-algebra",
    "Rewrites `cholesky` and `triangular_solve` as loops.",
    {
        "stablehlo.cholesky": on_tensors(_cholesky),
        "stablehlo.triangular_solve": on_tensors(_triangular_solve),
    },
)
