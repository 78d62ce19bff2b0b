"""What the declarations of JAX's kernels share."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from stablehlo_ext.ops.arrays import entries, sizes_for
from stablehlo_ext.ops.declarations import (
    Attr,
    Constraint,
    Element,
    Operand,
    Result,
    column_major,
    constraint,
)
from stablehlo_ext.ops.kernel import Kernel
from stablehlo_ext.ops.kinds import COMPLEX, FLOAT
from stablehlo_ext.ops.tensor import Tensor, full
from stablehlo_ext.types.dims import dims_of, element_type
from stablehlo_ext.types.dtypes import ir_type_to_dtype

SQUARE, MATRIX = "T[*batch, n, n]", "T[*batch, m, n]"
_LETTERS = {np.float32: "s", np.float64: "d", np.complex64: "c", np.complex128: "z"}


def lapack(
    real: str | None, complex: str | None = "", *, also: tuple[str, ...] = ()
) -> dict[Any, Any]:
    """LAPACK's targets. The routine for complex numbers has the same name unless one is given."""
    names = {"s": real, "d": real} | dict.fromkeys("cz", real if complex == "" else complex)
    return {
        dtype: (f"lapack_{letter}{names[letter]}_ffi", *also)
        for dtype, letter in _LETTERS.items()
        if names[letter]
    }


def gpu(*names: str) -> tuple[str, ...]:
    """The targets for CUDA, ROCm and oneAPI."""
    return tuple(prefix + name for name in names for prefix in ("cu", "hip", "oneapi"))


def matrix(type: str) -> Operand:
    return Operand(type=type, layout=column_major)


def matrix_result(type: str, aliases: str | None = None) -> Result:
    return Result(type=type, layout=column_major, aliases=aliases)


def status() -> Result:
    return Result(type="s32[*batch]")


def letter(default: str) -> Attr:
    return Attr(np.uint8, default=ord(default))


def one_of(name: str, letters: str) -> Constraint:
    @constraint(name, f"{name} to be the code of one of the letters {', '.join(letters)}")
    def holds(call: Kernel) -> bool:
        return chr(getattr(call, name)) in letters

    return holds


def widened(x: Tensor) -> Tensor:
    return x.astype(np.float32) if x.kind == "f" and x.dtype.itemsize < 4 else x


class BuiltIn(Kernel, abstract=True):
    """One of the kernels that JAX emits. `compute` is its algorithm, on Tensors."""

    # For the manual's table.
    method: ClassVar[str]
    cost: ClassVar[str]
    accuracy: ClassVar[str]

    T = Element(FLOAT | COMPLEX)
    allowed_attributes: ClassVar[tuple[str, ...]] = ("xla_shape",)

    def compute(self, *operands: Any) -> Any:
        """The results, with None for one that the options leave unspecified."""
        raise NotImplementedError

    def decompose(self) -> list[Tensor]:
        results = self.compute(*[None if x is None else widened(x) for x in self.tensors()])
        pairs = zip(self.operation.results, results, strict=True)
        return [
            (full(self._sizes(i), 0, np.float32) if x is None else x).astype(
                ir_type_to_dtype(element_type(result))
            )
            for i, (result, x) in enumerate(pairs)
        ]

    def _sizes(self, number: int) -> list[Any]:
        """The sizes that the call itself gives for one result."""
        dims = dims_of(self.operation.results[number].type) or ()
        if all(isinstance(size, int) for size in dims):
            return list(dims)
        if self.result_shapes is None:
            raise ValueError(f"the call has no shape operand for its dynamic result {number}")
        return sizes_for(self.operation.results[number], entries(self.result_shapes[number]))
