"""Ops to which IREE silently gives other numbers, in forms that it gets right."""

from __future__ import annotations

import math

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.engines.workarounds import accumulate_widely
from stablehlo_ext.ops.tensor import Tensor, elementwise
from stablehlo_ext.rewrites.driver import Rewrites, on_tensors

# A turn, in parts. The product of the first with a whole number under 2^29 is exact.
_TURN = float(np.float32(math.tau))
_TURN_PARTS = (_TURN, math.tau - _TURN, 2.4492935982947064e-16)
_MAX_ANGLE = 2.0**31


def _is_negative(x: Tensor) -> Tensor:
    """-0.0 too."""
    return (x < 0) | (1 / x < 0)


def _power(op: ir.Operation, x: Tensor, y: Tensor) -> list[Tensor] | None:
    """IREE computes exp(y log x), which has no negative bases."""
    if x.kind != "f":
        return None
    size = ((y == 0) | (abs(x) == 1) & (y == y) | (x == 1)).where(
        1, elementwise("power", abs(x), y)
    )
    is_whole, is_odd = elementwise("floor", y) == y, abs(y - 2 * elementwise("floor", y / 2)) == 1
    signed = (_is_negative(x) & is_odd).where(-size, size)
    return [((x < 0) & (x > -np.inf) & ~is_whole).where(np.nan, signed)]


def _periodic(op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    """IREE takes the whole turns off an angle in f32. Past where f64 can, this gives NaN."""
    if x.kind != "f" or x.dtype == np.float64:
        return None
    angle = x.astype(np.float64)
    turns = elementwise("floor", angle / math.tau + 0.5)
    for part in _TURN_PARTS:
        angle = angle - turns * part
    reduced = (abs(x.astype(np.float32)) > _MAX_ANGLE).where(np.nan, angle.astype(np.float32))
    return [elementwise(op.name.partition(".")[2], reduced)]


def _cube_root(op: ir.Operation, x: Tensor) -> list[Tensor] | None:
    return [(abs(x) == np.inf).where(x, elementwise("cbrt", x))] if x.kind == "f" else None


def _angle(op: ir.Operation, y: Tensor, x: Tensor) -> list[Tensor] | None:
    """IREE starts from y / x, which loses the quadrant at zeros and infinities."""
    if x.kind != "f":
        return None
    side = _is_negative(y).where(-1.0, 1.0).astype(x.dtype)
    is_left = _is_negative(x)
    corner = is_left.where(0.75 * math.pi, 0.25 * math.pi).astype(x.dtype)
    level = is_left.where(math.pi, 0.0).astype(x.dtype)
    angle = ((abs(x) == np.inf) & (abs(y) == np.inf)).where(
        side * corner, elementwise("atan2", y, x)
    )
    return [
        ((y == 0) & (x == x) | (abs(x) == np.inf) & (abs(y) < np.inf)).where(side * level, angle)
    ]


IREE_MATH: Rewrites = {
    "stablehlo.atan2": on_tensors(_angle),
    "stablehlo.cbrt": on_tensors(_cube_root),
    "stablehlo.power": on_tensors(_power),
    **{f"stablehlo.{name}": on_tensors(_periodic) for name in ("sine", "cosine", "tan")},
    **{f"stablehlo.{name}": accumulate_widely for name in ("dot_general", "convolution")},
}
