"""The checked builder for `stablehlo.custom_call`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import NoneType
from typing import Any

from stablehlo_ext._bindings import Value, ir, stablehlo, view_call
from stablehlo_ext.attributes.literals import make_dense
from stablehlo_ext.attributes.values import TYPED_CONFIG, to_attributes
from stablehlo_ext.core import arguments
from stablehlo_ext.core.cache import context_cache
from stablehlo_ext.core.context import (
    context_at,
    require_context,
    require_dialect,
    resolve_location,
)
from stablehlo_ext.core.diagnostics import mlir_diagnostics
from stablehlo_ext.core.lifetime import keep_alive, owner_state
from stablehlo_ext.core.operations import CUSTOM_CALL, Op, ValueLike, as_values
from stablehlo_ext.ops.layouts_and_aliases import Aliases, Layouts, buffer_attributes
from stablehlo_ext.ops.shape_operands import SHAPE_INDICES, shape_operand_error
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.types.avals import as_types

OWN_ATTRIBUTES = frozenset(
    "api_version backend_config call_target_name called_computations has_side_effect "
    "operand_layouts output_operand_aliases result_layouts result_tilings".split()
)


def custom_call(
    call_target_name: str | bytes,
    *,
    result_types: Iterable[Any],
    operands: Iterable[ValueLike],
    backend_config: str | bytes | Mapping[str, Any] | ir.StringAttr | ir.DictAttr | None = "",
    has_side_effect: bool = False,
    result_shapes: Iterable[ValueLike] | None = None,
    called_computations: Iterable[str | Op | ir.FlatSymbolRefAttr] = (),
    api_version: int | None = None,
    operand_output_aliases: Aliases | None = None,
    operand_layouts: Layouts | None = None,
    result_layouts: Layouts | None = None,
    result_tilings: Iterable[Iterable[Iterable[int]] | None] | None = None,
    extra_attributes: Mapping[str, Any] | None = None,
    loc: ir.Location | None = None,
    ip: ir.InsertionPoint | None = None,
) -> stablehlo.CustomCallOp:
    """Builds a custom call. An invalid argument raises an error that names it, and builds nothing.

    Args:
      call_target_name: The kernel's name.
      result_types: Types or avals.
      operands: Values, or ops with one result.
      backend_config: Opaque text or bytes, or a mapping of attributes, Python and NumPy values.
      has_side_effect: Whether the call must run even when its results are unused.
      result_shapes: A 1-d integer tensor for each result, needed when results are dynamic.
      called_computations: Functions or their names. They need not exist yet.
      api_version: 1 to 4. The default is 2 for an opaque config, and 1 for a mapping, which
        then goes to `mhlo.backend_config`. With 4, a mapping is the op's own config.
      operand_output_aliases: From an operand's number to a result's. For tuples, from
        `(operand, *tuple_indices)` to the output's tuple indices.
      operand_layouts: A minor-to-major order for each operand. None is row-major.
      result_layouts: The same for each result, or for each element of a single tuple result.
      result_tilings: The tiles of each result. Needs StableHLO 1.18.
      extra_attributes: Any other attributes, given as for a typed config.
    """
    context = context_at(ip)
    values = as_values(operands, "operands", context)
    types = as_types(result_types, context, "result_types")
    target = arguments.text_bytes(call_target_name, "call_target_name")
    attributes = _default_attributes(target, context)
    if api_version is not None or not isinstance(backend_config, str) or backend_config:
        _set_config(attributes, backend_config, api_version, context)
    # Defaults are left out, because XLA's refiner skips a pseudo-op that has them.
    if has_side_effect is not False and arguments.boolean(has_side_effect, "has_side_effect"):
        attributes["has_side_effect"] = ir.BoolAttr.get(True, context)
    if callees := arguments.sequence(called_computations, "called_computations"):
        attributes["called_computations"] = _references(callees, context)
    shapes = [] if result_shapes is None else _shape_operands(result_shapes, types, context)
    if not (operand_layouts is result_layouts is result_tilings is operand_output_aliases is None):
        buffers = operand_layouts, result_layouts, result_tilings, operand_output_aliases
        attributes |= buffer_attributes(context, values, types, len(shapes), *buffers)
    if shapes:
        indices = [len(values) + i for i in range(len(shapes))]
        attributes[SHAPE_INDICES], values = make_dense(indices, "int64", context), values + shapes
    if extra_attributes is not None:
        attributes |= _extra_attributes(extra_attributes, attributes, context)

    loc = resolve_location(loc, context)
    op = ir.Operation.create(CUSTOM_CALL, types, values, attributes, None, 0, loc, ip)
    try:
        op.verify()
    except ir.MLIRError:
        error = _type_error(op)
        op.erase()
        raise error from None
    return view_call(keep_alive(op, owner_state(op)))


def _type_error(op: ir.Operation) -> Exception:
    """Returns an error that names the operand or result whose type MLIR's verifier rejected."""
    name = {"call_target_name": op.attributes["call_target_name"]}
    for argument, values in (("operands", op.operands), ("result_types", op.results)):
        for i, type in enumerate(value.type for value in values):
            alone = ir.Operation.create(CUSTOM_CALL, [type], [], name, loc=op.location, ip=False)
            if mlir_diagnostics(alone):
                wanted = "a tensor, token or tuple of StableHLO"
                return TypeError(f"{argument}[{i}] must be {wanted}, got {type}")
    return ValueError(f"operands or result_types: {mlir_diagnostics(op)[0].message}")


def _shape_operands(given: Any, types: Sequence[ir.Type], context: ir.Context) -> list[Value]:
    shapes = as_values(given, "result_shapes", context)
    if error := shape_operand_error(shapes, types):
        raise ValueError(f"result_shapes: expects {error}")
    return shapes


def _default_attributes(target: bytes, context: ir.Context) -> dict[str, Any]:
    cache = context_cache(context)
    if target not in cache:
        require_dialect(context)
        if not target:
            raise ValueError("call_target_name must not be empty")
        attributes = {"call_target_name": ir.StringAttr.get(target, context)}
        _set_config(attributes, "", None, context)
        cache[target] = attributes
    return dict(cache[target])


def _set_config(
    attributes: dict[str, Any], config: Any, version: int | None, context: ir.Context
) -> None:
    if version is not None and not 1 <= arguments.integer(version, "api_version") <= 4:
        raise ValueError(f"api_version must be 1, 2, 3 or 4, got {version}")
    attributes.pop("backend_config", None)
    if isinstance(config, (str, bytes, bytearray, memoryview, NoneType, ir.StringAttr)):
        text = getattr(config, "value_bytes", config or b"")
        opaque, version = arguments.text_bytes(text, "backend_config"), version or 2
    elif isinstance(config, (Mapping, ir.DictAttr)):
        opaque, version = b"", version or 1
        if version in (2, 3):
            raise ValueError(
                f"api_version must be 1 or 4 for a typed backend_config, got {version}"
            )
        typed = ir.DictAttr.get(
            to_attributes(config, context, "backend_config", arrays=True), context
        )
        attributes["backend_config" if version == 4 else TYPED_CONFIG] = typed
    else:
        raise arguments.wrong_type("backend_config", "a str, bytes, a mapping or None", config)
    if version != 4:
        attributes["backend_config"] = ir.StringAttr.get(opaque, context)
    elif opaque:
        raise ValueError("backend_config must be a mapping for api_version 4, got text or bytes")
    i32 = ir.IntegerType.get_signless(32, context)
    attributes["api_version"] = ir.IntegerAttr.get(i32, int(version))


def _references(callees: list[Any], context: ir.Context) -> ir.ArrayAttr:
    references: list[ir.Attribute] = []
    for i, callee in enumerate(callees):
        name, symbol = f"called_computations[{i}]", callee
        if isinstance(callee, (ir.FlatSymbolRefAttr, ir.StringAttr)):
            symbol = callee.value
        elif isinstance(callee, (ir.Operation, ir.OpView)) and "sym_name" in callee.attributes:
            require_context(callee, context, name)
            symbol = symbol_of(callee.operation)
        references.append(ir.FlatSymbolRefAttr.get(arguments.symbol_name(symbol, name), context))
    return ir.ArrayAttr.get(references, context)


def _extra_attributes(
    extras: object, taken: Mapping[str, ir.Attribute], context: ir.Context
) -> dict[str, ir.Attribute]:
    attributes = to_attributes(extras, context, "extra_attributes")
    for name in attributes:
        # The op would silently drop one of its own attributes that has the wrong kind.
        if name in OWN_ATTRIBUTES:
            argument = name.replace("output_operand", "operand_output")
            raise ValueError(f"extra_attributes cannot set {name}: pass {argument}=")
        if name in taken:
            raise ValueError(
                f"extra_attributes cannot set {name}: another argument already sets it"
            )
    return attributes
