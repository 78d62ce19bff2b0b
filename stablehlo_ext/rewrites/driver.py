"""The one loop that rewrites ops, and the small edits that rules share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, ir, passmanager
from stablehlo_ext.attributes.literals import named_attribute, to_numpy
from stablehlo_ext.core.diagnostics import capture, error_at, raise_on_errors
from stablehlo_ext.core.operations import CUSTOM_CALL, defined_values, find_ops, key_of
from stablehlo_ext.core.rollback import erase_unused, staged
from stablehlo_ext.core.text import printable
from stablehlo_ext.ops.sizes import cast
from stablehlo_ext.ops.symbols import (
    CALLERS,
    Symbols,
    callee_names,
    is_public,
    set_signature,
    signature_of,
    symbol_of,
)
from stablehlo_ext.ops.tensor import Tensor
from stablehlo_ext.types.dims import element_type, is_dynamic
from stablehlo_ext.types.dtypes import ir_type_to_dtype

# Runs just before an op, with its location. It gives the values that replace the op, or None.
Rewrite: TypeAlias = Callable[[ir.Operation], Sequence[Value] | None]
Rewrites: TypeAlias = Mapping[str, Rewrite]


_MAX_DEPTH = 40


def rewrite(module: ir.Module, rules: Rewrites, *, nested: bool = False) -> None:
    """Applies to each op the rule for its name or `@target`, inner ops first.

    Replacements are cast where only their shapes differ. With `nested`, the ops that a rule makes
    are rewritten in turn. Functions that only the replaced ops used are erased.
    """
    symbols, orphans = Symbols(), set[ir.Operation | None]()

    def replaced(op: ir.Operation) -> None:
        if op.name in CALLERS:
            # JAX leaves the bodies of its pseudo-ops public.
            is_from_jax = key_of(op).startswith(("@stablehlo.", "@ApproxTopK"))
            callees = filter(None, (symbols.lookup(op, name) for name in callee_names(op)))
            orphans.update(f for f in callees if is_from_jax or not is_public(f))

    _rewrite_below(module.operation, rules, _MAX_DEPTH if nested else None, replaced)
    for call in find_ops(module.operation, CALLERS) if orphans else ():
        orphans.difference_update(symbols.lookup(call, name) for name in callee_names(call))
    for unused in [f for f in orphans if f is not None and symbol_of(f) != "main"]:
        unused.erase()


def _rewrite_below(
    root: ir.Operation, rules: Rewrites, depth: int | None, replaced: Callable[[ir.Operation], None]
) -> None:
    for op in find_ops(root, {CUSTOM_CALL if key.startswith("@") else key for key in rules}):
        if (rule := rules.get(key_of(op))) is None:
            continue
        if depth == 0:
            raise error_at(
                op, "decompose", f"{printable(key_of(op))} decomposes into itself without end"
            )
        with staged(op.location, ir.InsertionPoint(op)) as stage:
            if (values := rule(op)) is None:
                erase_unused(stage)
                continue
            values = [cast(new, old.type) for old, new in zip(op.results, values, strict=True)]
            values = settle(
                stage, values, {} if depth is None else rules, (depth or 0) - 1, replaced
            )
        for old, new in zip(op.results, values, strict=True):
            old.replace_all_uses_with(new)
        replaced(op)
        op.erase()


def settle(
    stage: ir.Operation,
    values: Sequence[Value],
    rules: Rewrites,
    depth: int = _MAX_DEPTH,
    replaced: Callable[[ir.Operation], None] = lambda _: None,
) -> list[Value]:
    """Cleans up the ops in `stage` and applies `rules` to them. Gives what `values` have become."""
    user = ir.Operation.create("stablehlo.return", operands=list(values))
    erase_unused(stage)
    _rewrite_below(stage, rules, depth, replaced)
    settled: list[Value] = list(user.operands)
    user.erase()
    return settled


def on_tensors(compute: Callable[..., Sequence[Tensor] | None]) -> Rewrite:
    """A rule from a function of the op and its operands as Tensors.

    An op on what is no Tensor, such as a quantized one, stays.
    """

    def rule(op: ir.Operation) -> list[Value] | None:
        try:
            dtypes = [ir_type_to_dtype(element_type(result)) for result in op.results]
            operands = list(map(Tensor, op.operands))
        except TypeError:
            return None
        try:
            results = compute(op, *operands)
        except (ValueError, TypeError, IndexError) as error:
            raise error_at(op, "decompose", f"cannot decompose {op.name}: {error}") from error
        if results is None:
            return None
        return [x.astype(dtype).value for x, dtype in zip(results, dtypes, strict=True)]

    return rule


def numbers(op: ir.Operation, name: str, default: Sequence[int] = ()) -> list[int]:
    attribute = named_attribute(op, name)
    return list(default) if attribute is None else list(to_numpy(attribute).ravel().tolist())


def where_dynamic(compute: Callable[..., Sequence[Tensor] | None]) -> Rewrite:
    rule = on_tensors(compute)
    return lambda op: (
        rule(op) if any(is_dynamic(v.type) for v in (*op.operands, *op.results)) else None
    )


def run_passes(module: ir.Module, passes: str) -> None:
    """Runs a pipeline on `module`. Every op handle into it is invalid afterwards.

    It does not verify after each pass, which would take longer than the passes do.
    """
    _bindings.register_passes()
    manager = passmanager.PassManager.parse(f"builtin.module({passes})", module.context)
    manager.enable_verifier(False)
    with capture(module.context) as found:
        manager.run(module.operation)
    raise_on_errors(found)


def retype(result: Value, type: ir.Type, back: str = "stablehlo.convert") -> None:
    """Gives an op's result another type. Its users get the old one, through the op `back`."""
    old, op = result.type, ir.OpResult(result).owner.operation
    if type != old:
        result.set_type(type)
        place = ir.InsertionPoint.after(op)
        restored = ir.Operation.create(back, [old], [result], loc=op.location, ip=place)
        result.replace_all_uses_except(restored.result, restored)


def remove_attributes(op: ir.Operation, names: Iterable[str]) -> None:
    for name in names:
        if name in op.attributes:
            del op.attributes[name]


def change_types(ops: Iterable[ir.Operation], changed: Callable[[ir.Type], ir.Type]) -> None:
    """Gives every value that `ops` define, and every signature, its `changed` type."""
    changed = functools.cache(changed)
    for op in ops:
        for value in defined_values(op):
            value.set_type(changed(value.type))
        if op.name == "func.func":
            signature = signature_of(op)
            set_signature(
                op, *(list(map(changed, side)) for side in (signature.inputs, signature.results))
            )


def respelled(op: ir.Operation, name: str, **attributes: ir.Attribute) -> list[Value]:
    """The results of another op, on the same operands and with the same types."""
    return list(ir.Operation.create(name, op.results.types, list(op.operands), attributes).results)


def number(op: ir.Operation, name: str) -> int:
    return int(ir.IntegerAttr(op.attributes[name]).value)
