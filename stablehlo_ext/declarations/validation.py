"""Finding the mistakes in a declaration, so that its class statement fails."""

from __future__ import annotations

import itertools

from stablehlo_ext.declarations.fields import Attr, DerivativeRule, Element, Field
from stablehlo_ext.declarations.schema import Schema
from stablehlo_ext.types.dtypes import BY_HLO


def validate_declaration(cls: type, schema: Schema) -> None:
    """Raises a ValueError that names the first member of `cls` with a mistake."""
    _validate_members(schema)
    _validate_elements(schema)
    _validate_sizes(schema)
    _validate_layouts(schema)
    _validate_aliases(schema)
    _validate_derivative_rules(cls, schema)


def _validate_members(schema: Schema) -> None:
    for name, member in schema.members.items():
        if isinstance(member, Field | Element) and member.name != name:
            raise schema.error(
                name, f"is the same object as {member.name}; declare each separately"
            )
        if isinstance(member, type) and issubclass(member, Field | Element):
            raise schema.error(name, f"is the class {member.__name__}; call it")
        if isinstance(member, tuple) and any(isinstance(m, Field | Element) for m in member):
            raise schema.error(name, "is a tuple; is there a stray comma?")
    for earlier, later in itertools.pairwise(schema.operands):
        if earlier.optional and not later.optional:
            raise schema.error(earlier.name, f"is optional, so it must come after {later.name}")
    if any(f.optional for f in schema.operands) and any(f.is_variadic for f in schema.operands):
        raise schema.error(schema.operands[-1].name, "cannot be optional beside a group")


def _validate_elements(schema: Schema) -> None:
    bound = {pattern.element for _, pattern in schema.patterned if pattern.conversion is None}
    for name in schema.elements.keys() & BY_HLO.keys():
        raise schema.error(name, "is the name of a dtype; give the Element another name")
    for field, pattern in schema.patterned:
        if pattern.element in BY_HLO:
            continue
        if pattern.element not in schema.elements:
            cause = "is neither an Element of this class nor a dtype such as f32, s32 or pred"
            raise schema.error(field.name, f"in {pattern}, {pattern.element} {cause}")
        if pattern.element not in bound:
            raise schema.error(field.name, f"in {pattern}, nothing binds {pattern.element}")
    for attr in schema.attrs:
        if attr.element and attr.element.name not in bound & schema.elements.keys():
            raise schema.error(attr.name, "its Element must be the type of an operand or a result")


def _validate_sizes(schema: Schema) -> None:
    integers = {attr.name: attr for attr in schema.integer_attrs}
    declared = {size.name for size in schema.sizes} | integers.keys()
    bound = declared | {name for _, pattern in schema.patterned for name in pattern.binds}
    stars = schema.stars | {name for name, attr in integers.items() if attr.is_array}
    for field, pattern in schema.patterned:
        for name in pattern.names:
            is_attr = isinstance(schema.fields.get(name), Attr)
            if name not in bound:
                raise schema.error(field.name, f"in {pattern}, nothing binds the size {name}")
            if name in schema.elements or (is_attr and name not in integers):
                raise schema.error(field.name, f"in {pattern}, {name} is not an integer")
            is_star = name == pattern.star and pattern.names.count(name) == 1
            if (name in stars) != is_star or (is_attr and integers[name].is_array != is_star):
                raise schema.error(field.name, f"{name} is both one size and a *list of sizes")
    used = {name for _, pattern in schema.patterned for name in pattern.names}
    for size in schema.sizes:
        if size.name not in used and not size.value:
            raise schema.error(size.name, "is in no pattern; use it in one, or give it value=")
    visible = [f.pattern for f in (*schema.operands, *schema.outputs) if f.pattern]
    known = declared | {name for pattern in visible for name in pattern.binds}
    for field, pattern in schema.patterned:
        for name in pattern.names if field in schema.scratch else ():
            if name not in known:
                cause = f"nothing binds the size {name}; declare `{name} = Size(value=...)`"
                raise schema.error(field.name, f"in {pattern}, {cause}")


def _validate_layouts(schema: Schema) -> None:
    for field, pattern in schema.patterned:
        if not isinstance(field.layout, tuple):
            continue
        if pattern.star is not None:
            cause = f"{pattern} has no fixed rank, so its layout must be a function of the rank"
            raise schema.error(field.name, cause)
        if len(field.layout) != len(pattern.sizes):
            raise schema.error(field.name, f"the layout {field.layout} does not fit {pattern}")


def _validate_aliases(schema: Schema) -> None:
    available = {field.name: field for field in schema.operands if not field.is_variadic}
    for result in schema.results:
        if result.aliases is None:
            continue
        if (operand := available.pop(result.aliases, None)) is None:
            cause = "which is not a single operand, or is aliased twice"
            raise schema.error(result.name, f"aliases {result.aliases}, {cause}")
        if operand.pattern and result.pattern and operand.pattern != result.pattern:
            found = f"{result.pattern} and {operand.pattern}"
            raise schema.error(result.name, f"must have the type of {operand.name}, got {found}")
        if operand.layout != result.layout:
            raise schema.error(result.name, f"must have the layout of {operand.name}")


def _validate_derivative_rules(cls: type, schema: Schema) -> None:
    operands = [field.name for field in schema.operands]
    seen: dict[tuple[str, str | None], str] = {}
    for name, rule in schema.members.items():
        if not isinstance(rule, DerivativeRule):
            continue
        if rule.kind == "transpose" and rule.operand not in operands:
            cause = f"{rule.operand} is not one of the operands ({', '.join(operands)})"
            raise schema.error(name, f"is the transpose in {rule.operand}, but {cause}")
        if (
            name in vars(cls)
            and (first := seen.setdefault((rule.kind, rule.operand), name)) != name
        ):
            raise schema.error(name, f"is a second {rule.kind} rule; {first} is the first")
