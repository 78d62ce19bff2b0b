"""Type patterns such as `T[*batch, n, 2 * n]`. Python's parser reads them, and runs nothing."""

from __future__ import annotations

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any

from stablehlo_ext._bindings import ir
from stablehlo_ext.declarations.formulas import ON_INTEGERS, Arithmetic, evaluate_formula
from stablehlo_ext.types.dims import Dims, common_shape, compatible, dims_of
from stablehlo_ext.types.dtypes import BY_HLO, as_element_type

_SYNTAX = re.compile(r"\s*(?:(real|complex)\s*\(\s*(\w+)\s*\)|(\w+))\s*\[(.*)\]\s*", re.DOTALL)
_MAX_LENGTH = 500
_MAX_NODES = 200  # In one size. Printing and evaluating a formula both recurse.


class Pattern:
    """A parsed type pattern.

    A name that makes up a whole entry, such as `n` or `*batch`, is *bound* by a type that matches
    the pattern. A name inside an expression is only checked. `bindings` maps each size name to its
    size, each `*name` to a tuple of sizes, and each `Element` to an element type.
    """

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        try:
            if len(text) > _MAX_LENGTH or not (match := _SYNTAX.fullmatch(text)):
                raise ValueError("write ELEMENT[SIZE, ...], such as f32[n] or T[*batch, 3]")
            self.conversion, self.element = match[1], match[2] or match[3]
            parsed = ast.parse(f"[{match[4]}]", mode="eval").body
            if not isinstance(parsed, ast.List):
                raise ValueError("it has more than one list of sizes")
            self.sizes = parsed.elts
            if any(len(list(ast.walk(size))) > _MAX_NODES for size in self.sizes):
                raise ValueError("one of its sizes is too long a formula")
            self.names = [name for size in self.sizes for name in _names_in(size)]
            stars = [size for size in self.sizes if isinstance(size, ast.Starred)]
            if len(stars) > 1:
                raise ValueError("it may have only one *name")
        except (SyntaxError, ValueError) as error:
            cause = getattr(error, "msg", error)
            raise ValueError(f"type: cannot read the pattern {text[:200]!r}: {cause}") from None
        except (RecursionError, MemoryError):  # Python's parser reports a full stack as either.
            cause = "it is nested too deeply"
            raise ValueError(f"type: cannot read the pattern {text[:200]!r}: {cause}") from None
        self.star = _bound_name(stars[0]) if stars else None
        # The name that each entry binds, or None for a number or an expression.
        self.entries = [_bound_name(size) for size in self.sizes]
        self.binds = [name for name in self.entries if name is not None]

    def __str__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and self.normalized() == other.normalized()

    def __hash__(self) -> int:
        return hash(self.normalized())

    def normalized(self) -> str:
        """Returns the pattern's text with standard spacing and parentheses."""
        element = f"{self.conversion}({self.element})" if self.conversion else self.element
        return f"{element}[{', '.join(map(ast.unparse, self.sizes))}]"

    def split(self, shape: Sequence[Any]) -> list[tuple[str | None, Any]] | None:
        """Pairs each of `entries` with its part of `shape`. Returns None if the rank is wrong."""
        star_rank = len(shape) - len(self.sizes) + (self.star is not None)
        if star_rank < 0 or (star_rank and self.star is None):
            return None
        parts = list(shape)
        if self.star is not None:
            start = self.entries.index(self.star)
            parts[start : start + star_rank] = [tuple(shape[start : start + star_rank])]
        return list(zip(self.entries, parts, strict=True))

    def bind(self, type: ir.Type, bindings: Mapping[str, Any]) -> dict[str, Any] | None:
        """Returns `bindings` plus what `type` binds, or None if `type` does not match."""
        if not isinstance(type, (ir.RankedTensorType, ir.UnrankedTensorType)):
            return None
        found, dims = dict(bindings), dims_of(type)
        if self.conversion is None and self.element not in BY_HLO:
            found.setdefault(self.element, type.element_type)
        parts = [] if dims is None else self.split(dims)
        if parts is None or self.element_type(found, type.context) not in (None, type.element_type):
            return None
        for name, part in parts:
            if name is not None:
                is_star = name == self.star
                shapes = [found.get(name), part] if is_star else [(found.get(name),), (part,)]
                if (merged := common_shape(shapes)) is None:
                    return None
                found[name] = merged if is_star else merged[0]
        return found if compatible(dims, self.dims(found)) else None

    def element_type(self, bindings: Mapping[str, Any], context: ir.Context) -> ir.Type | None:
        """Returns the element type, or None if the pattern's `Element` is not bound."""
        element: Any = bindings.get(self.element)
        if self.element in BY_HLO:
            element = as_element_type(BY_HLO[self.element].dtype, context)
        if self.conversion == "real" and isinstance(element, ir.ComplexType):
            return element.element_type
        if self.conversion == "complex" and isinstance(element, ir.FloatType):
            return ir.ComplexType.get(element)
        return element if isinstance(element, ir.Type) else None

    def dims(self, bindings: Mapping[str, Any]) -> Dims | None:
        """Returns the sizes, with None for each that is not static, or None for an unknown rank."""
        return self.shape(
            {n: size for n, size in bindings.items() if isinstance(size, int | tuple)}
        )

    def shape(
        self, sizes: Mapping[str, Any], arithmetic: Arithmetic = ON_INTEGERS
    ) -> tuple[Any, ...] | None:
        """Returns the shape, with None for each unknown size, or None for an unknown rank."""
        shape: list[Any] = []
        for name, formula in zip(self.entries, self.sizes, strict=True):
            if name is None:
                try:
                    shape.append(evaluate_formula(formula, sizes, arithmetic))
                except ZeroDivisionError:
                    shape.append(-1)  # No tensor has this size.
            elif name != self.star:
                shape.append(sizes.get(name))
            elif sizes.get(name) is None:
                return None
            else:
                shape += sizes[name]
        return tuple(shape)

    def explained(self, bindings: Mapping[str, Any]) -> str:
        """Returns the pattern's text followed by the known values of its names, for a message."""
        names = dict.fromkeys([self.element, *self.names])
        known = [f"{n} = {format_size(bindings[n])}" for n in names if bindings.get(n) is not None]
        return f"{self} with {', '.join(known)}" if known else self.text


def _bound_name(size: ast.expr) -> str | None:
    inner = size.value if isinstance(size, ast.Starred) else size
    return inner.id if isinstance(inner, ast.Name) else None


def _names_in(node: ast.expr) -> list[str]:
    """Returns the names in one entry of a pattern. Raises ValueError if its syntax is invalid."""
    match node:
        case ast.Name(id=name) | ast.Starred(value=ast.Name(id=name)):
            return [name]
        case ast.Constant(value=number) if type(number) is int:
            return []
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.FloorDiv()):
            return _names_in(node.left) + _names_in(node.right)
        case ast.Call(func=ast.Name(id="min" | "max"), args=[_, _, *_] as parts, keywords=[]):
            if not any(isinstance(part, ast.Starred) for part in parts):
                return [name for part in parts for name in _names_in(part)]
    allowed = "a number, a name, *name, or an expression with + - * // min and max"
    raise ValueError(f"{ast.unparse(node)} is not {allowed}")


def format_size(size: Any) -> str:
    """Formats a size or a tuple of sizes for a message, with `?` for a dynamic one."""
    if isinstance(size, tuple):
        return f"[{', '.join(map(format_size, size))}]"
    return "?" if size is None else str(size)
