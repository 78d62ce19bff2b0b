"""The general passes: those that rewrite an op for any consumer that lacks it."""

from __future__ import annotations

from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.decompose.barriers import DROP_BARRIERS
from stablehlo_ext.passes.decompose.batch_norm import DECOMPOSE_BATCH_NORM
from stablehlo_ext.passes.decompose.bitcast import DECOMPOSE_BITCAST
from stablehlo_ext.passes.decompose.bits import DECOMPOSE_BITS
from stablehlo_ext.passes.decompose.branches import DECOMPOSE_BRANCHES
from stablehlo_ext.passes.decompose.built_in_calls import DECOMPOSE_KERNELS, DECOMPOSE_PSEUDO_OPS
from stablehlo_ext.passes.decompose.chlo import DECOMPOSE_CHLO
from stablehlo_ext.passes.decompose.composites import DECOMPOSE_COMPOSITES
from stablehlo_ext.passes.decompose.contractions import DECOMPOSE_CONTRACTIONS
from stablehlo_ext.passes.decompose.deprecated import DECOMPOSE_DEPRECATED
from stablehlo_ext.passes.decompose.elementwise import DECOMPOSE_ELEMENTWISE
from stablehlo_ext.passes.decompose.fft import DECOMPOSE_FFT
from stablehlo_ext.passes.decompose.gather import DECOMPOSE_GATHER
from stablehlo_ext.passes.decompose.linear_algebra import DECOMPOSE_LINEAR_ALGEBRA
from stablehlo_ext.passes.decompose.pooling import DECOMPOSE_POOLING
from stablehlo_ext.passes.decompose.random_bits import DECOMPOSE_RANDOM_BITS
from stablehlo_ext.passes.decompose.reduce import DECOMPOSE_REDUCE
from stablehlo_ext.passes.decompose.scatter_by_sorting import DECOMPOSE_SCATTER
from stablehlo_ext.passes.decompose.slicing import DECOMPOSE_SLICING
from stablehlo_ext.passes.decompose.sort import DECOMPOSE_SORT
from stablehlo_ext.passes.decompose.top_k import DECOMPOSE_TOP_K
from stablehlo_ext.passes.decompose.wrapped_chlo import UNWRAP_CHLO
from stablehlo_ext.passes.sharding.annotations import DROP_SHARDING_HINTS
from stablehlo_ext.passes.sharding.one_device import FOLD_COLLECTIVES
from stablehlo_ext.passes.tuples import FOLD_TUPLES

# In the order in which they run. CHLO comes early, because some of the later passes can vectorize
# the body of an op only if it holds nothing but StableHLO.
GENERAL_PASSES: tuple[RewritePass, ...] = (
    DROP_SHARDING_HINTS,
    FOLD_COLLECTIVES,
    UNWRAP_CHLO,
    DECOMPOSE_CHLO,
    DECOMPOSE_TOP_K,
    DECOMPOSE_PSEUDO_OPS,
    DECOMPOSE_KERNELS,
    DECOMPOSE_COMPOSITES,
    DECOMPOSE_DEPRECATED,
    DECOMPOSE_LINEAR_ALGEBRA,
    DECOMPOSE_BATCH_NORM,
    DECOMPOSE_RANDOM_BITS,
    DECOMPOSE_FFT,
    DECOMPOSE_POOLING,
    DECOMPOSE_SCATTER,
    DECOMPOSE_SORT,
    DECOMPOSE_REDUCE,
    DECOMPOSE_CONTRACTIONS,
    DECOMPOSE_SLICING,
    DECOMPOSE_GATHER,
    DECOMPOSE_ELEMENTWISE,
    DECOMPOSE_BITCAST,
    DECOMPOSE_BITS,
    DECOMPOSE_BRANCHES,
    DROP_BARRIERS,
    FOLD_TUPLES,
)
