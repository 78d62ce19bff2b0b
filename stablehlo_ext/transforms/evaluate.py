"""Running a module on NumPy arrays."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value, func, ir, stablehlo
from stablehlo_ext.attributes.casting import as_array
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import entered, require_dialect
from stablehlo_ext.core.operations import blocks, terminator
from stablehlo_ext.ops.symbols import set_signature, set_symbol, signature_of
from stablehlo_ext.ops.tuples import flatten_tuple
from stablehlo_ext.transforms import entry
from stablehlo_ext.transforms.engines import interpret, run_on_xla
from stablehlo_ext.transforms.rewriting import before, remove_attributes
from stablehlo_ext.transforms.specialize import specialize
from stablehlo_ext.transforms.verify import verify
from stablehlo_ext.types.avals import is_token
from stablehlo_ext.types.dims import element_type
from stablehlo_ext.types.dtypes import ir_type_to_dtype

if TYPE_CHECKING:
    from numpy.typing import NDArray


def evaluate(
    module: ir.Module,
    *arrays: Any,
    platform_index: int | None = None,
    engine: Literal["interpreter", "xla"] = "interpreter",
) -> list[NDArray[Any]]:
    """Specializes `module` to `arrays`, runs it, and returns its results with tuples flattened.

    An array must have its argument's dtype; a list or a number is converted to it.
    `interpreter` is StableHLO's reference interpreter. `xla` is XLA's CPU client in this process,
    which needs JAX, and also runs random bits and registered kernels.
    """
    if engine not in ("interpreter", "xla"):
        raise ValueError(f"engine must be 'interpreter' or 'xla', got {engine!r}")
    require_dialect(arguments.instance(module, ir.Module, "module").context)
    inputs = _inputs(module, arrays)
    static = specialize(module, inputs, platform_index=platform_index)
    with entered(static.context):
        main = entry.entry_function(static)
        set_symbol(main, "main")
        dtypes = _return_plain_tensors(main, split_complex=engine == "interpreter")
        if engine == "xla":
            return run_on_xla(static, inputs)
        parts = iter(interpret(static, inputs))
    # A complex result comes back as its real part and then its imaginary part.
    return [
        np.stack([next(parts), next(parts)], -1).view(dtype)[..., 0] if is_complex else next(parts)
        for dtype, is_complex in dtypes
    ]


def _inputs(module: ir.Module, arrays: Sequence[Any]) -> list[NDArray[Any]]:
    try:
        main = entry.entry_function(module)
        declared = entry.data_types(main)
    except (KeyError, ValueError):
        verify(module)  # If the module is malformed, that is the better message.
        raise
    entry.check_count(main, len(arrays))
    inputs = []
    for i, (value, type) in enumerate(zip(arrays, declared, strict=True)):
        if _bindings.physical_element(getattr(value, "dtype", None)) is not None:
            value = sys.modules["jax"].random.key_data(value)
        is_untyped = not hasattr(value, "dtype") and isinstance(type, ir.ShapedType)
        dtype = ir.ShapedType(type).element_type if is_untyped else None
        inputs.append(as_array(value, dtype, f"argument {i}"))
    return inputs


def _return_plain_tensors(
    main: ir.Operation, *, split_complex: bool
) -> list[tuple[np.dtype[Any], bool]]:
    """Flattens the results, and gives each one's dtype and whether it was split in two."""
    last = terminator(blocks(main)[-1])
    returned: list[Value] = []
    dtypes = []
    with before(last):
        leaves = [leaf for value in last.operands for leaf in flatten_tuple(value)]
        for leaf in (leaf for leaf in leaves if not is_token(leaf.type)):
            # The interpreter's bindings crash when they return a complex literal.
            split = split_complex and isinstance(element_type(leaf), ir.ComplexType)
            returned += [stablehlo.real(leaf), stablehlo.imag(leaf)] if split else [leaf]
            try:
                dtypes.append((ir_type_to_dtype(element_type(leaf)), split))
            except TypeError:
                raise ValueError(f"no NumPy array can hold the result {leaf.type}") from None
        func.ReturnOp(returned)
    last.erase()
    if [value.type for value in returned] != list(signature_of(main).results):
        set_signature(main, list(signature_of(main).inputs), [value.type for value in returned])
        remove_attributes(main, ["arg_attrs", "res_attrs"])
    return dtypes
