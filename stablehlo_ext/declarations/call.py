"""The base of pseudo-ops and kernels: a custom call whose fields are read by name."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.literals import constant_integers
from stablehlo_ext.attributes.values import from_attribute, options_of
from stablehlo_ext.core import arguments
from stablehlo_ext.core.diagnostics import Diagnostic, VerificationError
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.lifetime import keep_alive
from stablehlo_ext.core.operations import CUSTOM_CALL, Op, Root, as_operation, find_ops, target_of
from stablehlo_ext.declarations.computed import ComputedFields, UnknownValueError
from stablehlo_ext.declarations.fields import (
    Attr,
    Callee,
    DerivativeRule,
    Element,
    Field,
    Rule,
    Size,
    kind_in_call,
)
from stablehlo_ext.declarations.formulas import Arithmetic
from stablehlo_ext.declarations.schema import Members, Schema, members_of, split_segments
from stablehlo_ext.declarations.targets import targets_of
from stablehlo_ext.declarations.verifier import (
    ARITY,
    UndecidableError,
    Verifier,
    Violation,
    describe as describe,
)
from stablehlo_ext.ops.adaptor import CustomCallAdaptor
from stablehlo_ext.ops.shape_operands import SHAPE_INDICES, shape_operand_indices
from stablehlo_ext.ops.symbols import Symbols
from stablehlo_ext.tensor.extents import larger, smaller
from stablehlo_ext.tensor.tensor import Tensor, refine_shape
from stablehlo_ext.types.avals import is_token
from stablehlo_ext.types.dims import Dims, dims_of
from stablehlo_ext.types.dtypes import ir_type_to_dtype

ON_TENSORS = Arithmetic(smaller, larger)
# Holds the caller's sizes that no type of the call gives. It is outside the handler's config.
STORED_SIZES = "stablehlo_ext.sizes"


class DeclaredCall(CustomCallAdaptor):
    """The base of `PseudoOpAdaptor` and `Kernel`, which allow different attributes."""

    target: ClassVar[Any]
    allowed_attributes: ClassVar[Sequence[str]] = ()
    # Filled in from the declaration, for tests and tables to compare with.
    fields: ClassVar[dict[str, Field[Any]]] = {}
    rules: ClassVar[tuple[Rule, ...]] = ()

    _schema: ClassVar[Schema]
    _attribute_rule: ClassVar[Rule]
    # Constraints and computed fields get a separate instance, whose fields this function supplies.
    _field_reader: Callable[[Any], Any] | None = None
    # Set on the instance that constraints get, if the call's shape operands are valid.
    _shape_operands: list[Value] | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, member in list(vars(cls).items()):
            # A rule or a traced decomposition takes no `self`, so it may be marked as static.
            if isinstance(member, staticmethod | classmethod) and _is_marked(member.__func__):
                setattr(cls, name, member.__func__)
        allowed = arguments.sequence(cls.allowed_attributes, "allowed_attributes")
        schema = cls._schema = Schema(cls)
        cls.allowed_attributes, cls.fields = tuple(allowed), schema.fields
        checked = [f for f in schema.fields.values() if not isinstance(f, Size) or f.value]
        rules = [part.rule for part in (*checked, *schema.constraints)]
        cls.rules = (ARITY, cls._attribute_rule, *rules)

    def __init__(self, op: Op | CustomCallAdaptor) -> None:
        super().__init__(op)
        if self.call_target_name not in (targets := targets_of(type(self))):
            wanted = " or @".join(targets)
            raise ValueError(f"op must call @{wanted}, got @{printable(self.call_target_name)}")

    @classmethod
    def match(cls, op: Op) -> Self | None:
        """Returns the adaptor for `op`, or None if it is not a call to `target`."""
        operation = as_operation(op, "op")
        is_match = operation.name == CUSTOM_CALL and target_of(operation) in targets_of(cls)
        return cls(operation) if is_match else None

    @classmethod
    def find(cls, root: Root) -> list[Self]:
        """Returns an adaptor for each call to `target` at or below `root`."""
        calls = find_ops(as_operation(root, "root"), {CUSTOM_CALL})
        return [adaptor for call in calls if (adaptor := cls.match(call)) is not None]

    def decompose(self) -> Any:
        """Override it to emit ops that compute the call's results, and to return those results.

        It runs with the insertion point at a valid call, and returns values or Tensors.
        """
        raise NotImplementedError(f"{type(self).__name__} has no decomposition")

    def tensors(self) -> list[Any]:
        """Returns each operand field as a `Tensor`, a list of them, or None. For `decompose`.

        Dimensions that have the same name in the patterns share one size, so that operations on
        the tensors need no broadcast. A token or a tuple stays a value.
        """
        schema = self._schema
        operands: Members[Any] = [
            (field, Tensor(value) if isinstance(value.type, ir.ShapedType) else value)
            for field, value in read_members(self, schema.operands)
        ]
        shapes = [(field, x.shape) for field, x in operands if field.pattern]
        inferred = schema.infer(shapes, read_static_values(self), ON_TENSORS)
        refined = [
            x if (shape := inferred.shape_of(field)) is None else refine_shape(x, shape)
            for field, x in operands
        ]
        return list(split_segments(refined, schema.operands, "operand").values())

    def __repr__(self) -> str:
        return super().__repr__() if "_op" in vars(self) else f"<the fields of {self._schema.name}>"

    def _read(self, field: Field[Any] | Element) -> Any:
        if self._field_reader is not None:
            return self._field_reader(field)
        if isinstance(field, Element):
            return self._read_element(field)
        if isinstance(field, Size):
            return self._read_size(field)
        if isinstance(field, Attr):
            return _or_raise(self._decode_attr(field, options_of(self._op)))
        if isinstance(field, Callee):
            return keep_alive(_or_raise(self._callee(field, Symbols())), self._module_state).opview
        found = _or_raise(self._segments())[field.name]
        if field.is_variadic:
            return [keep_alive(value, self._module_state) for value in found]
        return keep_alive(found, self._module_state)

    def _read_element(self, element: Element) -> np.dtype[Any]:
        for field, pattern in self._schema.patterned:
            if (pattern.element, pattern.conversion) == (element.name, None):
                for _, value in read_members(self, [field]):
                    return ir_type_to_dtype(value.type.element_type)
        raise ValueError(f"no operand or result of this call has the element type {element.name}")

    def _read_size(self, size: Size) -> Any:
        schema = self._schema
        binders = [field for field, pattern in schema.patterned if size.name in pattern.binds]
        if size.value and not binders:
            try:
                return ComputedFields(type(self), self._known_values()).value(size)
            except UnknownValueError:
                return None
        found = self._sizes_bound_by(binders).get(size.name)
        if isinstance(found, tuple):
            return tuple(part if isinstance(part, int) else None for part in found)
        return found if isinstance(found, int) else None

    def _sizes_bound_by(self, fields: list[Any]) -> dict[str, Any]:
        """Returns the sizes that `fields` bind or that the call stores. A dynamic one is None."""
        schema, members = self._schema, read_members(self, fields)
        shapes = [
            (field, self._result_dims(value) if field in schema.results else dims_of(value.type))
            for field, value in members
        ]
        names = [name for field, _ in members if field.pattern for name in field.pattern.binds]
        names += [size.name for size in schema.stored_sizes]
        return dict.fromkeys(names) | schema.infer(shapes, self._stored_sizes()).sizes

    def _stored_sizes(self) -> dict[str, int]:
        stored = self._attribute(STORED_SIZES) if self._schema.stored_sizes else None
        entries = from_attribute(stored) if isinstance(stored, ir.DictAttr) else {}
        return {name: size for name, size in entries.items() if type(size) is int}

    def _known_values(self) -> dict[str, Any]:
        """Returns what computed fields may read: the sizes, element types and attributes."""
        schema = self._schema
        known = self._sizes_bound_by([field for field, _ in schema.patterned])
        for field, value in read_members(self, [field for field, _ in schema.patterned]):
            pattern = field.pattern
            if pattern and pattern.element in schema.elements and pattern.conversion is None:
                known.setdefault(pattern.element, value.type.element_type)
        return known | {attr.name: getattr(self, attr.name) for attr in schema.caller_attrs}

    def _decode_attr(self, attr: Attr, config: Mapping[str, Any]) -> Any:
        """Returns the value of an attribute, or a diagnostic if it is missing or invalid."""
        kind, entry = kind_in_call(attr, lambda name: getattr(self, name)), config.get(attr.name)
        found = attr.default if entry is None else kind.decode(entry)
        if entry is None and found is not None and attr.element is not None:
            try:
                found = kind.convert(found, attr.name)
            except (TypeError, ValueError):  # The default does not fit this call's dtype.
                found = None
        if found is not None:
            return found
        shown = "none" if entry is None else str(entry)[:200]
        return self._report(
            attr.label, f"expects {attr.name} to be {kind.description}, got {shown}"
        )

    def _segments(self) -> dict[str, Any] | Diagnostic:
        """Returns the values of each operand and result field, or a diagnostic of a miscount."""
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
        if self._schema.is_ordered:
            for noun, values in (("operand", operands), ("result", results)):
                if not values or not is_token(values.pop().type):
                    cause = f"expects a token as the last {noun}, since the kernel is ordered"
                    return self._report("arity", cause)
        try:
            segments = split_segments(operands, self._schema.operands, "operand")
            return segments | split_segments(results, self._schema.results, "result")
        except ValueError as error:
            return self._report("arity", str(error))

    def _callee(self, field: Callee, symbols: Symbols) -> ir.Operation | Diagnostic:
        names, wanted = self.called_computations, len(self._schema.callees)
        cause: str | None = f"called_computations has {len(names)} entries"
        if len(names) == wanted:
            name = names[self._schema.callees.index(field)]
            cause = symbols.callee_error(self._op, name)
            if cause is None and (function := symbols.lookup(self._op, name)) is not None:
                return function
        return self._report(field.label, f"expects {field.rule.text}, but {cause}")

    def _findings(self, symbols: Symbols) -> list[Diagnostic]:
        violations = Verifier(self, symbols).run()
        return [diagnostic for _, diagnostic in violations if diagnostic is not None]

    def _attribute_findings(self) -> list[Diagnostic]:
        """Returns a diagnostic for each attribute of the op that the declaration does not allow."""
        raise NotImplementedError

    def _buffer_violations(self) -> list[Violation]:
        """Returns the violations in the call's layouts and aliases."""
        return []

    def _result_dims(self, result: Value) -> Dims | None:
        """For constraints: returns a result's sizes, from its shape operand if it is a constant."""
        if self._shape_operands:
            sizes = constant_integers(self._shape_operands[ir.OpResult(result).result_number])
            if sizes is not None:
                return tuple(sizes)
        return dims_of(result.type)

    def _is_valid_field(self, name: str) -> bool:
        """For constraints: returns whether a field has passed its own check, and can be read."""
        try:
            getattr(self, name)
        except UndecidableError:
            return False
        return True


def _or_raise(found: Any) -> Any:
    if isinstance(found, Diagnostic):
        raise VerificationError(diagnostics=[found])
    return found


def read_members(call: DeclaredCall, fields: list[Any]) -> Members[Value]:
    """Returns each value that `fields` have in `call`, with its field."""
    return members_of(fields, {field.name: call._read(field) for field in fields})


def read_static_values(call: DeclaredCall) -> dict[str, Any]:
    """Returns the attributes of `call`, and those of its `Size` fields that are static."""
    values = {field.name: call._read(field) for field in (*call._schema.attrs, *call._schema.sizes)}
    return {
        name: value
        for name, value in values.items()
        if value is not None and not (isinstance(value, tuple) and None in value)
    }


def _is_marked(function: Any) -> bool:
    return isinstance(function, DerivativeRule) or hasattr(function, "jax_function")


def has_decomposition(cls: type[DeclaredCall]) -> bool:
    """Returns whether a declaration overrides `decompose`."""
    return cls.decompose not in (DeclaredCall.decompose, None)
