"""Type patterns such as `T[*batch, n, 2 * n]`. Python's parser reads them; nothing is evaluated."""

from __future__ import annotations

import ast
import functools
import operator
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from stablehlo_ext._bindings import ir
from stablehlo_ext.types.dims import Dims, common_shape, compatible, dims_of
from stablehlo_ext.types.dtypes import BY_HLO, as_element_type

_FORM = re.compile(r"\s*(?:(real|complex)\s*\(\s*(\w+)\s*\)|(\w+))\s*\[(.*)\]\s*", re.DOTALL)
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
_MAX_LENGTH = 500


class Arithmetic(NamedTuple):
    """`min` and `max` for one kind of size: numbers, values, or JAX's symbols."""

    min: Callable[[Any, Any], Any] = min
    max: Callable[[Any, Any], Any] = max


class Pattern:
    def __init__(self, text: str) -> None:
        self.text = text.strip()
        try:
            if len(text) > _MAX_LENGTH or not (match := _FORM.fullmatch(text)):
                raise ValueError("write ELEMENT[SIZE, ...], such as f32[n] or T[*batch, 3]")
            self.conversion, self.element = match[1], match[2] or match[3]
            parsed = ast.parse(f"[{match[4]}]", mode="eval").body
            if not isinstance(parsed, ast.List):
                raise ValueError("it has more than one list of sizes")
            self.sizes = parsed.elts
            self.names = [name for size in self.sizes for name in _names_in(size)]
            stars = [size for size in self.sizes if isinstance(size, ast.Starred)]
            if len(stars) > 1:
                raise ValueError("it may have only one *name")
        except (SyntaxError, ValueError) as error:
            cause = getattr(error, "msg", error)
            raise ValueError(f"type: cannot read the pattern {text[:200]!r}: {cause}") from None
        self.star = _name(stars[0]) if stars else None
        # A name that stands alone learns its size from the type. In an expression it cannot.
        self.binds = [name for size in self.sizes if (name := _name(size))]

    def __str__(self) -> str:
        return self.text

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and self._parts() == other._parts()

    def __hash__(self) -> int:
        return hash(self._parts())

    def _parts(self) -> tuple[Any, ...]:
        return self.conversion, self.element, *map(ast.dump, self.sizes)

    @property
    def starts_with_star(self) -> bool:
        return bool(self.sizes) and isinstance(self.sizes[0], ast.Starred)

    def _split(self, shape: Sequence[Any]) -> list[tuple[ast.expr, Any]] | None:
        """Each of the pattern's sizes with its part of `shape`, if the rank allows it."""
        spare = len(shape) - len(self.sizes) + (self.star is not None)
        if spare < 0 or (spare and self.star is None):
            return None
        rest = iter(shape)
        return [
            (
                size,
                tuple(next(rest) for _ in range(spare))
                if isinstance(size, ast.Starred)
                else next(rest),
            )
            for size in self.sizes
        ]

    def bind(self, type: ir.Type, known: Mapping[str, Any]) -> dict[str, Any] | None:
        """`known` with what `type` adds to it, or None if they contradict each other."""
        if not isinstance(type, (ir.RankedTensorType, ir.UnrankedTensorType)):
            return None
        found, dims = dict(known), dims_of(type)
        if self.conversion is None and self.element not in BY_HLO:
            found.setdefault(self.element, type.element_type)
        parts = [] if dims is None else self._split(dims)
        if parts is None or self.element_type(found, type.context) not in (None, type.element_type):
            return None
        for size, part in parts:
            if (name := _name(size)) is not None:
                is_star = name == self.star
                given = [found.get(name), part] if is_star else [(found.get(name),), (part,)]
                if (merged := common_shape(given)) is None:
                    return None
                found[name] = merged if is_star else merged[0]
        return found if compatible(dims, self.dims(found)) else None

    def element_type(self, known: Mapping[str, Any], context: ir.Context) -> ir.Type | None:
        element: Any = known.get(self.element)
        if self.element in BY_HLO:
            element = as_element_type(BY_HLO[self.element].dtype, context)
        if self.conversion == "real" and isinstance(element, ir.ComplexType):
            return element.element_type
        if self.conversion == "complex" and isinstance(element, ir.FloatType):
            return ir.ComplexType.get(element)
        return element if isinstance(element, ir.Type) else None

    def dims(self, known: Mapping[str, Any]) -> Dims | None:
        """The sizes as far as they are static, or None if the rank is open."""
        if self.star is not None and known.get(self.star) is None:
            return None
        static = {n: size for n, size in known.items() if isinstance(size, (int, tuple))}
        return self.shape(static, Arithmetic())

    def shape(self, sizes: Mapping[str, Any], arithmetic: Arithmetic) -> tuple[Any, ...]:
        """The shape for `sizes` of any kind, with None where a name is missing."""

        def value(node: Any) -> Any:
            if isinstance(node, ast.Constant):
                return node.value
            if isinstance(node, ast.Name):
                return sizes.get(node.id)
            is_call = isinstance(node, ast.Call)
            parts = list(map(value, node.args if is_call else [node.left, node.right]))
            if any(part is None for part in parts):
                return None
            combine = getattr(arithmetic, node.func.id) if is_call else _OPERATORS[type(node.op)]
            try:
                return functools.reduce(combine, parts)
            except ZeroDivisionError:
                return -1  # No tensor has this size.

        parts = (
            sizes[self.star or ""] if isinstance(s, ast.Starred) else [value(s)] for s in self.sizes
        )
        return tuple(size for part in parts for size in part)

    def explained(self, known: Mapping[str, Any]) -> str:
        """The pattern, with what is known of its names."""
        names = dict.fromkeys([self.element, *self.names])
        facts = [
            f"{name} = {_spelled(known[name])}" for name in names if known.get(name) is not None
        ]
        return f"{self} with {', '.join(facts)}" if facts else self.text


def bind_sizes(
    shapes: Iterable[tuple[Pattern, Sequence[Any]]], given: Mapping[str, Any]
) -> dict[str, Any]:
    """The size of each name, from shapes of any kind that fit their patterns. A number wins."""
    sizes = dict(given)

    def better(old: Any, new: Any) -> Any:
        if isinstance(old, tuple):
            return tuple(map(better, old, new))
        return new if isinstance(new, int) and not isinstance(old, int) else old

    for pattern, shape in shapes:
        for size, part in pattern._split(shape) or ():
            if (name := _name(size)) is not None:
                sizes[name] = better(sizes.get(name, part), part)
    return sizes


def _name(size: ast.expr) -> str | None:
    inner = size.value if isinstance(size, ast.Starred) else size
    return inner.id if isinstance(inner, ast.Name) else None


def _names_in(node: ast.expr) -> list[str]:
    """The names in a size. A ValueError says that it is none."""
    match node:
        case ast.Name(id=name) | ast.Starred(value=ast.Name(id=name)):
            return [name]
        case ast.Constant(value=number) if type(number) is int:
            return []
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _names_in(left) + _names_in(right)
        case ast.Call(func=ast.Name(id="min" | "max"), args=[_, _, *_] as parts, keywords=[]):
            if not any(isinstance(part, ast.Starred) for part in parts):
                return [name for part in parts for name in _names_in(part)]
    allowed = "a number, a name, *name, or an expression with + - * // min and max"
    raise ValueError(f"{ast.unparse(node)} is not {allowed}")


def _spelled(known: Any) -> str:
    if isinstance(known, tuple):
        return f"[{', '.join(map(_spelled, known))}]"
    return "?" if known is None else str(known)
