"""The forms of products, indexing and reductions that LiteRT refuses or gets wrong."""

from __future__ import annotations

from stablehlo_ext.consumers.litert.gather import gather_rows
from stablehlo_ext.consumers.litert.products import as_image_convolution, as_matrix_product
from stablehlo_ext.consumers.litert.reductions import propagate_nan
from stablehlo_ext.consumers.litert.sorting import sort_by_top_k
from stablehlo_ext.consumers.products import apply_dot_algorithm
from stablehlo_ext.consumers.shapes import (
    ELEMENTWISE,
    MOVES,
    reverse_one_at_a_time,
    with_few_dimensions,
    without_empty_tensors,
)
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.passes.tensor_rewrites import on_tensors

_OTHERS = "convolution dot_general gather reduce_window reshape scatter sort"

# A lowering, because it makes narrow floats, which are emulated before the other passes run.
LITERT_DOT_ALGORITHM = WorkaroundPass(
    "litert-dot-algorithm",
    "Rounds the operands of a `dot_general` as its `algorithm` says.",
    [
        Workaround(
            "dot_algorithm",
            "It ignores the `algorithm` of a product.",
            "dot_general",
            on_tensors(apply_dot_algorithm),
        )
    ],
)
LITERT_FORMS = WorkaroundPass(
    "litert-forms",
    "Gives products, sorts, gathers and reductions the forms that LiteRT gets right.",
    [
        Workaround(
            "empty",
            "Its runtime fails on some ops that have an empty operand.",
            f"{ELEMENTWISE} {MOVES} {_OTHERS}",
            on_tensors(without_empty_tensors),
        ),
        Workaround(
            "sort",
            "Its runtime has no sort, and its top-k misplaces NaN.",
            "sort",
            on_tensors(sort_by_top_k),
        ),
        Workaround(
            "inner_order",
            "It pairs the wrong elements if the contracted dimensions are out of order.",
            "dot_general",
            on_tensors(as_matrix_product),
        ),
        Workaround(
            "convolution",
            "It crashes, fails or gives a wrong shape with most layouts, with a dilated input, "
            "and in three dimensions.",
            "convolution",
            on_tensors(as_image_convolution),
        ),
        Workaround(
            "gather",
            "It takes few forms of gather, and fails on an index that is out of range.",
            "gather",
            on_tensors(gather_rows),
        ),
        Workaround(
            "reduced_nan",
            "It leaves NaN out of the maximum or minimum of many elements.",
            "reduce reduce_window",
            on_tensors(propagate_nan),
        ),
    ],
)
LITERT_RANKS = WorkaroundPass(
    "litert-ranks",
    "Rewrites the ops that have too many dimensions for LiteRT.",
    [
        Workaround(
            "high_rank",
            "Many of its kernels take only four to six dimensions.",
            f"{ELEMENTWISE} {MOVES}",
            on_tensors(with_few_dimensions),
        ),
        Workaround(
            "reverse",
            "It can reverse several dimensions only if they are adjacent.",
            "reverse",
            on_tensors(reverse_one_at_a_time),
        ),
    ],
)
