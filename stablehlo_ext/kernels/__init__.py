"""Declarations and decompositions of the custom calls that JAX emits, one file for each family."""

from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.kernels import (
    cholesky,
    eig,
    eigh,
    elementwise,
    hessenberg,
    lu,
    qr,
    schur,
    solve,
    svd,
    top_k,
)

KERNELS: tuple[type[Kernel], ...] = tuple(
    cls
    for family in (cholesky, lu, qr, solve, eigh, svd, hessenberg, schur, eig, elementwise, top_k)
    for cls in vars(family).values()
    if isinstance(cls, type) and issubclass(cls, Kernel) and hasattr(cls, "target")
)
