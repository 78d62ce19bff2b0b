"""The base class and the field helpers for declaring JAX's kernels."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from stablehlo_ext.declarations.fields import (
    Attr,
    Constraint,
    Element,
    Operand,
    Result,
    column_major,
    constraint,
)
from stablehlo_ext.declarations.kernel import Kernel
from stablehlo_ext.tensor.indexing import elements_of, sizes_for
from stablehlo_ext.tensor.tensor import Tensor, full, widened
from stablehlo_ext.types.dims import dims_of, element_type
from stablehlo_ext.types.dtypes import ir_type_to_dtype
from stablehlo_ext.types.kinds import COMPLEX, FLOAT

SQUARE, MATRIX = "T[*batch, n, n]", "T[*batch, m, n]"
_TYPE_PREFIXES = {np.float32: "s", np.float64: "d", np.complex64: "c", np.complex128: "z"}


def lapack_targets(
    real: str | None, complex: str | None = "", *, also: tuple[str, ...] = ()
) -> dict[Any, Any]:
    """Returns the targets of a LAPACK routine for each dtype, followed by those in `also`.

    `real` and `complex` are the routine's names without the type prefix, or None where it does not
    exist. `complex` defaults to `real`.
    """
    names = {"s": real, "d": real} | dict.fromkeys("cz", real if complex == "" else complex)
    return {
        dtype: (f"lapack_{prefix}{names[prefix]}_ffi", *also)
        for dtype, prefix in _TYPE_PREFIXES.items()
        if names[prefix]
    }


def gpu_targets(*names: str) -> tuple[str, ...]:
    """Returns each name with the target prefixes of CUDA, ROCm and oneAPI."""
    return tuple(prefix + name for name in names for prefix in ("cu", "hip", "oneapi"))


def matrix_operand(type: str) -> Operand:
    """Declares an operand with column-major layout."""
    return Operand(type=type, layout=column_major)


def matrix_result(type: str, aliases: str | None = None) -> Result:
    """Declares a result with column-major layout."""
    return Result(type=type, layout=column_major, aliases=aliases)


def info_result() -> Result:
    """Declares LAPACK's `info` result, which is 0 for each matrix that succeeded."""
    return Result(type="s32[*batch]")


def char_attr(default: str) -> Attr:
    """Declares a LAPACK character option, such as `uplo`, which JAX stores as its ASCII code."""
    return Attr(np.uint8, default=ord(default))


def one_of(name: str, letters: str) -> Constraint:
    """Returns the constraint that the character option `name` is one of `letters`."""

    @constraint(name, f"{name} to be the code of one of the letters {', '.join(letters)}")
    def holds(call: Kernel) -> bool:
        return chr(getattr(call, name)) in letters

    return holds


class BuiltIn(Kernel, abstract=True):
    """A kernel that JAX emits. A subclass implements `compute`, from which `decompose` follows."""

    # The kernel's row in the table of docs/decompositions.md.
    method: ClassVar[str]
    cost: ClassVar[str]
    accuracy: ClassVar[str]

    T = Element(FLOAT | COMPLEX)
    allowed_attributes: ClassVar[tuple[str, ...]] = ("xla_shape",)

    def compute(self, *operands: Any) -> Any:
        """Emits the algorithm and returns its results, with None for any that is unspecified."""
        raise NotImplementedError

    def decompose(self) -> list[Tensor]:
        """Calls `compute`, in f32 for narrower floats, and fills unspecified results with zeros."""
        results = self.compute(*[None if x is None else widened(x) for x in self.tensors()])
        pairs = zip(self.operation.results, results, strict=True)
        return [
            (full(self._result_extents(i), 0, np.float32) if x is None else x).astype(
                ir_type_to_dtype(element_type(result))
            )
            for i, (result, x) in enumerate(pairs)
        ]

    def _result_extents(self, index: int) -> list[Any]:
        """Returns the shape of result `index`, from its type or else from its shape operand."""
        dims = dims_of(self.operation.results[index].type) or ()
        if all(isinstance(size, int) for size in dims):
            return list(dims)
        if self.result_shapes is None:
            raise ValueError(f"the call has no shape operand for its dynamic result {index}")
        return sizes_for(self.operation.results[index], elements_of(self.result_shapes[index]))
