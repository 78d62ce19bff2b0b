"""Every named pass, for the opt tool and the manual."""

from __future__ import annotations

from collections.abc import Mapping

from stablehlo_ext.consumers.built_in import CONSUMERS, ENGINES
from stablehlo_ext.passes.base import Pass
from stablehlo_ext.passes.branches import FOLD_BRANCHES
from stablehlo_ext.passes.callbacks import DROP_CALLBACKS
from stablehlo_ext.passes.catalog import GENERAL_PASSES
from stablehlo_ext.passes.decompose.buffers import UNPIN_BUFFERS
from stablehlo_ext.passes.decompose.custom_calls import DECOMPOSE_DECLARED_CALLS
from stablehlo_ext.passes.emulate.kernels import NARROW_KERNELS
from stablehlo_ext.passes.emulate.passes import EMULATE_TYPES
from stablehlo_ext.passes.legalize.to_stablehlo import LEGALIZE_TO_STABLEHLO
from stablehlo_ext.passes.markers import DROP_MARKERS
from stablehlo_ext.passes.refine.declared_shapes import INFER_DECLARED_SHAPES
from stablehlo_ext.passes.refine.prepare import BOOLEAN_SUMS_TO_OR, STRIP_BOUNDS
from stablehlo_ext.passes.refine.static_chlo import LEGALIZE_STATIC_CHLO, WRAP_CHLO
from stablehlo_ext.passes.shape_assertions import DROP_SHAPE_ASSERTIONS
from stablehlo_ext.passes.sharding.annotations import DROP_SHARDINGS
from stablehlo_ext.passes.sharding.shard_map import UNROLL_SHARD_MAPS
from stablehlo_ext.transforms.refinement import BEFORE_REFINING, REFINE_SHAPES

_PASSES: list[Pass] = [
    LEGALIZE_TO_STABLEHLO,
    FOLD_BRANCHES,
    UNROLL_SHARD_MAPS,
    UNPIN_BUFFERS,
    DROP_SHAPE_ASSERTIONS,
    DROP_CALLBACKS,
    DECOMPOSE_DECLARED_CALLS,
    NARROW_KERNELS,
    *GENERAL_PASSES,
    *EMULATE_TYPES,
    *[
        step
        for built_in in {**ENGINES, **CONSUMERS}.values()
        for step in (*built_in._lowerings, *built_in._passes)
    ],
    DROP_SHARDINGS,
    DROP_MARKERS,
    INFER_DECLARED_SHAPES,
    *BEFORE_REFINING,
    STRIP_BOUNDS,
    BOOLEAN_SUMS_TO_OR,
    REFINE_SHAPES,
    WRAP_CHLO,
    LEGALIZE_STATIC_CHLO,
]
PASSES: Mapping[str, Pass] = {step.name: step for step in _PASSES}
