"""Builds a pseudo-op with its constants and callee, all of it or none."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from stablehlo_ext._bindings import Value, ir, parent_of, stablehlo
from stablehlo_ext.attributes.literals import MAX_SIZES, constant_integers, make_dense
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import building, enclosing_op, require_dialect
from stablehlo_ext.core.diagnostics import mlir_diagnostics, raise_on_errors
from stablehlo_ext.core.operations import Op, ValueLike, as_value, nearest_module
from stablehlo_ext.ops.adaptor import call_diagnostics
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.functions import all_or_no_functions, function, unused_name
from stablehlo_ext.ops.kinds import INTEGER, TensorOf
from stablehlo_ext.ops.pseudo_op import PseudoOpAdaptor
from stablehlo_ext.ops.symbols import Symbols, symbol_of
from stablehlo_ext.types.avals import as_types
from stablehlo_ext.types.dims import Dims, dims_of, element_type, tensor_type
from stablehlo_ext.types.dtypes import as_element_type

Adaptor = TypeVar("Adaptor", bound=PseudoOpAdaptor)
Size: TypeAlias = "int | ValueLike"
Sizes: TypeAlias = "ValueLike | Sequence[Size]"
Computation: TypeAlias = str | Op | Callable[..., Any]

_SCALAR_SIZE = TensorOf(INTEGER, rank=0)
_INT32 = range(-(2**31), 2**31)


def is_value(candidate: object) -> bool:
    return isinstance(candidate, ir.Value) or hasattr(candidate, "operation")


class Draft:
    """Emits ops at the ambient insertion point, and remembers them so that it can undo them."""

    def __init__(self, context: ir.Context) -> None:
        self.context = context
        self._ops: list[ir.Operation] = []
        self._symbols = Symbols()

    def _emitted(self, value: Value) -> Value:
        self._ops.append(ir.OpResult(value).owner.operation)
        return value

    def constant(self, value: Any, dtype: Any, name: str = "value") -> Value:
        return self._emitted(stablehlo.constant(make_dense(value, dtype, self.context, name)))

    def size(self, size: Size, name: str) -> Value:
        """One size as a value. The op's own rules check a value's type."""
        if is_value(size):
            return as_value(size, name, self.context)
        number = _literal(size, name)
        return self.constant(number, np.int32 if number in _INT32 else np.int64)

    def sizes(self, sizes: Sizes, name: str) -> tuple[Value, list[int | None] | None]:
        """Sizes as one 1-d value, and each of them where it is known."""
        if is_value(sizes):
            value = as_value(sizes, name, self.context)
            return value, _known_entries(value)
        entries = arguments.sequence(sizes, name)
        return self.stack({f"{name}[{i}]": size for i, size in enumerate(entries)})

    def stack(
        self, sizes: dict[str, Size], dims: Sequence[int] | None = None
    ) -> tuple[Value, list[int | None]]:
        """Literals and 0-d values, each under its argument's name, as one tensor."""
        entries = [self._entry(size, name) for name, size in sizes.items()]
        known = [size if isinstance(size, int) else None for size in entries]
        dims = [len(entries)] if dims is None else dims
        i32 = as_element_type(np.int32, self.context)
        is_narrow = all(
            size in _INT32 if isinstance(size, int) else element_type(size) == i32
            for size in entries
        )
        element = i32 if is_narrow else as_element_type(np.int64, self.context)
        if None not in known:
            return self.constant(np.array(known, np.int64).reshape(dims), element), known
        pieces = [self._piece(size, element) for size in entries]
        joined = pieces[0] if len(pieces) == 1 else self._emitted(stablehlo.concatenate(pieces, 0))
        if len(dims) != 1:
            joined = self._emitted(stablehlo.reshape(tensor_type(dims, element), joined))
        return joined, known

    def _entry(self, size: Size, name: str) -> int | Value:
        if not is_value(size):
            return _literal(size, name)
        value = as_value(size, name, self.context)
        if not _SCALAR_SIZE.accepts(value.type):
            raise TypeError(f"{name} must be an integer or a {_SCALAR_SIZE}, got {value.type}")
        number = constant_size(value)
        return value if number is None else arguments.integer(number, name)

    def _piece(self, size: int | Value, element: ir.Type) -> Value:
        if isinstance(size, int):
            return self.constant([size], element)
        if element_type(size) != element:
            size = self._emitted(stablehlo.convert(tensor_type([], element), size))
        return self._emitted(stablehlo.reshape(tensor_type([1], element), size))

    def dimension_sizes(self, value: Value, dims: Dims) -> list[Size]:
        """The sizes of `value`: literals where static, and otherwise read at run time."""
        return [
            size if isinstance(size, int) else self._emitted(stablehlo.get_dimension_size(value, i))
            for i, size in enumerate(dims)
        ]

    def callee(
        self, computation: Computation, name: str, stem: str, arg_types: Sequence[ir.Type]
    ) -> tuple[str, ir.Operation | None]:
        """The symbol to call, and its function if that exists. A Python function becomes one."""
        module = nearest_module(enclosing_op())
        if module is None:
            raise ValueError(f"{name}: ip is not inside a module, so no function can be called")
        if isinstance(computation, str):
            table = ir.SymbolTable(module)
            symbol = arguments.symbol_name(computation, name)
            return symbol, table[symbol].operation if symbol in table else None
        if isinstance(computation, (ir.Operation, ir.OpView)):
            found = computation.operation
            if found.name != "func.func" or parent_of(found) != module:
                raise ValueError(f"{name} must be a function of the module that is being built")
        elif callable(computation):
            found = function(unused_name(module, stem), arg_types, public=False)(
                computation
            ).operation
            raise_on_errors(mlir_diagnostics(found))  # It may use a value from outside.
        else:
            raise arguments.wrong_type(name, "a FuncOp, its name, or a function", computation)
        self._symbols.add(found)
        return symbol_of(found), found

    def finish(
        self,
        cls: type[Adaptor],
        operands: Sequence[Value],
        result_types: Any,
        inferred: Sequence[ir.Type],
        **options: Any,
    ) -> Adaptor:
        """Emits the op, and holds it to the rules of `cls`."""
        if result_types is not None:
            inferred = as_types(result_types, self.context, "result_types")
        call = custom_call(cls.target, result_types=inferred, operands=operands, **options)
        self._ops.append(call.operation)
        raise_on_errors(call_diagnostics(cls, call.operation, self._symbols))
        return cls(call)

    def undo(self) -> None:
        for op in reversed(self._ops):
            op.erase()


@contextlib.contextmanager
def drafting(loc: ir.Location | None, ip: ir.InsertionPoint | None) -> Iterator[Draft]:
    with building(loc, ip) as context:
        require_dialect(context)
        draft = Draft(context)
        try:
            with all_or_no_functions(nearest_module(enclosing_op())):
                yield draft
        except BaseException:
            draft.undo()
            raise


def _literal(size: object, name: str) -> int:
    if hasattr(size, "dimension_as_value"):
        raise TypeError(
            f"{name} is the symbolic size {size}: make it a value with "
            "stablehlo_ext.tools.jax.size_value"
        )
    return arguments.integer(size, name)


def constant_size(value: Value) -> int | None:
    numbers = constant_integers(value)
    return numbers[0] if numbers and len(numbers) == 1 else None


def _known_entries(value: Value) -> list[int | None] | None:
    numbers, dims = constant_integers(value), dims_of(value.type)
    if numbers is not None:
        return list(numbers)
    length = dims[0] if dims and len(dims) == 1 else None
    return [None] * length if isinstance(length, int) and length <= MAX_SIZES else None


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
