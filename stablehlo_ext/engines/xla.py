"""XLA's CPU client, in this process."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.core.operations import blocks, find_ops, terminator
from stablehlo_ext.core.progress import announced
from stablehlo_ext.core.text import harmless
from stablehlo_ext.engines.limits import (
    Program,
    check_elements,
    check_memory,
    check_runs_here,
    memory_size,
)
from stablehlo_ext.engines.waiting import interruptibly
from stablehlo_ext.ops.tensor import Tensor, full
from stablehlo_ext.rewrites.driver import numbers, on_tensors, remove_attributes, retype, rewrite
from stablehlo_ext.rewrites.entry import entry_function
from stablehlo_ext.types.dims import element_type, with_element
from stablehlo_ext.types.dtypes import ElementType

T = TypeVar("T")

_NAME = "XLA"


def prepare_xla(module: ir.Module) -> Program:
    """Compiles a static module, and changes it."""
    ops = find_ops(module.operation)
    check_runs_here(ops, _NAME)
    check_elements(ops, _NAME, _is_known, '; try engine="interpreter"')
    # Other values may be fused away, and never take any memory.
    last = terminator(blocks(entry_function(module))[-1])
    check_memory(last, _NAME, [value.type for value in last.operands])
    rewrite(module, {"stablehlo.rng_bit_generator": _unsigned_bits})
    if _bindings.jaxlib_is_before("0.12"):
        rewrite(module, {"stablehlo.convolution": on_tensors(_crop_first)})
    bytecode = to_bytecode(module.operation)
    compiled = _guarded("compiling with XLA", lambda: _bindings.XlaProgram(bytecode))
    if compiled.scratch_bytes > memory_size():
        raise ValueError(
            f"XLA needs {compiled.scratch_bytes} bytes for the module's intermediate results, "
            f"and this machine has {memory_size()}"
        )
    return lambda inputs: _guarded("running on XLA", lambda: compiled.run(inputs))


def _is_known(row: ElementType) -> bool:
    """It aborts on a 6-bit float."""
    return row.hlo is not None and row.bits != 6 and row.hlo != "u1"


def _guarded(doing: str, work: Callable[[], T]) -> T:
    try:
        with announced(doing):
            return interruptibly(work)
    except RuntimeError as error:
        raise ValueError(harmless(f"XLA cannot run the module: {error}")) from None


def _unsigned_bits(op: ir.Operation) -> None:
    """XLA gives unsigned bits, whatever type was declared."""
    element: Any = element_type(op.results[1])
    unsigned = with_element(op.results[1], ir.IntegerType.get_unsigned(element.width))
    retype(op.results[1], unsigned, "stablehlo.bitcast_convert")


def _crop_first(op: ir.Operation, x: Tensor, kernel: Tensor) -> None:
    """XLA's convolution gets negative padding wrong."""
    padding = numbers(op, "padding", [0])
    if min(padding, default=0) >= 0 or 0 in Tensor(op.result).shape:
        return
    axes = stablehlo.ConvDimensionNumbers(
        op.attributes["dimension_numbers"]
    ).input_spatial_dimensions
    gaps = np.subtract(numbers(op, "lhs_dilation", [1] * len(axes)), 1)
    edges = np.zeros((3, x.ndim), np.int64)
    edges[:, axes] = padding[::2], padding[1::2], gaps
    padded = stablehlo.pad(x.value, full((), 0, x.dtype).value, *edges.tolist())
    op.operands[0] = padded
    remove_attributes(op, ["padding", "lhs_dilation"])
