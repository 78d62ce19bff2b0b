"""The window of a convolution, in its printed form and as attributes."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterable
from typing import Any, NoReturn, TypeVar

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import dense_ints, to_numpy
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import resolve_context
from stablehlo_ext.core.diagnostics import ParseError
from stablehlo_ext.core.operations import Op, as_operation

T = TypeVar("T")

# Each keyword, in printing order, with the op's attribute.
_ATTRIBUTES = {
    "stride": "window_strides",
    "pad": "padding",
    "lhs_dilate": "lhs_dilation",
    "rhs_dilate": "rhs_dilation",
    "reverse": "window_reversal",
}


@dataclasses.dataclass(frozen=True, init=False)
class Window:
    """A convolution's window, such as `stride = [2], pad = [[0, 1]]`. An absent part is None."""

    stride: tuple[int, ...] | None
    pad: tuple[tuple[int, ...], ...] | None
    lhs_dilate: tuple[int, ...] | None
    rhs_dilate: tuple[int, ...] | None
    reverse: tuple[bool, ...] | None

    def __init__(
        self,
        stride: Iterable[int] | None = None,
        pad: Iterable[Iterable[int]] | None = None,
        lhs_dilate: Iterable[int] | None = None,
        rhs_dilate: Iterable[int] | None = None,
        reverse: Iterable[int] | None = None,
    ) -> None:
        parts = (stride, pad, lhs_dilate, rhs_dilate, reverse)
        for name, part in zip(_ATTRIBUTES, parts, strict=True):
            check = {"pad": _pairs, "reverse": _flags}.get(name, arguments.integers)
            vars(self)[name] = None if part is None else check(part, name)

    @classmethod
    def parse(cls, text: str) -> Window:
        """Parses the text between the braces. A ParseError gives the line and column."""
        return cls(**_Parser(arguments.instance(text, str, "text")).window())

    @classmethod
    def from_op(cls, convolution: Op) -> Window:
        """The window of a `convolution` or a `dynamic_conv`."""
        op = as_operation(convolution, "convolution")
        if op.name.partition(".")[2] not in ("convolution", "dynamic_conv"):
            raise TypeError(f"convolution must be a convolution op, got {op.name}")
        present = {key: name for key, name in _ATTRIBUTES.items() if name in op.attributes}
        return cls(**{key: to_numpy(op.attributes[name]).tolist() for key, name in present.items()})

    def to_attributes(self) -> dict[str, ir.Attribute]:
        """The parts that are present, under the names that `stablehlo.convolution` gives them."""
        context, attributes = resolve_context(), dict[str, ir.Attribute]()
        for key, part in self._present():
            if key == "pad":
                attribute: ir.Attribute = dense_ints(part, (len(part), 2))
            elif key == "reverse":
                attribute = ir.DenseBoolArrayAttr.get(list(part), context)
            else:
                attribute = ir.DenseI64ArrayAttr.get(list(part), context)
            attributes[_ATTRIBUTES[key]] = attribute
        return attributes

    def _present(self) -> list[tuple[str, Any]]:
        return [(key, part) for key in _ATTRIBUTES if (part := getattr(self, key)) is not None]

    def __str__(self) -> str:
        return ", ".join(
            f"{key} = {list(map(list if key == 'pad' else int, part))}"
            for key, part in self._present()
        )

    def __repr__(self) -> str:
        return f"Window({', '.join(f'{key}={part}' for key, part in self._present())})"


def _pairs(pad: object, name: str) -> tuple[tuple[int, ...], ...]:
    items = arguments.sequence(pad, name)
    pairs = tuple(arguments.integers(pair, f"{name}[{i}]") for i, pair in enumerate(items))
    if any(len(pair) != 2 for pair in pairs):
        raise ValueError(f"{name} must hold (low, high) pairs, got {pairs}")
    return pairs


def _flags(reverse: object, name: str) -> tuple[bool, ...]:
    return tuple(
        bool(flag if flag in (0, 1) else arguments.integer(flag, f"{name}[{i}]"))
        for i, flag in enumerate(arguments.sequence(reverse, name))
    )


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = list(re.finditer(r"-?\w+|\S|\Z", text))
        self._next = 0

    def window(self) -> dict[str, Any]:
        parts: dict[str, Any] = {}
        while keyword := self._peek():
            if keyword not in _ATTRIBUTES:
                self._fail(f"unknown keyword; expected one of {', '.join(_ATTRIBUTES)}")
            if keyword in parts:
                self._fail("repeated keyword")
            self._expect(keyword)
            self._expect("=")
            element = {"pad": self._pair, "reverse": self._flag}.get(keyword, self._integer)
            parts[keyword] = self._list(element)
            if self._peek() and not self._accept(","):
                self._fail("trailing text; expected ',' or the end")
        return parts

    def _list(self, element: Callable[[], T]) -> list[T]:
        self._expect("[")
        items = [] if self._peek() == "]" else [element()]
        while items and self._accept(","):
            items.append(element())
        self._expect("]")
        return items

    def _pair(self) -> list[int]:
        start = self._next
        pair = self._list(self._integer) if self._peek() == "[" else []
        if len(pair) != 2:
            self._next = start
            self._fail("each entry of pad must be a pair of 2 integers, [low, high]")
        return pair

    def _flag(self) -> bool:
        return self._accept("true") or (not self._accept("false") and self._integer() != 0)

    def _integer(self) -> int:
        token = self._peek()
        if not re.fullmatch(r"-?(0x[0-9a-fA-F]+|[0-9]+)", token):
            self._fail("expected an integer")
        number = int(token[:100], 16 if "x" in token else 10)
        if len(token) > 100 or not arguments.INT64_MIN <= number <= arguments.INT64_MAX:
            self._fail("the integer does not fit in 64 bits")
        self._next += 1
        return number

    def _peek(self) -> str:
        return self._tokens[self._next][0]

    def _accept(self, token: str) -> bool:
        found = self._peek() == token
        self._next += found
        return found

    def _expect(self, token: str) -> None:
        if not self._accept(token):
            self._fail(f"expected '{token}'")

    def _fail(self, cause: str) -> NoReturn:
        before = self._text[: self._tokens[self._next].start()].split("\n")
        found = repr(self._peek()[:40]) if self._peek() else "the end"
        raise ParseError(
            f"window, line {len(before)}, column {len(before[-1]) + 1}, at {found}: {cause}"
        )
