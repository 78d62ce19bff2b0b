"""Complex numbers as their real and imaginary parts."""

from __future__ import annotations

import operator
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from stablehlo_ext._bindings import ir
from stablehlo_ext.passes.complex_math import COMPLEX_FUNCTIONS
from stablehlo_ext.passes.driver import Rewrites
from stablehlo_ext.passes.editing import direction_of
from stablehlo_ext.passes.emulate.emulation import Emulation, Operand, Rule, dtype_of, short_name
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.promotion import DType, real_dtype
from stablehlo_ext.tensor.tensor import Tensor, elementwise, full
from stablehlo_ext.types.dtypes import element_info


def _expand(op: ir.Operation, *operands: Tensor) -> list[Tensor]:
    if (name := short_name(op)) == "clamp":
        low, x, high = operands
        return [elementwise("minimum", elementwise("maximum", x, low), high)]
    return [COMPLEX_FUNCTIONS[name](*operands)]


def _parts(x: Operand) -> tuple[Tensor, Tensor]:
    """The real and imaginary parts of an operand that may be of any type."""
    return (x.parts[0], x.parts[1]) if len(x.parts) == 2 else (x.only.real, x.only.imag)


def _multiply(op: ir.Operation, x: Operand, y: Operand) -> list[Tensor]:
    (a, b), (c, d) = x.parts, y.parts
    return [a * c - b * d, a * d + b * c]


def _compared(direction: str, x: Operand, y: Operand) -> Tensor:
    """Compares in lexicographic order."""
    (a, b), (c, d), holds = x.parts, y.parts, getattr(operator, direction)
    return (a == c).where(holds(b, d), holds(a, c))


def _extremum(op: ir.Operation, x: Operand, y: Operand) -> list[Tensor]:
    is_first = _compared("ge" if short_name(op) == "maximum" else "le", x, y)
    return [is_first.where(*pair) for pair in zip(x.parts, y.parts, strict=True)]


_RULES: Mapping[str, Rule] = {
    "compare": lambda op, x, y: [_compared(direction_of(op), x, y)],
    "complex": lambda op, real, imag: [real.only, imag.only],
    "imag": lambda op, x: x.parts[1:],
    "maximum": _extremum,
    "minimum": _extremum,
    "multiply": _multiply,
    "real": lambda op, x: x.parts[:1],
}


class ComplexNumbers(Emulation):
    """Holds a complex number as two floats."""

    partwise_reductions = ("add",)
    expansions: ClassVar[Rewrites] = {
        f"stablehlo.{name}": on_tensors(_expand) for name in (*COMPLEX_FUNCTIONS, "clamp")
    }

    def _choose_parts(self, supported: Collection[str]) -> Mapping[str, Sequence[DType]]:
        widths = [n for n in (32, 64) if f"complex<f{n}>" not in supported]
        return {f"complex<f{n}>": [np.dtype(f"float{n}")] * 2 for n in widths}

    def split(self, x: Tensor) -> Sequence[Tensor]:
        return x.real, x.imag

    def join(self, parts: Sequence[Tensor], dtype: DType) -> Tensor:
        return elementwise("complex", *parts, dtype=dtype)

    def split_array(self, array: NDArray[Any]) -> Sequence[NDArray[Any]]:
        return array.real, array.imag

    def rule_for(self, op: ir.Operation) -> Rule | None:
        name = short_name(op)
        if name in ("convolution", "dot_general"):
            is_complex = all(self.parts_for(value.type) for value in (*op.operands, op.result))
            return self._product if is_complex else None
        return {
            **_RULES,
            **dict.fromkeys(["add", "negate", "subtract"], self._on_each_part),
            **dict.fromkeys(["dynamic_iota", "iota"], self._iota),
            "convert": self._convert,
        }.get(name)

    def _on_each_part(self, op: ir.Operation, *operands: Operand) -> list[Tensor]:
        return [self.repeat(op, [x.parts[i].value for x in operands]) for i in (0, 1)]

    def _product(self, op: ir.Operation, x: Operand, y: Operand) -> list[Tensor]:
        ac, ad, bc, bd = (self.repeat(op, [a.value, b.value]) for a in x.parts for b in y.parts)
        return [ac - bd, ad + bc]

    def _iota(self, op: ir.Operation, *shape: Operand) -> list[Tensor]:
        real = self.repeat(op, [x.only.value for x in shape])
        return [real, full(real.shape, 0, real.dtype)]

    def _convert(self, op: ir.Operation, x: Operand) -> list[Tensor]:
        target = dtype_of(op.result)
        if element_info(target).kind != "c":
            return [x.parts[0].astype(target)]
        parts = [part.astype(real_dtype(target)) for part in _parts(x)]
        return parts if self.emulates(target) else [self.join(parts, target)]
