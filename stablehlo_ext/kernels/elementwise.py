"""Elementwise kernels: Threefry, lgamma and digamma."""

from __future__ import annotations

from typing import Any

from stablehlo_ext._bindings import ir
from stablehlo_ext.declarations.fields import Element, Operand, Result
from stablehlo_ext.dynamic.random_bits import threefry
from stablehlo_ext.kernels.base import BuiltIn, gpu_targets
from stablehlo_ext.tensor.tensor import Tensor, from_value
from stablehlo_ext.types.kinds import FLOAT


class GpuThreefry(BuiltIn):
    method, cost, accuracy = "Threefry-2x32", "About 110 ops per element", "Exact"
    target = gpu_targets("_threefry2x32_ffi")

    key0, key1, x0, x1 = (Operand(type="u32[*shape]") for _ in range(4))
    y0, y1 = Result(type="u32[*shape]"), Result(type="u32[*shape]")

    def compute(self, *words: Tensor) -> Any:
        return threefry(*words)


class Gamma(BuiltIn):
    method, cost, accuracy = (
        "CHLO's Lanczos series",
        "About 80 ops per element",
        "As `chlo.lgamma` and `chlo.digamma`",
    )
    target = tuple(
        f"{platform}_{name}_ffi"
        for name in ("lgamma", "digamma")
        for platform in ("cpu", "cu", "hip", "oneapi")
    )

    T = Element(FLOAT)
    x = Operand(type="T[*shape]")
    y = Result(type="T[*shape]", aliases="x")

    def compute(self, x: Tensor) -> Any:
        name = self.call_target_name.split("_")[1]
        return [
            from_value(ir.Operation.create(f"chlo.{name}", [x.type], [x.value]).result, x.shape)
        ]
