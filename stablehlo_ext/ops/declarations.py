"""What a call's class declares: operands, results, attributes, a callee and constraints."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Generic, Literal, Self, TypeAlias, TypeVar, overload

import numpy as np

from stablehlo_ext._bindings import Value, func, ir
from stablehlo_ext.attributes.casting import as_array
from stablehlo_ext.attributes.literals import to_numpy
from stablehlo_ext.attributes.values import from_attribute
from stablehlo_ext.core import arguments
from stablehlo_ext.ops.kinds import ElementKind, TensorOf, kind_of
from stablehlo_ext.ops.patterns import Pattern
from stablehlo_ext.types.dtypes import element_info
from stablehlo_ext.types.hlo_shapes import Layout, as_permutation

T = TypeVar("T")
LayoutRule: TypeAlias = Callable[[int], Iterable[int]] | Iterable[int] | Layout


@dataclasses.dataclass(frozen=True)
class Rule:
    """One thing that a call must satisfy, under the label that its diagnostics carry."""

    label: str
    text: str
    severity: Literal["error", "warning"] = "error"


class Field(Generic[T]):
    """A named part of the op, read from the live IR at each access."""

    is_variadic: ClassVar[bool] = False
    name = "?"

    def __init__(self, label: str | None = None) -> None:
        self.label = "" if label is None else arguments.symbol_name(label, "label")

    def __set_name__(self, owner: type, name: str) -> None:
        self.name, self.label = name, self.label or name

    @overload
    def __get__(self, adaptor: None, owner: type) -> Self: ...
    @overload
    def __get__(self, adaptor: object, owner: type) -> T: ...
    def __get__(self, adaptor: Any, owner: type) -> Any:
        return self if adaptor is None else adaptor._read(self)

    @functools.cached_property
    def rule(self) -> Rule:
        """What the declaration demands."""
        return Rule(self.label, f"{self.name} to be one function with a body")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.label}: {self.rule.text}>"


def column_major(rank: int) -> tuple[int, ...]:
    """The layout that LAPACK wants, at any rank: each matrix lies column by column."""
    order = list(reversed(range(arguments.integer(rank, "rank", minimum=0))))
    return (*order[1::-1], *order[2:])


class ValueField(Field[T]):
    optional = False
    aliases: str | None = None

    def __init__(
        self,
        label: str | None = None,
        type: TensorOf | str | None = None,
        *,
        layout: LayoutRule | None = None,
    ) -> None:
        super().__init__(label)
        if label is not None and "[" in label and type is None:
            raise ValueError(f"the first argument is a label: write type={label!r}")
        if not isinstance(type, TensorOf | str | None):
            raise arguments.wrong_type("type", "a pattern such as 'f32[n]', or a TensorOf", type)
        self.type = type
        self.pattern = Pattern(type) if isinstance(type, str) else None
        if layout is None or callable(layout):
            self.layout: Any = layout
        elif isinstance(layout, Layout) and layout != Layout(layout.minor_to_major):
            raise ValueError(f"layout can hold only an order, got {layout}")
        else:
            self.layout = as_permutation(getattr(layout, "minor_to_major", layout), "layout")

    def order_for(self, type: ir.Type) -> tuple[int, ...] | None:
        """The minor-to-major order that is declared for a value of `type`, if any is."""
        if self.layout is None or not isinstance(type, ir.RankedTensorType):
            return None
        return tuple(self.layout(type.rank) if callable(self.layout) else self.layout)

    @functools.cached_property
    def rule(self) -> Rule:
        """What the declaration demands."""
        subject = f"each of {self.name}" if self.is_variadic else self.name
        wanted = self.pattern or f"a {self.type or 'value'}"
        return Rule(self.label, f"{subject} to be {wanted}")


class Operand(ValueField[Value]):
    """Declares one operand: its label, its type (by default, any) and its layout.

    `type` is a pattern or a `TensorOf`. An `optional` operand may be left off the end of a call,
    and then reads as None.
    """

    def __init__(
        self,
        label: str | None = None,
        type: TensorOf | str | None = None,
        *,
        layout: LayoutRule | None = None,
        optional: bool = False,
    ) -> None:
        super().__init__(label, type, layout=layout)
        self.optional = arguments.boolean(optional, "optional")


class Operands(ValueField[list[Value]]):
    """Declares N operands. Every such group of an op has the same N."""

    is_variadic = True


class Result(ValueField[Value]):
    """Declares one result. `aliases` names the operand whose buffer it takes over."""

    def __init__(
        self,
        label: str | None = None,
        type: TensorOf | str | None = None,
        *,
        layout: LayoutRule | None = None,
        aliases: str | None = None,
    ) -> None:
        super().__init__(label, type, layout=layout)
        self.aliases = None if aliases is None else arguments.symbol_name(aliases, "aliases")


class Results(ValueField[list[Value]]):
    """Declares any number of results. Every such group of an op has the same size."""

    is_variadic = True


class Callee(Field[func.FuncOp]):
    """Declares the op's one entry of `called_computations`."""


class Attr(Field[Any]):
    """Declares an entry of the typed config: a number of `dtype`, a `bool` or a `str`.

    With `array`, or with a default that is a sequence, it is a vector of numbers. An entry with
    no default is required.
    """

    def __init__(self, dtype: Any, *, default: Any = None, array: bool = False) -> None:
        super().__init__()
        self.dtype = None if dtype is str else element_info(dtype).dtype
        self.is_array = arguments.boolean(array, "array") or np.ndim(default) > 0
        if self.is_array and (self.dtype is None or self.dtype == np.bool_):
            raise ValueError("an array attribute holds numbers: XLA's FFI decodes no other")
        if self.dtype is not None and element_info(self.dtype).kind == "c":
            raise ValueError("dtype: XLA's FFI decodes no complex attribute; declare its two parts")
        self.default = None if default is None else self.convert(default, "default")

    @functools.cached_property
    def rule(self) -> Rule:
        """What the declaration demands."""
        kind = (
            "a str"
            if self.dtype is None
            else f"an array of {self.dtype}"
            if self.is_array
            else f"of type {self.dtype}"
        )
        return Rule(self.label, f"{self.name} to be {kind}")

    def convert(self, value: Any, name: str) -> Any:
        """A caller's value, as it reads back from a call."""
        if self.dtype is None:
            return arguments.instance(value, str, name)
        if self.dtype == np.bool_:
            return arguments.boolean(value, name)
        if isinstance(value, (str, bytes, bool, np.bool_)) or value is None:
            raise arguments.wrong_type(name, "numbers" if self.is_array else "a number", value)
        numbers = as_array(value, self.dtype, name)
        if numbers.ndim != self.is_array:
            raise arguments.wrong_type(
                name, "a flat sequence" if self.is_array else "one number", value
            )
        return numbers.copy()[()]

    def decode(self, attribute: Any) -> Any:
        """The value of a call's entry, or of a missing one. None says that it does not fit."""
        if attribute is None:
            return self.default
        found = from_attribute(attribute)
        if self.dtype is None or self.dtype == np.bool_:
            return found if isinstance(found, str if self.dtype is None else bool) else None
        if isinstance(found, ir.Attribute):
            try:
                found = to_numpy(found)  # Such as `array<i64: 1, 2>`.
            except TypeError:
                return None
        if isinstance(found, np.ndarray) != self.is_array or isinstance(found, (list, dict)):
            return None
        numbers = np.asarray(found)
        return numbers[()] if (numbers.dtype, numbers.ndim) == (self.dtype, self.is_array) else None


class Element:
    """Declares an element type for patterns to share: of certain kinds, or one of some dtypes.

    On a call it reads as a NumPy dtype.
    """

    name = "?"

    def __init__(self, *allowed: Any) -> None:
        self.kinds = ElementKind(0) if allowed else ElementKind.ANY
        self.dtypes = [
            element_info(a, "allowed") for a in allowed if not isinstance(a, ElementKind)
        ]
        for kinds in (a for a in allowed if isinstance(a, ElementKind)):
            self.kinds |= kinds

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    @overload
    def __get__(self, adaptor: None, owner: type) -> Self: ...
    @overload
    def __get__(self, adaptor: object, owner: type) -> np.dtype[Any]: ...
    def __get__(self, adaptor: Any, owner: type) -> Any:
        return self if adaptor is None else adaptor._element(self)

    def accepts(self, element: ir.Type) -> bool:
        """Whether it may stand for `element`."""
        return kind_of(element) in self.kinds or any(str(element) == r.mlir for r in self.dtypes)

    def __str__(self) -> str:
        kinds = [str(TensorOf(self.kinds)).removeprefix("tensor of ")] if self.kinds else []
        return (
            "any type"
            if self.kinds == ElementKind.ANY
            else " or ".join(kinds + [row.mlir for row in self.dtypes])
        )

    def __repr__(self) -> str:
        return f"<Element {self.name}: {self}>"


class Fact(Generic[T]):
    """Decorates a method whose result several constraints share, so that it is computed once.

    `functools.cached_property` does the same, behind a slow lock in Python 3.11.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, adaptor: Any, owner: type) -> T:
        if adaptor is None:
            return self  # type: ignore[return-value]
        known = vars(adaptor)[self._compute.__name__] = self._compute(adaptor)
        return known


@dataclasses.dataclass(frozen=True)
class Constraint:
    rule: Rule
    holds: Callable[[Any], object]


def constraint(
    label: str, rule: str, *, severity: Literal["error", "warning"] = "error"
) -> Callable[[Callable[[Any], object]], Constraint]:
    """Declares a method that returns whether `rule` can hold.

    A diagnostic shows the operands, results and properties that `rule` names. The method is
    skipped if it reads a field that breaks its own declaration, and an exception in it is reported
    as an error. Constraints with the label `arity` run before all others.
    """
    if severity not in ("error", "warning"):
        raise ValueError(f"severity must be 'error' or 'warning', got {severity!r}")
    declared = Rule(
        arguments.symbol_name(label, "label"), arguments.instance(rule, str, "rule"), severity
    )
    return lambda holds: Constraint(declared, holds)
