"""`Kernel`: the declaration of a call to a real kernel, with its builder and its verifier."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.values import options_of
from stablehlo_ext.core import arguments
from stablehlo_ext.core.diagnostics import Diagnostic, Severity, raise_on_errors
from stablehlo_ext.core.escaping import printable
from stablehlo_ext.core.operations import ValueLike, as_value, as_values
from stablehlo_ext.core.rollback import erase_unused, transaction
from stablehlo_ext.declarations.call import STORED_SIZES, DeclaredCall, read_members
from stablehlo_ext.declarations.fields import Rule
from stablehlo_ext.declarations.inference import (
    InferredCall,
    bind_arguments,
    call_signature,
    infer_call,
    infer_shape_operands,
    invalid_call,
)
from stablehlo_ext.declarations.schema import Members, Schema, members_of
from stablehlo_ext.declarations.targets import targets_of
from stablehlo_ext.declarations.validation import validate_declaration
from stablehlo_ext.declarations.verifier import Violation
from stablehlo_ext.ops.adaptor import call_diagnostics
from stablehlo_ext.ops.custom_call import OWN_ATTRIBUTES, custom_call
from stablehlo_ext.ops.shape_operands import SHAPE_INDICES
from stablehlo_ext.ops.symbols import Symbols
from stablehlo_ext.tensor.tensor import as_extent
from stablehlo_ext.types.avals import is_token
from stablehlo_ext.types.dims import is_dynamic

# `build`, `primitive` and `check` take these keywords beside the attributes.
_KEYWORDS = ("loc", "ip", "result_types", "result_shapes", "within", "kernels")


class Kernel(DeclaredCall):
    """A call to a real kernel. Subclass it to declare one.

    A subclass sets `target`, and declares its operands and results in the call's order. It may add
    `Element`, `Size`, `Scratch` and `Attr` fields, `@constraint` methods, derivative rules, a
    `decompose` method, and `effectful = True` or `effectful = "ordered"`. A base class with no
    target of its own is written `class Base(Kernel, abstract=True)`.
    """

    effectful: bool | Literal["ordered"] = False
    _attribute_rule = Rule("attribute", "only the declared config, aliases and side effect")

    def __init_subclass__(cls, *, abstract: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        schema = cls._schema
        for name, field in (schema.fields | schema.elements).items():
            is_group = name in ("operands", "results") and getattr(field, "is_variadic", False)
            if name in ("target", *_KEYWORDS) or (hasattr(Kernel, name) and not is_group):
                raise schema.error(name, "Kernel itself uses this name; choose another")
        if schema.is_ordered and "token" in schema.fields:
            raise schema.error("token", "an ordered kernel's token is implied; remove this field")
        if not schema.is_ordered and cls.effectful not in (True, False):
            wanted = 'True, False or "ordered"'
            raise arguments.wrong_type(f"{cls.__name__}.effectful", wanted, cls.effectful)
        if cls.decompose is not None and not callable(cls.decompose):
            raise arguments.wrong_type(f"{cls.__name__}.decompose", "a method", cls.decompose)
        if abstract or not (schema.fields or hasattr(cls, "target")):
            return
        targets = targets_of(cls)
        for target in targets:
            arguments.symbol_name(target, f"{cls.__name__}.target")
        validate_declaration(cls, schema)
        if any(targets.values()) and not schema.elements:
            raise schema.error("target", "a mapping from dtypes needs an Element to choose by")

    @classmethod
    def build(
        cls,
        *operands: Any,
        result_types: Iterable[Any] | None = None,
        result_shapes: Iterable[ValueLike] | None = None,
        loc: ir.Location | None = None,
        ip: ir.InsertionPoint | None = None,
        **attributes: Any,
    ) -> Self:
        """Emits the call, checks every rule, and returns its adaptor. A failure leaves no op.

        Operands are values or Tensors, by position or by name, with a list for a group. Attributes
        and sizes are keywords, and so is the `token` of an ordered kernel. Result types are
        inferred. If only the caller knows a result's size, declare it as a `Size`, or pass
        `result_types` with None for each other result. If that size is dynamic, pass
        `result_shapes` too. Neither list has an entry for a `Scratch` or for the token.
        """
        schema = cls._schema
        token = attributes.pop("token", None) if schema.is_ordered else None
        given = bind_arguments(schema, signature_for(cls), operands, attributes)
        with transaction(loc, ip) as stage:
            inputs = [
                (field, as_value(item, field.name, stage.context))
                for field, item in members_of(schema.operands, given)
            ]
            tokens = [_as_token(cls, token)] if schema.is_ordered else []
            sizes = {s.name: _as_size(schema, s.name, given[s.name]) for s in schema.caller_sizes}
            types = [(field, value.type) for field, value in inputs]
            inferred = infer_call(cls, types, given | sizes, result_types)
            shapes = _shape_operands(schema, inputs, inferred, sizes, result_shapes)
            callees = [given[field.name] for field in schema.callees]
            call = cls(_emit(cls, inputs, tokens, inferred, shapes, callees))
            raise_on_errors(call_diagnostics(call, Symbols()))
            erase_unused(stage)
        return call

    def _attribute_findings(self) -> list[Diagnostic]:
        # XLA's HLO importer adds the last two to a call whose result has a layout.
        causes, allowed = [], (*self.allowed_attributes, "result_layout", "xla_shape")
        for name in _bindings.attribute_names(self._op):
            # A name with a dialect's prefix is a discardable attribute, of which JAX adds many.
            if not (
                name in OWN_ATTRIBUTES or name == SHAPE_INDICES or "." in name or name in allowed
            ):
                causes.append(f"no attribute named {printable(name)}")
        declared = [attr.name for attr in self._schema.attrs]
        for name in options_of(self._op):
            if name not in declared and name not in allowed:
                causes.append(f"only ({', '.join(declared)}) in the config, got {printable(name)}")
        config = self._attribute("backend_config")
        if getattr(config, "value_bytes", b"") and "backend_config" not in allowed:
            causes.append("a typed config, got an opaque backend_config")
        if self.effectful and not self.has_side_effect:
            causes.append("has_side_effect, or a compiler may drop the call")
        if self.called_computations and not self._schema.callees:
            causes.append("no called_computations")
        return [self._report("attribute", f"expects {cause}") for cause in causes]

    def _buffer_violations(self) -> list[Violation]:
        """Returns the layouts that the kernel would misread, and the aliases it does not expect."""
        schema = self._schema
        if not all(self._is_valid_field(field.name) for field in schema.values):
            return []
        operands, results = read_members(self, schema.operands), read_members(self, schema.results)
        violations = _layout_violations(self, operands, self.operand_layouts)
        violations += _layout_violations(self, results, self.result_layouts)
        try:
            aliases = self.operand_output_aliases
        except ValueError as error:
            return [*violations, (self._attribute_rule, self._report("attribute", str(error)))]
        for operand, result in aliases.items() - _declared_aliases(operands, results).items():
            if schema.is_ordered and (operand, result) == (len(operands), len(results)):
                continue  # A token has no buffer to overwrite.
            cause = f"expects no alias from operand {operand} to result {result}"
            violations.append((self._attribute_rule, self._report("attribute", cause, "warning")))
        return violations


def signature_for(cls: type[Kernel]) -> inspect.Signature:
    """Returns the signature of what a caller passes to a kernel."""
    return _cached_signature(cls._schema)


_cached_signature = functools.lru_cache(maxsize=256)(call_signature)


def _as_token(cls: type[Kernel], token: Any) -> Value:
    if token is None:
        raise invalid_call(cls, {"arity": "expects token=, since the kernel is ordered"})
    value = as_value(token, "token", ir.Context.current)
    if not is_token(value.type):
        raise arguments.wrong_type("token", "a value of type !stablehlo.token", value.type)
    return value


def _as_size(schema: Schema, name: str, size: Any) -> Any:
    """Checks a size that the caller passes: an int, a 0-d value, or None if it is dynamic."""

    def checked(part: Any) -> Any:
        return None if part is None else as_extent(part, name, minimum=0)

    if name in schema.stars:
        return tuple(map(checked, arguments.sequence(size, name)))
    return checked(size)


def _shape_operands(
    schema: Schema,
    operands: Members[Value],
    inferred: InferredCall,
    sizes: Mapping[str, Any],
    result_shapes: Any,
) -> list[Value] | None:
    """Returns the caller's `result_shapes`, completed with inferred ones, if the call needs any."""
    if result_shapes is None and not any(is_dynamic(type) for _, type in inferred.results):
        return None
    given = (
        []
        if result_shapes is None
        else as_values(result_shapes, "result_shapes", ir.Context.current)
    )
    output_count = len(inferred.results) - len(schema.scratch)
    if result_shapes is not None and (
        len(given) != output_count or not (schema.scratch or schema.is_ordered)
    ):
        return given  # It is complete, or else `custom_call` reports its length.
    shapes = infer_shape_operands(schema, operands, inferred.results, inferred.values | dict(sizes))
    missing = [shape for shape in shapes[len(given) :] if shape is not None]
    if len(given) + len(missing) != len(shapes):
        cause = "only the caller knows a dynamic size"
        raise ValueError(f"result_shapes must be given for {schema.name}: {cause}")
    return given + missing


def _emit(
    cls: type[Kernel],
    operands: Members[Value],
    tokens: list[Value],
    inferred: InferredCall,
    shapes: list[Value] | None,
    callees: list[Any],
) -> Any:
    results, values = inferred.results, inferred.values
    types = [value.type for _, value in operands] + [type for _, type in results]
    # Without layouts, XLA may pass a buffer in any order. These two types cannot have a layout.
    has_layouts = not any(isinstance(t, ir.TupleType | ir.UnrankedTensorType) for t in types)
    operand_layouts = [field.order_for(value.type) for field, value in operands]
    result_layouts = [field.order_for(type) for field, type in results]
    stored = {
        s.name: values[s.name] for s in cls._schema.stored_sizes if values[s.name] is not None
    }
    return custom_call(
        inferred.target,
        result_types=[type for _, type in results] + [token.type for token in tokens],
        operands=[value for _, value in operands] + tokens,
        backend_config=inferred.config,
        has_side_effect=bool(cls.effectful),
        result_shapes=shapes,
        called_computations=callees,
        operand_output_aliases=_declared_aliases(operands, results),
        operand_layouts=operand_layouts + [None] * len(tokens) if has_layouts else None,
        result_layouts=result_layouts + [None] * len(tokens) if has_layouts else None,
        extra_attributes={STORED_SIZES: stored} if stored else None,
    )


def _declared_aliases(operands: Members[Any], results: Members[Any]) -> dict[Any, Any]:
    positions = {field.name: i for i, (field, _) in enumerate(operands)}
    return {positions[f.aliases]: i for i, (f, _) in enumerate(results) if f.aliases in positions}


def _layout_violations(
    call: Kernel, members: Members[Value], layouts: list[tuple[int, ...]] | None
) -> list[Violation]:
    violations: list[Violation] = []
    for i, (field, value) in enumerate(members):
        if not isinstance(value.type, ir.RankedTensorType):
            continue
        declared, row_major = field.order_for(value.type), tuple(reversed(range(value.type.rank)))
        found = layouts[i] if layouts and i < len(layouts) else None
        wanted = row_major if declared is None else declared
        if wanted != (row_major if found is None else found):
            severity: Severity = "warning" if found is None or declared is None else "error"
            shown = "none" if found is None else list(found)
            cause = f"expects the layout {list(wanted)}, got {shown}"
            violations.append((field.rule, call._report(field.label, cause, severity)))
    return violations
