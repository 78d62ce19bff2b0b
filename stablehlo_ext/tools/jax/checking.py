"""Holding a real kernel and its decomposition to each other."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from stablehlo_ext import _bindings
from stablehlo_ext.ops.declared import has_decomposition
from stablehlo_ext.ops.kernel import Kernel
from stablehlo_ext.ops.schema import deal, members_of
from stablehlo_ext.rewrites.declared import Kernels
from stablehlo_ext.tools.jax.primitives import primitive
from stablehlo_ext.tools.jax.tracing import enough_bits
from stablehlo_ext.types.dtypes import element_info


def check(
    kernel: type[Kernel],
    /,
    *arrays: Any,
    within: float | None = None,
    kernels: Kernels = (),
    **attributes: Any,
) -> None:
    """Runs the real kernel and the decomposition on JAX's default device, and compares them.

    An AssertionError names each result that differs in its type or its numbers. Integers must be
    equal, and so must NaNs and infinities. Other numbers may differ by `within` times their size
    plus the result's mean size. The default is eps ** (2/3), for the call's coarsest float.
    """
    real, fallback = primitive(kernel), primitive(kernel, (), kernels=kernels)
    if not has_decomposition(kernel):
        raise ValueError(f"kernel: {kernel.__name__} has no decomposition to compare with")
    leaves = _bindings.jax().tree.leaves
    named = [attributes.get(field.name) for field in kernel._schema.operands]
    dtypes = [x.dtype for x in leaves((arrays, named)) if hasattr(x, "dtype")]
    with enough_bits(dtypes):
        found = list(map(np.asarray, leaves(real(*arrays, **attributes))))
        try:
            wanted = list(map(np.asarray, leaves(fallback(*arrays, **attributes))))
        except ValueError as error:  # The call was built, so it is the decomposition that is wrong.
            raise AssertionError(str(error)) from error
    if within is None:
        floats = [d for d in dtypes + [x.dtype for x in found] if element_info(d).kind in "fc"]
        within = max((float(ml_dtypes.finfo(d).eps) for d in floats), default=0) ** (2 / 3)  # type: ignore[no-untyped-call]
    bound = deal(list(zip(found, wanted, strict=True)), kernel._schema.results, "result")
    faults = [
        f"{field.name}: {fault}"
        for field in kernel._schema.results
        for pair in members_of(field, bound)
        if (fault := _difference(*pair, within=within))
    ]
    if faults:
        raise AssertionError(
            "\n".join([f"{kernel.__name__} and its decomposition differ", *faults])
        )


def _difference(found: NDArray[Any], wanted: NDArray[Any], *, within: float) -> str | None:
    is_same = found == wanted
    if element_info(found.dtype).kind in "fc":
        a, b = found.astype(complex), wanted.astype(complex)
        sizes = np.abs(b[np.isfinite(b)])
        mean = (sizes / max(sizes.size, 1)).sum()
        is_same = np.isclose(a, b, rtol=within, atol=within * mean, equal_nan=True)
    if np.all(is_same):
        return None
    first = tuple(np.argwhere(~is_same)[0].tolist())
    return (
        f"{np.sum(~is_same)} of {found.size} entries, first at {list(first)}, where the kernel "
        f"gives {found[first]} and the decomposition {wanted[first]}"
    )
