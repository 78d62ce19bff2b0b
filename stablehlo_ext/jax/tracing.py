"""A decomposition that is written in `jax.numpy`."""

from __future__ import annotations

import contextlib
import importlib
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir, stablehlo
from stablehlo_ext.core import arguments
from stablehlo_ext.core.operations import blocks, nearest_module
from stablehlo_ext.declarations.call import DeclaredCall, read_members, read_static_values
from stablehlo_ext.declarations.schema import members_of, split_segments
from stablehlo_ext.formats.files import parse
from stablehlo_ext.jax.avals import on_symbols
from stablehlo_ext.jax.exporting import allow_declared_targets
from stablehlo_ext.ops.functions import inline_block, unused_name
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.passes import entry_function as entry
from stablehlo_ext.passes.base import PassOptions, run_together
from stablehlo_ext.passes.inlining import inline_calls
from stablehlo_ext.passes.shape_assertions import DROP_SHAPE_ASSERTIONS
from stablehlo_ext.passes.sharding import annotations as sharding
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.tensor.tensor import Tensor, full
from stablehlo_ext.types.avals import is_token
from stablehlo_ext.types.dims import element_type, shape
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def traced(fn: Callable[..., Any]) -> Callable[..., list[Value]]:
    """Returns a `decompose` method that traces the JAX function `fn`.

    `fn` takes the operands, and as keywords the attributes and sizes that the caller passes. It
    returns each result other than scratch. `primitive` can differentiate such a decomposition.
    """
    if not callable(fn):
        raise arguments.wrong_type("fn", "a function", fn)

    def decompose(self: DeclaredCall) -> list[Value]:
        """A `jax.numpy` function, traced at the call's types."""
        values = (*self._without_shapes(self.operation.operands), *self.operation.results)
        dtypes = [ir_type_to_dtype(element_type(v)) for v in values if not is_token(v.type)]
        with enough_bits(dtypes):
            try:
                exported, operands = _export(self, fn, least=0)
            except Exception:  # For example, an empty array has no maximum.
                exported, operands = _export(self, fn, least=1)
        return _inline_export(self, exported, operands)

    vars(decompose)["jax_function"] = fn
    return decompose


def flat_function(
    cls: type[DeclaredCall], fn: Any, keywords: Mapping[str, Any]
) -> Callable[..., list[Any]]:
    """Returns `fn` as a function from a call's operands to a flat list of its results."""

    def flat(*operands: Any) -> list[Any]:
        given = list(split_segments(operands, cls._schema.operands, "operand").values())
        results = fn(*given, **keywords)
        if isinstance(results, Mapping):  # JAX would sort it by key.
            results = [results[field.name] for field in cls._schema.outputs]
        return list(map(_bindings.as_jax_operand, _bindings.jax().tree.leaves(results)))

    return flat


def enough_bits(dtypes: Iterable[Any]) -> Any:
    """Returns a context in which JAX narrows none of `dtypes` to 32 bits."""
    jax = _bindings.jax()
    is_narrowed = any(jax.dtypes.canonicalize_dtype(dtype) != dtype for dtype in dtypes)
    return jax.enable_x64(True) if is_narrowed else contextlib.nullcontext()


def _export(call: DeclaredCall, fn: Any, *, least: int) -> tuple[Any, list[Value]]:
    """Exports `fn` for dynamic sizes of `least` or more. Returns it and the values to pass to it.

    Dimensions that have the same name in the patterns share one symbol.
    """
    jax, schema, numbers = _bindings.jax(), call._schema, itertools.count()
    scope = jax.export.SymbolicScope()

    def symbolic(size: Any) -> Any:
        if isinstance(size, int):
            return size
        return jax.export.symbolic_shape(f"d{next(numbers)} - {1 - least}", scope=scope)[0]

    # A dynamic size that the caller passed reaches the export as the shape of an empty array.
    values, carriers, carrier_specs = read_static_values(call), [], []
    for name, sizes in _dynamic_caller_sizes(call, values).items():
        symbols = tuple(map(symbolic, sizes))
        values[name] = symbols if name in schema.stars else symbols[0]
        carriers.append(full([*sizes, 0], 0, np.int32).value)
        carrier_specs.append(jax.ShapeDtypeStruct((*symbols, 0), np.int32))

    operands = read_members(call, schema.operands)
    shapes = [(f, None if is_token(v.type) else [*map(symbolic, shape(v))]) for f, v in operands]
    inferred, specs = schema.infer(shapes, values, on_symbols()), []
    for (field, value), (_, dims) in zip(operands, shapes, strict=True):
        if dims is None:
            specs.append(_bindings.token_aval())
            continue
        pairs = zip(dims, inferred.shape_of(field) or dims, strict=True)
        merged = [own if new is None or isinstance(own, int) else new for own, new in pairs]
        specs.append(jax.ShapeDtypeStruct(merged, ir_type_to_dtype(element_type(value))))

    keywords = {f.name: values[f.name] for f in (*schema.caller_attrs, *schema.caller_sizes)}
    flat = flat_function(type(call), fn, keywords)
    jitted = jax.jit(lambda *arrays: flat(*arrays[: len(specs)]), keep_unused=True)
    importlib.import_module("stablehlo_ext.kernels")  # JAX's own kernels are declared there.
    exporter = jax.export.export(
        jitted, platforms=["cpu"], disabled_checks=allow_declared_targets()
    )
    exported = exporter(*specs, *carrier_specs)
    _check_result_shapes(call, exported.out_avals, inferred.sizes)
    return exported, [value for _, value in operands] + carriers


def _dynamic_caller_sizes(call: DeclaredCall, static: Mapping[str, Any]) -> dict[str, list[Any]]:
    """Reads each size that the caller passed, and that is not `static`, from a shape operand."""
    schema, found = call._schema, {}
    missing = [size.name for size in schema.caller_sizes if size.name not in static]
    results = read_members(call, schema.results) if missing else []
    for (field, result), vector in zip(results, call.result_shapes or (), strict=False):
        dims = enumerate(shape(result) if field.pattern else ())
        sizes = [size if isinstance(size, int) else Tensor(vector)[i] for i, size in dims]
        for name, part in (field.pattern and field.pattern.split(sizes)) or ():
            if name is not None and name in missing:
                found[name] = list(part) if isinstance(part, tuple) else [part]
    if unknown := [name for name in missing if name not in found]:
        raise ValueError(f"the call does not say what the dynamic size {unknown[0]} is")
    return found


def _check_result_shapes(call: DeclaredCall, avals: Sequence[Any], sizes: dict[str, Any]) -> None:
    """Checks the symbolic shapes, since all dynamic sizes will be the same `?` in the IR."""
    outputs = call._schema.outputs
    for field, aval in members_of(outputs, split_segments(avals, outputs, "result")):
        if field.pattern is None:
            continue
        known = call._schema.infer([(field, aval.shape)], {}).sizes | sizes
        is_decided = known.keys() >= set(field.pattern.names)
        if is_decided and field.pattern.shape(known, on_symbols()) != aval.shape:
            wanted = field.pattern.explained(sizes)
            raise ValueError(f"{field.name} must be {wanted}, got {list(aval.shape)}")


def _inline_export(call: DeclaredCall, exported: Any, operands: list[Value]) -> list[Value]:
    """Emits the body of an export, and threads a token through each of its ordered effects."""
    count, op = len(exported.ordered_effects), call.operation
    # The call's own token keeps the ordered calls in the decomposition in their place.
    own = call._without_shapes(op.operands)[-1:] if call._schema.is_ordered and count else []
    tokens = own * count or [stablehlo.create_token() for _ in range(count)]
    results = _splice(parse(exported, context=op.context), tokens + operands, op)
    return results[count:] + ([stablehlo.after_all(results[:count])] if own else [])


def _splice(source: ir.Module, operands: list[Value], call: ir.Operation) -> list[Value]:
    """Moves the body of an export to the insertion point, and its helpers to the call's module."""
    # The call's own rules already check what JAX's shape assertions would.
    run_together(source, [DROP_SHAPE_ASSERTIONS, sharding.DROP_SHARDING_HINTS], PassOptions())
    sharding.drop_annotations(source)
    # The caller goes on to rewrite the ops at the insertion point, but not those in new functions.
    inline_calls(source)
    run_mlir_passes(source, "symbol-dce")
    main = entry.entry_function(source)
    helpers = [function for function in entry.functions_of(source) if function != main]
    if helpers:
        _move_to_module(helpers, source, nearest_module(call))
    return inline_block(blocks(main)[0], operands)


def _move_to_module(
    helpers: list[ir.Operation], source: ir.Module, module: ir.Operation | None
) -> None:
    """Moves functions, such as comparators, from `source` to `module`, under unused names."""
    if module is None:
        raise ValueError("the call is not inside a module, which the traced functions need")
    names: dict[str, str] = {}
    for helper in helpers:
        old = symbol_of(helper)
        names[old] = unused_name(
            module, f"traced_{len(blocks(module)[0].operations) + len(names)}_{old}"
        )
        ir.SymbolTable.replace_all_symbol_uses(old, names[old], source.operation)
        ir.SymbolTable.set_symbol_name(helper, names[old])
        helper.attributes["sym_visibility"] = ir.StringAttr.get("private")
    for helper in helpers:
        blocks(module)[0].append(helper)
