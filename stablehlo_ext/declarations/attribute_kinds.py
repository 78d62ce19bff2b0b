"""The kinds of value that an `Attr` can hold, and how each is stored in a typed config."""

from __future__ import annotations

import abc
import dataclasses
import enum
import typing
from collections.abc import Hashable
from typing import Any

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.casting import as_array
from stablehlo_ext.attributes.literals import to_numpy
from stablehlo_ext.attributes.values import attributes_of, from_attribute
from stablehlo_ext.core import arguments
from stablehlo_ext.types.dtypes import element_info

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class AttributeKind(abc.ABC):
    """Converts values of one kind between the caller, the IR and the reader of a call."""

    name: str  # As in a signature, such as `int64[]`.
    description: str  # Completes the sentence "expects NAME to be ...".

    @abc.abstractmethod
    def convert(self, value: Any, name: str) -> Any:
        """Checks a caller's value, and returns it as it reads back from a call."""

    @abc.abstractmethod
    def decode(self, attribute: Any) -> Any:
        """Returns the value of an entry of the config, or None if it has another kind."""

    def encode(self, value: Any) -> Any:
        """Returns a converted value in the form that `custom_call` takes in a typed config."""
        return value

    def fingerprint(self, value: Any) -> Hashable:
        """Returns a key that is equal only for values with the same bits, so 0.0 is not -0.0."""
        key: Hashable = value
        return key


class Text(AttributeKind):
    """A `str`, stored as a string attribute in UTF-8."""

    name, description = "str", "a str"

    def convert(self, value: Any, name: str) -> str:
        return arguments.instance(value, str, name)

    def decode(self, attribute: Any) -> str | None:
        found = from_attribute(attribute)
        return found if isinstance(found, str) else None


class Bytes(AttributeKind):
    """Raw bytes, stored as a string attribute."""

    name = description = "bytes"

    def convert(self, value: Any, name: str) -> bytes:
        if not isinstance(value, bytes | bytearray | memoryview):
            raise arguments.wrong_type(name, "bytes", value)
        return bytes(value)

    def decode(self, attribute: Any) -> bytes | None:
        return attribute.value_bytes if isinstance(attribute, ir.StringAttr) else None


class Boolean(AttributeKind):
    """A `bool`, stored as an i1."""

    name, description = "bool", "of type bool"

    def convert(self, value: Any, name: str) -> bool:
        return arguments.boolean(value, name)

    def decode(self, attribute: Any) -> bool | None:
        return attribute.value if isinstance(attribute, ir.BoolAttr) else None


class Numbers(AttributeKind):
    """One number, or an array of rank 1 or more. With no `dtype`, it accepts every dtype."""

    def __init__(self, dtype: np.dtype[Any] | None, is_array: bool, dtype_name: str = "") -> None:
        self.dtype, self.is_array = dtype, is_array
        dtype_name = dtype_name or str(dtype)
        self.name = dtype_name + "[]" * is_array
        self.description = f"an array of {dtype_name}" if is_array else f"of type {dtype_name}"

    def convert(self, value: Any, name: str) -> Any:
        if not self.is_array and self.dtype is not None and _plainly_fits(value, self.dtype):
            return self.dtype.type(value)
        is_misplaced_bool = isinstance(value, bool | np.bool_) and self.dtype is not None
        if isinstance(value, str | bytes) or value is None or is_misplaced_bool:
            raise arguments.wrong_type(name, "numbers" if self.is_array else "a number", value)
        numbers = as_array(value, self.dtype, name)
        if (numbers.ndim > 0) != self.is_array:
            raise arguments.wrong_type(name, "a sequence" if self.is_array else "one number", value)
        return numbers.copy()[()]

    def decode(self, attribute: Any) -> Any:
        found = from_attribute(attribute)
        if isinstance(found, ir.Attribute):
            try:
                found = to_numpy(found)  # Such as `array<i64: 1, 2>`.
            except TypeError:
                return None
        if isinstance(found, list | dict | str | bytes):
            return None
        numbers = np.asarray(found)
        # XLA reads a 0-d literal as an array. Only a complex number has no other form.
        is_literal = isinstance(found, np.ndarray) and numbers.dtype.kind != "c"
        if (numbers.ndim > 0) != self.is_array or (is_literal and not self.is_array):
            return None
        return numbers[()] if self.dtype is None or numbers.dtype == self.dtype else None

    def fingerprint(self, value: Any) -> Hashable:
        return value.dtype, value.shape, value.tobytes()


def _plainly_fits(value: Any, dtype: np.dtype[Any]) -> bool:
    """Recognizes the common scalars, for which `as_array` takes as long as a call outside `jit`."""
    if type(value) is float and dtype.type in (np.float32, np.float64):
        return abs(value) <= _FLOAT32_MAX
    if type(value) is int and dtype.kind in "iu":
        return np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
    return type(value) is dtype.type


class Enumeration(AttributeKind):
    """A member of an `IntEnum`, stored as an i32."""

    def __init__(self, cls: type[enum.IntEnum]) -> None:
        self.cls, self.name = cls, cls.__name__
        self.members = {name: int(member) for name, member in cls.__members__.items()}
        as_array(list(self.members.values()), np.int32, f"a member of {self.name}")
        listed = ", ".join(f"{name} = {value}" for name, value in self.members.items())
        self.description = f"an int32 from {self.name} ({listed})"

    def convert(self, value: Any, name: str) -> enum.IntEnum:
        if isinstance(value, enum.Enum) and not isinstance(value, self.cls):
            raise arguments.wrong_type(name, f"a member of {self.name}", value)
        if (number := arguments.integer(value, name)) not in self.members.values():
            raise ValueError(f"{name} must be {self.description}, got {number}")
        return self.cls(number)

    def encode(self, value: Any) -> np.int32:
        return np.int32(int(value))

    def decode(self, attribute: Any) -> enum.IntEnum | None:
        found = from_attribute(attribute)
        is_member = isinstance(found, np.int32) and int(found) in self.members.values()
        return self.cls(int(found)) if is_member else None


class Struct(AttributeKind):
    """An instance of a dataclass, stored as a nested dictionary."""

    def __init__(self, cls: Any) -> None:
        self.cls, self.name = cls, cls.__name__
        try:
            annotations = typing.get_type_hints(cls)
        except NameError as error:
            raise TypeError(f"cannot resolve the field types of {self.name}: {error}") from None
        self.members: dict[str, AttributeKind] = {}
        for field in dataclasses.fields(cls):
            if not field.init:
                raise ValueError(f"{self.name}.{field.name} must be an argument of __init__")
            self.members[field.name] = kind_for(
                annotations[field.name], f"{self.name}.{field.name}"
            )
        if not self.members:
            raise ValueError(f"{self.name} must have at least one field to be an attribute")
        listed = ", ".join(f"{name}: {kind.name}" for name, kind in self.members.items())
        self.description = f"a dictionary for {self.name} ({listed})"

    def convert(self, value: Any, name: str) -> Any:
        arguments.instance(value, self.cls, name)
        members = self.members.items()
        return self.cls(
            **{n: kind.convert(getattr(value, n), f"{name}.{n}") for n, kind in members}
        )

    def encode(self, value: Any) -> dict[str, Any]:
        return {name: kind.encode(getattr(value, name)) for name, kind in self.members.items()}

    def decode(self, attribute: Any) -> Any:
        entries = attributes_of(attribute) if isinstance(attribute, ir.DictAttr) else {}
        if entries.keys() != self.members.keys():
            return None
        values = {name: kind.decode(entries[name]) for name, kind in self.members.items()}
        if any(value is None for value in values.values()):
            return None
        try:
            return self.cls(**values)
        except Exception:  # The user's `__post_init__` rejects the values.
            return None

    def fingerprint(self, value: Any) -> Hashable:
        return tuple(kind.fingerprint(getattr(value, n)) for n, kind in self.members.items())


def kind_for(declared: Any, name: str, *, is_array: bool = False) -> AttributeKind:
    """Returns the kind for a dtype, `str`, `bytes`, an `IntEnum` or a dataclass."""
    kind: AttributeKind
    if declared is str or declared is bytes:
        kind = Text() if declared is str else Bytes()
    elif isinstance(declared, type) and issubclass(declared, enum.IntEnum):
        kind = Enumeration(declared)
    elif isinstance(declared, type) and dataclasses.is_dataclass(declared):
        kind = Struct(declared)
    else:
        row = element_info(declared, name)
        if row.kind == "c":
            raise ValueError(
                f"{name}: XLA's FFI decodes no complex attribute; declare its two parts"
            )
        kind = Boolean() if row.kind == "b" else Numbers(row.dtype, is_array)
    if is_array and not isinstance(kind, Numbers):
        raise ValueError("an array attribute must hold numbers: XLA's FFI decodes no other arrays")
    return kind
