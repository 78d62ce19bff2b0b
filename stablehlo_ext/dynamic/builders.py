"""What the builders of the pseudo-ops share. Each builder runs inside a `transaction`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from stablehlo_ext._bindings import Value, ir, parent_of
from stablehlo_ext.attributes.literals import MAX_SIZES, constant_integers
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import enclosing_op, resolve_context
from stablehlo_ext.core.diagnostics import mlir_diagnostics, raise_on_errors
from stablehlo_ext.core.operations import Op, ValueLike, as_value, nearest_module
from stablehlo_ext.declarations.pseudo_op import PseudoOpAdaptor
from stablehlo_ext.ops.adaptor import call_diagnostics
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.functions import function, unused_name
from stablehlo_ext.ops.shape_operands import SizeLike, is_value, known_size, stack_sizes
from stablehlo_ext.ops.symbols import Symbols, symbol_of
from stablehlo_ext.types.dims import dims_of, tensor_type

Adaptor = TypeVar("Adaptor", bound=PseudoOpAdaptor)
Sizes: TypeAlias = "ValueLike | Sequence[SizeLike]"
# Sizes as one value, and as far as they are static. The list is None if its length is not.
SizeVector: TypeAlias = tuple[Value, list[int | None] | None]
Computation: TypeAlias = str | Op | Callable[..., Any]


def sizes_value(sizes: Sizes, name: str) -> SizeVector:
    """Converts a 1-d value, or a sequence of ints and 0-d values, to a `SizeVector`."""
    if not is_value(sizes):
        return stack({f"{name}[{i}]": s for i, s in enumerate(arguments.sequence(sizes, name))})
    value = as_value(sizes, name, resolve_context())
    numbers, dims = constant_integers(value), dims_of(value.type)
    if numbers is not None:
        return value, list(numbers)
    length = dims[0] if dims and len(dims) == 1 else None
    return value, [None] * length if isinstance(length, int) and length <= MAX_SIZES else None


def stack(sizes: dict[str, SizeLike], dims: Sequence[int] | None = None) -> SizeVector:
    """Packs `sizes` into a `SizeVector`. Each key is the name that an error gives its size."""
    known = [known_size(size, name) for name, size in sizes.items()]
    return stack_sizes(known, dims), [s if isinstance(s, int) else None for s in known]


def callee(
    computation: Computation, name: str, stem: str, arg_types: Sequence[ir.Type]
) -> tuple[str, ir.Operation | None]:
    """Returns the symbol to call, and its function if that exists.

    A Python function is added to the module as a private function whose name starts with `stem`.
    """
    module = nearest_module(enclosing_op())
    if module is None:
        raise ValueError(
            f"{name}: ip is not inside a module, so the call cannot refer to a function"
        )
    if isinstance(computation, str):
        return computation, Symbols().lookup(module, arguments.symbol_name(computation, name))
    if isinstance(computation, (ir.Operation, ir.OpView)):
        found = computation.operation
        if found.name != "func.func" or parent_of(found) != module:
            raise ValueError(f"{name} must be a function of the module that is being built")
    elif callable(computation):
        found = function(unused_name(module, stem), arg_types, public=False)(computation).operation
        raise_on_errors(mlir_diagnostics(found))  # The function may have captured a value.
    else:
        raise arguments.wrong_type(name, "a FuncOp, its name, or a function", computation)
    return symbol_of(found), found


def checked_call(
    cls: type[Adaptor], operands: Sequence[Value], given: Any, inferred: Any, **options: Any
) -> Adaptor:
    """Emits and verifies the call. Its result types are `given`, or `inferred` if that is None."""
    types = inferred if given is None else given
    adaptor = cls(custom_call(cls.target, result_types=types, operands=operands, **options))
    raise_on_errors(call_diagnostics(adaptor, Symbols()))
    return adaptor


def element_of(value: Value) -> ir.Type:
    """The element type of a tensor. It is f32 for any other value, which the op then rejects."""
    type = value.type
    if isinstance(type, (ir.RankedTensorType, ir.UnrankedTensorType)):
        return type.element_type
    return ir.F32Type.get(type.context)


def inferred_type(dims: Sequence[Any] | None, element: ir.Type) -> ir.Type:
    """A result type. An invalid size is left dynamic, so that the op's rules report it."""
    if dims is None:
        return ir.UnrankedTensorType.get(element)
    is_invalid = [isinstance(d, int) and not 0 <= d <= arguments.INT64_MAX for d in dims]
    return tensor_type(
        [None if bad else d for d, bad in zip(dims, is_invalid, strict=True)], element
    )
