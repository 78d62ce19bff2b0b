"""The parts of a declaration, collected from its class, and the shapes that its patterns imply."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from stablehlo_ext._bindings import ir
from stablehlo_ext.declarations.fields import (
    Attr,
    Callee,
    Constraint,
    DerivativeRule,
    Element,
    Field,
    Operand,
    Operands,
    Result,
    Results,
    Scratch,
    Size,
    ValueField,
)
from stablehlo_ext.declarations.formulas import ON_INTEGERS, Arithmetic
from stablehlo_ext.declarations.patterns import Pattern
from stablehlo_ext.types.dtypes import element_info
from stablehlo_ext.types.kinds import TensorOf

T = TypeVar("T")
ValueFields: TypeAlias = list[ValueField[Any]]
# One item for each operand or result, with its field. A group's field occurs once for each member.
Members: TypeAlias = list[tuple[ValueField[Any], T]]


class Schema:
    """The fields and rules of one declaration, in the order of the call."""

    def __init__(self, cls: type) -> None:
        self.name = cls.__name__
        bases = list(reversed(cls.__mro__))
        self.members = {name: m for base in bases for name, m in vars(base).items()}
        # A field that overrides another keeps its position; one that overrides a property does not.
        order = (m.name for base in bases for m in vars(base).values() if isinstance(m, Field))
        self.fields = {n: self.members[n] for n in order if isinstance(self.members[n], Field)}
        fields = self.fields.values()

        self.operands: ValueFields = [f for f in fields if isinstance(f, Operand | Operands)]
        # `outputs` are what a decomposition computes, and `returned` what the JAX function returns.
        self.outputs: ValueFields = [f for f in fields if isinstance(f, Result | Results)]
        self.returned = [f for f in self.outputs if not f.residual]
        self.scratch: ValueFields = [f for f in fields if isinstance(f, Scratch)]
        self.results = self.outputs + self.scratch
        self.values = self.operands + self.results
        self.patterned = [(f, f.pattern) for f in self.values if f.pattern is not None]
        self.callees = [f for f in fields if isinstance(f, Callee)]
        self.attrs = [f for f in fields if isinstance(f, Attr)]
        self.integer_attrs = [attr for attr in self.attrs if _holds_integers(attr)]
        self.sizes = [f for f in fields if isinstance(f, Size)]
        self.elements = {name: m for name, m in self.members.items() if isinstance(m, Element)}
        effectful = self.members.get("effectful")
        self.is_ordered = isinstance(effectful, str) and effectful == "ordered"

        self.stars = {pattern.star for _, pattern in self.patterned if pattern.star}
        by_operands = {name for f in self.operands if f.pattern for name in f.pattern.binds}
        by_types = {name for _, pattern in self.patterned for name in pattern.binds}
        self.computed = [f for f in fields if isinstance(f, Attr | Size) and f.value]
        self.caller_attrs = [attr for attr in self.attrs if not attr.value]
        self.caller_sizes = [s for s in self.sizes if not s.value and s.name not in by_operands]
        # These occur only inside expressions, so no type of a call gives their values.
        self.stored_sizes = [size for size in self.caller_sizes if size.name not in by_types]
        self.independent = [size.name for size in self.sizes if size.independent]
        fixed = {field.name for field in (*self.attrs, *self.computed)}
        if "batch" in self.stars and "batch" not in {*fixed, *self.independent}:
            self.independent.insert(0, "batch")

        self.constraints = [m for m in self.members.values() if isinstance(m, Constraint)]
        self.arity_constraints = [c for c in self.constraints if c.rule.label == "arity"]
        self.other_constraints = [c for c in self.constraints if c.rule.label != "arity"]
        # A subclass's rule replaces its base's, whatever their names.
        self.derivative_rules = {
            (member.kind, member.operand): member
            for base in bases
            for name, member in vars(base).items()
            if isinstance(member, DerivativeRule) and self.members[name] is member
        }

    def error(self, name: str, cause: str) -> ValueError:
        """Returns the error for a mistake in the declaration of the member `name`."""
        return ValueError(f"{self.name}.{name}: {cause}")

    def pattern_of(self, field: ValueField[Any]) -> Pattern | None:
        """Returns a field's pattern, or else that of the operand that it aliases."""
        if field.pattern is None and field.aliases is not None:
            return next((f.pattern for f in self.operands if f.name == field.aliases), None)
        return field.pattern

    def sizes_in(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the sizes that the values of integer attributes and `Size` fields give."""
        sizes = {s.name: values[s.name] for s in self.sizes if values.get(s.name) is not None}
        for attr in self.integer_attrs:
            value = values.get(attr.name)
            if value is not None and value.ndim <= 1:
                sizes[attr.name] = tuple(map(int, value)) if attr.is_array else int(value)
        return sizes

    def infer(
        self,
        shapes: Iterable[tuple[ValueField[Any], Sequence[Any] | None]],
        values: Mapping[str, Any],
        arithmetic: Arithmetic = ON_INTEGERS,
    ) -> InferredShapes:
        """Binds each size name, from `shapes` and from the `values` of attributes and sizes.

        The sizes may be of any kind that `arithmetic` works on. The shapes must already match
        their patterns, and None stands for an unranked one. Where a name has both a static and a
        dynamic size, the static one is kept.
        """
        sizes, by_field = self.sizes_in(values), {}
        for field, shape in shapes:
            if shape is None:
                continue
            by_field[field.name] = tuple(shape)
            for name, part in (field.pattern and field.pattern.split(shape)) or ():
                if name is not None:
                    sizes[name] = _more_static(sizes.get(name), part)
        return InferredShapes(sizes, by_field, arithmetic)

    def type_errors(self, types: Members[ir.Type], bindings: dict[str, Any]) -> dict[str, str]:
        """Returns a message for each field whose type is wrong. Adds to `bindings` in place."""
        errors: dict[str, str] = {}
        for field, type in types:
            if isinstance(field.type, TensorOf) and not field.type.accepts(type):
                errors.setdefault(field.name, f"expects {field.rule.text}, got {type}")
        patterned = [(field, field.pattern, type) for field, type in types if field.pattern]
        # An expression may use a name that only a later field binds, so it is checked again.
        again = [(f, p, type) for f, p, type in patterned if None in p.entries or p.conversion]
        for field, pattern, type in patterned + again:
            if field.name in errors:
                continue
            found, element = pattern.bind(type, bindings), self.elements.get(pattern.element)
            if found is None:
                errors[field.name] = f"expects {pattern.explained(bindings)}, got {type}"
            elif element and element.name in found and not element.accepts(found[element.name]):
                errors[field.name] = (
                    f"expects {pattern} with {element.name} of {element}, got {type}"
                )
            else:
                bindings.update(found)
        return errors


@dataclasses.dataclass(frozen=True)
class InferredShapes:
    """The size of each name in one call, and the shapes that follow from them."""

    sizes: dict[str, Any]
    known_shapes: dict[str, tuple[Any, ...]]
    arithmetic: Arithmetic

    def shape_of(self, field: ValueField[Any]) -> tuple[Any, ...] | None:
        """Returns the shape that a field's pattern or alias implies, or None if there is none.

        A size that the declaration leaves open is None.
        """
        if field.pattern is not None:
            shape = field.pattern.shape(self.sizes, self.arithmetic)
            if field.aliases is None or (shape is not None and all(s is not None for s in shape)):
                return shape
        return self.known_shapes.get(field.aliases or "")


def _more_static(old: Any, new: Any) -> Any:
    if isinstance(old, tuple):
        return tuple(map(_more_static, old, new))
    return new if old is None or (isinstance(new, int) and not isinstance(old, int)) else old


def _holds_integers(attr: Attr) -> bool:
    return attr.dtype is not None and element_info(attr.dtype).kind in "iu"


def values_of(field: ValueField[Any], segments: Mapping[str, Any]) -> list[Any]:
    """Returns a field's entry of `segments` as a list, which is empty if the field is absent."""
    found = segments.get(field.name)
    return [] if found is None else found if field.is_variadic else [found]


def members_of(fields: ValueFields, segments: Mapping[str, Any]) -> Members[Any]:
    """Flattens `segments` into the order of the call, and pairs each item with its field."""
    return [(field, item) for field in fields for item in values_of(field, segments)]


def with_fields(items: Sequence[T], fields: ValueFields) -> Members[T]:
    """Pairs each of `items` with its field. The number of items must be valid."""
    if len(items) == len(fields) and not any(field.is_variadic for field in fields):
        return list(zip(fields, items, strict=True))
    positions = members_of(fields, split_segments(range(len(items)), fields, "value"))
    return [(field, items[i]) for field, i in positions]


def split_segments(items: Sequence[T], fields: ValueFields, noun: str) -> dict[str, Any]:
    """Assigns `items` to `fields`: a list to a group, and None to an absent optional operand.

    Raises ValueError, which calls each item a `noun`, if their number does not fit.
    """
    groups = optional = 0
    for field in fields:
        groups, optional = groups + field.is_variadic, optional + field.optional
    spare = len(items) - (len(fields) - groups)
    if spare < -optional or (spare % groups if groups else spare > 0):
        count = f"{groups}N + {len(fields) - groups}" if groups else str(len(fields))
        count = f"{len(fields) - optional} to {count}" if optional else count
        names = ", ".join(field.name for field in fields)
        raise ValueError(
            f"expects {count} {noun}{'s' * (count != '1')} ({names}), got {len(items)}"
        )
    rest = iter(items)
    return {
        f.name: list(itertools.islice(rest, spare // groups)) if f.is_variadic else next(rest, None)
        for f in fields
    }
