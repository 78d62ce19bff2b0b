"""`rng_bit_generator` in integer arithmetic."""

from __future__ import annotations

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.dynamic.random_bits import random_bits
from stablehlo_ext.passes.base import RewritePass
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor
from stablehlo_ext.types.dims import element_type, shape
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def _rng_bit_generator(op: ir.Operation, state: Tensor) -> list[Tensor]:
    algorithm, bits = stablehlo.RngAlgorithmAttr(op.attributes["rng_algorithm"]), op.results[1]
    return random_bits(algorithm.value, state, shape(bits), ir_type_to_dtype(element_type(bits)))


DECOMPOSE_RANDOM_BITS = RewritePass(
    "decompose-random-bits",
    "Rewrites `rng_bit_generator` as Threefry or Philox, with XLA's bits.",
    {"stablehlo.rng_bit_generator": on_tensors(_rng_bit_generator)},
)
