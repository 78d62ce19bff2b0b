"""A declaration's parts, gathered from its class and checked at the class statement."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from stablehlo_ext.core import arguments
from stablehlo_ext.ops.declarations import (
    Attr,
    Callee,
    Constraint,
    Element,
    Field,
    Operand,
    Operands,
    Result,
    Results,
    ValueField,
)
from stablehlo_ext.ops.kinds import TensorOf
from stablehlo_ext.types.dtypes import BY_HLO, ElementType, element_info

T = TypeVar("T")


class Schema:
    def __init__(self, cls: type) -> None:
        self.name = cls.__name__
        members = {name: m for base in reversed(cls.__mro__) for name, m in vars(base).items()}
        # A field that overrides another keeps its position; one that overrides a property does not.
        declared = (m for base in reversed(cls.__mro__) for m in vars(base).values())
        order = dict.fromkeys(m.name for m in declared if isinstance(m, Field))
        self.fields = {name: members[name] for name in order if isinstance(members[name], Field)}
        fields = self.fields.values()
        self.operands: list[ValueField[Any]] = [
            f for f in fields if isinstance(f, (Operand, Operands))
        ]
        self.results: list[ValueField[Any]] = [
            f for f in fields if isinstance(f, (Result, Results))
        ]
        self.values = self.operands + self.results
        self.patterned = [(f, f.pattern) for f in self.values if f.pattern is not None]
        self._kinds = [(f, f.type) for f in self.values if isinstance(f.type, TensorOf)]
        self.callees = [f for f in fields if isinstance(f, Callee)]
        self.attrs = [f for f in fields if isinstance(f, Attr)]
        self.elements = {name: m for name, m in members.items() if isinstance(m, Element)}
        self.constraints = [m for m in members.values() if isinstance(m, Constraint)]
        self.arity_constraints = [c for c in self.constraints if c.rule.label == "arity"]
        self.other_constraints = [c for c in self.constraints if c.rule.label != "arity"]
        self._members = members

    def size_attrs(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the attributes' `values` that can stand for sizes."""
        return {
            attr.name: tuple(map(int, value)) if attr.is_array else int(value)
            for attr in self.attrs
            if (value := values.get(attr.name)) is not None and _holds_integers(attr)
        }

    def check(self) -> None:
        for name, member in self._members.items():
            if isinstance(member, (Field, Element)) and member.name != name:
                raise self.mistake(name, f"is the same object as {member.name}; declare each anew")
            if isinstance(member, type) and issubclass(member, (Field, Element)):
                raise self.mistake(name, f"is the class {member.__name__}; call it")
            if isinstance(member, tuple) and any(isinstance(m, (Field, Element)) for m in member):
                raise self.mistake(name, "is a tuple; is there a stray comma?")
        for earlier, later in itertools.pairwise(self.operands):
            if earlier.optional and not later.optional:
                raise self.mistake(earlier.name, f"is optional, so it must come after {later.name}")
        if any(f.optional for f in self.operands) and any(f.is_variadic for f in self.operands):
            raise self.mistake(self.operands[-1].name, "cannot be optional beside a group")
        self._check_patterns()
        self._check_aliases()

    def _check_patterns(self) -> None:
        patterns = [pattern for _, pattern in self.patterned]
        numbers = {attr.name: attr for attr in self.attrs if _holds_integers(attr)}
        bound = {name for pattern in patterns for name in pattern.binds} | set(numbers)
        stars = {pattern.star for pattern in patterns} | {n for n in numbers if numbers[n].is_array}
        plain_elements = {pattern.element for pattern in patterns if pattern.conversion is None}
        for name in self.elements.keys() & BY_HLO.keys():
            raise self.mistake(name, "is the name of a dtype; give the Element another")
        for field, pattern in self.patterned:
            if pattern.element not in BY_HLO:
                if pattern.element not in self.elements:
                    cause = (
                        "is neither an Element of this class nor a dtype such as f32, s32 or pred"
                    )
                    raise self.mistake(field.name, f"in {pattern}, {pattern.element} {cause}")
                if pattern.element not in plain_elements:
                    raise self.mistake(field.name, f"in {pattern}, nothing binds {pattern.element}")
            for name in pattern.names:
                if name not in bound:
                    raise self.mistake(field.name, f"in {pattern}, nothing binds the size {name}")
                is_attr = isinstance(self.fields.get(name), Attr)
                if name in self.elements or (is_attr and name not in numbers):
                    raise self.mistake(field.name, f"in {pattern}, {name} is not an integer")
                is_star = name == pattern.star and pattern.names.count(name) == 1
                if (name in stars) != is_star or (is_attr and numbers[name].is_array != is_star):
                    raise self.mistake(field.name, f"{name} is both one size and a *list of sizes")
            if isinstance(field.layout, tuple) and pattern.star is not None:
                raise self.mistake(
                    field.name,
                    f"{pattern} has no fixed rank, so its layout must be a function of the rank",
                )
            if isinstance(field.layout, tuple) and len(field.layout) != len(pattern.sizes):
                raise self.mistake(field.name, f"the layout {field.layout} does not fit {pattern}")

    def _check_aliases(self) -> None:
        free = {field.name: field for field in self.operands if not field.is_variadic}
        for result in (field for field in self.results if field.aliases is not None):
            if (operand := free.pop(result.aliases or "", None)) is None:
                cause = "which is no single operand, or is aliased twice"
                raise self.mistake(result.name, f"aliases {result.aliases}, {cause}")
            if operand.pattern and result.pattern and operand.pattern != result.pattern:
                found = f"{result.pattern} and {operand.pattern}"
                raise self.mistake(
                    result.name, f"must have the type of {operand.name}, got {found}"
                )
            if operand.layout != result.layout:
                raise self.mistake(result.name, f"must have the layout of {operand.name}")

    def mistake(self, name: str, cause: str) -> ValueError:
        return ValueError(f"{self.name}.{name}: {cause}")

    def type_faults(self, values: Mapping[str, Any], known: dict[str, Any]) -> dict[str, str]:
        """What is wrong with each field that has `values`. What they bind goes in `known`."""
        faults: dict[str, str] = {}
        for field, kind in self._kinds:
            for value in members_of(field, values):
                if not kind.accepts(value.type):
                    faults.setdefault(field.name, f"expects {field.rule.text}, got {value.type}")
        # Twice, because an expression may use a name that only a later field binds.
        for field, pattern in self.patterned * 2:
            for value in () if field.name in faults else members_of(field, values):
                found, element = pattern.bind(value.type, known), self.elements.get(pattern.element)
                if found is None:
                    faults[field.name] = f"expects {pattern.explained(known)}, got {value.type}"
                elif element and element.name in found and not element.accepts(found[element.name]):
                    wanted = f"{pattern} with {element.name} of {element}"
                    faults[field.name] = f"expects {wanted}, got {value.type}"
                else:
                    known.update(found)
        return faults


def _holds_integers(attr: Attr) -> bool:
    return attr.dtype is not None and element_info(attr.dtype).kind in "iu"


def members_of(field: ValueField[Any], bound: Mapping[str, Any]) -> list[Any]:
    found = bound.get(field.name)
    return [] if found is None else found if field.is_variadic else [found]


def deal(items: Sequence[T], fields: list[ValueField[Any]], noun: str) -> dict[str, Any]:
    """Deals `items` out to `fields`. A ValueError says that their number does not allow it."""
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


def targets_of(cls: Any) -> dict[str, list[ElementType]]:
    """Each name that a declaration goes by, with the element types that it is for, if only some."""
    target = getattr(cls, "target", None)
    if isinstance(target, str):
        return {target: []}
    if not (isinstance(target, (tuple, list, Mapping)) and target):
        raise TypeError(f"{cls.__name__} must set `target` to the name of its custom call")
    name = f"{cls.__name__}.target"
    if not isinstance(target, Mapping):
        return {arguments.symbol_name(entry, name): [] for entry in target}
    found: dict[str, list[ElementType]] = {}
    for dtype, names in target.items():
        for entry in names if isinstance(names, (tuple, list)) else [names]:
            found.setdefault(arguments.symbol_name(entry, name), []).append(
                element_info(dtype, name)
            )
    return found
