"""What pseudo-ops and kernels share: named fields, rules and a decomposition."""

from __future__ import annotations

import re
import types
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import constant_integers
from stablehlo_ext.attributes.values import options_of
from stablehlo_ext.core import arguments
from stablehlo_ext.core.diagnostics import Diagnostic, VerificationError
from stablehlo_ext.core.lifetime import keep_alive
from stablehlo_ext.core.operations import CUSTOM_CALL, Op, Root, as_operation, find_ops, target_of
from stablehlo_ext.core.text import printable
from stablehlo_ext.ops.adaptor import CustomCallAdaptor
from stablehlo_ext.ops.declarations import Attr, Callee, Constraint, Element, Field, Rule
from stablehlo_ext.ops.patterns import Arithmetic, bind_sizes
from stablehlo_ext.ops.schema import Schema, deal, members_of, targets_of
from stablehlo_ext.ops.sizes import SHAPE_INDICES, shape_operand_indices
from stablehlo_ext.ops.symbols import Symbols, signature_of, symbol_of
from stablehlo_ext.ops.tensor import Tensor, assume, larger, smaller
from stablehlo_ext.types.dims import Dims, UnrankedError, dims_of, is_dynamic, tensor_type
from stablehlo_ext.types.dtypes import as_element_type, ir_type_to_dtype

ON_TENSORS = Arithmetic(smaller, larger)
_ARITY = Rule("arity", "the declared number of operands and results")

Fault: TypeAlias = tuple[Rule, Diagnostic | None]


class _UndecidableError(Exception):
    """A constraint read a field that has already been reported."""


class DeclaredCall(CustomCallAdaptor):
    """The base of `PseudoOpAdaptor` and `Kernel`, which say what attributes a call may carry."""

    target: ClassVar[Any]
    allowed_attributes: ClassVar[Sequence[str]] = ()
    # Filled in from the declarations, so that tests and tables can be held to them.
    fields: ClassVar[dict[str, Field[Any]]] = {}
    rules: ClassVar[tuple[Rule, ...]] = ()

    _schema: ClassVar[Schema]
    _attribute_rule: ClassVar[Rule]
    _is_checking = False
    _shape_operands: list[Value] | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        allowed = arguments.sequence(cls.allowed_attributes, "allowed_attributes")
        schema = cls._schema = Schema(cls)
        cls.allowed_attributes, cls.fields = tuple(allowed), schema.fields
        parts = [*schema.fields.values(), *schema.constraints]
        cls.rules = (_ARITY, cls._attribute_rule, *[part.rule for part in parts])

    def __init__(self, op: Op | CustomCallAdaptor) -> None:
        super().__init__(op)
        if self.call_target_name not in (targets := targets_of(type(self))):
            wanted = " or @".join(targets)
            raise ValueError(f"op must call @{wanted}, got @{printable(self.call_target_name)}")

    @classmethod
    def match(cls, op: Op) -> Self | None:
        """The adaptor for `op`, or None if it is not a call to `target`."""
        operation = as_operation(op, "op")
        is_ours = operation.name == CUSTOM_CALL and target_of(operation) in targets_of(cls)
        return cls(operation) if is_ours else None

    @classmethod
    def find(cls, root: Root) -> list[Self]:
        """An adaptor for each call to `target` at and below `root`."""
        calls = find_ops(as_operation(root, "root"), {CUSTOM_CALL})
        return [adaptor for call in calls if (adaptor := cls.match(call)) is not None]

    def decompose(self) -> Any:
        """Override it to emit what the call means, and to return its results.

        It runs at the place of a call that keeps its rules, and returns values or tensors.
        """
        raise NotImplementedError(f"{type(self).__name__} has no decomposition")

    def tensors(self) -> list[Any]:
        """For `decompose`: each operand field as a `Tensor`, a list of them, or None.

        Sizes that the patterns call equal are shared, so that no operation broadcasts them. A token
        or a tuple stays a value.
        """
        bound, sizes = self._bound_tensors()

        def fitted(tensor: Tensor, field: Any) -> Tensor:
            return (
                assume(tensor, field.pattern.shape(sizes, ON_TENSORS)) if field.pattern else tensor
            )

        lists = [
            [fitted(x, field) for x in members_of(field, bound)] for field in self._schema.operands
        ]
        pairs = zip(self._schema.operands, lists, strict=True)
        return [found if field.is_variadic else next(iter(found), None) for field, found in pairs]

    def _bound_tensors(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The operands as Tensors, by field, and the size of each name in their patterns."""
        schema = self._schema
        values = self._without_shapes(self._op.operands)
        operands = [Tensor(v) if isinstance(v.type, ir.ShapedType) else v for v in values]
        bound = deal(operands, schema.operands, "operand")
        shapes = [
            (pattern, x.shape)
            for field, pattern in schema.patterned
            for x in members_of(field, bound)
        ]
        attrs = schema.size_attrs({attr.name: getattr(self, attr.name) for attr in schema.attrs})
        return bound, bind_sizes(shapes, attrs)

    def _read(self, field: Field[Any]) -> Any:
        if self._is_checking:  # Sound fields are plain attributes by then.
            raise _UndecidableError
        found: Any
        if isinstance(field, Attr):
            found = self._option(field, options_of(self._op))
        else:
            found = self._callee(field, Symbols()) if isinstance(field, Callee) else self._bind()
        if isinstance(found, Diagnostic):
            raise VerificationError(diagnostics=[found])
        if isinstance(field, Attr):
            return found
        if isinstance(field, Callee):
            return keep_alive(found, self._record).opview
        if field.is_variadic:
            return [keep_alive(value, self._record) for value in found[field.name]]
        return keep_alive(found[field.name], self._record)

    def _element(self, element: Element) -> np.dtype[Any]:
        for field, pattern in self._schema.patterned:
            if (pattern.element, pattern.conversion) == (element.name, None):
                for value in members_of(field, {field.name: getattr(self, field.name)}):
                    return ir_type_to_dtype(value.type.element_type)
        raise ValueError(f"no operand or result of this call has the element type {element.name}")

    def _option(self, attr: Attr, options: Mapping[str, Any]) -> Any:
        if (found := attr.decode(entry := options.get(attr.name))) is not None:
            return found
        shown = "none" if entry is None else str(entry)[:200]
        return self._report(attr.label, f"expects {attr.rule.text}, got {shown}")

    def _bind(self) -> dict[str, Any] | Diagnostic:
        """The values of each field, or why they cannot be told apart."""
        operands, results = list(self._op.operands), list(self._op.results)
        try:
            indices = shape_operand_indices(self._op)
        except ValueError as error:
            return self._report("attribute", str(error))
        if indices is not None:
            if sorted(indices) != list(range(len(operands) - len(results), len(operands))):
                cause = f"{SHAPE_INDICES} to name the last operands, one for each result"
                return self._report("attribute", f"expects {cause}, got {indices}")
            del operands[len(operands) - len(results) :]
        try:
            bound = deal(operands, self._schema.operands, "operand")
            return bound | deal(results, self._schema.results, "result")
        except ValueError as error:
            return self._report("arity", str(error))

    def _callee(self, field: Callee, symbols: Symbols) -> ir.Operation | Diagnostic:
        names, wanted = self.called_computations, len(self._schema.callees)
        fault: str | None = f"called_computations has {len(names)} entries"
        if len(names) == wanted:
            name = names[self._schema.callees.index(field)]
            fault = symbols.fault(self._op, name)
            if fault is None and (function := symbols.lookup(self._op, name)) is not None:
                return function
        return self._report(field.label, f"expects {field.rule.text}, but {fault}")

    def _findings(self, symbols: Symbols) -> list[Diagnostic]:
        return [found for _, found in self._faults(symbols) if found is not None]

    def _faults(self, symbols: Symbols) -> list[Fault]:
        """Each broken rule with its diagnostic, and with None each that could not be checked."""
        attribute_rule = self._attribute_rule
        faults: list[Fault] = [(attribute_rule, found) for found in self._attribute_findings()]
        bound = self._bind()
        if isinstance(bound, Diagnostic):
            faults.append((_ARITY if bound.label == "arity" else attribute_rule, bound))
            return faults + [(rule, None) for rule in self.rules if rule is not attribute_rule]
        # Constraints read each field as a plain attribute, and what they cache goes afterwards.
        state, self.__dict__ = vars(self), vars(self) | bound | {"_is_checking": True}
        try:
            return faults + self._rule_faults(symbols)
        finally:
            self.__dict__ = state

    def _rule_faults(self, symbols: Symbols) -> list[Fault]:
        schema, sound, faults = self._schema, vars(self), list[Fault]()
        if SHAPE_INDICES in self._op.attributes:
            if fault := self._shape_operands_fault():
                faults.append((self._attribute_rule, self._report("attribute", fault)))
            else:
                self._shape_operands = self.result_shapes
        options = options_of(self._op) if schema.attrs else {}
        for attr in schema.attrs:
            if isinstance(found := self._option(attr, options), Diagnostic):
                faults.append((attr.rule, found))
            else:
                sound[attr.name] = found
        if schema.arity_constraints and (miscounts := self._check(schema.arity_constraints)):
            return faults + miscounts + [(rule, None) for rule in self.rules[2:]]
        for name, cause in self._type_faults().items():
            faults.append((self.fields[name].rule, self._report(self.fields[name].label, cause)))
            del sound[name]
        for field in schema.callees:
            if isinstance(callee := self._callee(field, symbols), Diagnostic):
                faults.append((field.rule, callee))
            else:
                sound[field.name] = callee.opview
        return faults + self._buffer_faults() + self._check(schema.other_constraints)

    def _type_faults(self) -> dict[str, str]:
        schema, sound = self._schema, vars(self)
        if not schema.patterned:
            return schema.type_faults(sound, {})
        known, values = schema.size_attrs(sound), dict(sound)
        for field in schema.results if self._shape_operands else ():
            values[field.name] = [self._as_sized(value) for value in members_of(field, sound)]
            values[field.name] = values[field.name] if field.is_variadic else values[field.name][0]
        # A target that was chosen by dtype says what the first Element is.
        first, rows = next(iter(schema.elements), ""), targets_of(type(self))[self.call_target_name]
        meant = [as_element_type(row.dtype, self._op.context) for row in rows]
        if (
            meant
            and schema.type_faults(values, found := dict(known)) == {}
            and found.get(first) in meant
        ):
            return {}
        return schema.type_faults(values, known | ({first: meant[0]} if meant else {}))

    def _as_sized(self, result: Value) -> Any:
        """Stands for a result whose shape operand says more than its type."""
        dims = self._result_dims(result) if isinstance(result.type, ir.RankedTensorType) else None
        return (
            result
            if dims is None
            else types.SimpleNamespace(type=tensor_type(dims, result.type.element_type))
        )

    def _attribute_findings(self) -> list[Diagnostic]:
        raise NotImplementedError

    def _buffer_faults(self) -> list[Fault]:
        return []

    def _result_dims(self, result: Value) -> Dims | None:
        """For constraints: a result's sizes, from its shape operand if that is a constant."""
        if self._shape_operands:
            sizes = constant_integers(self._shape_operands[ir.OpResult(result).result_number])
            if sizes is not None:
                return tuple(sizes)
        return dims_of(result.type)

    def _is_sound(self, name: str) -> bool:
        """For constraints: whether a field can be read, to check a rule without it otherwise."""
        return name in vars(self)

    def _check(self, constraints: list[Constraint]) -> list[Fault]:
        faults: list[Fault] = []
        for declared in constraints:
            rule = declared.rule
            try:
                if declared.holds(self):
                    continue
            except (_UndecidableError, UnrankedError):
                faults.append((rule, None))
            except Exception as error:
                values = (*self._op.operands, *self._op.results)
                if isinstance(error, TypeError) and any(is_dynamic(v.type) for v in values):
                    faults.append((rule, None))  # Arithmetic on a size that is None.
                    continue
                cause = f"expects {rule.text}, but checking it raised {error!r}"
                faults.append((rule, self._report(rule.label, cause)))
            else:
                cause = f"expects {rule.text}, got {self._named_in(rule.text)}"
                faults.append((rule, self._report(rule.label, cause, rule.severity)))
        return faults

    def _named_in(self, rule: str) -> str:
        """What `rule` speaks of, as found on the op: fields in their order, then properties."""
        words = dict.fromkeys(re.findall(r"\w+", rule))
        names = [name for name in self.fields if name in words]
        names += [w for w in words if isinstance(getattr(type(self), w, None), property)]
        names = names or list(self.fields)
        if self._shape_operands and "shape" in words:
            names.append("result_shapes")
        return ", ".join(f"{name}: {self._describe(name)}" for name in names)

    def _describe(self, name: str) -> str:
        try:
            return describe(getattr(self, name))
        except Exception:  # A user's property may raise anything.
            attribute = self._attribute(name)
            return "missing or invalid" if attribute is None else str(attribute)[:200]


def describe(found: object) -> str:
    """A field's types, with the values of small constants."""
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


def has_decomposition(cls: type[DeclaredCall]) -> bool:
    return cls.decompose not in (DeclaredCall.decompose, None)
