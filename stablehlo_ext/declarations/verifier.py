"""Checking one call against all the rules of its declaration."""

from __future__ import annotations

import contextlib
import copy
import re
from typing import Any, TypeAlias

from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.literals import constant_integers
from stablehlo_ext.attributes.values import options_of
from stablehlo_ext.core.diagnostics import Diagnostic
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.declarations.computed import ComputedFields, UnknownValueError
from stablehlo_ext.declarations.fields import (
    Attr,
    Constraint,
    Element,
    Field,
    Rule,
    Size,
    kind_in_call,
)
from stablehlo_ext.declarations.patterns import format_size
from stablehlo_ext.declarations.schema import Members, Schema, members_of
from stablehlo_ext.declarations.targets import targets_of
from stablehlo_ext.ops.shape_operands import SHAPE_INDICES
from stablehlo_ext.ops.symbols import Symbols, signature_of, symbol_of
from stablehlo_ext.types.dims import UnrankedError, compatible, is_dynamic, tensor_type
from stablehlo_ext.types.dtypes import as_element_type

ARITY = Rule("arity", "the declared number of operands and results")

# A violated rule with its diagnostic, or a rule that could not be checked, with None.
Violation: TypeAlias = tuple[Rule, Diagnostic | None]


class UndecidableError(Exception):
    """A constraint read a field that has already been reported as invalid."""


class Verifier:
    """Checks one `DeclaredCall`, and changes neither the adaptor nor its op.

    Constraints run on `view`, a copy of the adaptor. Its fields come from `valid`, which holds only
    those that passed their own checks. Reading any other field raises `UndecidableError`, so one
    mistake is reported once. Whatever a constraint caches on `view` is discarded with it.
    """

    def __init__(self, call: Any, symbols: Symbols) -> None:
        self.schema: Schema = call._schema
        self.symbols = symbols
        self.valid: dict[str, Any] = {}
        self.violations: list[Violation] = []
        self.view = copy.copy(call)

    def run(self) -> list[Violation]:
        """Returns each rule that is violated or could not be checked."""
        view, attribute_rule = self.view, self.view._attribute_rule
        self.violations += [(attribute_rule, found) for found in view._attribute_findings()]
        segments = view._segments()
        if isinstance(segments, Diagnostic):
            self.violations.append(
                (ARITY if segments.label == "arity" else attribute_rule, segments)
            )
            return self.violations + [(r, None) for r in view.rules if r is not attribute_rule]
        self.valid |= segments
        view._field_reader = self._read
        try:
            self._check_fields_and_constraints()
        finally:
            view._field_reader = None  # Otherwise a reference cycle would keep the op's handles.
        return self.violations

    def _check_fields_and_constraints(self) -> None:
        schema = self.schema
        self._check_shape_operands()
        self._check_attrs([attr for attr in schema.attrs if attr.element is None])
        if miscounts := self._check_constraints(schema.arity_constraints):
            self.violations += miscounts + [(rule, None) for rule in self.view.rules[2:]]
            return
        self._check_types({})
        self._check_attrs([attr for attr in schema.attrs if attr.element is not None])
        if schema.computed:
            self._check_computed_fields()
        for callee in schema.callees:
            found = self.view._callee(callee, self.symbols)
            self._record(callee, found if isinstance(found, Diagnostic) else found.opview)
        self.violations += self.view._buffer_violations()
        self.violations += self._check_constraints(schema.other_constraints)

    def _read(self, field: Field[Any] | Element) -> Any:
        if field.name in self.valid:
            return self.valid[field.name]
        if isinstance(field, Element):
            return self.view._read_element(field)
        if isinstance(field, Size) and all(rule != field.rule for rule, d in self.violations if d):
            with contextlib.suppress(ValueError):  # Computing it failed, which is reported too.
                return self.view._read_size(field)
        raise UndecidableError

    def _record(self, field: Field[Any], found: Any) -> None:
        """Records the value of a field, or else the diagnostic that makes it invalid."""
        if isinstance(found, Diagnostic):
            self.violations.append((field.rule, found))
            self.valid.pop(field.name, None)
        else:
            self.valid[field.name] = found

    def _reject(self, field: Field[Any], cause: str) -> None:
        self._record(field, self.view._report(field.label, cause))

    def _check_shape_operands(self) -> None:
        view = self.view
        if SHAPE_INDICES not in view.operation.attributes:
            return
        if cause := view._shape_operands_error():
            self.violations.append((view._attribute_rule, view._report("attribute", cause)))
        else:
            view._shape_operands = view.result_shapes

    def _check_attrs(self, attrs: list[Attr]) -> None:
        config = options_of(self.view.operation) if attrs else {}
        for attr in attrs:
            try:
                self._record(attr, self.view._decode_attr(attr, config))
            except UndecidableError:  # The operand that binds its Element is invalid.
                self.violations.append((attr.rule, None))
            except (TypeError, ValueError) as error:  # Its Element is unbound, or is no dtype.
                self._reject(attr, f"expects {attr.rule.text}, but {error}")

    def _check_types(self, computed_sizes: dict[str, Any]) -> None:
        schema = self.schema
        sizes = schema.sizes_in(self.valid | self.view._stored_sizes() | computed_sizes)
        for name, cause in self._type_errors(sizes).items():
            self._reject(schema.fields[name], cause)

    def _type_errors(self, sizes: dict[str, Any]) -> dict[str, str]:
        schema, view, types = self.schema, self.view, self._types()
        rows = targets_of(type(view))[view.call_target_name] if schema.elements else []
        if not rows:
            return schema.type_errors(types, sizes)
        # This target is only for some dtypes, so the first Element must be one of them.
        element = next(iter(schema.elements))
        allowed = [as_element_type(row.dtype, view.operation.context) for row in rows]
        bindings = dict(sizes)
        if not schema.type_errors(types, bindings) and bindings.get(element) in allowed:
            return {}
        return schema.type_errors(types, sizes | {element: allowed[0]})

    def _types(self) -> Members[ir.Type]:
        """Returns the type of each valid value. A constant shape operand refines its result's."""
        types = [(f, value.type) for f, value in members_of(self.schema.operands, self.valid)]
        for field, result in members_of(self.schema.results, self.valid):
            type = result.type
            is_refined = self.view._shape_operands and self.schema.patterned
            if is_refined and isinstance(type, ir.RankedTensorType):
                type = tensor_type(self.view._result_dims(result), type.element_type)
            types.append((field, type))
        return types

    def _check_computed_fields(self) -> None:
        try:
            known = self.view._known_values()
        except UndecidableError:
            self.violations += [(field.rule, None) for field in self.schema.computed]
            return
        computed, sizes = ComputedFields(type(self.view), known), {}
        for field in self.schema.computed:
            try:
                wanted = computed.value(field)
            except UnknownValueError:
                self.violations.append((field.rule, None))
                continue
            except ValueError as error:
                self._reject(field, str(error))
                continue
            if isinstance(field, Attr):
                self._check_computed_attr(field, wanted)
            elif _can_be_equal(found := known.get(field.name), wanted):
                sizes[field.name] = self.valid[field.name] = wanted
            else:
                wanted, found = format_size(wanted), format_size(found)
                self._reject(
                    field, f"expects {field.name} to be {wanted}, as computed, got {found}"
                )
        if sizes:  # A pattern may use them inside an expression.
            self._check_types(sizes)

    def _check_computed_attr(self, attr: Attr, wanted: Any) -> None:
        if (found := self.valid.get(attr.name)) is None:
            return
        kind = kind_in_call(attr, lambda name: getattr(self.view, name))
        if kind.fingerprint(found) != kind.fingerprint(wanted):
            wanted, found = describe(wanted), describe(found)
            self._reject(attr, f"expects {attr.name} to be {wanted}, as computed, got {found}")

    def _check_constraints(self, constraints: list[Constraint]) -> list[Violation]:
        violations: list[Violation] = []
        view, op = self.view, self.view.operation
        for constraint in constraints:
            rule = constraint.rule
            try:
                if constraint.holds(view):
                    continue
            except (UndecidableError, UnrankedError):
                violations.append((rule, None))
            except Exception as error:
                values = (*op.operands, *op.results)
                if isinstance(error, TypeError) and any(is_dynamic(v.type) for v in values):
                    violations.append((rule, None))  # It did arithmetic on a size that is None.
                    continue
                cause = f"expects {rule.text}, but checking it raised {error!r}"
                violations.append((rule, view._report(rule.label, cause)))
            else:
                cause = f"expects {rule.text}, got {self._values_named_in(rule.text)}"
                violations.append((rule, view._report(rule.label, cause, rule.severity)))
        return violations

    def _values_named_in(self, text: str) -> str:
        """Describes the fields that a rule's text names, in order, and then the properties."""
        words, cls = dict.fromkeys(re.findall(r"\w+", text)), type(self.view)
        names = [name for name in self.schema.fields if name in words]
        names += [word for word in words if isinstance(getattr(cls, word, None), property)]
        names = names or list(self.schema.fields)
        if self.view._shape_operands and "shape" in words:
            names.append("result_shapes")
        return ", ".join(f"{name}: {self._describe(name)}" for name in names)

    def _describe(self, name: str) -> str:
        try:
            return describe(getattr(self.view, name))
        except Exception:  # A user's property may raise anything.
            attribute = self.view._attribute(name)
            return "missing or invalid" if attribute is None else str(attribute)[:200]


def _can_be_equal(found: Any, wanted: Any) -> bool:
    return compatible(found, wanted) if isinstance(wanted, tuple) else compatible([found], [wanted])


def describe(found: object) -> str:
    """Formats the value of a field for a message: its types, with the values of small constants."""
    if isinstance(found, list) and all(isinstance(item, ir.Value) for item in found):
        return f"({', '.join(map(describe, found))})"
    if isinstance(found, ir.Value):
        numbers = constant_integers(found)
        if not numbers or len(numbers) > 32:
            return str(found.type)
        is_scalar = ir.ShapedType(found.type).rank == 0
        return f"{found.type} = {numbers[0] if is_scalar else numbers}"
    if isinstance(found, ir.OpView):
        return f"@{printable(symbol_of(found.operation))} {signature_of(found.operation)}"
    return str(found)[:400]
