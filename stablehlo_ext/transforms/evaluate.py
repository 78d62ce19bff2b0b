"""Running a module on NumPy arrays."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, Literal

from numpy.typing import NDArray

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir
from stablehlo_ext.attributes.casting import as_array
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import entered, require_dialect
from stablehlo_ext.core.operations import blocks, find_ops, key_of, terminator
from stablehlo_ext.engines.interpreter import interpret
from stablehlo_ext.engines.xla import run_on_xla
from stablehlo_ext.ops.symbols import set_symbol
from stablehlo_ext.ops.tuples import flatten_tuple
from stablehlo_ext.rewrites import entry
from stablehlo_ext.rewrites.declared import Kernels, as_declarations
from stablehlo_ext.rewrites.driver import remove_attributes, rewrite
from stablehlo_ext.transforms.arg_types import check_count
from stablehlo_ext.transforms.decompose import all_rules
from stablehlo_ext.transforms.specialize import specialize
from stablehlo_ext.transforms.verify import verify
from stablehlo_ext.types.avals import is_token
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import ir_type_to_dtype

_ENGINES = {"interpreter": interpret, "xla": run_on_xla}


def evaluate(
    module: ir.Module,
    *arrays: Any,
    platform_index: int | None = None,
    engine: Literal["interpreter", "xla"] = "interpreter",
    kernels: Kernels = (),
) -> list[NDArray[Any]]:
    """Specializes `module` to `arrays`, runs it, and returns its results with tuples flattened.

    An array must have its argument's dtype; a list or a number is converted to it.
    `interpreter` is StableHLO's reference interpreter. `xla` is XLA's CPU client in this process,
    which needs JAX, and also runs random bits and registered kernels.
    What the engine lacks is decomposed, by the built-in declarations and those in `kernels`.
    """
    if engine not in ("interpreter", "xla"):
        raise ValueError(f"engine must be 'interpreter' or 'xla', got {engine!r}")
    require_dialect(arguments.instance(module, ir.Module, "module").context)
    kernels = as_declarations(kernels, "kernels")
    inputs = _inputs(module, arrays)
    static = specialize(module, inputs, platform_index=platform_index, kernels=kernels)
    with entered(static.context):
        static = _decomposed_for(engine, static, inputs, kernels)
        _return_plain_tensors(entry.entry_function(static))
        return _ENGINES[engine](static, inputs)


def _inputs(module: ir.Module, arrays: Sequence[Any]) -> list[NDArray[Any]]:
    try:
        main = entry.entry_function(module)
        declared = entry.data_types(main)
    except (KeyError, ValueError):
        verify(module)  # If the module is malformed, that is the better message.
        raise
    check_count(main, len(arrays))
    inputs = []
    for i, (value, type) in enumerate(zip(arrays, declared, strict=True)):
        if _bindings.physical_element(getattr(value, "dtype", None)) is not None:
            value = sys.modules["jax"].random.key_data(value)
        is_untyped = not hasattr(value, "dtype") and isinstance(type, ir.ShapedType)
        dtype = ir.ShapedType(type).element_type if is_untyped else None
        inputs.append(as_array(value, dtype, f"argument {i}"))
    return inputs


def _decomposed_for(
    engine: str, static: ir.Module, inputs: Sequence[NDArray[Any]], kernels: Kernels
) -> ir.Module:
    rules = all_rules(kernels)
    if engine == "xla":
        rules = {
            key: rule
            for key, rule in rules.items()
            if key[0] == "@" and not _bindings.has_cpu_kernel(key[1:])
        }
    if rules.keys().isdisjoint(map(key_of, find_ops(static.operation))):
        return static
    rewrite(static, rules, nested=True)
    # A decomposition may use CHLO or a dynamic op.
    return specialize(static, inputs, kernels=kernels)


def _return_plain_tensors(main: ir.Operation) -> None:
    """Flattens tuples and drops tokens, in the function that engines start from."""
    set_symbol(main, "main")
    last = terminator(blocks(main)[-1])
    with last.location, ir.InsertionPoint(last):
        leaves = [leaf for value in last.operands for leaf in flatten_tuple(value)]
    returned = [leaf for leaf in leaves if not is_token(leaf.type)]
    for leaf in returned:
        try:
            ir_type_to_dtype(element_type(leaf))
        except TypeError:
            raise ValueError(f"no NumPy array can hold the result {leaf.type}") from None
    entry.set_returned(main, returned)
    remove_attributes(main, ["arg_attrs"])  # Donations name results by their old numbers.
