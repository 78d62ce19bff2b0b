"""The kernels that JAX emits for CPUs, GPUs and TPUs, a file for each family."""

from stablehlo_ext.kernels import (
    cholesky,
    eig,
    eigh,
    elementwise,
    lu,
    qr,
    reductions,
    schur,
    solve,
    svd,
)
from stablehlo_ext.ops.kernel import Kernel

KERNELS: tuple[type[Kernel], ...] = tuple(
    cls
    for family in (cholesky, lu, qr, solve, eigh, svd, reductions, schur, eig, elementwise)
    for cls in vars(family).values()
    if isinstance(cls, type) and issubclass(cls, Kernel) and hasattr(cls, "target")
)
