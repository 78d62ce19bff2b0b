"""The calls that the library itself declares, other than top-k."""

from __future__ import annotations

from stablehlo_ext.declarations.registry import Kernels, by_target
from stablehlo_ext.dynamic import DYNAMIC_OPS
from stablehlo_ext.kernels import KERNELS
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.buffers import ALLOCATE_BUFFER
from stablehlo_ext.passes.decompose.custom_calls import decompositions
from stablehlo_ext.passes.decompose.top_k import TOP_K_CALLS
from stablehlo_ext.passes.driver import Rewrites


def _pass(name: str, description: str, classes: Kernels, others: Rewrites) -> RewritePass:
    table = decompositions(by_target(cls for cls in classes if cls not in TOP_K_CALLS))
    return RewritePass(name, description, {**table, **others}, is_recursive=True)


DECOMPOSE_PSEUDO_OPS = _pass(
    "decompose-pseudo-ops",
    "Decomposes `@stablehlo.dynamic_reduce_window` and `@stablehlo.dynamic_rng_bit_generator`.",
    DYNAMIC_OPS,
    {},
)
DECOMPOSE_KERNELS = _pass(
    "decompose-kernels",
    "Decomposes the calls to LAPACK, cuSOLVER and JAX's other kernels.",
    KERNELS,
    ALLOCATE_BUFFER,
)
