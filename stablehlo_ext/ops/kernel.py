"""A real kernel's call, declared once: its builder, verifier, shape rule and fallback."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.attributes.values import options_of
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import resolve_location
from stablehlo_ext.core.diagnostics import Diagnostic, VerificationError, raise_on_errors
from stablehlo_ext.core.operations import ValueLike, as_value
from stablehlo_ext.core.rollback import erase_unused, staged
from stablehlo_ext.core.text import printable
from stablehlo_ext.ops.adaptor import call_diagnostics
from stablehlo_ext.ops.custom_call import OWN_ATTRIBUTES, custom_call
from stablehlo_ext.ops.declarations import Rule, ValueField
from stablehlo_ext.ops.declared import ON_TENSORS, DeclaredCall, Fault
from stablehlo_ext.ops.patterns import bind_sizes
from stablehlo_ext.ops.schema import Schema, deal, members_of, targets_of
from stablehlo_ext.ops.sizes import SHAPE_INDICES
from stablehlo_ext.ops.symbols import Symbols
from stablehlo_ext.ops.tensor import Tensor, shape_vector, sizes_of
from stablehlo_ext.types.avals import as_type
from stablehlo_ext.types.dims import dims_of, is_dynamic, tensor_type

# What `build`, `primitive` and `check` take beside the attributes.
_KEYWORDS = ("loc", "ip", "result_types", "result_shapes", "within", "kernels")


class Kernel(DeclaredCall):
    """A call to a real kernel. Subclass it to declare one.

    A subclass sets `target`, and declares `Element`, `Operand`, `Result` and `Attr` fields in the
    call's order. It may add `@constraint` methods, `effectful = True` and a `decompose` method.
    A base that is only there to be subclassed is written `class Base(Kernel, abstract=True)`.
    """

    effectful: bool = False
    _attribute_rule = Rule("attribute", "only the declared config, aliases and side effect")

    def __init_subclass__(cls, *, abstract: bool = False, **options: Any) -> None:
        super().__init_subclass__(**options)
        schema = cls._schema
        for name, field in (schema.fields | schema.elements).items():
            is_group = name in ("operands", "results") and getattr(field, "is_variadic", False)
            if name in ("target", *_KEYWORDS) or (hasattr(Kernel, name) and not is_group):
                raise schema.mistake(name, "Kernel itself uses this name; choose another")
        arguments.boolean(cls.effectful, f"{cls.__name__}.effectful")
        if cls.decompose is not None and not callable(cls.decompose):
            raise arguments.wrong_type(f"{cls.__name__}.decompose", "a method", cls.decompose)
        if abstract or not (schema.fields or hasattr(cls, "target")):
            return
        for target in targets_of(cls):
            arguments.symbol_name(target, f"{cls.__name__}.target")
        schema.check()
        if isinstance(cls.target, Mapping) and not schema.elements:
            raise schema.mistake("target", "a mapping from dtypes needs an Element to choose by")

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
        """Emits the call, and checks every rule. A failure leaves no op.

        Operands are values or tensors, by position or by name, with a list for a group. Results
        are inferred. For one whose size only the caller knows, pass `result_types`, with None for
        each of the others, and `result_shapes` too if that size is dynamic.
        """
        schema = cls._schema
        given = bind_arguments(cls, operands, attributes)
        config = {attr.name: given[attr.name] for attr in schema.attrs}
        with staged(loc, ip) as stage:
            inputs = [
                (field, as_value(item, field.name, stage.context))
                for field in schema.operands
                for item in members_of(field, given)
            ]
            bound = deal([value for _, value in inputs], schema.operands, "operand")
            known = schema.size_attrs(config)
            if faults := schema.type_faults(bound, known):
                raise _refusal(cls, {schema.fields[name].label: faults[name] for name in faults})
            outputs = _result_types(cls, bound, known, result_types)
            if result_shapes is None and any(is_dynamic(type) for _, type in outputs):
                result_shapes = _result_shapes(cls, inputs, outputs, schema.size_attrs(config))
            positions = {field.name: i for i, (field, _) in enumerate(inputs)}
            orders = [f.order_for(v.type) for f, v in inputs], [f.order_for(t) for f, t in outputs]
            types = [value.type for _, value in inputs] + [type for _, type in outputs]
            # Without layouts, XLA may hand over a buffer in any order.
            can_lay_out = not any(
                isinstance(t, (ir.TupleType, ir.UnrankedTensorType)) for t in types
            )
            call = cls(
                custom_call(
                    _target_for(cls, known),
                    result_types=[type for _, type in outputs],
                    operands=[value for _, value in inputs],
                    backend_config=config,
                    has_side_effect=cls.effectful,
                    result_shapes=result_shapes,
                    called_computations=[given[field.name] for field in schema.callees],
                    operand_output_aliases={
                        positions[f.aliases]: i
                        for i, (f, _) in enumerate(outputs)
                        if f.aliases in positions
                    },
                    operand_layouts=orders[0] if can_lay_out else None,
                    result_layouts=orders[1] if can_lay_out else None,
                )
            )
            raise_on_errors(call_diagnostics(call, Symbols()))
            erase_unused(stage)
        return call

    def _attribute_findings(self) -> list[Diagnostic]:
        causes, allowed = [], self.allowed_attributes
        for name in _bindings.attribute_names(self._op):
            # A name with a dialect's prefix is a note for some compiler, as JAX adds many.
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

    def _buffer_faults(self) -> list[Fault]:
        """Layouts that the kernel would misread, and aliases that it does not expect."""
        schema, faults = self._schema, list[Fault]()
        if not all(field.name in vars(self) for field in schema.values):
            return []
        inputs, outputs = (
            [(f, v) for f in side for v in members_of(f, vars(self))]
            for side in (schema.operands, schema.results)
        )
        for pairs, layouts in ((inputs, self.operand_layouts), (outputs, self.result_layouts)):
            for i, (field, value) in enumerate(pairs):
                if (wanted := field.order_for(value.type)) is None:
                    continue
                found = layouts[i] if layouts and i < len(layouts) else None
                if wanted != (tuple(reversed(range(len(wanted)))) if found is None else found):
                    shown = "none" if found is None else list(found)
                    cause = f"expects the layout {list(wanted)}, got {shown}"
                    faults.append(
                        (
                            field.rule,
                            self._report(
                                field.label, cause, "warning" if found is None else "error"
                            ),
                        )
                    )
        try:
            aliases = self.operand_output_aliases
        except ValueError as error:
            return [*faults, (self._attribute_rule, self._report("attribute", str(error)))]
        names = [field.name for field, _ in inputs]
        expected = {
            names.index(f.aliases): i for i, (f, _) in enumerate(outputs) if f.aliases in names
        }
        for operand, result in aliases.items() - expected.items():
            cause = f"expects no alias from operand {operand} to result {result}"
            faults.append((self._attribute_rule, self._report("attribute", cause, "warning")))
        return faults


def bind_arguments(
    cls: type[Kernel], operands: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    """A caller's arguments by field, with groups as lists and attributes converted."""
    schema, Parameter = cls._schema, inspect.Parameter
    parameters = [
        Parameter(
            f.name, Parameter.POSITIONAL_OR_KEYWORD, default=None if f.optional else Parameter.empty
        )
        for f in schema.operands
    ]
    for field in (*schema.attrs, *schema.callees):
        default = getattr(field, "default", None)
        parameters.append(
            Parameter(
                field.name,
                Parameter.KEYWORD_ONLY,
                default=Parameter.empty if default is None else default,
            )
        )
    signature = inspect.Signature(parameters)
    try:
        signature.bind_partial(
            *operands, **keywords
        )  # A misspelled name says more than a missing one.
        bound = signature.bind(*operands, **keywords)
    except TypeError as error:
        raise TypeError(f"{cls.__name__}({', '.join(signature.parameters)}): {error}") from None
    bound.apply_defaults()
    given = dict(bound.arguments)
    for i, field in enumerate(schema.operands):
        if field.is_variadic:
            given[field.name] = arguments.sequence(given[field.name], field.name)
        elif given[field.name] is None and (
            not field.optional or any(given[f.name] is not None for f in schema.operands[i:])
        ):
            raise TypeError(f"{field.name} must be given: only the last operands can be left out")
    if len({len(given[f.name]) for f in schema.operands if f.is_variadic}) > 1:
        raise ValueError(f"each group of operands of {cls.__name__} must have the same length")
    return given | {attr.name: attr.convert(given[attr.name], attr.name) for attr in schema.attrs}


def _refusal(cls: type[Kernel], causes: Mapping[str, str]) -> VerificationError:
    target, place = next(iter(targets_of(cls))), resolve_location(None, ir.Context.current)
    found = [
        Diagnostic("error", label, f"{target} ({label}): {cause}", place)
        for label, cause in causes.items()
    ]
    return VerificationError(diagnostics=found)


def _target_for(cls: type[Kernel], known: Mapping[str, Any]) -> str:
    name, targets = next(iter(cls._schema.elements), ""), targets_of(cls)
    for target, rows in targets.items():
        if not rows or any(row.mlir == str(known.get(name)) for row in rows):
            return target
    dtypes = ", ".join(dict.fromkeys(row.mlir for rows in targets.values() for row in rows))
    raise _refusal(cls, {name: f"expects {name} to be one of {dtypes}, got {known.get(name)}"})


def result_fields(
    schema: Schema, bound: Mapping[str, Any], given: Sequence[Any] | None
) -> list[ValueField[Any]]:
    """The field of each result. A group is as long as `given` implies, or as those of operands."""
    groups = sum(field.is_variadic for field in schema.results)
    length = next((len(bound[f.name]) for f in schema.operands if f.is_variadic), None)
    if groups and given is not None:
        length = max(len(given) - len(schema.results) + groups, 0) // groups
    if groups and length is None:
        raise ValueError(f"result_types must say how many results {schema.name} has")
    fields = [f for f in schema.results for _ in range((length or 0) if f.is_variadic else 1)]
    if given is not None and len(given) != len(fields):
        raise ValueError(f"result_types must have {len(fields)} entries, got {len(given)}")
    return fields


def _result_types(
    cls: type[Kernel], bound: Mapping[str, Any], known: dict[str, Any], given: Any
) -> list[tuple[ValueField[Any], ir.Type]]:
    """Each result's field and type. What the `given` types bind is added to `known`."""
    context = ir.Context.current
    entries = None if given is None else arguments.sequence(given, "result_types")
    fields = result_fields(cls._schema, bound, entries)
    types = [
        None if entry is None else as_type(entry, context, f"result_types[{i}]")
        for i, entry in enumerate(entries or [None] * len(fields))
    ]
    for field, type in zip(fields, types, strict=True):
        if type is not None and field.pattern is not None:
            if (found := field.pattern.bind(type, known)) is None:
                raise _refusal(
                    cls, {field.label: f"expects {field.pattern.explained(known)}, got {type}"}
                )
            known.update(found)
    return [
        (f, _inferred(cls, f, bound, known) if t is None else t)
        for f, t in zip(fields, types, strict=True)
    ]


def _inferred(
    cls: type[Kernel], field: ValueField[Any], bound: Mapping[str, Any], known: Mapping[str, Any]
) -> ir.Type:
    if (aliased := bound.get(field.aliases or "")) is not None:
        type: ir.Type = aliased.type
        return type
    pattern = field.pattern
    element = None if pattern is None else pattern.element_type(known, ir.Context.current)
    if pattern is None or element is None or not known.keys() >= set(pattern.names):
        cause = f"the type of {field.name} does not follow from the operands"
        raise ValueError(f"result_types must be given for {cls.__name__}: {cause}")
    dims = pattern.dims(known) or ()
    if any(isinstance(size, int) and not 0 <= size < 2**63 for size in dims):
        raise _refusal(
            cls,
            {field.label: f"expects {pattern.explained(known)} to be a shape, got {list(dims)}"},
        )
    return tensor_type([size if isinstance(size, int) else None for size in dims], element)


def _result_shapes(
    cls: type[DeclaredCall],
    inputs: Sequence[tuple[ValueField[Any], Value]],
    outputs: Sequence[tuple[ValueField[Any], ir.Type]],
    attrs: Mapping[str, Any],
) -> list[Value]:
    if (shapes := inferred_shapes(inputs, outputs, attrs)) is None:
        raise ValueError(
            f"result_shapes must be given for {cls.__name__}: only the caller knows a dynamic size"
        )
    return shapes


def inferred_shapes(
    inputs: Sequence[tuple[ValueField[Any], Value]],
    outputs: Sequence[tuple[ValueField[Any], ir.Type]],
    attrs: Mapping[str, Any],
) -> list[Value] | None:
    """A shape operand for each result, unless the declaration leaves some size open."""
    ranked = [(field, value) for field, value in inputs if dims_of(value.type) is not None]
    shapes = {id(value): sizes_of(value) for _, value in ranked}
    found = [(field.pattern, shapes[id(value)]) for field, value in ranked if field.pattern]
    found += [
        (field.pattern, dims)
        for field, type in outputs
        if field.pattern and (dims := dims_of(type)) is not None
    ]
    sizes = {
        name: size if isinstance(size, (int, tuple, Tensor)) else None
        for name, size in bind_sizes(found, attrs).items()
    }
    by_name = {field.name: shapes[id(value)] for field, value in ranked}
    vectors = []
    for field, type in outputs:
        dims = dims_of(type) if isinstance(type, ir.ShapedType) else ()
        if dims is None:
            return None
        implied = by_name.get(field.aliases or "", dims)
        if field.pattern is not None:
            implied = field.pattern.shape(sizes, ON_TENSORS)
        shape = [
            size if isinstance(size, int) else other
            for size, other in zip(dims, implied, strict=True)
        ]
        if not all(isinstance(size, (int, Tensor)) for size in shape):
            return None
        vectors.append(shape_vector(shape).value)
    return vectors
