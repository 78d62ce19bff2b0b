"""A kernel's signature: everything on which its declaration and its compiled handler must agree."""

from __future__ import annotations

from typing import Any

from stablehlo_ext.declarations.attribute_kinds import AttributeKind, Enumeration, Struct
from stablehlo_ext.declarations.fields import ValueField
from stablehlo_ext.declarations.kernel import Kernel

# Beside each handler, a library exports a function with this prefix that returns its signature.
SIGNATURE_PREFIX = "sx_signature_"


def kernel_signature(kernel: type[Kernel]) -> str:
    """Returns the names, types, layouts and aliases of a kernel's fields, as one line of text.

    Compiled libraries store this text, so a change to its format makes all of them stale.
    """
    schema = kernel._schema
    token = ["token"] * schema.is_ordered
    operands = [_value(field) for field in schema.operands] + token
    results = ["scratch " * (f in schema.scratch) + _value(f) for f in schema.results] + token
    text = f"({', '.join(operands)}) -> ({', '.join(results)})"
    if schema.attrs:
        text += f" {{{', '.join(f'{attr.name}: {_kind(attr.kind)}' for attr in schema.attrs)}}}"
    elements = [f"{name} is {element}" for name, element in schema.elements.items()]
    return f"{text} where {', '.join(elements)}" if elements else text


def _value(field: ValueField[Any]) -> str:
    text = field.name + "..." * field.is_variadic + "?" * field.optional
    text += f": {field.pattern.normalized() if field.pattern else field.type or 'any'}"
    if field.layout is not None:
        text += f" layout {_layout(field)}"
    return f"{text} aliases {field.aliases}" if field.aliases else text


def _layout(field: ValueField[Any]) -> str:
    """Returns the layout. A function of the rank is shown by its values at the lowest ranks."""
    if not callable(field.layout):
        return str(list(field.layout))
    ranks = range(5)
    if (pattern := field.pattern) is not None:
        count = len(pattern.sizes)
        ranks = range(count - 1, count + 3) if pattern.star else range(count, count + 1)
    orders = []
    for rank in ranks:
        try:
            orders.append(str(list(map(int, field.layout(rank)))))
        except Exception:  # The user's function need not accept ranks that the kernel never has.
            continue
    return "/".join(orders)


def _kind(kind: AttributeKind) -> str:
    if isinstance(kind, Enumeration):
        return f"enum({', '.join(f'{name} = {value}' for name, value in kind.members.items())})"
    if isinstance(kind, Struct):
        return f"struct({', '.join(f'{name}: {_kind(k)}' for name, k in kind.members.items())})"
    return kind.name
