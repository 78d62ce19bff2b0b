"""Evaluating the fields that are declared with `value=`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from stablehlo_ext._bindings import ir
from stablehlo_ext.core import arguments
from stablehlo_ext.declarations.fields import Attr, Element, Field, Size, kind_in_call
from stablehlo_ext.declarations.schema import Schema
from stablehlo_ext.types.dtypes import ir_type_to_dtype


class UnknownValueError(ValueError):
    """A computed field read a dynamic size, or a field whose value is not known."""


def field_view(cls: Any, read: Callable[[Any], Any]) -> Any:
    """Returns an instance of the declaration `cls` that has no op. `read` supplies its fields.

    It is the `self` of a computed field or a derivative rule, which can so use the class's methods.
    """
    view = object.__new__(cls)
    view._field_reader = read
    return view


class ComputedFields:
    """The computed fields of one call. Each is evaluated when it is first read.

    `known` holds the call's sizes, element types and attributes by name. A size that is present
    but is not an int is dynamic. One that is missing belongs to an absent optional operand.
    """

    def __init__(self, cls: Any, known: Mapping[str, Any]) -> None:
        self._schema: Schema = cls._schema
        self._known = known
        self._values: dict[str, Any] = {}
        self._in_progress: list[str] = []
        self._call = field_view(cls, self._read)

    def all(self) -> dict[str, Any]:
        """Returns the value of each computed field, by name."""
        return {field.name: self.value(field) for field in self._schema.computed}

    def value(self, field: Attr | Size) -> Any:
        """Returns the value of one computed field. Every failure is a ValueError."""
        if field.name not in self._values:
            self._values[field.name] = self._compute(field)
        return self._values[field.name]

    def _compute(self, field: Any) -> Any:
        if field.name in self._in_progress:
            cycle = " -> ".join([*self._in_progress, field.name])
            raise self._schema.error(field.name, f"is computed from itself ({cycle})")
        self._in_progress.append(field.name)
        try:
            value = field.value(self._call)
            if isinstance(field, Attr):
                return kind_in_call(field, self._dtype).convert(value, field.name)
            if field.name in self._schema.stars or isinstance(value, tuple):
                return arguments.integers(value, field.name, minimum=0)
            return arguments.integer(value, field.name, minimum=0)
        except UnknownValueError:
            raise
        except Exception as error:
            cause = f"computing it raised {type(error).__name__}: {error}"
            if isinstance(error, AttributeError) and error.name in self._known:
                cause += f"; to read that size, declare `{error.name} = Size()`"
            raise self._schema.error(field.name, cause) from error
        finally:
            self._in_progress.pop()

    def _read(self, field: Field[Any] | Element) -> Any:
        if isinstance(field, Element):
            return self._dtype(field.name)
        if not isinstance(field, Attr | Size):
            raise TypeError(f"it can read only sizes, elements and attributes, not {field.name}")
        if field.value:
            return self.value(field)
        if isinstance(field, Attr):
            if field.name not in self._known:
                raise self._unknown(f"{field.name}, which is not valid")
            return self._known[field.name]
        size = self._known.get(field.name)
        parts = size if isinstance(size, tuple) else [size]
        if field.name in self._known and not all(isinstance(part, int) for part in parts):
            raise self._unknown(f"the size {field.name}, which is dynamic in this call")
        return size

    def _dtype(self, name: str) -> Any:
        if (element := self._known.get(name)) is None:
            raise self._unknown(f"{name}, which no operand of this call binds")
        return ir_type_to_dtype(element) if isinstance(element, ir.Type) else element

    def _unknown(self, what: str) -> UnknownValueError:
        first, *through = self._in_progress
        path = f", through {' and '.join(through)}," if through else ""
        return UnknownValueError(f"{self._schema.name}.{first} is computed{path} from {what}")
