"""What a call's class declares: operands, results, sizes, attributes, callees and rules."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Generic, Literal, Self, TypeAlias, TypeVar, overload

import numpy as np

from stablehlo_ext._bindings import Value, func, ir
from stablehlo_ext.core import arguments
from stablehlo_ext.declarations.attribute_kinds import AttributeKind, Boolean, Numbers, kind_for
from stablehlo_ext.declarations.patterns import Pattern
from stablehlo_ext.types.dtypes import element_info
from stablehlo_ext.types.hlo_shapes import Layout, as_permutation
from stablehlo_ext.types.kinds import ElementKind, TensorOf, kind_of

T = TypeVar("T")
LayoutRule: TypeAlias = Callable[[int], Iterable[int]] | Iterable[int] | Layout
Combine: TypeAlias = Literal["sum", "max", "min"]


@dataclasses.dataclass(frozen=True)
class Rule:
    """A condition that a call must satisfy, and the label of the diagnostics that report it."""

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
        """The condition that this field puts on a call."""
        return Rule(self.label, f"{self.name} to be one function with a body")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.label}: {self.rule.text}>"


def column_major(rank: int) -> tuple[int, ...]:
    """Returns LAPACK's layout for any rank: each matrix is stored column by column."""
    order = list(reversed(range(arguments.integer(rank, "rank", minimum=0))))
    return (*order[1::-1], *order[2:])


class ValueField(Field[T]):
    """An operand, a result, or a group of either."""

    optional = False
    is_size = False
    aliases: str | None = None
    residual = False
    combine: Combine | None = None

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
        """Returns the declared minor-to-major order for a value of `type`, or None."""
        if self.layout is None or not isinstance(type, ir.RankedTensorType):
            return None
        return tuple(self.layout(type.rank) if callable(self.layout) else self.layout)

    @functools.cached_property
    def rule(self) -> Rule:
        """The condition that this field puts on a call."""
        subject = f"each of {self.name}" if self.is_variadic else self.name
        wanted = self.pattern or f"a {self.type or 'value'}"
        return Rule(self.label, f"{subject} to be {wanted}")


class Operand(ValueField[Value]):
    """Declares one operand: its label, its type (by default, any) and its layout.

    `type` is a pattern or a `TensorOf`. An `optional` operand may be omitted from the end of a
    call, and then reads as None. `is_size` marks an integer operand whose value decides the shape
    of a result, such as the `k` of a top-k. `specialize` and `evaluate` make it a constant.
    """

    def __init__(
        self,
        label: str | None = None,
        type: TensorOf | str | None = None,
        *,
        layout: LayoutRule | None = None,
        optional: bool = False,
        is_size: bool = False,
    ) -> None:
        super().__init__(label, type, layout=layout)
        self.optional = arguments.boolean(optional, "optional")
        self.is_size = arguments.boolean(is_size, "is_size")


class Operands(ValueField[list[Value]]):
    """Declares a group of N operands. All the operand groups of an op have the same N."""

    is_variadic = True


class Result(ValueField[Value]):
    """Declares one result.

    `aliases` names the operand whose buffer it reuses. A `residual` is computed for the derivative
    rules, and the JAX function does not return it. `combine` says how to join the results of
    several shards when this result lacks a size that is split over devices.
    """

    def __init__(
        self,
        label: str | None = None,
        type: TensorOf | str | None = None,
        *,
        layout: LayoutRule | None = None,
        aliases: str | None = None,
        residual: bool = False,
        combine: Combine | None = None,
    ) -> None:
        super().__init__(label, type, layout=layout)
        self.aliases = None if aliases is None else arguments.symbol_name(aliases, "aliases")
        self.residual = arguments.boolean(residual, "residual")
        if combine not in (None, "sum", "max", "min"):
            raise ValueError(f"combine must be 'sum', 'max' or 'min', got {combine!r}")
        self.combine = combine


class Results(ValueField[list[Value]]):
    """Declares a group of N results. All the result groups of an op have the same N."""

    is_variadic = True


class Scratch(ValueField[Value]):
    """Declares a workspace for the handler: a result that comes after all the others.

    Neither the JAX function nor `decompose` returns it.
    """

    def __init__(
        self, label: str | None = None, type: str | None = None, *, layout: LayoutRule | None = None
    ) -> None:
        super().__init__(label, type, layout=layout)
        if self.pattern is None:
            raise arguments.wrong_type("type", "a pattern such as 'u8[nbytes]'", type)


class Callee(Field[func.FuncOp]):
    """Declares the op's one entry of `called_computations`."""


class Size(Field[Any]):
    """Declares a size of the patterns, so that a call can read it by name.

    It reads as an int, as None while it is dynamic, or as a tuple for a `*name`. If no operand
    binds it, the caller passes it by keyword. `value` computes it from the call's other sizes,
    elements and attributes instead. `independent` promises that the entries along this size do not
    affect each other, so that it can be split over devices, and `vmap` can fold its axis into it.
    """

    def __init__(
        self, *, value: Callable[[Any], Any] | None = None, independent: bool = False
    ) -> None:
        super().__init__()
        self.value = _as_computation(value)
        self.independent = arguments.boolean(independent, "independent")
        if self.independent and value is not None:
            raise ValueError("a Size with value= cannot be independent")

    @functools.cached_property
    def rule(self) -> Rule:
        """The condition that this field puts on a call."""
        return Rule(self.label, f"{self.name} to be {'as computed' if self.value else 'a size'}")


class Attr(Field[Any]):
    """Declares an entry of the typed config.

    `dtype` is a NumPy dtype, an `Element`, `bool`, `str`, `bytes`, an `IntEnum`, or a dataclass
    whose fields have such types. With `array`, or with a default that is a sequence, the entry is
    an array of numbers. An entry with no default is required. `value` computes the entry from the
    call's sizes, elements and other attributes, and the caller then cannot pass it.
    """

    def __init__(
        self,
        dtype: Any,
        *,
        default: Any = None,
        array: bool = False,
        value: Callable[[Any], Any] | None = None,
    ) -> None:
        super().__init__()
        self.is_array = arguments.boolean(array, "array") or np.ndim(default) > 0
        self.element = dtype if isinstance(dtype, Element) else None
        self.value = _as_computation(value)
        if value is not None and default is not None:
            raise ValueError("an Attr takes default= or value=, not both")
        self.kind: AttributeKind = (
            Numbers(None, self.is_array, self.element.name)
            if self.element
            else kind_for(dtype, "dtype", is_array=self.is_array)
        )
        self.dtype = self.kind.dtype if isinstance(self.kind, Numbers) else None
        if isinstance(self.kind, Boolean):
            self.dtype = np.dtype(np.bool_)
        self.default = None if default is None else self.convert(default, "default")

    def __set_name__(self, owner: type, name: str) -> None:
        super().__set_name__(owner, name)
        if self.element:  # An Element of the same class has only now got its name.
            self.kind = Numbers(None, self.is_array, self.element.name)

    @functools.cached_property
    def rule(self) -> Rule:
        """The condition that this field puts on a call."""
        computed = ", as computed" if self.value else ""
        return Rule(self.label, f"{self.name} to be {self.kind.description}{computed}")

    def convert(self, value: Any, name: str) -> Any:
        """Checks a caller's value, and returns it as it reads back from a call."""
        return self.kind.convert(value, name)

    def decode(self, attribute: Any) -> Any:
        """Returns the value of a call's entry, or None if the entry has another kind.

        A missing entry is passed as None, and gives the default.
        """
        return self.default if attribute is None else self.kind.decode(attribute)


def kind_in_call(attr: Attr, dtype_of: Callable[[str], np.dtype[Any]]) -> AttributeKind:
    """Returns an attribute's kind in a call whose `Element`s have the dtypes `dtype_of(name)`."""
    if attr.element is None:
        return attr.kind
    dtype = dtype_of(attr.element.name)
    return Boolean() if dtype == np.bool_ else Numbers(dtype, attr.is_array)


def _as_computation(value: Callable[[Any], Any] | None) -> Callable[[Any], Any] | None:
    if value is not None and not callable(value):
        raise arguments.wrong_type("value", "a function of the call, as in `lambda self: 4`", value)
    return value


class Element:
    """Declares an element type that patterns can share. On a call it reads as a NumPy dtype.

    Each of `allowed` is a dtype or a kind, such as `FLOAT`. With none, every type is allowed.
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
        return self if adaptor is None else adaptor._read(self)

    def accepts(self, element: ir.Type) -> bool:
        """Returns whether `element` is one of the allowed types."""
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


@dataclasses.dataclass(frozen=True)
class DerivativeRule:
    """A function that `vjp`, `jvp` or `transpose` has marked, as a member of a declaration."""

    kind: Literal["vjp", "jvp", "transpose"]
    function: Callable[..., Any]
    operand: str | None = None  # For a transpose: the operand in which the kernel is linear.


@dataclasses.dataclass(frozen=True)
class Constraint:
    """A method that `constraint` has marked, as a member of a declaration."""

    rule: Rule
    holds: Callable[[Any], object]


def constraint(
    label: str, rule: str, *, severity: Literal["error", "warning"] = "error"
) -> Callable[[Callable[[Any], object]], Constraint]:
    """Declares a method that returns whether `rule` can hold.

    A diagnostic shows the operands, results and properties that `rule` names. The method is
    skipped if it reads a field that violates its own declaration. An exception in it is reported
    as an error. Constraints with the label `arity` run before all others.
    """
    if severity not in ("error", "warning"):
        raise ValueError(f"severity must be 'error' or 'warning', got {severity!r}")
    declared = Rule(
        arguments.symbol_name(label, "label"), arguments.instance(rule, str, "rule"), severity
    )
    return lambda holds: Constraint(declared, holds)
