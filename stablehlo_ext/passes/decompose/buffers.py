"""The calls with which JAX manages memory on an accelerator."""

from __future__ import annotations

from stablehlo_ext._bindings import Value, ir
from stablehlo_ext.core.operations import CUSTOM_CALL, defined_values, find_ops, key_of
from stablehlo_ext.ops.symbols import is_public, signature_of
from stablehlo_ext.passes.base import ModulePass, PassOptions
from stablehlo_ext.passes.driver import Rewrites, rewrite
from stablehlo_ext.passes.editing import change_types
from stablehlo_ext.passes.tensor_rewrites import on_tensors
from stablehlo_ext.tensor.tensor import Tensor, full
from stablehlo_ext.types.dims import element_type, is_dynamic
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def _zeros(op: ir.Operation, *operands: Tensor) -> list[Tensor] | None:
    """An uninitialized buffer may hold anything. JAX gives zeros on the CPU."""
    if operands or len(op.results) != 1 or is_dynamic(op.result.type):
        return None
    sizes = ir.ShapedType(op.result.type).shape
    return [full(sizes, 0, ir_type_to_dtype(element_type(op.result)))]


def _operand(op: ir.Operation) -> list[Value] | None:
    return list(op.operands) if len(op.operands) == len(op.results) == 1 else None


ALLOCATE_BUFFER: Rewrites = {"@AllocateBuffer": on_tensors(_zeros)}
PINNING: Rewrites = {"@CreateBuffer": on_tensors(_zeros), "@Pin": _operand, "@Unpin": _operand}
# These pass a buffer on without reading or writing it.
_FORWARDING = ("func.func", "func.call", "func.return") + tuple(
    f"stablehlo.{name}" for name in ("case", "if", "optimization_barrier", "return", "while")
)


def _unpin_buffers(module: ir.Module, options: PassOptions) -> ir.Module | None:
    """Turns all buffers into tensors, unless a kernel or the module's caller works on one."""
    if not any(key_of(op) in PINNING for op in find_ops(module.operation, {CUSTOM_CALL})):
        return None
    ops = find_ops(module.operation)
    if any(_needs_buffer(op, options) for op in ops):
        return None
    change_types(ops, _as_tensor)
    rewrite(module, PINNING)
    return module


def _needs_buffer(op: ir.Operation, options: PassOptions) -> bool:
    if key_of(op) in PINNING:
        return options.is_exempt(op)
    if op.name == "func.func" and is_public(op):
        types = [*signature_of(op).inputs, *signature_of(op).results]
    else:
        values = [] if op.name in _FORWARDING else [*op.operands, *defined_values(op)]
        types = [value.type for value in values]
    return any(isinstance(type, ir.MemRefType) for type in types)


def _as_tensor(type: ir.Type) -> ir.Type:
    if isinstance(type, ir.MemRefType):
        return ir.RankedTensorType.get(type.shape, type.element_type)
    return type


UNPIN_BUFFERS = ModulePass(
    "unpin-buffers",
    "Turns the `memref` buffers of `@Pin`, `@Unpin` and `@CreateBuffer` into tensors.",
    _unpin_buffers,
)
