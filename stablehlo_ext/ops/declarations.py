"""What a pseudo-op's class declares: operands, results, a callee and constraints."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar, overload

from stablehlo_ext._bindings import Value, func
from stablehlo_ext.core import arguments
from stablehlo_ext.ops.kinds import TensorOf

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Rule:
    """One thing that a pseudo-op must satisfy, under the label that its diagnostics carry."""

    label: str
    text: str
    severity: Literal["error", "warning"] = "error"


class Field(Generic[T]):
    """A named part of the op, read from the live IR at each access."""

    is_variadic: ClassVar[bool] = False
    name = "?"

    def __init__(self, label: str) -> None:
        self.label = arguments.symbol_name(label, "label")

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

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


class ValueField(Field[T]):
    def __init__(self, label: str, type: TensorOf | None = None) -> None:
        super().__init__(label)
        self.type = None if type is None else arguments.instance(type, TensorOf, "type")

    @functools.cached_property
    def rule(self) -> Rule:
        """What the declaration demands."""
        subject = f"each of {self.name}" if self.is_variadic else self.name
        return Rule(self.label, f"{subject} to be a {self.type or 'value'}")


class Operand(ValueField[Value]):
    """Declares one operand, with its label and the tensors it takes (by default, any value)."""


class Operands(ValueField[list[Value]]):
    """Declares N operands. Every such group of an op has the same N."""

    is_variadic = True


class Result(ValueField[Value]):
    """Declares one result."""


class Results(ValueField[list[Value]]):
    """Declares any number of results. Every such group of an op has the same size."""

    is_variadic = True


class Callee(Field[func.FuncOp]):
    """Declares the op's one entry of `called_computations`."""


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
    skipped if it reads a field that breaks its own declaration. Constraints with the label
    `arity` run before all others.
    """
    if severity not in ("error", "warning"):
        raise ValueError(f"severity must be 'error' or 'warning', got {severity!r}")
    declared = Rule(
        arguments.symbol_name(label, "label"), arguments.instance(rule, str, "rule"), severity
    )
    return lambda holds: Constraint(declared, holds)
