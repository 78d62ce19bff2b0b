"""The base of adaptors for custom calls that stand for an op of their own."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from typing import Any, ClassVar, Self, TypeAlias

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import constant_integers
from stablehlo_ext.core import arguments
from stablehlo_ext.core.diagnostics import Diagnostic, VerificationError
from stablehlo_ext.core.lifetime import keep_alive
from stablehlo_ext.core.operations import CUSTOM_CALL, Op, Root, as_operation, find_ops, target_of
from stablehlo_ext.ops.adaptor import CustomCallAdaptor, printable
from stablehlo_ext.ops.declarations import (
    Callee,
    Constraint,
    Field,
    Operand,
    Operands,
    Result,
    Results,
    Rule,
    ValueField,
)
from stablehlo_ext.ops.sizes import SHAPE_INDICES, shape_operand_indices
from stablehlo_ext.ops.symbols import Symbols, signature_of, symbol_of
from stablehlo_ext.types.dims import Dims, UnrankedError, dims_of

# Valid, but XLA's refiner leaves an op that has one of them in place.
ANNOTATIONS = frozenset({"mhlo.frontend_attributes", "mhlo.sharding", "sdy.sharding"})

_ARITY = Rule("arity", "the declared number of operands and results")
_ATTRIBUTE = Rule("attribute", "no side effect, config, layout, alias or unknown attribute")


Fault: TypeAlias = tuple[Rule, Diagnostic | None]


class _UndecidableError(Exception):
    """A constraint read a field that has already been reported."""


class PseudoOpAdaptor(CustomCallAdaptor):
    """A custom call with named operands and results, and rules of its own.

    A subclass sets `target`, declares `Operand`, `Operands`, `Result`, `Results` and `Callee`
    attributes in the op's order, and adds `@constraint` methods. It lists in
    `allowed_attributes` what the op may carry beyond a custom call's defaults.
    """

    target: ClassVar[str]
    allowed_attributes: ClassVar[Sequence[str]] = ()
    # Filled in from the declarations, so that tests and tables can be held to them.
    fields: ClassVar[dict[str, Field[Any]]] = {}
    rules: ClassVar[tuple[Rule, ...]] = ()

    _operand_fields: ClassVar[list[ValueField[Any]]] = []
    _result_fields: ClassVar[list[ValueField[Any]]] = []
    _callee_fields: ClassVar[list[Callee]] = []
    _constraints: ClassVar[list[Constraint]] = []
    _arity_constraints: ClassVar[list[Constraint]] = []
    _is_checking = False
    _shape_operands: list[Value] | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        allowed = arguments.sequence(cls.allowed_attributes, "allowed_attributes")
        members = {name: m for base in reversed(cls.__mro__) for name, m in vars(base).items()}
        # A field that overrides another keeps its position; one that overrides a property does not.
        declared = (m for base in reversed(cls.__mro__) for m in vars(base).values())
        order = dict.fromkeys(m.name for m in declared if isinstance(m, Field))
        fields = [members[name] for name in order if isinstance(members[name], Field)]
        cls.allowed_attributes, cls.fields = tuple(allowed), {field.name: field for field in fields}
        cls._operand_fields = [f for f in fields if isinstance(f, (Operand, Operands))]
        cls._result_fields = [f for f in fields if isinstance(f, (Result, Results))]
        cls._callee_fields = [f for f in fields if isinstance(f, Callee)]
        constraints = [m for m in members.values() if isinstance(m, Constraint)]
        cls._arity_constraints = [c for c in constraints if c.rule.label == "arity"]
        cls._constraints = [c for c in constraints if c.rule.label != "arity"]
        cls.rules = (_ARITY, _ATTRIBUTE, *[part.rule for part in fields + constraints])

    def __init__(self, op: Op | CustomCallAdaptor) -> None:
        super().__init__(op)
        if self.call_target_name != required_target(type(self)):
            raise ValueError(
                f"op must call @{self.target}, got @{printable(self.call_target_name)}"
            )

    @classmethod
    def match(cls, op: Op) -> Self | None:
        """The adaptor for `op`, or None if it is not a call to `target`."""
        operation = as_operation(op, "op")
        is_ours = operation.name == CUSTOM_CALL and target_of(operation) == required_target(cls)
        return cls(operation) if is_ours else None

    @classmethod
    def find(cls, root: Root) -> list[Self]:
        """An adaptor for each call to `target` at and below `root`."""
        calls = find_ops(as_operation(root, "root"), {CUSTOM_CALL})
        return [adaptor for call in calls if (adaptor := cls.match(call)) is not None]

    def _read(self, field: Field[Any]) -> Any:
        if self._is_checking:  # Sound fields are plain attributes by then.
            raise _UndecidableError
        found = self._callee(field, Symbols()) if isinstance(field, Callee) else self._bind()
        if isinstance(found, Diagnostic):
            raise VerificationError(diagnostics=[found])
        if isinstance(found, ir.Operation):
            return keep_alive(found, self._record).opview
        if field.is_variadic:
            return [keep_alive(value, self._record) for value in found[field.name]]
        return keep_alive(found[field.name], self._record)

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
            bound = _deal(operands, self._operand_fields, "operand")
            return bound | _deal(results, self._result_fields, "result")
        except ValueError as error:
            return self._report("arity", str(error))

    def _callee(self, field: Callee, symbols: Symbols) -> ir.Operation | Diagnostic:
        names, wanted = self.called_computations, len(self._callee_fields)
        fault: str | None = f"called_computations has {len(names)} entries"
        if len(names) == wanted:
            name = names[self._callee_fields.index(field)]
            fault = symbols.fault(self._op, name)
            if fault is None and (function := symbols.lookup(self._op, name)) is not None:
                return function
        return self._report(field.label, f"expects {field.rule.text}, but {fault}")

    def _findings(self, symbols: Symbols) -> list[Diagnostic]:
        return [found for _, found in self._faults(symbols) if found is not None]

    def _faults(self, symbols: Symbols) -> list[Fault]:
        """Each broken rule with its diagnostic, and with None each that could not be checked."""
        faults: list[Fault] = [(_ATTRIBUTE, found) for found in self._attribute_findings()]
        bound = self._bind()
        if isinstance(bound, Diagnostic):
            faults.append((_ARITY if bound.label == "arity" else _ATTRIBUTE, bound))
            return faults + [(rule, None) for rule in self.rules if rule is not _ATTRIBUTE]
        # Constraints read each field as a plain attribute, and what they cache goes afterwards.
        state, self.__dict__ = vars(self), vars(self) | bound | {"_is_checking": True}
        try:
            return faults + self._rule_faults(symbols)
        finally:
            self.__dict__ = state

    def _rule_faults(self, symbols: Symbols) -> list[Fault]:
        faults: list[Fault] = []
        if SHAPE_INDICES in self._op.attributes:
            if fault := self._shape_operands_fault():
                faults.append((_ATTRIBUTE, self._report("attribute", fault)))
            else:
                self._shape_operands = self.result_shapes
        if miscounts := self._check(self._arity_constraints):
            return faults + miscounts + [(rule, None) for rule in self.rules[2:]]
        for field in self._operand_fields + self._result_fields:
            values = vars(self)[field.name]
            for value in values if field.is_variadic else [values]:
                if field.type is not None and not field.type.accepts(value.type):
                    cause = f"expects {field.rule.text}, got {value.type}"
                    faults.append((field.rule, self._report(field.label, cause)))
                    delattr(self, field.name)
                    break
        for callee_field in self._callee_fields:
            if isinstance(callee := self._callee(callee_field, symbols), Diagnostic):
                faults.append((callee_field.rule, callee))
            else:
                setattr(self, callee_field.name, callee.opview)
        return faults + self._check(self._constraints)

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
            try:
                if declared.holds(self):
                    continue
            except (_UndecidableError, UnrankedError):
                faults.append((declared.rule, None))
                continue
            rule = declared.rule
            cause = f"expects {rule.text}, got {self._named_in(rule.text)}"
            faults.append((rule, self._report(rule.label, cause, rule.severity)))
        return faults

    def _attribute_findings(self) -> list[Diagnostic]:
        found = []
        for name in _bindings.attribute_names(self._op):
            if name in ("call_target_name", SHAPE_INDICES) or name in self.allowed_attributes:
                continue
            if name in ANNOTATIONS:
                cause = f"XLA's refiner skips an op with {name}, so JAX cannot call this module"
                found.append(self._report("attribute", cause, "warning"))
            elif fault := self._attribute_fault(name):
                found.append(self._report("attribute", f"expects {fault}"))
        return found

    def _attribute_fault(self, name: str) -> str | None:
        if name == "api_version":
            version = self.api_version
            return None if version in (1, 2) else f"api_version 1 or 2, got {version}"
        if name == "backend_config":
            return None if self._has_empty_config() else "an empty backend_config"
        if name == "has_side_effect":
            return "no side effect (has_side_effect)" if self.has_side_effect else None
        if name == "called_computations" and self._callee_fields:
            return None
        if name in ("called_computations", "output_operand_aliases"):
            return f"no {name}" if len(self._attribute(name)) else None
        return f"no attribute named {name}"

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
        except (_UndecidableError, ValueError):
            attribute = self._attribute(name)
            return "missing or invalid" if attribute is None else str(attribute)[:200]


def rule_verdicts(adaptor: PseudoOpAdaptor) -> list[tuple[Rule, list[Diagnostic] | None]]:
    """Each rule with its diagnostics, or with None if another fault kept it from being checked."""
    faults = adaptor._faults(Symbols())
    found = {rule: [d for broken, d in faults if broken == rule and d] for rule in adaptor.rules}
    return [(r, found[r] or (None if (r, None) in faults else [])) for r in adaptor.rules]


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
        return f"@{symbol_of(found.operation)} {signature_of(found.operation)}"
    return str(found)[:400]


def required_target(cls: type[PseudoOpAdaptor]) -> str:
    target = getattr(cls, "target", None)
    if not isinstance(target, str):
        raise TypeError(f"{cls.__name__} must set `target` to the name of its custom call")
    return target


def _deal(values: Sequence[Value], fields: list[ValueField[Any]], noun: str) -> dict[str, Any]:
    """Deals `values` out to `fields`. A ValueError says that their number does not allow it."""
    groups = [field.is_variadic for field in fields].count(True)
    spare = len(values) - (len(fields) - groups)
    if spare < 0 or (spare % groups if groups else spare):
        count = f"{groups}N + {len(fields) - groups}" if groups else str(len(fields))
        names = ", ".join(field.name for field in fields)
        raise ValueError(
            f"expects {count} {noun}{'s' * (count != '1')} ({names}), got {len(values)}"
        )
    rest = iter(values)
    return {
        f.name: list(itertools.islice(rest, spare // groups)) if f.is_variadic else next(rest)
        for f in fields
    }
