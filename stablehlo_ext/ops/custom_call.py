"""The checked builder for `stablehlo.custom_call`."""

from __future__ import annotations

import re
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
    resolve_location,
)
from stablehlo_ext.core.diagnostics import mlir_diagnostics
from stablehlo_ext.core.lifetime import keep_alive
from stablehlo_ext.core.operations import CUSTOM_CALL, Op, ValueLike, as_values
from stablehlo_ext.ops.buffers import Aliases, Layouts, buffer_attributes
from stablehlo_ext.ops.call_site import api_version_attribute, site_at
from stablehlo_ext.ops.shape_operands import SHAPE_INDICES, shape_operand_fault
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.types.avals import as_types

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
# Exact classes, because `isinstance` is slow on those of the bindings.
_SEQUENCES = frozenset({list, tuple})
_VALUES = frozenset({ir.Value, ir.OpResult, ir.BlockArgument})
_TYPES = frozenset({ir.Type, ir.RankedTensorType, ir.TupleType})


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
    # This runs for every op that a lowering emits: an argument at its default costs one test.
    site = site_at(ip)
    context = site.context
    values: Any = operands
    types: Any = result_types
    if not _are_ready(values, types, context):
        values = as_values(values, "operands", context)
        types = as_types(types, context, "result_types")
    if type(call_target_name) is not str:
        call_target_name = arguments.text_bytes(call_target_name, "call_target_name")
    attributes = site.defaults[call_target_name]  # Shared, so each option below makes a new dict.
    if api_version is not None or type(backend_config) is not str or backend_config:
        attributes = _with_config(attributes, backend_config, api_version, context)
    # Defaults are left out, because XLA's refiner skips a pseudo-op that spells them.
    if has_side_effect is not False and arguments.boolean(has_side_effect, "has_side_effect"):
        attributes = attributes | {"has_side_effect": ir.BoolAttr.get(True, context)}
    if type(called_computations) is not tuple or called_computations:
        attributes = attributes | _callee_attributes(called_computations, context)
    shapes = () if result_shapes is None else _shape_operands(result_shapes, types, context)
    if not (operand_layouts is result_layouts is result_tilings is operand_output_aliases is None):
        buffers = (operand_layouts, result_layouts, result_tilings, operand_output_aliases)
        attributes = attributes | _buffer_attributes(context, values, types, len(shapes), buffers)
    if shapes:
        indices = range(len(values), len(values) + len(shapes))
        attributes = attributes | {SHAPE_INDICES: make_dense(list(indices), "int64", context)}
        values = [*values, *shapes]
    if extra_attributes is not None:
        attributes = attributes | _extra_attributes(extra_attributes, attributes, context)

    if loc is not None or ip is not None or ir.Location.current is None:
        loc = resolve_location(loc, context)
    op = ir.Operation.create(CUSTOM_CALL, types, values, attributes, None, 0, loc, ip)
    try:
        op.verify()
    except ir.MLIRError:
        refusal = _refusal(op)
        op.erase()
        raise refusal from None
    return _bindings.view_call(keep_alive(op, site.record))


def _are_ready(values: Any, types: Any, context: ir.Context) -> bool:
    """Whether these already are values and types of `context`, in lists or tuples."""
    if type(values) not in _SEQUENCES or type(types) not in _SEQUENCES:
        return False
    for value in values:
        if type(value) not in _VALUES or value.context is not context:
            return False
    for item in types:  # noqa: SIM110  (a generator takes twice as long)
        if type(item) not in _TYPES or item.context is not context:
            return False
    return True


def _refusal(op: ir.Operation) -> Exception:
    """MLIR's verdict in terms of the arguments. By now only a type can be wrong."""
    cause = mlir_diagnostics(op)[0].message
    culprit = re.search(r"(operand|result) #(\d+) must be", cause)
    if culprit is None:
        return ValueError(f"operands or result_types: {cause}")
    name, values = (
        ("operands", op.operands) if culprit[1] == "operand" else ("result_types", op.results)
    )
    found = values[int(culprit[2])].type
    return TypeError(
        f"{name}[{culprit[2]}] must be a tensor, token or tuple of StableHLO, got {found}"
    )


def _shape_operands(given: Any, types: Sequence[ir.Type], context: ir.Context) -> list[Value]:
    shapes = as_values(given, "result_shapes", context)
    if fault := shape_operand_fault(shapes, types):
        raise ValueError(f"result_shapes: expects {fault}")
    return shapes


def _buffer_attributes(
    context: ir.Context,
    values: Sequence[Value],
    types: Sequence[ir.Type],
    shape_count: int,
    buffers: tuple[Any, Any, Any, Any],
) -> dict[str, ir.Attribute]:
    """Equal arguments pass or fail alike, so these are checked and built once in a context."""
    operand_types, cache = tuple([value.type for value in values]), context_cache(context)
    # Their text tells 1 from True and 1.0, which are equal as keys.
    text = repr(buffers)
    key = (operand_types, tuple(types), shape_count, text)
    attributes: dict[str, ir.Attribute] | None = cache.get(key)
    if attributes is None:
        attributes = buffer_attributes(context, operand_types, types, shape_count, *buffers)
        # Only ints in built-in containers are spelled out in full; an iterator, for one, is not.
        if not text.replace("None", "").replace("range", "").strip("0123456789-,: ()[]{}"):
            cache[key] = attributes
    return attributes


def _with_config(
    defaults: dict[str, ir.Attribute], config: object, version: int | None, context: ir.Context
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

    attributes = defaults.copy()
    if version is not None:
        attributes["api_version"] = api_version_attribute(int(version), context)
    attributes["backend_config"] = ir.StringAttr.get(opaque, context)
    if version == 4:
        if opaque:
            raise ValueError(
                "backend_config must be a mapping for api_version 4, got text or bytes"
            )
        del attributes["backend_config"]
    if typed is not None:
        attributes["backend_config" if version == 4 else TYPED_CONFIG] = typed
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
