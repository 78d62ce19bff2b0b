"""HLO shapes and layouts as immutable values, parsed by XLA's own parser."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext.core import arguments
from stablehlo_ext.core.diagnostics import ParseError
from stablehlo_ext.types.dims import Bounded, Dim, Dims, as_dims
from stablehlo_ext.types.dtypes import BY_HLO, element_info

# XLA's parser overflows its stack at about 6,000 levels, and Python's limit comes sooner.
MAX_TUPLE_DEPTH = 200
# XLA's value for the `*` in a tile, which merges a dimension into the next.
COMBINE = arguments.INT64_MIN


def as_tiles(tiles: object, name: str) -> tuple[tuple[int, ...], ...]:
    """Checks the tiles of a layout, and returns them as tuples."""
    items = arguments.sequence(tiles, name)
    checked = tuple(arguments.integers(tile, f"{name}[{i}]") for i, tile in enumerate(items))
    for tile in checked:
        if not tile or any(size < 1 and size != COMBINE for size in tile):
            raise ValueError(f"{name}: a tile must have positive sizes, got {tile}")
    return checked


def as_permutation(order: object, name: str, rank: int | None = None) -> tuple[int, ...]:
    """Checks that `order` is a permutation, of `rank` dimensions if that is given."""
    checked = arguments.integers(order, name)
    if sorted(checked) != list(range(len(checked))):
        raise ValueError(
            f"{name} must be a permutation of 0..{len(checked) - 1}, got {list(checked)}"
        )
    if rank is not None and len(checked) != rank:
        raise ValueError(f"{name} must have rank {rank}, got {list(checked)}")
    return checked


def _layout_number(value: object, name: str) -> int:
    number = arguments.integer(value, name, minimum=0)
    limit = 127 if name == "memory_space" else 65535  # XLA wraps a larger one.
    if number > limit:
        raise ValueError(f"{name} must be at most {limit}, got {number}")
    return number


@dataclasses.dataclass(frozen=True, init=False)
class Layout:
    """The memory layout of an array. `minor_to_major` starts with the fastest-varying dimension."""

    minor_to_major: tuple[int, ...]
    tiles: tuple[tuple[int, ...], ...]
    element_size_in_bits: int
    memory_space: int

    def __init__(
        self,
        minor_to_major: Iterable[int],
        tiles: Iterable[Iterable[int]] = (),
        element_size_in_bits: int = 0,
        memory_space: int = 0,
    ) -> None:
        vars(self).update(
            minor_to_major=as_permutation(minor_to_major, "minor_to_major"),
            tiles=as_tiles(tiles, "tiles"),
            element_size_in_bits=_layout_number(element_size_in_bits, "element_size_in_bits"),
            memory_space=_layout_number(memory_space, "memory_space"),
        )

    @classmethod
    def row_major(cls, rank: int) -> Layout:
        """The default layout, in which the last dimension varies fastest."""
        return cls(reversed(range(arguments.integer(rank, "rank", minimum=0))))

    @classmethod
    def from_major_to_minor(cls, order: Iterable[int]) -> Layout:
        """Makes a layout from a major-to-minor order, as `jax.ffi` uses."""
        return cls(reversed(as_permutation(order, "order")))

    def __str__(self) -> str:
        extras = ""
        if self.tiles:
            sizes = (["*" if size == COMBINE else str(size) for size in t] for t in self.tiles)
            extras += "T" + "".join(f"({','.join(tile)})" for tile in sizes)
        if self.element_size_in_bits:
            extras += f"E({self.element_size_in_bits})"
        if self.memory_space:
            extras += f"S({self.memory_space})"
        return "{" + ",".join(map(str, self.minor_to_major)) + (extras and f":{extras}") + "}"


@dataclasses.dataclass(frozen=True, init=False, eq=False)
class ArrayShape:
    """The HLO shape of an array. Each size is an int, a `Bounded`, or None if it is unbounded."""

    dtype: np.dtype[Any]
    dims: Dims
    layout: Layout | None

    def __init__(
        self, dtype: Any, dims: Iterable[Dim], layout: Layout | Iterable[int] | None = None
    ) -> None:
        row, sizes = element_info(dtype), as_dims(dims, "dims")
        if row.hlo is None:
            raise TypeError(f"dtype: HLO has no element type for {row.dtype}")
        if layout is not None:
            layout = as_layout(layout, len(sizes), "layout")
        vars(self).update(dtype=row.dtype, dims=sizes, layout=layout)

    def __str__(self) -> str:
        sizes = ",".join("?" if size is None else str(size) for size in self.dims)
        layout = str(self.layout or "")
        return f"{element_info(self.dtype).hlo}[{sizes}]{'' if layout == '{}' else layout}"

    def __repr__(self) -> str:
        return f"<ArrayShape {self}>"

    # Shapes compare by their text, so that a scalar with the empty layout equals one with none.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, ArrayShape) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))


def as_layout(layout: object, rank: int, name: str) -> Layout:
    """Converts a `Layout` or a minor-to-major order to a `Layout` of `rank` dimensions."""
    order = as_permutation(getattr(layout, "minor_to_major", layout), name, rank)
    return layout if isinstance(layout, Layout) else Layout(order)


@dataclasses.dataclass(frozen=True, init=False)
class TupleShape:
    """A tuple of shapes, which may be tuples themselves."""

    elements: tuple[Shape, ...]

    def __init__(self, elements: Iterable[Shape]) -> None:
        items = arguments.sequence(elements, "elements")
        checked = tuple(as_shape(item, f"elements[{i}]") for i, item in enumerate(items))
        vars(self).update(elements=checked)

    def __str__(self) -> str:
        parts = [
            (f"/*index={i}*/" if i and i % 5 == 0 else "") + element.__str__()
            for i, element in enumerate(self.elements)
        ]
        return f"({', '.join(parts)})"

    def __repr__(self) -> str:
        return f"<TupleShape {self}>"


@dataclasses.dataclass(frozen=True)
class TokenShape:
    """The token that orders side effects."""

    def __str__(self) -> str:
        return "token[]"


Shape: TypeAlias = ArrayShape | TupleShape | TokenShape


def as_shape(shape: object, name: str = "shape") -> Shape:
    """Converts a shape, its text or an `xla_client.Shape` to one of this module's shapes."""
    if isinstance(shape, (ArrayShape, TupleShape, TokenShape)):
        return shape
    if isinstance(shape, str) or _bindings.is_xla_shape(shape):
        return parse_shape(shape)
    raise arguments.wrong_type(name, "an HLO shape", shape)


def parse_shape(text: Any) -> Shape:
    """Reads a shape as XLA's dumps print it, or an `xla_client.Shape`.

    As in XLA, an array that is written without a layout gets the row-major one.
    """
    is_parsed = _bindings.is_xla_shape(text)
    source = str(text) if is_parsed else arguments.instance(text, str, "text")
    try:
        _reject_unsupported(source)
        # XLA's lexer stops at a NUL, and would ignore the rest of the text.
        readable = source.encode(errors="replace").decode().replace("\0", "?")
        return _from_xla(text if is_parsed else _bindings.parse_xla_shape(readable))
    except (RuntimeError, ValueError) as error:
        # XLA's last lines quote the text again.
        lines = str(error).removeprefix("INVALID_ARGUMENT: ").splitlines()[:2]
        cause = " ".join(lines).rstrip(": ")
        raise ParseError(f"cannot read the HLO shape {source[:200]!r}: {cause}") from None


def _reject_unsupported(text: str) -> None:
    """Raises a ValueError for syntax that these classes cannot hold. XLA aborts on some of it."""
    code = re.sub(r"(?s:/\*.*?\*/)|//.*", " ", text)
    steps = [1 if bracket == "(" else -1 for bracket in re.findall(r"[()]", code)]
    if max(itertools.accumulate(steps), default=0) > MAX_TUPLE_DEPTH:
        raise ValueError(f"its tuples nest more than {MAX_TUPLE_DEPTH} deep")
    for name in re.findall(r"\b([a-z]\w*)\s*[\[(]", code):
        if name not in BY_HLO and name != "token":
            kind = "a buffer" if name == "b" else name
            raise ValueError(f"{kind} is not supported: only arrays, tuples and tokens are")
    if re.search(r"token(?!\s*\[\s*\](?!\s*\{))", code):
        raise ValueError("a token is written token[], with no sizes or layout")
    if re.search(r"(?!(?<![A-Z])[TES])[A-Z#*]\s*\(", code):
        raise ValueError("of a layout, only the order, T, E and S are supported")
    if "-" in code:
        raise ValueError("no number in a shape can be negative")
    for letter, digits in re.findall(r"([ES])\s*\(\s*([0-9]+)", code):
        _layout_number(int(digits), "memory_space" if letter == "S" else "element_size_in_bits")


def _from_xla(shape: Any) -> Shape:
    # An accessor for another kind of shape aborts, so the kind is checked first.
    if shape.is_tuple():
        return TupleShape(list(map(_from_xla, shape.tuple_shapes())))
    if shape.is_token():
        return TokenShape()
    text = str(shape)
    dims = [
        size if not shape.is_dynamic_dimension(i) else Bounded(size) if size >= 0 else None
        for i, size in enumerate(shape.dimensions())
    ]
    layout = None
    if "{" in text:
        found = shape.layout()
        space = re.search(r"S\((\d+)\)", text)  # It has no accessor.
        layout = Layout(
            found.minor_to_major(),
            found.tiling(),
            found.element_size_in_bits(),
            int(space[1]) if space else 0,
        )
    return ArrayShape(BY_HLO[text.partition("[")[0]].dtype, dims, layout)
