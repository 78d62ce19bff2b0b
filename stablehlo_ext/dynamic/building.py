"""What the builders of the pseudo-ops share. Each runs inside `staged`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from stablehlo_ext._bindings import Value, ir, parent_of
from stablehlo_ext.attributes.literals import MAX_SIZES, constant_integers
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import enclosing_op, resolve_context
from stablehlo_ext.core.diagnostics import mlir_diagnostics, raise_on_errors
from stablehlo_ext.core.operations import Op, ValueLike, as_value, nearest_module
from stablehlo_ext.ops.adaptor import call_diagnostics
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.functions import function, unused_name
from stablehlo_ext.ops.pseudo_op import PseudoOpAdaptor
from stablehlo_ext.ops.sizes import Size, is_value, known_size, stack_sizes
from stablehlo_ext.ops.symbols import Symbols, symbol_of
from stablehlo_ext.types.dims import dims_of, tensor_type

Adaptor = TypeVar("Adaptor", bound=PseudoOpAdaptor)
Sizes: TypeAlias = "ValueLike | Sequence[Size]"
Known: TypeAlias = tuple[Value, list[int | None] | None]
Computation: TypeAlias = str | Op | Callable[..., Any]


def sizes_value(sizes: Sizes, name: str) -> Known:
    """Sizes as one 1-d value, and each of them where it is known."""
    if not is_value(sizes):
        return stack({f"{name}[{i}]": s for i, s in enumerate(arguments.sequence(sizes, name))})
    value = as_value(sizes, name, resolve_context())
    numbers, dims = constant_integers(value), dims_of(value.type)
    if numbers is not None:
        return value, list(numbers)
    length = dims[0] if dims and len(dims) == 1 else None
    return value, [None] * length if isinstance(length, int) and length <= MAX_SIZES else None


def stack(sizes: dict[str, Size], dims: Sequence[int] | None = None) -> Known:
    entries = [known_size(size, name) for name, size in sizes.items()]
    return stack_sizes(entries, dims), [s if isinstance(s, int) else None for s in entries]


def callee(
    computation: Computation, name: str, stem: str, arg_types: Sequence[ir.Type]
) -> tuple[str, ir.Operation | None]:
    """The symbol to call, and its function if that exists. A Python function becomes one."""
    module = nearest_module(enclosing_op())
    if module is None:
        raise ValueError(f"{name}: ip is not inside a module, so no function can be called")
    if isinstance(computation, str):
        return computation, Symbols().lookup(module, arguments.symbol_name(computation, name))
    if isinstance(computation, (ir.Operation, ir.OpView)):
        found = computation.operation
        if found.name != "func.func" or parent_of(found) != module:
            raise ValueError(f"{name} must be a function of the module that is being built")
    elif callable(computation):
        found = function(unused_name(module, stem), arg_types, public=False)(computation).operation
        raise_on_errors(mlir_diagnostics(found))  # It may use a value from outside.
    else:
        raise arguments.wrong_type(name, "a FuncOp, its name, or a function", computation)
    return symbol_of(found), found


def checked_call(
    cls: type[Adaptor], operands: Sequence[Value], given: Any, inferred: Any, **options: Any
) -> Adaptor:
    """Emits the op with the `given` result types or else the `inferred`, and checks its rules."""
    types = inferred if given is None else given
    adaptor = cls(custom_call(cls.target, result_types=types, operands=operands, **options))
    raise_on_errors(call_diagnostics(adaptor, Symbols()))
    return adaptor


def element_of(value: Value) -> ir.Type:
    """The element type to infer from. For a non-tensor any will do: the op's rules refuse it."""
    type = value.type
    if isinstance(type, (ir.RankedTensorType, ir.UnrankedTensorType)):
        return type.element_type
    return ir.F32Type.get(type.context)


def inferred_type(dims: Sequence[Any] | None, element: ir.Type) -> ir.Type:
    """A result type. An impossible size is left dynamic, for the op's rules to explain."""
    if dims is None:
        return ir.UnrankedTensorType.get(element)
    is_impossible = [isinstance(d, int) and not 0 <= d <= arguments.INT64_MAX for d in dims]
    return tensor_type(
        [None if bad else d for d, bad in zip(dims, is_impossible, strict=True)], element
    )
