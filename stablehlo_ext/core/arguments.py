"""Checks of plain Python arguments, with errors that name the argument."""

from __future__ import annotations

import operator
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1


def wrong_type(name: str, wanted: str, value: object) -> TypeError:
    """Returns the TypeError for an argument `name` that is not what `wanted` describes."""
    return TypeError(f"{name} must be {wanted}, got {type(value).__name__} {reprlib.repr(value)}")


def instance(value: object, cls: type[T], name: str) -> T:
    """Returns `value`, which must be an instance of `cls`."""
    if not isinstance(value, cls):
        raise wrong_type(name, f"of type {cls.__name__}", value)
    return value


def boolean(value: object, name: str) -> bool:
    """Returns `value` as a bool. The integers 0 and 1 are accepted too."""
    if isinstance(value, (int, np.bool_, np.integer)) and value in (0, 1):
        return bool(value)
    raise wrong_type(name, "a bool", value)


def integer(value: Any, name: str, *, minimum: int = INT64_MIN) -> int:
    """Returns `value` as an int. It must fit in 64 bits, or the bindings would wrap it."""
    if isinstance(value, (bool, np.bool_)):
        raise wrong_type(name, "an integer", value)
    try:
        number = operator.index(value)
    except TypeError:
        raise wrong_type(name, "an integer", value) from None
    if not INT64_MIN <= number <= INT64_MAX:
        raise ValueError(f"{name} must fit in 64 bits, got {number}")
    if number < minimum:
        raise ValueError(f"{name} must be at least {minimum}, got {number}")
    return number


def sequence(values: Any, name: str) -> list[Any]:
    """Returns the items of an ordered collection. Text, sets and mappings are a TypeError."""
    if isinstance(values, (list, tuple)):
        return list(values)
    if not isinstance(values, (str, bytes, bytearray, set, frozenset, Mapping)):
        try:
            items: Iterable[Any] = iter(values)
        except TypeError:
            pass
        else:
            return list(items)
    raise wrong_type(name, "a sequence", values)


def integers(values: Any, name: str, *, minimum: int = INT64_MIN) -> tuple[int, ...]:
    """Returns a sequence of integers as a tuple, each checked by `integer`."""
    items = enumerate(sequence(values, name))
    return tuple([integer(value, f"{name}[{i}]", minimum=minimum) for i, value in items])


def text_bytes(value: object, name: str) -> bytes:
    """Returns text or bytes as the bytes that a `StringAttr` holds."""
    if isinstance(value, str):
        try:
            return value.encode("utf-8", "surrogateescape")
        except UnicodeEncodeError as error:
            raise ValueError(f"{name} is not valid text: {error}") from None
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value)
    raise wrong_type(name, "a str or bytes", value)


def symbol_name(value: object, name: str) -> str:
    """Checks the name of a symbol or an attribute, which the bindings take only as UTF-8."""
    if not isinstance(value, str):
        raise wrong_type(name, "a str", value)
    if not value or not value.isprintable():
        raise ValueError(f"{name} must be printable and not empty, got {value!r}")
    return value
