"""Workarounds for the buffers that IREE 3.14 overwrites or frees while a value is still in them."""

from __future__ import annotations

import itertools

import numpy as np

from stablehlo_ext._bindings import ir
from stablehlo_ext.consumers.iree.aliasing import missing_copies
from stablehlo_ext.consumers.iree.control_flow import keep_one_result
from stablehlo_ext.consumers.iree.counted_loops import is_counted
from stablehlo_ext.consumers.iree.opaque_ops import (
    BARRIER,
    barrier,
    copy_to_own_buffer,
    is_keep_alive,
    is_numeric_tensor,
    keep_alive,
)
from stablehlo_ext.consumers.iree.state_sizes import restate_sizes
from stablehlo_ext.consumers.workaround import Workaround, WorkaroundPass
from stablehlo_ext.core.operations import blocks, find_ops
from stablehlo_ext.ops.symbols import is_public
from stablehlo_ext.passes.base import PassOptions
from stablehlo_ext.passes.entry_function import functions_of
from stablehlo_ext.passes.inlining import inline_calls
from stablehlo_ext.passes.upstream import run_mlir_passes
from stablehlo_ext.tensor.tensor import Tensor, as_tensor
from stablehlo_ext.types.dims import element_type, is_dynamic
from stablehlo_ext.types.dtypes import ir_type_to_dtype

_CONTROL_FLOW = {"stablehlo.while", "stablehlo.case", "stablehlo.if"}


def _copy_shared_buffers(function: ir.Operation) -> None:
    uses = [use for use in missing_copies(function) if is_numeric_tensor(use.value)]
    if not uses:
        return
    # Each copy has a flag of its own, or IREE would merge two copies of one value. It has an opaque
    # filler too, or IREE would fold the copy of a tensor that holds only that number.
    with ir.InsertionPoint.at_block_begin(blocks(function)[0]):
        dtypes = [ir_type_to_dtype(element_type(use.value)) for use in uses]
        # The filler is real, since IREE cannot compile a constant of type complex<f64>.
        pairs = [(False, np.zeros((), dtype).real) for dtype in dtypes]
        hidden = list(barrier(*[as_tensor(x).value for pair in pairs for x in pair]).results)
    for use, dtype, never, filler in zip(uses, dtypes, hidden[::2], hidden[1::2], strict=True):
        with ir.InsertionPoint(use.op), use.op.location:
            value = use.value
            use.op.operands[use.number] = (
                copy_to_own_buffer(value, never)
                if is_dynamic(value.type)
                else Tensor(never).where(Tensor(filler).astype(dtype), Tensor(value)).value
            )


def _keep_around_barriers(function: ir.Operation) -> None:
    """Keeps a result of each op that holds both a barrier and, for IREE, further control flow."""
    for op in find_ops(function, _CONTROL_FLOW):
        is_wrapped_in_if = op.name == "stablehlo.while" and not is_counted(op)
        if (is_wrapped_in_if or len(find_ops(op, _CONTROL_FLOW)) > 1) and find_ops(op, {BARRIER}):
            with op.location:
                keep_one_result(op)


def _free_by_reference_count(function: ir.Operation) -> None:
    """Adds a call that does nothing, as IREE plans no frees in a function that has a call."""
    body = blocks(function)[0]
    has_call = any(is_keep_alive(op.operation) for op in body.operations)
    if not has_call and (is_public(function) or find_ops(function, _CONTROL_FLOW)):
        with ir.InsertionPoint.at_block_begin(body):
            keep_alive()


class _FunctionWorkarounds(WorkaroundPass):
    """Its rows rewrite whole functions, after inlining, so that they see what IREE will see."""

    def _apply_rows(self, module: ir.Module, options: PassOptions) -> ir.Module:
        present = {op.name for op in find_ops(module.operation)}
        rows = [row for row in self.rows if not present.isdisjoint(row.rewrites)]
        if rows and not present.isdisjoint({*_CONTROL_FLOW, BARRIER}):
            inline_calls(module)
            run_mlir_passes(module, "symbol-dce,cse")
            for row, function in itertools.product(rows, filter(blocks, functions_of(module))):
                with function.location:
                    row.rewrite(function)
        return module


IREE_BUFFERS = _FunctionWorkarounds(
    "iree-buffers",
    "Keeps IREE from overwriting or freeing a buffer that is still in use.",
    [
        Workaround(
            "shared_buffer",
            "It updates a tensor in place although a loop, a branch or a barrier still has it.",
            "dynamic_update_slice scatter sort",
            _copy_shared_buffers,
        ),
        Workaround(
            "state_size",
            "Its compiler crashes on a loop whose first state has passed through another loop.",
            "while",
            restate_sizes,
            no_reproducer="The smallest known program is an ODE solver with 33 parts of state.",
        ),
        Workaround(
            "unused_loop",
            "It cannot compile a loop that holds a barrier, if the loop's results are all unused.",
            "while case if",
            _keep_around_barriers,
            no_reproducer="The smallest known program is `jax.random.poisson`.",
        ),
        Workaround(
            "freed_buffer",
            "It frees the result of a loop or a branch, whose buffer may hold other values.",
            "while case if",
            _free_by_reference_count,
        ),
    ],
)
