"""Constraints on the element type and the rank of an operand or a result."""

from __future__ import annotations

import dataclasses
import enum

from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments


class ElementKind(enum.Flag):
    """A set of element types. Join sets with `|`."""

    BOOL = enum.auto()
    I32 = enum.auto()
    UI64 = enum.auto()
    OTHER_INTEGER = enum.auto()
    FLOAT = enum.auto()
    COMPLEX = enum.auto()
    OTHER = enum.auto()
    INTEGER = I32 | UI64 | OTHER_INTEGER
    ANY = BOOL | INTEGER | FLOAT | COMPLEX | OTHER


BOOL, INTEGER, FLOAT = ElementKind.BOOL, ElementKind.INTEGER, ElementKind.FLOAT
COMPLEX, I32, UI64 = ElementKind.COMPLEX, ElementKind.I32, ElementKind.UI64

_OTHER_INTEGER = ElementKind.OTHER_INTEGER
_SIGNLESS = {1: BOOL, 32: I32}
_WORDS = {
    BOOL: "boolean",
    INTEGER: "integer",
    I32: "i32",
    UI64: "ui64",
    FLOAT: "floating-point",
    COMPLEX: "complex",
}


def kind_of(element: ir.Type) -> ElementKind:
    """Returns the one `ElementKind` that an element type belongs to."""
    if isinstance(element, ir.IntegerType):
        if element.is_signless:
            return _SIGNLESS.get(element.width, _OTHER_INTEGER)
        if element.is_unsigned:
            return UI64 if element.width == 64 else _OTHER_INTEGER
    if isinstance(element, ir.FloatType):
        return FLOAT
    return COMPLEX if isinstance(element, ir.ComplexType) else ElementKind.OTHER


@dataclasses.dataclass(frozen=True)
class TensorOf:
    """A constraint on a tensor type. With `rank` or `min_rank`, the tensor must be ranked."""

    elements: ElementKind = ElementKind.ANY
    _: dataclasses.KW_ONLY
    rank: int | None = None
    min_rank: int | None = None

    def __post_init__(self) -> None:
        arguments.instance(self.elements, ElementKind, "elements")
        for name in ("rank", "min_rank"):
            if getattr(self, name) is not None:
                arguments.integer(getattr(self, name), name, minimum=0)

    def accepts(self, type: ir.Type) -> bool:
        """Whether `type` satisfies the constraint."""
        if isinstance(type, ir.RankedTensorType):
            rank = type.rank
            if (self.rank is not None and rank != self.rank) or rank < (self.min_rank or 0):
                return False
        elif not isinstance(type, ir.UnrankedTensorType) or {self.rank, self.min_rank} != {None}:
            return False
        return bool(kind_of(type.element_type)._value_ & self.elements._value_)  # `in` is slow.

    def __str__(self) -> str:
        text = "tensor" if self.rank is None else f"{self.rank}-d tensor"
        if self.elements != ElementKind.ANY:
            left, words = ElementKind(self.elements), []
            for kind, word in _WORDS.items():
                if kind in left:
                    left &= ~kind
                    words.append(word)
            text += f" of {' or '.join(filter(None, [', '.join(words[:-1]), *words[-1:]]))} type"
        return text if self.min_rank is None else f"{text} with rank {self.min_rank} or more"

    def __repr__(self) -> str:
        return f"<TensorOf: {self}>"
