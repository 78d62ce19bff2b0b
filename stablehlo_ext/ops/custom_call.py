"""The checked builder for `stablehlo.custom_call`."""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.attributes.literals import make_dense
from stablehlo_ext.attributes.values import to_attributes
from stablehlo_ext.core import arguments
from stablehlo_ext.core.cache import context_cache
from stablehlo_ext.core.context import (
    require_context,
    require_dialect,
    resolve_context,
    resolve_insertion_point,
    resolve_location,
)
from stablehlo_ext.core.diagnostics import mlir_diagnostics
from stablehlo_ext.core.lifetime import keep_alive, owning_module
from stablehlo_ext.core.operations import CUSTOM_CALL, Op, ValueLike, as_values
from stablehlo_ext.ops.buffers import Aliases, Layouts, buffer_attributes
from stablehlo_ext.ops.shape_operands import SHAPE_INDICES, shape_operand_fault
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.types.avals import as_types
from stablehlo_ext.types.hlo_shapes import Layout

TYPED_CONFIG = "mhlo.backend_config"
# The op's own attributes, each with the argument that sets it.
OWN_ATTRIBUTES = {
    "api_version": "api_version",
    "backend_config": "backend_config",
    "call_target_name": "call_target_name",
    "called_computations": "called_computations",
    "has_side_effect": "has_side_effect",
    "operand_layouts": "operand_layouts",
    "output_operand_aliases": "operand_output_aliases",
    "result_layouts": "result_layouts",
    "result_tilings": "result_tilings",
}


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
    result_tilings: Iterable[Layout | Iterable[Iterable[int]] | None] | None = None,
    extra_attributes: Mapping[str, Any] | None = None,
    loc: ir.Location | None = None,
    ip: ir.InsertionPoint | None = None,
) -> stablehlo.CustomCallOp:
    """Builds a custom call. A mistake raises here, names its argument, and builds nothing.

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
    place = resolve_insertion_point(ip)
    context = resolve_context() if ip is None else ip.block.owner.context
    cache = context_cache(context)
    values, value_types = _values_and_types(operands, context)
    types = _result_types(result_types, context)
    shapes = None
    if result_shapes is not None:
        shapes = as_values(result_shapes, "result_shapes", context)
        if fault := shape_operand_fault(shapes, as_types(types, context, "result_types")):
            raise ValueError(f"result_shapes: expects {fault}")

    # Equal arguments pass or fail alike, so a signature is checked once in a context. Types of
    # another context equal none of ours, and so are always checked.
    buffers = (operand_layouts, result_layouts, result_tilings, operand_output_aliases)
    key = (value_types, types, shapes and len(shapes), _spelling(buffers))
    checked = cache.get(key)
    if checked is None:
        checked = _signature_attributes(context, values, types, shapes, buffers)
        if key[-1] is not _UNCACHEABLE:
            cache[key] = checked

    attributes = {**checked, **_config_attributes(backend_config, api_version, context, cache)}
    name = arguments.text_bytes(call_target_name, "call_target_name")
    if not name:
        raise ValueError("call_target_name must not be empty")
    attributes["call_target_name"] = ir.StringAttr.get(name, context)
    # Defaults are left out, because XLA's refiner skips a pseudo-op that spells them.
    if has_side_effect is not False and arguments.boolean(has_side_effect, "has_side_effect"):
        attributes["has_side_effect"] = ir.BoolAttr.get(True, context)
    if not isinstance(called_computations, tuple) or called_computations:
        attributes.update(_callee_attributes(called_computations, context))
    if extra_attributes is not None:
        attributes.update(_extra_attributes(extra_attributes, attributes, context))

    if loc is not None or ip is not None or _bindings.current_location() is None:
        loc = resolve_location(loc, context)
    inputs = values + shapes if shapes else values
    op = ir.Operation.create(CUSTOM_CALL, types, inputs, attributes, None, 0, loc, ip)
    call: Any = keep_alive(op, _module_at(place, cache)).opview
    return call  # type: ignore[no-any-return]


def _values_and_types(operands: Any, context: ir.Context) -> tuple[list[Any], tuple[ir.Type, ...]]:
    values = arguments.sequence(operands, "operands")
    for value in values:
        if not isinstance(value, ir.Value):
            values = as_values(values, "operands", context)
            break
    return values, tuple([value.type for value in values])


def _result_types(result_types: Any, context: ir.Context) -> tuple[ir.Type, ...]:
    if isinstance(result_types, (list, tuple)):
        for type in result_types:
            if not isinstance(type, ir.Type):
                break
        else:
            return tuple(result_types)
    return tuple(as_types(result_types, context, "result_types"))


_UNCACHEABLE = object()


def _spelling(buffers: tuple[Any, ...]) -> object:
    """A key that tells 1 from True and 1.0, for arguments made of built-in containers."""
    layouts_in, layouts_out, tilings, aliases = buffers
    if layouts_in is None and layouts_out is None and tilings is None and aliases is None:
        return None
    text = repr(buffers)
    # Any other object spells out a name; an iterator, for one, says nothing of its items.
    is_plain = not text.replace("None", "").replace("range", "").strip("0123456789-,: ()[]{}")
    return text if is_plain else _UNCACHEABLE


def _signature_attributes(
    context: ir.Context,
    values: Sequence[Value],
    result_types: Sequence[ir.Type],
    shapes: Sequence[Value] | None,
    buffers: tuple[Any, Any, Any, Any],
) -> dict[str, ir.Attribute]:
    require_dialect(context)
    operand_types = [value.type for value in as_values(values, "operands", context)]
    result_types = as_types(result_types, context, "result_types")
    _check_types(operand_types, "operands", context)
    _check_types(result_types, "result_types", context)
    attributes = buffer_attributes(
        context, operand_types, result_types, len(shapes or ()), *buffers
    )
    if shapes:
        indices = range(len(values), len(values) + len(shapes))
        attributes[SHAPE_INDICES] = make_dense(list(indices), "int64", context)
    return attributes


def _check_types(types: Sequence[ir.Type], name: str, context: ir.Context) -> None:
    """Asks MLIR's verifier, on a detached op, whether a custom call can carry each type."""
    cache = context_cache(context)
    for i, type in enumerate(types):
        if (CUSTOM_CALL, type) not in cache:
            attributes: Any = {"call_target_name": ir.StringAttr.get("probe", context)}
            location = ir.Location.unknown(context)
            probe = ir.Operation.create(CUSTOM_CALL, [type], [], attributes, loc=location, ip=False)
            if mlir_diagnostics(probe):
                raise TypeError(
                    f"{name}[{i}] must be a tensor, token or tuple of StableHLO, got {type}"
                )
            cache[CUSTOM_CALL, type] = True


def _config_attributes(
    config: object, version: int | None, context: ir.Context, cache: dict[Any, Any]
) -> dict[str, ir.Attribute]:
    if version is not None and not 1 <= arguments.integer(version, "api_version") <= 4:
        raise ValueError(f"api_version must be 1, 2, 3 or 4, got {version}")
    typed = None
    if isinstance(config, (str, bytes)) or config is None:
        opaque = arguments.text_bytes(config or "", "backend_config")
    elif isinstance(config, (Mapping, ir.DictAttr)):
        if version in (2, 3):
            raise ValueError(
                f"api_version must be 1 or 4 for a typed backend_config, got {version}"
            )
        typed = ir.DictAttr.get(to_attributes(config, context, "backend_config"), context)
        opaque, version = b"", version or 1
    elif isinstance(config, (ir.StringAttr, bytearray, memoryview)):
        opaque = config.value_bytes if isinstance(config, ir.StringAttr) else bytes(config)
    else:
        raise arguments.wrong_type("backend_config", "a str, bytes, a mapping or None", config)

    number = int(version or 2)
    if ("api_version", number) not in cache:
        i32 = ir.IntegerType.get_signless(32, context)
        cache["api_version", number] = ir.IntegerAttr.get(i32, number)
    attributes = {"api_version": cache["api_version", number]}
    if number != 4:
        attributes["backend_config"] = ir.StringAttr.get(opaque, context)
    elif opaque:
        raise ValueError("backend_config must be a mapping for api_version 4, got text or bytes")
    if typed is not None:
        attributes["backend_config" if number == 4 else TYPED_CONFIG] = typed
    return attributes


def _callee_attributes(callees: Any, context: ir.Context) -> dict[str, ir.Attribute]:
    references: list[ir.Attribute] = []
    for i, callee in enumerate(arguments.sequence(callees, "called_computations")):
        name, symbol = f"called_computations[{i}]", callee
        if isinstance(callee, (ir.FlatSymbolRefAttr, ir.StringAttr)):
            symbol = callee.value
        elif isinstance(callee, (ir.Operation, ir.OpView)) and "sym_name" in callee.attributes:
            require_context(callee, context, name)
            symbol = symbol_of(callee.operation)
        references.append(ir.FlatSymbolRefAttr.get(arguments.symbol_name(symbol, name), context))
    return {"called_computations": ir.ArrayAttr.get(references, context)} if references else {}


def _extra_attributes(
    extras: object, taken: Mapping[str, ir.Attribute], context: ir.Context
) -> dict[str, ir.Attribute]:
    attributes = to_attributes(extras, context, "extra_attributes")
    for name in attributes:
        # The op would silently drop one of its own attributes that has the wrong kind.
        if name in OWN_ATTRIBUTES:
            raise ValueError(f"extra_attributes cannot set {name}: pass {OWN_ATTRIBUTES[name]}=")
        if name in taken:
            raise ValueError(f"extra_attributes cannot set {name}: another argument already does")
    return attributes


def _module_at(place: ir.InsertionPoint, cache: dict[Any, Any]) -> ir.Module | None:
    latest = cache.get("insertion point")
    if latest is None or latest[0] is not place:
        module = owning_module(place.block.owner.operation)
        latest = cache["insertion point"] = place, module and weakref.ref(module)
    return latest[1]() if latest[1] else None
