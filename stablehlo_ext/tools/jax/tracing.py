"""A decomposition that is written in `jax.numpy`."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core import arguments
from stablehlo_ext.core.operations import blocks, nearest_module
from stablehlo_ext.formats.files import parse
from stablehlo_ext.ops.declared import DeclaredCall
from stablehlo_ext.ops.functions import inline, unused_name
from stablehlo_ext.ops.patterns import Arithmetic, bind_sizes
from stablehlo_ext.ops.schema import deal, members_of
from stablehlo_ext.ops.symbols import symbol_of
from stablehlo_ext.rewrites import entry, sharding
from stablehlo_ext.rewrites.driver import rewrite
from stablehlo_ext.rewrites.normalize import DROP_ASSERTIONS
from stablehlo_ext.types.dims import element_type, shape
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def traced(fn: Callable[..., Any]) -> Callable[[DeclaredCall], list[Value]]:
    """A `decompose` method from a JAX function of the operands, with the attributes as keywords.

    It also gives `primitive` its derivatives.
    """
    if not callable(fn):
        raise arguments.wrong_type("fn", "a function", fn)

    def decompose(self: DeclaredCall) -> list[Value]:
        """A `jax.numpy` function, traced at the call's types."""
        operands = self._without_shapes(self.operation.operands)
        options = {attr.name: getattr(self, attr.name) for attr in self._schema.attrs}
        dtypes = [ir_type_to_dtype(element_type(v)) for v in (*operands, *self.operation.results)]
        with enough_bits(dtypes):
            try:
                exported = _export(self, fn, operands, options, least=0)
            except Exception:  # Such as a maximum, which no empty array has.
                exported = _export(self, fn, operands, options, least=1)
        return _splice(parse(exported, context=self.operation.context), operands, self.operation)

    vars(decompose)["jax_function"] = fn
    return decompose


def flat_function(
    cls: type[DeclaredCall], fn: Any, options: Mapping[str, Any]
) -> Callable[..., list[Any]]:
    """`fn`, from a call's operands to a list of its results."""

    def flat(*operands: Any) -> list[Any]:
        given = list(deal(operands, cls._schema.operands, "operand").values())
        results = fn(*given, **options)
        if isinstance(results, Mapping):  # JAX would sort it by key.
            results = [results[field.name] for field in cls._schema.results]
        return list(map(_bindings.jax("numpy").asarray, _bindings.jax().tree.leaves(results)))

    return flat


def enough_bits(dtypes: Iterable[Any]) -> Any:
    """A context in which JAX does not narrow any of `dtypes`."""
    jax = _bindings.jax()
    is_narrowed = any(jax.dtypes.canonicalize_dtype(dtype) != dtype for dtype in dtypes)
    return jax.enable_x64(True) if is_narrowed else contextlib.nullcontext()


def on_symbols() -> Arithmetic:
    return Arithmetic(_bindings.jax().core.min_dim, _bindings.jax().core.max_dim)


def _export(
    call: DeclaredCall, fn: Any, operands: list[Value], options: Mapping[str, Any], *, least: int
) -> Any:
    """`fn` for dynamic sizes from `least` up. Those that the patterns call equal share a symbol."""
    jax, schema, numbers = _bindings.jax(), call._schema, itertools.count()
    scope = jax.export.SymbolicScope()

    def symbolic(size: Any) -> Any:
        return (
            size
            if isinstance(size, int)
            else jax.export.symbolic_shape(f"d{next(numbers)} - {1 - least}", scope=scope)[0]
        )

    bound = deal(
        [(value, tuple(map(symbolic, shape(value)))) for value in operands],
        schema.operands,
        "operand",
    )
    members: list[Any] = [
        (field.pattern, *member) for field in schema.operands for member in members_of(field, bound)
    ]
    sizes = bind_sizes(
        [(pattern, dims) for pattern, _, dims in members if pattern], schema.size_attrs(options)
    )
    specs = []
    for pattern, value, dims in members:
        implied = pattern.shape(sizes, on_symbols()) if pattern else dims
        known = [
            own if new is None or isinstance(own, int) else new
            for own, new in zip(dims, implied, strict=True)
        ]
        specs.append(jax.ShapeDtypeStruct(known, ir_type_to_dtype(element_type(value))))
    flat = jax.jit(flat_function(type(call), fn, options), keep_unused=True)
    exported = jax.export.export(flat, platforms=["cpu"])(*specs)
    results = deal(exported.out_avals, schema.results, "result")
    for field, pattern in schema.patterned:
        for aval in members_of(field, results):  # In the IR, all dynamic sizes will look alike.
            bound = bind_sizes([(pattern, aval.shape)], {}) | sizes
            wanted = (
                pattern.shape(bound, on_symbols())
                if bound.keys() >= {*pattern.names}
                else aval.shape
            )
            if wanted != aval.shape:
                raise ValueError(
                    f"{field.name} must be {pattern.explained(sizes)}, got {list(aval.shape)}"
                )
    return exported


def _splice(source: ir.Module, operands: list[Value], call: ir.Operation) -> list[Value]:
    """Moves the body of an export to the insertion point, and its helpers to the call's module."""
    # The call's own rules stand in for JAX's assertions.
    rewrite(source, {**DROP_ASSERTIONS, **sharding.HINTS})
    sharding.drop_annotations(source)
    main, module = entry.entry_function(source), nearest_module(call)
    helpers = [function for function in entry.functions_of(source) if function != main]
    if module is None:
        raise ValueError(
            "the call is not inside a module, so the traced functions have nowhere to go"
        )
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
    return inline(blocks(main)[0], operands)
