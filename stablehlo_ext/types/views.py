"""Views that recognise a ranked tensor type by its encoding."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import resolve_context
from stablehlo_ext.types.dims import Dim, as_dims, tensor_type
from stablehlo_ext.types.dtypes import as_element_type


class TensorView(ir.RankedTensorType):
    """A ranked tensor type of a certain kind. Subclass it, and override `accepts`."""

    def __init__(self, type: ir.Type) -> None:
        if not self._is_match(type):
            raise ValueError(f"type: {type} is not a {self.__class__.__name__}")
        super().__init__(type)

    @classmethod
    def accepts(cls, encoding: ir.Attribute | None) -> bool:
        """Whether tensors with `encoding` are of this kind."""
        return True

    @classmethod
    def match(cls, type: ir.Type) -> Self | None:
        """The view of `type`, or None if it is not of this kind."""
        return cls(type) if cls._is_match(type) else None

    @classmethod
    def _is_match(cls, type: ir.Type) -> bool:
        tensor = arguments.instance(type, ir.Type, "type").maybe_downcast()
        return isinstance(tensor, ir.RankedTensorType) and cls.accepts(tensor.encoding)

    def __repr__(self) -> str:
        return f"{self.__class__.__name__}({self})"


class NamedTensorType(TensorView):
    """A tensor type whose encoding is a string: `tensor<2xf32, "name">`."""

    @classmethod
    def accepts(cls, encoding: ir.Attribute | None) -> bool:
        """Whether `encoding` is a string."""
        return isinstance(encoding, ir.StringAttr)

    @classmethod
    def get(cls, shape: Iterable[Dim], element_type: Any, name: str) -> Self:  # type: ignore[override]
        """The tensor type that is called `name`."""
        text = arguments.text_bytes(name, "name")
        encoding = ir.StringAttr.get(text, resolve_context(element_type))
        element = as_element_type(element_type, encoding.context, "element_type")
        return cls(tensor_type(as_dims(shape, "shape"), element, encoding))

    @property
    def name(self) -> str:
        """The string in the encoding."""
        encoding = arguments.instance(self.encoding, ir.StringAttr, "encoding")
        return encoding.value_bytes.decode(errors="surrogateescape")
