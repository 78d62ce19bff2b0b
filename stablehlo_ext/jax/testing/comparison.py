"""Comparing a kernel's results with reference values."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from stablehlo_ext.types.dtypes import element_info


def is_floating(array: Any) -> bool:
    """Returns whether `array` is a NumPy array of floating-point or complex numbers."""
    return isinstance(array, np.ndarray) and element_info(array.dtype).kind in "fc"


def coarsest_epsilon(dtypes: Iterable[Any]) -> float:
    """Returns the largest machine epsilon among the floating `dtypes`, or 0 if there is none."""
    floating = [dtype for dtype in dtypes if element_info(dtype).kind in "fc"]
    return max((float(ml_dtypes.finfo(d).eps) for d in floating), default=0.0)  # type: ignore[no-untyped-call]


def mean_magnitude(array: NDArray[Any]) -> float:
    """Returns the mean absolute value of the finite elements, or 0 if there are none."""
    magnitudes = np.abs(array.astype(complex))
    finite = magnitudes[np.isfinite(magnitudes)]
    return float((finite / max(finite.size, 1)).sum())


def difference(
    found: NDArray[Any], wanted: NDArray[Any], source: str, *, within: float, slack: Any = 0.0
) -> str | None:
    """Describes how `found` differs from `wanted`, which comes from `source`, or returns None.

    Integers, NaNs and infinities must be equal. Other numbers may differ by `within` times the sum
    of their magnitude and the mean magnitude, plus `slack`.
    """
    is_same = found == wanted
    if is_floating(found):
        a, b = found.astype(complex), wanted.astype(complex)
        tolerance = within * mean_magnitude(b) + slack
        is_same = np.isclose(a, b, rtol=within, atol=tolerance, equal_nan=True)
    if np.all(is_same):
        return None
    first = tuple(np.argwhere(~is_same)[0].tolist())
    return (
        f"{np.sum(~is_same)} of {found.size} entries, first at {list(first)}, where the kernel "
        f"gives {found[first]!s} and {source} {wanted[first]!s}"
    )
